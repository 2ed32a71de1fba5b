"""Whether more nodes fit: quota, addresses and outbound ports. The sums are documented, and the codes are guesses."""

import math
from collections import Counter
from collections.abc import Iterator

from aks_cutover.simulator import compute
from aks_cutover.simulator.pool_bodies import has_vnet_pods, pools, size_of, version_of
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.security_groups import as_range, ipv4_ranges
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import Quota

_RESERVED_IN_A_SUBNET = 5
_POD_BATCH = 16
_POD_RANGE_OF_A_NODE = 256
_PORTS_OF_AN_ADDRESS = 64_000
_DEFAULT_MAX_PODS = 30
_SURGES_BY_ONE_FROM = (1, 35)


def shortage(world: World, cluster: Json, pool: Json, more: int, earlier: Counter[str] | None = None) -> Json | None:
    """What `more` nodes like the pool's would lack, on top of the nodes that the cluster has and of `earlier`."""
    needed = Counter[str]() if earlier is None else earlier
    for code, what, free, each in _limits(world, cluster, pool) if more > 0 else ():
        needed[what] += more * each
        if needed[what] > free:
            message = f"Pool {pool['name']} brings the need to {needed[what]} more {what}, and {max(free, 0)} are left."
            return {"code": code, "message": message}
    return None


def surge_shortage(world: World, cluster: Json, going: list[Json]) -> Json | None:
    """Documented: the surge nodes of all pools have to fit together. Spot pools do not surge."""
    needed: Counter[str] = Counter()
    for pool in going:
        settings, size = pool.get("upgradeSettings") or {}, size_of(pool)
        if pool.get("scaleSetPriority") == "Spot" or _nodes(settings.get("maxUnavailable") or "0", size):
            continue
        surge = _nodes(settings.get("maxSurge") or "10%", size)
        if numbers(version_of(cluster, pool)) >= _SURGES_BY_ONE_FROM:
            surge = min(surge, 1)
        if lacking := shortage(world, cluster, pool, surge, needed):
            return lacking
    return None


def take(world: World, cluster: Json, pool: Json, more: int) -> None:
    """Books nodes that are added, or with a negative number removed."""
    for quota in _quotas(world, cluster, pool):
        quota.used = max(quota.used + more * compute.size_named(world, pool["vmSize"]).vcpus, 0)
    taken = world.memory.addresses_taken
    for subnet_id, each in _addresses(cluster, pool).items():
        taken[subnet_id] = taken.get(subnet_id, 0) + more * each


def _nodes(setting: str | int, size: int) -> int:
    text = str(setting)
    return min(math.ceil(size * float(text[:-1]) / 100) if text.endswith("%") else int(text), size)


def _limits(world: World, cluster: Json, pool: Json) -> Iterator[tuple[str, str, int, int]]:
    """The code, the thing, how much of it is free, and how much a node takes."""
    for quota in _quotas(world, cluster, pool):
        vcpus = compute.size_named(world, pool["vmSize"]).vcpus
        yield "InsufficientVCPUQuota", f"vCPUs of {quota.name}", quota.limit - quota.used, vcpus
    for subnet_id, each in _addresses(cluster, pool).items():
        if (subnet := world.find(subnet_id)) and ipv4_ranges(subnet):
            yield "SubnetIsFull", f"addresses in {subnet['id']}", _free_in(world, cluster, subnet), each
    network, nodes = at(cluster, "properties", "networkProfile"), sum(map(size_of, pools(cluster)))
    # With a network plugin of the customer's own, AKS hands out no ranges.
    has_ranges = not has_vnet_pods(cluster) and at(network, "networkPlugin") != "none"
    if has_ranges and (pods := as_range(at(network, "podCidr") or "")):
        yield "InsufficientSubnetSize", f"/24s of {pods}", pods.num_addresses // _POD_RANGE_OF_A_NODE - nodes, 1
    balancer = at(network, "loadBalancerProfile") if at(network, "outboundType") in {None, "loadBalancer"} else None
    if (ports := at(balancer, "allocatedOutboundPorts")) and (addresses := _outbound_addresses(world, balancer)):
        free = addresses * _PORTS_OF_AN_ADDRESS - nodes * ports
        yield "InvalidLoadBalancerProfileAllocatedOutboundPorts", "outbound ports", free, ports


def _quotas(world: World, cluster: Json, pool: Json) -> list[Quota]:
    if not pool.get("vmSize"):
        return []
    family = compute.size_named(world, pool["vmSize"]).family.lower().replace(" ", "")
    names = {"lowprioritycores"} if pool.get("scaleSetPriority") == "Spot" else {"cores", family}
    here = (quota for quota in world.simulation.quota if quota.holds_for(cluster["id"], str(cluster.get("location"))))
    return [quota for quota in here if quota.name.lower().replace(" ", "") in names]


def _addresses(cluster: Json, pool: Json) -> dict[str, int]:
    """What one node takes, by the subnet's lower-cased id."""
    nodes, pods = (str(pool.get(field) or "").lower() for field in ("vnetSubnetID", "podSubnetID"))
    is_flat = has_vnet_pods(cluster) and not pods
    taken = {nodes: 1 + ((pool.get("maxPods") or _DEFAULT_MAX_PODS) if is_flat else 0), pods: _POD_BATCH}
    return {subnet_id: each for subnet_id, each in taken.items() if subnet_id}


def _free_in(world: World, cluster: Json, subnet: Json) -> int:
    """A subnet lists everybody's addresses. In a world that leaves the list out, the cluster's own nodes count."""
    key = subnet["id"].lower()
    listed = len(at(subnet, "properties", "ipConfigurations") or []) + world.memory.addresses_taken.get(key, 0)
    own = sum(size_of(pool) * _addresses(cluster, pool).get(key, 0) for pool in pools(cluster))
    return sum(found.num_addresses - _RESERVED_IN_A_SUBNET for found in ipv4_ranges(subnet)) - max(listed, own)


def _outbound_addresses(world: World, balancer: Json | None) -> int:
    """Zero where the world does not say."""
    listed = at(balancer, "outboundIPPrefixes", "publicIPPrefixes") or []
    prefixes = [at(world.find(entry["id"]), "properties") or {} for entry in listed]
    ranges = [as_range(found.get("ipPrefix") or f"0.0.0.0/{found.get('prefixLength')}") for found in prefixes]
    if None in ranges:
        return 0
    own = len(at(balancer, "outboundIPs", "publicIPs") or []) + sum(found.num_addresses for found in ranges if found)
    managed: int = at(balancer, "managedOutboundIPs", "count") or 0
    return own + managed or len(at(balancer, "effectiveOutboundIPs") or [])
