"""What follows from a cluster's body: its pools as resources, and their nodes."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count

from aks_cutover.simulator import node_labels
from aks_cutover.simulator.node_labels import HOSTNAME, POOL_LABEL
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.wire import Json, at

POOLS = "microsoft.containerservice/managedclusters/agentpools"
BUSY = {"Creating", "Updating", "Upgrading", "Deleting"}
_DEFAULT_VERSION = "1.34.0"
_KARPENTER = "karpenter.sh/nodepool"


def pools(cluster: Json) -> list[Json]:
    return at(cluster, "properties", "agentPoolProfiles") or []


def find_pool(cluster: Json, name: str) -> Json | None:
    return next((pool for pool in pools(cluster) if pool["name"].lower() == name.lower()), None)


def as_resource(cluster: Json, pool: Json) -> Json:
    return {
        "id": f"{cluster['id']}/agentPools/{pool['name']}",
        "name": pool["name"],
        "type": "Microsoft.ContainerService/managedClusters/agentPools",
        "properties": {name: value for name, value in pool.items() if name != "name"},
    }


def version_of(cluster: Json, pool: Json | None = None) -> str:
    own = [at(pool, "currentOrchestratorVersion"), at(pool, "orchestratorVersion")]
    control_plane = [at(cluster, "properties", name) for name in ("currentKubernetesVersion", "kubernetesVersion")]
    return str(next(filter(None, own + control_plane), _DEFAULT_VERSION))


def size_of(pool: Json) -> int:
    if at(pool, "powerState", "code") == "Stopped":
        return 0
    return pool.get("count") or sum(at(group, "count") or 0 for group in pool.get("virtualMachineNodesStatus") or [])


def pool_of(node: Json) -> str | None:
    name: str | None = at(node, "metadata", "labels", POOL_LABEL) or at(node, "metadata", "labels", "agentpool")
    return name


def pool_of_node(cluster: Json, node: Json) -> Json | None:
    """By its label, or in a terse world by its name."""
    named = re.match(r"aks-([a-z0-9]+)-.*vms", node["metadata"]["name"])
    return find_pool(cluster, pool_of(node) or (named[1] if named else ""))


def outside_pools(cluster: Json, nodes: list[Json]) -> set[str]:
    """The names of the machines that AKS does not look after. Where no node says what it is, all count as its own."""
    is_automatic = at(cluster, "properties", "nodeProvisioningProfile", "mode") == "Auto"
    labels = {node["metadata"]["name"]: at(node, "metadata", "labels") or {} for node in nodes}
    if is_automatic or not any(found.keys() & {POOL_LABEL, "agentpool", _KARPENTER} for found in labels.values()):
        return set()
    poolless = {node["metadata"]["name"] for node in nodes if pool_of_node(cluster, node) is None}
    return {name for name in poolless if labels[name] and labels[name].get("type") != "virtual-kubelet"}


def has_vnet_pods(cluster: Json) -> bool:
    """Flat Azure CNI, or pod subnets."""
    network = at(cluster, "properties", "networkProfile")
    plugin, mode = (str(at(network, name)).lower() for name in ("networkPlugin", "networkPluginMode"))
    return plugin == "azure" and mode != "overlay"


def taints_of(pool: Json) -> list[Json]:
    parsed = [re.fullmatch(r"([^=:]+)=?([^:]*):(\w+)", taint) for taint in pool.get("nodeTaints") or []]
    return [dict(zip(("key", "value", "effect"), taint.groups(), strict=True)) for taint in parsed if taint]


def nodes_of(cluster: Json, pool: Json, ready_since: datetime) -> Iterator[Json]:
    """As many as are asked for."""
    zones = node_labels.of_zones(cluster, pool)
    taints = taints_of(pool)
    status: Json = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": f"{ready_since:%FT%TZ}"}]}
    status["nodeInfo"] = node_info(cluster, pool)
    for index in count():
        name = f"aks-{pool['name']}-vmss{index:06}"
        metadata = {"name": name, "labels": zones[index % len(zones)] | {HOSTNAME: name}}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status}


def node_info(cluster: Json, pool: Json) -> Json:
    return {"kubeletVersion": "v" + ".".join(map(str, (*numbers(version_of(cluster, pool)), 0)[:3]))}
