"""Forms and decisions that come twice, or late."""

from html import unescape

import pytest

from tests.support.terminal import terminal_on
from tests.triggers.auth.doors import SAME_ORIGIN, send
from tests.triggers.console import situations
from tests.triggers.console.reading import dialog, form, get, part, post


def test_a_decision_on_a_question_that_was_asked_anew_is_no_repeat(harness):
    app = situations.going(harness, situations.WINDOW, approval_valid_hours=1)
    app.until(lambda run: run.gate)
    app.command("pause")
    assert app.decide().status == 409

    campaign = situations.wave_asking(harness).campaign
    rejection = {"decision": "reject", "plan_hash": campaign.rollout.gate.hash}
    campaign.command("approval", "b", **rejection)
    campaign.until(lambda rollout: rollout.is_final)
    campaign.command("retry", states=["skipped"])
    campaign.until(lambda rollout: rollout.gate)
    campaign.command("pause")
    assert campaign.command("approval", "b", **rejection).status == 409


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_the_command_takes_a_waves_decision_twice(harness, monkeypatch, capsys, decision):
    app = situations.wave_asking(harness)
    given = ["--hash", app.campaign.rollout.gate.hash[:12]] * (decision == "approve")

    with terminal_on(app, monkeypatch, capsys) as command:
        assert [command("rollout", decision, app.campaign.id, *given, user="b").status for _ in range(2)] == [0, 0]


def test_a_pause_is_taken_again_after_somebody_has_resumed(harness):
    app = situations.prepared(harness)
    pause = form(get(app, f"runs/{app.id}"), "Pause")
    post(app, *pause)
    app.command("resume")

    post(app, *pause)

    assert app.run.state == "paused"


@pytest.mark.parametrize(
    ("situation", "label"), [("asking", "Approve"), ("asking", "Reject"), ("prepared", "Pause"), ("prepared", "Abort")]
)
def test_a_form_that_is_posted_twice_counts_once_and_is_no_error(harness, situation, label):
    app = getattr(situations, situation)(harness)
    posted = form(get(app, f"runs/{app.id}"), label)

    first = post(app, *posted).status
    app.wait(seconds=30)

    assert (first, post(app, *posted).status) == (303, 303)
    assert len([entry for entry in app.journal() if entry.by == "approver"]) == 1


def test_the_same_decision_twice_is_no_error_and_another_one_is(harness):
    app = situations.wave_asking(harness)
    campaign, decision = app.campaign, {"plan_hash": app.campaign.rollout.gate.hash, "decision": "approve"}
    statuses = [campaign.command("approval", "b", **decision).status]
    campaign.until(lambda rollout: rollout.gate)
    for user, changed in [("b", {}), ("c", {}), ("b", {"decision": "reject"})]:
        statuses.append(campaign.command("approval", user, **decision | changed).status)
    assert (statuses, len(campaign.rollout.decisions), campaign.rollout.gate.wave) == ([202, 202, 409, 409], 1, "rest")

    app = situations.going(harness)
    statuses = [app.decide().status, app.decide(user="c").status, app.decide("reject").status]
    assert (statuses, len(app.run.decisions)) == ([202, 409, 409], 1)


def test_an_abort_from_a_page_that_promised_something_else_is_refused_and_the_comment_comes_back(harness):
    app = situations.going(harness, situations.WINDOW)
    page = get(app, f"runs/{app.id}")
    assert "It has nothing to undo." in dialog(page, "Abort")
    app.until_state("awaiting_window")

    answer = post(app, *form(page, "Abort"), comment="A <long> thought")

    shown = answer.body.decode()
    assert (answer.status, app.run.ending, "have moved on" in shown) == (409, None, True)
    assert "A <long> thought" in part(shown, "typed")
    assert post(app, *form(shown, "Abort")).status == 303


def test_a_retry_resumes_no_run_that_its_dialog_did_not_name(harness):
    app = situations.halted_after_the_window(harness)
    page = get(app, f"rollouts/{app.campaign.id}")
    app.clock.sleep(18 * 3600)
    assert app.campaign.run("c0").fits_window(app.clock.now())

    assert post(app, *form(page, "Retry")).status == 409

    assert "Resumed at once, with no new approval" in app.campaign.command("retry").json()["reason"]


def test_signing_in_leads_back_to_the_same_filter(harness):
    app = harness()
    asked = send(app, "GET", "console/runs?state=paused", {}).body.decode()
    wanted = unescape(asked.split('name="next" value="')[1].split('"')[0])

    answer = post(app, "console/sign-in", {"name": "a", "next": wanted}, SAME_ORIGIN)

    assert answer.headers["location"] == "/api/console/runs?state=paused"


def test_a_decision_that_no_longer_stands_is_not_taken_for_a_repeat(harness, monkeypatch, capsys):
    app = situations.wave_going(harness)
    app.campaign.until(lambda rollout: rollout.gate)
    app.campaign.command("pause")
    with terminal_on(app, monkeypatch, capsys) as command:
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        assert command("rollout", "approve", app.campaign.id, user="stand-in approver").status == 2

    campaign = situations.wave_asking(harness).campaign
    rejection = {"decision": "reject", "plan_hash": campaign.rollout.gate.hash}
    campaign.command("approval", "b", **rejection)
    campaign.until(lambda rollout: rollout.is_final)
    campaign.command("retry", states=["skipped"])
    assert campaign.command("approval", "b", **rejection).status == 409
