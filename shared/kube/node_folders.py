"""Which of a pod's volumes keep data on its node. Only names and paths can tell data from scratch and plumbing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shared.kube.client import Json

# The node's own files, which a new node has too.
_SYSTEM_PATH = re.compile(
    r"/?$|/(bin|boot|dev|lib|lib64|proc|run|sbin|sys|opt/cni|var/(crash|log|run)|k"
    r"|etc/(cni|kubernetes|localtime|timezone|ssl|pki)|usr/share/(zoneinfo|ca-certificates)"
    r"|var/lib/(calico|cni|containerd|docker|kubelet|waagent))(/|$)"
)
# Seldom a place for data.
_UNLIKELY_PATH = re.compile(r"/(etc|usr)(/|$)")
_MADE_BY_HAND = re.compile(r"/(?!mnt/aks/)(data|(mnt|srv)/[^/]+)(/|$)")
_NO_FOLDER = {"Socket", "CharDevice", "File"}
_SCRATCH = re.compile(r"(?i)(^|[-_./])(te?mp|scratch|caches?|sockets?|dumps?)([-_./]|$)")
_DATA = re.compile(
    r"(?i)(^|[-_./])(\w*data|data(dir|bases?)|db|storage|(?<!secrets-)store|wal|uploads|mysql|postgres(ql)?)([-_./]|$)"
)
# They keep their place in the node's logs, and the like.
_AGENTS = re.compile(
    r"fluent|flb|vector|beat|agent|promtail|alloy|otel|collector|datadog|splunk|newrelic|dynatrace|falco|telegraf|csi"
    r"|microsoft|azure|exporter|provisioner"
)
# What a mesh adds to every pod.
_INJECTED = ("istio-", "linkerd-", "workload-", "datadog-")


class Folder(NamedTuple):
    volume: str
    # Empty for an emptyDir.
    host_path: str = ""
    holds_data: bool = True
    # The kubelet does not make it, and no node image has it.
    is_required: bool = False

    def __str__(self) -> str:
        return f"{self.volume} ({self.host_path or 'an emptyDir'})"


def is_system_path(path: str) -> bool:
    return _SYSTEM_PATH.match(path.replace("\\", "/").removeprefix("C:")) is not None


def data_folders(spec: Json, agent: str | None) -> Iterator[Folder]:
    """A host path holds data unless it shows otherwise. An emptyDir, or the host path of a DaemonSet, has to say so."""
    containers = [*(spec.get("containers") or []), *(spec.get("initContainers") or [])]
    for volume in (volume for volume in spec.get("volumes") or [] if volume.keys() & {"hostPath", "emptyDir"}):
        name, source = volume.get("name", ""), volume.get("hostPath") or {}
        mounts = [mount for each in containers for mount in each.get("volumeMounts") or [] if mount.get("name") == name]
        path, places = source.get("path", ""), [name, *(str(mount.get("mountPath")) for mount in mounts)]
        # `cache-data` is a cache, and a volume `data` in /tmp is not scratch.
        says_data = any(_DATA.search(place) and not _SCRATCH.search(place) for place in [*places, path])
        if mounts and all(mount.get("readOnly") for mount in mounts):
            is_kept = False
        elif not source:
            is_on_disk = (volume.get("emptyDir") or {}).get("medium") != "Memory"
            is_kept = says_data and is_on_disk and not (agent or name.startswith(_INJECTED) or _SCRATCH.search(name))
        elif source.get("type") in _NO_FOLDER or is_system_path(path):
            is_kept = False
        elif agent:
            is_kept = says_data and not _AGENTS.search(f"{agent} {path}".lower())
        else:
            is_kept = says_data or not (_UNLIKELY_PATH.match(path) or _SCRATCH.search(f"{name}/{path}"))
        is_required = source.get("type") == "Directory" and _MADE_BY_HAND.match(path) is not None
        if is_kept or is_required:
            yield Folder(name, path, is_kept, is_required)


def folders_made(spec: Json) -> tuple[str, ...]:
    sources = (volume.get("hostPath") or {} for volume in spec.get("volumes") or [])
    return tuple(source.get("path", "") for source in sources if source.get("type") == "DirectoryOrCreate")
