"""Admission webhooks, and which requests the API server sends to each."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import Field

from shared.arm.views import Named, View
from shared.kube import match_conditions
from shared.kube.client import Json, Kube
from shared.kube.health import is_managed_by_aks
from shared.kube.kinds import WEBHOOK_CONFIGURATIONS
from shared.kube.selectors import selects

_AKS_CONFIGURATIONS = {"aks-node-mutating-webhook", "aks-node-validating-webhook", "aks-webhook-admission-controller"}


@dataclass(frozen=True)
class Request:
    operation: str
    # Such as `pods/eviction`, or `leases.coordination.k8s.io`.
    resource: str
    user: str
    namespace: str = ""
    # None if they are not known.
    labels: Mapping[str, str] | None = field(default_factory=dict)

    @property
    def parts(self) -> tuple[str, str, str]:
        """The group, the resource and the subresource."""
        qualified, _, subresource = self.resource.partition("/")
        resource, _, group = qualified.partition(".")
        return group, resource, subresource


class AdmissionRule(View):
    api_groups: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    operations: frozenset[str] = frozenset({"*"})
    scope: str = "*"

    def covers(self, request: Request) -> bool:
        """`*` is every resource and none of their subresources. `pods/*` is pods and all of theirs."""
        group, resource, subresource = request.parts
        spellings = {f"{name}/{part}".rstrip("/") for name in (resource, "*") for part in (subresource, "*")}
        in_scope = self.scope in {"*", "Namespaced" if request.namespace else "Cluster"}
        is_named = self.api_groups & {"*", group} and self.resources & spellings
        return bool(in_scope and is_named and self.operations & {"*", request.operation})


class ServiceReference(Named):
    namespace: str = ""
    port: int = 443

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Webhook(Named):
    failure_policy: str = "Fail"
    rules: tuple[AdmissionRule, ...] = ()
    client_config: Json = Field(default_factory=dict)
    namespace_selector: Json = Field(default_factory=dict)
    object_selector: Json = Field(default_factory=dict)
    match_conditions: tuple[Json, ...] = ()
    # Of its configuration.
    mutating: bool = False
    managed: bool = False

    @property
    def fails_closed(self) -> bool:
        return self.failure_policy != "Ignore"

    @property
    def service(self) -> ServiceReference | None:
        given = self.client_config.get("service")
        return ServiceReference.of(given) if given else None

    def admits(self, request: Request, namespace_labels: Mapping[str, str]) -> bool | None:
        """Whether it is asked about the request. None if that depends on what is not known."""
        if not any(rule.covers(request) for rule in self.rules):
            return False
        if request.namespace and not selects(self.namespace_selector, namespace_labels):
            return False
        if not selects(self.object_selector, request.labels or {}):
            return False
        answers: list[bool | None] = [None] if request.labels is None and any(self.object_selector.values()) else []
        for condition in self.match_conditions:
            answers.append(match_conditions.holds(condition.get("expression") or "", _variables(request)))
        return False if False in answers else None if None in answers else True


def _variables(request: Request) -> Json:
    group, resource, subresource = request.parts
    match request.user.split(":"):
        case ["system", "node", _]:
            groups = ["system:nodes"]
        case ["system", "serviceaccount", namespace, _]:
            groups = ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
        case ["system", "bootstrap", _]:
            groups = ["system:bootstrappers"]
        case _:
            groups = []
    asked = {
        "operation": request.operation,
        "namespace": request.namespace,
        "resource": {"group": group, "version": "v1", "resource": resource},
        "subResource": subresource,
        "dryRun": False,
        "userInfo": {"username": request.user, "groups": [*groups, "system:authenticated"]},
    }
    metadata = {"namespace": request.namespace, "labels": dict(request.labels or {})}
    return {"request": asked} | ({} if request.labels is None else {"object": {"metadata": metadata}})


def read_webhooks(kube: Kube) -> list[tuple[str, Webhook]]:
    """Each with a name that says where to find it. Its CA bundle is kept, which a world file's is not."""
    return [
        (
            f"{kind.name} {configuration['metadata']['name']}, webhook {webhook.get('name')}",
            Webhook.of(webhook | {"mutating": "Mutating" in kind.name, "managed": _is_of_aks(configuration, webhook)}),
        )
        for kind in WEBHOOK_CONFIGURATIONS
        for configuration in kube.list(f"/apis/{kind.api}/{kind.plural}")
        for webhook in configuration.get("webhooks") or []
    ]


def _is_of_aks(configuration: Json, webhook: Json) -> bool:
    metadata = configuration["metadata"]
    is_named = metadata["name"] in _AKS_CONFIGURATIONS or str(webhook.get("name")).endswith(".azmk8s.io")
    return is_named or is_managed_by_aks(metadata)
