"""A cluster that went down during a run is brought back, and a person is told without the engine's help."""

import logging
from datetime import timedelta
from itertools import pairwise

import pytest

from activities.kit.steps.restart import Settle
from activities.runbooks.catalog import STEP_KINDS
from activities.runbooks.vnet_integration.cluster_patch import Convert
from activities.runbooks.vnet_integration.runbook import RUNBOOK
from aks_cutover.simulator import clusters
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import arm_error
from tests.support.agic_world import ENABLE, AgicWorld
from tests.support.scenarios import (
    ABORT,
    AWAITING_WINDOW,
    PARKED,
    PAUSE,
    RESUME,
    START,
    STOP,
    VOUCH,
    after,
    answer,
    at,
    outage,
)
from tests.support.worlds import GROUP

REFUSED_STOP = answer("POST", "/stop", 403, "RequestDisallowedByPolicy")


@pytest.fixture
def shop(shop):
    return shop.lean()


@pytest.mark.parametrize(
    ("then", "ends"),
    [
        ([], "succeeded"),
        ([VOUCH], "succeeded"),
        ([VOUCH | after(2)], "succeeded"),
        ([ABORT | after(0.5)], "rolled_back"),
    ],
)
def test_a_restart_only_run_starts_the_cluster_as_its_advice_says(harness, shop, then, ends):
    shop.converted()
    harness = harness()
    run = harness.through(REFUSED_STOP, linger=0, restart_owed=True)
    assert "the run notices within five minutes, and starts the cluster again" in run.attention.by_hand

    run = harness.then(STOP, *then)

    assert (run.state, harness.is_running(), harness.count("stop")) == (ends, True, 1)
    assert "Nothing was changed" not in run.reason
    assert harness.times("start")[0] - harness.times("stop")[0] >= timedelta(minutes=15)


@pytest.mark.parametrize(
    ("stop", "stops"),
    [
        ([STOP | AWAITING_WINDOW], 2),
        ([PAUSE | AWAITING_WINDOW, STOP, RESUME | after(90)], 2),
        ([STOP | at("baseline", "done")], 2),
        ([STOP | at("switch-identity", "done")], 2),
        ([STOP | at("convert", "done")], 1),
        ([STOP | at("start", "done")], 2),
        ([STOP | at("verify", "done")], 2),
    ],
    ids=str,
)
def test_whoever_stops_it_and_when(harness, stop, stops):
    harness = harness()

    run = harness.through(*stop, window="Mon 14:00-20:00 UTC")

    assert (run.state, harness.is_running(), harness.count("stop")) == ("succeeded", True, stops), run.reason
    down = zip(harness.times("stop"), harness.times("start"), strict=True)
    assert all(timedelta(minutes=15) <= start - stop < timedelta(minutes=30) for stop, start in down)


def test_a_run_that_is_parked_elsewhere_starts_it_and_stays_parked(harness):
    harness = harness(faults="convert-fails")

    run = harness.through(STOP | PARKED, linger=60)

    assert (run.attention.code, harness.is_running(), "ClusterDown" in harness.alerts()) == (
        "UpgradeFailed",
        True,
        True,
    )


def test_a_start_that_failed_out_of_sight_is_told_of(harness):
    harness = harness(faults="start-needs-reconcile")
    harness.approved(window="Mon 16:00-20:00 UTC")

    harness.then(outage("token", 5) | AWAITING_WINDOW, STOP, START | after(1), PAUSE | after(45), linger=0)

    assert harness.alerts() == ["ClusterFailed"]


def test_nothing_is_started_before_the_approval(harness):
    harness = harness()
    harness.open()
    clusters.stop(harness.world, harness.cluster)

    assert (harness.wait(hours=2).state, harness.writes) == ("awaiting_approval", [])


def test_a_runbook_that_may_not_start_it_says_so_at_once(harness):
    harness = harness(AgicWorld())

    run = harness.through(STOP | at("settle-grants"), linger=0, **ENABLE)

    assert (harness.alerts(), harness.sent("/start")) == (["ClusterDown"], [])
    assert "az aks start -g shop -n shop-prod" in run.attention.by_hand
    assert run.updated_at - harness.times("stop")[0] < timedelta(minutes=20)
    assert harness.then(START, RESUME | after(10)).state == "succeeded"


def test_a_step_that_the_release_cannot_read_parks_the_run_and_the_cluster_comes_back(harness, monkeypatch):
    class NextRelease(Settle, frozen=True):
        jitter: int

    harness = harness()
    harness.approved()
    harness.until_step("settle")
    monkeypatch.setitem(STEP_KINDS, "settle", NextRelease)

    run = harness.wait(minutes=40)

    assert (run.state, run.attention.kind, harness.is_running()) == ("needs_attention", "bug", True)
    monkeypatch.undo()
    assert harness.then(RESUME).state == "succeeded"


def test_nor_does_a_later_one_hide_a_stop_or_hold_up_an_abort(harness, monkeypatch):
    class NextRelease(Convert, frozen=True):
        jitter: int

    harness = harness()
    harness.approved(window="Mon 18:00-23:00 UTC")
    monkeypatch.setitem(STEP_KINDS, "convert", NextRelease)

    run = harness.then(STOP | AWAITING_WINDOW, ABORT | after(60))

    assert (run.state, harness.is_running(), harness.alerts()) == ("rolled_back", True, ["ClusterDown"])


def test_a_step_that_the_release_does_not_have_parks_it_too(harness, monkeypatch):
    harness = harness()
    harness.approved()
    harness.until_step("identity")
    monkeypatch.delitem(STEP_KINDS, "settle_grants")

    assert harness.finish().attention.kind == "bug"
    assert harness.then(VOUCH, ABORT).state == "rolled_back"
    assert harness.statuses == [409, 202]


def test_a_new_runbook_version_is_named_as_the_cause(harness):
    harness = harness()
    harness.approved(window="Mon 13:00-18:00 UTC")
    harness.until_state("awaiting_window")
    object.__setattr__(RUNBOOK, "version", 2)
    try:
        assert "version 2" in harness.finish().attention.message
    finally:
        object.__setattr__(RUNBOOK, "version", 1)


@pytest.mark.parametrize(
    "more", [[], ["stopped-pools-read-zero"], ["start-no-capacity"], ["lost-response"], ["throttle"]]
)
def test_a_cluster_that_takes_no_second_start_is_reconciled(harness, more):
    harness = harness(faults=Faults.named(["start-needs-reconcile", *more]))

    run = harness.migrate()

    assert (run.state, harness.count("stop"), harness.is_running()) == ("succeeded", 1, True), run.reason
    assert [pool["count"] for pool in harness.cluster["properties"]["agentPoolProfiles"]] == [3, 6]
    assert harness.times("start ended")[0] - harness.times("start")[0] < timedelta(minutes=15)


def test_a_start_that_is_refused_backs_off_and_raises_an_alert(harness, shop):
    harness = harness()
    harness.approved()
    harness.until_step("settle")
    harness.world.put(shop.lock(GROUP, "ReadOnly"))

    run = harness.wait(hours=2)

    gaps = [round((later.at - earlier.at).total_seconds() / 60) for earlier, later in pairwise(harness.sent("/start"))]
    assert gaps[:6] == [1, 2, 4, 8, 15, 15]
    assert "ScopeLocked" in run.alerts[0].message


def test_with_the_engine_down_the_watchdog_starts_the_cluster_and_fails_aloud(harness, caplog):
    harness = harness(faults=Faults(failing_starts=8))
    harness.approved()
    harness.until_step("settle")
    harness.outages.begin("engine", 300)

    with caplog.at_level(logging.ERROR):
        harness.wait(hours=4)

    assert ("StoppedTooLong" in harness.alerts(), harness.is_running()) == (True, True)
    assert "watchdog failed" in caplog.text
    assert (harness.finish().state, harness.count("stop")) == ("succeeded", 1)


def test_and_it_sees_a_stop_that_the_run_cannot(harness):
    harness = harness()

    harness.through(outage("engine", 120) | at("switch-identity", "done"), STOP)

    assert harness.alerts()[0] == "ClusterDown"
    assert harness.times("start")[0] - harness.times("stop")[0] < timedelta(minutes=30)


def test_a_run_that_adoption_does_not_get_going_raises_an_alert(harness):
    harness = harness()
    harness.approved()
    harness.until_step("settle-grants")
    works = harness.host.deliver
    harness.host.deliver = lambda activity: 1 / 0

    harness.wait(hours=2)
    assert harness.alerts() == ["NoProgress"]

    harness.host.deliver = works
    assert harness.finish().state == "succeeded"


def test_an_event_that_the_topic_refuses_for_good_holds_up_no_other(harness):
    harness = harness(event_topic="https://127.0.0.1/topic")

    def refuse(request):
        if request.path.endswith("/events") and any(item["data"]["state"] == "planning" for item in request.body):
            raise arm_error(400, "BadRequest", "Not this one.")

    harness.cloud.before = refuse
    harness.migrate()

    assert harness.cloud.published[-1]["data"]["state"] == "succeeded"
    assert harness.services.run_store.store.scan("outbox:") == []


def test_a_run_that_parked_blind_after_its_stop_starts_the_cluster_once_it_can_read_it(harness):
    harness = harness()
    harness.approved()
    harness.until(lambda run: run.progress("stop").touched)

    def forbid(request):
        if request.path.lower().endswith("/managedclusters/shop-prod"):
            raise arm_error(403, "AuthorizationFailed", "No.")

    harness.cloud.before = forbid
    assert harness.wait(minutes=100).state == "needs_attention"

    harness.cloud.before = lambda request: None

    assert (harness.wait(minutes=45).state, harness.count("stop"), harness.count("start ended")) == ("succeeded", 1, 1)


def test_the_watchdog_keeps_the_tags_that_it_reads(harness):
    harness = harness()
    harness.approved(window="Mon 18:00-23:00 UTC")
    harness.until_state("awaiting_window")
    harness.command("pause")
    harness.wait(minutes=30)

    harness.cluster["tags"]["team"] = "other"

    assert harness.wait(minutes=15).cluster_tags.get("team") == "other"
