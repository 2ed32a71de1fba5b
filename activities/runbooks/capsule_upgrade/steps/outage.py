"""The steps during which the controller is down. However one of them ends, it does not leave it so."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Change, End, Failed, StepResult, Wait
from activities.runbooks.capsule_upgrade.release import Controller
from activities.runbooks.capsule_upgrade.steps.base import HopStep, quick_change
from shared.models.failure import Failure

LONGEST_STEP = timedelta(minutes=15)
GOES_ON_AT_ONCE = (
    "Put the cause right and resume, which goes on at once, window, freeze or not, and may take Capsule down again. "
    "docs/capsule-upgrade.md says how to finish by hand."
)


class OutageStep(HopStep, frozen=True):
    """Before the point of no return, a failure rolls the hop back. After it, the run parks and scales up."""

    downtime = True
    ends_an_outage = True
    by_hand = GOES_ON_AT_ONCE

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return not self.scaling_down(context).touched

    def timeout(self, context: StepContext) -> timedelta:
        # Until then it can only be waiting for another run.
        return LONGEST_STEP if self.scaling_down(context).touched else timedelta(hours=12)

    def on_failure(self, context: StepContext, failure: Failure) -> StepResult:
        is_past_return = any(step.change["version"] == self.version for step in context.run.permanent_changes())
        if is_past_return or not self.scaling_down(context).touched:
            return Failed(failure)
        return End("rolled_back", f"Step {self.id} failed before the point of no return. {str(failure).rstrip('.')}.")

    def while_parked(self, context: StepContext) -> Change | None:
        controller = self.site.controller(context.kube()) if context.run.debt() else None
        return self.scaling_up(context, controller) if controller and not controller.replicas else None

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
