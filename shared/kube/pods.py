"""What a drain or a stop would meet, counted while the pods stream past so that memory stays flat."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from shared.kube.client import Json, Kube
from shared.kube.health import is_ready, qualified_name
from shared.kube.selectors import selects

BUDGETS = "/apis/policy/v1/poddisruptionbudgets"
PODS = "/api/v1/pods"
_NAMES_KEPT = 20


@dataclass
class Budget:
    """A PodDisruptionBudget, with the live pods that it selects."""

    manifest: Json
    pods: int = 0
    ready: int = 0
    # Those that a drain would evict: not a DaemonSet's, not static, not Pending.
    evicted_ready: int = 0
    evicted_unready: int = 0

    @property
    def name(self) -> str:
        return qualified_name(self.manifest)

    @property
    def spec(self) -> Json:
        return self.manifest.get("spec") or {}

    def standing(self) -> tuple[int, int, int]:
        """Expected, healthy and required pods: the controller's figures while they are current."""
        status = self.manifest.get("status") or {}
        generation = self.manifest["metadata"].get("generation", 0)
        if "disruptionsAllowed" not in status or status.get("observedGeneration", generation) < generation:
            return self.pods, self.ready, self._required(self.pods)
        expected = status.get("expectedPods", self.pods)
        healthy = status.get("currentHealthy", expected)
        if status["disruptionsAllowed"]:
            return expected, healthy, healthy - status["disruptionsAllowed"]
        # The controller also allows nothing when it cannot count, as with pods whose owner has no scale.
        return expected, healthy, max(healthy, status.get("desiredHealthy", self._required(expected)))

    def blocks_drain(self) -> bool:
        expected, healthy, required = self.standing()
        if healthy > required or not (expected or self.pods):
            return False
        if self.pods == 0:
            return healthy > 0 or not self._lets_unready_go(healthy, required)
        return self.evicted_ready > 0 or (self.evicted_unready > 0 and not self._lets_unready_go(healthy, required))

    def _lets_unready_go(self, healthy: int, required: int) -> bool:
        return self.spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow" or healthy >= required > 0

    def _required(self, expected: int) -> int:
        if self.spec.get("maxUnavailable") is not None:
            return max(0, expected - _scaled(self.spec["maxUnavailable"], expected))
        return _scaled(self.spec.get("minAvailable") or 0, expected)


@dataclass
class Census:
    budgets: list[Budget]
    standalone: int = 0
    standalone_names: list[str] = field(default_factory=list)
    # How many pods each group of overlapping budgets shares. The API refuses to evict those at all.
    under_several: Counter[tuple[str, ...]] = field(default_factory=Counter)


def take_census(kube: Kube) -> Census:
    census = Census([Budget(manifest) for manifest in kube.list(BUDGETS)])
    by_namespace = defaultdict(list)
    for budget in census.budgets:
        by_namespace[budget.manifest["metadata"].get("namespace")].append(budget)
    for pod in kube.list(PODS):
        _count(census, pod, by_namespace[pod["metadata"].get("namespace")])
    return census


def _count(census: Census, pod: Json, budgets: list[Budget]) -> None:
    metadata = pod["metadata"]
    phase = (pod.get("status") or {}).get("phase", "Running")
    if phase in {"Succeeded", "Failed"} or metadata.get("deletionTimestamp"):
        return
    owners = {owner.get("kind") for owner in metadata.get("ownerReferences") or []}
    static = "kubernetes.io/config.mirror" in (metadata.get("annotations") or {})
    if not owners and not static:
        census.standalone += 1
        if len(census.standalone_names) < _NAMES_KEPT:
            census.standalone_names.append(qualified_name(pod))
    evicted = not static and "DaemonSet" not in owners and phase != "Pending"
    covering = [budget for budget in budgets if selects(budget.spec.get("selector"), metadata.get("labels") or {})]
    ready = is_ready(pod)
    for budget in covering:
        budget.pods += 1
        budget.ready += ready
        budget.evicted_ready += evicted and ready
        budget.evicted_unready += evicted and not ready
    if evicted and len(covering) > 1:
        census.under_several[tuple(budget.name for budget in covering)] += 1


def _scaled(amount: int | str, total: int) -> int:
    """Kubernetes rounds a percentage up, for both minAvailable and maxUnavailable."""
    text = str(amount)
    return -(-total * int(text[:-1]) // 100) if text.endswith("%") else int(text)
