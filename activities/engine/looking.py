"""One look: at the operation in flight, and then at live state, which has the last word."""

from datetime import timedelta

from activities.kit.context import SHOWS_WITHIN, StepContext
from activities.kit.observing import DOUBTED_FOR, ClusterGone
from activities.kit.results import Done, Failed, StepResult, Wait, needs_person
from activities.kit.step import Step
from shared.bugs import describe_bug
from shared.models.failure import BadInput, CutoverError, Failure, NotFound
from shared.store.interface import StoreUnavailable

# Longer than Azure allows a move, its slowest operation.
_POLLED_FOR = timedelta(hours=6)


def look(context: StepContext, step: Step, *, undo: bool) -> StepResult:
    try:
        unreadable = poll(context)
        operation = context.progress.operation_in_flight
        if operation and abs(context.now - operation.at) < SHOWS_WITHIN:
            doubt = f", though Azure does not say so. {unreadable}" if unreadable else ""
            return Wait(f"{operation.change}: in progress{doubt}")
        return _live_state(context, step, undo=undo)
    except ClusterGone as error:
        return Done("The cluster has been deleted, and this change with it") if undo else Failed(error.failure)
    except CutoverError as error:
        return Failed(_doubted(context, error.failure))
    except BadInput as error:
        if isinstance(error.__cause__, NotFound):
            return Failed(_doubted(context, error.__cause__.failure.but(message=str(error))))
        return needs_person("BadInput", str(error))
    except StoreUnavailable:
        raise
    except Exception as error:
        return Failed(describe_bug(error, context.run.id))


def _live_state(context: StepContext, step: Step, *, undo: bool) -> StepResult:
    try:
        result = step.undo(context) if undo else step.look(context)
    except NotFound:
        # Perhaps it is the whole cluster that is missing.
        context.cluster()
        raise
    if undo and isinstance(result, Done) and step.effect == "undoable" and not step.ends_an_outage:
        # That something is not found says little while Azure does not find the cluster either.
        context.cluster_if_there()
    return result


def _doubted(context: StepContext, failure: Failure) -> Failure:
    is_arms = not failure.code.startswith("Kubernetes")
    is_new = context.now - (context.progress.failing_since or context.now) < DOUBTED_FOR
    return failure.but(kind="retry") if failure.status in {403, 404} and is_arms and is_new else failure


def poll(context: StepContext) -> Failure | None:
    """An operation's URL gives Azure's reason for a failure and its time for the end. Nothing depends on it.

    Returns why it could not be read.
    """
    operation, now = context.progress.operation_in_flight, context.now
    if operation and now - operation.at > _POLLED_FOR:
        operation.url = None
    if operation is None or operation.url is None or now < (operation.poll_after or now):
        return None
    try:
        status = context.arm.poll(operation.url)
    except CutoverError as error:
        # The URL lies outside the resource group, and it expires.
        operation.url = operation.url if error.failure.kind == "retry" else None
        operation.poll_after = now + timedelta(seconds=error.failure.retry_after or 0)
        return error.failure
    operation.poll_after = now + timedelta(seconds=status.retry_after or 0)
    if status.finished:
        # It may have ended while the answer was on its way. And Azure's clock is not ours.
        operation.url, now = None, context.now
        is_plausible = status.ended_at and operation.at - SHOWS_WITHIN < status.ended_at < now
        operation.ended_at = status.ended_at if is_plausible else now
    if status.failure:
        operation.failure = status.failure.but(correlation_id=operation.correlation_id)
    return None
