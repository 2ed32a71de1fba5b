"""Each check: worlds in which it has to fire, and near misses in which it must not."""

import pytest

from tests.support.agic_world import EDGE, ENABLE, GATEWAY, GATEWAY_SUBNET, TABLE, part
from tests.support.cases import SHARED_CASES, UPDATE_CASES, assert_covered, assert_finds, case, without
from tests.support.edits import add, kms
from tests.support.linked_worlds import VAULT, outbound_rule, vault_key
from tests.support.manifests import all_of, workload
from tests.support.worlds import CLUSTER, GROUP, NODE_GROUP, SUBSCRIPTION, VNET

ABROAD = GATEWAY.replace(SUBSCRIPTION, "/subscriptions/2c7a4d63-8e1f-4b20-ad55-3f9b6e8a1c42")
INSIDE = GATEWAY.replace(EDGE, NODE_GROUP)


def tagged(**tags):
    return lambda shop: shop.gateway["tags"].update({name.replace("_", "-"): value for name, value in tags.items()})


def default_route(hop):
    return lambda shop: shop.routes.append(part("out", addressPrefix="0.0.0.0/0", nextHopType=hop))


def growing(most, pods="10.240.0.0/12", other_routes=0):
    """The system pool has three nodes more, and an upgrade adds two."""

    def edit(shop):
        shop.pools[1]["maxCount"] = most
        shop.network["podCidr"] = pods
        shop.routes += [part(f"r{number}", addressPrefix="AzureCloud") for number in range(other_routes)]

    return edit


def named_like_agic(shop):
    shop.serving("pool-1").config.update(httpListeners=[part("fl-1")], requestRoutingRules=[part("rr-1")])


def written_by_own_agic(shop):
    named_like_agic(shop)
    tagged(managed_by_k8s_ingress="1.9", ingress_for_aks_cluster_id=CLUSTER.lower())(shop)


def made_by_agic(gateway_id):
    return lambda shop: shop.gateway.update(id=gateway_id, tags={"created-by": "ingress-appgw"})


def peered_with(cidr):
    peering = part("far", remoteAddressSpace={"addressPrefixes": [cidr]})
    return lambda shop: shop.vnet["properties"].update(virtualNetworkPeerings=[peering])


def overlay_with(**subnet):
    return lambda shop: shop.overlay().gateway_subnet.update(subnet)


def owned_by(owner):
    return lambda shop: shop.cluster["tags"].update({"cutover-managed-by": owner})


def may_not_grant_in_the_vnet(shop):
    everything_else = {"scope": "/", "actions": ["*"], "notActions": ["*/roleAssignments/write"]}
    shop.simulation["rights"] = [everything_else, {"scope": EDGE, "actions": ["*"]}]


def ingress_class(name, controller):
    return add("manifest", "networking.k8s.io/v1", "IngressClass", name, spec={"controller": controller})


BY_HELM = workload("agic/ingress-azure")
CASES = [
    *UPDATE_CASES,
    case("key-unusable", "blocker", all_of(kms(keyVaultResourceId=VAULT), vault_key("etcd", enabled=False))),
    case("outbound-rule-edited", "blocker", outbound_rule(allocatedOutboundPorts=8000)),
    case("another-agic", "blocker", ingress_class("internal-gateway", "azure/application-gateway")),
    case("another-agic", "blocker", BY_HELM),
    case("another-agic", None, all_of(BY_HELM, ingress_class("internal", "azure/application-gateway-internal"))),
    case("another-agic", None, ingress_class("nginx", "k8s.io/ingress-nginx")),
    case("another-agic", None, ingress_class("azure-application-gateway", "azure/application-gateway")),
    case("owner-would-revert", "blocker", owned_by("appbox")),
    case("owner-would-revert", "warning", owned_by("terraform")),
    case("owner-would-revert", None),
    case("gateway-unusable", "blocker", gateway_id=f"{GATEWAY}-2"),
    case("gateway-unusable", "blocker", lambda shop: shop.config.update(sku={"tier": "Standard"})),
    case("gateway-unusable", "blocker", lambda shop: shop.config.update(operationalState="Stopped")),
    case("gateway-unusable", "blocker", lambda shop: shop.config.update(provisioningState="Failed")),
    case("gateway-unusable", None, lambda shop: shop.config.update(sku={"tier": "WAF_v2"}), gateway_id=GATEWAY.upper()),
    # Reported: AGIC erased the rules that a gateway had.
    case("gateway-config-overwritten", "blocker", lambda shop: shop.serving()),
    case("gateway-config-overwritten", "blocker", lambda shop: shop.serving("appGatewayBackendPool")),
    case("gateway-config-overwritten", "blocker", named_like_agic),
    case("gateway-config-overwritten", "blocker", lambda shop: shop.config["redirectConfigurations"].append(part("a"))),
    case("gateway-config-overwritten", "blocker", lambda shop: shop.config["sslCertificates"].append(part("cert-a"))),
    case("gateway-config-overwritten", "warning", named_like_agic, waivers={"gateway-config-overwritten": "moved"}),
    case("gateway-config-overwritten", None, written_by_own_agic),
    case("gateway-config-overwritten", None),
    case("gateway-owned-elsewhere", "blocker", tagged(ingress_for_aks_cluster_id=f"{CLUSTER}-2")),
    case("gateway-owned-elsewhere", "blocker", tagged(managed_by_k8s_ingress="1.9")),
    case("gateway-owned-elsewhere", "blocker", lambda shop: shop.enabled(shop.sibling("other"))),
    case("gateway-owned-elsewhere", None, lambda shop: shop.enabled(shop.sibling("other"), f"{GATEWAY}-2")),
    case("gateway-owned-elsewhere", None, written_by_own_agic),
    case("addon-on-another-gateway", "blocker", lambda shop: shop.enabled(gateway=f"{GATEWAY}-2")),
    case("addon-on-another-gateway", None, lambda shop: shop.enabled(gateway=GATEWAY.lower())),
    case("gateway-deleted-with-addon", "blocker", made_by_agic(INSIDE), gateway_id=INSIDE),
    case("gateway-deleted-with-addon", None, made_by_agic(GATEWAY)),
    # Reported: AGIC looked for the route table in the gateway's subscription.
    case("gateway-in-another-subscription", "blocker", lambda shop: shop.gateway.update(id=ABROAD), gateway_id=ABROAD),
    case(
        "gateway-in-another-subscription", "warning", lambda s: s.overlay().gateway.update(id=ABROAD), gateway_id=ABROAD
    ),
    case("gateway-in-another-subscription", None),
    # Reported: the gateway's subnet had a table of its own, without the routes to the pods.
    case("gateway-route-table-conflict", "blocker", lambda shop: shop.other_table()),
    case("gateway-route-table-conflict", None, lambda shop: shop.overlay().other_table()),
    case(
        "gateway-route-table-conflict", None, lambda shop: shop.gateway_subnet.update(routeTable={"id": TABLE.lower()})
    ),
    # Reported: Azure refused the table because of its route to a firewall.
    case("default-route-to-firewall", "blocker", default_route("VirtualAppliance")),
    case("default-route-to-firewall", "blocker", lambda shop: shop.network.update(outboundType="userDefinedRouting")),
    case("default-route-to-firewall", None, default_route("Internet")),
    case("default-route-to-firewall", None, lambda shop: default_route("VirtualAppliance")(shop.overlay())),
    case("route-limit", "blocker", growing(398)),
    case("route-limit", "blocker", growing(390, other_routes=8)),
    case("route-limit", "warning", growing(397)),
    case("route-limit", None, growing(395)),
    case("pod-range-too-small", "blocker", growing(14, "10.244.0.0/20")),
    case("pod-range-too-small", "warning", growing(13, "10.244.0.0/20")),
    case("pod-range-too-small", None, growing(11, "10.244.0.0/20")),
    # Reported: a move to Overlay failed while the table was on the gateway's subnet.
    case(
        "route-table-shared", "warning", lambda shop: shop.table["properties"].update(subnets=[{"id": GATEWAY_SUBNET}])
    ),
    case(
        "route-table-shared",
        None,
        lambda shop: shop.table["properties"].update(subnets=[{"id": f"{VNET}/subnets/nodes"}]),
    ),
    case("kubenet-retires", "warning"),
    case("kubenet-retires", None, lambda shop: shop.overlay()),
    case("vnets-not-peered", "blocker", lambda shop: shop.in_hub(back=None)),
    case("vnets-not-peered", "blocker", lambda shop: shop.in_hub(there="Disconnected")),
    case("vnets-not-peered", None, lambda shop: shop.in_hub()),
    # Reported: a pod range that overlapped the VNet forced a rebuild.
    case("ranges-overlap", "blocker", lambda shop: shop.network.update(podCidr="10.20.0.0/16")),
    case("ranges-overlap", "blocker", lambda shop: shop.network.update(serviceCidr="10.244.8.0/24")),
    case("ranges-overlap", "blocker", lambda shop: shop.network.update(serviceCidr="172.30.0.0/24")),
    case("ranges-overlap", "blocker", lambda shop: shop.in_hub(space="10.0.0.0/16")),
    case("ranges-overlap", "blocker", peered_with("10.244.255.0/24")),
    case("ranges-overlap", None, peered_with("10.245.0.0/24")),
    case("overlay-unsupported", "blocker", lambda shop: shop.overlay().in_hub()),
    case("overlay-unsupported", "blocker", overlay_with(addressPrefix="10.20.8.0/23")),
    case("overlay-unsupported", "blocker", overlay_with(delegations=[])),
    case(
        "overlay-unsupported", "blocker", overlay_with(applicationGatewayIPConfigurations=[{"id": f"{GATEWAY}2/c/ip"}])
    ),
    case("overlay-unsupported", "blocker", lambda shop: shop.overlay().cluster.update(location="usgovvirginia")),
    case("overlay-unsupported", None, overlay_with(applicationGatewayIPConfigurations=[{"id": f"{GATEWAY}/c/ip"}])),
    case("service-principal", "blocker", lambda shop: shop.cluster.pop("identity")),
    case("service-principal", None, lambda shop: shop.user_assigned()),
    case("resource-lock", "blocker", lambda shop: shop.lock(GATEWAY, "ReadOnly")),
    case("resource-lock", "blocker", lambda shop: shop.lock(VNET, "ReadOnly")),
    case("resource-lock", "warning", lambda shop: shop.lock(EDGE)),
    case("resource-lock", None, lambda shop: shop.lock(GROUP)),
    # Reported: the role on the VNet was never granted, and the route table never attached.
    case("missing-permission", "blocker", may_not_grant_in_the_vnet),
    case("missing-permission", "blocker", without("*/subnets/write")),
    case("missing-permission", "blocker", lambda shop: without("*/assign/action")(shop.with_vault_identity())),
    case("missing-permission", None, without("*/assign/action")),
    case("missing-permission", None, lambda shop: without("*/subnets/write")(shop.overlay())),
    case("probe-not-allowed", "blocker", probe_url="http://127.0.0.10/"),
    case("probe-not-allowed", None, probe_url="http://127.0.0.1:8080/health"),
    *SHARED_CASES,
]


@pytest.mark.parametrize(("check", "severity", "edit", "parameters"), CASES)
def test_check(harness, shop, check, severity, edit, parameters):
    edit(shop)
    assert_finds(harness(probe_hosts="127.0.0.1"), ENABLE | parameters, check, severity)


def test_every_check_has_a_case_and_a_near_miss():
    assert_covered("enable-agic", CASES)


def test_a_route_table_that_cannot_be_read_is_never_a_pass(harness, shop):
    shop.arm.remove(shop.table)
    assert harness().plan(**ENABLE).verdict == "unknown"
