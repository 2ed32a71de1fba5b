"""Freezes in the console."""

from playwright.sync_api import expect

from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.triggers.api.test_freezes import add, listed
from tests.triggers.console.browsing import assert_fits_a_phone
from tests.triggers.console.reading import form, get, part, post


def test_a_page_shows_the_freezes_that_cover_its_clusters(harness):
    fleet = Fleet()
    for name in ("dev", "prod"):
        fleet.add(name, env=name)
    app = harness(fleet)
    campaign = RolloutHarness(app, wave("first", clusters=["dev"]), wave("then", clusters=["prod"]))
    for env in ("dev", "prod", "lab"):
        add(app, reason=f"<{env}>", tags={"env": env})

    def shown(path):
        return [env for env in ("dev", "prod", "lab") if f"<{env}>" in part(get(app, path), "freezes")]

    assert shown("") == ["dev", "prod", "lab"]
    assert shown(f"runs/{campaign.run('dev').id}") == ["dev"]
    assert shown(f"rollouts/{campaign.id}") == ["dev", "prod"]


def test_a_form_that_is_posted_twice_adds_one_freeze_unless_that_was_lifted(harness):
    app = harness(Fleet(1))
    adding = form(get(app, "freezes"), "Add freeze")

    assert [post(app, *adding, comment="Sale").status for _ in range(2)] == [303, 303]
    lifting = form(get(app, "freezes"), "Lift")
    assert [post(app, *lifting).status for _ in range(2)] == [303, 303]
    post(app, *adding, comment="Sale")

    assert listed(app, "freeze-journal", "kind") == ["added", "lifted", "added"]


def test_on_a_phone_nothing_typed_is_lost_on_the_way_to_a_freeze_and_its_lifting(stage, visit):
    app = stage(Fleet(1))
    app.do(add, reason="Audit")
    page = visit(f"{app.origin}/api/console/freezes", viewport={"width": 390, "height": 844})
    dialog, typed = page.get_by_role("dialog"), {"Reason": "Sale", "Until": "2029-02-01T08:00", "Tags": "env=prod, pci"}

    def ask(label, position=0):
        page.locator(f"button[id^=open-]:text-is('{label}')").nth(position).click()

    def confirm(label):
        with page.expect_navigation():
            dialog.get_by_role("button", name=label).click()

    ask("Add freeze")
    for label, text in typed.items():
        dialog.get_by_label(label).fill(text)
    page.reload()
    ask("Add freeze")
    confirm("Add freeze")
    expect(page.get_by_role("alert")).to_contain_text("2029-02-01 08:00 UTC has passed")
    ask("Add freeze")
    dialog.get_by_label("Until").fill("2030-02-01T08:00")
    assert_fits_a_phone(page, "light")
    confirm("Add freeze")
    expect(page.locator("main")).to_contain_text("tagged env=prod and pci, from 07 Jan 2030, 12:00 UTC until 01 Feb")
    ask("Add freeze")
    expect(dialog.get_by_label("Tags")).to_have_value("")
    page.keyboard.press("Escape")

    for position, comment in enumerate(["Not sure", "Sold out"]):
        page.keyboard.press("Escape")
        ask("Lift", position)
        page.keyboard.type(comment)
    confirm("Lift")

    assert app.do(listed) == ["Audit"]
    assert app.do(listed, "freeze-journal", "message")[-1].endswith('("Sale"): Sold out')
