"""A cluster's Capsule for a world file: its CRDs and objects, and its Helm release without manifests or most values."""

from collections.abc import Iterator

from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.helm.releases import Revision
from activities.runbooks.capsule_upgrade.release import find_sites
from activities.runbooks.capsule_upgrade.tenant_settings import put
from activities.runbooks.capsule_upgrade.values import value_at
from shared.arm.cluster import Cluster
from shared.kube.client import Json, Kube
from shared.kube.helm_records import encoded
from shared.kube.kinds import cut_down

_CRD = {
    "spec": {
        **dict.fromkeys(["group", "names", "scope"], True),
        "versions": dict.fromkeys(["name", "served", "storage", "subresources"], True),
        "conversion": {
            "strategy": True,
            "webhook": {"conversionReviewVersions": True, "clientConfig": {"service": True}},
        },
    },
    "status": {"storedVersions": True},
}


# A rehearsal would fail without them, and the release's objects show each of them anyway.
_VALUES = ["nameOverride", "fullnameOverride", "tls.enableController", "tls.create", "certManager.generateCertificates"]
# The users' own text, which may hold anything.
_FREE_TEXT = {"annotations", "additionalAnnotations"}


def saved_objects(kube: Kube, cluster: Cluster) -> Iterator[Json]:
    defined = crds.read_crds(kube)
    for name, crd in defined.items():
        yield cut_down("apiextensions.k8s.io/v1", "CustomResourceDefinition", crd, _CRD)
        # Other kinds embed whole manifests, Secrets among them.
        if name in {crds.TENANTS, crds.CONFIGURATIONS}:
            yield from map(_object, kube.list(crds.objects_of(name, str(crds.storage_version(crd)))))
    for site in find_sites(kube, None, None) if defined else []:
        namespace = kube.find(f"/api/v1/namespaces/{site.namespace}") or {"metadata": {"name": site.namespace}}
        yield cut_down("v1", "Namespace", namespace, {})
        if release := site.read_release(kube):
            yield from map(
                _revision, {found.number: found for found in (release.deployed, release.latest) if found}.values()
            )


def _object(item: Json) -> Json:
    manifest = cut_down(item["apiVersion"], item["kind"], item, {})
    annotations = item["metadata"].get("annotations") or {}
    own = {key: value for key, value in annotations.items() if key.partition("/")[0].endswith(crds.GROUP)}
    manifest["metadata"]["annotations"] = manifest["metadata"].get("annotations", {}) | own
    # From 0.13 that holds the webhooks, whose conditions may hold anything. A snapshot has them in a safe form.
    spec = {name: value for name, value in (item.get("spec") or {}).items() if name != "admission"}
    return manifest | {"spec": _without_free_text(spec)}


def _without_free_text(spec: Json) -> Json:
    return {
        name: dict.fromkeys(value, "REDACTED") if name in _FREE_TEXT else _without_free_text(value)
        for name, value in spec.items()
        if isinstance(value, dict)
    } | {name: value for name, value in spec.items() if not isinstance(value, dict)}


def _revision(revision: Revision) -> Json:
    values: Json = {}
    for path in _VALUES:
        if (value := value_at(revision.values, path)) is not None:
            put(values, path, value)
    record = {name: revision.record.get(name) for name in ("name", "namespace", "version")} | {
        "config": values,
        "info": {name: revision.record["info"].get(name) for name in ("status", "first_deployed", "last_deployed")},
        "chart": {
            "metadata": {
                name: revision.chart.get(name)
                for name in ("apiVersion", "name", "version", "appVersion", "dependencies")
            }
        },
    }
    return cut_down("v1", "Secret", revision.secret, {"type": True}) | {"data": {"release": encoded(record)}}
