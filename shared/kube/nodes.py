"""Nodes, as manifests."""

import re

from shared.arm.cluster import Pool
from shared.kube.client import Json, Kube
from shared.kube.health import NODES, is_ready
from shared.kube.placement import POOL_LABELS
from shared.models.documents import dig
from shared.models.resource_id import same

_SHUT_DOWN = "node.cloudprovider.kubernetes.io/shutdown"


def nodes_of(nodes: list[Json], pool: str) -> list[Json]:
    in_pool = [node for node in nodes if pool in (labels_of(node).get(key) for key in POOL_LABELS)]
    return sorted(in_pool, key=name_of)


def read_pool_nodes(kube: Kube, pool: str) -> list[Json]:
    return nodes_of(list(kube.list(NODES)), pool)


def name_of(node: Json) -> str:
    return str(node["metadata"]["name"])


def labels_of(node: Json) -> dict[str, str]:
    return node["metadata"].get("labels") or {}


def is_cordoned(node: Json) -> bool:
    return bool((node.get("spec") or {}).get("unschedulable"))


def version_of(node: Json) -> str:
    """Its kubelet's, such as 1.34.3. Empty for a node that was written by hand and does not say."""
    found = re.match(r"v?(\d+\.\d+\.\d+)", str(dig(node, "status", "nodeInfo", "kubeletVersion")))
    return found[1] if found else ""


def parked(nodes: list[Json], pool: Pool) -> set[str]:
    """The machines that AKS has deallocated, and keeps. They stay registered, and are not in the pool's count."""
    if not (same(pool.scale_down_mode, "Deallocate") or same(pool.power_state.code, "Stopped")):
        return set()
    own = nodes_of(nodes, pool.name)
    is_full = sum(map(is_ready, own)) >= pool.nodes
    return {
        name_of(node)
        for node in own
        if (is_full and not is_ready(node)) or _SHUT_DOWN in str((node.get("spec") or {}).get("taints"))
    }


def running_nodes(nodes: list[Json], pool: Pool) -> list[Json]:
    passed_over = parked(nodes, pool)
    return [node for node in nodes_of(nodes, pool.name) if name_of(node) not in passed_over]
