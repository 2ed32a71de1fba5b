"""CapsuleConfiguration in its new version. Capsule's converter is no help: it is down, and drops forceTenantPrefix."""

from typing import Any

from activities.runbooks.capsule_upgrade.crds import GROUP, LAST_APPLIED
from activities.runbooks.capsule_upgrade.tenant_settings import PREFIX, forbidden, is_true
from shared.kube.client import Json

_TLS = f"{PREFIX}enable-tls-configuration"
# Each chart has its own webhooks and defaults here, and the old chart's must not be put back over them.
_LEFT_TO_HELM = {"admission", "impersonation"}
# The field, the annotation that stood for it, and its default.
_OVERRIDES = [
    ("TLSSecretName", f"{PREFIX}tls-secret-name", "capsule-tls"),
    *(
        (
            f"{kind}WebhookConfigurationName",
            f"{PREFIX}{kind}-webhook-configuration-name",
            f"capsule-{kind}-webhook-configuration",
        )
        for kind in ("mutating", "validating")
    ),
]


def carried(old: Json, api: str) -> Json:
    """The object to create, with Helm's labels still on it so that the release keeps it."""
    spec = {name: value for name, value in (old.get("spec") or {}).items() if name not in _LEFT_TO_HELM}
    annotations = dict(old["metadata"].get("annotations") or {})
    annotations.pop(LAST_APPLIED, None)
    if old["apiVersion"].endswith("/v1alpha1") and api != "v1alpha1":
        spec["enableTLSReconciler"] = is_true(annotations.pop(_TLS, "false"))
        spec["overrides"] = {name: annotations.pop(key, default) for name, key, default in _OVERRIDES}
        # Once nodeMetadata is there, both of its lists have to be.
        if any((on_nodes := forbidden(annotations, "node")).values()):
            spec["nodeMetadata"] = on_nodes
        annotations = {
            key: value for key, value in annotations.items() if not key.startswith(f"{PREFIX}forbidden-node-")
        }
    metadata = {
        "name": old["metadata"]["name"],
        "labels": old["metadata"].get("labels") or {},
        "annotations": annotations,
    }
    return {"apiVersion": f"{GROUP}/{api}", "kind": "CapsuleConfiguration", "metadata": metadata, "spec": spec}


def lost_settings(wanted: Json, live: Json) -> list[str]:
    spec = live.get("spec") or {}
    return [name for name, value in wanted["spec"].items() if _substance(value) != _substance(spec.get(name))]


def restoring(wanted: Json, live: Json) -> Json:
    return live | {"spec": (live.get("spec") or {}) | wanted["spec"]}


def _substance(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: kept for name, item in value.items() if (kept := _substance(item))} or None
    return value or None
