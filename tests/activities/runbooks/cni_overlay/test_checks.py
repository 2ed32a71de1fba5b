"""Each of its own checks where it has to fire and where it must not, and the nights that went wrong in public."""

import pytest

from activities.kit.check import checks_in
from activities.runbooks.cni_overlay import checks as package
from activities.runbooks.cni_overlay.runbook import RUNBOOK
from aks_cutover.simulator.world_file import parse_world
from shared.models.failure import BadInput
from tests.support.agic_world import GATEWAY, TABLE, AgicWorld, part
from tests.support.cases import case
from tests.support.edits import add, body, network, node_nsg, pool, properties, rule, schedule, vnet, without
from tests.support.harness import found
from tests.support.networks import CALICO, NPM, kubenet, node_subnet, policy, quick
from tests.support.upgrades import at_version
from tests.support.worlds import NETWORK, VNET

ON = {"cilium": True}
NODES, PODS = "10.20.0.0/22", "10.244.0.0/16"
DENY_ALL = [rule(4000, "Deny", "Inbound"), rule(100, "Allow", "Inbound", "VirtualNetwork", "VirtualNetwork")]
ENFORCED = [node_subnet, NPM]
INSIDE = rule(200, "Allow", "Inbound", [NODES, PODS], [NODES, PODS])
FROM_GATEWAY = rule(300, "Allow", "Inbound", "10.20.8.0/24", PODS, port="443")


def peered(space):
    peering = part(
        "hub",
        remoteVirtualNetwork={"id": f"{NETWORK}/virtualNetworks/hub"},
        remoteAddressSpace={"addressPrefixes": [space]},
    )
    return vnet(virtualNetworkPeerings=[peering])


def route(prefix):
    return lambda shop: shop.routes.append(part("office", addressPrefix=prefix, nextHopType="VirtualNetworkGateway"))


def gateway(prefix="10.20.8.0/24", table=None, delegated=True):
    def edit(shop):
        delegations = [part("gateways", serviceName="Microsoft.Network/applicationGateways")] * delegated
        subnet = shop.subnet("gateway", prefix, delegations=delegations, routeTable=table and {"id": table})
        shop.resource(GATEWAY, gatewayIPConfigurations=[part("ip", subnet={"id": subnet["id"]})])
        AgicWorld.enabled(shop)

    return edit


def windows(image):
    return pool(osType="Windows", osSKU="Windows2025", enableFIPS=True, nodeImageVersion=f"AKSWindows-{image}")


def config_map(name):
    return add("manifest", "v1", "ConfigMap", f"kube-system/{name}", data={"ip-masq-agent": "nonMasqueradeCIDRs: []"})


def calico(name, kind="NetworkPolicy"):
    return add("manifest", "crd.projectcalico.org/v1", kind, name)


def pod_subnet(shop):
    pool(podSubnetID=shop.subnet("pods", "10.20.16.0/20")["id"])(shop)


def one_pool(shop):
    del shop.pools[1]


def system_budget(shop):
    shop.budget("kube-system/coredns-pdb", {"matchLabels": {"k8s-app": "kube-dns"}}, minAvailable=1)


def egress(*peers, **more):
    return policy(policyTypes=["Egress"], egress=[({"to": list(peers)} if peers else {}) | more])


def block(cidr, *excepted):
    return {"ipBlock": {"cidr": cidr, "except": list(excepted)}}


def front(name="front", port=8080):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"ports": [{"name": "http", "containerPort": port}]}]},
    }
    return add("manifest", "apps/v1", "Deployment", f"shop/{name}", spec={"template": template})


def exposed(kind="LoadBalancer", **more):
    spec = {"type": kind, "selector": {"app": "front"}, "ports": [{"port": 80, "targetPort": "http"}], **more}
    return add("manifest", "v1", "Service", "shop/front", spec=spec)


def helm_agic(shop):
    template = {"metadata": {"labels": {"app": "ingress-azure"}}}
    shop.manifest("apps/v1", "Deployment", "default/ingress-azure", spec={"template": template})


def virtual_nodes(enabled):
    return properties(addonProfiles={"aciConnectorLinux": {"enabled": enabled}})


def one_broker(shop):
    own = {"statefulset.kubernetes.io/pod-name": "kafka-0"}
    shop.pod("shop/kafka-0", {"app": "kafka"} | own, owner="StatefulSet")
    shop.manifest(
        "v1", "Service", "shop/kafka-0", spec={"type": "LoadBalancer", "selector": own, "ports": [{"port": 9094}]}
    )


def reimages_from(start):
    weekly = {"weekly": {"dayOfWeek": "Monday", "intervalWeeks": 1}}
    return [
        properties(nodeDisruptionProfile={"nodeDisruptionPolicy": "AllowDuringMaintenanceWindow"}),
        schedule("aksManagedNodeOSUpgradeSchedule", weekly, start, utcOffset="+00:00"),
    ]


def ingress(**given):
    return policy("shop/in", ingress=[given])


CASES = [
    case("overlay-unsupported", "blocker", [kubenet, at_version("1.26.6")]),
    case("overlay-unsupported", None, [kubenet, at_version("1.27.1")]),
    case("overlay-unsupported", "blocker", [kubenet, CALICO, at_version("1.29.9")], **ON),
    case("overlay-unsupported", None, [*ENFORCED, at_version("1.29.9")], **ON),
    case("overlay-unsupported", "blocker", [node_subnet, network(networkPlugin="none")]),
    case("overlay-unsupported", "blocker", [kubenet, pool(type="AvailabilitySet")]),
    case("overlay-unsupported", "blocker", [kubenet, pool(vmSize="Standard_DC2s_v2")]),
    case("overlay-unsupported", None, [kubenet, pool(vmSize="Standard_DC2as_v5")]),
    case(
        "overlay-unsupported",
        "blocker",
        [kubenet, lambda shop: pool(vnetSubnetID=shop.subnet("n" * 64, "10.20.9.0/24")["id"])(shop)],
    ),
    case("windows-too-old", "blocker", [node_subnet, windows("2022-containerd-20348.1547.230215")]),
    case("windows-too-old", None, [node_subnet, windows("2022-containerd-20348.1668.230412")]),
    case("cilium-unsupported", "blocker", [node_subnet, windows("2025-gen2-26100.4946.250823")], **ON),
    case("cilium-unsupported", "blocker", [properties(nodeProvisioningProfile={"mode": "Auto"})], **ON),
    case("cilium-unsupported", None, [node_subnet, windows("2025-gen2-26100.4946.250823")]),
    case("ip-masq-config", "blocker", [kubenet, config_map("azure-ip-masq-agent-config")]),
    case("ip-masq-config", None, [kubenet, config_map("azure-ip-masq-agent-config-reconciled")]),
    case("owner-would-revert", "blocker", [kubenet, body(tags={"cutover-managed-by": "terraform"})]),
    case("owner-would-revert", None, [kubenet]),
    case("pod-range-unusable", "blocker", [kubenet], pod_cidr="11.0.0.0/16"),
    case("pod-range-unusable", "blocker", [kubenet], pod_cidr="10.20.0.0/16"),
    case("pod-range-unusable", "blocker", [kubenet], pod_cidr="10.0.0.0/15"),
    case("pod-range-unusable", "blocker", [kubenet], pod_cidr="172.31.0.0/16"),
    case("pod-range-unusable", "blocker", [kubenet, peered("10.244.8.0/24")]),
    case("pod-range-unusable", None, [node_subnet, peered("10.244.8.0/24")]),
    case("pod-range-unusable", "blocker", [kubenet, route("192.168.4.0/24")], pod_cidr="192.168.0.0/16"),
    case("pod-range-unusable", None, [kubenet, route("10.0.0.0/8")], pod_cidr="10.128.0.0/16"),
    # Three system nodes, and apps may grow to twelve.
    case("pod-range-too-small", "blocker", [kubenet], pod_cidr="10.128.0.0/21"),
    case("pod-range-too-small", "blocker", [kubenet, pool(maxCount=14)], pod_cidr="10.128.0.0/20"),
    case("pod-range-too-small", None, [kubenet], pod_cidr="10.128.0.0/19"),
    case("pod-range-too-small", None, [node_subnet, pool(maxCount=400)]),
    case("pod-range-stays", "warning", [], pod_cidr="10.128.0.0/16", **ON),
    case("pod-range-stays", None, [], pod_cidr=PODS, **ON),
    case("identity-not-user-assigned", "blocker", [kubenet, body(identity={"type": "SystemAssigned"})]),
    case("identity-not-user-assigned", None, [node_subnet]),
    case("gateway-unfit-for-overlay", "blocker", [kubenet, gateway("10.20.8.0/23")]),
    case("gateway-unfit-for-overlay", "blocker", [node_subnet, gateway(delegated=False)]),
    case("gateway-unfit-for-overlay", None, [node_subnet, gateway()]),
    case("nsg-blocks-pods", "blocker", [kubenet, node_nsg(*DENY_ALL)]),
    case(
        "nsg-blocks-pods",
        "blocker",
        [kubenet, node_nsg(*DENY_ALL, rule(200, "Allow", "Inbound", [NODES, PODS], PODS, protocol="Tcp"))],
    ),
    case("nsg-blocks-pods", "blocker", [kubenet, node_nsg(rule(100, "Deny", to="10.128.0.0/9"))]),
    case("nsg-blocks-pods", None, [kubenet, node_nsg(*DENY_ALL, rule(200, "Allow", "Inbound", [NODES, PODS], PODS))]),
    case("nsg-blocks-pods", None, [kubenet, node_nsg(rule(100, "Deny", "Inbound", port="22"))]),
    case("nsg-blocks-pods", "blocker", [node_subnet, gateway(), node_nsg(*DENY_ALL, INSIDE)]),
    case("nsg-blocks-pods", None, [node_subnet, gateway(), node_nsg(*DENY_ALL, INSIDE, FROM_GATEWAY)]),
    case("agic-from-helm", "blocker", [node_subnet, helm_agic]),
    case("agic-from-helm", None, [helm_agic], **ON),
    case("virtual-nodes", "blocker", [node_subnet, virtual_nodes(True)]),
    case("virtual-nodes", None, [node_subnet, virtual_nodes(False)]),
    # Four hours from 08:15 cover the first update alone.
    case("node-disruption-policy", "blocker", [kubenet, CALICO, *reimages_from("08:15")], **ON),
    case("node-disruption-policy", None, [kubenet, CALICO, *reimages_from("09:15")], **ON),
    case(
        "policy-blocks-load-balancer",
        "blocker",
        [*ENFORCED, one_broker, policy(podSelector={"matchLabels": {"app": "kafka"}})],
        **ON,
    ),
    case("resource-lock", "blocker", [kubenet, add("lock", VNET, "ReadOnly")]),
    case("policies-unenforced", "blocker", [*ENFORCED, policy()]),
    case("policies-unenforced", "blocker", [kubenet, CALICO, calico("deny-all", "GlobalNetworkPolicy")]),
    case("policies-unenforced", None, [*ENFORCED, policy()], **ON),
    case("policies-begin-to-apply", "blocker", [kubenet, policy()], **ON),
    case("policies-begin-to-apply", None, [kubenet, policy()]),
    case("calico-policies", "blocker", [kubenet, CALICO, calico("shop/deny")], **ON),
    case("calico-policies", None, [kubenet, CALICO, calico("calico-system/allow-tigera.default-deny")], **ON),
    case("policy-ip-block", "blocker", [*ENFORCED, egress(block("0.0.0.0/0"))], **ON),
    case("policy-ip-block", "blocker", [*ENFORCED, ingress(**{"from": [block("10.20.1.0/24")]})], **ON),
    case("policy-ip-block", None, [*ENFORCED, egress(block("0.0.0.0/0", "10.0.0.0/8"))], **ON),
    case("policy-ip-block", None, [*ENFORCED, egress(block("198.51.100.0/24"))], **ON),
    case("policy-egress-to-node", "warning", [*ENFORCED, egress({"podSelector": {}})], **ON),
    case("policy-egress-to-node", None, [*ENFORCED, egress()], **ON),
    case("policy-blocks-load-balancer", "blocker", [*ENFORCED, front(), exposed(), policy()], **ON),
    case(
        "policy-blocks-load-balancer",
        "blocker",
        [*ENFORCED, front(), exposed("NodePort"), ingress(ports=[{"port": 80}])],
        **ON,
    ),
    case(
        "policy-blocks-load-balancer",
        None,
        [*ENFORCED, front(), exposed(), policy(), ingress(ports=[{"port": 8080}])],
        **ON,
    ),
    case(
        "policy-blocks-load-balancer",
        None,
        [*ENFORCED, front(), exposed(externalTrafficPolicy="Local"), policy()],
        **ON,
    ),
    case("policy-blocks-load-balancer", None, [*ENFORCED, front(), exposed(), policy("other/guard")], **ON),
    case(
        "policy-named-port",
        "blocker",
        [*ENFORCED, front(), front("back", 9090), ingress(ports=[{"port": "http"}])],
        **ON,
    ),
    case("policy-named-port", "warning", [*ENFORCED, front(), ingress(ports=[{"port": "http"}])], **ON),
    case("policy-named-port", None, [*ENFORCED, front(), front("back", 9090), ingress(ports=[{"port": 8080}])], **ON),
    case(
        "policy-end-port",
        "blocker",
        [*ENFORCED, at_version("1.31.1"), ingress(ports=[{"port": 1, "endPort": 9}])],
        **ON,
    ),
    case("policy-end-port", None, [*ENFORCED, at_version("1.32.1"), ingress(ports=[{"port": 1, "endPort": 9}])], **ON),
]
REPORTS = {
    "Azure/AKS/issues/4006, an engine and no policy": ("policies-unenforced", "warning", ENFORCED, [node_subnet], {}),
    "MicrosoftDocs/azure-aks-docs/issues/334, the table on AGIC's subnet": (
        *("route-table-shared", "blocker", [kubenet, gateway(table=TABLE)], [kubenet, gateway()], {}),
    ),
    "Azure/AKS/issues/5120, IPv6 during the move": (
        *(
            "dual-stack",
            "blocker",
            [kubenet, network(ipFamilies=["IPv4", "IPv6"])],
            [kubenet, network(ipFamilies=["IPv4"])],
            {},
        ),
    ),
    "hashicorp/terraform-provider-azurerm/issues/32827, calico-typha": (
        *("cilium-drain-may-hang", "warning", [CALICO], [NPM], ON),
    ),
    "Azure/azure-container-networking/pull/4417, the system's budgets": (
        *("cilium-drain-may-hang", "blocker", [one_pool, system_budget], [system_budget], ON),
    ),
    "Azure/AKS/issues/4077, a pod subnet": (
        "overlay-unsupported",
        "blocker",
        [node_subnet, pod_subnet],
        [node_subnet],
        {},
    ),
}


@pytest.mark.parametrize(("check", "severity", "edits", "parameters"), CASES)
def test_a_check(harness, check, severity, edits, parameters):
    plan = harness(quick(*edits)).plan("cni-overlay", **parameters)

    assert (found(plan).get(check), plan.verdict) == (severity, "blocked" if severity == "blocker" else "ready")


def test_a_gateway_that_cannot_be_read_hides_no_rule(harness):
    plan = harness(quick(node_subnet, gateway(), node_nsg(*DENY_ALL), without("applicationGateways"))).plan(
        "cni-overlay"
    )

    assert ("nsg-blocks-pods", "blocker") in {(finding.check, finding.severity) for finding in plan.findings}


@pytest.mark.parametrize("report", REPORTS)
def test_a_public_report_is_foreseen(harness, report):
    check, severity, hazard, near_miss, parameters = REPORTS[report]

    assert found(harness(quick(*hazard)).plan("cni-overlay", **parameters)).get(check) == severity
    assert harness(quick(*near_miss)).plan("cni-overlay", **parameters).findings == []


def test_each_of_its_own_checks_has_a_case_and_a_near_miss():
    own = checks_in(package.cluster, package.network, package.policies)
    for check in (check for check in own if check.id not in {report[0] for report in REPORTS.values()}):
        assert {bool(given.values[1]) for given in CASES if given.values[0] == check.id} == {True, False}, check.id
    assert all(check in RUNBOOK.checks for check in own)


def test_a_subnet_that_shares_a_table_of_your_own_is_to_keep_its_other_routes(harness):
    shop = quick(kubenet, route("0.0.0.0/0"))
    shop.table["id"] = shop.node_subnet["routeTable"]["id"] = f"{NETWORK}/routeTables/own"
    shop.subnet("machines", "10.20.9.0/24", routeTable={"id": shop.table["id"]})

    [finding] = harness(shop).plan("cni-overlay").findings

    assert ("COPY is a new table with office." in finding.fix, finding.waivable) == (True, True)


def test_the_plan_says_how_long_agics_sites_are_down(harness):
    app = harness(quick(kubenet, CALICO, gateway(table=TABLE)))

    notes = " ".join(app.plan("cni-overlay", **ON, deferrals={"route-table-shared": "As told."}).notes)

    assert "serve no site from when it loses the route table until the move has ended: about 43 min" in notes


def test_pools_that_are_reimaged_at_once_are_not_added_up(harness):
    shop = quick(kubenet, pool(count=10, maxCount=10, vmSize="Standard_D2ds_v5", upgradeSettings={"maxSurge": "1"}))
    one = harness(shop).plan("cni-overlay")
    shop.pools.append(shop.pools[-1] | {"name": "more"})

    assert harness(shop).plan("cni-overlay").expected_window_seconds == one.expected_window_seconds > 2400


def test_a_snapshot_plans_as_its_cluster_does(harness):
    edits = [
        kubenet,
        CALICO,
        calico("shop/deny"),
        config_map("azure-ip-masq-agent-config"),
        front(),
        exposed(),
        policy(),
    ]
    app = harness(quick(*edits, node_nsg(*DENY_ALL), gateway(table=TABLE)))
    first, world = app.plan("cni-overlay", **ON), app.snapshot()

    assert (harness(parse_world(world)).plan("cni-overlay", **ON).findings, len(found(first))) == (first.findings, 5)
    assert "nonMasqueradeCIDRs" not in str(world)


@pytest.mark.parametrize("given", ["10.244.0.1/16", "fd00::/64", "everything"])
def test_a_wrong_range_is_named(harness, given):
    with pytest.raises(BadInput, match="not an IPv4 range"):
        harness().plan("cni-overlay", pod_cidr=given)
