"""Which Tenant a namespace belongs to. Capsule goes by an owner reference, and before 0.12 by its exact apiVersion."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from activities.runbooks.capsule_upgrade.crds import GROUP
from activities.runbooks.capsule_upgrade.hops import is_from, series_of
from shared.kube.client import Json, Kube
from shared.models.documents import dig

NAMESPACES = "/api/v1/namespaces"
LABEL = f"{GROUP}/tenant"


@dataclass(frozen=True)
class Namespace:
    manifest: Json

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])

    @property
    def references(self) -> list[Json]:
        """Other owners' too."""
        return list(self.manifest["metadata"].get("ownerReferences") or [])

    @property
    def tenants(self) -> set[str]:
        return {reference["name"] for reference in self.references if _is_tenant(reference)}

    @property
    def labelled_for(self) -> set[str]:
        return {tenant} if (tenant := dig(self.manifest, "metadata", "labels", LABEL)) else set()

    def tenants_for(self, version: str) -> set[str]:
        """Those that this version of Capsule counts it to."""
        series = series_of(version)
        if series is None or is_from(version, "0.12.0"):
            return self.tenants
        return {found["name"] for found in self.references if _is_tenant(found) and _is_in(found, series.tenant_api)}

    def is_lost_to(self, version: str) -> bool:
        return self.tenants_for(version) != self.tenants

    def linked(self, api: str) -> list[Json]:
        """With a second reference in this version. The server allows only one to be the controller."""
        added = [
            reference | {"apiVersion": f"{GROUP}/{api}", "controller": False}
            for name, reference in self._first_to_each_tenant().items()
            if not any(_is_tenant(other) and _is_in(other, api) and other["name"] == name for other in self.references)
        ]
        return [*self.references, *added]

    def unlinked(self, api: str) -> list[Json]:
        """Without what `linked` adds, unless that is all that ties it to its Tenant by now."""
        left = [
            found
            for found in self.references
            if not (_is_tenant(found) and _is_in(found, api) and found.get("controller") is False)
        ]
        return left if {found["name"] for found in left if _is_tenant(found)} == self.tenants else self.references

    def folded(self, api: str) -> list[Json]:
        """With one reference to each Tenant, in this version and in the place of the first."""
        first = self._first_to_each_tenant()
        return [
            reference | {"apiVersion": f"{GROUP}/{api}"} if _is_tenant(reference) else reference
            for reference in self.references
            if not _is_tenant(reference) or reference is first[reference["name"]]
        ]

    def for_backup(self) -> Json:
        metadata = {"name": self.name, "uid": self.manifest["metadata"].get("uid"), "ownerReferences": self.references}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    def _first_to_each_tenant(self) -> dict[str, Json]:
        return {reference["name"]: reference for reference in reversed(self.references) if _is_tenant(reference)}


def read_namespaces(kube: Kube) -> list[Namespace]:
    """Not those that are being deleted, which Capsule does not count."""
    return [Namespace(item) for item in kube.list(NAMESPACES) if not item["metadata"].get("deletionTimestamp")]


def by_tenant(namespaces: Iterable[Namespace], version: str) -> dict[str, list[str]]:
    members = defaultdict(list)
    for namespace in namespaces:
        for tenant in namespace.tenants_for(version):
            members[tenant].append(namespace.name)
    return dict(members)


def _is_tenant(reference: Json) -> bool:
    return reference.get("kind") == "Tenant" and str(reference.get("apiVersion")).startswith(f"{GROUP}/")


def _is_in(reference: Json, api: str) -> bool:
    return bool(reference["apiVersion"] == f"{GROUP}/{api}")
