"""The wait for a second person."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Done, End, Pause, StepResult, Wait
from activities.kit.step import Step
from shared.models.record import Gate

APPROVAL = "approval"


class Approval(Step, frozen=True):
    kind = APPROVAL
    title = "Wait for a second person to approve this exact plan"
    time_limit = None

    def look(self, context: StepContext) -> StepResult:
        run = context.run
        if (approval := run.approval) and approval.gate == self.id and approval.valid_until > context.now:
            return Done(f"Approved by {approval.by.name}")
        hours = context.services.settings.approval_wait_hours
        run.gate = run.gate or Gate(id=self.id, expires_at=context.now + timedelta(hours=hours))
        run.unanswered = self.id
        if run.gate.expires_at <= context.now:
            return self.unanswered(context, f"Nobody decided within {hours:g} hours.")
        note = f"Waiting for approval until {run.gate.expires_at:%Y-%m-%d %H:%M} UTC"
        return Wait(note, run.gate.expires_at, "awaiting_approval")

    def unanswered(self, context: StepContext, reason: str) -> StepResult:
        return self.pause(context, reason) if context.run.is_past_first_stage else End("expired", reason)

    def pause(self, context: StepContext, reason: str) -> Pause:
        """Moving every pod back is not something to begin because nobody is there."""
        context.run.gate = None
        return Pause(f"{reason} Resume to ask again, or abort to roll back.")
