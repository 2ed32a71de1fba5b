"""Reported: AKS neither updates nor starts a cluster once a resource that it depends on has been deleted."""

from aks_cutover.simulator import gateways, groups
from aks_cutover.simulator.linked_rights import workspaces_in_use
from aks_cutover.simulator.wire import Json, at, under
from aks_cutover.simulator.world import World


def failure(world: World, cluster: Json) -> Json | None:
    gone = next((resource for resource in _needed_by(cluster) if world.find(resource) is None), None)
    return {"code": "LinkedResourceNotFound", "message": f"The cluster needs {gone}, which is gone."} if gone else None


def _needed_by(cluster: Json) -> list[str]:
    properties = cluster["properties"]
    balancer = at(properties, "networkProfile", "loadBalancerProfile")
    outbound = [
        *(at(balancer, "outboundIPs", "publicIPs") or []),
        *(at(balancer, "outboundIPPrefixes", "publicIPPrefixes") or []),
    ]
    kubelet = at(properties, "identityProfile", "kubeletidentity", "resourceId") or ""
    # AKS makes again what it made in the node group.
    is_own_kubelet = properties.get("nodeResourceGroup") and not under(kubelet, groups.node_group(cluster))
    nodes = groups.node_group(cluster) if properties.get("nodeResourceGroup") else "/nowhere"
    named = [
        *workspaces_in_use(cluster),
        *(at(entry, "id") for entry in outbound),
        properties.get("diskEncryptionSetID"),
        at(properties, "apiServerAccessProfile", "privateDNSZone"),
        at(gateways.addon_of(cluster), "config", "applicationGatewayId") if gateways.gateway_id_of(cluster) else None,
        *(pool.get("nodePublicIPPrefixID") for pool in properties.get("agentPoolProfiles") or []),
        at(properties, "bootstrapProfile", "containerRegistryId"),
        kubelet if is_own_kubelet else None,
    ]
    # A zone can also be `system` or `none`.
    return [resource for resource in named if resource and resource.startswith("/") and not under(resource, nodes)]
