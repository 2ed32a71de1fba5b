"""Each check: worlds in which it has to fire, and near misses in which it must not."""

import pytest

from tests.support.cases import SHARED_CASES, assert_covered, assert_finds, case, without
from tests.support.public_ip_world import AZURE, IP, KEEP, MOVE, NAME, OLD, PIP_NAME, address_id
from tests.support.worlds import GROUP, NODE_GROUP, OLD_PRINCIPAL, SUBSCRIPTION

ABROAD = "/subscriptions/2c7a4d63-8e1f-4b20-ad55-3f9b6e8a1c42/resourceGroups/addresses"
STAY = {"target_resource_group": None}
LABEL = f"{AZURE}dns-label-name"


def lockdown(level):
    return lambda shop: shop.properties.update(nodeResourceGroupProfile={"restrictionLevel": level})


def outbound(shop):
    shop.network["loadBalancerProfile"]["effectiveOutboundIPs"].append({"id": address_id().upper()})


def service_principal(shop):
    del shop.cluster["identity"]


def another_node_group(shop):
    shop.sibling("other")["properties"]["nodeResourceGroup"] = "addresses"


def many(count):
    return lambda shop: [shop.public(f"many/s{number}", f"192.0.2.{number}") for number in range(count - 1)]


def namesake(shop):
    shop.several().address(NAME, "203.0.113.9", OLD, owner="blog/old")
    shop.service("blog/old", "203.0.113.9")


def of_another_class(shop):
    shop.service("shop/vpn", "100.64.0.1")["spec"]["loadBalancerClass"] = "tailscale"


def internal(shop):
    shop.service("shop/inside", "10.0.0.9", annotations={f"{AZURE}load-balancer-internal": "true"})


CASES = [
    case("service-left-out", "warning", lambda shop: shop.service("shop/pending"), service="all"),
    case("service-left-out", "warning", of_another_class, service="all"),
    case("service-left-out", None, internal, service="all"),
    case("service-left-out", None, lambda shop: shop.service("shop/pending")),
    case("too-many-services", "blocker", many(51), service="all"),
    case("too-many-services", None, many(50), service="all"),
    case("service-unusable", "blocker", service="shop/web,shop/nothing"),
    case("service-unusable", "blocker", internal, service="shop/web,shop/inside"),
    case("service-unusable", "blocker", lambda shop: shop.service("shop/pending"), service="shop/web,shop/pending"),
    case("address-not-found", "blocker", lambda shop: shop.service("shop/lost", "203.0.113.99"), service="all"),
    case("move-refused", "blocker", namesake, service="all"),
    case("move-refused", None, lambda shop: shop.several(), service="all"),
    case("lock-in-node-group", "blocker", lambda shop: shop.several(), service="all", lock=True, **STAY),
    # Reported: a rebuild took the node group's addresses with it, and old providers tagged users' own addresses.
    case("ip-at-risk", "warning"),
    case("ip-at-risk", "warning", lambda shop: shop.kept_outside().ip.update(tags={"service": "shop/web"})),
    case("ip-at-risk", "warning", lambda shop: shop.kept_outside().ip.update(tags={"service": "Checkout"})),
    case("ip-at-risk", None, lambda shop: shop.kept_outside().ip.update(tags={"Service": "Checkout"})),
    case("service-unusable", "blocker", service="shop/nothing"),
    case("service-unusable", "blocker", lambda shop: shop.web["spec"].update(type="ClusterIP")),
    case(
        "service-unusable", "blocker", lambda shop: shop.annotations.update({f"{AZURE}load-balancer-internal": "true"})
    ),
    # Reported: the provider tried to make an address for the family that nobody had pinned.
    case("service-unusable", "blocker", lambda shop: shop.web["spec"]["ipFamilies"].append("IPv6")),
    case("service-unusable", "blocker", lambda shop: shop.web["metadata"].update(deletionTimestamp="2030-01-01")),
    case("service-unusable", None, lambda shop: shop.dual_stack()),
    case("pin-disagrees", "blocker", lambda shop: shop.annotations.update({PIP_NAME: "other"})),
    case("pin-disagrees", "blocker", lambda shop: shop.web["spec"].update(loadBalancerIP="203.0.113.9")),
    case("pin-disagrees", None, lambda shop: shop.annotations.update({PIP_NAME: NAME.upper()})),
    case("pin-disagrees", None, lambda shop: shop.web["spec"].update(loadBalancerIP=IP)),
    # Reported: a Helm upgrade changed the address.
    *(
        case("service-deployed-by-tool", severity, lambda shop, given=metadata: shop.web["metadata"].update(given))
        for severity, metadata in [
            ("warning", {"labels": {"app.kubernetes.io/managed-by": "Helm"}}),
            ("warning", {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}}),
            ("warning", {"managedFields": [{"manager": "argocd-controller"}]}),
            (None, {"managedFields": [{"manager": "kubectl-client-side-apply"}]}),
        ]
    ),
    # Reported: a DNS label that no annotation named was wiped.
    case("dns-label-at-risk", "warning", lambda shop: shop.annotations.clear()),
    case("dns-label-at-risk", "blocker", lambda shop: shop.annotations.update({LABEL: ""})),
    case("dns-label-at-risk", None),
    case("address-not-found", "blocker", lambda shop: shop.arm.remove(shop.ip)),
    case("address-not-found", None, lambda shop: shop.kept_outside()),
    case(
        "address-not-static", "blocker", lambda shop: shop.ip["properties"].update(publicIPAllocationMethod="Dynamic")
    ),
    case("address-not-static", None, lambda shop: shop.ip["properties"].update(publicIPAllocationMethod="Static")),
    case("managed-outbound-ip", "blocker", outbound),
    case("managed-outbound-ip", "blocker", lambda shop: shop.tags.update({"aks-managed-type": "aks-slb-managed"})),
    case("managed-outbound-ip", None, lambda shop: shop.tags.update({"aks-managed-cluster-name": "shop-prod"})),
    # Reported: a tag of the user's own was read as the legacy ownership tag.
    case("tag-collision", "warning", lambda shop: shop.tags.update(service="checkout")),
    case("tag-collision", None, lambda shop: shop.tags.update(service="shop/web, mail/smtp")),
    case("support-caveat", "warning"),
    case("support-caveat", None, lambda shop: shop.kept_outside()),
    # Reported: the address was in a subscription where the provider never looks.
    case("another-subscription", "blocker", target_resource_group=ABROAD),
    case("another-subscription", "blocker", lambda shop: shop.ip.update(id=address_id(ABROAD))),
    case("another-subscription", None, target_resource_group=KEEP.upper()),
    case("target-group-unsafe", "blocker", target_resource_group="SHOP-prod-nodes"),
    case("target-group-unsafe", "blocker", another_node_group),
    case("target-group-unsafe", "warning", target_resource_group="adresses"),
    case("target-group-unsafe", None, target_resource_group="shop-network"),
    case("move-refused", "blocker", lambda shop: shop.address(NAME, "203.0.113.9", KEEP)),
    case("move-refused", "blocker", lambda shop: shop.ip["properties"].update(provisioningState="Failed")),
    case("move-refused", "blocker", lambda shop: shop.dual_stack().ip.update(id=address_id(GROUP))),
    case("move-refused", None, lambda shop: shop.address("other", "203.0.113.9", KEEP)),
    case("lock-in-node-group", "blocker", lock=True, **STAY),
    case("lock-in-node-group", None, lambda shop: shop.kept_outside(), lock=True, **STAY),
    case("node-group-lockdown", "blocker", lockdown("ReadOnly")),
    case("node-group-lockdown", None, lockdown("Unrestricted")),
    case("node-group-lockdown", None, lambda shop: lockdown("ReadOnly")(shop.kept_outside())),
    # Reported: locks on an address, on a neighbour and on the group hung deletions, scaling and a stop.
    case("resource-lock", "blocker", lambda shop: shop.lock(address_id())),
    case("resource-lock", "blocker", lambda shop: shop.lock(address_id(name="outbound"))),
    case("resource-lock", "blocker", lambda shop: shop.lock(NODE_GROUP)),
    case("resource-lock", "blocker", lambda shop: shop.lock(SUBSCRIPTION)),
    case("resource-lock", "blocker", lambda shop: shop.lock(KEEP, "ReadOnly")),
    case(
        "resource-lock", "blocker", lambda shop: shop.kept_outside().lock(shop.ip["id"]), target_resource_group="shop"
    ),
    case("resource-lock", "warning", lambda shop: shop.kept_outside().lock(shop.ip["id"])),
    case("resource-lock", "warning", lambda shop: shop.lock(KEEP)),
    case("resource-lock", None, lambda shop: shop.lock(f"{NODE_GROUP}-old")),
    case("cluster-lacks-rights", "blocker", service_principal),
    case("cluster-lacks-rights", None, service_principal, **STAY),
    case("cluster-lacks-rights", "warning", lambda shop: shop.kept_outside().grant(OLD_PRINCIPAL, shop.ip["id"])),
    case("cluster-lacks-rights", None, lambda shop: shop.kept_outside().grant(OLD_PRINCIPAL, KEEP)),
    case("missing-permission", "blocker", without("*/moveResources/action")),
    case("missing-permission", "blocker", without("*/roleAssignments/write")),
    case("missing-permission", "blocker", without("*/locks/write")),
    case("missing-permission", None, without("*/locks/write"), lock=False),
    *SHARED_CASES,
]


@pytest.mark.parametrize(("check", "severity", "edit", "parameters"), CASES)
def test_check(harness, shop, check, severity, edit, parameters):
    edit(shop)
    assert_finds(harness(), MOVE | parameters, check, severity)


def test_every_check_has_a_case_and_a_near_miss():
    assert_covered("protect-public-ip", CASES)


def test_an_api_server_out_of_reach_is_never_a_pass(harness):
    assert harness(faults="kubernetes-unreachable").plan(**MOVE).verdict == "unknown"
