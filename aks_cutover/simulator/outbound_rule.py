"""Documented: AKS reconciles its load balancer with the cluster's profile, which undoes an edit made by hand."""

from aks_cutover.simulator import groups
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World

_DEFAULTS = {"allocatedOutboundPorts": 0, "idleTimeoutInMinutes": 30}


def put_back(world: World, cluster: Json) -> None:
    balancer = world.find(f"{groups.node_group(cluster)}/providers/Microsoft.Network/loadBalancers/kubernetes")
    profile = at(cluster, "properties", "networkProfile", "loadBalancerProfile")
    for rule in at(balancer, "properties", "outboundRules") or []:
        if rule.get("name") == "aksOutboundRule":
            wanted = {name: at(profile, name) or default for name, default in _DEFAULTS.items()}
            rule["properties"] = (rule.get("properties") or {}) | wanted
