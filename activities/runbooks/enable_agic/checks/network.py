"""The path from the gateway to the pods, and the ranges along it."""

from itertools import product

from activities.kit.check import Findings, blocker, check
from activities.kit.checks.capacity import outgrown, room_in_pod_ranges
from activities.kit.checks.pod_network import connected, unfit_for_overlay
from activities.runbooks.enable_agic.snapshot import AgicSnapshot, with_gateway
from shared.arm.views import networks
from shared.models.resource_id import same


@check("vnets-not-peered", when=with_gateway)
def vnets_not_peered(snapshot: AgicSnapshot) -> Findings:
    """The gateway and the cluster are in two VNets that are not peered and connected both ways."""
    pair = (snapshot.gateway_vnet, snapshot.vnet)
    if same(pair[0].id, pair[1].id):
        return
    for here, there in (pair, pair[::-1]):
        peerings = [found for found in here.virtual_network_peerings if same(found.remote_virtual_network.id, there.id)]
        if not any(same(peering.peering_state, "Connected") for peering in peerings):
            state = f"is {peerings[0].peering_state}" if peerings else "does not exist"
            message = f"Its peering with {there.name} {state}, so the gateway cannot reach the pods."
            yield blocker(f"VNet {here.name}", message, "Peer the two both ways. Waive this if a hub routes between.")


@check("ranges-overlap")
def ranges_overlap(snapshot: AgicSnapshot) -> Findings:
    """The pod or the service range overlaps the other, a connected network, or a range that AKS reserves."""
    profile = snapshot.cluster.network_profile
    pods = [("pod range", found) for found in profile.pod_ranges]
    services = [("service range", found) for found in networks([profile.service_cidr, *profile.service_cidrs])]
    around = {
        network: name
        for name, network in connected([snapshot.vnet, *([snapshot.gateway_vnet] if snapshot.has_gateway else [])])
    }
    others = [(name, network) for network, name in around.items()]
    for (name, own), (other_name, other) in [*product(pods, services), *product(pods + services, others)]:
        if own.version == other.version and own.overlaps(other):
            yield blocker(
                f"{name} {own}",
                f"It overlaps {other} ({other_name}), so traffic for one of them goes astray.",
                "Change that network or, by rebuilding, the cluster's range. Run protect-public-ip before a rebuild.",
            )


@check("pod-range-too-small")
def pod_range_too_small(snapshot: AgicSnapshot) -> Findings:
    """The pod range has no /24 for every node that the cluster can grow to."""
    fix = "Lower the pools' maximum, or widen the range, which kubenet allows only in a move to Overlay."
    for pods, room in room_in_pod_ranges(snapshot.cluster).items():
        yield from outgrown(snapshot.cluster, room, f"pod range {pods}", "Each node takes a /24 of it.", fix)


@check("overlay-unsupported", when=lambda snapshot: snapshot.is_overlay and with_gateway(snapshot))
def overlay_unsupported(snapshot: AgicSnapshot) -> Findings:
    """On Overlay, the gateway's subnet is in another VNet, over a /24, shared or undelegated, or the cloud lacks it."""
    return unfit_for_overlay(snapshot.cluster, snapshot.vnet.id, snapshot.gateway, snapshot.gateway_subnet)
