"""The Job with which Capsule's chart applies its CRDs from 0.7: `kubectl apply` of the ConfigMaps that it mounts."""

import yaml

from aks_cutover.simulator.control_plane.admin import Admin
from aks_cutover.simulator.control_plane.capsule.reconciling import apply
from aks_cutover.simulator.wire import Json


def run_job(admin: Admin, pod: Json) -> bool:
    """Any other Job succeeds without running."""
    commands = " ".join(word for container in pod["spec"]["containers"] for word in container.get("command") or [])
    if "kubectl apply --server-side" not in commands:
        return True
    here = f"/api/v1/namespaces/{pod['metadata']['namespace']}/configmaps"
    names = [volume["configMap"]["name"] for volume in pod["spec"].get("volumes") or [] if "configMap" in volume]
    texts = [admin.request("GET", f"{here}/{name}")["data"]["content"] for name in names]
    applied = [apply(admin, yaml.load(text, yaml.CSafeLoader), "kubectl") for text in texts]
    return all(applied)
