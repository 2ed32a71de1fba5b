"""Turns a world's manifests into what a real API server takes. Worlds are terse, and snapshots hold no images."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterator

from aks_cutover.simulator.wire import Json, at

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
# Webhooks stay out: nothing would answer them.
_AS_THEY_ARE = ("PriorityClass", "StorageClass", "PersistentVolume", "PersistentVolumeClaim", "PodDisruptionBudget")
_CONTAINERS = [{"name": "main", "image": "none"}]
_ROOM = {"cpu": "1000", "memory": "4000Gi", "pods": "250", "ephemeral-storage": "4000Gi"}


def as_node(node: Json) -> Json:
    status = node.get("status") or {}
    room = _ROOM | (status.get("allocatable") or {})
    conditions = status.get("conditions") or [{"type": "Ready", "status": "True"}]
    known = {"nodeInfo": status.get("nodeInfo") or {}}
    return fresh(node) | {"status": {"conditions": conditions, "capacity": room, "allocatable": room} | known}


def seeds(manifests: list[Json]) -> Iterator[Json]:
    """The real controllers make the pods of workloads, so a world's pods only lend them their labels and specs."""
    yield from (_completed(fresh(found)) for kind in _AS_THEY_ARE for found in manifests if found["kind"] == kind)
    pods = [
        found
        for found in manifests
        if found["kind"] == "Pod" and at(found, "status", "phase") not in {"Succeeded", "Failed"}
    ]
    owned: defaultdict[tuple[str, str], list[Json]] = defaultdict(list)
    for pod in pods:
        if owners := pod["metadata"].get("ownerReferences"):
            owned[pod["metadata"]["namespace"], str(owners[0].get("name"))].append(pod)
        else:
            yield fresh(pod) | {"spec": _pod_spec(pod.get("spec"))}
    for workload in (found for kind in _WORKLOADS for found in manifests if found["kind"] == kind):
        namespace, name = workload["metadata"].get("namespace") or "default", workload["metadata"]["name"]
        pattern = re.escape(name) + ("(-[a-z0-9]+)?" if workload["kind"] == "Deployment" else "")
        its_pods = [owned.pop(key)[0] for key in list(owned) if key[0] == namespace and re.fullmatch(pattern, key[1])]
        if not workload["metadata"].get("ownerReferences"):
            yield _workload(fresh(workload), its_pods[0] if its_pods else {})
    for (namespace, name), orphans in owned.items():
        kind = "DaemonSet" if orphans[0]["metadata"]["ownerReferences"][0].get("kind") == "DaemonSet" else "ReplicaSet"
        metadata = {"namespace": namespace, "name": name}
        spec = {"replicas": len(orphans)} if kind == "ReplicaSet" else {}
        yield _workload({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}, orphans[0])


def fresh(manifest: Json) -> Json:
    kept = {
        name: value
        for name, value in manifest["metadata"].items()
        if name in {"name", "namespace", "labels", "annotations"}
    }
    return {name: copy.deepcopy(value) for name, value in manifest.items() if name != "status"} | {"metadata": kept}


def _workload(workload: Json, pod: Json) -> Json:
    spec = workload["spec"] = workload.get("spec") or {}
    template = spec.get("template") or {}
    pod_labels = {
        key: value for key, value in (at(pod, "metadata", "labels") or {}).items() if key != "pod-template-hash"
    }
    labels = at(template, "metadata", "labels") or at(spec, "selector", "matchLabels") or pod_labels
    labels = labels or {"app": workload["metadata"]["name"]}
    pod_spec = {name: value for name, value in (pod.get("spec") or {}).items() if name != "nodeName"}
    metadata = (template.get("metadata") or {}) | {"labels": labels}
    spec["template"] = {"metadata": metadata, "spec": _pod_spec(template.get("spec", pod_spec))}
    spec["selector"] = spec.get("selector") or {"matchLabels": labels}
    return workload


def _pod_spec(spec: Json | None) -> Json:
    # A snapshot leaves only the name of a Secret's volume, which the API server would take for an emptyDir.
    volumes = [volume for volume in at(spec, "volumes") or [] if volume.keys() != {"name"}]
    names = {volume.get("name") for volume in volumes}

    def completed(container: Json) -> Json:
        mounts = [mount for mount in container.get("volumeMounts") or [] if mount.get("name") in names]
        return _CONTAINERS[0] | container | {"volumeMounts": mounts}

    containers = {
        "containers": [completed(container) for container in at(spec, "containers") or _CONTAINERS],
        "initContainers": [completed(container) for container in at(spec, "initContainers") or []],
    }
    return (spec or {}) | containers | {"volumes": volumes}


def _completed(manifest: Json) -> Json:
    spec, modes = manifest.get("spec") or {}, {"accessModes": ["ReadWriteOnce"]}
    match manifest["kind"]:
        case "StorageClass":
            return {"provisioner": "disk.csi.azure.com"} | manifest
        case "PersistentVolume":
            disk = {"csi": {"driver": "disk.csi.azure.com", "volumeHandle": manifest["metadata"]["name"]}}
            has_source = spec.keys() & {"csi", "local", "hostPath", "nfs", "azureDisk", "azureFile"}
            spec |= {"csi": disk["csi"] | spec["csi"]} if "csi" in spec else {}
            return manifest | {"spec": modes | {"capacity": {"storage": "1Gi"}} | ({} if has_source else disk) | spec}
        case "PersistentVolumeClaim":
            # No controller binds claims here, and the scheduler takes this for proof that one has.
            manifest["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            return manifest | {"spec": modes | {"resources": {"requests": {"storage": "1Gi"}}} | spec}
    return manifest
