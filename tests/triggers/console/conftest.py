from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.triggers.console.stage import Stage, chromium

# Only so that a broken test ends.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def stage(shop):
    with ExitStack() as stack:
        yield lambda world=None, **options: stack.enter_context(closing(Stage(world or shop, **options)))


@pytest.fixture
def visit(browser):
    """Opens an address under a name. No page may throw, break its policy, or ask another host for anything."""
    troubles = []

    def open_page(url, name="approver", *, may_break_policy=False, **options):
        page = stack.enter_context(closing(browser.new_context(**options))).new_page()
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: troubles.append(error))
        if not may_break_policy:
            page.on("console", lambda said: "Content Security Policy" in said.text and troubles.append(said.text))
            page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or troubles.append(asked.url))
        page.goto(url)
        if name:
            page.get_by_label("Name").fill(name)
            page.keyboard.press("Enter")
            expect(page.locator(".who")).to_be_visible()
        return page

    with ExitStack() as stack:
        yield open_page
    assert troubles == []
