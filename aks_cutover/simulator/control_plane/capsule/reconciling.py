"""What Capsule's controller writes, by its source: each Tenant's namespaces, its CA and, from 0.13, its webhooks."""

import base64
import copy
from typing import NamedTuple

from aks_cutover.simulator.control_plane.admin import Admin, path_of
from aks_cutover.simulator.control_plane.capsule.world import (
    CONVERTING,
    CRDS,
    CREATED_BY,
    GROUP,
    WEBHOOKS,
    tenant_references,
)
from aks_cutover.simulator.wire import Json, at

_COMPILED_IN = "capsule-webhook-service"
_INJECTION = "cert-manager.io/inject-ca-from"


class Serving(NamedTuple):
    minor: int
    patch: int
    namespace: str
    # The one that its pod mounts. A snapshot's pod has none, so nothing is known of its certificate.
    secret: str

    @property
    def tenant_api(self) -> str:
        return f"{GROUP}/{('v1alpha1', 'v1beta1', 'v1beta2')[min(self.minor, 2)]}"


def configuration(admin: Admin, serving: Serving) -> Json:
    """Its spec, as v1beta2 has it. With none the controller starts on defaults, in which it keeps no certificate."""
    if serving.minor == 0:
        return {"enableTLSReconciler": True}
    listed = admin.items(f"/apis/{GROUP}/{'v1alpha1' if serving.minor == 1 else 'v1beta2'}/capsuleconfigurations")
    found = listed[0] if listed else {}
    if serving.minor == 1:
        flag = at(found, "metadata", "annotations", f"{GROUP}/enable-tls-configuration")
        return {"enableTLSReconciler": flag in {"1", "t", "T", "true", "True", "TRUE"}}
    return dict(found.get("spec") or {})


def _own_secret(admin: Admin, serving: Serving, settings: Json) -> Json | None:
    path = f"/api/v1/namespaces/{serving.namespace}/secrets/{serving.secret}"
    is_own = serving.secret and serving.minor >= 4 and settings.get("enableTLSReconciler")
    return admin.request("GET", path, ignore=(404,)) if is_own else None


def refuses_its_secret(admin: Admin, serving: Serving, settings: Json) -> bool:
    """From 0.13.2 it wants more names than an older certificate has, and cannot issue one without the CA's key."""
    data = at(_own_secret(admin, serving, settings), "data") or {}
    return (serving.minor, serving.patch) >= (13, 2) and "ca.crt" in data and "ca.key" not in data


def fill_secret(admin: Admin, serving: Serving, settings: Json) -> None:
    """With the keys that Capsule writes. Nothing reads their contents."""
    secret = _own_secret(admin, serving, settings)
    if secret and not at(secret, "data", "ca.crt"):
        keys = ["ca.crt", "tls.crt", "tls.key", *(["ca.key"] if serving.minor >= 13 else [])]
        admin.request(
            "PATCH", path_of(secret), {"data": {key: base64.b64encode(key.encode()).decode() for key in keys}}
        )


def certified_names(admin: Admin, serving: Serving, settings: Json) -> set[str] | None:
    """None if they are not known."""
    if not serving.secret:
        return None
    for certificate in _certificates(admin, serving):
        return set(certificate["spec"]["dnsNames"])
    service = (at(settings, "admission", "serviceName") if serving.minor >= 13 else None) or _COMPILED_IN
    return {f"{service}.{serving.namespace}.svc"} if settings.get("enableTLSReconciler") else set()


def _certificates(admin: Admin, serving: Serving) -> list[Json]:
    path = f"/apis/cert-manager.io/v1/namespaces/{serving.namespace}/certificates"
    listed = at(admin.request("GET", path, ignore=(404,)), "items") if serving.secret else None
    return [found for found in listed or [] if found["spec"]["secretName"] == serving.secret]


def hand_out_ca(admin: Admin, serving: Serving, settings: Json, bundle: str) -> None:
    """Also as cert-manager would, to what asks for the CA of the controller's Certificate."""
    is_own = bool(settings.get("enableTLSReconciler"))
    issued = {f"{serving.namespace}/{found['metadata']['name']}" for found in _certificates(admin, serving)}
    definitions = filter(None, (admin.request("GET", f"{CRDS}/{name}", ignore=(404,)) for name in CONVERTING))
    for found in [*(found for path in WEBHOOKS for found in admin.items(path)), *definitions]:
        asked = at(found, "metadata", "annotations", _INJECTION)
        # A snapshot keeps neither CA bundles nor who writes them.
        is_served = is_own or asked in issued or (not serving.secret and bool(settings) and _is_bare(found))
        before, converter = copy.deepcopy(found), at(found, "spec", "conversion", "webhook")
        if converter and is_own and serving.secret and 0 < serving.minor < 13:
            service = {"namespace": serving.namespace, "name": _COMPILED_IN, "path": "/convert", "port": 443}
            converter["clientConfig"]["service"] = service
        for caller in _callers(found) if is_served else []:
            if at(caller, "clientConfig", "service", "namespace") == serving.namespace:
                caller["clientConfig"]["caBundle"] = bundle
        if found != before:
            admin.request("PUT", path_of(found), found, ignore=(404, 409))


def _callers(found: Json) -> list[Json]:
    converter = at(found, "spec", "conversion", "webhook")
    return [converter] if converter else list(found.get("webhooks") or [])


def _is_bare(found: Json) -> bool:
    return not any(at(caller, "clientConfig", "caBundle") for caller in _callers(found))


def register_webhooks(admin: Admin, serving: Serving, settings: Json) -> None:
    for kind in ("Mutating", "Validating") if serving.minor >= 13 else ():
        listed = at(settings, "admission", kind.lower())
        if not at(listed, "webhooks"):
            continue
        metadata = {
            "name": listed["name"],
            "labels": (listed.get("labels") or {}) | {CREATED_BY: "controller"},
            "annotations": listed.get("annotations") or {},
        }
        wanted: Json = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": f"{kind}WebhookConfiguration"}
        wanted |= {"metadata": metadata}
        client = listed["client"]
        webhooks = [
            {name: value for name, value in webhook.items() if name not in {"path", "opts"}}
            | {"clientConfig": client | {"service": client["service"] | {"path": webhook["path"]}}}
            for webhook in listed["webhooks"]
        ]
        # Server-side, so that it changes nothing a second time and leaves the CA bundles.
        apply(admin, wanted | {"webhooks": webhooks}, "capsule")


def apply(admin: Admin, manifest: Json, manager: str) -> bool:
    path = f"{path_of(manifest)}?fieldManager={manager}&force=true"
    return admin.exchange("PATCH", path, manifest, "apply-patch+yaml")[0] < 300


def list_namespaces(admin: Admin, serving: Serving, namespaces: list[Json]) -> None:
    """Before 0.12 only an owner reference in the controller's own API version counts."""
    members: dict[str, set[str]] = {}
    for namespace in (found for found in namespaces if at(found, "status", "phase") == "Active"):
        for reference in tenant_references(namespace):
            if serving.minor >= 12 or reference["apiVersion"] == serving.tenant_api:
                members.setdefault(reference["name"], set()).add(namespace["metadata"]["name"])
    for tenant in admin.items(f"/apis/{serving.tenant_api}/tenants"):
        names, status = sorted(members.get(tenant["metadata"]["name"], ())), tenant.get("status") or {}
        if names != (status.get("namespaces") or []):
            required: Json = {"state": "Active"} | ({"conditions": []} if serving.minor >= 11 else {})
            patch = {"status": required | status | {"namespaces": names, "size": len(names)}}
            # A world's CRD may have no status subresource.
            if admin.request("PATCH", f"{path_of(tenant)}/status", patch, ignore=(404,)) is None:
                admin.request("PATCH", path_of(tenant), patch, ignore=(404,))
