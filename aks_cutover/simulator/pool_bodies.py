"""What follows from a cluster's body: its pools as resources, their nodes, and the upgrades on offer."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import count

from packaging.version import Version

from aks_cutover.simulator import node_labels
from aks_cutover.simulator.node_labels import HOSTNAME, POOL_LABEL
from aks_cutover.simulator.wire import Json, at

POOLS = "microsoft.containerservice/managedclusters/agentpools"
LATEST_IMAGE = "AKSUbuntu-2404gen2containerd-simulated"
_DEFAULT_VERSION = "1.34.0"
_PATCHES = 30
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


def child(cluster: Json, path: list[str]) -> Json | None:
    """`path` is what follows the cluster's id, in lower case."""
    match path:
        case ["upgradeprofiles", "default"]:
            return {"properties": {"controlPlaneProfile": _offers(version_of(cluster), None)}}
        case ["agentpools", name] if pool := find_pool(cluster, name):
            return as_resource(cluster, pool)
        case ["agentpools", name, "upgradeprofiles", "default"] if pool := find_pool(cluster, name):
            offers = _offers(version_of(cluster, pool), version_of(cluster))
            return {"properties": offers | {"latestNodeImageVersion": LATEST_IMAGE}}
    return None


def version_of(cluster: Json, pool: Json | None = None) -> str:
    own = [at(pool, "currentOrchestratorVersion"), at(pool, "orchestratorVersion")]
    control_plane = [at(cluster, "properties", name) for name in ("currentKubernetesVersion", "kubernetesVersion")]
    return str(next(filter(None, own + control_plane), _DEFAULT_VERSION))


def numbers(version: str) -> tuple[int, ...]:
    return Version(version).release if version else ()


def _offers(present: str, ceiling: str | None) -> Json:
    """A guess: every patch of this minor version and the next, or for a pool every one up to the control plane's."""
    minor = numbers(present)[1]
    newest = numbers(ceiling) if ceiling else (1, minor + 1)
    versions = [(1, later, patch) for later in range(minor, newest[1] + 1) for patch in range(_PATCHES)]
    offered = [version for version in versions if version > numbers(present) and version[: len(newest)] <= newest]
    return {"kubernetesVersion": present, "upgrades": [{"kubernetesVersion": ".".join(map(str, v))} for v in offered]}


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
    status = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": f"{ready_since:%FT%TZ}"}]}
    for index in count():
        name = f"aks-{pool['name']}-vmss{index:06}"
        metadata = {"name": name, "labels": zones[index % len(zones)] | {HOSTNAME: name}}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": taints}, "status": status}
