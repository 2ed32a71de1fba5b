"""Which requests a cluster's admission webhooks see, by Kubernetes' documented rules, and what that hinders."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from aks_cutover.simulator import workloads
from aks_cutover.simulator.label_selectors import Labels, labels_of, requirements, selects
from aks_cutover.simulator.objects import ObjectStore
from aks_cutover.simulator.wire import Json, at

_WILDCARDS = {"*", "*/*"}
_NEEDED_FOR_A_STOP = {
    "apiservices",
    "certificatesigningrequests",
    "clusterrolebindings",
    "clusterroles",
    "leases",
    "nodes",
    "subjectaccessreviews",
    "tokenrequests",
    "tokenreviews",
}
_NETWORK_PLUGINS = {"antrea-agent", "calico-node", "cilium", "kube-flannel-ds"}
_NAME = "kubernetes.io/metadata.name"
_MANAGED_BY = "kubernetes.azure.com/managedby"
_ADDON = "addonmanager.kubernetes.io/mode"
# Reported: what AKS puts on kube-system, and on the pods there that no webhook can be called without.
_KUBE_SYSTEM = {"control-plane": "true", _MANAGED_BY: "aks", _ADDON: "Reconcile"}
_SYSTEM_PODS = [
    {"metadata": {"namespace": "kube-system", "labels": labels | {_MANAGED_BY: "aks"}}}
    for labels in ({"app": "konnectivity-agent"}, {"k8s-app": "kube-dns"})
]


@dataclass(frozen=True)
class Webhook:
    objects: ObjectStore
    configuration: Json
    body: Json

    @property
    def name(self) -> str:
        return f"{self.configuration['metadata']['name']}/{self.body.get('name')}"

    @property
    def service(self) -> Json:
        """Empty for one that is called by URL."""
        return at(self.body, "clientConfig", "service") or {}

    @property
    def fails_closed(self) -> bool:
        return self.body.get("failurePolicy") != "Ignore"

    @property
    def is_gate(self) -> bool:
        """What it covers cannot be made while the cluster's pods are down."""
        return self.fails_closed and bool(self.service)

    def is_dead(self) -> bool:
        """It refuses all that it covers, whatever becomes of the nodes."""
        return self.is_gate and workloads.is_unserved(
            self.objects, self.service.get("namespace") or "default", self.service.get("name") or ""
        )

    @property
    def is_skippable_injector(self) -> bool:
        return self.configuration["kind"].startswith("Mutating") and bool(self.service) and not self.fails_closed

    def hinders_a_stop(self) -> bool:
        """Documented: the namespaced scope helps only together with a selector of namespaces."""
        selective = requirements(self.body.get("namespaceSelector"))
        for rule in self._rules:
            resources = set(rule.get("resources") or [])
            if rule.get("scope") == "Namespaced":
                too_wide = not selective and resources & _WILDCARDS
            else:
                too_wide = resources & (_WILDCARDS | _NEEDED_FOR_A_STOP)
            if too_wide and self.fails_closed and "*" in (rule.get("apiGroups") or []):
                return True
        return False

    def covers_node(self, labels: Labels) -> bool:
        """Reported: a node registers itself, and is not Ready until the control plane has given it its pod range."""
        askers = {"CREATE": ["system:node:new", "system:nodes"], "UPDATE": _controller("node")}
        return selects(self.body.get("objectSelector"), labels) and any(
            self._sees("nodes", "Cluster", operation) and self._matches(operation, asker, "", labels)
            for operation, asker in askers.items()
        )

    def covers_definitions(self) -> bool:
        """Reported: on Overlay, a start writes the definition of the resource that gives each node its addresses."""
        is_seen = self._sees("customresourcedefinitions", "Cluster", "UPDATE", "apiextensions.k8s.io")
        return (
            is_seen and selects(self.body.get("objectSelector"), {}) and self._matches("UPDATE", ["aksService"], "", {})
        )

    def covers_pod(self, pod: Json) -> bool:
        return self._sees("pods", "Namespaced") and self._selects(pod)

    def covers_evictions(self) -> bool:
        pods = self.objects.all("", "pods")
        return self._sees("pods/eviction", "Namespaced") and (not pods or any(self._selects(pod) for pod in pods))

    def judges_evictions(self) -> bool:
        named = any(
            "pods/eviction" in resources and not resources & _WILDCARDS
            for resources in (set(rule.get("resources") or []) for rule in self._rules)
        )
        return named and self.covers_evictions()

    def locks_itself_out(self) -> bool:
        """Reported: with no pod running, it has to admit the pods without which it cannot be called."""
        if not (self.is_gate and self._sees("pods", "Namespaced")):
            return False
        namespace = self.service.get("namespace") or "default"
        own = workloads.behind(self.objects, namespace, self.service.get("name") or "")
        if not own and not requirements(self.body.get("objectSelector")):
            own = [{"metadata": {"namespace": namespace}}]
        # A namespace that the world leaves out may well have the label that exempts it.
        by_label = any(found["key"] != _NAME for found in requirements(self.body.get("namespaceSelector")))
        if by_label and not self.objects.find("", "namespaces", namespace):
            own = []
        network = [
            {
                "metadata": {
                    "namespace": found["metadata"]["namespace"],
                    "labels": labels_of(at(found, "spec", "template")),
                }
            }
            for found in self.objects.all("apps", "daemonsets")
            if found["metadata"]["name"] in _NETWORK_PLUGINS
        ]
        return any(self._selects(pod) for pod in own + network + _SYSTEM_PODS)

    @property
    def _rules(self) -> list[Json]:
        return self.body.get("rules") or []

    def _matches(self, operation: str, asker: list[str], namespace: str, labels: Labels) -> bool:
        user = {"username": asker[0], "groups": [*asker[1:], "system:authenticated"]}
        request = {"operation": operation, "namespace": namespace, "userInfo": user}
        given = json.dumps({"request": request, "object": {"metadata": {"namespace": namespace, "labels": labels}}})
        return all(_holds(str(found.get("expression")), given) for found in self.body.get("matchConditions") or [])

    def _sees(self, plural: str, scope: str, operation: str = "CREATE", group: str = "") -> bool:
        resource, _, part = plural.partition("/")
        names = {plural, f"{resource}/*", "*/*", f"*/{part}" if part else "*"}
        return any(
            {group, "*"} & set(rule.get("apiGroups") or [])
            and {operation, "*"} & set(rule.get("operations") or ["*"])
            and names & set(rule.get("resources") or [])
            and rule.get("scope") in {None, "*", scope}
            for rule in self._rules
        )

    def _selects(self, pod: Json) -> bool:
        name = pod["metadata"]["namespace"]
        labels = labels_of(self.objects.find("", "namespaces", name)) | {_NAME: name}
        labels = (_KUBE_SYSTEM if name == "kube-system" else {}) | labels
        by_object = selects(self.body.get("objectSelector"), labels_of(pod))
        return (
            by_object
            and selects(self.body.get("namespaceSelector"), labels)
            and self._matches("CREATE", _controller("replicaset"), name, labels_of(pod))
        )


def _controller(name: str) -> list[str]:
    return [
        f"system:serviceaccount:kube-system:{name}-controller",
        "system:serviceaccounts",
        "system:serviceaccounts:kube-system",
    ]


@lru_cache(maxsize=1024)
def _holds(expression: str, variables: str) -> bool:
    """A guess: a condition holds if it asks for more than the simulator knows of a request."""
    from celpy import Environment, adapter, celparser, evaluation

    given = {name: adapter.json_to_cel(value) for name, value in json.loads(variables).items()}
    try:
        return bool(Environment().program(Environment().compile(expression)).evaluate(given))
    except (celparser.CELParseError, evaluation.CELEvalError, RecursionError, TypeError, ValueError):
        return True


def of(objects: ObjectStore) -> list[Webhook]:
    """All but AKS's own, which it is trusted to get out of its own way."""
    return [
        Webhook(objects, configuration, body)
        for kind in ("validating", "mutating")
        for configuration in objects.all("admissionregistration.k8s.io", f"{kind}webhookconfigurations")
        if not _is_aks_own(configuration)
        for body in configuration.get("webhooks") or []
    ]


def _is_aks_own(configuration: Json) -> bool:
    labels = labels_of(configuration)
    named = re.fullmatch(r"aks-node-.+-webhook", configuration["metadata"]["name"])
    return bool(named) or labels.get(_MANAGED_BY) == "aks" or _ADDON in labels
