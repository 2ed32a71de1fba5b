"""The pod range, and what lies on the pods' way: route tables, security groups and a gateway."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import product

from activities.kit.check import Findings, blocker, can_be_asked, check, once_each, warning
from activities.kit.checks.capacity import outgrown
from activities.kit.checks.pod_network import helm_agics, other_subnets, unfit_for_overlay
from activities.runbooks.cni_overlay.checks.cluster import moving
from activities.runbooks.cni_overlay.snapshot import PRIVATE, OverlaySnapshot
from shared.arm.network import Subnet
from shared.arm.security_rules import Flow, SecurityGroup
from shared.arm.views import ipv4
from shared.models.resource_id import last_segment, same
from shared.text import some_of

# Stand for all traffic. To deny a port such as SSH's harms no pod.
_PROBES = [("udp", 53), ("tcp", 443), ("tcp", 8080)]
_WEB_PORTS = [80, 443, 8080]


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


@check("route-table-shared", when=moving)
def route_table_shared(snapshot: OverlaySnapshot) -> Findings:
    """Kubenet's route table is also on a subnet without the cluster's nodes, such as AGIC's. The move then fails."""
    for table in snapshot.route_tables:
        for subnet in other_subnets(snapshot.cluster, table, snapshot.own_vnet):
            is_akss = same(table.ref.group_id, snapshot.cluster.node_group_id)
            others = [route.name for route in table.routes if not snapshot.is_to_pods(route.address_prefix)]
            keep = f"COPY`, where COPY is a new table with {some_of(others)}" if others else "null`"
            yield blocker(
                f"subnet {last_segment(subnet)}",
                f"It has the cluster's route table {table.name}, which the move has to delete or empty.",
                f"Defer this, and as the window opens run `az network vnet subnet update --ids {subnet} --route-table "
                f"{keep}. From then until the move has ended, nothing in that subnet reaches a pod.",
                # Only of AKS's own table is the failure reported.
                waivable=not is_akss,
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


@check("gateway-unfit-for-overlay", when=moving)
def gateway_unfit_for_overlay(snapshot: OverlaySnapshot) -> Findings:
    """AGIC's gateway could reach no pod: its subnet is in another VNet, over a /24, shared or not delegated."""
    vnet_id = snapshot.own_vnet.id if snapshot.own_vnet else snapshot.cluster.node_group_id
    yield from unfit_for_overlay(snapshot.cluster, vnet_id, *snapshot.gateway) if snapshot.gateway else []


@check("agic-from-helm", when=lambda snapshot: snapshot.moves and can_be_asked(snapshot))
def agic_from_helm(snapshot: OverlaySnapshot) -> Findings:
    """An AGIC from Helm runs, whose version and gateway cannot be read, and may not reach pods on Overlay."""
    for name in helm_agics(snapshot):
        yield blocker(
            name,
            "Its gateway reaches pods on Overlay only from AGIC 1.9.1, and only if it is alone in a delegated /24 or "
            "smaller of the cluster's VNet.",
            "Make sure of that, and that the nodes' NSG admits its subnet to the pod range. Then waive this.",
        )


@check("nsg-blocks-pods", when=moving)
def nsg_blocks_pods(snapshot: OverlaySnapshot) -> Findings:
    """A rule on a node subnet denies nodes, pods or AGIC's gateway the pod range, which is outside VirtualNetwork."""
    # One after the other, so that a gateway that cannot be read hides nothing.
    for denials in (_denials, _denials_of_the_gateway):
        yield from once_each(finding for subnet in snapshot.subnets_of_nodes for finding in denials(snapshot, subnet))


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


def _denials_of_the_gateway(snapshot: OverlaySnapshot, subnet: Subnet) -> Findings:
    if (group_id := subnet.network_security_group.id) and snapshot.gateway:
        group, pods = snapshot.arm.get(SecurityGroup, group_id), snapshot.pod_range
        for source in ipv4(snapshot.gateway[1].ranges):
            denials = [group.denial(Flow("Inbound", source, pods, port, overlay=pods)) for port in _WEB_PORTS]
            if all(denials) and (denial := denials[0]):
                yield blocker(
                    f"NSG {group.name}, rule {denial.rule.name}",
                    f"It keeps AGIC's gateway in {source} from the pods in {pods}.",
                    f"Allow the backends' ports from {source} to {pods}, at a priority below {denial.rule.priority}.",
                )


def _flows(snapshot: OverlaySnapshot, subnet: Subnet) -> Iterator[Flow]:
    pods, own = snapshot.pod_range, ipv4(subnet.ranges)
    nodes = snapshot.node_ranges
    for protocol, port in _PROBES:
        for source, target in [*product([pods, *nodes], [pods]), *product(nodes, own)]:
            yield Flow("Inbound", source, target, port, protocol=protocol, overlay=pods)
        for source, target in [*product([pods, *own], [pods]), *product(own, nodes)]:
            yield Flow("Outbound", source, target, port, protocol=protocol, overlay=pods)
