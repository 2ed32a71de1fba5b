from contextlib import ExitStack

import pytest

from tests.support.terminal import terminal_on


@pytest.fixture
def connected(harness, monkeypatch, capsys):
    """Starts the app on a world, and returns it with the command that talks to it."""
    with ExitStack() as stack:

        def connect(world, **options):
            app = harness(world, grant_settle_minutes=1, **options)
            return app, stack.enter_context(terminal_on(app, monkeypatch, capsys))

        yield connect
