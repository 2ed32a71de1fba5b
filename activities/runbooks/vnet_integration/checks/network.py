"""The VNet, the subnet, and what stands between the nodes and their API server."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network

from activities.kit.check import Findings, blocker, check, unknown, warning
from activities.runbooks.vnet_integration.egress import is_restrictive
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot, converting, converting_own_vnet
from activities.runbooks.vnet_integration.subnet_choice import mark_of
from shared.arm.network import RouteTable, Subnet
from shared.arm.security_rules import LOAD_BALANCER, Flow, SecurityGroup
from shared.arm.views import ipv4, networks
from shared.models.resource_id import last_segment, same
from shared.text import some_of

NODE_PORTS = (443, 4443)
POD_PORTS = (443,)
PROBE_PORT = 9988


@check("vnet-encryption", when=converting_own_vnet, waivable=False)
def vnet_encryption(snapshot: VnetSnapshot) -> Findings:
    """The VNet is encrypted and a pool has a v4 or later size, which AKS refuses. Earlier sizes do not encrypt."""
    if not snapshot.vnet.encryption.enabled:
        return
    for pool in snapshot.cluster.agent_pool_profiles:
        generation = re.search(r"_v(\d+)", pool.vm_size, re.IGNORECASE)
        if generation and int(generation[1]) >= 4:
            yield blocker(
                f"pool {pool.name}",
                f"VNet {snapshot.vnet.name} is encrypted and {pool.vm_size} supports that. VNet integration does not.",
                "Turn the VNet's encryption off first.",
            )


@check("no-free-subnet", when=converting_own_vnet, waivable=False)
def no_free_subnet(snapshot: VnetSnapshot) -> Findings:
    """No /28 is clear of the VNet's subnets, the service and pod ranges, and other runs' plans."""
    if snapshot.subnet.range is None and not snapshot.subnet.faults:
        reserved = snapshot.parameters.reserved_range
        where = f"the reserved range {reserved}" if reserved else "its address space"
        fix = "Widen reserved_range, or add address space." if reserved else "Add address space to the VNet."
        yield blocker(f"VNet {snapshot.vnet.name}", f"There is no free /28 in {where}.", fix)


@check("subnet-unusable", when=converting_own_vnet, waivable=False)
def subnet_unusable(snapshot: VnetSnapshot) -> Findings:
    """The given subnet or range is in another VNet, too small, overlapping, occupied or delegated elsewhere."""
    if snapshot.subnet.faults:
        fix = "Give another subnet_id or subnet_cidr, or neither."
        if snapshot.owner == "appbox":
            fix = "Clear it: the controller uses no other."
        elif snapshot.subnet.mark == mark_of(snapshot.cluster):
            fix = "This cluster's first part made it. Plan with it as it is, or first have its owner remove it."
        faults = "; ".join(snapshot.subnet.faults)
        yield blocker(f"subnet {snapshot.subnet.name}", f"It cannot hold the API server: {faults}.", fix)


@check("subnet-shared", when=converting_own_vnet)
def subnet_shared(snapshot: VnetSnapshot) -> Findings:
    """The given subnet holds another cluster's API server. AKS has said that a conversion needs an empty one."""
    subnet = snapshot.subnet
    if subnet.existing and subnet.usable and (tenants := snapshot.tenants_of(subnet.id)):
        message = f"It holds the API server of {some_of(tenants)}, so AKS may refuse the conversion."
        yield warning(f"subnet {subnet.name}", message, "Use an empty subnet, as a plan does that chooses one itself.")


@check("nsg-blocks-api-server", when=converting_own_vnet)
def nsg_blocks_api_server(snapshot: VnetSnapshot) -> Findings:
    """An NSG denies the API server TCP 443 or 4443 from nodes, 443 from pods, or 9988 from the load balancer."""
    for subnet, flow in _flows(snapshot):
        group_id = subnet.network_security_group.id
        denial = snapshot.arm.get(SecurityGroup, group_id).denial(flow) if group_id else None
        if denial is None:
            continue
        source = "AzureLoadBalancer" if flow.source == LOAD_BALANCER else str(flow.source)
        what = f"{flow.direction.lower()} TCP {flow.port} from {source} to {flow.destination}"
        where = f"NSG {last_segment(group_id)}, rule {denial.rule.name}"
        fix = f"Add a rule that allows {what}, with a priority below {denial.rule.priority}."
        if denial.unless:
            doubt = f"It denies {what}, unless the nodes are in the application security group of {denial.unless.name}."
            yield unknown(where, doubt, f"{fix} Or confirm the membership and waive this.")
        else:
            yield blocker(
                where, f"On subnet {subnet.name}, it denies {what}. The cluster would lose the API server.", fix
            )


def _flows(snapshot: VnetSnapshot) -> Iterator[tuple[Subnet, Flow]]:
    target, api_subnet = snapshot.subnet.range, snapshot.subnet.existing
    if target is None:
        return
    for subnet, ports, groups in _clients(snapshot):
        for source in ipv4(subnet.ranges):
            for port in ports:
                yield subnet, Flow("Outbound", source, target, port, groups)
                if api_subnet:
                    yield api_subnet, Flow("Inbound", source, target, port, groups)
    if api_subnet:
        yield api_subnet, Flow("Inbound", LOAD_BALANCER, target, PROBE_PORT)


def _clients(snapshot: VnetSnapshot) -> Iterator[tuple[Subnet, tuple[int, ...], frozenset[str]]]:
    """Each subnet that calls the API server, with the ports and the callers' application security groups."""
    pools = snapshot.cluster.agent_pool_profiles
    for subnet in snapshot.node_subnets:
        profiles = [pool.network_profile for pool in pools if same(pool.vnet_subnet_id, subnet.id)]
        for groups in {frozenset(map(str.lower, profile.application_security_groups)) for profile in profiles}:
            yield subnet, NODE_PORTS, groups
    # Pods that have a subnet of their own call from their own addresses, not from their node's.
    for subnet in snapshot.vnet.subnets:
        if any(same(pool.pod_subnet_id, subnet.id) for pool in pools):
            yield subnet, POD_PORTS, frozenset()


@check("api-server-ip-changes", when=converting)
def api_server_ip_changes(snapshot: VnetSnapshot) -> Findings:
    """A firewall, a route or a private address ties something to where the API server is now."""
    cluster = snapshot.cluster
    new_place = "the new subnet"
    if cluster.vnet_id and snapshot.subnet.range:
        new_place = str(snapshot.subnet.range)
    if same(cluster.network_profile.outbound_type, "userDefinedRouting"):
        yield warning(
            cluster.name,
            "Its traffic leaves by user-defined routes, probably through a firewall whose rules cannot be read.",
            f"Have rules that name the API server's present address extended to {new_place}.",
        )
    if cluster.access.enable_private_cluster:
        yield warning(
            cluster.name,
            "The API server's private address changes. Its host name does not.",
            f"Update firewall rules, routes and hand-made DNS records that name the address to {new_place}.",
        )
    if cluster.vnet_id and snapshot.subnet.range:
        yield from _diverting_routes(snapshot, snapshot.subnet.range)


def _diverting_routes(snapshot: VnetSnapshot, target: IPv4Network) -> Findings:
    # The longest prefix wins, and the VNet has a route of its own: 0.0.0.0/0 does not divert local traffic.
    local = max(
        (space.prefixlen for space in snapshot.vnet.ranges if space.version == 4 and space.overlaps(target)),
        default=0,
    )
    for table_id in sorted({subnet.route_table.id for subnet in snapshot.node_subnets} - {""}):
        table = snapshot.arm.get(RouteTable, table_id)
        routes = [route for route in table.routes if route.address_prefix[:1].isdecimal()]
        covering = [
            (prefix.prefixlen, route)
            for route in routes
            for prefix in networks([route.address_prefix])
            if prefix.version == 4 and prefix.overlaps(target) and prefix.prefixlen >= local
        ]
        _, winner = max(covering, key=lambda entry: entry[0], default=(0, None))
        if winner and not same(winner.next_hop_type, "VnetLocal"):
            yield warning(
                f"route table {last_segment(table_id)}, route {winner.name}",
                f"It sends the nodes' traffic for {target}, the API server's new range, to {winner.next_hop_type}.",
                f"Add a VnetLocal route for {target}, or have the appliance pass TCP 443 and 4443.",
            )


@check(
    "egress-not-admitted",
    when=lambda snapshot: snapshot.converts and is_restrictive(snapshot.cluster.access.authorized_ip_ranges),
)
def egress_not_admitted(snapshot: VnetSnapshot) -> Findings:
    """The cluster has an authorized IP list, and its egress addresses cannot be found to add to it."""
    if not snapshot.egress:
        yield warning(
            snapshot.cluster.name,
            f"With outbound type {snapshot.cluster.network_profile.outbound_type}, its egress address is not visible.",
            "Make sure that the authorized IP ranges hold it. The run adds nothing.",
        )
