"""What the engine has to know of the steps during which the controller is down."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Change, End, Failed, StepResult, Wait
from activities.runbooks.capsule_upgrade import proofs
from activities.runbooks.capsule_upgrade.release import Controller
from activities.runbooks.capsule_upgrade.steps.base import HopStep, quick_change
from shared.models.failure import Failure

GOES_ON_AT_ONCE = (
    "Put the cause right and resume, which goes on at once, window or not, and may take Capsule down again. "
    "A freeze holds it only if Capsule answers meanwhile. docs/capsule-upgrade.md says how to finish by hand."
)
_ANSWERS = "capsule_answers"


class OutageStep(HopStep, frozen=True):
    downtime = True
    ends_an_outage = True
    time_limit = timedelta(minutes=15)
    by_hand = GOES_ON_AT_ONCE

    def look(self, context: StepContext) -> StepResult:
        self._note_whether_it_answers(context)
        return self.advance(context)

    def advance(self, context: StepContext) -> StepResult:
        raise NotImplementedError

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return not self.scaling_down(context).touched

    def disrupts_anew(self, context: StepContext) -> bool:
        return bool(context.progress.memo.get(_ANSWERS))

    def on_failure(self, context: StepContext, failure: Failure) -> StepResult:
        if self.sibling("scale-down") not in {step.id for step in context.run.undoable()}:
            return Failed(failure)
        return End("rolled_back", f"Step {self.id} failed before the point of no return. {str(failure).rstrip('.')}.")

    def while_parked(self, context: StepContext) -> Change | None:
        controller = self.site.controller(context.kube()) if context.run.debt() else None
        if controller and not controller.replicas:
            context.progress.memo.pop(_ANSWERS, None)
            return self.scaling_up(context, controller)
        self._note_whether_it_answers(context)
        return None

    def _note_whether_it_answers(self, context: StepContext) -> None:
        """In the record, from which a person is told what a resume does. Only a freeze makes it worth the asking."""
        memo = context.progress.memo
        if self.scaling_down(context).status == "done" and (memo.get(_ANSWERS) or context.frozen(at_once=True)):
            memo[_ANSWERS] = proofs.shortfall(context.kube(), self.site) is None

    def scaling_up(self, context: StepContext, controller: Controller) -> Change:
        replicas = self.scaling_down(context).memo.get("replicas", 1)
        summary = f"Scale {controller.name} back to {replicas}"
        return quick_change(summary, lambda: controller.scale(context.kube(), replicas))

    def stopping(self, context: StepContext) -> Change | Wait | None:
        """What is left until the controller is down. A run that has parked has scaled it up again."""
        kube = context.kube()
        controller = self.site.controller(kube)
        if controller and controller.replicas:
            return quick_change(f"Scale {controller.name} to 0", lambda: controller.scale(kube, 0))
        if pods := controller and controller.pods(kube):
            return Wait(f"Pods of the controller are still there: {', '.join(pods)}")
        return None
