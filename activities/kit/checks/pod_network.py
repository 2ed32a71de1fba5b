"""What a cluster's own ranges must keep clear of, and what a gateway needs to reach pods on Overlay."""

from collections.abc import Iterator

from activities.kit.check import Findings, blocker
from activities.kit.snapshot import ClusterSnapshot
from shared.arm.cluster import Cluster
from shared.arm.gateway import GATEWAYS, Gateway
from shared.arm.network import RouteTable, Subnet, VirtualNetwork
from shared.arm.views import Network, networks
from shared.kube.client import Kube
from shared.kube.inventory import list_if_installed
from shared.models.documents import dig
from shared.models.resource_id import last_segment, same, within

_RESERVED = networks(["169.254.0.0/16", "172.30.0.0/16", "172.31.0.0/16", "192.0.2.0/24"])
_LARGEST_GATEWAY_SUBNET = 24
_EXTENSION = "agic-overlay-extension-config"


def connected(vnets: list[VirtualNetwork]) -> Iterator[tuple[str, Network]]:
    yield from (("reserved by AKS", network) for network in _RESERVED)
    for vnet in vnets:
        yield from ((f"VNet {vnet.name}", network) for network in vnet.ranges)
        for peering in vnet.virtual_network_peerings:
            name = f"peered VNet {last_segment(peering.remote_virtual_network.id)}"
            yield from ((name, network) for network in networks([*peering.remote_address_space.address_prefixes]))


def other_subnets(cluster: Cluster, table: RouteTable, vnet: VirtualNetwork | None) -> Iterator[str]:
    """The ids of those that have a kubenet cluster's route table, and none of its nodes."""
    nodes = {subnet.lower() for subnet in cluster.node_subnet_ids}
    attached = [subnet.id for subnet in (vnet.subnets if vnet else []) if same(subnet.route_table.id, table.id)]
    for subnet in {found.lower(): found for found in attached + [found.id for found in table.subnets]}.values():
        # In a VNet that AKS made, the pools name no subnet.
        if subnet.lower() not in nodes and (nodes or last_segment(subnet) != "aks-subnet"):
            yield subnet


def helm_agics(snapshot: ClusterSnapshot) -> list[str]:
    """The workloads whose pods have the label that AGIC's Helm chart gives them."""
    return [name for name, pod in snapshot.templates.items() if pod.labels.get("app") == "ingress-azure"]


def overlay_not_extended(kube: Kube) -> Iterator[str]:
    """AGIC asks AKS to extend the pod range to its gateway's subnet."""
    listed = list_if_installed(kube, "acn.azure.com", "overlayextensionconfigs")
    if [dig(found, "status", "state") for found in listed if found["metadata"]["name"] == _EXTENSION] != ["Succeeded"]:
        yield f"the OverlayExtensionConfig {_EXTENSION} has not succeeded"


def unfit_for_overlay(cluster: Cluster, vnet_id: str, gateway: Gateway, subnet: Subnet) -> Findings:
    name, move = f"subnet {subnet.name}", "Deploy a gateway alone in a /24 or smaller of the cluster's VNet."
    if not within(subnet.id, vnet_id):
        yield blocker(name, "It is outside the cluster's VNet, and Overlay pods cannot be reached by peering.", move)
    if any(found.version == 4 and found.prefixlen < _LARGEST_GATEWAY_SUBNET for found in subnet.ranges):
        yield blocker(name, "It is larger than the /24 that Overlay can extend to.", move)
    if any(not within(found.id, gateway.id) for found in subnet.application_gateway_ip_configurations):
        yield blocker(name, "It holds another gateway too, and Overlay allows one.", move)
    if not subnet.delegated_to(GATEWAYS):
        fix = f"az network vnet subnet update --ids {subnet.id} --delegations {GATEWAYS}"
        yield blocker(name, f"It is not delegated to {GATEWAYS}.", fix)
    if cluster.location.lower().startswith(("usgov", "usdod", "china")):
        yield blocker(cluster.name, "AGIC does not support Overlay in this cloud.", "Use another controller.")
