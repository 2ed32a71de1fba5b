"""How long trouble is waited out, and how soon a step tries again. Brief trouble never parks a run."""

from datetime import datetime, timedelta

from activities.kit.context import StepContext
from activities.kit.results import Change, Failed, StepResult, Wait, needs_person
from activities.kit.step import Step
from shared.models.failure import Failure
from shared.models.progress import Progress
from shared.models.run import RECOVERY

# Longer than the hour that a new grant can take to come into force.
RETRY_FOR = timedelta(minutes=90)
# With their backoff, this many take a quarter of an hour.
_MAX_TRIES = 8
_LONGEST_BACKOFF = timedelta(minutes=5)
# After this, a parked run's repair backs off like any other write.
_HURRIED_FOR = timedelta(minutes=30)


def discount_absence(progress: Progress, now: datetime) -> None:
    """Time in which the step could not look, because the app was away or busy elsewhere, is not held against it."""
    late = now - (progress.due_at or now)
    if late > timedelta(minutes=1):
        progress.waiting_since = progress.waiting_since and min(now, progress.waiting_since + late)
        progress.failing_since = progress.failing_since and min(now, progress.failing_since + late)


def why_not_again(context: StepContext, change: Change) -> Failed | Wait | None:
    """What the step's last write has to say about its next."""
    progress = context.progress
    is_repeat = change.summary == progress.change
    failure = progress.failure or (context.failure if is_repeat else None)
    if change.paced:
        return None
    if failure and (failure.kind != "retry" or _has_lasted(context)):
        return Failed(failure)
    if progress.failure or not is_repeat or progress.tries < 2:
        return None
    backoff = min(timedelta(seconds=5 * 2 ** min(progress.tries - 1, 10)), _LONGEST_BACKOFF)
    if context.now < (until := (progress.changed_at or context.now) + backoff):
        return Wait(f"{change.summary}: no effect so far. Trying again at {until:%H:%M:%S} UTC", until)
    if progress.tries < _MAX_TRIES:
        return None
    if failure:
        return Failed(failure.but(kind="person"))
    return needs_person("NoEffect", f"{change.summary}: sent {_MAX_TRIES} times without effect.")


def judged(context: StepContext, step: Step, result: StepResult) -> StepResult:
    """The verdict with the deadlines applied. A Failed that comes out of this is final."""
    progress, now = context.progress, context.now
    if isinstance(result, Wait):
        _trouble_is_over(progress, now)
        if result.state:
            progress.waiting_since = now
    waited, timeout = now - (progress.waiting_since or now), step.timeout(context)
    is_passing = isinstance(result, Failed) and result.failure.kind == "retry"
    is_timed = isinstance(result, Wait) or (step.ends_an_outage and (is_passing or isinstance(result, Change)))
    if is_timed and timeout is not None and waited > timeout:
        last = result.note if isinstance(result, Wait) else progress.note
        return needs_person("TimedOut", f"Not finished after {_minutes(waited)}. {last}")
    if not (isinstance(result, Failed) and is_passing):
        return result
    failure, progress.failing_since = result.failure, progress.failing_since or now
    # Nothing will start a cluster that the plan has no start for.
    if _has_lasted(context) or (context.run.down_since and not context.run.may_start_cluster):
        message = f"{failure.message} (tried for {_minutes(now - progress.failing_since)})"
        return Failed(failure.but(message=message))
    return Wait(f"Trying again. {failure}", now + backoff_after(context, step, failure))


def backoff_after(context: StepContext, step: Step, failure: Failure) -> timedelta:
    progress, now = context.progress, context.now
    failing_for = now - (progress.failing_since or now)
    is_stale_repair = context.run.is_resting and progress.id != RECOVERY and failing_for > _HURRIED_FOR
    # When Azure says how long to stay away, a long backoff on top would only use up the window.
    is_hurried = (failure.retry_after or step.ends_an_outage) and not is_stale_repair
    longest = timedelta(seconds=30) if is_hurried else _LONGEST_BACKOFF
    pause = max(timedelta(seconds=failure.retry_after or 5), min(longest, failing_for / 2))
    timeout = step.timeout(context) if step.ends_an_outage else None
    left = timeout - (now - (progress.waiting_since or now)) if timeout else timedelta(0)
    # An outage is given up on time, however long Azure asks for.
    return min(pause, left + timedelta(seconds=5)) if left > timedelta(0) else pause


def poll_interval(context: StepContext, step: Step, expected_seconds: int) -> timedelta:
    """Each look is billed, so a step known to be long gets few. Never slow near its end, as the window is running."""
    waited = (context.now - (context.progress.waiting_since or context.now)).total_seconds()
    # A step that is far over its time is usually waiting for a person, whose work it still sees within a minute.
    overdue = 0 if step.downtime or step.ends_an_outage else waited - max(expected_seconds, 600)
    usual = timedelta(seconds=max(min(30, max(5, waited / 4, expected_seconds / 8)), min(60, overdue / 8)))
    halfway = timedelta(seconds=(expected_seconds - waited) / 2 if context.progress.operation_in_flight else 0)
    return max(usual, min(halfway, step.longest_poll))


def _trouble_is_over(progress: Progress, now: datetime) -> None:
    if progress.failing_since and progress.waiting_since:
        progress.waiting_since = min(now, progress.waiting_since + (now - progress.failing_since))
    progress.failing_since = None
    if progress.failure and progress.failure.kind == "retry":
        progress.failure = None


def _has_lasted(context: StepContext) -> bool:
    return context.now - (context.progress.failing_since or context.now) > RETRY_FOR


def _minutes(span: timedelta) -> str:
    return f"{span // timedelta(minutes=1)} minutes"
