"""For updates that have to follow each other, since the cluster should not be left between them."""

from datetime import timedelta

from activities.kit.checks.sets import ALWAYS, REIMAGE
from activities.kit.context import StepContext
from activities.kit.results import Change, Failed, StepResult
from activities.kit.steps.midway import Midway
from activities.kit.steps.update_cluster import UpdateCluster
from activities.kit.steps.window import no_longer_holds, obstructed

# What these find comes and goes while nodes are replaced, and for so long afterwards.
_PASSING, _SETTLES = {check.id for check in [*ALWAYS, *REIMAGE]}, timedelta(minutes=15)


class ChainedUpdate(UpdateCluster, Midway, frozen=True):
    """Once an undoable update of its plan is sent, none waits for another window unasked."""

    def needs_fresh_checks(self, context: StepContext) -> bool:
        steps = context.run.steps_with_progress()
        return not any(step.in_window and step.effect == "undoable" and done.touched for step, done in steps)

    def window_needed(self, context: StepContext) -> timedelta | None:
        if self.needs_fresh_checks(context):
            return None
        left = [step for step in context.run.rest_of_stage() if step.in_window and step.effect != "none"]
        return timedelta(seconds=sum(step.expected_seconds for step in left))

    def look(self, context: StepContext) -> StepResult:
        result = super().look(context)
        if isinstance(result, Change) and not self.needs_fresh_checks(context):
            what = f"step {self.id}. Resuming sends its update"
            return self.outside_the_window(context, what) or self._newly_blocked(context) or result
        return result

    def _newly_blocked(self, context: StepContext) -> Failed | None:
        """Old checks are no ground for an update that cannot be undone."""
        run = context.run
        if self.effect != "permanent" or context.progress.touched or run.has_fresh_checks(context.now):
            return None
        fresh = context.plan_again(cluster := context.cluster())
        updates = [(step, done) for step, done in run.steps_with_progress() if step.in_window and step.effect != "none"]
        sent = {step.id: done for step, done in updates if done.touched}
        for again in (step for step in fresh.steps if step.id in sent):
            return no_longer_holds(context, cluster, f"what step {again.id} made is gone again")
        is_settling = any(done.ended_at and context.now - done.ended_at < _SETTLES for done in sent.values())
        lasting = [finding for finding in fresh.findings if not (is_settling and finding.check in _PASSING)]
        return obstructed(fresh.model_copy(update={"findings": lasting}))
