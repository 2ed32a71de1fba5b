"""One turn of one step: look, then act on the verdict. Every step activity is this."""

from activities.engine import outcomes, recovery, retries
from activities.engine.looking import look
from activities.engine.pending_steps import context_of
from activities.engine.permission import why_not_write
from activities.engine.sleeping import is_stale
from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Done, End, Failed, Pause, StepResult, TooLate, Wait
from activities.kit.step import Step
from activities.runbooks.catalog import STEP_KINDS
from shared.bugs import describe_bug
from shared.models.run import RECOVERY
from shared.models.turns import Outcome, Turn
from shared.services import Services
from shared.store.interface import Conflict, StoreUnavailable
from shared.store.run_transaction import RunTransaction


def take_turn(services: Services, turn: Turn) -> Outcome:
    transaction = services.run_store.transaction(turn["run"])
    if out_of_date := _out_of_date(transaction, turn):
        return out_of_date
    try:
        return _take(_context(services, transaction, turn), turn)
    except (Conflict, StoreUnavailable):
        raise
    except Exception as error:
        # A step that this release cannot load, say. What the turn had changed so far is dropped.
        failure = describe_bug(error, transaction.run.id)
    transaction = services.run_store.transaction(turn["run"])
    if out_of_date := _out_of_date(transaction, turn):
        return out_of_date
    context = _context(services, transaction, turn)
    if transaction.run.is_resting or turn["step"] == RECOVERY:
        return outcomes.sleep(context, turn, context.now + recovery.WATCH_INTERVAL)
    return outcomes.park(context, turn, failure, Step.by_hand)


def _out_of_date(transaction: RunTransaction, turn: Turn) -> Outcome | None:
    run = transaction.run
    if is_stale(run, turn):
        return {"next": "stop"}
    if turn["undo"] != (run.ending is not None):
        return {"next": "reroute"}
    due = [step.id for step in run.next_steps()]
    if turn["step"] not in due:
        return {"next": "done"}
    return None if turn["step"] == due[0] else {"next": "reroute"}


def _context(services: Services, transaction: RunTransaction, turn: Turn) -> StepContext:
    transaction.run.turn, transaction.run.stalled_since = turn["turn"], None
    return context_of(services, transaction, transaction.run.progress(turn["step"]))


def _take(context: StepContext, turn: Turn) -> Outcome:
    run, progress, planned = context.run, context.progress, context.run.next_steps()[0]
    step = STEP_KINDS[planned.kind].model_validate(planned.change)
    if planned.id == RECOVERY:
        return recovery.bring_back(context, turn, step)
    if run.is_resting:
        return recovery.rest(context, turn, step)
    if run.is_frozen:
        # The wait for a freeze is not held against a step whose timeout covers all of its tries.
        progress.waiting_since = None
    progress.status, run.is_frozen = "undoing" if run.ending else "running", False
    progress.started_at = progress.started_at or context.now
    retries.discount_absence(progress, context.now)
    progress.waiting_since = progress.waiting_since or context.now

    result = _decide(context, step)
    if run.is_recovering and not isinstance(result, Done):
        # The look has found the cluster down.
        return outcomes.reroute(context)
    match result:
        case Done():
            return outcomes.finish(context, step, result)
        case Change():
            context.transaction.enter(run.going)
            for other in run.steps:
                other.absent_since = None
            if not (step.ends_an_outage and (progress.touched or run.owing())):
                progress.waiting_since = context.now
            return outcomes.send(context, turn, step, result)
        case Wait(note, until, state):
            context.transaction.enter(state or run.going, note if state else "")
            if state in {"awaiting_window", "awaiting_approval"}:
                outcomes.say_why_it_waits(context, note)
            progress.note = note
            if state in {"awaiting_window", "awaiting_approval"} and (eased := recovery.ease(context, turn)):
                return eased
            return outcomes.sleep(
                context, turn, until or context.now + retries.poll_interval(context, step, planned.expected_seconds)
            )
        case Failed(failure):
            return outcomes.park(context, turn, failure, step.by_hand.format(cluster=context.target))
        case Pause(reason):
            progress.note = reason
            context.transaction.enter("paused", reason)
            return outcomes.sleep(context, turn, context.now)
        case End(state, reason):
            context.transaction.turn_back(state, reason)
        case Back():
            outcomes.rewind(context, step, result)
        case TooLate():
            outcomes.cancel_rollback(context, result)
    return outcomes.reroute(context)


def _decide(context: StepContext, step: Step) -> StepResult:
    """What the step sees, less what the engine's rules forbid."""
    result = look(context, step, undo=context.run.ending is not None)
    if isinstance(result, Wait):
        context.progress.unfinished_at = context.now
    if isinstance(result, Change):
        result = retries.why_not_again(context, result) or why_not_write(context, step, result) or result
    result = retries.judged(context, step, result)
    if isinstance(result, Failed) and context.run.ending is None:
        return step.on_failure(context, result.failure)
    return result
