"""The console in real Chromium."""

import re
from contextlib import closing

import pytest
from aiohttp import web
from playwright.sync_api import expect

from aks_cutover.listener import Listener
from tests.support.programs import serving
from tests.triggers.auth.doors import behind_app_service, open_rollout, tenant_on_loopback, until_rollout
from tests.triggers.auth.issuer import platform_header
from tests.triggers.console.browsing import PHONE, assert_fits_a_phone, press, refresh
from tests.triggers.console.stage import FOREIGN_NAME

HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=1</script>\u202e'


def tab_to(page, text):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    raise AssertionError(f"Tab does not reach {text}")


def test_an_approver_finds_reads_and_approves_a_run_by_keyboard_alone(stage, visit, shop):
    shop.stuck_budget()
    stage = stage()
    stage.open(waivers={"pdb-blocks-drain": "It is failed over first."}, window="Sat 01:00-05:00 UTC")
    page = visit(stage.origin)
    expect(page).to_have_title(re.compile(r"^\(1\) Needs me"))
    expect(page.locator(".banner")).to_contain_text("Simulated")

    tab_to(page, "shop/shop-prod")
    page.keyboard.press("Enter")
    expect(page.locator("#findings")).to_contain_text("It allows no eviction")
    expect(page.locator("#waivers")).to_contain_text(
        re.compile("failed over first.*Waived by stand-in requester", re.S)
    )
    expect(page.locator("#step-convert .brink")).to_contain_text("Point of no return")
    expect(page.locator(".brink")).to_have_count(1)
    tab_to(page, "Approve")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("This cannot be undone: Convert")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("Enter")
    page.keyboard.type("Read it.\nGo.")
    tab_to(page, "Approve")
    page.keyboard.press("Enter")

    expect(page.locator("#decisions")).to_contain_text("by approver")
    assert (stage.run.approval.by.name, stage.run.approval.comment) == ("approver", "Read it.\nGo.")


def test_the_page_follows_a_run_through_its_downtime(stage, visit, shop):
    shop.lean()
    stage = stage()
    stage.approved()
    page = visit(stage.run_page)
    page.locator("#journal summary").click()
    expect(page.locator("#way-back")).to_contain_text("Ahead")

    stage.until_step("settle")
    stage.wait(minutes=5)
    # Nothing prompts this update but the page's own timer.
    expect(page.locator("#downtime")).to_contain_text(re.compile(r"Downtime so far\s+5 min"))
    expect(page.locator("#way-back")).to_contain_text("Passed")
    expect(page.locator("[aria-current=step]")).to_contain_text("Leave it stopped")
    expect(page.get_by_role("button", name="Abort")).to_be_disabled()
    expect(page.locator("#state")).to_contain_text("has to be started first")

    stage.finish()
    refresh(page)
    expect(page.locator("#comparison")).to_contain_text("on, in shop-vnet-apiserver")
    expect(page.locator("#journal summary")).to_be_focused()
    patched = page.locator("main").inner_text()
    page.reload()
    page.locator("#journal summary").click()
    page.locator("#notes").evaluate("(notes) => notes.open = false")
    assert page.locator("main").inner_text() == patched
    expect(page.locator("main")).to_have_attribute("data-refresh", "0")


def test_an_update_keeps_a_comment_even_when_its_question_is_no_longer_asked(stage, visit):
    stage = stage()
    stage.open()
    page = visit(stage.run_page)
    page.locator("#actions > .primary").click()
    page.keyboard.type("Half a")

    stage.services.run_store.change(stage.id, lambda transaction: transaction.alert("approval", "Something new."))
    refresh(page)
    page.keyboard.type(" thought")
    expect(page.locator("#alerts")).to_contain_text("Something new.")
    expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_value("Half a thought")

    stage.decide()
    refresh(page)
    page.keyboard.type(", still")
    expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_value("Half a thought, still")
    expect(page.get_by_role("dialog")).to_contain_text("Things have moved on")
    expect(page.get_by_role("dialog").get_by_role("button", name="Approve")).to_be_disabled()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    expect(page.locator("#typed")).to_contain_text("Half a thought, still")
    page.locator("#actions > .danger").click()
    expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_value("Half a thought, still")


def test_each_dialog_keeps_a_comment_of_its_own(stage, visit):
    stage = stage()
    stage.open()
    page = visit(stage.run_page)

    for button, typed, held in [("primary", "Notes", ""), ("danger", "No", ""), ("primary", "", "Notes")]:
        page.locator(f"#actions > .{button}").click()
        expect(page.get_by_role("dialog").get_by_label("Comment")).to_have_value(held)
        page.keyboard.type(typed)
        page.keyboard.press("Escape")


def test_a_page_says_when_it_is_out_of_date(stage, visit):
    stage = stage()
    stage.open()
    page = visit(stage.run_page)

    page.context.set_offline(True)
    refresh(page)
    expect(page.locator("#stale")).to_contain_text(re.compile(r"\d\d UTC. The app does not answer"))
    page.context.set_offline(False)
    refresh(page)
    expect(page.locator("#stale")).to_be_empty()
    page.context.clear_cookies()
    refresh(page)
    expect(page.locator("#stale")).to_contain_text("Reload to sign in again")


def test_pause_resume_abort_and_reject_work_without_any_script(stage, visit):
    stage = stage()
    stage.approved(window="Sat 01:00-05:00 UTC")
    stage.until_state("awaiting_window")
    page = visit(stage.run_page, java_script_enabled=False)

    for label, state in [("Pause", "paused"), ("Resume", "running"), ("Abort", "rolling_back")]:
        press(page, label, f"{label} it")
        assert (stage.run.state, stage.journal()[-2].message) == (state, f"{label}: {label} it")
    stage.finish()
    stage.open()
    page.goto(stage.run_page)
    press(page, "Reject")

    assert stage.finish().state == "rejected"


def test_the_requester_is_told_why_they_cannot_approve(stage, visit):
    stage = stage()
    stage.open()
    page = visit(stage.run_page, "stand-in requester")

    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    expect(page.locator("#state")).to_contain_text("a second person has to decide")

    page.get_by_role("link", name="Switch").click()
    page.get_by_label("Name").fill("Zo\u00eb")
    page.keyboard.press("Enter")
    press(page, "Approve")
    assert stage.run.approval.by.name == "Zo\u00eb"


def test_behind_app_service_the_buttons_follow_the_roles(stage, visit, tmp_path, monkeypatch):
    stage = stage()
    stage.open()
    with tenant_on_loopback(tmp_path, monkeypatch) as issuer:
        stage.services.settings = stage.services.settings.model_copy(update=issuer.settings)
    behind_app_service(monkeypatch)

    def visit_as(*roles):
        signed_in = platform_header(issuer.claims("someone", roles, azp=None, scp=None))
        return visit(stage.run_page, None, extra_http_headers=signed_in)

    def enabled(page):
        return page.locator("#actions > button:enabled").all_inner_texts()

    expect(visit_as().get_by_role("alert")).to_contain_text("has none of this app's roles")
    assert (enabled(visit_as("Reader")), enabled(visit_as("Operator"))) == ([], ["Pause", "Abort"])
    page = visit_as("Approver")
    assert enabled(page) == ["Approve", "Reject"]
    press(page, "Approve")
    assert stage.run.approval.by.name == "someone@shop.example"


def test_peoples_text_stays_text_and_the_policy_stops_what_escaping_might_miss(stage, visit, shop):
    shop.pod(f"shop/{HOSTILE.replace('/', '')}", owner=None)
    stage = stage()
    markup = HOSTILE[:-1]
    stage.open(waivers={"too-many-nodes": markup})
    page = visit(stage.run_page, markup, may_break_policy=True)
    press(page, "Pause", markup)

    for url, times in [
        (stage.run_page, 4),
        (stage.origin, 2),
        (f"{stage.origin}/api/runs/{stage.id}/report?format=html", 3),
    ]:
        page.goto(url)
        shown = page.locator("body").text_content()
        assert (page.locator("img, main script").count(), "\u202e" in shown) == (0, False)
        assert shown.count(markup) >= times

    page.goto(stage.run_page)
    with page.expect_console_message(lambda said: "inline event handler" in said.text):
        page.evaluate("(markup) => document.body.insertAdjacentHTML('beforeend', markup)", markup)
    assert page.title() != "1"


def test_another_page_on_this_machine_can_neither_post_to_the_console_nor_frame_it(stage, visit):
    stage = stage()
    stage.open()
    page = visit(stage.run_page, may_break_policy=True)

    async def other_site(request):
        form = f'<form method="post" action="{stage.run_page}/abort"><button>Win</button></form>'
        return web.Response(text=f'{form}<iframe src="{stage.run_page}"></iframe>', content_type="text/html")

    with closing(Listener()) as listener:
        listener.start(other_site)
        page.goto(f"http://127.0.0.1:{listener.port}")
        assert page.frames[1].url.startswith("chrome-error:")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("came from another site")

    assert stage.run.state == "awaiting_approval"
    assert page.goto(stage.run_page.replace("127.0.0.1", FOREIGN_NAME)).status == 403


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_everything_fits_and_can_be_read(stage, visit, shop, scheme):
    shop.stuck_budget()
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    stage = stage()
    assert stage.open(waivers={"pdb-blocks-drain": "x" * 300}).plan.attachments
    page = visit(stage.origin, "a-long-name-" * 8, color_scheme=scheme, **PHONE)
    assert_fits_a_phone(page, scheme)

    page.get_by_role("link", name="shop/shop-prod").tap()
    expect(page.locator("#timeline")).to_be_visible()
    page.locator("details").evaluate_all("(all) => all.forEach((one) => one.open = true)")
    assert_fits_a_phone(page, scheme)
    assert page.locator("#actions > .primary").bounding_box()["height"] >= 44
    press(page, "Approve")
    assert_fits_a_phone(page, scheme)


def test_a_rollout_is_a_grid_of_waves_that_fills_as_they_are_approved(stage, visit, shop):
    shop.lean().stuck_budget()
    names = [shop.sibling(f"shop-{index}")["name"] for index in range(3)]
    stage, markup = stage(), HOSTILE[:-1]
    waves = [{"name": "<i>canary</i>", "clusters": [names[0], "shop-prod"]}, {"name": "rest", "clusters": names[1:]}]
    stage.do(open_rollout, *waves, parameters={"settle_minutes": 0}, waivers={"too-many-nodes": markup})
    page = visit(stage.origin, color_scheme="dark", **PHONE)
    page.get_by_role("link", name="to 4 clusters").tap()

    expect(page.locator(".wave h2 a")).to_have_text(["<i>canary</i>", "rest"])
    expect(page.locator(".cells li")).to_have_class(["is-queued", "is-blocked", "is-pending", "is-pending"])
    expect(page.locator("#left-out")).to_contain_text("It allows no eviction")
    expect(page.locator("#stakes")).not_to_contain_text(markup)
    assert_fits_a_phone(page, "dark")
    press(page, "Approve wave")
    stage.do(until_rollout, lambda rollout: rollout.gate)
    refresh(page)

    expect(page.locator(".cells li")).to_have_class(["is-succeeded", "is-blocked", "is-queued", "is-queued"])
    expect(page.locator(".wave[aria-current] h2 a")).to_have_text("rest")
    press(page, "Reject")
    assert stage.do(until_rollout, lambda rollout: rollout.is_final).state == "rejected"
    page.get_by_role("link", name="<i>canary</i>").tap()
    expect(page.locator("#members")).to_contain_text("pdb-blocks-drain")
    assert_fits_a_phone(page, "dark")


def test_serve_prints_the_consoles_address_and_leads_there(visit, tmp_path):
    with serving(tmp_path, "--world", "demo") as server:
        page = visit(server.url)

        expect(page.locator("#mine")).to_contain_text("Nothing is waiting for you")
        assert f"Console: {page.url}\n" in server.log.read_text()
