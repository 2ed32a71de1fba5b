"""Stop, settle, start, and the verification after them."""

from datetime import timedelta
from itertools import pairwise

import pytest

from aks_cutover.simulator import clusters
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import Response
from tests.support.worlds import CLUSTER, Shop


@pytest.fixture
def converted(shop):
    shop.converted()
    return shop


def by_hand(harness, *, start=True):
    clusters.stop(harness.world, harness.cluster)
    harness.clock.sleep(600)
    if start:
        clusters.start(harness.world, Faults(), harness.cluster)
        harness.clock.sleep(600)


def lose_the_stop(harness, *, arrives):
    """The app also goes down at that moment, and stays down until the test lets time pass."""

    def lose(request, response=None):
        if not request.path.endswith("/stop"):
            return None
        harness.cloud.before, harness.cloud.after = (lambda request: None), (lambda request, response: None)
        response = response or Response(503)
        response.lost = True
        return response

    setattr(harness.cloud, "after" if arrives else "before", lose)
    harness.approved(restart_owed=True)
    harness.until(lambda run: run.progress("stop").touched)
    harness.host.backend.reset()


@pytest.mark.parametrize("minutes", [0, 15, 30])
def test_the_settle_wait_counts_from_azures_own_end_of_the_stop(harness, converted, minutes):
    converted.simulation["seconds"] = {"stop": 754}
    harness = harness()

    assert harness.migrate(restart_owed=True, settle_minutes=minutes).state == "succeeded"

    waited = harness.times("start")[0] - harness.times("stop ended")[0]
    assert waited == timedelta(minutes=minutes) if minutes else waited <= timedelta(seconds=30)


def test_a_start_without_capacity_is_tried_again_with_backoff_and_an_alert(harness, converted):
    harness = harness(faults=Faults(failing_starts=4))

    run = harness.migrate(restart_owed=True)

    starts = harness.times("start")
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    assert (run.state, len(starts), harness.count("stop")) == ("succeeded", 5, 1)
    assert gaps == sorted(set(gaps))
    assert ["AllocationFailed" in alert.message for alert in run.alerts] == [True] * 4


def test_a_start_that_fails_for_hours_parks_the_run_which_still_keeps_trying(harness, converted):
    harness = harness(faults=Faults(failing_starts=40))

    run = harness.migrate(restart_owed=True)
    assert (run.state, run.attention.code) == ("needs_attention", "AllocationFailed")
    assert timedelta(hours=6) < run.updated_at - harness.times("start")[0] < timedelta(hours=6, minutes=20)
    assert "az aks start -g shop -n shop-prod" in run.attention.by_hand
    assert harness.command("abort").status == 409

    assert harness.until(lambda run: run.is_final).state == "succeeded"
    assert (harness.count("start"), harness.is_running()) == (41, True)


def test_a_lost_stop_is_sent_again_when_the_nodes_prove_that_it_never_arrived(harness, converted):
    harness = harness()
    lose_the_stop(harness, arrives=False)
    harness.clock.sleep(7200)

    assert (harness.finish().state, harness.count("stop")) == ("succeeded", 1)


def test_a_cluster_that_may_have_been_restarted_is_not_stopped_on_a_guess(harness, converted):
    harness = harness()
    lose_the_stop(harness, arrives=True)
    harness.clock.sleep(1800)
    clusters.start(harness.world, Faults(), harness.cluster)
    harness.clock.sleep(1800)

    assert harness.finish().attention.code == "RestartUncertain"
    harness.command("resume", done_by_hand=True)
    assert (harness.finish().state, harness.count("stop")) == ("succeeded", 1)


def refused_stop(harness, shop):
    harness = harness(shop.lean())
    harness.approved()
    harness.until_step("convert")
    webhook = Shop().webhook()
    harness.world.objects(CLUSTER).put(webhook)
    assert harness.finish().attention.code == "ValidationError"
    harness.world.objects(CLUSTER).delete(webhook)
    return harness


def test_a_parked_run_starts_a_cluster_that_a_person_has_stopped(harness, shop):
    harness = refused_stop(harness, shop)

    by_hand(harness, start=False)

    assert harness.until(lambda run: run.is_final).state == "succeeded"
    assert (harness.count("stop"), harness.is_running()) == (1, True)


def test_a_restart_done_by_hand_is_not_repeated(harness, shop):
    harness = refused_stop(harness, shop)
    by_hand(harness)

    harness.command("resume", done_by_hand=True)

    assert (harness.finish().state, harness.count("stop"), harness.count("start")) == ("succeeded", 1, 1)


def test_a_cluster_that_a_person_starts_during_the_wait_is_left_running(harness, converted):
    harness = harness()
    harness.approved(restart_owed=True)
    harness.until_step("settle")
    clusters.start(harness.world, Faults(), harness.cluster)

    assert (harness.finish().state, harness.count("start")) == ("succeeded", 1)


def workload(harness, plural, name, namespace="shop"):
    return harness.world.objects(CLUSTER).find("apps", plural, name, namespace)


def lose_replicas(harness):
    workload(harness, "deployments", "storefront")["status"]["readyReplicas"] = 4


def lose_a_workload(harness):
    harness.world.objects(CLUSTER).delete(workload(harness, "statefulsets", "basket"))


def lose_nodes(harness):
    for index, ready in enumerate(["True", "True", "Unknown"]):
        harness.world.objects(CLUSTER).put(Shop().node(f"system-{index}", ready))


def open_up(harness):
    harness.cluster["properties"]["apiServerAccessProfile"]["authorizedIPRanges"] = []


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lose_replicas, "Deployment shop/storefront has 4 of 6 ready"),
        (lose_a_workload, "StatefulSet shop/basket is gone"),
        (lose_nodes, "pool system has 2 of 3 nodes Ready; pool apps has 0 of 3"),
        (open_up, "admits every address, not 198.51.100.0/24"),
    ],
)
def test_verification_names_what_did_not_come_back(harness, converted, damage, said):
    harness = harness()
    harness.approved(restart_owed=True)
    harness.until_step("settle")
    damage(harness)

    assert said in harness.finish().attention.message

    harness.command("resume", done_by_hand=True, comment="Known, and being handled.")
    assert "vouched" in harness.finish().progress("verify").note


def test_verification_allows_for_autoscalers_and_for_what_was_broken_before(harness, converted):
    converted.manifest("apps/v1", "Deployment", "shop/broken", spec={"replicas": 3}, status={"readyReplicas": 0})
    harness = harness()
    harness.approved(restart_owed=True)
    harness.until_step("settle")
    harness.cluster["properties"]["agentPoolProfiles"][1]["count"] = 3
    workload(harness, "daemonsets", "node-exporter", "monitoring")["status"] = {
        "desiredNumberScheduled": 6,
        "numberReady": 6,
    }
    workload(harness, "deployments", "storefront").update(spec={"replicas": 2}, status={"readyReplicas": 2})

    assert harness.finish().state == "succeeded"


def test_abort_is_refused_when_only_the_verification_is_left(harness, converted):
    harness = harness()
    harness.approved(restart_owed=True)
    harness.until_step("verify")

    assert harness.command("abort").status == 409


def test_a_conversion_that_ends_during_a_slow_poll_is_not_taken_for_a_restart(harness, shop):
    harness = harness(shop.lean())

    def slowly(request):
        converting = [it for it in harness.world.under_way.values() if it.kind == "convert"]
        if (
            converting
            and "/operations/" in request.path
            and converting[0].ends - harness.clock.now() < timedelta(minutes=4)
        ):
            harness.clock.jump_to(converting[0].ends + timedelta(seconds=40))
            harness.cloud.catch_up()

    harness.cloud.before = slowly

    assert (harness.migrate().state, harness.count("stop")) == ("succeeded", 1), harness.run.reason
