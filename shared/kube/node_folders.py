"""Which of a pod's volumes keep data on its node. Only names and paths can tell data from scratch and plumbing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shared.kube.client import Json

# The node's own files, which a new node has too.
_SYSTEM_PATH = re.compile(
    r"/?$|/(bin|boot|dev|etc|lib|lib64|proc|run|sbin|sys|tmp|usr|opt/cni|var/(cache|crash|log|run|tmp)"
    r"|var/lib/(calico|cni|containerd|docker|kubelet|waagent))(/|$)"
)
_NO_FOLDER = {"Socket", "CharDevice", "File"}
_SCRATCH = re.compile(r"(?i)(^|[-_./])(te?mp|scratch|caches?|logs?|sockets?|dumps?)([-_./]|$)")
_DATA = re.compile(r"(?i)(^|[-_./])(\w*data|data(dir|bases?)|db|storage|store|wal|uploads|mysql|postgresql)([-_./]|$)")
# What a mesh adds to every pod.
_INJECTED = ("istio-", "linkerd-", "workload-", "datadog-")


class Folder(NamedTuple):
    volume: str
    # Empty for an emptyDir.
    host_path: str = ""

    def __str__(self) -> str:
        return f"{self.volume} ({self.host_path or 'an emptyDir'})"


def is_system_path(path: str) -> bool:
    return _SYSTEM_PATH.match(path.replace("\\", "/").removeprefix("C:")) is not None


def data_folders(spec: Json, *, is_agent: bool) -> Iterator[Folder]:
    """A host path holds data unless it shows otherwise. An emptyDir, or an agent's host path, has to say so."""
    for volume in spec.get("volumes") or []:
        if "hostPath" not in volume and "emptyDir" not in volume:
            continue
        name, containers = (
            volume.get("name", ""),
            [*(spec.get("containers") or []), *(spec.get("initContainers") or [])],
        )
        mounts = [mount for each in containers for mount in each.get("volumeMounts") or [] if mount.get("name") == name]
        if _SCRATCH.search(name) or (mounts and all(mount.get("readOnly") for mount in mounts)):
            continue
        if source := volume.get("hostPath"):
            path = source.get("path", "")
            is_plumbing = source.get("type") in _NO_FOLDER or is_system_path(path)
            is_its_own = not is_agent or (_DATA.search(f"{name}/{path}") and not path.startswith(("/var", "/opt")))
            if is_its_own and not is_plumbing and not (_SCRATCH.search(path) and not _DATA.search(name)):
                yield Folder(name, path)
        elif (volume.get("emptyDir") or {}).get("medium") != "Memory" and not (is_agent or name.startswith(_INJECTED)):
            places = [name, *(str(mount.get("mountPath")) for mount in mounts)]
            if any(map(_DATA.search, places)) and not any(map(_SCRATCH.search, places)):
                yield Folder(name)
