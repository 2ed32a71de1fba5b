"""Moves a world's Capsule onto a real control plane, and back. Its Deployment goes with the other workloads."""

import base64
import gzip
import json
import re
import time
from collections.abc import Iterator

from aks_cutover.simulator.control_plane.admin import Admin, ApiError, path_of
from aks_cutover.simulator.control_plane.programs import ControlPlaneUnavailable
from aks_cutover.simulator.control_plane.seeding import fresh
from aks_cutover.simulator.objects import ObjectStore
from aks_cutover.simulator.wire import Json, at

GROUP = "capsule.clastix.io"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CONVERTING = (f"tenants.{GROUP}", f"capsuleconfigurations.{GROUP}")
WEBHOOKS = [f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations" for kind in ("mutating", "validating")]
CREATED_BY = "projectcapsule.dev/created-by"
_ANYTHING = {"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}
_ESTABLISH_SECONDS = 60
# The chart asks cert-manager for a certificate, by default from 0.13. No snapshot has its CRDs.
CERT_MANAGER: list[Json] = [
    {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.cert-manager.io"},
        "spec": {
            "group": "cert-manager.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, **_ANYTHING}],
        },
    }
    for kind in ("Certificate", "Issuer")
]


def has_capsule(store: ObjectStore) -> bool:
    return store.find("apiextensions.k8s.io", "customresourcedefinitions", CONVERTING[0]) is not None


def definitions(manifests: list[Json]) -> Iterator[Json]:
    for crd in map(fresh, filter(_is_definition, manifests)):
        crd["spec"]["versions"] = [_ANYTHING | version for version in crd["spec"].get("versions") or []]
        yield crd
    yield from CERT_MANAGER


def await_definitions(admin: Admin, manifests: list[Json]) -> None:
    give_up = time.monotonic() + _ESTABLISH_SECONDS
    for crd in filter(_is_definition, manifests):
        path = f"{CRDS}/{crd['metadata']['name']}"
        while time.monotonic() < give_up:
            conditions = at(admin.request("GET", path), "status", "conditions") or []
            if any((found["type"], found["status"]) == ("Established", "True") for found in conditions):
                break
            time.sleep(0.05)
        if stored := at(crd, "status", "storedVersions"):
            try:
                admin.request("PATCH", f"{path}/status", {"status": {"storedVersions": stored}})
            except ApiError as error:
                raise ControlPlaneUnavailable(f"The real API server refuses the world's CRD: {error}") from None


def objects(manifests: list[Json]) -> list[Json]:
    return [fresh(found) for found in manifests if found["apiVersion"].startswith(f"{GROUP}/")]


def seed_namespaces(admin: Admin, manifests: list[Json]) -> None:
    """A world has no UIDs, and a namespace whose owner has another UID would be deleted."""
    tenants = {found["metadata"]["name"]: found for found in objects(manifests) if found["kind"] == "Tenant"}
    for namespace in (found for found in manifests if found["kind"] == "Namespace"):
        references = [
            reference | {"uid": admin.request("GET", path_of(tenants[reference["name"]]))["metadata"]["uid"]}
            for reference in tenant_references(namespace)
            if reference["name"] in tenants
        ]
        if references:
            admin.request("POST", "/api/v1/namespaces", fresh(namespace), ignore=(409,))
            labels = namespace["metadata"].get("labels") or {}
            admin.request("PATCH", path_of(namespace), {"metadata": {"ownerReferences": references, "labels": labels}})


def tenant_references(namespace: Json) -> list[Json]:
    listed = namespace["metadata"].get("ownerReferences") or []
    return [found for found in listed if found["kind"] == "Tenant" and found["apiVersion"].startswith(f"{GROUP}/")]


def release(manifests: list[Json]) -> Iterator[Json]:
    """The webhooks come last, since they refuse writes until the controller has given them its CA."""
    releases = {_release_of(found) for found in manifests if is_controller(found)}
    for found in manifests:
        metadata = found["metadata"]
        if found["kind"] == "Secret" and (metadata.get("namespace"), at(metadata, "labels", "name")) in releases:
            yield fresh(found)
        elif found["kind"] == "Service" and _release_of(found) in releases:
            yield fresh(found) | {"spec": {"ports": [{"name": "https", "port": 443}]} | (found.get("spec") or {})}
    for found in manifests:
        # From 0.13 the controller makes them, and they are not the release's.
        homes = {at(webhook, "clientConfig", "service", "namespace") for webhook in found.get("webhooks") or []}
        is_registered = at(found, "metadata", "labels", CREATED_BY) and homes & {home for home, _ in releases}
        if found["kind"].endswith("WebhookConfiguration") and (_release_of(found) in releases or is_registered):
            yield fresh(found) | {"webhooks": list(map(_completed, found.get("webhooks") or []))}


def _completed(webhook: Json) -> Json:
    """A snapshot may have left a condition's expression out. The webhook is then asked more often, never less."""
    conditions = [found for found in webhook.get("matchConditions") or [] if found.get("expression")]
    named = [{"name": f"condition-{number}"} | found for number, found in enumerate(conditions)]
    return {"sideEffects": "None", "admissionReviewVersions": ["v1"]} | webhook | {"matchConditions": named}


def write_back(admin: Admin, store: ObjectStore) -> None:
    """Objects that cannot be read, with Capsule down, stay as the world had them."""
    for crd in filter(_is_definition, admin.items(CRDS)):
        api = next(version["name"] for version in crd["spec"]["versions"] if version["storage"])
        store.put(_plain(crd))
        try:
            live = admin.items(f"/apis/{GROUP}/{api}/{crd['spec']['names']['plural']}")
        except ApiError:
            continue
        for former in store.all(GROUP, crd["spec"]["names"]["plural"]):
            store.delete(former)
        for item in live:
            store.put(_plain(item))
    for namespace in filter(tenant_references, admin.items("/api/v1/namespaces")):
        store.put(_plain(namespace))
    for former in store.all("", "secrets"):
        if at(former, "metadata", "labels", "owner") == "helm":
            store.delete(former)
    for secret in admin.items("/api/v1/secrets?labelSelector=owner%3Dhelm"):
        store.put(_plain(secret) | {"data": {"release": _without_values(secret["data"]["release"])}})


def _without_values(data: str) -> str:
    record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(data))))
    kept = {name: record.get(name) for name in ("name", "namespace", "version")}
    kept["info"] = {name: value for name, value in record["info"].items() if name not in {"notes", "description"}}
    kept["chart"] = {"metadata": record["chart"]["metadata"]}
    return base64.b64encode(base64.b64encode(gzip.compress(json.dumps(kept).encode()))).decode()


def _plain(manifest: Json) -> Json:
    manifest["metadata"].pop("managedFields", None)
    return manifest


def _is_definition(manifest: Json) -> bool:
    return bool(manifest["kind"] == "CustomResourceDefinition" and at(manifest, "spec", "group") == GROUP)


def is_controller(manifest: Json) -> bool:
    """By its chart, since the values can change its name."""
    chart = at(manifest, "metadata", "labels", "helm.sh/chart") or ""
    return manifest["kind"] in {"Deployment", "DaemonSet"} and re.match(r"capsule-v?[0-9]", chart) is not None


def _release_of(manifest: Json) -> tuple[str | None, ...]:
    return tuple(
        at(manifest, "metadata", "annotations", f"meta.helm.sh/release-{part}") for part in ("namespace", "name")
    )
