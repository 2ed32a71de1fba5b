"""Makes one write so that it survives being interrupted anywhere, and follows its operation."""

from contextlib import suppress
from datetime import datetime

from activities.engine.verdicts import Change, Wait
from shared.arm.client import Arm
from shared.models.failure import CutoverError, Failure
from shared.models.run import Operation, Progress
from shared.services import Services
from shared.store.edit import Edit
from shared.store.interface import StoreUnavailable

_MAX_OPERATIONS = 50


def write(services: Services, edit: Edit, progress: Progress, change: Change) -> Failure | None:
    """Intent first, then the call, then its answer. A Conflict on the intent means that no call was made."""
    now = services.clock.now()
    before = progress.model_copy(deep=True)
    progress.writes += 1
    progress.tries = progress.tries + 1 if progress.change == change.summary else 1
    progress.change = progress.note = change.summary
    progress.changed_at = now
    progress.memo |= change.remember
    edit.note("change", change.summary, step=progress.id)
    edit.commit()
    try:
        accepted = change.apply()
    except CutoverError as error:
        failure = error.failure
        services.ledger.change(edit.run.id, lambda later: _record_failure(later, before, now, failure))
        return failure
    operation = None
    if accepted:
        operation = Operation(
            change=change.summary,
            at=now,
            id=accepted.operation_id,
            correlation_id=accepted.correlation_id,
            url=accepted.operation_url,
        )
    # Without this record the step finds out from live state, as it does when an answer is lost.
    with suppress(StoreUnavailable):
        services.ledger.change(edit.run.id, lambda later: _record_operation(later, progress.id, operation))
    return None


def follow(arm: Arm, progress: Progress, now: datetime) -> Wait | None:
    """Polls the operation in flight, if there is one. None once there is none."""
    operation = progress.operation_in_flight
    if operation is None or operation.url is None:
        return None
    try:
        status = arm.poll(operation.url)
    except CutoverError as error:
        if error.failure.kind == "retry":
            raise
        # The URL lies outside the resource group, and it expires. The resource itself still tells.
        operation.url = None
        return None
    if not status.finished:
        return Wait(f"{operation.change}: in progress")
    operation.url = None
    operation.ended_at = min(status.ended_at or now, now)
    if status.failure:
        operation.failure = status.failure.model_copy(update={"correlation_id": operation.correlation_id})
    return None


def _record_operation(edit: Edit, step: str, operation: Operation | None) -> None:
    progress = edit.run.progress(step)
    if operation:
        progress.operations = [*progress.operations, operation][-_MAX_OPERATIONS:]
    progress.failing_since = None


def _record_failure(edit: Edit, before: Progress, at: datetime, failure: Failure) -> None:
    progress = edit.run.progress(before.id)
    edit.note("change", f"{'Refused' if failure.refused else 'Outcome unknown'}. {failure}", step=progress.id)
    if not failure.refused:
        return
    progress.writes -= 1
    # A second delivery of this activity may have made a try of its own meanwhile.
    if progress.changed_at == at:
        progress.tries = before.tries
        progress.change = before.change
        progress.changed_at = before.changed_at
        progress.memo = before.memo
