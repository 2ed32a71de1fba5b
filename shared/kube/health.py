"""How well a cluster's nodes and workloads are doing, small enough to store and compare."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel

from shared.kube.client import Json, Kube

NODES = "/api/v1/nodes"
_WORKLOADS = {"Deployment": "deployments", "StatefulSet": "statefulsets", "DaemonSet": "daemonsets"}


class Node(BaseModel, frozen=True):
    name: str
    pool: str
    ready: bool
    ready_since: datetime | None


class Replicas(BaseModel, frozen=True):
    ready: int
    wanted: int


class Health(BaseModel, frozen=True):
    ready_nodes: dict[str, int]
    workloads: dict[str, Replicas]


def read_nodes(kube: Kube) -> list[Node]:
    return [_node(item) for item in kube.list(NODES)]


def read_health(kube: Kube) -> Health:
    workloads = {
        f"{kind} {qualified_name(item)}": _replicas(kind, item)
        for kind, plural in _WORKLOADS.items()
        for item in kube.list(f"/apis/apps/v1/{plural}")
    }
    ready_nodes = Counter(node.pool for node in read_nodes(kube) if node.ready)
    return Health(ready_nodes=dict(ready_nodes), workloads=workloads)


def qualified_name(item: Json) -> str:
    metadata = item["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def condition(item: Json, kind: str) -> Json:
    conditions = (item.get("status") or {}).get("conditions") or []
    return next((entry for entry in conditions if entry.get("type") == kind), {})


def is_ready(item: Json) -> bool:
    return str(condition(item, "Ready").get("status")) == "True"


def _node(item: Json) -> Node:
    labels = item["metadata"].get("labels") or {}
    return Node(
        name=item["metadata"]["name"],
        pool=labels.get("kubernetes.azure.com/agentpool") or labels.get("agentpool") or "",
        ready=is_ready(item),
        ready_since=condition(item, "Ready").get("lastTransitionTime") if is_ready(item) else None,
    )


def _replicas(kind: str, item: Json) -> Replicas:
    status = item.get("status") or {}
    if kind == "DaemonSet":
        return Replicas(ready=status.get("numberReady", 0), wanted=status.get("desiredNumberScheduled", 0))
    return Replicas(ready=status.get("readyReplicas", 0), wanted=(item.get("spec") or {}).get("replicas", 1))
