"""Helm's own record of a release, read from its Secrets, so that a survey needs no Helm."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from activities.runbooks.capsule_upgrade.charts.documents import mappings
from shared.kube.client import Json, Kube
from shared.kube.helm_records import decoded, encoded, unreadable


@dataclass(frozen=True)
class Revision:
    # Both hold the user's values.
    secret: Json = field(repr=False)
    record: Json = field(repr=False)

    @property
    def number(self) -> int:
        return int(self.record["version"])

    @property
    def status(self) -> str:
        return str(self.record["info"]["status"])

    @property
    def is_pending(self) -> bool:
        return self.status.startswith("pending-")

    @property
    def began_at(self) -> datetime:
        return datetime.fromisoformat(self.record["info"]["last_deployed"])

    @property
    def chart(self) -> Json:
        return dict(self.record["chart"]["metadata"])

    @property
    def app_version(self) -> str:
        return str(self.chart.get("appVersion", "")).removeprefix("v")

    @property
    def values(self) -> Json:
        """Those that the user gave."""
        return self.record.get("config") or {}

    @property
    def defaults(self) -> Json:
        return self.record["chart"].get("values") or {}

    def objects(self) -> list[Json]:
        return mappings(self.record.get("manifest") or "", "The release's manifest")

    def hooks(self) -> list[Json]:
        manifests = (hook.get("manifest") or "" for hook in self.record.get("hooks") or [])
        return [item for manifest in manifests for item in mappings(manifest, "A hook of the release")]


@dataclass(frozen=True)
class Release:
    latest: Revision
    # What is in force. Later revisions have failed, or never ended.
    deployed: Revision | None


def read_release(kube: Kube, namespace: str, name: str) -> Release | None:
    labels = {"owner": "helm", "name": name}
    listed = kube.list(secrets_in(namespace), labelSelector=f"owner=helm,name={name}")
    secrets = [secret for secret in listed if labels.items() <= secret["metadata"].get("labels", {}).items()]
    secrets.sort(key=lambda secret: -int(secret["metadata"]["labels"]["version"]))
    if not secrets:
        return None
    deployed = next((secret for secret in secrets if secret["metadata"]["labels"].get("status") == "deployed"), None)
    latest = _decoded(secrets[0])
    return Release(latest, latest if deployed is secrets[0] else _decoded(deployed) if deployed else None)


def mark_failed(kube: Kube, revision: Revision) -> None:
    """What Helm would have written, had it lived. `helm rollback` would need the conversion webhook, which is down."""
    metadata = revision.secret["metadata"]
    info = revision.record["info"] | {"status": "failed", "description": "Interrupted, and closed by aks-cutover"}
    changes = {
        "metadata": {"resourceVersion": metadata["resourceVersion"], "labels": {"status": "failed"}},
        "data": {"release": encoded(revision.record | {"info": info})},
    }
    kube.patch(f"{secrets_in(metadata['namespace'])}/{metadata['name']}", changes)


def secrets_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets"


def _decoded(secret: Json) -> Revision:
    revision = Revision(secret, decoded(secret))
    with suppress(LookupError, TypeError, ValueError):
        if revision.number and revision.status and revision.chart:
            return revision
    raise unreadable(secret)
