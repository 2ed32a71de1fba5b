"""Every replica is back, and still the cluster is not as it was."""

import pytest

from shared.arm.cluster import Cluster
from shared.kube.serving import read_serving
from tests.support.edits import add, edited, node_nsg, rule
from tests.support.manifests import APPS, SYSTEM, api_service, csi, injector, nodes, served, volume, workload
from tests.support.worlds import CLUSTER, Shop


def endpoints(*ready):
    return [{"conditions": {"ready": state}} for state in ready]


def serving(shop):
    shop.lean()
    labels = {"labels": {"kubernetes.io/service-name": "web"}}
    attachment = {"spec": {"source": {"persistentVolumeName": "ledger-data"}}, "status": {"attached": True}}
    for edit in (
        nodes(),
        api_service(),
        served("shop/web", injected=["proxy"]),
        volume(**csi("disk.csi.azure.com")),
        workload("kube-system/proxy", "DaemonSet", (SYSTEM, APPS)),
        add("manifest", "discovery.k8s.io/v1", "EndpointSlice", "shop/web-1", labels, endpoints=endpoints(True, True)),
        add("manifest", "storage.k8s.io/v1", "VolumeAttachment", "csi-1", **attachment),
    ):
        edit(shop)
    web = next(found for found in shop.objects if (found["kind"], found["metadata"]["name"]) == ("Service", "web"))
    web["status"] = {"loadBalancer": {"ingress": [{"ip": "10.20.0.9"}]}}


def find(objects, kind, name):
    return next(found for found in objects if (found["kind"], found["metadata"]["name"]) == (kind, name))


def after_the_start(app, *changes):
    app.approved()
    app.until_step("start")
    for kind, name, fields in changes:
        found = find(app.world.objects(CLUSTER).everything(), kind, name)
        found.update(fields) if fields else app.world.objects(CLUSTER).delete(found)
    return app.finish()


UNAVAILABLE = {"status": {"conditions": [{"type": "Available", "status": "False", "reason": "FailedDiscoveryCheck"}]}}
FAULTS = {
    "APIService v1.metrics.example is not available: FailedDiscoveryCheck": (
        "APIService",
        "v1.metrics.example",
        UNAVAILABLE,
    ),
    "APIService v1.metrics.example is gone": ("APIService", "v1.metrics.example", None),
    "Service shop/web is gone, and with it 10.20.0.9": ("Service", "web", None),
    "Service shop/web has 1 of 2 endpoints ready": ("EndpointSlice", "web-1", {"endpoints": endpoints(True, False)}),
    "Service shop/web has 0 of 2 endpoints ready": ("EndpointSlice", "web-1", None),
    "Service shop/web is at 10.20.0.7, not 10.20.0.9": (
        "Service",
        "web",
        {"status": {"loadBalancer": {"ingress": [{"ip": "10.20.0.7"}]}}},
    ),
    "Service shop/web is at no address": ("Service", "web", {"status": {}}),
    "PersistentVolume ledger-data is not attached": ("VolumeAttachment", "csi-1", {"status": {"attached": False}}),
    "pod shop/web-1 came back without its container proxy": (
        "Pod",
        "web-1",
        {"spec": {"containers": [{"name": "main"}]}},
    ),
}


@pytest.mark.parametrize("said", FAULTS)
def test_what_is_not_back_parks_the_run_and_is_named(harness, said):
    run = after_the_start(harness(edited(serving)), FAULTS[said])

    assert (run.state, run.remaining()[0].id) == ("needs_attention", "verify")
    assert said in run.attention.message


def test_what_an_autoscaler_has_shrunk_is_not_missed(harness):
    shrunk = [("Pod", "web-1", None), ("EndpointSlice", "web-1", {"endpoints": endpoints(True)})]

    run = after_the_start(
        harness(edited(serving)), *shrunk, ("Pod", "ledger-0", None), ("VolumeAttachment", "csi-1", None)
    )

    assert run.state == "succeeded", run.reason


@pytest.mark.parametrize(("hash_label", "wanted"), [("pod-template-hash", 1), ("rollouts-pod-template-hash", 2)])
def test_an_unready_pod_is_owed_to_its_service_unless_a_deployment_answers_for_it(harness, hash_label, wanted):
    app = harness(edited(serving))
    objects = app.world.objects(CLUSTER).everything()
    find(objects, "Pod", "web-1")["status"] = {"phase": "Pending"}
    find(objects, "Pod", "web-1")["metadata"]["labels"][hash_label] = "5d9f"
    find(objects, "EndpointSlice", "web-1")["endpoints"] = endpoints(True, False)

    with app.services.kube.connect(Cluster.of(app.cluster)) as kube:
        assert read_serving(kube).wanted_endpoints["shop/web"] == wanted


def test_the_api_of_a_crd_that_is_removed_meanwhile_is_not_missed(harness):
    local = {"spec": {}, "status": {"conditions": [{"type": "Available", "status": "True"}]}}
    shop = edited(serving, add("manifest", "apiregistration.k8s.io/v1", "APIService", "v1.old.example", **local))

    assert after_the_start(harness(shop), ("APIService", "v1.old.example", None)).state == "succeeded"


def test_what_was_broken_before_does_not_count(harness):
    shop = edited(serving)
    for kind, name, fields in filter(lambda fault: fault[2], FAULTS.values()):
        find(shop.objects, kind, name).update(fields)

    assert harness(shop).migrate().state == "succeeded"


def test_a_kubelet_of_each_pool_is_called_with_no_more_than_the_right_to_read_logs(harness):
    app = harness(edited(serving))

    assert app.migrate().state == "succeeded"
    called = [call.path.split("/api/v1/")[1] for call in app.cloud.calls if call.path.endswith(("/log", "/healthz"))]
    assert called == [f"namespaces/kube-system/pods/proxy-{index}/log" for index in (0, 1)]


@pytest.mark.parametrize("world", [serving, Shop.lean])
def test_a_kubelet_out_of_reach_fails_the_verification(harness, world):
    run = harness(edited(world, node_nsg(rule(100, "Deny", "Inbound", port="10250")))).migrate(
        waivers={"nsg-blocks-nodes": "No"}
    )

    assert (run.state, run.remaining()[0].id) == ("needs_attention", "verify")
    assert "does not reach the kubelet" in run.attention.message


def test_the_injector_that_the_plan_warned_of_is_found_out(harness):
    run = harness(edited(Shop.lean, injector())).migrate()

    assert "pod shop/cart-0 came back without its container proxy" in run.attention.message


@pytest.mark.parametrize(
    ("owner", "changes", "said"),
    [
        (
            {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "of-an-operator"},
            [("Pod", "web-0", None), ("Pod", "web-1", None), ("EndpointSlice", "web-1", {"endpoints": []})],
            "has 0 of 1 endpoints",
        ),
        (
            {"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSet", "name": "web"},
            [
                ("Pod", "web-1", {"status": {"phase": "Pending"}}),
                ("EndpointSlice", "web-1", {"endpoints": endpoints(True)}),
            ],
            "has 1 of 2 endpoints",
        ),
    ],
    ids=["no pod is made", "a kind of the same name"],
)
def test_a_service_answers_for_pods_that_no_counted_workload_owns(harness, owner, changes, said):
    def owned_otherwise(shop):
        shop.objects.remove(find(shop.objects, "Deployment", "web"))
        for name in ("web-0", "web-1"):
            find(shop.objects, "Pod", name)["metadata"]["ownerReferences"] = [owner]

    run = after_the_start(harness(edited(serving, owned_otherwise)), *changes)

    assert (run.state, said in run.reason) == ("needs_attention", True)


def test_a_service_of_an_operators_job_that_has_finished_is_not_missed(harness):
    shop = edited(serving)
    shop.objects.remove(find(shop.objects, "Deployment", "web"))
    for name in ("web-0", "web-1"):
        owner = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "web"}
        find(shop.objects, "Pod", name)["metadata"]["ownerReferences"] = [owner]
    finished = [("Pod", name, {"status": {"phase": "Succeeded"}}) for name in ("web-0", "web-1")]

    assert after_the_start(harness(shop), *finished, ("EndpointSlice", "web-1", {"endpoints": []})).state == "succeeded"
