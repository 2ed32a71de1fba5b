"""Cordoning blue, and deleting it."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from activities.kit.blue_green.steps.autoscaler import CORDONED, holding_again, is_released_early
from activities.kit.blue_green.steps.base import PoolStep
from activities.kit.blue_green.steps.soak import SoakPool
from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Done, Pause, StepResult
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs, PartStep, Write, Writes
from activities.kit.steps.approval import Approval
from activities.kit.steps.cordon import cordoning, uncordoning
from activities.kit.steps.pools import LivePool
from shared.arm.permissions import Need
from shared.arm.writes import POOLS
from shared.kube.nodes import is_cordoned, name_of, read_pool_nodes
from shared.kube.pods import read_pods
from shared.models.plan import PlannedStep
from shared.models.requests import LeftOutIfEmpty


class CordonBlue(PoolStep, frozen=True):
    kind = "cordon_blue"
    title = "Cordon every node of {self.blue}"
    effect = "undoable"
    in_window = True
    by_hand = "If an admission webhook refuses or reverts the cordon, exempt the nodes from it. Then resume, or abort."

    def window_needed(self, context: StepContext) -> timedelta:
        return timedelta(0)

    def look(self, context: StepContext) -> StepResult:
        context.report(f"Cordoning {self.blue}", phase="cordon blue")
        if change := self._holding(context) or self._cordoning(context):
            # Cordoned nodes leave the load balancer.
            return self.outside_the_window(context, f"the cordon. Resuming cordons {self.blue}") or change
        return Done(f"{self.blue} is cordoned")

    def _cordoning(self, context: StepContext) -> Change | None:
        kube = context.kube()
        change = cordoning(context, kube, read_pool_nodes(kube, self.blue))
        return change and replace(change, remember={CORDONED: True})

    def _holding(self, context: StepContext) -> StepResult | None:
        if not is_released_early(context.run, self):
            return None
        blue = LivePool(context, self.blue)
        return holding_again(context, self, blue) if blue.view.autoscaling else blue.unsettled()

    def undo(self, context: StepContext) -> StepResult:
        return reopening(context, self.blue)


def reopening(context: StepContext, blue: str) -> StepResult:
    kube = context.kube()
    return uncordoning(context, kube, read_pool_nodes(kube, blue)) or Done(f"{blue} takes pods again")


class SecondApproval(Approval, PartStep, frozen=True):
    kind = "second_approval"

    blues: Annotated[tuple[str, ...], LeftOutIfEmpty] = ()

    def summary(self) -> str:
        return f"Wait for approval to delete {', '.join(self.blues) or 'blue'}; a rejection rolls back"

    def unanswered(self, context: StepContext, reason: str) -> StepResult:
        return self.pause(context, reason)


class DeleteBlue(PoolStep, frozen=True):
    kind = "delete_blue"
    title = "Delete {self.blue}"
    effect = "permanent"
    owes = ("delete-blue", "Blue is being deleted, so there is nothing to go back to.")
    by_hand = "Clear the cause and resume, or run `az aks nodepool delete` for it."

    # The last of the parts that stood side by side with this one. They share a soak, and go together.
    last: Annotated[str, LeftOutIfEmpty] = ""

    def planned(self) -> PlannedStep:
        return super().planned().model_copy(update={"owes": self._of_all("delete-blue")})

    def _of_all(self, name: str) -> str:
        return f"{name}-{self.last}" if self.last else name

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield Need(f"{POOLS}/delete", snapshot.cluster.id, "delete pools")

    def writes(self, snapshot: ClusterSnapshot) -> Writes:
        yield Write(f"{snapshot.cluster.id}/agentPools/{self.blue}", "delete")
        yield Write(snapshot.cluster.node_group_id, "delete")

    def look(self, context: StepContext) -> StepResult:
        blue = LivePool(context, self.blue, required=False)
        context.report(f"Deleting {self.blue}", phase="delete blue" if blue.exists else "done")
        if not blue.exists:
            return Done(f"{self.blue} is deleted, and {self.green} has taken its place")
        if unsettled := blue.unsettled():
            return unsettled
        kube = context.kube()
        nodes = read_pool_nodes(kube, self.blue)
        names = set(map(name_of, nodes))
        # Azure's pages disagree on whether a delete drains, so nothing may be left for it to find.
        if not all(map(is_cordoned, nodes)) or any(pod.movable and pod.node in names for pod in read_pods(kube)):
            return Back(self.sibling("sweep"), f"{self.blue} has a new node or pod.")
        # The second approval may have come days after the soak.
        soak = SoakPool.model_validate(context.plan.step(self._of_all("soak-pool")).change)
        if not context.run.owing() and (trouble := soak.trouble(context)):
            said = f"A gate no longer passes: {trouble}."
            # The soak may end in a rollback, which moves every pod.
            if context.run.window and not context.run.window.has_room(context.now, timedelta(0)):
                return Pause(f"{said} Resume when it does, or abort to roll back at once, window or not.")
            return Back(soak.id, said)
        return blue.deleting()
