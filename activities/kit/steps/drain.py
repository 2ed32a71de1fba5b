"""Empties a batch of nodes, and waits until what was on them is Ready elsewhere. Both directions use it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from activities.kit.context import StepContext
from activities.kit.results import Change, End, Pause, StepResult, Wait
from activities.kit.steps.baseline import BASELINE, workload_shortfalls
from activities.kit.steps.evictions import evict, evictable
from shared.kube.budgets import BUDGETS, Budgets
from shared.kube.client import Kube
from shared.kube.health import Health, read_health
from shared.kube.pods import Pod
from shared.text import some_of

_QUICKEST, _SLOWEST = timedelta(seconds=0.5), timedelta(seconds=20)


@dataclass(frozen=True)
class Drain:
    """Its progress is in the step's memo, under `batch`."""

    context: StepContext
    kube: Kube
    pods: list[Pod]
    timeout: timedelta

    @property
    def nodes(self) -> list[str]:
        """The batch under way, if there is one."""
        return list(self.context.progress.memo.get("batch", {}).get("nodes", []))

    @property
    def was_interrupted(self) -> bool:
        progress = self.context.progress
        began = datetime.fromisoformat(progress.memo["batch"]["since"]) if self.nodes else None
        return bool(began and progress.resumed_at and progress.resumed_at > began)

    def on(self, nodes: list[str]) -> list[Pod]:
        return [pod for pod in self.pods if pod.movable and pod.node in nodes]

    def begin(self, nodes: list[str]) -> None:
        moving = self.on(nodes)
        ready = self._ready_by_owner()
        self.context.progress.memo["batch"] = {
            "nodes": nodes,
            "since": self.context.now.isoformat(),
            "left": len(moving),
            "ready": {pod.owner: ready[pod.owner] for pod in moving if pod.owner},
        }

    def go_on(self) -> StepResult | None:
        """None when the batch is finished."""
        context, batch = self.context, self.context.progress.memo["batch"]
        left = self.on(self.nodes)
        moved = context.run.figures.get("pods_moved", 0) + max(0, batch["left"] - len(left))
        batch["left"] = len(left)
        context.report(f"Draining {some_of(self.nodes)}", pods_moved=moved)
        missing = self._missing_replacements(batch["ready"])
        if not left and not missing:
            del context.progress.memo["batch"]
            return None
        budgets = Budgets(self.kube.list(BUDGETS))
        since = max(datetime.fromisoformat(batch["since"]), context.progress.resumed_at or context.run.created_at)
        if context.now - since > self.timeout:
            return self._stuck(left, missing, budgets)
        if going := list(evictable(budgets, left)):
            others = ", and others as their budgets allow" if len(going) < len(left) else ""
            summary = f"Evict {some_of([pod.name for pod in going])}{others}"
            # By the end of a round, the first pods' replacements may have made room for the next.
            return Change(summary, lambda: evict(self.kube, going, left), look_again_after=timedelta(seconds=0.05))
        quiet = context.now - max(context.progress.changed_at or since, since)
        note = _holding(left[0], budgets) if left else f"Waiting for the replacements of {some_of(missing)}"
        return Wait(note, context.now + min(max(quiet / 4, _QUICKEST), _SLOWEST))

    def _ready_by_owner(self) -> Counter[str]:
        return Counter(pod.owner for pod in self.pods if pod.ready and not pod.leaving)

    def _missing_replacements(self, ready_before: dict[str, int]) -> list[str]:
        ready = self._ready_by_owner()
        short = [owner for owner, count in ready_before.items() if ready[owner] < count]
        if not short or any(pod.owner in short and (pod.leaving or not pod.ready) for pod in self.pods):
            return short
        # Nothing is on its way. The owner has shrunk or finished, unless its workload says that it wants more.
        return short if any(workload_shortfalls(self.context.kept(BASELINE, Health), read_health(self.kube))) else []

    def _stuck(self, left: list[Pod], missing: list[str], budgets: Budgets) -> StepResult:
        minutes = self.timeout // timedelta(minutes=1)
        unwell = [
            pod.name for pod in self.pods if pod.owner in missing and not pod.ready and pod.node not in self.nodes
        ]
        if unwell or not left:
            reason = f"{some_of(unwell or missing)} did not become Ready within {minutes} minutes of the move."
            has_no_way_back = self.context.run.ending or self.context.run.owing()
            return Pause(reason) if has_no_way_back else End("rolled_back", f"The readiness gate failed: {reason}")
        return Pause(f"The drain is stuck after {minutes} minutes. {_holding(left[0], budgets)}. Make way, and resume.")


def _holding(pod: Pod, budgets: Budgets) -> str:
    if pod.leaving:
        return f"Pod {pod.name} on {pod.node} is still terminating"
    names = [budget.name for budget in budgets.over(pod)]
    cause = f"PodDisruptionBudget {' and '.join(names)}" if names else "something that refuses its eviction"
    return f"Pod {pod.name} on {pod.node} is held by {cause}"
