"""The wait for the maintenance window, and the checks once more inside it."""

import zlib
from datetime import datetime, timedelta

from activities.kit.context import StepContext
from activities.kit.portrait import portrait_of
from activities.kit.replanning import drift
from activities.kit.results import Back, Done, End, Failed, StepResult, Wait, needs_person
from activities.kit.step import Step, notices
from activities.kit.steps.approval import APPROVAL
from activities.kit.steps.freezes import last_freeze, wait_out
from activities.kit.steps.update_cluster import while_busy
from shared.arm.cluster import Cluster
from shared.models.failure import Failure
from shared.models.plan import Plan
from shared.models.run import RECHECK
from shared.models.run import WINDOW as WINDOW
from shared.store.run_transaction import RunTransaction

_LOCK_POLL = timedelta(seconds=30)
CHECKS_FAILED = "ChecksFailed"
PLAN_CHANGED = "PlanChanged"
_SPREAD_SECONDS = 20
_NEWS_READ = 1000
_HOLD_POLL = timedelta(minutes=2)


class AwaitWindow(Step, frozen=True):
    kind = WINDOW
    title = "Wait for the maintenance window"
    time_limit = None

    def look(self, context: StepContext) -> StepResult:
        run = context.run
        if run.approval is None or not run.is_approved(context.now):
            return Back(APPROVAL, "The approval has lapsed.")
        if hold := self.hold(context):
            return Wait(hold, context.now + _HOLD_POLL, "awaiting_window")
        if held := context.frozen():
            return wait_out(context, held)
        freeze = last_freeze(context) or ""
        if run.window is None:
            return Done("No window was set")
        span = run.window.next_span(context.now, run.window_needed())
        if span is None:
            return self.out_of_windows(context, f"Too little of the window is left, and there is no other. {freeze}")
        if span.opens <= context.now:
            return Done(f"The window was open, until {span.closes:%Y-%m-%d %H:%M} UTC")
        note = f"The window opens at {span.opens:%Y-%m-%d %H:%M} UTC"
        # A rollout's runs take turns, since their rechecks together are more reads than Azure allows at once.
        turn = timedelta(seconds=zlib.crc32(run.cluster.lower().encode()) % _SPREAD_SECONDS if run.rollout else 0)
        begins = min(span.opens + turn, max(span.opens, span.closes - run.window_needed() - _LOCK_POLL))
        lapses = begins if run.is_past_first_stage else run.approval.valid_until
        return Wait(note, min(begins, lapses), "awaiting_window")

    def hold(self, context: StepContext) -> str | None:
        return _rollout_hold(context)

    def out_of_windows(self, context: StepContext, reason: str) -> StepResult:
        return End("expired", reason.strip())


class Recheck(Step, frozen=True):
    kind = RECHECK
    title = "Run every check again, and make sure that the plan is still the approved one"
    in_window = True
    # The wait is for another run or another operation.
    time_limit = timedelta(hours=12)

    def look(self, context: StepContext) -> StepResult:
        run = context.run
        if not run.fits_window(context.now):
            return Back(run.stage_start, "Too little of the window is left.")
        if waiting := while_busy(cluster := context.cluster()):
            return waiting
        if hold := self.hold(context) or context.frozen():
            return Back(run.stage_start, str(hold))
        # With the lock first, no other run can spoil what the checks have seen.
        if locked := wait_for_lock(context.transaction, context.now):
            return locked
        return self.judge(context, cluster)

    def hold(self, context: StepContext) -> str | None:
        return _rollout_hold(context)

    def judge(self, context: StepContext, cluster: Cluster) -> StepResult:
        run, fresh = context.run, context.plan_again(cluster)
        if failed := obstructed(fresh):
            return failed
        finished = {progress.id for progress in run.steps if progress.status == "done"}
        if difference := drift(context.plan, fresh, finished):
            return no_longer_holds(context, cluster, difference)
        run.checked_at = context.now
        run.before = run.before or portrait_of(cluster, context.now)
        return Done("The checks pass, and the plan is unchanged")


def no_longer_holds(context: StepContext, cluster: Cluster, difference: str) -> Failed:
    return needs_person(
        PLAN_CHANGED,
        " ".join([f"The plan that was approved no longer holds: {difference}.", *notices(context, cluster)]),
        "Put it back and resume, or abort and start a new run for a new approval.",
    )


def obstructed(fresh: Plan) -> Failed | None:
    if not (obstacles := fresh.obstacles()):
        return None
    found = " ".join(f"[{item.check}] {item.object}: {item.message}" for item in obstacles)
    advice = f"{obstacles[0].fix} Then resume, or abort."
    advice += " A waiver needs a new run and a new approval." if obstacles[0].waivable else ""
    failure = Failure(code=CHECKS_FAILED, message=found, by_hand=advice)
    return Failed(failure if fresh.verdict == "blocked" else failure.but(kind="retry"))


def _rollout_hold(context: StepContext) -> str | None:
    """A rollout that is paused or halted keeps back the runs that have only prepared so far."""
    run = context.run
    if run.rollout is None or not run.can_be_kept_back:
        return None
    rollouts = context.services.rollouts
    # The news first: once the rollout has heard an item, its record shows what came of it.
    unheard = [news.run for _, news in rollouts.news(run.rollout, _NEWS_READ) if news.alarming]
    hold = rollouts.rollout(run.rollout).hold() or (f"It has yet to hear from run {unheard[0]}." if unheard else None)
    return hold and f"Kept back by {run.rollout}. {hold}"


def wait_for_lock(transaction: RunTransaction, now: datetime) -> Wait | None:
    holder = transaction.lock()
    return Wait(f"Run {holder} is writing to this cluster", now + _LOCK_POLL) if holder else None
