"""A pod, as far as the checks and a drain need it. A drain holds every pod at once, so it is kept small."""

from dataclasses import dataclass, replace

from shared.kube import placement
from shared.kube.client import Json, Kube
from shared.kube.health import is_ready, qualified_name
from shared.kube.node_folders import Folder, data_folders, folders_made

PODS = "/api/v1/pods"
STATIC_POD = "kubernetes.io/config.mirror"


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    node: str
    labels: dict[str, str]
    # Empty for a pod that has none.
    owner: str
    ready: bool
    pending: bool
    leaving: bool
    # False for a DaemonSet's pod and a static one, which belong to their node.
    movable: bool
    restarts: int
    claims: tuple[str, ...]
    # The volumes whose data stays with the node.
    folders: tuple[Folder, ...]
    # The host paths that the kubelet makes for it.
    folders_made: tuple[str, ...]
    # Init containers come last. A sidecar may be either kind.
    containers: tuple[str, ...]
    named_ports: tuple[tuple[str, int], ...]
    host_network: bool
    # None unless it selects nodes.
    confinement: placement.Confinement | None
    # Kept only with a host path, where it matters which nodes it can have.
    tolerations: tuple[Json, ...] = ()

    @property
    def namespace(self) -> str:
        return self.name.rpartition("/")[0]


def read_pods(kube: Kube) -> list[Pod]:
    return list(filter(None, map(live_pod, kube.list(PODS))))


def live_pod(manifest: Json) -> Pod | None:
    """None for one that has finished."""
    metadata, spec, status = manifest["metadata"], manifest.get("spec") or {}, manifest.get("status") or {}
    phase, namespace, volumes = status.get("phase", "Running"), metadata.get("namespace"), spec.get("volumes") or []
    if phase in {"Succeeded", "Failed"}:
        return None
    owner: Json = next(iter(metadata.get("ownerReferences") or []), {})
    claims = filter(None, (volume.get("persistentVolumeClaim") for volume in volumes))
    containers = [*(spec.get("containers") or []), *(spec.get("initContainers") or [])]
    ports = (port for container in containers for port in container.get("ports") or [])
    return Pod(
        name=qualified_name(manifest),
        uid=metadata.get("uid", ""),
        node=spec.get("nodeName") or "",
        labels=metadata.get("labels") or {},
        owner=f"{owner.get('kind')} {namespace}/{owner.get('name')}" if owner else "",
        # A real pod that runs always has conditions. One written by hand has them only to say that it is unwell.
        ready=is_ready(manifest) if status.get("conditions") else phase == "Running",
        pending=phase == "Pending",
        leaving=bool(metadata.get("deletionTimestamp")),
        movable=STATIC_POD not in (metadata.get("annotations") or {}) and owner.get("kind") != "DaemonSet",
        restarts=max((found.get("restartCount", 0) for found in status.get("containerStatuses") or []), default=0),
        claims=tuple(f"{namespace}/{claim['claimName']}" for claim in claims),
        folders=tuple(data_folders(spec, owner.get("name") if owner.get("kind") == "DaemonSet" else None)),
        folders_made=folders_made(spec),
        containers=tuple(container.get("name", "") for container in containers),
        named_ports=tuple((port["name"], port["containerPort"]) for port in ports if port.get("name")),
        host_network=bool(spec.get("hostNetwork")),
        confinement=placement.of_pod(spec) if spec.get("nodeSelector") or spec.get("affinity") else None,
        tolerations=tuple(spec.get("tolerations") or []) if any("hostPath" in volume for volume in volumes) else (),
    )


def template_of(workload: Json) -> Pod:
    """The pod that a workload would make. It is `ready` if one of its pods is, and has a `node` if it is bound."""
    metadata, spec = workload["metadata"], workload.get("spec") or {}
    template = ((spec.get("jobTemplate") or {}).get("spec") or spec).get("template") or {}
    own = {"ownerReferences": [{"kind": workload["kind"], "name": metadata["name"]}]}
    labels = {"labels": (template.get("metadata") or {}).get("labels")}
    pod = live_pod({"metadata": metadata | own | labels | {"deletionTimestamp": None}, "spec": template.get("spec")})
    assert pod, "A pod with no status has not finished"
    # A workload that was written by hand has no status.
    status = workload.get("status", {"readyReplicas": spec.get("replicas", 1)}) or {}
    pod = replace(pod, ready=bool(status.get("readyReplicas") or status.get("numberReady")))
    return (
        replace(pod, confinement=placement.of_pod({"nodeSelector": {placement.HOSTNAME: pod.node}}))
        if pod.node
        else pod
    )
