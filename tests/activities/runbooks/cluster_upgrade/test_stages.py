"""An upgrade that outlasts its window, and what happens at the safe points."""

from datetime import timedelta

import pytest

from activities.engine.offers import offers_on_run
from aks_cutover.simulator.wire import Request
from shared.models.record import Caller
from shared.models.window import Window
from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.harness import found
from tests.support.team import freeze
from tests.support.upgrades import NEW, OLD, ROLLING, FourPools, at_version, change_pool, on_the_nodes, until_it_rests
from tests.support.worlds import CLUSTER, manifest

# One stage fits: ten minutes for the control plane or five for a pool, and the soak.
DAILY, SLOW = "Mon-Sun 13:00-13:50 UTC", ROLLING | {"batch_soak_minutes": 30, "pool_soak_minutes": 30}


@pytest.fixture
def shop():
    return FourPools(["apps"])


def at_the_safe_point(harness, number=2, window=DAILY):
    harness.approved(**SLOW, window=window)
    return harness.until(
        lambda run: run.progress(f"safe-point-{number}").status in {"running", "failed"} and run.state != "running"
    )


def promised(harness, label):
    offers = offers_on_run(harness.services, harness.run, Caller(id="b", name="B"))
    return " ".join(next(offer for offer in offers if offer.label == label).consequences)


def set_ready(harness, replicas):
    harness.world.objects(CLUSTER).find("apps", "deployments", "web", "shop")["status"] = {"readyReplicas": replicas}


def test_it_takes_four_days_under_an_approval_of_one_and_writes_in_its_windows_only(built_in):
    harness = built_in(approval_valid_hours=24)
    harness.approved(**SLOW, window=DAILY)

    run = until_it_rests(harness)

    assert (run.state, len(run.decisions), run.plan.expected_window_seconds) == ("succeeded", 1, 40 * 60), run.reason
    assert run.alerts == []
    moments = [harness.world.began + call.at for call in harness.writes]
    assert [f"{moment:%d %H:%M}" for moment in moments] == [f"{day} 13:00" for day in ("07", "08", "09", "10")]


@pytest.mark.parametrize(
    ("window", "said"),
    [
        ("Sat 01:00-01:44 UTC", "The longest stage needs about 45"),
        ("2030-01-12T01:00/2030-01-12T03:00 UTC", "a weekly one"),
    ],
)
def test_a_window_has_to_hold_a_stage_and_one_that_does_not_come_again_all_of_them(built_in, window, said):
    plan = built_in().plan(**SLOW, window=Window.model_validate(window))

    assert found(plan)["window-too-short"] == "blocker"
    assert said in f"{plan.findings[0].message} {plan.findings[0].fix}"


def test_what_has_gone_wrong_meanwhile_is_found_before_the_next_stage(built_in, shop):
    harness = built_in()
    at_the_safe_point(harness)
    objects = harness.world.objects(CLUSTER)
    objects.put(shop.pod("shop/db-0", {"app": "db"}))
    objects.put(budget := shop.stuck_budget())

    run = until_it_rests(harness)
    assert (run.attention.code, "pdb-blocks-drain" in run.reason, len(harness.writes)) == ("ChecksFailed", True, 1)

    objects.delete(budget)
    harness.command("resume")
    assert harness.finish().state == "succeeded"


@pytest.mark.thorough
def test_a_workload_that_has_broken_meanwhile_is_a_persons_to_accept(built_in):
    harness = built_in()
    set_ready(harness, 2)
    at_the_safe_point(harness)
    set_ready(harness, 1)

    run = until_it_rests(harness)
    assert (run.state, "shop/web has 1 of 2 ready" in run.reason, len(harness.writes)) == ("paused", True, 1)

    harness.command("resume")
    assert until_it_rests(harness).state == "succeeded"


@pytest.mark.thorough
def test_a_workload_that_was_deleted_meanwhile_is_not_missed_at_the_end(built_in):
    harness = built_in()
    objects = harness.world.objects(CLUSTER)
    objects.put(old := manifest("apps/v1", "Deployment", "shop/old", status={"readyReplicas": 1}))
    at_the_safe_point(harness)
    objects.delete(old)

    assert until_it_rests(harness).state == "succeeded"


@pytest.mark.thorough
def test_a_resume_after_the_approval_has_run_out_asks_again_and_repeats_no_stage(built_in):
    harness = built_in(approval_valid_hours=25, approval_wait_hours=1)
    at_the_safe_point(harness, 3)
    harness.command("pause")
    harness.wait(hours=2)
    soaked_at = harness.run.progress("watch-1.35").ended_at
    assert "asks for approval" in promised(harness, "Resume")

    harness.command("resume")
    assert (until_it_rests(harness).gate.id, len(harness.writes)) == ("approval", 2)
    assert harness.until(lambda run: run.is_resting or run.is_final).state == "paused"

    harness.command("resume")
    assert (harness.finish().state, harness.run.progress("watch-1.35").ended_at) == ("succeeded", soaked_at)


@pytest.mark.thorough
def test_with_no_window_left_only_a_person_lets_a_stage_begin(built_in, shop):
    shop.simulation["seconds"]["update"] = 7000
    harness = built_in()

    run = at_the_safe_point(harness, window="2030-01-12T01:00/2030-01-12T04:00 UTC")
    assert (run.attention.code, len(harness.writes)) == ("WindowClosed", 1)
    assert "It goes on at once" in promised(harness, "Resume")

    harness.command("resume")
    run = until_it_rests(harness)
    assert (run.next_step_id, run.attention.code, len(harness.writes)) == ("safe-point-3", "WindowClosed", 2)


def test_a_freeze_holds_the_next_stage(built_in):
    harness = built_in()
    harness.approved(**SLOW)
    harness.until_step("watch-1.35")
    freeze(harness, minutes=4 * 60)

    assert (harness.wait(hours=3).state, len(harness.writes)) == ("awaiting_window", 1)
    assert harness.finish().state == "succeeded"


def test_an_abort_at_a_safe_point_says_what_stands_and_a_new_run_does_the_rest(built_in):
    harness = built_in()
    at_the_safe_point(harness, 4)
    assert "It has nothing to undo" not in promised(harness, "Abort")

    harness.command("abort")

    assert harness.finish().reason.endswith(f"is at {NEW}; apps has 2 nodes at {OLD}; system has 1 node at {NEW}.")
    assert (harness.migrate(**ROLLING).state, len(harness.sent("/system")), len(harness.sent("/apps"))) == (
        "succeeded",
        1,
        1,
    )


@pytest.mark.thorough
def test_a_pool_that_somebody_has_taken_further_is_not_taken_back(built_in):
    harness = built_in(at_version("1.37.1", apps="1.35.1", system="1.35.1")(FourPools(["apps"])))
    at_the_safe_point(harness)
    change_pool(harness, "apps", orchestratorVersion="1.37.1")

    assert (harness.finish().state, on_the_nodes(harness)) == ("succeeded", {"system": NEW, "apps": "1.37.1"})


def test_a_stage_that_would_now_be_planned_otherwise_does_not_begin(built_in):
    harness = built_in(at_version("1.35.1")(FourPools(["apps"])))
    at_the_safe_point(harness)
    harness.cluster["properties"]["autoUpgradeProfile"] = {"upgradeChannel": "patch"}

    run = until_it_rests(harness)

    assert (run.attention.code, len(harness.writes)) == ("PlanChanged", 1)
    assert "upgrade-pool-system would be permanent, not undoable" in run.reason


def test_each_stage_has_time_for_the_before_hooks(built_in, team):
    harness = built_in(site=team.site(team.hook("before", timeout_minutes=15), "finally"))
    assert found(harness.plan(**SLOW, window=Window.model_validate(DAILY)))["window-too-short"] == "blocker"

    run = at_the_safe_point(harness, window="Mon-Sun 13:00-14:00 UTC")

    assert run.window_needed() == timedelta(minutes=15 + 10 + 30)


@pytest.mark.thorough
def test_a_stage_that_loses_two_windows_asks_for_a_person(built_in):
    harness = built_in()
    at_the_safe_point(harness)
    harness.cluster["properties"]["provisioningState"] = "Updating"

    run = until_it_rests(harness)

    assert (run.state, run.reason.startswith("Stage 2 has lost 2 windows")) == ("paused", True), run.reason


@pytest.mark.parametrize("window", [None, DAILY], ids=["freeze", "window"])
def test_the_second_upgrade_of_one_pool_minds_a_freeze_and_the_window(built_in, window):
    shop = at_version(NEW, apps=OLD)(FourPools(["apps"]))
    shop.simulation["seconds"]["poolUpgrade"] = 3600
    harness = built_in(shop, faults="pools-skip-no-minor")
    harness.approved(**ROLLING, window=window)
    harness.until(lambda run: harness.writes)
    if window is None:
        freeze(harness, minutes=4 * 60)

    assert (harness.wait(hours=3).state, len(harness.writes)) == ("paused" if window else "awaiting_window", 1)

    if window:
        assert "asks before this" not in promised(harness, "Resume")
        harness.command("resume")
    assert (until_it_rests(harness).state, len(harness.writes)) == ("succeeded", 2)


def test_the_approver_is_told_of_every_step_that_cannot_be_undone(built_in):
    harness = built_in()
    steps = harness.open(**ROLLING, os_sku="AzureLinux3").plan.steps

    said = promised(harness, "Approve")

    assert [step.id for step in steps if step.effect == "permanent" and f"undone: {step.summary}" not in said] == []


def test_a_resume_does_not_promise_that_a_freeze_keeps_a_pools_way_back(built_in):
    harness = built_in(at_version(NEW, apps=OLD)(FourPools(["apps"])))
    harness.approved(**SLOW)
    harness.until_step("watch-apps")
    harness.command("pause")
    freeze(harness, minutes=60)

    assert "It goes on at once" in promised(harness, "Resume")


def begun_rollout(built_in, size):
    fleet = Fleet(size)
    for cluster in fleet.clusters.values():
        cluster["properties"]["kubernetesVersion"] = OLD
    parameters = {name: value for name, value in SLOW.items() if name != "runbook"} | {"managed_by": "none"}
    waves = wave("canary", clusters=["c0"], bake_minutes=0), wave("rest")
    rollout = RolloutHarness(built_in(fleet), *waves, runbook="cluster-upgrade", parameters=parameters)
    assert rollout.rollout.gate, rollout.document()["clusters"]
    rollout.decide()
    rollout.until(lambda _: rollout.harness.writes)
    return rollout


def test_an_aborted_rollout_ends_its_runs_at_their_next_safe_point(built_in):
    rollout = begun_rollout(built_in, 2)

    rollout.command("abort")
    rollout.until(lambda found: found.is_final)

    run = rollout.run("c0")
    assert (run.is_final, run.progress("watch-1.35").status, len(rollout.harness.writes)) == (True, "done", 1)
    assert "the control plane is at 1.35" in run.reason


def test_a_rollout_takes_a_canary_first_and_a_pause_holds_the_next_stage(built_in):
    rollout = begun_rollout(built_in, 2)

    rollout.command("pause")
    rollout.harness.host.run_until(lambda: False, timedelta(hours=3))
    assert (rollout.run("c0").next_step_id, len(rollout.harness.writes)) == ("safe-point-2", 1)

    rollout.command("resume")
    assert (rollout.play().state, rollout.happened("pool upgrade")[0]) == ("succeeded", "c0")
    assert {rollout.live(name)["properties"]["currentKubernetesVersion"] for name in ("c0", "c1")} == {NEW}


@pytest.mark.parametrize("command", ["abort", "pause"])
@pytest.mark.thorough
def test_a_rollout_holds_a_run_that_waits_in_the_checks_of_its_safe_point(built_in, command):
    rollout = begun_rollout(built_in, 2)
    harness = rollout.harness
    rollout.until(lambda _: rollout.run("c0").progress("watch-1.35").status == "running")
    # Somebody's update is under way when the stage would begin.
    rollout.live("c0")["properties"]["provisioningState"] = "Updating"
    rollout.until(lambda _: rollout.run("c0").progress("recheck-2").status == "running")

    assert rollout.command(command).status == 202
    harness.host.run_until(lambda: False, timedelta(hours=1))
    rollout.live("c0")["properties"]["provisioningState"] = "Succeeded"
    harness.host.run_until(lambda: False, timedelta(hours=3))

    assert rollout.live("c0")["properties"]["currentKubernetesVersion"].startswith("1.35")


def test_a_pool_that_was_added_between_two_stages_is_noticed_at_the_safe_point(built_in):
    harness = built_in(FourPools(["apps"]))
    harness.approved(**ROLLING)
    harness.until_step("watch-1.35")
    body = {"properties": {"count": 1, "vmSize": "Standard_D4ds_v5", "orchestratorVersion": "1.32.1"}}
    request = Request("PUT", f"{CLUSTER}/agentPools/late", {"api-version": "2026-09-01"}, body=body)
    assert harness.cloud.answer_outsider(request).status == 201

    run = until_it_rests(harness)

    assert run.attention.code == "PlanChanged", run.reason
