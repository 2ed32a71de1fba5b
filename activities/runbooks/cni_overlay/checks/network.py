"""The pod range, and what lies on the pods' way: route tables, security groups and a gateway."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import product

from activities.kit.check import Findings, blocker, check, once_each, warning
from activities.kit.checks.capacity import outgrown
from activities.kit.checks.pod_network import other_subnets, unfit_for_overlay
from activities.runbooks.cni_overlay.checks.cluster import moving
from activities.runbooks.cni_overlay.snapshot import PRIVATE, OverlaySnapshot
from shared.arm.agic_addon import addon_of
from shared.arm.gateway import Gateway
from shared.arm.network import Subnet
from shared.arm.security_rules import Flow, SecurityGroup
from shared.arm.views import ipv4
from shared.models.resource_id import last_segment

# Stand for all traffic. To deny a port such as SSH's harms no pod.
_PROBES = [("udp", 53), ("tcp", 443), ("tcp", 8080)]


@check("pod-range-unusable", when=moving)
def pod_range_unusable(snapshot: OverlaySnapshot) -> Findings:
    """The pod range is public, or overlaps the Services, a connected network, a route or a range that AKS reserves."""
    pods, fix = snapshot.pod_range, "Choose another pod_cidr, such as a part of 100.64.0.0/10."
    if not any(map(pods.subnet_of, PRIVATE)):
        yield blocker(f"pod range {pods}", "It is neither private nor within 100.64.0.0/10.", fix)
    for name, other in snapshot.overlaps(pods):
        is_refused = not name.startswith(("peered", "route"))
        effect = "AKS refuses that" if is_refused else "no pod could reach that network"
        yield blocker(f"pod range {pods}", f"It overlaps {other} ({name}), and {effect}.", fix, waivable=not is_refused)


@check("pod-range-too-small", when=moving, waivable=False)
def pod_range_too_small(snapshot: OverlaySnapshot) -> Findings:
    """The pod range has no /24 for each node that the pools can have, or for the surge nodes of the move."""
    pods, fix = snapshot.pod_range, "Choose a larger pod_cidr."
    room, subject = pods.num_addresses // 256, f"pod range {pods}"
    surging = sum(pool.nodes + pool.surge for pool in snapshot.cluster.agent_pool_profiles)
    if surging > room:
        yield blocker(subject, f"Each node takes a /24 of it, and with the surge there would be {surging}.", fix)
    else:
        yield from outgrown(snapshot.cluster, room, subject, "Each node takes a /24 of it.", fix)


@check("pod-range-stays", when=lambda snapshot: not snapshot.moves)
def pod_range_stays(snapshot: OverlaySnapshot) -> Findings:
    """The cluster is on Overlay already, with another range than pod_cidr. It is a warning."""
    if (wanted := snapshot.parameters.pod_cidr) and IPv4Network(wanted) not in snapshot.network.pod_ranges:
        message = f"It is on Overlay already, and keeps its range. It does not get {wanted}."
        yield warning(snapshot.cluster.name, message, "To widen the range, run `az aks update --pod-cidr`.")


@check("route-table-shared", when=moving, waivable=False)
def route_table_shared(snapshot: OverlaySnapshot) -> Findings:
    """Kubenet's route table is also on a subnet without the cluster's nodes, such as AGIC's. The move then fails."""
    for table in snapshot.route_tables:
        for subnet in other_subnets(snapshot.cluster, table, snapshot.own_vnet):
            yield blocker(
                f"subnet {last_segment(subnet)}",
                f"It has the cluster's route table {table.name}, which the move has to delete or empty.",
                f"Defer this, and as the window opens run `az network vnet subnet update --ids {subnet} --route-table "
                "null`. From then until the move has ended, nothing in that subnet reaches a pod.",
            )


@check(
    "identity-not-user-assigned", when=lambda snapshot: snapshot.network.is_kubenet and bool(snapshot.cluster.vnet_id)
)
def identity_not_user_assigned(snapshot: OverlaySnapshot) -> Findings:
    """On kubenet in a subnet of your own, AKS's documentation demands a user-assigned identity for the move."""
    if snapshot.cluster.identity.assigned_id is None:
        yield blocker(
            snapshot.cluster.name,
            "It has no user-assigned identity, which AKS is said to need to take the route table off your subnet.",
            "Assign one that has Network Contributor on the subnet and the table. vnet-integration does that too.",
        )


@check("gateway-unfit-for-overlay", when=lambda snapshot: snapshot.moves and addon_of(snapshot.cluster).enabled)
def gateway_unfit_for_overlay(snapshot: OverlaySnapshot) -> Findings:
    """AGIC's gateway could reach no pod: its subnet is in another VNet, over a /24, shared or not delegated."""
    gateway = snapshot.arm.get(Gateway, addon_of(snapshot.cluster).gateway_id)
    vnet_id = snapshot.own_vnet.id if snapshot.own_vnet else snapshot.cluster.node_group_id
    subnet = (snapshot.own_vnet and snapshot.own_vnet.subnet(gateway.subnet_id)) or snapshot.arm.get(
        Subnet, gateway.subnet_id
    )
    return unfit_for_overlay(snapshot.cluster, vnet_id, gateway, subnet)


@check("nsg-blocks-pods", when=moving)
def nsg_blocks_pods(snapshot: OverlaySnapshot) -> Findings:
    """A rule on a node subnet denies traffic from nodes or pods to the pod range. That is outside VirtualNetwork."""
    return once_each(finding for subnet in snapshot.subnets_of_nodes for finding in _denials(snapshot, subnet))


def _denials(snapshot: OverlaySnapshot, subnet: Subnet) -> Findings:
    if group_id := subnet.network_security_group.id:
        group, pods = snapshot.arm.get(SecurityGroup, group_id), snapshot.pod_range
        for flow in _flows(snapshot, subnet):
            if denial := group.denial(flow):
                yield blocker(
                    f"NSG {group.name}, rule {denial.rule.name}",
                    f"It denies {flow.direction.lower()} {flow.protocol.upper()} {flow.port} from {flow.source} to "
                    f"{flow.destination}, which pods on Overlay need.",
                    f"Allow all from the nodes and {pods} to both, at a priority below {denial.rule.priority}.",
                )


def _flows(snapshot: OverlaySnapshot, subnet: Subnet) -> Iterator[Flow]:
    pods, own = snapshot.pod_range, ipv4(subnet.ranges)
    nodes = snapshot.node_ranges
    for protocol, port in _PROBES:
        for source, target in [*product([pods, *nodes], [pods]), *product(nodes, own)]:
            yield Flow("Inbound", source, target, port, protocol=protocol, overlay=pods)
        for source, target in [*product([pods, *own], [pods]), *product(own, nodes)]:
            yield Flow("Outbound", source, target, port, protocol=protocol, overlay=pods)
