from datetime import timedelta

import pytest

from activities.kit.steps.cordon import MARK
from aks_cutover.simulator.node_images import LATEST_IMAGE
from aks_cutover.simulator.wire import Response
from tests.support.pools import UPGRADE, Pooled, assert_rolled_back, assert_upgraded, cordoned, placement, pools
from tests.support.programs import eventually
from tests.support.worlds import CLUSTER, differences

PHASES = ["hold-autoscaler", "create-green", "cordon-blue", "batch-1", "soak-1", "soak-pool", "second-approval"]
PHASES += ["release-autoscaler"]


def reach(harness, step):
    """Approves along the way, and stops once the step has begun."""

    def there(run):
        return run.progress(step).status == "running"

    while not there(harness.until(lambda run: there(run) or run.gate)):
        harness.decide()


def test_an_upgrade(real, shop):
    shop.blue |= {
        "futureSetting": {"on": True},
        "tags": {"team": "a"},
        "nodeImageVersion": "old",
        "availabilityZones": ["1", "2"],
    }
    shop.blue |= {"creationData": {"sourceResourceId": "snapshot"}}
    shop.workload("agent", kind="DaemonSet")
    harness = real(event_topic="https://127.0.0.1/topic")

    run = harness.migrate(**UPGRADE, kubernetes_version="1.35.2")

    assert_upgraded(harness)
    assert [(step.id, step.effect) for step in run.plan.steps if step.effect == "permanent"] == [
        *[("upgrade-control-plane", "permanent"), ("delete-blue", "permanent")]
    ]
    assert differences(shop.blue, pools(harness)["apps2"]) == [
        *["/creationData", "/currentOrchestratorVersion", "/eTag", "/name", "/nodeImageVersion"],
        *["/orchestratorVersion", "/powerState"],
    ]
    assert (
        harness.cluster["properties"]["currentKubernetesVersion"]
        == pools(harness)["apps2"]["orchestratorVersion"]
        == "1.35.2"
    )
    assert pools(harness)["system"]["orchestratorVersion"] == "1.34.3"
    assert (len(run.decisions), harness.watcher.lowest, len(harness.watcher.evicted)) == (2, 3, 4)
    assert LATEST_IMAGE in run.progress("create-green").note
    figures = [
        event["data"]["figures"] for event in harness.cloud.published if event["type"] == "AksCutover.Run.Progress"
    ]
    assert [(found["phase"], found.get("batch")) for found in figures] == [
        *[("create green", None), ("cordon blue", None), ("drain", 1), ("soak batch", 1), ("drain", 2)],
        *[("soak batch", 2), ("soak pool", None), ("sweep", None), ("delete blue", None), ("done", None)],
    ]
    assert (figures[3]["soak_seconds_left"], figures[3]["gates"]["readiness"], figures[-1]["pods_moved"]) == (
        60,
        "as before",
        4,
    )


def test_green_of_another_size_and_operating_system(real):
    harness = real()

    harness.migrate(**UPGRADE | {"batch_size": 2}, vm_size="Standard_E4ds_v6", os_sku="azurelinux3")

    assert_upgraded(harness)
    green = pools(harness)["apps2"]
    assert (green["vmSize"], green["osSKU"], green["nodeImageVersion"][:16]) == (
        "Standard_E4ds_v6",
        "AzureLinux3",
        "AKSAzureLinux-V3",
    )


def test_green_grows_ahead_of_each_batch_while_neither_pool_autoscales(real, shop):
    shop.blue["count"] = 4
    harness = real()
    seen = []

    def before(request):
        if request.path.endswith("/eviction"):
            blue, green = pools(harness)["apps"], pools(harness)["apps2"]
            seen.append((harness.run.figures["batch"], green["count"], green["provisioningState"]))
            assert (blue["enableAutoScaling"], green["enableAutoScaling"], len(cordoned(harness))) == (False, False, 4)

    harness.cloud.before = before
    run = harness.migrate(**UPGRADE | {"batch_size": "25%"}, initial_size=2, second_approval=False)

    assert_upgraded(harness)
    assert sorted(set(seen)) == [(batch, max(2, batch), "Succeeded") for batch in range(1, 5)]
    assert len(run.decisions) == 1


def test_a_system_pool(real, shop):
    shop.workload(
        "dns",
        2,
        nodeSelector={"kubernetes.azure.com/mode": "system"},
        tolerations=[{"key": "CriticalAddonsOnly", "operator": "Exists"}],
    )
    shop.system["count"] = 2
    harness = real()

    assert harness.migrate(**UPGRADE | {"pool": "system"}).state == "succeeded"

    assert (pools(harness)["system2"]["mode"], placement(harness, "dns")) == ("System", [("system2", True)] * 2)


@pytest.mark.parametrize("step", PHASES)
def test_pause_and_resume_in_each_phase(real, step):
    harness = real()
    harness.open(**UPGRADE)
    reach(harness, step)

    assert harness.command("pause").status == 202
    writes = len(harness.writes)
    assert (harness.wait(hours=2).state, len(harness.writes)) == ("paused", writes)
    assert harness.decide(user="a third").status == 409

    assert harness.command("resume").status == 202
    harness.finish()
    assert_upgraded(harness)


@pytest.mark.parametrize("step", ["soak-1", "soak-pool", "second-approval"])
def test_abort_moves_the_pods_back_as_carefully(real, step):
    harness = real()
    harness.open(**UPGRADE)
    reach(harness, step)

    assert harness.command("abort").status == 202
    harness.until_step("create-green")
    assert harness.command("pause").status == harness.command("resume").status == 202

    harness.finish()
    assert_rolled_back(harness)


def test_a_rollback_keeps_the_control_plane_and_says_so(real):
    harness = real()
    harness.open(**UPGRADE, kubernetes_version="1.35")
    reach(harness, "second-approval")

    harness.decide("reject")

    assert "permanent steps stay: upgrade-control-plane" in harness.finish().reason
    assert_rolled_back(harness, "rejected")


def test_a_second_approval_that_nobody_gives_pauses_and_moves_nothing(real):
    harness = real(approval_wait_hours=1, approval_valid_hours=2)
    harness.open(**UPGRADE)
    reach(harness, "second-approval")

    assert (harness.wait(hours=3).state, placement(harness)) == ("paused", [("apps2", True)] * 4)

    harness.command("resume")
    harness.finish()
    assert_upgraded(harness)


def test_an_approval_that_lapses_halfway_is_asked_for_again_and_nothing_else_is_repeated(real):
    harness = real(approval_valid_hours=1)
    harness.open(**UPGRADE)
    reach(harness, "soak-1")
    harness.command("pause")
    harness.wait(hours=2)
    harness.command("resume")

    assert [decision.gate for decision in harness.finish().decisions] == ["approval", "approval", "second-approval"]
    assert_upgraded(harness)


def test_a_pause_does_not_count_as_soak(real):
    harness = real()
    harness.open(**UPGRADE | {"pool_soak_minutes": 10})
    reach(harness, "soak-pool")
    harness.command("pause")
    harness.wait(hours=1)
    harness.command("resume")

    progress = harness.finish().progress("soak-pool")

    assert progress.ended_at - progress.resumed_at == timedelta(minutes=10)


def test_a_window_that_closes_between_batches_asks_a_person(real):
    harness = real()
    harness.open(**UPGRADE, window="Mon 12:00-13:00 UTC")
    reach(harness, "soak-1")
    harness.clock.sleep(3600)
    harness.command("pause")

    def resume():
        [offer, _] = harness.call("GET", f"runs/{harness.id}/commands").json()["value"]
        harness.command("resume")
        return offer["consequences"][1]

    assert resume().startswith("The window is closed, so it stops again and asks before this: Batch 2")
    assert "window has closed before batch 2" in harness.until_state("paused").reason
    assert resume().startswith("It goes on at once, outside the window, to this: Batch 2")
    harness.finish()
    assert_upgraded(harness)


def test_a_late_node_and_its_pod_are_swept_before_the_delete(real):
    harness = real()
    harness.open(**UPGRADE)
    reach(harness, "second-approval")
    pools(harness)["apps"]["count"] = 3
    harness.cloud.catch_up()
    late = Pooled().workload("late", nodeSelector={"workload": "apps"})
    preferred = {"matchExpressions": [{"key": "agentpool", "operator": "In", "values": ["apps"]}]}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": preferred}]}
    }
    late["spec"]["template"]["spec"] = {"affinity": affinity, "containers": [{"name": "main", "image": "none"}]}
    late["spec"]["selector"] = {"matchLabels": {"app": "late"}}
    harness.admin.create(late)
    eventually(lambda: placement(harness, "late") == [("apps", True)], "the late pod")

    harness.finish()

    assert_upgraded(harness)
    assert (placement(harness, "late"), pools(harness)["apps2"]["count"]) == ([("apps2", True)], 3)
    assert any("/pods/late-" in call.path for call in harness.writes)


def test_a_cordon_that_does_not_stick_stops_the_run_before_any_eviction(real):
    harness = real()
    harness.cloud.before = lambda request: Response(200, {}) if request.method == "PATCH" else None

    assert harness.migrate(**UPGRADE).attention.code == "NoEffect"
    assert harness.watcher.evicted == []


def test_a_node_that_a_person_had_cordoned_stays_cordoned_after_a_rollback(real):
    harness = real()
    harness.admin.request("PATCH", "/api/v1/nodes/aks-apps-vmss000001", {"spec": {"unschedulable": True}})
    harness.open(**UPGRADE)
    reach(harness, "soak-1")

    harness.command("abort")

    assert (harness.finish().state, cordoned(harness)) == ("rolled_back", ["aks-apps-vmss000001"])
    assert MARK not in str(harness.admin.items("/api/v1/nodes")[1]["metadata"].get("annotations"))


def test_a_stuck_drain_names_the_pod_and_the_budget_and_goes_on_once_there_is_way(real, shop):
    """An operator's budget is waived by name, and a drain that failed can be resumed."""
    shop.web_budget["spec"]["maxUnavailable"] = 0
    harness = real()
    harness.approved(**UPGRADE, drain_timeout_minutes=5, waived_budgets="shop/web")

    reason = harness.until_state("paused").reason
    assert "Pod shop/web-" in reason
    assert "is held by PodDisruptionBudget shop/web" in reason
    assert harness.watcher.evicted == []

    harness.admin.request(
        "PATCH", "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web", {"spec": {"maxUnavailable": 1}}
    )
    harness.command("resume")
    harness.finish()
    assert_upgraded(harness)


def test_a_pod_that_has_come_back_under_the_same_name_is_not_evicted_again(real, shop):
    shop.workload("db", kind="StatefulSet")
    harness = real()
    path, moved = "/api/v1/namespaces/shop/pods/db-0", []

    def move_it_first(request):
        if request.path.endswith("/db-0/eviction") and not moved:
            harness.admin.request("DELETE", path, {"gracePeriodSeconds": 0})
            eventually(lambda: placement(harness, "db") == [("apps2", True)], "its successor")
            moved.append(harness.admin.request("GET", path)["metadata"]["uid"])

    harness.cloud.before = move_it_first
    harness.migrate(**UPGRADE)

    assert_upgraded(harness)
    assert moved == [harness.admin.request("GET", path)["metadata"]["uid"]]


def test_green_grows_until_it_has_a_node_in_the_zone_of_a_disk(real, shop):
    shop.blue["availabilityZones"] = ["1", "2"]
    for index, zone in enumerate("21"):
        labels = shop.node(f"aks-apps-vmss00000{index}", pool="apps")["metadata"]["labels"]
        labels["topology.disk.csi.azure.com/zone"] = f"westeurope-{zone}"
    shop.workload("db", kind="StatefulSet", **shop.disk(zone=2))
    harness = real()
    harness.open(**UPGRADE)

    reach(harness, "soak-1")

    assert (pools(harness)["apps2"]["count"], placement(harness, "db")) == (2, [("apps2", True)])


def test_an_image_that_changes_after_the_checks_is_rolled_back(real):
    harness = real()
    harness.open(**UPGRADE, node_image=LATEST_IMAGE)
    reach(harness, "hold-autoscaler")
    offers = f"{CLUSTER}/agentPools/system/upgradeProfiles/default"
    harness.world.put({"id": offers, "properties": {"latestNodeImageVersion": "newer"}})

    assert "got the image newer" in harness.finish().reason
    assert_rolled_back(harness)
    assert harness.watcher.evicted == []


def test_a_pool_of_greens_name_that_somebody_else_made_is_never_deleted(real):
    harness = real()
    harness.open(**UPGRADE)
    reach(harness, "hold-autoscaler")
    harness.cluster["properties"]["agentPoolProfiles"].append({"name": "apps2", "count": 0})

    assert harness.finish().attention.code == "NameTaken"
    harness.command("abort")
    assert (harness.finish().state, list(pools(harness))) == ("rolled_back", ["system", "apps", "apps2"])
