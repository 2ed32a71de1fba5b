"""The app on a loopback port, on a clock that the test moves, and Chromium in front of it."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener
from tests.support.harness import Harness

# A name that is not loopback's, for a page that has made its own name resolve there.
FOREIGN_NAME = "elsewhere.test"
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {FOREIGN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert path, "chromium is not on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


class Stage:
    """A Harness whose methods run on a thread of their own, because Playwright keeps an event loop on this one."""

    def __init__(self, world, **options):
        self._thread = ThreadPoolExecutor(1, "stage")
        self.harness = self._thread.submit(Harness, world, **options).result()
        self.listener = Listener()
        self.listener.start(handler_for(self.harness.host, simulated=True))
        self.origin = f"http://127.0.0.1:{self.listener.port}"

    def __getattr__(self, name):
        found = getattr(self.harness, name)
        return partial(self._on_its_thread, found) if callable(found) else found

    @property
    def host(self):
        return SimpleNamespace(run_until=partial(self._on_its_thread, self.harness.host.run_until))

    def do(self, function, *arguments, **options):
        return self._on_its_thread(function, self.harness, *arguments, **options)

    def _on_its_thread(self, function, *arguments, **options):
        if threading.current_thread().name.startswith("stage"):
            return function(*arguments, **options)
        return self._thread.submit(function, *arguments, **options).result()

    def close(self):
        self.listener.close()
        self._thread.submit(self.harness.close).result()
        self._thread.shutdown()

    @property
    def run_page(self):
        return f"{self.origin}/api/console/runs/{self.harness.id}"
