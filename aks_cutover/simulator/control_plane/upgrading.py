"""Upgrades a pool's real Nodes as AKS does: a surge node comes, and one after another is drained and made anew."""

import time

from aks_cutover.simulator.control_plane import seeding
from aks_cutover.simulator.control_plane.admin import Admin, path_of
from aks_cutover.simulator.pool_bodies import pool_of
from aks_cutover.simulator.wire import Json, at

_NODES = "/api/v1/nodes"
# Real seconds without an eviction, which stand for AKS's drain timeout.
_GIVES_UP_AFTER = 8


def upgrade(admin: Admin, pool: Json, new_node: Json, *, is_forced: bool) -> Json | None:
    """`new_node` is the surge node. Returns the operation's error. Reported: a failure can leave a node cordoned."""
    version, labels = new_node["status"]["nodeInfo"], new_node["metadata"]["labels"]
    renewed = {key: value for key, value in labels.items() if key.startswith("kubernetes.azure.com/")}
    nodes = [node for node in admin.items(_NODES) if pool_of(node) == pool["name"]]
    surge = seeding.as_node(new_node)
    admin.request("POST", _NODES, surge, ignore=(409,))
    for node in nodes:
        is_new = at(node, "status", "nodeInfo", "kubeletVersion") == version["kubeletVersion"]
        is_new = is_new and renewed.items() <= node["metadata"]["labels"].items()
        if node["metadata"]["name"] == surge["metadata"]["name"] or (is_new and not at(node, "spec", "unschedulable")):
            continue
        if not is_new and (error := _drain(admin, node, is_forced=is_forced)):
            return error
        admin.request("PATCH", f"{path_of(node)}/status", {"status": {"nodeInfo": version}})
        admin.request("PATCH", path_of(node), {"metadata": {"labels": renewed}, "spec": {"unschedulable": None}})
    if error := _drain(admin, surge, is_forced=is_forced):
        return error
    remove(admin, surge)
    return None


def remove(admin: Admin, node: Json) -> None:
    admin.request("DELETE", path_of(node), ignore=(404,))
    for pod in _pods_on(admin, node):
        admin.request("DELETE", path_of(pod), {"gracePeriodSeconds": 0}, ignore=(404,))


def _drain(admin: Admin, node: Json, *, is_forced: bool) -> Json | None:
    admin.request("PATCH", path_of(node), {"spec": {"unschedulable": True}})
    give_up, before = 0.0, None
    while pods := [pod for pod in _pods_on(admin, node) if _is_evicted(pod)]:
        if len(pods) != before:
            give_up, before = time.monotonic() + _GIVES_UP_AFTER, len(pods)
        elif time.monotonic() > give_up:
            name, pod = node["metadata"]["name"], pods[0]["metadata"]["name"]
            return {"code": "UpgradeFailed", "message": f"The drain of {name} gave up on evicting pod {pod}."}
        for pod in (pod for pod in pods if not pod["metadata"].get("deletionTimestamp")):
            metadata = {name: pod["metadata"][name] for name in ("name", "namespace")}
            options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options}
            admin.exchange(
                *("DELETE", path_of(pod), options) if is_forced else ("POST", f"{path_of(pod)}/eviction", eviction)
            )
        time.sleep(0.03)
    return None


def _pods_on(admin: Admin, node: Json) -> list[Json]:
    return admin.items(f"/api/v1/pods?fieldSelector=spec.nodeName={node['metadata']['name']}")


def _is_evicted(pod: Json) -> bool:
    return all(owner["kind"] != "DaemonSet" for owner in pod["metadata"].get("ownerReferences") or [])
