"""What runs on the nodes, and how it would take being evicted."""

from activities.kit.check import Findings, blocker, can_be_asked, check, unread, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.kube.budgets import Budget
from shared.kube.health import is_managed_by_aks, is_ready
from shared.kube.nodes import name_of, parked
from shared.models.failure import CutoverError
from shared.models.plan import Finding

_STANDALONE_WARNINGS = 10
# By the API group of a budget's owner.
_OPERATORS = {
    "postgresql.cnpg.io": "set spec.enablePDB to false",
    "kafka.strimzi.io": "raise maxUnavailable in its template.podDisruptionBudget",
    "elasticsearch.k8s.elastic.co": "get it green, or set spec.podDisruptionBudget to {}",
    "acid.zalan.do": "turn enable_pod_disruption_budget off in its operator's configuration",
}


@check("nodes-not-ready", when=can_be_asked)
def nodes_not_ready(snapshot: ClusterSnapshot) -> Findings:
    """A node that is to go is not Ready, or there is no node. If nodes cannot be read, no waiver helps."""
    try:
        nodes = snapshot.nodes
    except CutoverError as error:
        yield unread(snapshot.cluster.name, error.failure).model_copy(update={"waivable": False})
        return
    if not nodes:
        yield blocker(snapshot.cluster.name, "The cluster has no nodes.", "Find out why before changing it.")
    passed_over = snapshot.spared_nodes.union(*(parked(nodes, pool) for pool in snapshot.cluster.agent_pool_profiles))
    for node in nodes:
        if not is_ready(node) and name_of(node) not in passed_over:
            message = "It is not Ready, so its drain may never end."
            yield blocker(f"node {name_of(node)}", message, "Repair or delete it.")


@check("pdb-blocks-drain", when=can_be_asked)
def pdb_blocks_drain(snapshot: ClusterSnapshot) -> Findings:
    """A PodDisruptionBudget allows no eviction of a pod that is to go. With only a stop to do, it is a warning."""
    # Where AKS drains, it refuses the upgrade before any operator could make way.
    making_way = None if snapshot.reimaged_together else getattr(snapshot.parameters, "waived_budgets", None)
    for budget in filter(Budget.blocks_drain, snapshot.pods.budgets.all):
        expected, healthy, required = budget.standing()
        standing = f"{healthy} of {max(expected, healthy)} pods are healthy and it needs {required}"
        name, message = f"PodDisruptionBudget {budget.name}", f"It allows no eviction: {standing}."
        if making_way is None:
            yield _holding_up(snapshot, name, message, _remedy(budget))
        elif budget.name in making_way:
            yield warning(name, message, "The drain waits for it to make way.")
        else:
            fix = f"{_remedy(budget)} If an operator makes way by itself, name the budget in waived_budgets."
            yield _holding_up(snapshot, name, message, fix)
    if not snapshot.evicts_pods:
        yield from _overlaps(snapshot)


@check("pod-under-two-pdbs", when=lambda snapshot: can_be_asked(snapshot) and snapshot.evicts_pods, waivable=False)
def pod_under_two_pdbs(snapshot: ClusterSnapshot) -> Findings:
    """A pod that the run has to evict is under more than one PodDisruptionBudget, so Kubernetes never evicts it."""
    return _overlaps(snapshot)


def _overlaps(snapshot: ClusterSnapshot) -> Findings:
    for budgets, pods in snapshot.pods.overlaps.items():
        yield _holding_up(
            snapshot,
            f"PodDisruptionBudgets {' and '.join(budgets)}",
            f"{pods} pod(s) are under more than one budget, and Kubernetes never evicts those.",
            "Narrow the selectors so that each pod has one budget.",
        )


def _holding_up(snapshot: ClusterSnapshot, name: str, message: str, fix: str) -> Finding:
    if not snapshot.drained_pools:
        return warning(name, f"{message} That slows the stop.", fix)
    effect = "The drain would get stuck." if snapshot.evicts_pods else "AKS would give up after an hour, half done."
    return blocker(name, f"{message} {effect}", fix)


def _remedy(budget: Budget) -> str:
    expected, healthy, _ = budget.standing()
    metadata = budget.manifest["metadata"]
    if healthy < expected and not budget.spares_none:
        return "Get its unready pods ready."
    for owner in metadata.get("ownerReferences") or []:
        how = _OPERATORS.get(
            str(owner.get("apiVersion")).partition("/")[0], "loosen or turn off the budget in its spec"
        )
        return (
            f"An operator keeps this budget, and would undo an edit. For the window, go to its owner, "
            f"{owner.get('kind')} {owner.get('name')}, and {how}."
        )
    if is_managed_by_aks(metadata):
        return (
            "AKS keeps this budget, and would undo an edit. Add a node to the system pool, so that its pods can move."
        )
    if budget.spares_none:
        return "Loosen the budget: no number of replicas would satisfy it."
    return "Add a replica, or loosen the budget."


@check("standalone-pods", when=can_be_asked)
def standalone_pods(snapshot: ClusterSnapshot) -> Findings:
    """A pod that is to go has no owner, so nothing brings it back. It blocks a run that promises a rollback."""
    finding = blocker if snapshot.evicts_pods else warning
    fix = "Put it under a controller, or save its manifest and create it again afterwards."
    # Each is named where a waiver has to cover it.
    names = snapshot.pods.standalone_names[: None if snapshot.evicts_pods else _STANDALONE_WARNINGS]
    for name in names:
        yield finding(f"pod {name}", "It has no owner, so it is deleted for good.", fix)
    if more := snapshot.pods.standalone - len(names):
        yield finding(snapshot.cluster.name, f"{more} more pods have no owner.", fix)
