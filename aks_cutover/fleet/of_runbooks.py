"""For a world file, what only one runbook reads. Without it the others lose nothing, so a refusal is a warning."""

from collections.abc import Callable

from activities.runbooks.catalog import find_runbook
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.arm.releases import region_of
from shared.kube.client import Json, Kube
from shared.models.failure import CutoverError
from shared.models.resource_id import same


def read_capsule(kube: Kube, cluster: Cluster, warn: Callable[[str], None]) -> list[Json]:
    """All of it or none. Without it, capsule-upgrade is blocked on the world."""
    try:
        manifests = list(find_runbook("capsule-upgrade").saved_objects(kube, cluster))
    except CutoverError as error:
        warn(f"Capsule, if the cluster has it, is left out: {error.failure.message}")
        return []
    if manifests:
        warn("Capsule's Helm values are left out, but for its names and TLS switches. A rehearsal uses the defaults.")
    return manifests


def read_traces(kube: Kube, cluster: Cluster, warn: Callable[[str], None]) -> list[Json]:
    manifests: list[Json] = []
    for name in ("cluster-upgrade", "cni-overlay"):
        try:
            manifests.extend(find_runbook(name).saved_objects(kube, cluster))
        except CutoverError as error:
            warn(f"A rehearsal of {name} may miss a blocker: {error.failure.message}")
    return manifests


def read_releases(arm_cache: ArmCache, cluster: Cluster, warn: Callable[[str], None]) -> list[Json]:
    versions, meshes = (f"{region_of(cluster)}/{name}" for name in ("kubernetesVersions", "meshRevisionProfiles"))
    try:
        has_istio = same(cluster.service_mesh_profile.mode, "Istio")
        return [
            {"id": versions, "values": arm_cache.bodies(versions)},
            *(arm_cache.bodies(meshes) if has_istio else []),
        ]
    except CutoverError as error:
        warn(f"A rehearsal of cluster-upgrade will take every version to be supported: {error.failure.message}")
        return []
