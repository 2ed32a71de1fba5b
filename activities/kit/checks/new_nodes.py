"""What a new node needs before it can join: an image, and a way out to download the rest."""

from activities.kit.check import Findings, blocker, check, unknown, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.arm import node_images
from shared.arm.network import RouteTable, Subnet
from shared.arm.security_rules import SecurityGroup
from shared.arm.views import ipv4
from shared.models.plan import Finding
from shared.models.resource_id import last_segment, same

_FOR_NODES = ("azurecloud", "microsoftcontainerregistry")
_EFFECT = "A new node could not download what it needs to join."


@check("node-image-unavailable")
def node_image_unavailable(snapshot: ClusterSnapshot) -> Findings:
    """AKS has withdrawn the images of a pool's operating system, or has none for the pool's new Kubernetes version."""
    for old, pool in snapshot.renewals:
        subject, version = f"pool {old.name}", pool.version or snapshot.cluster.version
        is_new = (version, pool.os_sku) != (old.version or snapshot.cluster.version, old.os_sku)
        system = node_images.of_new_nodes(old, pool, snapshot.cluster.version)
        if system and system.withdrawn <= snapshot.span.closes.date():
            message = f"It runs {system.name}, of which AKS has no images from {system.withdrawn}. No node can be made."
            yield blocker(subject, message, "Move the pool to a later osSKU or Kubernetes version first.")
        elif is_new and not node_images.offers(pool, version):
            message = f"Its osSKU would be {pool.os_sku}, which AKS does not offer with Kubernetes {version}."
            is_too_late = getattr(snapshot.parameters, "os_sku", None) and pool.os_sku == old.os_sku
            fix = "Give it another first, in a run of its own." if is_too_late else "Give it another, with os_sku."
            yield blocker(subject, message, fix)


def _downloads(snapshot: ClusterSnapshot) -> bool:
    """A network-isolated cluster gets it all from a private registry, and one with a proxy through that."""
    cluster = snapshot.cluster
    is_isolated = same(cluster.bootstrap_profile.get("artifactSource"), "Cache")
    return snapshot.has_work and not (is_isolated or cluster.http_proxy_config.get("httpsProxy"))


@check("node-egress-blocked", when=_downloads)
def node_egress_blocked(snapshot: ClusterSnapshot) -> Findings:
    """An NSG, a route or a missing NAT gateway keeps new nodes from downloading their software."""
    found: dict[str, Finding] = {}
    for pool in (pool for pool in snapshot.renewed_pools if pool.vnet_subnet_id):
        groups = frozenset(map(str.lower, pool.network_profile.application_security_groups))
        found |= {item.object: item for item in _closed(snapshot, snapshot.subnet_at(pool.vnet_subnet_id), groups)}
    yield from found.values()


def _closed(snapshot: ClusterSnapshot, subnet: Subnet, groups: frozenset[str]) -> Findings:
    if group_id := subnet.network_security_group.id:
        group = snapshot.arm.get(SecurityGroup, group_id)
        for denial in filter(None, (group.download_denial(source, groups) for source in ipv4(subnet.ranges))):
            subject, message = f"NSG {group.name}, rule {denial.rule.name}", "It denies outbound TCP 443"
            fix = f"Allow what AKS lists as its required outbound rules, with a priority below {denial.rule.priority}."
            if denial.unless:
                finding = warning if denial.unless.reaches_registry else unknown
                yield finding(subject, f"{message}, but for what {denial.unless.name} and the like allow.", fix)
            else:
                yield blocker(subject, f"{message} from subnet {subnet.name}. {_EFFECT}", fix)
    if same(snapshot.cluster.network_profile.outbound_type, "userAssignedNATGateway") and not subnet.nat_gateway.id:
        message = f"The cluster's way out is a NAT gateway of your own, and it has none. {_EFFECT}"
        yield blocker(f"subnet {subnet.name}", message, "Attach the NAT gateway again.")
    if table_id := subnet.route_table.id:
        routes = snapshot.arm.get(RouteTable, table_id).routes
        by_tag = any(
            route.address_prefix.lower().startswith(_FOR_NODES) and not same(route.next_hop_type, "None")
            for route in routes
        )
        for route in routes:
            if route.address_prefix == "0.0.0.0/0" and same(route.next_hop_type, "None"):
                subject = f"route table {last_segment(table_id)}, route {route.name}"
                message = f"It drops the traffic of subnet {subnet.name} for the Internet. {_EFFECT}"
                yield (warning if by_tag else blocker)(subject, message, "Send it to a firewall or to the Internet.")
