"""What the built-in Kubernetes API shows, above all once the nodes have been replaced."""

import pytest

from aks_cutover.simulator.control_plane import seeding
from tests.aks_cutover.simulator.driving import HOOK, OK, Azure, flat, hook, outside, prepared
from tests.support.edits import add, edited, network, node_nsg, pool, rule, simulation

NODE = "aks-apps-1234-vmss000000"
HOSTNAME = "kubernetes.io/hostname"
CART = "/apis/apps/v1/namespaces/shop/deployments/cart"
CART_POD = "/api/v1/namespaces/shop/pods/cart-0"
READY = [{"type": "Ready", "status": "True"}]
UP, DOWN = (1, "True", True), (0, "False", False)


def app(namespace="shop", name="cart", sidecars=(), **spec):
    """A Deployment with its pod, its Service and that Service's slice."""

    def edit(shop):
        labels, path = {"app": name}, f"{namespace}/{name}"
        main = {"name": "main", "ports": [{"name": "https", "containerPort": 9443}]}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [main], **spec}}
        shop.manifest("apps/v1", "Deployment", path, spec={"template": template}, status={"readyReplicas": 1})
        pod = shop.pod(f"{path}-0", labels)
        pod["metadata"]["ownerReferences"][0]["name"] = f"{name}-5d9f"
        pod["spec"] = spec | {"nodeName": NODE, "containers": [main, *({"name": extra} for extra in sidecars)]}
        shop.manifest("v1", "Service", path, spec={"selector": labels, "ports": [{"port": 443, "targetPort": "https"}]})
        of_service = {"labels": {"kubernetes.io/service-name": name}}
        shop.manifest(
            "discovery.k8s.io/v1", "EndpointSlice", path, of_service, endpoints=[{"conditions": {"ready": True}}]
        )

    return edit


def cart(azure):
    def listed(api, plural):
        items = azure.kube("GET", f"{api}/namespaces/shop/{plural}").body["items"]
        return next(item for item in items if item["metadata"]["name"].startswith("cart"))

    return (
        listed("/apis/apps/v1", "deployments")["status"]["readyReplicas"],
        listed("/api/v1", "pods")["status"]["conditions"][0]["status"],
        listed("/apis/discovery.k8s.io/v1", "endpointslices")["endpoints"][0]["conditions"]["ready"],
    )


def without_template(shop):
    del next(found for found in shop.objects if found["metadata"]["name"] == "cart")["spec"]


def term(key, *values, operator="In", of="matchExpressions"):
    return {"nodeSelectorTerms": [{of: [{"key": key, "operator": operator, "values": list(values)}]}]}


def needs(selector):
    return app(affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}})


def volume(**spec):
    return [
        add("manifest", "v1", "PersistentVolume", "data", spec=spec),
        add("manifest", "v1", "PersistentVolumeClaim", "shop/data", spec={"volumeName": "data"}),
        app(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    ]


def node(name=NODE, **labels):
    return add("manifest", "v1", "Node", name, {"labels": labels}, status={"conditions": READY})


LABELLED = node(agentpool="apps", licence="yes", workload="apps", **{"feature.node.kubernetes.io/avx": "true"})


@pytest.mark.parametrize("operation", [Azure.reimage, Azure.restart])
@pytest.mark.parametrize(
    ("hazard", "near_miss"),
    [
        (volume(local={"path": "/mnt"}), volume(csi={"driver": "disk.csi.azure.com"})),
        (volume(hostPath={"path": "/mnt"}), volume(nfs={"path": "/mnt"})),
        (volume(csi={"driver": "driver.longhorn.io"}), volume()),
        (
            volume(nodeAffinity={"required": term(HOSTNAME, NODE)}),
            volume(nodeAffinity={"required": term("topology.disk.csi.azure.com/zone", "westeurope-1")}),
        ),
        ([app(nodeSelector={HOSTNAME: NODE})], [app(nodeSelector={"agentpool": "apps"})]),
        ([app(nodeName=NODE)], [app()]),
        ([app(nodeSelector={HOSTNAME: NODE}), without_template], [app(), without_template]),
        ([needs(term("metadata.name", NODE, of="matchFields"))], [needs(term(HOSTNAME, NODE, operator="NotIn"))]),
        ([LABELLED, app(nodeSelector={"licence": "yes"})], [LABELLED, app(nodeSelector={"workload": "apps"})]),
        (
            [LABELLED, needs(term("licence", operator="Exists"))],
            [LABELLED, app(nodeSelector={"feature.node.kubernetes.io/avx": "true"})],
        ),
        ([LABELLED, node("own", gpu="yes"), app(nodeSelector={"gpu": "yes"})], [app(nodeSelector={"gpu": "yes"})]),
    ],
)
def test_what_was_tied_to_a_node_does_not_come_back(operation, hazard, near_miss):
    tied, free = Azure(*hazard), Azure(*near_miss)

    assert (tied.update(), cart(tied)) == (OK, UP)
    assert (operation(tied), cart(tied), operation(free), cart(free)) == (OK, DOWN, OK, UP)


@pytest.mark.parametrize(
    "repair",
    [
        lambda azure: azure.kube("PATCH", CART, {"spec": {"template": {"spec": {"nodeSelector": None}}}}),
        lambda azure: azure.kube("PATCH", f"/api/v1/nodes/{NODE}", {"metadata": {"labels": {"licence": "yes"}}}),
        lambda azure: azure.pool(nodeLabels={"licence": "yes"}),
    ],
)
def test_a_lost_label_can_be_made_up_for(repair):
    azure = Azure(LABELLED, app(nodeSelector={"licence": "yes"}))
    azure.restart()

    repair(azure)

    assert cart(azure) == UP


def test_a_pod_of_a_daemon_set_comes_back_though_it_names_its_node():
    def agent(shop):
        shop.pod("shop/cart-0", owner="DaemonSet")["spec"] = {"nodeSelector": {HOSTNAME: NODE}}

    azure = Azure(agent)

    assert (azure.restart(), azure.kube("GET", CART_POD).body["status"]["conditions"]) == (OK, READY)


def test_a_lost_volume_is_detached_and_holds_up_the_stateful_set_that_claimed_it():
    claims = {"replicas": 1, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]}
    source = {"source": {"persistentVolumeName": "data"}}
    azure = Azure(
        volume(local={})[0],
        add("manifest", "v1", "PersistentVolumeClaim", "shop/data-db-0", spec={"volumeName": "data"}),
        add("manifest", "apps/v1", "StatefulSet", "shop/db", spec=claims, status={"readyReplicas": 1}),
        add("manifest", "storage.k8s.io/v1", "VolumeAttachment", "data", spec=source, status={"attached": True}),
    )
    azure.reimage()

    def ready():
        return azure.kube("GET", "/apis/apps/v1/namespaces/shop/statefulsets/db").body["status"]["readyReplicas"]

    assert (ready(), azure.kube("GET", "/apis/storage.k8s.io/v1/volumeattachments/data").body["status"]) == (
        0,
        {"attached": False},
    )
    assert (azure.kube("DELETE", "/api/v1/namespaces/shop/persistentvolumeclaims/data-db-0").status, ready()) == (
        200,
        1,
    )


@pytest.mark.parametrize(
    ("other", "ready"),
    [
        (node("other", **{"karpenter.sh/nodepool": "general"}), "Unknown"),
        (node("other", agentpool="gone"), "Unknown"),
        (node("other", type="virtual-kubelet"), "True"),
        (node("other"), "True"),
        (node("aks-system-1234-vmss000000", **{HOSTNAME: "any"}), "True"),
    ],
)
def test_a_node_outside_the_pools_does_not_come_back(other, ready):
    azure = Azure(LABELLED, other)
    azure.restart()

    nodes = azure.kube("GET", "/api/v1/nodes").body["items"]
    assert [found["status"]["conditions"][0]["status"] for found in nodes] == ["True", ready]


GATE = app("policy", "gate")
UNLABELLED = {"matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]}
NOT_ITSELF = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["gate"]}]}


@pytest.mark.parametrize(
    ("hazard", "near_miss"),
    [
        ([GATE, hook("pods")], [GATE, hook("pods", failurePolicy="Ignore")]),
        ([hook("pods")], [hook("pods", namespaceSelector=outside("shop"))]),
        (
            [hook("pods", namespaceSelector=outside("policy"))],
            [hook("pods", namespaceSelector=outside("policy", "kube-system"))],
        ),
        (
            [GATE, hook("pods", namespaceSelector=outside("kube-system"))],
            [GATE, hook("pods", namespaceSelector=outside("kube-system"), objectSelector=NOT_ITSELF)],
        ),
        (
            [add("manifest", "v1", "Namespace", "policy"), hook("pods", namespaceSelector=UNLABELLED)],
            [hook("pods", namespaceSelector=UNLABELLED)],
        ),
    ],
)
def test_a_webhook_that_waits_for_itself_holds_up_what_it_covers_after_a_start(hazard, near_miss):
    locked, free = Azure(app(), *hazard), Azure(app(), *near_miss)

    assert (locked.reimage(), cart(locked)) == (OK, UP)
    assert (locked.restart(), cart(locked), free.restart(), cart(free)) == (OK, DOWN, OK, UP)


def test_a_webhook_that_was_relaxed_for_a_moment_can_be_put_back():
    azure = Azure(app(), hook("pods"))
    azure.restart()
    [webhook] = azure.kube("GET", HOOK).body["webhooks"]

    for policy in ("Ignore", "Fail"):
        azure.kube("PATCH", HOOK, {"webhooks": [webhook | {"failurePolicy": policy}]})

    assert cart(azure) == UP


@pytest.mark.parametrize(
    ("operation", "settings", "expected"),
    [
        (Azure.restart, {}, ["main"]),
        (Azure.reimage, {}, ["main", "proxy"]),
        (Azure.restart, {"kind": "Validating"}, ["main", "proxy"]),
        (Azure.restart, {"failurePolicy": "Fail"}, ["main", "proxy"]),
        (Azure.restart, {"objectSelector": {"matchLabels": {"app": "other"}}}, ["main", "proxy"]),
    ],
)
def test_pods_outrun_an_injector_that_fails_open_until_they_are_made_again(operation, settings, expected):
    injector = {"kind": "Mutating", "failurePolicy": "Ignore", "objectSelector": {"matchLabels": {"app": "cart"}}}
    azure = Azure(app(sidecars=["proxy"]), hook("pods", **injector | settings))

    def containers():
        return [found["name"] for found in azure.kube("GET", CART_POD).body["spec"]["containers"]]

    assert (operation(azure), containers(), cart(azure)) == (OK, expected, UP)
    azure.kube("PATCH", CART, {"spec": {"template": {"metadata": {"annotations": {"restartedAt": "now"}}}}})
    assert containers() == ["main", "proxy"]


def shut(*allowed):
    return node_nsg(*(rule(100, "Allow", "Inbound", **more) for more in allowed), rule(4000, "Deny", "Inbound"))


@pytest.mark.parametrize(
    ("edit", "reached"),
    [
        (shut({"source": "10.20.0.0/22"}), False),
        (shut({"source": "10.20.4.64/28"}), False),
        (shut({"port": "443"}), False),
        (shut({"source": "VirtualNetwork"}), True),
        (shut({"source": "10.20.4.0/24", "port": ["443", "10250"]}), True),
        (node_nsg(rule(100, "Deny", "Inbound", source="Internet")), True),
    ],
)
def test_calls_through_to_a_kubelet(edit, reached):
    azure = Azure(prepared, app(), edit)

    def calls():
        log = azure.kube("GET", f"{CART_POD}/log", container="main", tailLines="0")
        health = azure.kube("GET", "/api/v1/nodes/aks-apps-vmss000001/proxy/healthz")
        return [
            (found.status, b"".join(found.stream) if found.stream else found.body["message"][-18:])
            for found in (log, health)
        ]

    through, timed_out = [(200, b""), (200, b"ok")], [(500, "10250: i/o timeout"), (503, "10250: i/o timeout")]
    assert (calls(), azure.convert(), calls()) == (through, OK, through if reached else timed_out)


@pytest.mark.parametrize(
    ("path", "status"),
    [(f"{CART_POD}/log", 400), (f"{CART_POD}0/log", 404), ("/api/v1/nodes/none/proxy/healthz", 404)],
)
def test_a_call_to_a_kubelet_has_to_name_what_exists(path, status):
    assert Azure(app()).kube("GET", path, container="none").status == status


def guarded(*ingress, engine="azure", app="gate"):
    def edit(shop):
        network(networkPolicy=engine)(shop)
        spec = {"podSelector": {"matchLabels": {"app": app}}, "ingress": list(ingress)}
        shop.manifest("networking.k8s.io/v1", "NetworkPolicy", "policy/in", spec=spec)

    return edit


def block(**more):
    return {"from": [{"ipBlock": {"cidr": "10.20.0.0/16", **more}}]}


@pytest.mark.parametrize(
    ("hazard", "near_miss"),
    [
        ([flat, shut()], [shut()]),
        ([flat, shut({"port": "443"})], [flat, shut({"port": "9443"})]),
        ([flat, guarded()], [flat, guarded(engine="none")]),
        ([flat, guarded()], [flat, guarded(app="other")]),
        ([flat, guarded()], [flat, guarded(), app("policy", "gate", hostNetwork=True)]),
        ([flat, guarded({"from": [{"namespaceSelector": {}}]})], [guarded({"from": [{"namespaceSelector": {}}]})]),
        ([flat, guarded(block(**{"except": ["10.20.4.0/24"]}))], [flat, guarded(block())]),
        ([flat, guarded({"ports": [{"port": 8080}]})], [flat, guarded({"ports": [{"port": 9443}]})]),
    ],
)
def test_the_direct_path_to_webhooks_and_aggregated_apis(hazard, near_miss):
    def after_a_conversion(edits):
        spec, status = {"service": {"namespace": "policy", "name": "gate"}}, {"conditions": [{"status": "True"}]}
        aggregated = add("manifest", "apiregistration.k8s.io/v1", "APIService", "v1.gate", spec=spec, status=status)
        gate = hook("pods", namespaceSelector=outside("policy", "kube-system"))
        azure = Azure(prepared, app(), GATE, gate, aggregated, *edits)
        assert azure.convert() == OK
        [found] = azure.kube("GET", "/apis/apiregistration.k8s.io/v1/apiservices").body["items"]
        return found["status"]["conditions"][0]["status"], cart(azure)

    assert (after_a_conversion(hazard), after_a_conversion(near_miss)) == (("False", DOWN), ("True", UP))


@pytest.mark.parametrize(
    "path",
    [
        "/api/v1/namespaces",
        "/apis/apiregistration.k8s.io/v1/apiservices",
        "/apis/discovery.k8s.io/v1/endpointslices",
        "/apis/networking.k8s.io/v1/ingressclasses",
        "/apis/networking.k8s.io/v1/ingresses",
        "/apis/storage.k8s.io/v1/volumeattachments",
    ],
)
def test_a_kind_that_the_world_lacks_is_an_empty_list(path):
    assert Azure().kube("GET", path).body["items"] == []


@pytest.mark.parametrize(
    ("granted", "verb", "allowed"),
    [(None, "create", True), (["*/pods/read"], "get", True), (["*/pods/read"], "create", False), ([], "list", False)],
)
def test_a_caller_can_ask_what_it_may_do(granted, verb, allowed):
    azure = Azure(simulation(rights=[{"scope": "/", "actions": ["*"], "dataActions": granted}]))
    review = {"spec": {"resourceAttributes": {"verb": verb, "resource": "pods", "subresource": "log"}}}

    answer = azure.kube("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)

    assert (answer.status, answer.body["status"]) == (201, {"allowed": allowed})


@pytest.mark.parametrize(
    ("size", "arch"), [("Standard_D4pds_v5", "arm64"), ("Standard_D4ds_v5", "amd64"), ("Standard_NP10s", "amd64")]
)
def test_a_node_has_the_labels_of_aks(size, arch):
    azure = Azure(pool(vmSize=size, osSKU="AzureLinux", nodeImageVersion="AKSAzureLinux-V3gen2-1"))

    labels = azure.kube("GET", "/api/v1/nodes").body["items"][-1]["metadata"]["labels"]

    assert labels.items() >= {
        ("kubernetes.io/arch", arch),
        ("beta.kubernetes.io/arch", arch),
        ("node.kubernetes.io/instance-type", size),
        ("topology.kubernetes.io/region", "westeurope"),
        ("kubernetes.azure.com/cluster", "shop-prod-nodes"),
        ("kubernetes.azure.com/role", "agent"),
        ("kubernetes.azure.com/os-sku", "AzureLinux"),
        ("kubernetes.azure.com/node-image-version", "AKSAzureLinux-V3gen2-1"),
    }


def test_what_a_snapshot_leaves_out_is_filled_in_for_a_real_api_server():
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("secret", "scratch")]
    volumes = [{"name": "secret"}, {"name": "scratch", "emptyDir": {}}]
    workload = app(initContainers=[{"name": "setup", "volumeMounts": mounts}], volumes=volumes)
    shop = edited(lambda shop: shop.objects.clear(), workload, volume(csi={"driver": "file.csi.azure.com"})[0])

    disk, deployment = seeding.seeds(shop.objects)

    assert disk["spec"]["csi"] == {"driver": "file.csi.azure.com", "volumeHandle": "data"}
    setup = {"name": "setup", "image": "none", "volumeMounts": mounts[1:]}
    assert deployment["spec"]["template"]["spec"]["initContainers"] == [setup]
