"""What has to hold before any write, whichever step asks for it."""

from datetime import datetime, timedelta
from enum import Enum, auto

from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Failed, StepResult, Wait, needs_person
from activities.kit.step import Step
from activities.kit.steps.approval import APPROVAL
from activities.kit.steps.freezes import holding_freeze, wait_out
from activities.kit.steps.hooks import back_to_a_lapsed_hook
from activities.kit.steps.window import wait_for_lock
from shared.models.failure import CutoverError, Failure
from shared.models.freeze import Frozen
from shared.models.progress import WINDOW_CLOSED
from shared.models.resource_id import last_segment
from shared.models.run import START
from shared.store.run_transaction import RunTransaction

_SHARED_LOCK_POLL = timedelta(seconds=10)


class Timing(Enum):
    """What a write waits for. The engine acts on it, and a person is told it before they give a command."""

    NOW = auto()
    APPROVAL = auto()
    WINDOW = auto()
    # A person has to say that it may happen outside the window.
    ASKS = auto()


def timing(context: StepContext, step: Step) -> Timing:
    run, now = context.run, context.now
    is_shut_out = _is_guarded(context, step) and not run.fits_window(now)
    if not run.owing():
        return Timing.APPROVAL if not run.is_approved(now) else Timing.WINDOW if is_shut_out else Timing.NOW
    # What is owed is not held up by paperwork. But a step that owes is a disruption, and no repayment.
    if not (is_shut_out and step.owes) or context.progress.may_go_late(now):
        return Timing.NOW
    # Whether an outage that is owed can wait for another window is a person's decision.
    return Timing.WINDOW if _next_opening(context) and not step.downtime else Timing.ASKS


def frozen_out(context: StepContext, step: Step) -> Frozen | None:
    """A freeze holds what would begin a disruption, whoever says "now". It holds no repayment, and no outage."""
    begins = step.needs_fresh_checks(context) or not context.progress.touched
    is_held = (step.in_window or step.effect == "permanent") and begins and not _repays(context, step)
    return holding_freeze(context) if is_held or step.disrupts_anew(context) else None


def _repays(context: StepContext, step: Step) -> bool:
    return context.run.is_in_its_outage or bool(context.run.owing() and not step.owes)


def why_not_write(context: StepContext, step: Step, change: Change) -> StepResult | None:
    """Why the write may not be made now. With no such reason, the transaction holds the cluster's lock.

    Only bringing a cluster back, and the hooks at a run's end, wait for nothing.
    """
    if (step.kind == START and context.run.may_start_cluster) or (step.waits_for_nothing and context.run.was_approved):
        return None
    if context.run.ending is None and (reason := _why_not_go_on(context, step, change)):
        return reason
    return wait_for_lock(context.transaction, context.now) or _wait_for_shared(
        context.transaction, step.shared_resource(), context.now
    )


def _why_not_go_on(context: StepContext, step: Step, change: Change) -> StepResult | None:
    run, now, window = context.run, context.now, context.run.stage_start
    if run.approval is None:
        message = f"Step {step.id} would write, but no stored decision approves this exact plan."
        return Failed(Failure(kind="bug", code="NotApproved", message=message, by_hand="Abort the run."))
    if held := frozen_out(context, step):
        can_go_back = _is_guarded(context, step) and not run.owing()
        return Back(window, str(held), check_again=not change.is_repair) if can_go_back else wait_out(context, held)
    match timing(context, step):
        case Timing.APPROVAL:
            return Back(APPROVAL, "The approval has lapsed.", check_again=not change.is_repair)
        case Timing.WINDOW if run.owing():
            opens = _next_opening(context)
            return Wait(f"The window opens at {opens:%Y-%m-%d %H:%M} UTC", opens, "awaiting_window")
        case Timing.WINDOW:
            return Back(window, "Too little of the window is left.", check_again=not change.is_repair)
        case Timing.ASKS:
            return needs_person(
                WINDOW_CLOSED,
                f"Step {step.id} no longer fits in the window, and waits. {run.debt()}",
                f"Decide whether it may happen now. Resuming does this at once, window or not: {step.summary()}.",
            )
    if not run.has_fresh_checks(now) and _is_guarded(context, step) and not (run.owing() or change.is_repair):
        return Back(window, "The checks are no longer fresh.")
    disrupts = step.effect != "none" if step.in_window else step.effect == "permanent" and not context.progress.touched
    if disrupts and not _repays(context, step) and (back := back_to_a_lapsed_hook(context)):
        return back
    try:
        if not (step.ends_an_outage and run.owing()):
            context.confirm_cluster()
    except CutoverError as error:
        return Failed(error.failure)
    return None


def _is_guarded(context: StepContext, step: Step) -> bool:
    return step.in_window and step.needs_fresh_checks(context)


def _next_opening(context: StepContext) -> datetime | None:
    run = context.run
    span = run.window.next_span(context.now, run.window_needed()) if run.window else None
    return span.opens if span else None


def _wait_for_shared(transaction: RunTransaction, resource: str | None, now: datetime) -> Wait | None:
    if resource and (holder := transaction.lock_shared(resource)):
        return Wait(f"Run {holder} is writing to {last_segment(resource)}", now + _SHARED_LOCK_POLL)
    return None
