"""On kubenet, a gateway reaches pods only through the cluster's route table."""

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.checks.capacity import outgrown
from activities.kit.checks.pod_network import other_subnets
from activities.runbooks.enable_agic.snapshot import AgicSnapshot, on_kubenet, with_gateway
from shared.arm.network import Route
from shared.arm.views import networks
from shared.models.resource_id import last_segment, same

_MAX_ROUTES = 400
_TO_OVERLAY = "Move the cluster to Azure CNI Overlay, which needs no route table."


@check("gateway-route-table-conflict", when=with_gateway)
def gateway_route_table_conflict(snapshot: AgicSnapshot) -> Findings:
    """On kubenet, the gateway's subnet has a route table other than the cluster's."""
    if snapshot.has_other_table:
        subnet = snapshot.gateway_subnet
        yield blocker(
            f"subnet {subnet.name}",
            f"It has the route table {last_segment(subnet.route_table.id)}, not {snapshot.route_table.name}. AGIC "
            "takes that for success, and no pod can be reached.",
            "Detach it. If you waive this the run leaves it, and you have to keep a route to every node in it.",
        )


@check("default-route-to-firewall", when=on_kubenet)
def default_route_to_firewall(snapshot: AgicSnapshot) -> Findings:
    """The cluster's route table sends 0.0.0.0/0 elsewhere than the Internet, which a gateway's subnet refuses."""
    table = snapshot.route_table
    fix = f"{_TO_OVERLAY} Waive this only for a gateway that is deployed with network isolation."
    default = next((route for route in table.routes if route.address_prefix == "0.0.0.0/0"), None)
    if default and not same(default.next_hop_type, "Internet"):
        message = f"It sends 0.0.0.0/0 to {default.next_hop_type}, so Azure refuses it on a gateway's subnet."
        yield blocker(f"route table {table.name}", message, fix)
    elif default is None and same(snapshot.cluster.network_profile.outbound_type, "userDefinedRouting"):
        message = "The cluster's outbound type is userDefinedRouting, which calls for such a route in this table."
        yield blocker(f"route table {table.name}", message, fix)


@check("route-limit", when=on_kubenet)
def route_limit(snapshot: AgicSnapshot) -> Findings:
    """The cluster can grow past the 400 routes of its route table."""
    table = snapshot.route_table
    others = sum(not _leads_to_pods(snapshot, route) for route in table.routes)
    limit = f"It holds {_MAX_ROUTES} routes, one for each node, and {others} are taken by other routes."
    yield from outgrown(snapshot.cluster, _MAX_ROUTES - others, f"route table {table.name}", limit, _TO_OVERLAY)


def _leads_to_pods(snapshot: AgicSnapshot, route: Route) -> bool:
    profile = snapshot.cluster.network_profile
    # A route can also name a service tag.
    prefixes = networks([route.address_prefix]) if "/" in route.address_prefix else []
    pods = profile.pod_ranges
    return any(prefix[0] in part and prefix[-1] in part for prefix in prefixes for part in pods)


@check("route-table-shared", when=lambda snapshot: snapshot.is_kubenet)
def route_table_shared(snapshot: AgicSnapshot) -> Findings:
    """The cluster's route table is on a subnet without its nodes, where it makes a move to Overlay fail."""
    table = snapshot.route_table
    for subnet in other_subnets(snapshot.cluster, table, snapshot.vnet):
        message = f"It has the cluster's route table {table.name}, which a move to Overlay has to delete or empty."
        yield warning(f"subnet {last_segment(subnet)}", message, "Detach the table before that move.")


@check("kubenet-retires", when=lambda snapshot: True)
def kubenet_retires(snapshot: AgicSnapshot) -> Findings:
    """The cluster uses kubenet, which retires on 31 March 2028."""
    if snapshot.is_kubenet:
        yield warning(
            snapshot.cluster.name,
            "Kubenet retires on 31 March 2028, and Application Gateway for Containers does not support it.",
            "Plan a move with cni-overlay. For that the gateway's subnet has to be in the cluster's VNet, a /24 or "
            "smaller, and without the cluster's route table.",
        )
