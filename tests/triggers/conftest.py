import pytest

from tests.triggers.auth.doors import open_rollout, tenant_on_loopback


@pytest.fixture
def issuer(tmp_path, monkeypatch):
    with tenant_on_loopback(tmp_path, monkeypatch) as issuer:
        yield issuer


@pytest.fixture
def guarded(harness, shop, issuer):
    """The app behind Entra, with one run that waits for approval."""

    def begin(with_rollout=False, **settings):
        shop.sibling("shop-dev")
        started = harness()
        started.open()
        if with_rollout:
            open_rollout(started, {"name": "canary", "clusters": ["shop-dev"]})
            elsewhere = {"reason": "Stocktaking", "tags": {"site": "warehouse"}}
            started.freeze_id = started.call("POST", "freezes", elsewhere).json()["id"]
        started.services.settings = started.services.settings.model_copy(update=issuer.settings | settings)
        return started

    return begin
