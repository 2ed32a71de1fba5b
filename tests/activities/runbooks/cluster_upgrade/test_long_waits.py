"""Blue and green stand side by side for hours or days. Meanwhile the load changes, and people change the pools."""

import pytest

from aks_cutover.simulator.wire import arm_error
from tests.support.pools import pools
from tests.support.upgrades import BLUE_GREEN, NEW, OLD, FourPools, at_version, change_pool, until_it_rests

AT_ONCE = BLUE_GREEN | {"batch_soak_minutes": 0, "pool_soak_minutes": 0}


@pytest.fixture
def one_pool(real):
    return real(at_version(NEW, apps=OLD)(FourPools(["apps"])))


def scaling(harness, name):
    pool = pools(harness)[name]
    return pool["enableAutoScaling"] and (pool["minCount"], pool["maxCount"])


def paused_half_way(harness):
    harness.approved(**AT_ONCE | {"batch_size": 1, "batch_soak_minutes": 1})
    harness.until_step("soak-1-apps")
    harness.command("pause")


def test_before_the_cordon_it_is_blue_that_scales_in_a_pause(one_pool):
    one_pool.approved(**AT_ONCE)
    one_pool.until(lambda run: run.progress("create-green-apps").touched)
    one_pool.command("pause")
    one_pool.wait(minutes=30)
    assert (scaling(one_pool, "apps"), scaling(one_pool, "apps2")) == ((1, 5), False)

    one_pool.command("resume")
    one_pool.until_step("batch-1-apps")
    assert (scaling(one_pool, "apps"), scaling(one_pool, "apps2")) == (False, False)


@pytest.mark.thorough
def test_bounds_that_a_person_gives_green_in_a_pause_stay(one_pool):
    paused_half_way(one_pool)
    one_pool.wait(minutes=20)
    change_pool(one_pool, "apps2", minCount=2, maxCount=20)
    one_pool.wait(hours=25)
    assert scaling(one_pool, "apps2") == (2, 20)

    one_pool.command("resume")
    assert (one_pool.finish().state, scaling(one_pool, "apps2")) == ("succeeded", (2, 20))


def test_a_refusal_of_greens_autoscaler_is_told_once(one_pool):
    refused = []

    def refuse(request):
        if request.is_write:
            refused.append(request)
            raise arm_error(403, "RequestDisallowedByPolicy", "A policy forbids it.")

    paused_half_way(one_pool)
    one_pool.cloud.before = refuse

    [alert] = one_pool.wait(hours=6).alerts

    assert ("Give apps2 its autoscaler" in alert.message, len(refused)) == (True, 1)


def test_on_the_way_back_blue_first_grows_by_what_green_has(one_pool):
    one_pool.approved(**AT_ONCE)
    until_it_rests(one_pool)
    change_pool(one_pool, "apps2", count=4)
    one_pool.wait(minutes=10)

    one_pool.decide("reject")
    one_pool.until(lambda run: run.progress("create-green-apps").status == "undoing")

    assert pools(one_pool)["apps"]["count"] == 4
    assert (one_pool.finish().state, scaling(one_pool, "apps")) == ("rejected", (1, 5))


def test_an_autoscaler_that_was_turned_on_between_two_stages_is_not_lost(real):
    shop = at_version("1.35.1", system="1.35.1")(FourPools(["apps"]))
    shop.blue["enableAutoScaling"] = False
    harness = real(shop)
    harness.approved(**AT_ONCE | {"batch_soak_minutes": 3}, pools={"system": {"strategy": "rolling"}})
    harness.until_step("watch-1.36")
    change_pool(harness, "apps", enableAutoScaling=True, minCount=2, maxCount=20)

    run = until_it_rests(harness)

    assert (run.attention.code, "apps2" in pools(harness)) == ("PlanChanged", False)


@pytest.mark.thorough
def test_restarts_on_green_between_two_windows_are_a_persons_to_accept(real):
    harness = real(at_version(NEW, apps=OLD, jobs=OLD)(FourPools(["apps", "jobs"])))
    # The window has room for the first pool, and not for both.
    harness.approved(**AT_ONCE | {"batch_soak_minutes": 8}, window="Mon-Sun 13:00-13:27 UTC")
    harness.until(lambda run: run.is_at_a_safe_point and run.state == "awaiting_window")
    for pod in harness.admin.items("/api/v1/pods?labelSelector=app%3Dweb"):
        pod["status"]["containerStatuses"][0]["restartCount"] = 40
        harness.admin.request("PUT", f"/api/v1/namespaces/shop/pods/{pod['metadata']['name']}/status", pod)

    run = until_it_rests(harness)

    assert (run.state, "restarts reads shop/web" in run.reason, "jobs2" in pools(harness)) == ("paused", True, False)


def test_a_batch_gets_its_own_room_after_the_load_has_grown_green(one_pool):
    paused_half_way(one_pool)
    one_pool.wait(minutes=20)
    assert (pools(one_pool)["apps2"]["count"], scaling(one_pool, "apps2")) == (1, (1, 5))
    # The autoscaler adds a node only for pods that had no room, so it is in use.
    change_pool(one_pool, "apps2", count=2)
    one_pool.wait(minutes=10)

    one_pool.command("resume")
    one_pool.until_step("soak-2-apps")

    assert pools(one_pool)["apps2"]["count"] == 3, "blue's second node was drained with no node added for its pods"


@pytest.mark.thorough
def test_blue_grows_by_what_greens_autoscaler_has_added_half_way(one_pool):
    paused_half_way(one_pool)
    one_pool.wait(minutes=20)
    change_pool(one_pool, "apps2", count=2)
    one_pool.wait(minutes=10)

    one_pool.command("abort")
    one_pool.until(lambda run: run.progress("create-green-apps").status == "undoing")

    assert pools(one_pool)["apps"]["count"] == 3


@pytest.mark.thorough
def test_bounds_set_in_a_pause_at_the_hold_are_the_ones_that_green_ends_with(one_pool):
    one_pool.approved(**AT_ONCE)
    one_pool.until(lambda run: run.progress("hold-autoscaler-apps").touched)
    one_pool.command("pause")
    one_pool.wait(minutes=20)
    assert scaling(one_pool, "apps") == (1, 5)
    change_pool(one_pool, "apps", minCount=2, maxCount=20)
    one_pool.wait(minutes=20)

    one_pool.command("resume")

    assert (one_pool.finish().state, scaling(one_pool, "apps2")) == ("succeeded", (2, 20))


@pytest.mark.thorough
def test_green_scales_in_a_pause_if_blue_was_cordoned_by_hand(one_pool):
    one_pool.approved(**AT_ONCE | {"batch_size": 1, "batch_soak_minutes": 1})
    one_pool.until(lambda run: run.progress("create-green-apps").touched)
    for node in one_pool.admin.items("/api/v1/nodes?labelSelector=agentpool%3Dapps"):
        node["spec"]["unschedulable"] = True
        one_pool.admin.request("PUT", f"/api/v1/nodes/{node['metadata']['name']}", node)
    one_pool.until_step("soak-1-apps")

    one_pool.command("pause")
    one_pool.wait(minutes=30)

    assert (scaling(one_pool, "apps"), scaling(one_pool, "apps2")) == (False, (1, 5))
