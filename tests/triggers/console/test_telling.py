"""What pages, the command, alerts and reports tell a person, in the states in which that matters most."""

import pytest

from aks_cutover.simulator.faults import Faults
from shared.store import records
from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.public_ip_world import MOVE, PublicIpWorld
from tests.support.scenarios import START
from tests.support.terminal import terminal_on
from tests.support.worlds import Shop
from tests.triggers.console import situations
from tests.triggers.console.reading import dialog, get, listed, part, words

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


def test_a_run_that_has_ended_waits_for_nothing(harness):
    app = situations.prepared(harness)
    app.command("abort", comment="Not tonight.")
    app.finish()

    page = get(app, f"runs/{app.id}")

    assert ("The window opens" in part(page, "timeline"), "skipped" in part(page, "step-window")) == (False, True)
    assert 'Aborted by stand-in requester: "Not tonight."' in part(page, "state")
    [entry] = [entry for entry in app.journal() if entry.kind == "command"]
    assert (entry.by, entry.by_id) == (app.run.requested_by.name, app.run.requested_by.id)
