"""How well a cluster's nodes and workloads are doing, small enough to store and compare."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel

from shared.kube.client import Json, Kube

NODES = "/api/v1/nodes"
_WORKLOADS = {"Deployment": "deployments", "StatefulSet": "statefulsets", "DaemonSet": "daemonsets"}


class Replicas(BaseModel, frozen=True):
    ready: int
    wanted: int


class Health(BaseModel, frozen=True):
    ready_nodes: dict[str, int]
    workloads: dict[str, Replicas]


def read_health(kube: Kube) -> Health:
    workloads = {
        f"{kind} {qualified_name(item)}": _replicas(kind, item)
        for kind, plural in _WORKLOADS.items()
        for item in kube.list(f"/apis/apps/v1/{plural}")
    }
    ready_nodes = Counter(map(pool_of, filter(is_ready, kube.list(NODES))))
    return Health(ready_nodes=dict(ready_nodes), workloads=workloads)


def qualified_name(item: Json) -> str:
    metadata = item["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def is_managed_by_aks(metadata: Json) -> bool:
    """AKS puts such an object back when somebody edits it."""
    labels = metadata.get("labels") or {}
    return labels.get("kubernetes.azure.com/managedby") == "aks" or "addonmanager.kubernetes.io/mode" in labels


def condition(item: Json, kind: str) -> Json:
    conditions = (item.get("status") or {}).get("conditions") or []
    return next((entry for entry in conditions if entry.get("type") == kind), {})


def is_ready(item: Json) -> bool:
    return str(condition(item, "Ready").get("status")) == "True"


def ready_since(kube: Kube) -> list[datetime]:
    """Of each node that is Ready."""
    times = (condition(node, "Ready").get("lastTransitionTime") for node in kube.list(NODES) if is_ready(node))
    return [datetime.fromisoformat(at) for at in times if at]


def pool_of(node: Json) -> str:
    labels = node["metadata"].get("labels") or {}
    return labels.get("kubernetes.azure.com/agentpool") or labels.get("agentpool") or ""


def _replicas(kind: str, item: Json) -> Replicas:
    status = item.get("status") or {}
    if kind == "DaemonSet":
        return Replicas(ready=status.get("numberReady", 0), wanted=status.get("desiredNumberScheduled", 0))
    return Replicas(ready=status.get("readyReplicas", 0), wanted=(item.get("spec") or {}).get("replicas", 1))
