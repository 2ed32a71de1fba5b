"""Each check where it has to fire and where it must not."""

import pytest

from activities.kit.steps.pools import clone, next_name
from activities.runbooks.blue_green.runbook import RUNBOOK
from aks_cutover.simulator.node_images import LATEST_IMAGE
from aks_cutover.simulator.world_file import parse_world
from shared.arm.cluster import Pool
from shared.models.failure import BadInput
from tests.support import manifests
from tests.support.cases import SHARED_CASES, UPDATE_CASES, assert_covered, case, without
from tests.support.edits import node_nsg, rule
from tests.support.harness import found
from tests.support.linked_worlds import disk_key, outbound_rule, vault_key
from tests.support.manifests import APPS, SYSTEM, all_of, but, guard, injector
from tests.support.pools import Pooled
from tests.support.worlds import CLUSTER, GROUP, NETWORK_GROUP, NODE_GROUP

PROBE = [{"type": "http", "url": "http://127.0.0.1:1/healthz"}]
OWN, SMALLER = "Standard_L8s_v4", "Standard_D4ds_v5"
DB = {"app": "db"}


def blue(**settings):
    return lambda shop: shop.blue.update(settings)


def quota(name, limit):
    return lambda shop: shop.simulation.update(quota=[{"name": name, "limit": limit, "used": 20}])


def flat_cni(prefix, **pool):
    def edit(shop):
        shop.network.update(networkPluginMode=None, podCidr=None)
        shop.node_subnet["addressPrefix"] = prefix
        shop.system["maxPods"] = shop.blue["maxPods"] = 30
        shop.blue.update(pool)

    return edit


def database(replicas=1, unready=0, node="aks-apps-vmss000000", **budget):
    def edit(shop):
        for index in range(replicas):
            shop.resident(f"db-{index}", DB, node, ready=index >= unready)
        shop.budget("shop/db", **budget)

    return edit


def two_budgets(node):
    def edit(shop):
        database(2, node=node, maxUnavailable=1)(shop)
        shop.budget(
            "shop/all", {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]}, maxUnavailable=1
        )

    return edit


def affinity(operator, *pools):
    rule = {"key": "kubernetes.azure.com/agentpool", "operator": operator, "values": list(pools)}
    required = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    return lambda shop: shop.workload(
        "x", affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    )


def labelled_by_hand(shop):
    shop.node("aks-apps-vmss000000", pool="apps")["metadata"]["labels"]["gpu"] = "yes"
    shop.workload("x", nodeSelector={"gpu": "yes"})


def storage_class(pool):
    topology = [{"matchLabelExpressions": [{"key": "agentpool", "values": [pool]}]}]
    return lambda shop: shop.manifest("storage.k8s.io/v1", "StorageClass", "fast", allowedTopologies=topology)


def disk_in(zone, zones):
    def edit(shop):
        shop.blue["availabilityZones"] = zones
        shop.resident("db-0", spec=shop.disk(zone))

    return edit


def volume(source):
    return lambda shop: shop.resident("cache", spec={"volumes": [{"name": "data", **source}]})


def channel(name):
    return lambda shop: shop.properties.update(autoUpgradeProfile={"upgradeChannel": name})


def ports(count):
    return lambda shop: shop.network["loadBalancerProfile"].update(allocatedOutboundPorts=count)


def sized(name=OWN, **more):
    return lambda shop: shop.simulation.update(sizes={name: {"family": "own", "vcpus": 8, **more}})


def asking(pods=1, owner="ReplicaSet", node=APPS, **requests):
    containers = [{"name": "main", "resources": {"requests": requests}}]
    return lambda shop: [
        shop.resident(f"{owner.lower()}-{index}", None, node, {"containers": containers}, owner=owner)
        for index in range(pods)
    ]


def selecting(label, value):
    return lambda shop: shop.workload("x", nodeSelector={label: value})


def at_1_36(shop):
    shop.properties |= {"kubernetesVersion": "1.36", "currentKubernetesVersion": "1.36.1"}
    shop.blue |= {"orchestratorVersion": "1.36.1", "osSKU": "AzureLinux3"}


CASES = [
    *SHARED_CASES,
    *UPDATE_CASES,
    case("key-unusable", "blocker", all_of(disk_key(), vault_key("disk", enabled=False))),
    case("outbound-rule-edited", "blocker", outbound_rule(allocatedOutboundPorts=8), kubernetes_version="1.35"),
    case("outbound-rule-edited", None, outbound_rule(allocatedOutboundPorts=8)),
    case("auto-upgrade-channel", "blocker", channel("patch"), kubernetes_version="1.35"),
    case("auto-upgrade-channel", None, channel("node-image"), kubernetes_version="1.35"),
    case("auto-upgrade-channel", None, channel("patch")),
    # One system node, blue's two, and five that green may grow to.
    case("snat-ports", "blocker", ports(8008)),
    case("snat-ports", None, ports(8000)),
    case(
        "subnet-addresses", "blocker", lambda shop: shop.blue.update(podSubnetID=shop.subnet("p", "10.20.8.0/26")["id"])
    ),
    case("node-image-unavailable", "blocker", blue(osSKU="AzureLinux", orchestratorVersion="1.31.9")),
    case(
        "node-image-unavailable",
        None,
        blue(osSKU="AzureLinux", orchestratorVersion="1.31.9"),
        kubernetes_version="1.32.1",
    ),
    case("node-image-unavailable", "blocker", at_1_36, kubernetes_version="1.37"),
    case("node-egress-blocked", "blocker", node_nsg(rule(100, "Deny", to="Internet"))),
    case("node-egress-blocked", None, node_nsg()),
    case("taint-set-by-hand", "warning", manifests.nodes(taints=["dedicated"])),
    case("taint-set-by-hand", None, manifests.nodes()),
    case("webhook-blocks-drain", "blocker", guard(on=[APPS])),
    case("webhook-blocks-drain", "warning", guard(on=[APPS, APPS])),
    case("webhook-blocks-drain", None, guard(on=[APPS, SYSTEM])),
    case("webhook-blocks-drain", None, guard(on=[APPS], **but("guard"))),
    case("injector-fails-open", "warning", injector(on=[APPS])),
    case("injector-fails-open", None, injector()),
    case("local-data", "blocker", volume({"hostPath": {"path": "/mnt/index"}})),
    case("local-data", "blocker", manifests.volume(node=APPS, on=(), local={"path": "/mnt/a"})),
    case("local-data", None, manifests.volume(on=[SYSTEM], hostPath={"path": "/mnt/a"})),
    case("local-data", None, manifests.volume(node=SYSTEM, on=[SYSTEM], local={"path": "/mnt/a"})),
    case(
        "owner-would-revert", "blocker", lambda shop: shop.cluster["tags"].update({"cutover-managed-by": "terraform"})
    ),
    case("owner-would-revert", None),
    case("pool-unusable", "blocker", blue(type="VirtualMachines")),
    case("pool-unusable", "blocker", green_name="system"),
    case("pool-unusable", "blocker", blue(osType="Windows"), green_name="windows"),
    case("pool-unusable", None, blue(osType="Windows"), green_name="window"),
    case("pool-unusable", "blocker", blue(count=101, enableAutoScaling=False), batch_size=1),
    case("version-not-offered", "blocker", kubernetes_version="1.36.0"),
    case("version-not-offered", "blocker", kubernetes_version="1.34.1"),
    case("version-not-offered", None, kubernetes_version="1.35"),
    case("version-not-offered", None, blue(orchestratorVersion="1.32.1"), kubernetes_version="1.33.5"),
    case(
        "version-skew",
        "blocker",
        lambda shop: shop.system.update(orchestratorVersion="1.31.9"),
        kubernetes_version="1.35.0",
    ),
    case(
        "version-skew", None, lambda shop: shop.system.update(orchestratorVersion="1.32.0"), kubernetes_version="1.35.0"
    ),
    case("size-unavailable", "blocker", vm_size="Standard_X1_v9"),
    case(
        "size-unavailable", "blocker", all_of(blue(availabilityZones=["1", "3"]), sized(zones=["1", "2"])), vm_size=OWN
    ),
    case("size-unavailable", None, all_of(blue(availabilityZones=["1", "2"]), sized(zones=["1", "2"])), vm_size=OWN),
    case("size-unavailable", "blocker", blue(osDiskType="Ephemeral"), vm_size="Standard_D8s_v6"),
    case("size-unavailable", None, blue(osDiskType="Ephemeral"), vm_size="standard_d8ds_v6"),
    case(
        "os-disk-shrinks",
        "warning",
        all_of(blue(osDiskType="Ephemeral", osDiskSizeGB=300), sized("Standard_L8ds_v4", localDiskGB=150)),
        vm_size="Standard_L8ds_v4",
    ),
    case(
        "os-disk-shrinks",
        None,
        all_of(blue(osDiskType="Ephemeral", osDiskSizeGB=128), sized("Standard_L8ds_v4", localDiskGB=150)),
        vm_size="Standard_L8ds_v4",
    ),
    case("vcpu-quota", "blocker", quota("standardDDSv6Family", 35), vm_size="Standard_D8ds_v6"),
    case("vcpu-quota", None, quota("standardDDSv5Family", 20), vm_size="Standard_D8ds_v6"),
    case("architecture-changes", "blocker", vm_size="Standard_D8pds_v6"),
    case("architecture-changes", None, blue(vmSize="Standard_D8pds_v5"), vm_size="Standard_D8pds_v6"),
    # Four cores leave 3.86, and 16 GiB leave 13.8 where a node may have 110 pods.
    case("pods-do-not-fit", "blocker", asking(cpu="3900m"), vm_size=SMALLER),
    case("pods-do-not-fit", None, asking(cpu="3800m", memory="13Gi"), vm_size=SMALLER),
    case("pods-do-not-fit", "blocker", asking(memory="14Gi"), vm_size=SMALLER),
    case("pods-do-not-fit", "blocker", all_of(asking(cpu="3"), asking(owner="DaemonSet", cpu="1")), vm_size=SMALLER),
    case("pods-do-not-fit", "blocker", asking(**{"nvidia.com/gpu": 1}), vm_size="Standard_D8ds_v6"),
    case("pods-do-not-fit", "blocker", asking(3, cpu="2"), vm_size=SMALLER),
    case("pods-do-not-fit", None, asking(3, cpu="2"), vm_size=SMALLER, initial_size=3),
    case("pods-do-not-fit", "blocker", asking(6, cpu="2"), vm_size=SMALLER, initial_size=6),
    case("pods-do-not-fit", None, asking(node=SYSTEM, cpu="6"), vm_size=SMALLER),
    case(
        "pinned-to-pool", "blocker", selecting("node.kubernetes.io/instance-type", "Standard_D8ds_v5"), vm_size=SMALLER
    ),
    case("pinned-to-pool", None, selecting("node.kubernetes.io/instance-type", "Standard_D8ds_v5")),
    case("pinned-to-pool", "blocker", selecting("kubernetes.io/arch", "amd64"), vm_size="Standard_D8pds_v6"),
    case("pinned-to-pool", None, selecting("kubernetes.io/arch", "amd64"), vm_size=SMALLER),
    case("pinned-to-pool", "blocker", selecting("kubernetes.azure.com/os-sku", "Ubuntu"), os_sku="AzureLinux3"),
    case("pinned-to-pool", None, selecting("kubernetes.azure.com/os-sku", "Ubuntu"), os_sku="ubuntu2404"),
    case("node-image-unavailable", "blocker", blue(orchestratorVersion="1.31.9"), os_sku="Ubuntu2404"),
    case("node-image-unavailable", None, blue(osSKU="Ubuntu2204"), os_sku="Ubuntu2404"),
    case("os-unusable", "blocker", os_sku="Windows2022"),
    case("os-unusable", "blocker", blue(enableFIPS=True), os_sku="Ubuntu2404"),
    case("os-unusable", None, blue(enableFIPS=True), os_sku="AzureLinux3"),
    case("os-changes", "warning", blue(osSKU="Ubuntu"), kubernetes_version="1.35"),
    case("os-changes", None, blue(osSKU="Ubuntu2404"), kubernetes_version="1.35"),
    case("node-image-differs", "blocker", node_image="the-one-that-staging-had"),
    case("node-image-differs", None, node_image=LATEST_IMAGE),
    case("vcpu-quota", "blocker", quota("standardDDSv5Family", 35)),
    case("vcpu-quota", None, quota("standardDDSv5Family", 36)),
    case("vcpu-quota", None, lambda shop: (quota("cores", 20)(shop), blue(scaleSetPriority="Spot")(shop))),
    # 251 addresses hold eight such nodes, and green counts at the autoscaler's maximum.
    case("subnet-addresses", "blocker", flat_cni("10.20.0.0/24", maxCount=6)),
    case("subnet-addresses", None, flat_cni("10.20.0.0/24", maxCount=5)),
    case("subnet-addresses", "blocker", lambda shop: shop.network.update(podCidr="10.244.0.0/22")),
    case(
        "resource-lock",
        "blocker",
        lambda shop: shop.lock(f"{NODE_GROUP}/providers/Microsoft.Network/publicIPAddresses/x"),
    ),
    case("resource-lock", "blocker", lambda shop: shop.lock(GROUP)),
    case("resource-lock", None, lambda shop: shop.lock(NETWORK_GROUP)),
    case("missing-permission", "blocker", without("*/agentPools/delete")),
    case("missing-permission", None, without("Microsoft.ContainerService/managedClusters/write")),
    case("gate-host-not-allowed", "blocker", gates=PROBE),
    case("gate-host-not-allowed", None, gates=PROBE, settings={"probe_hosts": "*.example, 127.0.0.*"}),
    case("nodes-not-ready", "blocker", lambda shop: shop.node("a", "Unknown", "apps")),
    case("nodes-not-ready", None, lambda shop: (shop.node("a", "Unknown"), shop.node("b", pool="apps"))),
    case("pdb-blocks-drain", "blocker", database(minAvailable=1)),
    case("pdb-blocks-drain", "blocker", database(3, minAvailable="80%")),
    case("pdb-blocks-drain", "blocker", database(3, unready=2, maxUnavailable=1)),
    case("pdb-blocks-drain", None, database(5, minAvailable="80%")),
    case("pdb-blocks-drain", None, database(node="aks-system-vmss000000", minAvailable=1)),
    case("pdb-blocks-drain", "warning", database(minAvailable=1), waived_budgets="shop/db"),
    case("pdb-blocks-drain", "blocker", database(minAvailable=1), waived_budgets="shop/web"),
    case("pod-under-two-pdbs", "blocker", two_budgets("aks-apps-vmss000000")),
    case("pod-under-two-pdbs", None, two_budgets("aks-system-vmss000000")),
    case("standalone-pods", "blocker", lambda shop: shop.resident("bare", owner=None)),
    case("standalone-pods", None, lambda shop: shop.resident("bare", owner=None, phase="Succeeded")),
    case("standalone-pods", None, lambda shop: shop.resident("bare", node="aks-system-vmss000000", owner=None)),
    case("local-data", "warning", volume({"emptyDir": {}})),
    case("local-data", None, volume({"emptyDir": {"medium": "Memory"}})),
    case("pinned-to-pool", "blocker", lambda shop: shop.workload("x", nodeSelector={"agentpool": "apps"})),
    case(
        "pinned-to-pool",
        "blocker",
        lambda shop: shop.workload("x", kind="DaemonSet", nodeSelector={"agentpool": "apps"}),
    ),
    case("pinned-to-pool", "blocker", lambda shop: shop.resident("x", spec={"nodeSelector": {"agentpool": "apps"}})),
    case("pinned-to-pool", "blocker", affinity("In", "apps")),
    case("pinned-to-pool", "blocker", labelled_by_hand),
    case("pinned-to-pool", "blocker", storage_class("apps")),
    case("pinned-to-pool", None, storage_class("system")),
    case("pinned-to-pool", None, affinity("In", "apps", "apps2")),
    case("pinned-to-pool", None, affinity("NotIn", "system")),
    case(
        "pinned-to-pool",
        None,
        lambda shop: shop.workload("x", nodeSelector={"workload": "apps", "kubernetes.io/os": "linux"}),
    ),
    case("pinned-to-zone", "blocker", disk_in(3, ["1", "2"])),
    case("pinned-to-zone", "blocker", disk_in(1, None)),
    case("pinned-to-zone", None, disk_in(2, ["1", "2"])),
]


@pytest.mark.parametrize(("check", "severity", "edit", "parameters"), CASES)
def test_a_check(planned, shop, check, severity, edit, parameters):
    shop.objects.clear()
    edit(shop)

    plan = planned(**parameters)

    assert (found(plan).get(check), plan.verdict) == (severity, "blocked" if severity == "blocker" else "ready")


@pytest.mark.parametrize(
    ("check", "severity", "edit", "parameters"),
    [given for given in CASES if given.values[1] and given.values[0] != "missing-permission"],
)
def test_a_snapshot_shows_what_its_original_does(harness, shop, check, severity, edit, parameters):
    shop.objects.clear()
    edit(shop)

    copied = harness(parse_world(harness().snapshot(kubernetes=check != "resource-lock"))).built_in()

    assert found(copied.plan("blue-green", **{"pool": "apps"} | parameters)).get(check) == severity


def test_every_check_has_a_case_and_a_near_miss():
    assert_covered("blue-green", CASES)


def test_a_pool_that_is_up_to_date_is_done(planned, shop):
    shop.blue["nodeImageVersion"] = LATEST_IMAGE

    assert [
        planned(**given).verdict for given in ({}, {"kubernetes_version": "1.34"}, {"kubernetes_version": "1.34.4"})
    ] == [*["done", "done", "ready"]]


def test_a_cluster_out_of_reach_is_unknown_and_no_waiver_helps(planned):
    waivers = {check.id: "please" for check in RUNBOOK.checks}

    assert planned({"faults": "kubernetes-unreachable"}, waivers=waivers).verdict == "unknown"


def test_the_clone_drops_the_image_and_what_aks_adds_itself():
    own = "kubernetes.azure.com/scalesetpriority"
    properties = {
        "nodeImageVersion": "old",
        "nodeLabels": {own: "spot", "a": "b"},
        "nodeTaints": [f"{own}=spot:NoSchedule"],
    }

    assert clone({"id": CLUSTER, "properties": properties}, "1.35.0", 2, {}) == {
        "properties": {"nodeLabels": {"a": "b"}, "nodeTaints": [], "orchestratorVersion": "1.35.0", "count": 2}
    }


@pytest.mark.parametrize(
    ("name", "system", "green"),
    [
        ("apps", "Linux", "apps3"),
        ("pool9", "Linux", "pool10"),
        ("twelveletter", "Linux", "twelvelette2"),
        ("winapp", "Windows", "winap2"),
    ],
)
def test_greens_name_is_valid_and_free(name, system, green):
    assert next_name(Pool.of({"name": name, "osType": system}), ["apps2"]) == green


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"pool": "web"}, "has no pool web. It has: system, apps"),
        ({"green_name": "Green"}, "green_name"),
        ({"kubernetes_version": "latest"}, "kubernetes_version"),
        ({"batch_size": "0%"}, "neither a number"),
        ({"batch_size": "101%"}, "neither a number"),
        ({"gates": "[{"}, "not a JSON list"),
        ({"gates": [{"type": "smoke"}]}, "smoke"),
        ({"gates": [{"type": "http", "url": "https://user:secret@shop.example"}]}, "no user"),
        ({"gates": [{"type": "http", "url": "file:///etc/hosts"}]}, "http or https"),
        ({"gates": [{"type": "promql", "url": "https://shop.example", "query": "up"}]}, "needs a max or a min"),
        ({"gates": [PROBE[0] | {"name": "readiness"}]}, "name of its own"),
    ],
)
def test_bad_parameters_name_their_cause(planned, parameters, cause):
    with pytest.raises(BadInput, match=cause):
        planned(**parameters)


def test_nodes_outside_the_only_pool_are_none_of_its_business(harness):
    shop = Pooled()
    shop.pools.remove(shop.system)
    shop.blue["mode"] = "System"
    shop.node("aks-apps-vmss000000", pool="apps")
    shop.manifest("v1", "Node", "provisioned", status={"conditions": [{"type": "Ready", "status": "False"}]})
    shop.resident("debug", node="provisioned", owner=None)

    assert harness(shop).built_in().plan("blue-green", pool="apps").obstacles() == []


def test_a_host_path_volume_that_no_pod_locates_may_be_on_blue(planned, shop):
    manifests.volume(on=(), hostPath={"path": "/mnt/a"})(shop)

    assert found(planned()) == {"local-data": "unknown"}
