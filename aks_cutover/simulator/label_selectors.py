"""Kubernetes' selectors over labels and nodes, as documented."""

from aks_cutover.simulator.node_labels import HOSTNAME
from aks_cutover.simulator.wire import Json, at

Labels = dict[str, str]


def labels_of(manifest: Json | None) -> Labels:
    return at(manifest, "metadata", "labels") or {}


def requirements(selector: Json | None) -> list[Json]:
    exact = (at(selector, "matchLabels") or {}).items()
    listed: list[Json] = at(selector, "matchExpressions") or []
    return [{"key": key, "operator": "In", "values": [value]} for key, value in exact] + listed


def selects(selector: Json | None, labels: Labels) -> bool:
    return meets(requirements(selector), labels)


def meets(wanted: list[Json], labels: Labels) -> bool:
    return all(_holds(requirement, labels.get(requirement["key"])) for requirement in wanted)


def node_terms(spec: Json) -> list[list[Json]]:
    """What a pod spec asks of a node. It is enough that one term is met."""
    always = requirements({"matchLabels": spec.get("nodeSelector")})
    affinity = at(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return [always + term for term in terms_of(affinity)] or [always]


def terms_of(node_selector: Json | None) -> list[list[Json]]:
    """A node's name is the only field that can be selected, and on AKS it is the host name."""
    return [
        requirements(term) + [field | {"key": HOSTNAME} for field in term.get("matchFields") or []]
        for term in at(node_selector, "nodeSelectorTerms") or []
    ]


def _holds(requirement: Json, value: str | None) -> bool:
    values = requirement.get("values") or []
    match requirement.get("operator"):
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator if value is not None and value.isdigit():
            return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    return value is not None
