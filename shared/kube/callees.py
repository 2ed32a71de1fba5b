"""What the API server calls inside the cluster: webhooks and aggregated APIs, and the Services that they are behind."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from shared.kube import kinds
from shared.kube.admission import Request, ServiceReference, Webhook
from shared.kube.census import Question
from shared.kube.client import Json, Kube
from shared.kube.health import qualified_name
from shared.kube.pods import Pod

SYSTEM = "kube-system"
SYSTEM_LABELS = {"kubernetes.azure.com/managedby": "aks"}
# The name in the client certificate with which AKS itself acts.
AKS_USER = "aksService"
_OWN_SERVICE = "default/kubernetes"


@dataclass(frozen=True)
class Callees:
    # By a name that says where to find each. Only those that run in the cluster.
    services_of: dict[str, ServiceReference]
    # All but AKS's own.
    webhooks: dict[str, Webhook]
    # The specs of the Services above. A world file may lack one.
    specs: dict[str, Json]
    namespaces: dict[str, dict[str, str]]

    def admits(self, webhook: Webhook, request: Request) -> bool | None:
        usual = SYSTEM_LABELS | {"control-plane": "true"} if request.namespace == SYSTEM else {}
        labels = self.namespaces.get(request.namespace, usual)
        return webhook.admits(request, {"kubernetes.io/metadata.name": request.namespace} | labels)

    def selector(self, service: ServiceReference) -> dict[str, str] | None:
        return self.specs.get(str(service), {}).get("selector") or None

    def is_missing(self, service: ServiceReference) -> bool:
        """A world written by hand may leave all Services out, and then lacks the API server's own too."""
        return str(service) not in self.specs and _OWN_SERVICE in self.specs

    @cached_property
    def questions(self) -> dict[Hashable, Question]:
        """For a census: the pods behind each Service, and those whose creation or eviction each webhook is asked."""
        asked: dict[Hashable, Question] = {}
        for service in self.services_of.values():
            if selector := self.selector(service):
                asked[str(service)] = partial(_is_behind, service.namespace, selector)
        for name, webhook in self.webhooks.items():
            if webhook.mutating and not webhook.fails_closed and name in self.services_of:
                asked[name, "injects"] = partial(self._injects, name)
            if any(rule.covers(eviction("any")) for rule in webhook.rules):
                asked[name, "evicts"] = partial(self._decides_on, webhook)
        return asked

    def _injects(self, name: str, pod: Pod) -> bool:
        service = self.services_of[name]
        if not pod.owner or pod.namespace in {SYSTEM, service.namespace}:
            return False
        return self.admits(self.webhooks[name], creation(pod.namespace, pod.labels)) is not False

    def _decides_on(self, webhook: Webhook, pod: Pod) -> bool:
        return self.admits(webhook, eviction(pod.namespace)) is not False


def controller(name: str) -> str:
    return f"system:serviceaccount:{SYSTEM}:{name}-controller"


def creation(namespace: str, labels: Mapping[str, str] | None) -> Request:
    return Request("CREATE", "pods", controller("replicaset"), namespace, labels)


def eviction(namespace: str) -> Request:
    """An objectSelector is held against the Eviction, which has none of its pod's labels."""
    return Request("CREATE", "pods/eviction", AKS_USER, namespace)


def read_callees(kube: Kube, webhooks: list[tuple[str, Webhook]]) -> Callees:
    services = {name: service for name, webhook in webhooks if (service := webhook.service)}
    for api in kinds.API_SERVICE.read(kube):
        if given := (api.get("spec") or {}).get("service"):
            services[f"APIService {qualified_name(api)}"] = ServiceReference.of(given)
    wanted, own = set(map(str, services.values())), {name: hook for name, hook in webhooks if not hook.managed}
    listed, wanted = kinds.SERVICE.read(kube) if wanted else (), wanted | {_OWN_SERVICE}
    specs = {qualified_name(item): item.get("spec") or {} for item in listed if qualified_name(item) in wanted}
    namespaces = kinds.NAMESPACE.read(kube) if own else ()
    return Callees(
        {name: found for name, found in services.items() if specs.get(str(found), {}).get("type") != "ExternalName"},
        own,
        specs,
        {qualified_name(item): item["metadata"].get("labels") or {} for item in namespaces},
    )


def _is_behind(namespace: str, selector: dict[str, str], pod: Pod) -> bool:
    return pod.namespace == namespace and selector.items() <= pod.labels.items()
