"""Which nodes a workload or a volume is confined to."""

from collections.abc import Mapping, Sequence

from shared.kube.client import Json
from shared.kube.selectors import selects

Labels = Mapping[str, str]
# Label selectors, of which a node has to match one.
Confinement = list[Json]

VOLUMES = "/api/v1/persistentvolumes"
POOL_LABELS = ("kubernetes.azure.com/agentpool", "agentpool")
HOSTNAME = "kubernetes.io/hostname"
ZONE_LABELS = (
    "topology.kubernetes.io/zone",
    "topology.disk.csi.azure.com/zone",
    "failure-domain.beta.kubernetes.io/zone",
)
_OPERATORS = {"In", "NotIn", "Exists", "DoesNotExist"}


def of_pod(spec: Json) -> Confinement:
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = _terms(affinity.get("requiredDuringSchedulingIgnoredDuringExecution"))
    return [term | {"matchLabels": spec.get("nodeSelector") or {}} for term in terms]


def of_volume(volume: Json) -> Confinement:
    return _terms(((volume.get("spec") or {}).get("nodeAffinity") or {}).get("required"))


def of_storage_class(storage_class: Json) -> Confinement:
    return [
        {"matchExpressions": [rule | {"operator": "In"} for rule in topology.get("matchLabelExpressions") or []]}
        for topology in storage_class.get("allowedTopologies") or [{}]
    ]


def admits(confinement: Confinement, nodes: list[Labels]) -> bool:
    return any(selects(selector, labels) for selector in confinement for labels in nodes)


def tolerates(tolerations: Sequence[Json], taint: str) -> bool:
    """Of a pool's taint, which reads key=value:effect."""
    pair, _, effect = taint.rpartition(":")
    key, _, value = pair.partition("=")
    return effect == "PreferNoSchedule" or any(
        (given.get("key") or key, given.get("effect") or effect) == (key, effect)
        and (given.get("operator") == "Exists" or (given.get("value") or "") == value)
        for given in tolerations
    )


def keys(confinement: Confinement) -> list[str]:
    named = [key for term in confinement for key in term.get("matchLabels") or {}]
    return sorted({*named, *(rule["key"] for term in confinement for rule in term["matchExpressions"])})


def claim_of(volume: Json) -> str:
    reference = (volume.get("spec") or {}).get("claimRef") or {}
    return f"{reference.get('namespace')}/{reference.get('name')}"


def values(confinement: Confinement) -> set[str]:
    return {value for term in confinement for rule in term["matchExpressions"] for value in rule.get("values") or []}


def _terms(selector: Json | None) -> Confinement:
    def rules(term: Json) -> list[Json]:
        # The only field is the node's name.
        return [
            *(term.get("matchExpressions") or []),
            *(rule | {"key": HOSTNAME} for rule in term.get("matchFields") or []),
        ]

    # Gt and Lt compare numbers that a clone has too.
    return [
        {"matchExpressions": [rule for rule in rules(term) if rule["operator"] in _OPERATORS]}
        for term in (selector or {}).get("nodeSelectorTerms") or [{}]
    ]
