"""Four pools, two minor versions, and a watcher of each budget that takes nobody's word."""

import pytest

from aks_cutover.simulator.control_plane.kubelet import RESTARTS_ON, UNREADY_ON
from tests.support.pools import cordoned, placement, pools
from tests.support.upgrades import BLUE_GREEN, NEW, OLD, ROLLING, FourPools, at_version, on_the_nodes
from tests.support.watcher import Watcher

APPS = {"web": "apps", "jobs": "jobs", "edge": "edge"}
ONLY_POOLS = at_version(NEW, apps=OLD, system=OLD)


@pytest.fixture
def watched(real):
    watchers = {}

    def begin(*arguments, **options):
        harness = real(*arguments, **options)
        watchers.update({app: Watcher(harness.admin, app) for app in APPS})
        harness.watchers = watchers
        return harness

    yield begin
    for watcher in watchers.values():
        watcher.stop()


def assert_served(harness, suffix=""):
    assert {app: placement(harness, app) for app in APPS} == {app: [(APPS[app] + suffix, True)] * 2 for app in APPS}
    assert {app: watcher.lowest for app, watcher in harness.watchers.items()} == dict.fromkeys(APPS, 1)


def afflict(shop, annotation, where):
    shop.workloads["jobs"]["spec"]["template"]["metadata"]["annotations"] = {annotation: where}


def test_blue_green_takes_four_pools_up_two_minors_with_one_second_approval(watched):
    harness = watched()
    run = harness.approved(**BLUE_GREEN)
    harness.until(lambda run: run.gate or run.is_resting)
    assert (harness.run.gate.id, len(pools(harness)), pools(harness)["apps2"]["maxCount"]) == ("second-approval", 8, 5)

    run = harness.finish()

    assert (run.state, len(run.decisions)) == ("succeeded", 2), run.reason
    assert on_the_nodes(harness) == dict.fromkeys(["system2", "apps2", "jobs2", "edge2"], NEW)
    assert list(pools(harness)) == ["system2", "apps2", "jobs2", "edge2"]
    assert_served(harness, "2")


def test_rolling_takes_four_pools_up_two_minors_with_one_approval(watched):
    harness = watched()

    run = harness.migrate(**ROLLING)

    assert (run.state, len(run.decisions)) == ("succeeded", 1), run.reason
    assert on_the_nodes(harness) == dict.fromkeys(["apps", "jobs", "edge", "system"], NEW)
    assert [call.path.rsplit("/", 1)[1] for call in harness.writes] == [
        *["shop-prod"] * 2,
        "system",
        "apps",
        "jobs",
        "edge",
    ]
    assert_served(harness)


def test_a_failing_gate_at_the_third_pool_moves_every_pod_back_to_blue(watched, shop):
    afflict(shop, UNREADY_ON, "jobs2")
    harness = watched()

    run = harness.migrate(**BLUE_GREEN, drain_timeout_minutes=2)

    assert (run.state, on_the_nodes(harness)) == ("rolled_back", dict.fromkeys(["apps", "jobs", "edge", "system"], OLD))
    assert run.reason.endswith(
        f"What stands: the control plane is at {NEW}; apps has 2 nodes at {OLD}; jobs has 1 node at {OLD}; "
        f"edge has 1 node at {OLD}; system has 1 node at {OLD}."
    )
    assert {app: placement(harness, app) for app in APPS} == {app: [(APPS[app], True)] * 2 for app in APPS}
    assert (min(it.lowest for it in harness.watchers.values()), pools(harness)["apps"]["enableAutoScaling"]) == (
        1,
        True,
    )


@pytest.mark.parametrize(
    ("annotation", "said"), [(RESTARTS_ON, "restarts reads shop/jobs"), (UNREADY_ON, "AKS gave up")]
)
def test_a_failing_gate_at_the_third_pool_rolls_that_one_back_in_place(watched, shop, annotation, said):
    afflict(shop, annotation, "1.36")
    harness = watched()

    run = harness.migrate(**ROLLING)

    assert (run.state, on_the_nodes(harness)) == ("rolled_back", {"system": NEW, "apps": NEW, "jobs": OLD, "edge": OLD})
    assert said in run.reason
    assert f"apps has 2 nodes at {NEW}; jobs has 1 node at {OLD}; edge has 1 node at {OLD}; system has 1" in run.reason
    assert {app: placement(harness, app) for app in APPS} == {app: [(APPS[app], True)] * 2 for app in APPS}
    assert [harness.watchers[app].lowest for app in APPS] == [1, 1, 2]


def test_without_quota_for_both_each_pool_is_deleted_before_the_next_begins(real):
    shop = ONLY_POOLS(FourPools(["apps"]))
    shop.system["count"] = 2
    # Room for the two nodes of apps, which are the larger.
    shop.simulation["quota"] = [{"name": "cores", "limit": 40, "used": 24}]
    harness = real(shop)

    run = harness.migrate(**BLUE_GREEN)

    assert (run.state, [decision.gate for decision in run.decisions]) == (
        "succeeded",
        ["approval", "second-approval-system", "second-approval-apps"],
    )
    assert any("pool by pool" in note for note in run.plan.notes)


def test_green_scales_with_load_while_a_person_is_waited_for(real):
    shop = at_version(NEW, apps=OLD)(FourPools(["apps"]))
    harness = real(shop)
    harness.approved(**BLUE_GREEN | {"batch_size": 1, "batch_soak_minutes": 5})
    harness.until_step("soak-1-apps")
    assert not pools(harness)["apps2"]["enableAutoScaling"]

    harness.command("pause")
    harness.wait(minutes=20)
    assert (harness.run.state, pools(harness)["apps2"]["enableAutoScaling"]) == ("paused", True)
    assert (pools(harness)["apps"]["enableAutoScaling"], len(harness.sent("/apps2"))) == (False, 2)

    scaling = []
    harness.cloud.before = lambda request: scaling.extend(
        [pools(harness)["apps2"]["enableAutoScaling"]] * request.path.endswith("/eviction")
    )
    harness.command("resume")
    assert (harness.finish().state, set(scaling), cordoned(harness)) == ("succeeded", {False}, [])
    assert (pools(harness)["apps2"]["minCount"], pools(harness)["apps2"]["maxCount"]) == (1, 5)


def test_once_one_blue_pool_is_deleted_the_others_are_owed(real):
    harness = real(ONLY_POOLS(FourPools(["apps"])))
    harness.approved(**BLUE_GREEN, second_approval=False)
    harness.until(lambda run: run.progress("delete-blue-system").status == "done")

    assert (harness.command("abort").status, harness.finish().state) == (409, "succeeded")
