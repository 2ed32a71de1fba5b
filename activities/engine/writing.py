"""Makes one write so that it survives being interrupted anywhere."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from activities.engine.retries import backoff_after
from activities.kit.context import SHOWS_WITHIN, StepContext
from activities.kit.results import Change, Remembered
from activities.kit.step import Step
from shared.arm.client import Accepted, NotSent
from shared.bugs import describe_bug
from shared.models.failure import CutoverError, Failure
from shared.models.progress import Operation, Progress
from shared.models.run import RECOVERY
from shared.store.interface import StoreUnavailable
from shared.store.run_transaction import RunTransaction

_MAX_OPERATIONS = 50
_AT_ONCE = timedelta(0)


def write(context: StepContext, step: Step, change: Change) -> timedelta:
    """Intent first, then the call, then its answer. Returns when to look again, whatever the answer was.

    A Conflict on the intent means that no call was made.
    """
    progress, now = context.progress, context.now
    before = progress.model_copy(deep=True)
    progress.writes += 1
    progress.tries = progress.tries + 1 if progress.change == change.summary else 1
    progress.change = progress.note = change.summary
    progress.changed_at = progress.unfinished_at = progress.unanswered_at = now
    progress.failure, progress.disowned = None, progress.disowned and context.run.ending is not None
    progress.memo |= change.remember
    context.transaction.note("change", change.summary, step=progress.id)
    context.transaction.commit()
    answer = _apply(change, context.run.id)
    if isinstance(answer, Failure):
        # The next look parks the run on a refusal. If it has parked already, that look has no hurry.
        is_repair = context.run.is_resting and not change.paced
        after_a_refusal = change.look_again_after if is_repair else _AT_ONCE
        pause = backoff_after(context, step, answer) if answer.kind == "retry" else after_a_refusal
        _record(context, lambda transaction: _record_failure(transaction, before, now, answer, context.now + pause))
        return pause
    # Without this record the step finds out from live state, as it does when an answer is lost.
    with suppress(StoreUnavailable):
        _record(
            context,
            lambda transaction: _record_success(transaction.run.progress(before.id), before, now, change, answer),
        )
    return change.look_again_after


def _record(context: StepContext, note: Callable[[RunTransaction], None]) -> None:
    """The record has moved on since the intent: a person may have paused, or a second delivery ended a recovery."""

    def if_still_there(transaction: RunTransaction) -> None:
        if context.progress.id != RECOVERY or transaction.run.recovery:
            note(transaction)

    context.services.run_store.change(context.run.id, if_still_there)


def _apply(change: Change, run_id: str) -> Accepted | Remembered | Failure | None:
    try:
        return change.apply()
    except CutoverError as error:
        return error.failure
    except StoreUnavailable:
        raise
    except NotSent as error:
        return describe_bug(error.args[0], run_id).but(refused=True)
    except Exception as error:
        return describe_bug(error, run_id)


def _record_success(
    progress: Progress, before: Progress, at: datetime, change: Change, answer: Accepted | Remembered | None
) -> None:
    if isinstance(answer, Remembered):
        # A second delivery may have got further meanwhile.
        progress.memo |= answer.memo if progress.changed_at == at else {}
    elif answer:
        progress.forget_urls()
        said = {"id": answer.operation_id, "correlation_id": answer.correlation_id, "url": answer.operation_url}
        progress.operations = [*progress.operations, Operation(change=change.summary, at=at, **said)][-_MAX_OPERATIONS:]
    if before.failure:
        # Tries that failed say nothing about whether the write has an effect.
        progress.tries = min(progress.tries, 1)
    progress.failing_since = None


def _record_failure(
    transaction: RunTransaction, before: Progress, at: datetime, failure: Failure, again_at: datetime
) -> None:
    progress = transaction.run.progress(before.id)
    transaction.note("change", f"{'Refused' if failure.refused else 'Outcome unknown'}. {failure}", step=progress.id)
    progress.writes = max(0, progress.writes - failure.refused)
    # A second delivery of this activity may have made a try of its own meanwhile.
    if progress.changed_at != at:
        return
    # An abort that came in between has started the step afresh.
    if progress.tries:
        progress.failure, progress.failing_since, progress.due_at = failure, progress.failing_since or at, again_at
        if transaction.run.sleep:
            transaction.run.sleep.until = again_at
        progress.note = f"Trying again. {failure}" if failure.kind == "retry" else str(failure)
    if before.status != "undoing" and (failure.refused or failure.status is not None):
        # An earlier try may have arrived and not show yet, which would be why this one was turned away.
        is_open = before.unanswered_at is not None and at - before.unanswered_at < SHOWS_WITHIN
        progress.unanswered_at = before.unanswered_at if is_open else None
        progress.disowned = not (is_open or progress.operations)
    if failure.refused:
        progress.tries = min(progress.tries, before.tries) if progress.change == before.change else before.tries
        progress.change, progress.changed_at, progress.memo = before.change, before.changed_at, before.memo
