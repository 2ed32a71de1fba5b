"""Bad nights, each followed to its end on a phone, and the console under each role."""

import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.triggers.auth.doors import tenant_on_loopback
from tests.triggers.console import situations
from tests.triggers.console.browsing import PHONE, assert_fits_a_phone, press, refresh

AT_390 = PHONE | {"viewport": {"width": 390, "height": 844}}
# A folder for pictures of each page, for whoever changes the console to look at.
PICTURES = os.environ.get("CONSOLE_PICTURES")


@pytest.fixture
def night(stage):
    def begin(situation):
        return situation(lambda world, **options: stage(world, **options))

    return begin


def look(page, name, *said, where="main"):
    """Every phrase has to be there, and the page has to fit."""
    refresh(page)
    for phrase in said:
        expect(page.locator(where)).to_contain_text(phrase)
    assert_fits_a_phone(page, "light")
    if PICTURES:
        page.screenshot(path=Path(PICTURES, f"{name}.png"), full_page=where == "main")


def follow(link):
    with link.page.expect_navigation():
        link.tap()


def ask(page, name, label, *said):
    page.locator(f"#actions > button:text-is('{label}')").click()
    look(page, name, *said, where=".dialog:popover-open")
    page.keyboard.press("Escape")


def test_a_start_without_capacity(night, visit):
    app = night(situations.failing_start)
    page = visit(app.origin, **AT_390)

    look(page, "start-1", "down for", "Start 1 failed with AllocationFailed", "az aks start", where="#mine")
    follow(page.get_by_role("link", name="shop/shop-prod"))
    look(page, "start-2", "The cluster has been down since", "Ask Azure support for capacity", "Downtime so far")
    expect(page.locator("#actions > button:enabled")).to_have_count(0)
    app.finish()
    look(page, "start-3", "When the run ended, the cluster was up.", "Every step is done")
    page.goto(app.origin)
    look(page, "start-4", "Nothing is waiting for you")


def test_a_failed_conversion_with_the_window_closed(night, visit):
    app = night(situations.failed_conversion_after_the_window)
    page = visit(app.run_page, **AT_390)

    look(page, "conversion-1", "The cluster is up, but its last operation failed.", "Step convert has failed")
    ask(page, "conversion-2", "Resume", "waits for the window that opens at 2030-01-08 14:00 UTC", "is then down for")
    press(page, "Resume", "The budget is fixed.")
    app.until_state("awaiting_window")
    look(page, "conversion-3", "The window opens at 2030-01-08 14:00 UTC", "The cluster is up")
    assert app.count("stop") == 0
    app.finish()
    look(page, "conversion-4", "succeeded", "Before and after")
    assert (app.count("stop"), app.times("stop")[0].day) == (1, 8)


def test_a_halted_rollout_is_retried_and_finished_by_two_people(night, visit):
    app = night(situations.halted)
    page = visit(app.origin, **AT_390)

    look(page, "retry-1", "fleet/c0 failed past its point of no return")
    follow(page.get_by_role("link", name="to 3 clusters"))
    look(page, "retry-2", "Waiting for a person", "Then resume the rollout")
    ask(page, "retry-3", "Retry", "fleet/c0 is resumed with no new approval", "is then down for about")
    press(page, "Retry")
    app.campaign.until(lambda rollout: rollout.gate)
    look(page, "retry-4", "Wave rest (1 plan) waits for approval")
    ask(page, "retry-5", "Approve wave", "is down for up to about")
    press(page, "Approve wave")
    app.campaign.until(lambda rollout: rollout.is_final)
    look(page, "retry-6", "Clusters: 3 succeeded.")
    assert app.campaign.happened("stop") == ["c0", "c1", "c2"]


def test_an_abort_with_a_run_parked(night, visit):
    app = night(situations.halted)
    rollout_page = f"{app.origin}/api/console/rollouts/{app.campaign.id}"
    page = visit(rollout_page, **AT_390)

    ask(page, "abort-1", "Abort", "These stay parked", "fleet/c0")
    press(page, "Abort", "Not tonight.")
    app.wait(minutes=1)
    look(page, "abort-2", 'Aborted by approver: "Not tonight." It ends when a person has dealt with 1 run.')
    expect(page.get_by_role("button", name="Retry", exact=True)).to_be_disabled()
    follow(page.locator("#attention a"))
    ask(page, "abort-3", "Resume", "It goes on at once", "is then down for about")
    press(page, "Resume")
    app.campaign.until(lambda rollout: rollout.is_final)
    page.goto(rollout_page)
    look(page, "abort-4", "aborted", "1 succeeded, 2 skipped", "not run")
    assert app.campaign.happened("stop") == ["c0"]


@pytest.fixture
def guarded(night, tmp_path, monkeypatch):
    """Puts a situation behind the loopback issuer."""
    with ExitStack() as stack:

        def begin(situation):
            app, issuer = night(situation), stack.enter_context(tenant_on_loopback(tmp_path, monkeypatch))
            app.services.settings = app.services.settings.model_copy(update=issuer.settings)
            return app, issuer

        yield begin


def test_each_role_gets_its_own_buttons_and_an_approver_leaves_a_cluster_out(guarded, visit):
    app, issuer = guarded(situations.wave_asking)
    here = f"{app.origin}/api/console/rollouts/{app.campaign.id}"

    for role, enabled in [
        ("Reader", []),
        ("Operator", ["Pause", "Abort"]),
        ("Approver", ["Approve wave", "Reject", "Leave out"]),
    ]:
        page = visit(app.origin, None, extra_http_headers=issuer.bearer("someone", [role]), **AT_390)
        expect(page.locator("#mine li")).to_have_count(int(role == "Approver"))
        page.goto(here)
        assert page.locator(".actions:not(form *) > button:enabled").all_inner_texts() == enabled

    page.get_by_role("button", name="Leave out").tap()
    page.get_by_role("combobox").select_option(label="c1")
    look(page, "roles-1", "Its run ends with nothing changed", where=".dialog:popover-open")
    follow(page.get_by_role("dialog").get_by_role("button", name="Leave out"))
    app.campaign.until(lambda rollout: rollout.gate and rollout.gate.clusters == 1)
    look(page, "roles-2", "Left out by someone@shop.example")


def test_a_comment_outlasts_a_session_that_expires(guarded, visit):
    app, issuer = guarded(situations.asking)
    page = visit(app.run_page, None, extra_http_headers=issuer.bearer("someone", ["Approver"]), **AT_390)
    page.locator("#actions > .primary").tap()
    page.keyboard.type("Read it twice.")

    page.context.set_extra_http_headers(issuer.bearer("someone", ["Approver"], exp=int(time.time()) - 3600))
    look(page, "session-1", "Reload to sign in again", where="#stale")
    follow(page.get_by_role("dialog").get_by_role("button", name="Approve"))
    expect(page.locator("#typed")).to_contain_text("Read it twice.")
    assert app.run.decisions == []

    page.context.set_extra_http_headers(issuer.bearer("someone", ["Approver"]))
    page.goto(app.run_page)
    page.locator("#actions > .primary").tap()
    follow(page.get_by_role("dialog").get_by_role("button", name="Approve"))
    assert app.run.approval.comment == "Read it twice."
    assert page.evaluate("Object.values(sessionStorage).includes('Read it twice.')") is False
