"""Room for extra nodes: in the vCPU quota, in their subnets, in the pod range and in the outbound ports."""

from collections import Counter
from ipaddress import IPv4Network

from activities.kit.check import Findings, blocker, warning
from activities.kit.reading import attempt
from activities.kit.snapshot import ClusterSnapshot
from shared.arm import quota
from shared.arm.cluster import Cluster, Pool
from shared.arm.network import AZURE_RESERVED
from shared.arm.public_ip import PublicIp
from shared.arm.views import ipv4, networks
from shared.kube.nodes import name_of, nodes_of
from shared.models.resource_id import same
from shared.text import counted

# For each pool that is drained, how many nodes like its own stand beside it meanwhile.
Extra = list[tuple[Pool, int]]
# A node takes its pod subnet's addresses in blocks, and one more when fewer than half a block are left.
_BLOCK = 16
_PORTS_AN_ADDRESS = 64_000


def lacking_quota(snapshot: ClusterSnapshot, extra: Extra, who: str, fix: str) -> Findings:
    cluster = snapshot.cluster
    for spot in (False, True):
        machines: Counter[str] = Counter()
        for pool, nodes in extra:
            machines[pool.vm_size] += nodes if pool.vm_size and same(pool.scale_set_priority, "Spot") == spot else 0
        for short in quota.shortages(snapshot.arm, cluster.ref.subscription, cluster.location, machines, spot=spot):
            message = f"{who} need {short.needed} vCPUs, and {short.free} are left."
            yield blocker(f"quota {short.quota} in {cluster.location}", message, fix)


def lacking_addresses(snapshot: ClusterSnapshot, extra: Extra, who: str, fix: str) -> Findings:
    cluster = snapshot.cluster

    def addresses(pools: Extra, subnet_id: str) -> int:
        return sum(
            nodes * (cluster.addresses_of_a_node(pool) if in_nodes else _pod_addresses(snapshot, pool))
            for pool, nodes in pools
            if (in_nodes := same(pool.vnet_subnet_id, subnet_id)) or same(pool.pod_subnet_id, subnet_id)
        )

    used = {found.lower(): found for pool, _ in extra for found in (pool.vnet_subnet_id, pool.pod_subnet_id) if found}
    for subnet in map(snapshot.subnet_at, used.values()):
        size = sum(found.num_addresses - AZURE_RESERVED for found in ipv4(subnet.ranges))
        free = max(0, size - max(len(subnet.ip_configurations), addresses(_sizes(cluster, extra), subnet.id)))
        if (needed := addresses(extra, subnet.id)) > free:
            yield blocker(f"subnet {subnet.name}", f"{who} need {needed} addresses, and {free} are free.", fix)


def _sizes(cluster: Cluster, extra: Extra) -> Extra:
    """The pools that are left alone may grow to their autoscaler's maximum meanwhile."""
    drained = {pool.name for pool, _ in extra}
    return [(pool, pool.nodes if pool.name in drained else pool.most_nodes) for pool in cluster.agent_pool_profiles]


def _pod_addresses(snapshot: ClusterSnapshot, pool: Pool) -> int:
    """What one of the pool's nodes holds of its pod subnet, on average. Azure does not list those."""
    most = -(-(pool.max_pods + 1) // _BLOCK) * _BLOCK
    if same(pool.pod_ip_allocation_mode, "StaticBlock"):
        return most
    # The checks that look at pods say so if they cannot be read.
    pods = attempt(lambda: [snapshot.pods.addresses[name_of(node)] for node in nodes_of(snapshot.nodes, pool.name)])
    counts = [] if pods.failure else pods.value
    held = [min(most, -(-(count + _BLOCK // 2) // _BLOCK) * _BLOCK) for count in counts or [0]]
    return -(-sum(held) // len(held))


def lacking_ports(snapshot: ClusterSnapshot, extra: Extra, fix: str) -> Findings:
    network = snapshot.cluster.network_profile
    profile, ports = network.load_balancer_profile, network.load_balancer_profile.allocated_outbound_ports
    if not ports or not same(network.outbound_type, "loadBalancer"):
        return
    prefixes = [snapshot.arm.get(PublicIp, found.id) for found in profile.outbound_ip_prefixes.public_ip_prefixes]
    own = len(profile.outbound_ips.public_ips)
    own += sum(found.num_addresses for found in ipv4(networks([prefix.ip_prefix for prefix in prefixes])))
    addresses = own or profile.managed_outbound_ips.count or len(profile.effective_outbound_ips) or 1
    room = addresses * _PORTS_AN_ADDRESS // ports
    if (nodes := sum(count for _, count in _sizes(snapshot.cluster, extra) + extra)) > room:
        yield blocker(
            "outbound SNAT ports",
            f"At {ports} ports a node, {counted(addresses, 'outbound IP')} can serve {room} nodes, and there would "
            f"be {nodes}. AKS refuses to add the rest.",
            f"Add an outbound IP, or lower allocatedOutboundPorts. {fix}".strip(),
        )


def lacking_pod_ranges(snapshot: ClusterSnapshot, extra: Extra, fix: str) -> Findings:
    nodes = sum(pool.nodes for pool in snapshot.cluster.agent_pool_profiles) + sum(nodes for _, nodes in extra)
    for pods, room in room_in_pod_ranges(snapshot.cluster).items():
        if nodes > room:
            yield blocker(f"pod range {pods}", f"Each node takes a /24 of it, and {nodes} would not fit.", fix)


def room_in_pod_ranges(cluster: Cluster) -> dict[IPv4Network, int]:
    """In nodes. On kubenet and on Overlay, each takes a /24."""
    profile = cluster.network_profile
    is_split = profile.is_kubenet or profile.is_overlay
    return {pods: pods.num_addresses // 256 for pods in ipv4(profile.pod_ranges) if is_split}


def outgrown(cluster: Cluster, room: int, subject: str, limit: str, fix: str) -> Findings:
    """For a limit that the cluster could come to exceed by itself."""
    pools = cluster.agent_pool_profiles
    most = sum(pool.most_nodes for pool in pools)
    upgrading = most + max((pool.surge for pool in pools), default=0)
    if most > room:
        yield blocker(subject, f"{limit} That is room for {room} nodes, and the pools can have {most}.", fix)
    elif upgrading > room:
        yield warning(subject, f"{limit} That is room for {room} nodes, and an upgrade can need {upgrading}.", fix)
