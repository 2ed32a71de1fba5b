"""What a run does that waits for nobody: starting a cluster that is down, and a parked step's own repairs."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from activities.engine import outcomes
from activities.engine.looking import look, poll
from activities.engine.retries import backoff_after, poll_interval
from activities.kit.context import StepContext
from activities.kit.results import Change, Done, Failed, Wait
from activities.kit.step import EASED, Step
from activities.kit.steps.window import wait_for_lock
from activities.runbooks.catalog import STEP_KINDS
from shared.models.failure import CutoverError
from shared.models.run import Run
from shared.models.turns import Outcome, Turn

WATCH_INTERVAL = timedelta(minutes=5)
_IDLE = timedelta(hours=24)
_TRIES_TO_EASE = 3


def bring_back(context: StepContext, turn: Turn, start: Step) -> Outcome:
    """The plan's start, out of turn. It needs no window, fresh approval or lock, and leaves the run's state alone."""
    progress = context.progress
    progress.waiting_since = progress.waiting_since or context.now
    result = look(context, start, undo=False)
    match result:
        case _ if context.run.recovery is None:
            return outcomes.reroute(context)
        case Change():
            return outcomes.send(context, turn, start, result)
        case Wait(note, until):
            progress.note, progress.failing_since = note, None
            return outcomes.sleep(
                context, turn, until or context.now + poll_interval(context, start, start.expected_seconds())
            )
        case Failed(failure):
            progress.failing_since = progress.failing_since or context.now
            if context.now - progress.failing_since > WATCH_INTERVAL:
                context.transaction.alert(progress.id, f"The cluster is down, and cannot be looked at: {failure.code}.")
            return outcomes.sleep(context, turn, context.now + backoff_after(context, start, failure))
        case Done(note):
            _recovered(context, note)
    return outcomes.reroute(context)


def rest(context: StepContext, turn: Turn, step: Step) -> Outcome:
    """A paused or parked run sees its operation to the end, so that it can let go of the cluster's lock."""
    poll(context)
    has_begun = context.progress.started_at is not None
    is_watched = (step.ends_an_outage and context.run.debt() is not None) or (step.owes is not None and has_begun)
    try:
        repair = step.while_parked(context) if is_watched else None
    except CutoverError:
        repair = None
    if context.run.is_recovering:
        return outcomes.reroute(context)
    if repair:
        # A tool that undoes the repair would otherwise make a loop.
        return outcomes.send(context, turn, step, replace(repair, look_again_after=WATCH_INTERVAL))
    if eased := ease(context, turn):
        return eased
    is_busy = is_watched or context.progress.operation_in_flight
    return outcomes.sleep(context, turn, context.now + (WATCH_INTERVAL if is_busy else _IDLE))


def due_before_a_long_wait(run: Run) -> Iterator[Step]:
    for planned in run.rest_of_stage():
        if STEP_KINDS.get(planned.kind, Step).eases_a_wait:
            step = STEP_KINDS[planned.kind].model_validate(planned.change).before_a_long_wait(run)
            # Once a wait, so that what a person changes meanwhile stays.
            if step and run.progress(step.id).memo.get(EASED) != _writes_of_others(run, step):
                yield step


def _writes_of_others(run: Run, step: Step) -> int:
    return sum(progress.writes for progress in run.steps if progress.id != step.id)


def ease(context: StepContext, turn: Turn) -> Outcome | None:
    """Takes a later step out of turn, so that the cluster can bear a wait. None if there is nothing to do."""
    for step in due_before_a_long_wait(context.run):
        its_context = replace(context, progress=context.run.progress(step.id))
        result, progress = look(its_context, step, undo=False), its_context.progress
        failure = result.failure if isinstance(result, Failed) else progress.failure
        is_hopeless = (failure and failure.kind != "retry") or (
            isinstance(result, Change) and progress.tries >= _TRIES_TO_EASE
        )
        if isinstance(result, Done) or is_hopeless:
            if not isinstance(result, Done):
                told = f"The run waits, and could not do this: {step.summary()}. {failure or 'It had no effect.'}"
                context.transaction.alert(step.id, told)
            progress.memo[EASED] = _writes_of_others(context.run, step)
            progress.start_afresh()
        elif isinstance(result, Change) and not wait_for_lock(context.transaction, context.now):
            return outcomes.send(its_context, turn, step, replace(result, look_again_after=WATCH_INTERVAL))
        else:
            return outcomes.sleep(context, turn, context.now + WATCH_INTERVAL)
    return None


def _recovered(context: StepContext, note: str) -> None:
    run = context.run
    run.recoveries += context.progress.touched
    # The checks saw other nodes and other pods.
    run.recovery = run.checked_at = None
    context.transaction.note("step", note, step=context.progress.id)
    # A run that parked in its own outage has lost its reason to. If it has another, it parks again.
    if run.state == "needs_attention" and not run.ending and run.is_at_its_outage:
        run.attention = run.progress(run.remaining()[0].id).waiting_since = None
        context.transaction.enter("running", "The cluster is back.")
