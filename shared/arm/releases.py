"""The Kubernetes versions and the Istio revisions that AKS has in a region."""

from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.arm.quota import folded
from shared.arm.versions import minor
from shared.arm.views import Named, View
from shared.models.failure import CutoverError

COMMUNITY, LONG_TERM = "kubernetesofficial", "akslongtermsupport"


class _Capabilities(View):
    support_plan: list[str] = []


class _Patch(View):
    upgrades: list[str] = []


class Release(View):
    """A minor version."""

    version: str
    is_preview: bool = False
    capabilities: _Capabilities = _Capabilities()
    patch_versions: dict[str, _Patch] = {}

    @property
    def plans(self) -> set[str]:
        return {plan.lower() for plan in self.capabilities.support_plan}


class _Fit(Named):
    versions: list[str] = []


class MeshRevision(View):
    revision: str
    compatible_with: list[_Fit] = []

    def fits(self, version: str, plan: str) -> bool:
        """An older list names no plan, and a version in community support is in long-term support too."""
        lists = [fit for fit in self.compatible_with if plan == LONG_TERM or fit.name.lower() != LONG_TERM]
        return any(minor(found) == minor(version) for fit in lists for found in fit.versions)


class _MeshProfile(View):
    mesh_revisions: list[MeshRevision] = []


def releases(arm_cache: ArmCache, cluster: Cluster) -> dict[int, Release]:
    if not (listed := arm_cache.all(Release, f"{region_of(cluster)}/kubernetesVersions")):
        raise CutoverError.of("UnexpectedBody", f"Azure lists no Kubernetes version in {cluster.location}.")
    return {minor(release.version): release for release in listed}


def mesh_revisions(arm_cache: ArmCache, cluster: Cluster) -> dict[str, MeshRevision]:
    profiles = arm_cache.all(_MeshProfile, f"{region_of(cluster)}/meshRevisionProfiles")
    return {found.revision: found for profile in profiles for found in profile.mesh_revisions}


def region_of(cluster: Cluster) -> str:
    if not cluster.location:
        raise CutoverError.of("UnexpectedBody", f"{cluster.name} names no location.")
    provider = f"/subscriptions/{cluster.ref.subscription}/providers/Microsoft.ContainerService"
    return f"{provider}/locations/{folded(cluster.location)}"
