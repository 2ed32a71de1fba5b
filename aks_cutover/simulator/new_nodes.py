"""What keeps a pool from getting a new node, whether by a reimage, a start or growth. The codes are guesses."""

from aks_cutover.simulator import keys, node_images, policies, security_groups, subnets
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World


def failure(world: World, cluster: Json, pools: list[Json]) -> Json | None:
    for pool in pools:
        troubles = {
            "RequestDisallowedByPolicy": policies.denial(world, cluster, pool),
            "NodeImageNotAvailable": node_images.trouble(cluster, pool, world.now().date()),
            "KeyVaultAccessForbidden": keys.trouble(world, cluster),
            "VMExtensionProvisioningError": _shut_in(world, cluster, pool),
        }
        for code, message in troubles.items():
            if message:
                return {"code": code, "message": message}
    return None


def _shut_in(world: World, cluster: Json, pool: Json) -> str | None:
    """Documented: a node downloads what it runs, unless the cluster is network isolated or has a proxy."""
    properties, subnet = cluster["properties"], world.find(pool.get("vnetSubnetID") or "")
    outbound = str(at(properties, "networkProfile", "outboundType") or "").lower()
    is_isolated = outbound in {"none", "block"} or at(properties, "bootstrapProfile", "artifactSource") == "Cache"
    proxy = properties.get("httpProxyConfig")
    if subnet is None or is_isolated or (proxy and proxy.get("enabled") is not False):
        return None
    if not security_groups.lets_nodes_out(world, subnet):
        return f"The security group of {subnet['id']} keeps new nodes from the Internet."
    routes = at(world.find(subnets.route_table_of(subnet)), "properties", "routes") or []
    hops = {str(at(route, "properties", "addressPrefix")): at(route, "properties", "nextHopType") for route in routes}
    has_way_out = any(security_groups.is_service_tag(prefix) and hop != "None" for prefix, hop in hops.items())
    if hops.get("0.0.0.0/0") == "None" and not has_way_out:
        return f"The route table of {subnet['id']} drops what new nodes send to the Internet."
    return None
