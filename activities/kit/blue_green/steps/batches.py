"""Moving the pods from blue to green, a batch of nodes at a time."""

from datetime import timedelta

from activities.kit.blue_green.parameters import nodes_in_batch
from activities.kit.blue_green.steps.autoscaler import holding_again, is_released_early, with_the_load
from activities.kit.blue_green.steps.base import PoolStep
from activities.kit.blue_green.steps.blue import reopening
from activities.kit.context import StepContext
from activities.kit.results import Done, Pause, StepResult, Wait
from activities.kit.steps.cordon import cordoning
from activities.kit.steps.drain import Drain
from activities.kit.steps.freezes import while_frozen
from activities.kit.steps.pools import LivePool
from shared.kube import placement
from shared.kube.client import Json, Kube
from shared.kube.health import NODES, is_ready
from shared.kube.nodes import is_cordoned, labels_of, name_of, nodes_of
from shared.kube.placement import VOLUMES
from shared.kube.pods import Pod, read_pods
from shared.text import some_of


class Draining(PoolStep, frozen=True):
    effect = "undoable"

    batch_size: str
    timeout_minutes: int

    def timeout(self, context: StepContext) -> timedelta:
        return timedelta(hours=1, minutes=self.timeout_minutes)

    def undo(self, context: StepContext) -> StepResult:
        # The pods go back when green is emptied.
        return reopening(context, self.blue)

    def drain(self, context: StepContext, *, everything: bool) -> StepResult:
        kube, memo = context.kube(), context.progress.memo
        nodes = list(kube.list(NODES))
        blue = nodes_of(nodes, self.blue)
        if change := cordoning(context, kube, blue):
            return change
        drain = Drain(context, kube, read_pods(kube), timedelta(minutes=self.timeout_minutes))
        # A batch that has begun is finished, unless it has stood still since.
        if drain.was_interrupted and (pause := self.held_back(context)):
            return pause
        while True:
            if drain.nodes and (going := drain.go_on()):
                return going
            drained = {name for progress in context.run.steps for name in progress.memo.get("drained", [])}
            # A pod that tolerates the cordon can land on a node that was emptied before.
            left = [name for name in map(name_of, blue) if name not in drained or drain.on([name])]
            if not left or (memo.get("drained") and not everything):
                return Done(f"Drained {some_of(memo['drained'])}" if memo.get("drained") else f"{self.blue} is empty")
            batch = left[: nodes_in_batch(self.batch_size, len(blue))]
            size = len({*batch, *drained} & set(map(name_of, blue)))
            if waiting := self.held_back(context) or self._making_room(context, kube, nodes, drain.on(batch), size):
                return waiting
            memo["drained"] = sorted({*memo.get("drained", []), *batch})
            drain.begin(batch)

    def held_back(self, context: StepContext) -> Pause | Wait | None:
        return while_frozen(context)

    def while_autoscaling(self, context: StepContext, green: LivePool) -> StepResult | None:
        """The autoscaler would remove the nodes that wait for the batch."""
        return holding_again(context, self, green)

    def _making_room(
        self, context: StepContext, kube: Kube, nodes: list[Json], moving: list[Pod], size: int
    ) -> StepResult | None:
        """Green grows first, so that no pod is evicted with nowhere to go."""
        green = LivePool(context, self.green)
        if green.view.autoscaling and is_released_early(context.run, self):
            return self.while_autoscaling(context, green)
        size = with_the_load(context.run, self, green, size)
        ready = sum(is_ready(node) and not is_cordoned(node) for node in nodes_of(nodes, self.green))
        stranded = _stranded_volume(kube, moving, nodes) if ready >= max(size, green.view.nodes) else None
        if stranded:
            # Azure balances zones as best it can, so one more node may be in the right one.
            if green.view.nodes >= len(nodes_of(nodes, self.blue)):
                return Pause(f"No node that takes pods can attach {stranded}. Add one to {self.green}, and resume.")
            size = green.view.nodes + 1
        size = max(size, green.view.nodes)
        growing = green.updating(
            f"Grow pool {self.green} to {size} node(s)",
            applied=green.view.nodes >= size,
            edit=lambda properties: properties.update(count=size),
        )
        return growing or (Wait(f"{ready} of the {size} nodes of {self.green} are Ready") if ready < size else None)


class DrainBatch(Draining, frozen=True):
    kind = "drain_batch"
    named = "batch-{self.number}"
    in_window = True
    seconds = 420

    number: int
    of: int

    def summary(self) -> str:
        return (
            f"Batch {self.number} of {self.of}: grow {self.green}, then drain nodes of {self.blue} ({self.batch_size})"
        )

    def look(self, context: StepContext) -> StepResult:
        context.report(self.summary(), phase="drain", batch=self.number, batches=self.of, soak_seconds_left=None)
        # The autoscaler may have grown blue since the plan. Batches keep their size, so the last one repeats.
        return self.drain(context, everything=self.number == self.of)

    def window_needed(self, context: StepContext) -> timedelta:
        return timedelta(seconds=self.seconds)

    def held_back(self, context: StepContext) -> Pause | Wait | None:
        return self.outside_the_window(context, f"batch {self.number}. Resuming drains it")


class Sweep(Draining, frozen=True):
    kind = "sweep"
    title = "Drain any node or pod that has come to {self.blue} since"

    def look(self, context: StepContext) -> StepResult:
        context.report(self.summary(), phase="sweep", batch=None, soak_seconds_left=None)
        return self.drain(context, everything=True)

    def while_autoscaling(self, context: StepContext, green: LivePool) -> None:
        """It has its bounds for good, and grows by itself."""


def _stranded_volume(kube: Kube, moving: list[Pod], nodes: list[Json]) -> str | None:
    claims = {claim for pod in moving for claim in pod.claims}
    homes: list[placement.Labels] = [labels_of(node) for node in nodes if is_ready(node) and not is_cordoned(node)]
    for volume in kube.list(VOLUMES) if claims else []:
        if placement.claim_of(volume) in claims and not placement.admits(placement.of_volume(volume), homes):
            return f"volume {name_of(volume)} of {placement.claim_of(volume)}"
    return None
