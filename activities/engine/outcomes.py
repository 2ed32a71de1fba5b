"""What each verdict does to the run's record, and what the orchestration is told."""

from datetime import datetime

from activities.engine.sleeping import record_sleep, sleep_until
from activities.engine.writing import write
from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Done, TooLate
from activities.kit.step import Step, exposure
from shared.models.failure import Failure
from shared.models.run import BEFORE_HOOK, START
from shared.models.turns import Outcome, Turn

_LEFT_IN_FORCE = "HooksLeftInForce"


def sleep(context: StepContext, turn: Turn, until: datetime) -> Outcome:
    context.progress.due_at = until
    return sleep_until(context.transaction, turn, context.now, until)


def say_why_it_waits(context: StepContext, why: str) -> None:
    """The reason can change while the state does not, as when a freeze comes."""
    run = context.run
    if why != run.reason and run.state == "awaiting_window":
        run.reason = why
        context.transaction.note("step", why, step=context.progress.id)
    if (lacks := exposure(run)) and not any(f"{lacks} {why}" in alert.message for alert in run.alerts):
        context.transaction.alert(context.progress.id, f"{lacks} {why}")
    if called := run.called_hooks(BEFORE_HOOK):
        last = max(run.progress(step.id).changed_at or context.now for step in called)
        if not any(alert.code == _LEFT_IN_FORCE and alert.at >= last for alert in run.alerts):
            names = ", ".join(step.change["name"] for step in called)
            told = f"The run waits, and what these hooks have done stays in force until it ends: {names}. {why}"
            context.transaction.alert(context.progress.id, told, _LEFT_IN_FORCE)


def send(context: StepContext, turn: Turn, step: Step, change: Change) -> Outcome:
    context.progress.due_at = context.now + change.look_again_after
    record_sleep(context.run, turn, context.progress.due_at)
    return {"next": "wait", "seconds": write(context, step, change).total_seconds()}


def reroute(context: StepContext) -> Outcome:
    context.progress.due_at = context.now
    context.transaction.unlock_shared()
    context.transaction.commit()
    return {"next": "reroute"}


def finish(context: StepContext, step: Step, done: Done) -> Outcome:
    run, progress = context.run, context.progress
    if run.ending is None or step.effect == "none":
        progress.status = "done"
    elif step.effect == "permanent":
        progress.status = "failed" if any(operation.failure for operation in progress.operations[-1:]) else "skipped"
    else:
        progress.status = "undone"
    if step.kind == START:
        run.recovery = None
    progress.note, progress.ended_at = done.note, context.now
    progress.leftover = done.note if done.leftover else None
    progress.failure = progress.failing_since = progress.advice = None
    progress.forget_urls()
    context.transaction.unlock_shared()
    if run.state != "planning":
        context.transaction.enter(run.going)
    context.transaction.note("step", done.note, step=progress.id)
    context.transaction.commit()
    return {"next": "done"}


def park(context: StepContext, turn: Turn, failure: Failure, advice: str) -> Outcome:
    run, progress = context.run, context.progress
    is_left_down = run.down_since and not run.may_start_cluster
    by_hand = f"The cluster is down. {run.how_to_start}" if is_left_down else failure.by_hand or advice
    if (debt := run.debt()) and "abort" in by_hand.lower():
        by_hand = f"{by_hand.removesuffix(', or abort.').rstrip('.')}. An abort is refused for now: {debt}"
    elif run.ending and by_hand.endswith(", or abort."):
        by_hand = f"{by_hand.removesuffix(', or abort.')}, or undo the step by hand and vouch for it."
    failure = failure.but(message=f"{failure.message} {exposure(run)}".strip())
    run.attention = failure.but(by_hand=by_hand)
    # A permanent step that is being seen to its end is known by this status.
    if not (run.ending and run.plan and run.plan.step(progress.id).effect == "permanent"):
        progress.status = "failed"
    progress.note, progress.failing_since = str(failure), None
    context.transaction.enter("needs_attention", f"Step {progress.id}: {failure}")
    # Whatever a parked run still does, it does at once.
    return sleep(context, turn, context.now)


def rewind(context: StepContext, step: Step, back: Back) -> None:
    """Reopens `back.to`, and the gates and looks from there up to here. Changes and earlier stages stay done."""
    passed_again = back.check_again and step.needs_fresh_checks(context)
    steps_with_progress = context.run.steps_with_progress()
    ids = [planned.id for planned, _ in steps_with_progress]
    earlier_stages = ids[: ids.index(context.run.stage_start)] if context.run.is_past_first_stage else []
    for planned, progress in steps_with_progress[ids.index(back.to) : ids.index(step.id) + 1]:
        is_look = planned.effect == "none" and not progress.vouched_for and planned.id not in earlier_stages
        if planned.id in {back.to, step.id} or (passed_again and is_look):
            progress.status = "pending"
            progress.waiting_since = None
    context.transaction.note("step", f"{back.reason} Back to step {back.to}.", step=step.id)


def cancel_rollback(context: StepContext, too_late: TooLate) -> None:
    run, progress = context.run, context.progress
    run.ending = None
    progress.status = "pending"
    progress.start_afresh()
    if too_late.by_hand:
        run.attention = Failure(code="AbortTooLate", message=too_late.reason, by_hand=too_late.by_hand)
    context.transaction.enter("needs_attention" if too_late.by_hand else "running", too_late.reason)
    context.transaction.alert(progress.id, too_late.reason)
