"""When AKS's own upgrade fails, or only seems to succeed."""

from datetime import timedelta

import pytest

from aks_cutover.simulator.wire import Response
from tests.support.harness import found
from tests.support.pools import pools
from tests.support.upgrades import NEW, OLD, ROLLING, FourPools, at_version, channel, on_the_nodes, supported
from tests.support.worlds import CLUSTER


@pytest.fixture
def shop():
    return at_version(NEW, apps=OLD)(FourPools(["apps"]))


def break_the_workload_after(harness, step):
    web = harness.world.objects(CLUSTER).find("apps", "deployments", "web", "shop")
    web["status"] = {"readyReplicas": 2}
    harness.approved(**ROLLING)
    harness.until_step(step)
    web["status"] = {"readyReplicas": 0}
    return web


@pytest.mark.parametrize("is_whole", [False, True])
def test_after_a_failure_it_says_what_the_nodes_run_and_a_resume_goes_on(built_in, shop, is_whole):
    if is_whole:
        channel("patch")(at_version("1.35.1")(shop))
    harness = built_in()
    harness.approved(**ROLLING)
    harness.until(lambda run: harness.writes)
    harness.world.objects(CLUSTER).put(budget := shop.stuck_budget())

    run = harness.finish()
    assert (run.attention.code, pools(harness)["apps"]["currentOrchestratorVersion"]) == ("UpgradeFailed", NEW)
    assert f"apps has 2 nodes at {'1.35.1' if is_whole else OLD}, and is Failed" in run.attention.message

    harness.world.objects(CLUSTER).delete(budget)
    harness.command("resume")
    assert (harness.finish().state, on_the_nodes(harness)["apps"], len(harness.writes)) == ("succeeded", NEW, 2)


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_success_that_has_left_old_nodes_is_none(built_in, shop, is_whole):
    if is_whole:
        channel("patch")(at_version("1.35.1")(shop))
    harness = built_in(faults="upgrade-leaves-nodes")

    run = harness.migrate(**ROLLING)

    assert (run.attention.code, pools(harness)["apps"]["provisioningState"]) == ("NodesBehind", "Succeeded")
    assert found(harness.plan(**ROLLING))["nodes-behind"] == "warning"


@pytest.mark.parametrize("edit", [supported("1.35"), channel("patch")])
def test_where_aks_cannot_roll_back_the_plan_says_so_and_a_failed_gate_stops(built_in, shop, edit):
    edit(shop)
    harness = built_in()
    web = break_the_workload_after(harness, "watch-apps")

    run = harness.finish()

    assert (run.attention.code, run.plan.point_of_no_return) == ("GateFailed", "upgrade-pool-apps")
    assert (any("apps cannot be rolled back" in note for note in run.plan.notes), len(harness.writes)) == (True, 1)
    web["status"] = {"readyReplicas": 2}
    harness.command("resume")
    assert harness.finish().state == "succeeded"


def test_pods_that_are_slow_to_come_back_are_waited_for(built_in):
    harness = built_in()
    web = break_the_workload_after(harness, "upgrade-pool-apps")
    harness.wait(minutes=20)
    web["status"] = {"readyReplicas": 2}

    assert harness.finish().state == "succeeded"


def test_after_seven_days_the_pool_stays_and_that_is_said(built_in):
    harness = built_in()
    harness.approved(**ROLLING)
    harness.until_step("watch-apps")
    harness.command("pause")
    harness.clock.jump_to(harness.clock.now() + timedelta(days=8))

    harness.command("abort")

    assert ("AKS offers no rollback of apps" in harness.finish().reason, on_the_nodes(harness)["apps"]) == (True, NEW)


def test_a_pool_that_went_through_a_minor_goes_back_as_far_as_aks_takes_it(built_in):
    harness = built_in(faults="pools-skip-no-minor")
    break_the_workload_after(harness, "watch-apps")

    run = harness.finish()

    assert (run.state, "After the rollback, apps has 2 nodes at 1.35.29" in run.reason) == ("rolled_back", True)


def test_a_gate_that_fails_after_the_control_plane_stops_before_any_pool(built_in):
    harness = built_in(FourPools(["apps"]))
    break_the_workload_after(harness, "watch-1.35")

    assert (harness.finish().attention.code, len(harness.writes)) == ("GateFailed", 1)


def test_nodes_that_cannot_be_read_at_the_end_are_said_to_be_unknown(built_in):
    harness = built_in(FourPools(["apps"]))
    harness.approved(**ROLLING)
    harness.until_step("watch-1.35")
    harness.cloud.before = lambda request: Response(403, {}) if request.path.endswith("/nodes") else None

    harness.command("abort")

    assert harness.finish().reason.endswith(f"Azure shows system at {OLD}; the Nodes could not be read.")
