"""Whether a gateway can reach a pod. Documented: a kubenet pod is reached only through a route to its node."""

from ipaddress import ip_address, ip_network

from aks_cutover.simulator import groups
from aks_cutover.simulator.pool_bodies import pools
from aks_cutover.simulator.subnets import route_table_of, subnet_of
from aks_cutover.simulator.wire import Json, at, under
from aks_cutover.simulator.world import World


def is_kubenet(cluster: Json) -> bool:
    return bool(at(cluster, "properties", "networkProfile", "networkPlugin") == "kubenet")


def node_subnet(cluster: Json) -> str:
    return next((pool["vnetSubnetID"] for pool in pools(cluster) if pool.get("vnetSubnetID")), "")


def cluster_route_table(world: World, cluster: Json) -> str:
    made_by_aks = world.all("microsoft.network/routetables", groups.node_group(cluster))
    return route_table_of(world.find(node_subnet(cluster))) or next((table["id"] for table in made_by_aks), "")


def reaches(world: World, gateway: Json, cluster: Json, pod: str) -> bool:
    here, there = (subnet.rsplit("/", 2)[0] for subnet in (subnet_of(gateway), node_subnet(cluster)))
    if there and here.lower() != there.lower() and not (_peers(world, here, there) and _peers(world, there, here)):
        return False
    table = route_table_of(world.find(subnet_of(gateway)))
    if not is_kubenet(cluster) or (table and table.lower() == cluster_route_table(world, cluster).lower()):
        return True
    prefixes = [
        str(at(route, "properties", "addressPrefix")) for route in at(world.find(table), "properties", "routes") or []
    ]
    return any(ip_address(pod) in ip_network(prefix) for prefix in prefixes if "/" in prefix and prefix != "0.0.0.0/0")


def _peers(world: World, vnet: str, other: str) -> bool:
    return any(
        at(peering, "properties", "peeringState") == "Connected"
        and under(at(peering, "properties", "remoteVirtualNetwork", "id") or "", other)
        for peering in at(world.find(vnet), "properties", "virtualNetworkPeerings") or []
    )
