import json
from contextlib import closing

import pytest

from tests.support.receivers import Webhooks


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However busy the machine is, simulated time waits for each message."""
    monkeypatch.setattr("shared.notify.notifier._PATIENCE", 120)
    monkeypatch.setattr("shared.notify.notifier._LAST_CALL", 120)


@pytest.fixture
def webhooks():
    with closing(Webhooks()) as server:
        yield server


@pytest.fixture
def site(tmp_path):
    """Writes a site file with these destinations."""

    def write(*destinations):
        path = tmp_path / "site.json"
        path.write_text(json.dumps({"notify": destinations}, indent=1))
        return path

    return write
