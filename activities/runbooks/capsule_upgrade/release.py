"""Where Capsule is installed, and its parts as they are now."""

import re

from pydantic import BaseModel

from activities.runbooks.capsule_upgrade.helm.releases import Release, read_release
from shared.kube.admission import Webhook, read_webhooks
from shared.kube.client import Json, Kube
from shared.kube.kinds import OWNERSHIP
from shared.kube.selectors import selects
from shared.models.documents import dig

_CHART_LABEL = "helm.sh/chart"


class Site(BaseModel, frozen=True):
    namespace: str
    release: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.release}"

    def owns(self, item: Json) -> bool:
        return _owner_of(item) == (self.namespace, self.release)

    def read_release(self, kube: Kube) -> Release | None:
        return read_release(kube, self.namespace, self.release)

    def controller(self, kube: Kube) -> "Controller | None":
        listed = kube.list(f"/apis/apps/v1/namespaces/{self.namespace}/deployments")
        found = [item for item in listed if self.owns(item) and _is_capsule(item)]
        return Controller(manifest=found[0]) if len(found) == 1 else None

    def webhooks(self, kube: Kube, controller: "Controller") -> dict[str, Webhook]:
        """Those that the controller answers, whoever has registered them."""
        services = {
            (self.namespace, service["metadata"]["name"])
            for service in kube.list(f"/api/v1/namespaces/{self.namespace}/services")
            # The release may have capsule-proxy too.
            if controller.is_behind(service) or (self.owns(service) and not service.get("spec", {}).get("selector"))
        }
        return {name: webhook for name, webhook in read_webhooks(kube) if service_of(webhook) in services}


class Controller(BaseModel, frozen=True):
    manifest: Json

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])

    @property
    def replicas(self) -> int:
        return int(self.manifest["spec"].get("replicas", 1))

    @property
    def pod_labels(self) -> dict[str, str]:
        return dict(self.manifest["spec"]["template"]["metadata"]["labels"])

    def shortfall(self) -> str | None:
        """Why its rollout is not complete."""
        status = self.manifest.get("status") or {}
        if self.replicas == 0:
            return f"{self.name} is scaled to zero"
        ready, pods = status.get("readyReplicas", 0), status.get("replicas", 0)
        if ready < self.replicas:
            return f"{self.name} has {ready} of {self.replicas} pods ready"
        generation = self.manifest["metadata"].get("generation")
        if status.get("observedGeneration", generation) != generation or pods > status.get("updatedReplicas", pods):
            return f"{self.name} still has pods of an earlier revision"
        return None

    def is_behind(self, service: Json) -> bool:
        selector = service.get("spec", {}).get("selector")
        return bool(selector) and selects({"matchLabels": selector}, self.pod_labels)

    def pods(self, kube: Kube) -> list[str]:
        """Terminating ones too: they still act on what they watch."""
        return [
            pod["metadata"]["name"]
            for pod in kube.list(f"/api/v1/namespaces/{self._namespace}/pods")
            if selects(self.manifest["spec"]["selector"], pod["metadata"].get("labels") or {})
            and dig(pod, "status", "phase") not in {"Succeeded", "Failed"}
        ]

    def scale(self, kube: Kube, replicas: int) -> None:
        # Through Helm, this would replace the user's values, and be kept for the next upgrade.
        path = f"/apis/apps/v1/namespaces/{self._namespace}/deployments/{self.name}/scale"
        kube.patch(path, {"spec": {"replicas": replicas}})

    @property
    def _namespace(self) -> str:
        return str(self.manifest["metadata"]["namespace"])


def find_sites(kube: Kube, namespace: str | None, release: str | None) -> list[Site]:
    if namespace and release:
        return [Site(namespace=namespace, release=release)]
    workloads = [
        item
        for plural in ("deployments", "daemonsets")
        for item in kube.list(f"/apis/apps/v1/{plural}", labelSelector=_CHART_LABEL)
    ]
    return [
        Site(namespace=where, release=name)
        for where, name in dict.fromkeys(_owner_of(item) for item in workloads if _is_capsule(item))
        if where and name and namespace in {None, where} and release in {None, name}
    ]


def service_of(webhook: Webhook) -> tuple[str | None, str | None]:
    service = webhook.client_config.get("service")
    return dig(service, "namespace"), dig(service, "name")


def _owner_of(item: Json) -> tuple[str | None, str | None]:
    namespace, release = (dig(item, "metadata", "annotations", key) for key in OWNERSHIP)
    return namespace, release


def _is_capsule(item: Json) -> bool:
    """And not capsule-proxy, which is often beside it."""
    return re.match(r"capsule-v?[0-9]", dig(item, "metadata", "labels", _CHART_LABEL) or "") is not None
