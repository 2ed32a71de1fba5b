"""One simulated cluster's Kubernetes objects. Nothing schedules or reconciles them."""

import uuid
from collections import defaultdict

from aks_cutover.simulator.wire import Json

# (group, kind, namespaced): what every API server has.
BUILT_IN = [
    ("", "Endpoints", True),
    ("", "Namespace", False),
    ("", "Node", False),
    ("", "PersistentVolume", False),
    ("", "PersistentVolumeClaim", True),
    ("", "Pod", True),
    ("", "Service", True),
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration", False),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", False),
    ("apiregistration.k8s.io", "APIService", False),
    ("apps", "DaemonSet", True),
    ("apps", "Deployment", True),
    ("apps", "ReplicaSet", True),
    ("apps", "StatefulSet", True),
    ("batch", "CronJob", True),
    ("discovery.k8s.io", "EndpointSlice", True),
    ("networking.k8s.io", "Ingress", True),
    ("networking.k8s.io", "IngressClass", False),
    ("networking.k8s.io", "NetworkPolicy", True),
    ("policy", "PodDisruptionBudget", True),
    ("storage.k8s.io", "StorageClass", False),
    ("storage.k8s.io", "VolumeAttachment", False),
]
_NAMESPACED = {(group, kind) for group, kind, namespaced in BUILT_IN if namespaced}


class ObjectStore:
    def __init__(self, manifests: list[Json]) -> None:
        self._items: defaultdict[tuple[str, str], dict[tuple[str, str], Json]] = defaultdict(dict)
        # Each group's version, for discovery.
        self.groups = {group: "v1" for group, _, _ in BUILT_IN}
        for manifest in manifests:
            self.put(manifest)

    def all(self, group: str, plural: str) -> list[Json]:
        return list(self._items[group, plural].values())

    def find(self, group: str, plural: str, name: str, namespace: str = "") -> Json | None:
        return self._items[group, plural].get((namespace, name))

    def put(self, manifest: Json) -> None:
        group, _, version = manifest["apiVersion"].rpartition("/")
        metadata = manifest["metadata"]
        if (group, manifest["kind"]) in _NAMESPACED:
            metadata["namespace"] = metadata.get("namespace") or "default"
        self.groups.setdefault(group, version)
        self._items[group, plural_of(manifest["kind"])][metadata.get("namespace") or "", metadata["name"]] = manifest

    def delete(self, manifest: Json) -> None:
        group, metadata = manifest["apiVersion"].rpartition("/")[0], manifest["metadata"]
        self._items[group, plural_of(manifest["kind"])].pop((metadata.get("namespace") or "", metadata["name"]), None)

    def metrics(self) -> list[str]:
        """The lines that the world adds to the API server's /metrics."""
        return [
            str(line) for found in self.all("simulator.aks-cutover", "metrics") for line in found.get("lines") or []
        ]

    def everything(self) -> list[Json]:
        return [manifest for items in self._items.values() for manifest in items.values()]


def uid_of(manifest: Json) -> str:
    metadata = manifest["metadata"]
    name = f"{manifest['kind']}/{metadata.get('namespace')}/{metadata['name']}"
    return str(metadata.get("uid") or uuid.uuid5(uuid.NAMESPACE_URL, name))


def plural_of(kind: str) -> str:
    name = kind.lower()
    if name == "endpoints":
        return name
    if name.endswith("y") and name[-2:-1] not in "aeiou":
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith(("s", "x")) else f"{name}s"
