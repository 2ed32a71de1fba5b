"""Proves a result: Azure's state, and the cluster against its baseline."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import ClassVar

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, Wait, needs_person
from activities.kit.step import KINDS, Needs, Step
from activities.kit.steps.baseline import BASELINE, describe, served_before, shortfalls
from activities.kit.steps.update_cluster import UpdateCluster, while_busy
from shared.arm.cluster import Cluster
from shared.kube.health import Health, read_health
from shared.kube.kubelets import READ_LOGS, out_of_reach
from shared.kube.serving import read_serving
from shared.text import some_of


class Verification(Step, frozen=True):
    in_window = True
    can_be_done_by_hand = True
    by_hand = "Look at what is named above. Resume verifies again; resume with done_by_hand accepts things as they are."
    seconds = 120
    time_limit = timedelta(minutes=30)


class VerifyCluster(Verification, frozen=True):
    """Every update of the plan still shows, and the nodes, workloads and Services are as well as they were before."""

    kind = "verify_cluster"
    title = "Verify Azure's state, and nodes and workloads against the baseline"
    needs_baseline = True
    # What holds when `wrong_in_azure` finds nothing.
    proven: ClassVar[str] = "Azure shows the change"
    # What the change itself takes away, by kind and name.
    may_go: ClassVar[re.Pattern[str] | None] = None

    def rights(self, snapshot: object) -> Needs:
        yield READ_LOGS

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        if waiting := while_busy(cluster):
            return waiting
        unwell = [] if cluster.healthy else [f"the cluster is {cluster.condition}"]
        if wrong := [*unwell, *self.wrong_in_azure(context, cluster)]:
            return needs_person("VerificationFailed", f"In Azure, {'; '.join(wrong)}.")
        if pending := list(self.wrong_in_the_cluster(context, cluster)):
            return Wait(f"Not yet as Azure shows it: {some_of(pending, 10, '; ')}")
        health, served = read_health(context.kube()), served_before(context)
        short = self._unexpected(shortfalls(context.kept(BASELINE, Health), health, cluster))
        # These read every pod, and are not worth it while workloads are still on their way.
        if served and not short:
            now = read_serving(context.kube())
            short = self._unexpected([*out_of_reach(context.kube()), *now.losses(served), *now.shortfalls(served)])
        if short:
            return Wait(f"Short of the baseline: {some_of(short, 10, '; ')}")
        more = ", with their Services and volumes, and kubelets answer" if served else ""
        return Done(f"Verified: {self.proven}, and {describe(health)} are back{more}")

    def _unexpected(self, shortfalls: Iterable[str]) -> list[str]:
        return [said for said in shortfalls if not (self.may_go and self.may_go.match(said))]

    def wrong_in_the_cluster(self, context: StepContext, cluster: Cluster) -> Iterator[str]:
        """What the Nodes or the pods do not show of the change. It is waited for."""
        yield from ()

    def wrong_in_azure(self, context: StepContext, cluster: Cluster) -> Iterator[str]:
        for planned in context.plan.steps:
            step = KINDS[planned.kind].model_validate(planned.change)
            if isinstance(step, UpdateCluster) and not step.is_applied(cluster):
                yield f"the change of step {step.id} is gone"
