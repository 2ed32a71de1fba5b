"""Going back when Azure has no nodes to give, a budget holds, or a pool is somebody else's."""

import pytest

from aks_cutover.simulator import new_nodes
from aks_cutover.simulator.wire import Request, arm_error
from tests.activities.runbooks.cluster_upgrade.test_long_waits import AT_ONCE, scaling
from tests.support.pools import cordoned, placement, pools
from tests.support.upgrades import NEW, OLD, FourPools, at_version, change_pool, until_it_rests
from tests.support.worlds import CLUSTER


@pytest.fixture
def one_pool(real):
    return real(at_version(NEW, apps=OLD)(FourPools(["apps"])))


def no_capacity_for(monkeypatch, name):
    """As the simulator fails a pool that can get no node: the operation fails, and so does each PUT after it."""
    error = {"code": "AllocationFailed", "message": "The region has no capacity for this size."}
    monkeypatch.setattr(new_nodes, "failure", lambda world, cluster, grown: error if grown[0]["name"] == name else None)


def test_an_abort_removes_a_green_pool_that_azure_could_not_make(one_pool, monkeypatch):
    no_capacity_for(monkeypatch, "apps2")
    one_pool.approved(**AT_ONCE)
    assert until_it_rests(one_pool).attention.code == "AllocationFailed"
    one_pool.wait(minutes=20)

    one_pool.command("abort")
    run = until_it_rests(one_pool)

    assert (run.state, list(pools(one_pool))) == ("rolled_back", ["apps", "system"]), run.reason


@pytest.mark.thorough
def test_an_abort_goes_back_when_green_could_not_grow(one_pool, monkeypatch):
    one_pool.approved(**AT_ONCE | {"batch_size": 1, "batch_soak_minutes": 1})
    one_pool.until_step("soak-1-apps")
    no_capacity_for(monkeypatch, "apps2")
    assert until_it_rests(one_pool).attention.code == "AllocationFailed"
    one_pool.wait(minutes=20)

    one_pool.command("abort")
    run = until_it_rests(one_pool)

    assert (run.state, cordoned(one_pool)) == ("rolled_back", []), run.reason


def test_an_abort_leaves_somebody_elses_pool_alone(one_pool):
    one_pool.approved(**AT_ONCE)
    one_pool.until(lambda run: run.progress("hold-autoscaler-apps").touched)
    theirs = {"count": 1, "vmSize": "Standard_D4ds_v5", "enableAutoScaling": True, "minCount": 1, "maxCount": 9}
    request = Request("PUT", f"{CLUSTER}/agentPools/apps2", {"api-version": "2026-09-01"}, body={"properties": theirs})
    assert one_pool.cloud.answer_outsider(request).status == 201
    assert until_it_rests(one_pool).attention.code == "NameTaken"
    one_pool.wait(minutes=20)

    one_pool.command("abort")
    run = until_it_rests(one_pool)

    assert scaling(one_pool, "apps2") == (1, 9), run.reason


def test_a_run_that_parks_on_its_way_back_leaves_a_pool_that_scales(one_pool):
    one_pool.approved(**AT_ONCE, drain_timeout_minutes=2)
    until_it_rests(one_pool)
    budget = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web"
    stuck = one_pool.admin.request("GET", budget)
    stuck["spec"]["maxUnavailable"] = 0
    one_pool.admin.request("PUT", budget, stuck)

    one_pool.decide("reject")
    run = until_it_rests(one_pool)
    assert (run.is_resting, run.ending) == (True, "rejected")
    one_pool.wait(hours=12)

    assert (scaling(one_pool, "apps"), scaling(one_pool, "apps2")) == ((2, 5), False), "or it removes idle blue"
    stuck = one_pool.admin.request("GET", budget)
    stuck["spec"]["maxUnavailable"] = 1
    one_pool.admin.request("PUT", budget, stuck)
    one_pool.command("resume")
    assert (one_pool.finish().state, scaling(one_pool, "apps")) == ("rejected", (1, 5))


def pause_before_the_uncordon(one_pool):
    one_pool.approved(**AT_ONCE)
    until_it_rests(one_pool)
    one_pool.decide("reject")
    one_pool.until(lambda run: run.progress("release-autoscaler-apps").status == "undone")
    one_pool.command("pause")


@pytest.mark.thorough
def test_a_pause_early_on_the_way_back_leaves_a_pool_that_scales_and_blue_grows_with_it(one_pool):
    pause_before_the_uncordon(one_pool)

    one_pool.wait(hours=12)

    assert scaling(one_pool, "apps2") == (1, 5)
    change_pool(one_pool, "apps2", count=5)
    one_pool.wait(hours=1)
    one_pool.command("resume")
    one_pool.until(lambda run: (run.progress("create-green-apps").change or "").startswith("Cordon"))
    assert (scaling(one_pool, "apps2"), pools(one_pool)["apps"]["count"]) == (False, 5)
    assert (one_pool.finish().state, scaling(one_pool, "apps")) == ("rejected", (1, 5))


def pause_while_blue_is_too_small(one_pool):
    pause_before_the_uncordon(one_pool)
    one_pool.wait(hours=1)
    change_pool(one_pool, "apps2", count=4)
    one_pool.wait(minutes=20)
    one_pool.command("resume")
    one_pool.until(lambda run: run.progress("create-green-apps").change == "Set the autoscaler of pool apps2 off")
    one_pool.command("pause")
    one_pool.wait(hours=1)


@pytest.mark.thorough
def test_a_refusal_to_hold_blue_again_does_not_close_the_way_back(one_pool):
    def refuse(request):
        is_to_blue = request.is_write and request.path.endswith("agentPools/apps")
        if is_to_blue and not request.body["properties"]["enableAutoScaling"]:
            raise arm_error(400, "BadRequest", "Not now.")

    pause_while_blue_is_too_small(one_pool)
    one_pool.cloud.before = refuse
    one_pool.command("resume")
    assert "tries once more" in until_it_rests(one_pool).reason

    one_pool.command("resume")

    assert (until_it_rests(one_pool).state, scaling(one_pool, "apps")) == ("rejected", (1, 5))


@pytest.mark.thorough
def test_the_autoscaler_that_blue_has_for_a_wait_does_not_stand_in_for_its_growth(one_pool):
    pause_while_blue_is_too_small(one_pool)

    one_pool.command("resume")
    one_pool.until(lambda run: (run.progress("create-green-apps").change or "").startswith("Cordon"))

    assert pools(one_pool)["apps"]["count"] == 4


def no_quota_for_blue(request):
    if request.is_write and request.path.endswith("agentPools/apps") and request.body["properties"]["count"] > 2:
        raise arm_error(400, "InsufficientVCPUQuota", "There is no quota left.")


@pytest.mark.parametrize("code", ["AllocationFailed", "InsufficientVCPUQuota"])
def test_green_is_drained_towards_a_blue_pool_that_cannot_grow_only_on_a_persons_word(one_pool, monkeypatch, code):
    one_pool.approved(**AT_ONCE)
    until_it_rests(one_pool)
    change_pool(one_pool, "apps2", count=4)
    one_pool.wait(minutes=10)
    if code == "AllocationFailed":
        no_capacity_for(monkeypatch, "apps")
    else:
        one_pool.cloud.before = no_quota_for_blue
    one_pool.decide("reject")
    one_pool.until(lambda run: run.ending)
    # An earlier wait must not cost the next one its autoscaler.
    one_pool.command("pause")
    one_pool.wait(minutes=30)
    one_pool.command("resume")

    run = until_it_rests(one_pool)
    one_pool.wait(hours=1)

    assert (run.state, code in run.reason, scaling(one_pool, "apps2")) == ("paused", True, (1, 5))
    assert {pool for pool, _ in placement(one_pool)} == {"apps2"}
    one_pool.command("resume")
    assert until_it_rests(one_pool).progress("create-green-apps").status == "undone", one_pool.run.reason
    assert sum(entry.message.startswith("Grow pool apps to") for entry in one_pool.journal()) == 2
