"""What pages, the command, alerts and reports tell a person, in the states in which that matters most."""

import json
from html import unescape

import pytest

from aks_cutover.simulator.faults import Faults
from shared.store import records
from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.public_ip_world import MOVE, PublicIpWorld
from tests.support.scenarios import START
from tests.support.terminal import terminal_on
from tests.support.worlds import Shop, manifest
from tests.triggers.auth.doors import SAME_ORIGIN, send
from tests.triggers.console import situations
from tests.triggers.console.reading import buttons, dialog, form, get, listed, part, post, words

DOWN = "The cluster has been down since 2030-01-07 12:"


def everywhere(app, monkeypatch, capsys):
    """By place, what it says of the latest run."""
    with terminal_on(app, monkeypatch, capsys) as command:
        return {
            "status": command("status", "shop-prod").out,
            "list": command("list").out,
            "page": part(get(app, f"runs/{app.id}"), "state"),
            "inbox": part(get(app), "mine"),
            "report": words(app.call("GET", f"runs/{app.id}/report?format=html").body.decode()),
        }


@pytest.mark.parametrize(
    ("situation", "cluster", "told"),
    [
        ("failing_start", "down", [DOWN, "Start 1 failed with AllocationFailed", "az aks start -g shop -n shop-prod"]),
        ("parked_start", "down", [DOWN, "Step start has failed", "Ask Azure support for capacity"]),
        ("hanging_start", "down", [DOWN, "which is longer than planned", "activity log"]),
        ("blind_after_its_stop", "down", [DOWN, "which is longer than planned", "activity log"]),
        ("failed_by_somebody_else", "unknown", ["If that was a start, it is down."]),
        (
            "parked_undo",
            "up",
            ['Aborted by stand-in requester: "Wrong cluster"', "The undo of step identity has failed"],
        ),
        ("failed_conversion", "up", ["Step convert has failed", "Clear the cause"]),
        ("awaiting_apply", "up", ["Waiting for your", "Merge the plan's HCL"]),
        ("paused", "up", ['Paused by stand-in requester: "The sale is on."', "once the reason for the pause"]),
    ],
)
def test_every_place_gives_the_same_account(harness, monkeypatch, capsys, situation, cluster, told):
    app = getattr(situations, situation)(harness)

    account = app.call("GET", f"runs/{app.id}").json()["account"]

    assert (account["cluster"], account["actor"]) == (cluster, "Operator")
    for place, said in everywhere(app, monkeypatch, capsys).items():
        assert [phrase for phrase in told if phrase not in " ".join(said.split())] == [], place


def test_a_planned_outage_is_shown_as_down_and_asks_for_nobody(harness):
    app = situations.going(harness)
    app.until(lambda run: run.progress("stop").operation_in_flight)

    account = app.run.account()

    assert (account.cluster, account.actor, account.condition.endswith(", as planned.")) == ("down", None, True)
    assert listed(get(app), "others") == ["shop-prod"]


def test_a_cluster_that_cannot_be_read_is_not_said_to_be_up(harness):
    app = situations.prepared(harness)
    assert app.run.account().cluster == "up"

    app.outages.begin("token", 60)
    app.wait(minutes=20)

    assert "has not answered since" in part(get(app, f"runs/{app.id}"), "condition")


def test_a_cluster_that_is_down_comes_first_on_every_list_however_many_are_open(harness, monkeypatch, capsys):
    app = harness(Fleet(4), faults=Faults(failing_starts=9), grant_settle_minutes=1)
    app.open(cluster="c0", managed_by="none")
    app.wait(seconds=1)
    campaign = RolloutHarness(app, wave(clusters=["c1"]))
    campaign.decide()
    campaign.until(lambda rollout: rollout.slots and campaign.run("c1").alerts)
    RolloutHarness(app, wave(clusters=["c2"]))
    app.open(cluster="c3", managed_by="none")
    monkeypatch.setattr("triggers.console.inbox.MAX_OPEN", 1)
    down, here = campaign.run("c1").id, f"rollouts/{campaign.id}"

    for path, first in [("", down), ("runs?limit=1", down), ("rollouts?limit=1", campaign.id)]:
        row = get(app, path).split('<li id="row-')[1]
        assert (row.startswith(first), "az aks start" in row) == (True, True), path
    for path in (here, f"{here}/waves/1"):
        assert ("az aks start" in part(get(app, path), "down"), "1 down" in words(get(app, path))) == (True, True)
    with terminal_on(app, monkeypatch, capsys) as command:
        for arguments, first in [(["list", "--limit", 1], down), (["rollout", "list"], campaign.id)]:
            lines = [line for line in command(*arguments).out.splitlines() if not line.startswith("Simulated")]
            assert (lines[0].startswith(first), "az aks start" in "".join(lines[:4])) == (True, True)
        assert "1 down" in command("rollout", "status", campaign.id).out
    app.cloud.faults.failing_starts = 0
    campaign.play()
    assert app.services.run_store.store.scan(records.URGENT) == []


def test_an_alert_says_that_the_cluster_is_up_when_only_its_conversion_has_failed(harness):
    app = situations.failed_conversion(harness)

    alert = app.until(lambda run: run.alerts).alerts[0]

    assert alert.code == "RestartOwed"
    assert alert.message.startswith("shop-prod: The cluster is up, but its last operation failed.")
    assert "Clear the cause" in alert.message


def test_an_abort_says_when_it_may_come_too_late(harness):
    app = situations.opted_in(harness)

    assert "is too late: the run goes on" in " ".join(dialog(get(app, f"runs/{app.id}"), "Abort"))


def test_an_alert_does_not_call_an_outage_planned_that_has_gone_on_too_long(harness):
    [alert] = situations.hanging_start(harness).run.alerts

    assert (alert.code, "longer than planned" in alert.message) == ("StoppedTooLong", True)


def test_downtime_ends_when_the_run_sees_that_somebody_has_started_the_cluster(harness):
    app = harness(Shop().lean())
    app.approved(settle_minutes=30)
    app.until_step("settle")

    app.then(START)

    downtime = app.call("GET", f"runs/{app.id}/report").json()["downtime"]
    assert (downtime["seconds"] < 8 * 60, downtime["measure"].endswith("to when the run saw it up")) == (True, True)


def test_the_status_of_a_cluster_is_that_of_the_run_that_has_it_down(harness, monkeypatch, capsys):
    app = harness(PublicIpWorld().lean(), faults=Faults(failing_starts=9), grant_settle_minutes=1)
    first = app.open(settle_minutes=1).id
    app.wait(seconds=1)
    second = app.open(**MOVE).id
    app.id = first
    app.decide()
    app.until(lambda run: run.alerts)

    with terminal_on(app, monkeypatch, capsys) as command:
        shown = command("status", "shop-prod")

    assert (DOWN in shown.out, second in shown.err) == (True, True)


def test_a_rollout_needs_a_person_while_its_run_waits_for_an_apply(harness):
    app = harness(Fleet(1), grant_settle_minutes=1)
    campaign = RolloutHarness(app, parameters={"managed_by": "terraform"})
    campaign.decide()
    app.wait(minutes=10)

    shown = app.call("GET", f"rollouts/{campaign.id}").json()

    assert (shown["account"]["actor"], shown["standings"][0]["label"]) == ("Operator", "waiting")
    assert "terraform apply" in part(get(app, f"rollouts/{campaign.id}"), "state")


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


def test_two_people_finish_a_rollout_that_the_wrong_one_has_revived_and_the_requester_never_approves(harness):
    campaign = situations.aborted(harness).campaign
    campaign.command("retry", "stand-in approver", states=["skipped"])
    campaign.until(lambda rollout: rollout.gate)
    assert [campaign.decide(user=user).status for user in ("stand-in requester", "stand-in approver")] == [403, 403]
    assert "abort it, and have stand-in requester retry" in campaign.decide().json()["detail"]

    campaign.command("abort", "stand-in approver")
    campaign.until(lambda rollout: rollout.is_final)
    campaign.command("retry", states=["skipped"])

    assert campaign.play().state == "succeeded"


def test_a_run_that_has_ended_waits_for_nothing(harness):
    app = situations.prepared(harness)
    app.command("abort", comment="Not tonight.")
    app.finish()

    page = get(app, f"runs/{app.id}")

    assert ("The window opens" in part(page, "timeline"), "skipped" in part(page, "step-window")) == (False, True)
    assert 'Aborted by stand-in requester: "Not tonight."' in part(page, "state")
    [entry] = [entry for entry in app.journal() if entry.kind == "command"]
    assert (entry.by, entry.by_id) == (app.run.requested_by.name, app.run.requested_by.id)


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


def test_two_people_finish_a_rollout_whichever_of_them_retries(harness):
    app = situations.halted(harness)

    assert app.campaign.command("retry", "stand-in approver").status == 202

    assert app.campaign.play().state == "succeeded"


def test_an_aborted_rollout_says_so_and_no_retry_undoes_that(harness):
    app = situations.aborted_with_a_run_parked(harness)
    campaign = app.campaign

    page = get(app, f"rollouts/{campaign.id}")

    assert 'Aborted by stand-in requester: "Not tonight." It ends when a person has dealt with 1' in part(page, "state")
    assert (campaign.command("retry").status, campaign.rollout.ending) == (409, "aborted")
    assert [wave["label"] for wave in campaign.document()["waves"]] == ["ending", "not run"]
    campaign.on_run("c0", "resume")
    assert campaign.until(lambda rollout: rollout.is_final).state == "aborted"
    assert [(wave["state"], wave["label"]) for wave in campaign.document()["waves"]] == [
        ("done", "ended"),
        ("done", "not run"),
    ]
    assert "baking" not in json.dumps(campaign.command("retry", states=["skipped"]).json()["waves"])


def test_a_paused_rollout_shows_what_it_keeps_back_and_why(harness):
    app = situations.wave_paused(harness)

    page = get(app, f"rollouts/{app.campaign.id}")

    assert 'c0 . Kept back by its rollout. Paused by stand-in requester: "The sale is on."' in part(page, "kept-back")
    assert ("1 kept back" in part(page, "waves"), "running" in part(page, "waves")) == (True, False)


def test_a_halt_says_when_its_run_has_recovered(harness):
    app = situations.halted(harness)
    app.campaign.on_run("c0", "resume")
    app.campaign.until(lambda rollout: rollout.count("succeeded"))
    app.wait(minutes=1)

    state = part(get(app, f"rollouts/{app.campaign.id}"), "state")

    assert ("fleet/c0 had failed, and has recovered" in state, "Resume the rollout, or abort" in state) == (True, True)


def test_an_approver_sees_findings_waivers_and_what_is_left_out_and_leaves_out_another(harness):
    fleet = Fleet(3)
    fleet.block("c2")
    stuck = {"disruptionsAllowed": 0, "currentHealthy": 1, "expectedPods": 1}
    budget = manifest("policy/v1", "PodDisruptionBudget", "shop/db", spec={"maxUnavailable": 0}, status=stuck)
    fleet.document["kubernetes"][fleet.clusters["c0"]["id"]] = [budget]
    app = harness(fleet)
    campaign = RolloutHarness(app, waivers={"pdb-blocks-drain": "It fails over."})
    here = f"rollouts/{campaign.id}"

    page = get(app, here)

    stakes = part(page, "stakes").split("Leave out")[0]
    assert ["shop/db" in stakes, "would block the plan" in stakes, "c0" in stakes, "c1" in stakes] == [
        *[True] * 3,
        False,
    ]
    assert "It fails closed on every resource" in part(page, "left-out")
    assert {"Left out: fleet/c2 (blocked).", "Waived by stand-in requester: pdb-blocks-drain, on fleet/c0."} <= set(
        dialog(page, "Approve wave")
    )
    leaving = {"run": campaign.member("c0")["run"], "comment": "Not with that budget."}
    assert [post(app, f"console/{here}/leave-out", leaving).status for _ in range(2)] == [303, 303]
    campaign.until(lambda rollout: rollout.gate and rollout.gate.clusters == 1)
    assert 'Left out by approver: "Not with that budget."' in part(get(app, here), "left-out")
    assert post(app, *form(page, "Approve wave")).status == 409
    campaign.play()
    assert (campaign.happened("conversion"), buttons(get(app, here))) == (["c1"], ["Retry", "Retry skipped"])


def test_clusters_of_one_name_and_rollouts_that_are_alike_can_be_told_apart(harness):
    fleet = Fleet()
    twins = [fleet.add("c0", in_subscription=number)["id"] for number in (0, 1)]
    app = harness(fleet)
    ids = [RolloutHarness(app, wave(clusters=twins)).id for _ in range(2)]

    waves, titles = part(get(app, f"rollouts/{ids[0]}"), "waves"), words(get(app, "rollouts"))

    assert [f"fleet/c0 in {twin.split('/')[2]}" in waves for twin in twins] == [True, True]
    assert [f"Rollout {found[-6:]} to 2 clusters" in titles for found in ids] == [True, True]


def test_signing_in_leads_back_to_the_same_filter(harness):
    app = harness()
    asked = send(app, "GET", "console/runs?state=paused", {}).body.decode()
    wanted = unescape(asked.split('name="next" value="')[1].split('"')[0])

    answer = post(app, "console/sign-in", {"name": "a", "next": wanted}, SAME_ORIGIN)

    assert answer.headers["location"] == "/api/console/runs?state=paused"
