"""Capsule's CustomResourceDefinitions: as they are, and as a chart wants them in this cluster."""

import copy
from collections.abc import Iterable

from pydantic import BaseModel

from shared.kube.client import Json, Kube
from shared.models.documents import dig

GROUP = "capsule.clastix.io"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
TENANTS = f"tenants.{GROUP}"
CONFIGURATIONS = f"capsuleconfigurations.{GROUP}"
# On a CRD that a run has applied: the digest of the chart's file.
APPLIED = "aks-cutover/applied"
TENANT_RESOURCES = f"tenantresources.{GROUP}"
# The two that have had more than one version.
CONVERTING = (CONFIGURATIONS, TENANTS)
# Those whose objects people write. The controller makes the others' anew.
_LATER = ["globaltenantresources", "resourcepools", "resourcepoolclaims", "tenantowners", "customquotas"]
_LATER += ["globalcustomquotas", "globalresourcequotas"]
AUTHORED = (*CONVERTING, TENANT_RESOURCES, *(f"{plural}.{GROUP}" for plural in _LATER))
_INJECTION = "cert-manager.io/inject-"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Service(BaseModel, frozen=True):
    """The one in front of the controller's webhooks."""

    namespace: str
    name: str
    port: int = 443


def read_crds(kube: Kube, names: Iterable[str] = AUTHORED) -> dict[str, Json]:
    """By name, since a list of all CRDs can be tens of megabytes."""
    if (tenants := kube.find(f"{CRDS}/{TENANTS}")) is None:
        return {}
    return {name: crd for name in names if (crd := tenants if name == TENANTS else kube.find(f"{CRDS}/{name}"))}


def objects_of(crd_name: str, api: str, namespace: str | None = None) -> str:
    """Always an explicit version: discovery is cached, and can hide a conversion that fails."""
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{GROUP}/{api}{scope}/{crd_name.partition('.')[0]}"


def versions(crd: Json) -> list[str]:
    return [version["name"] for version in crd["spec"]["versions"]]


def storage_version(crd: Json) -> str | None:
    return next((version["name"] for version in crd["spec"]["versions"] if version.get("storage")), None)


def schema_of(crd: Json, api: str) -> Json:
    """Of its objects' spec."""
    version: Json = next((found for found in crd["spec"]["versions"] if found["name"] == api), {})
    return dict(version.get("schema", {}).get("openAPIV3Schema", {}).get("properties", {}).get("spec", {}))


def stored_versions(crd: Json) -> list[str]:
    return list((crd.get("status") or {}).get("storedVersions") or [])


def converter_of(crd: Json) -> Json | None:
    """The conversion webhook, if it has one."""
    conversion = crd["spec"].get("conversion") or {}
    return conversion.get("webhook") if conversion.get("strategy") == "Webhook" else None


def wanted(name: str, published: Json, live: dict[str, Json], service: Service) -> Json:
    """The whole spec is replaced. Merged, an old strategy would stay beside the new webhook's settings."""
    present = live.get(name, {}).get("metadata", {})
    spec = copy.deepcopy(published["spec"])
    annotations = (present.get("annotations") or {}) | (published["metadata"].get("annotations") or {})
    annotations.pop(LAST_APPLIED, None)
    if converter := converter_of({"spec": spec}):
        path = dig(converter, "clientConfig", "service", "path") or "/convert"
        converter["clientConfig"] = {"service": service.model_dump() | {"path": path}}
        # One certificate serves every CRD, so one that converts for the first time trusts what Tenants do.
        trusting = [converter_of(live[other]) for other in (name, TENANTS) if other in live]
        if bundle := next(filter(None, (dig(found, "clientConfig", "caBundle") for found in trusting)), None):
            converter["clientConfig"]["caBundle"] = bundle
        of_tenants = live.get(TENANTS, {}).get("metadata", {}).get("annotations") or {}
        annotations = {key: value for key, value in of_tenants.items() if key.startswith(_INJECTION)} | annotations
    metadata = {key: present[key] for key in ("resourceVersion", "finalizers", "ownerReferences") if key in present}
    labels = (present.get("labels") or {}) | (published["metadata"].get("labels") or {})
    return {
        "apiVersion": published.get("apiVersion"),
        "kind": published["kind"],
        "metadata": metadata | {"name": name, "labels": labels, "annotations": annotations},
        "spec": spec,
    }
