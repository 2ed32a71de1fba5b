"""The site's hooks, as steps. A plan names each and has its fingerprint, and the run keeps the hook itself."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import Self

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Done, Failed, Remembered, StepResult, Wait, left
from activities.kit.step import KINDS, Step
from shared.hook_calls import HOOK_FAILED, HookCall, Reply
from shared.models.failure import CutoverError, Failure
from shared.models.hook import Hook, When
from shared.models.plan import PlannedStep
from shared.models.run import AFTER_HOOK, APPLY_HOOK, BEFORE_HOOK, FINALLY_HOOK, WINDOW

_SOONEST, _LATEST = timedelta(seconds=5), timedelta(seconds=60)
_MARGIN = timedelta(hours=1)


class _Call(BaseModel):
    """A step's memo. Tries of one call have the same Idempotency-Key and the same body."""

    number: int = 0
    began: datetime | None = None
    location: str | None = None
    poll_at: datetime | None = None
    done_at: datetime | None = None


class CallHook(Step, frozen=True):
    named = "hook-{self.name}"
    title = "Call the hook {self.name} at {self.host}"
    # It keeps a deadline of its own.
    time_limit = None
    can_be_done_by_hand = True
    by_hand = "Put the cause right and resume, which calls it again. Resume with done_by_hand to go on without it."

    name: str
    host: str
    fingerprint: str
    timeout_minutes: int

    @classmethod
    def of(cls, hook: Hook) -> Self:
        return cls(name=hook.name, host=hook.host, fingerprint=hook.fingerprint(), timeout_minutes=hook.timeout_minutes)

    def look(self, context: StepContext) -> StepResult:
        if waiting := _while_down(context):
            return waiting
        progress, call = context.progress, self._call_due(context)
        progress.memo = call.model_dump(mode="json")
        if call.done_at:
            return Done(f"Hook {self.name} is done")
        if self._request(context, call).is_passed_over(call.location or ""):
            return Done(f"Hook {self.name} is passed over: on a simulated world only loopback addresses are called")
        if call.location:
            return self._poll(context, call, call.location)
        if failure := progress.failure:
            if failure.kind != "retry":
                return Failed(failure)
            if progress.changed_at and progress.changed_at >= self._deadline(context, call):
                return self._timed_out(context, failure.message)
        # The clock starts with the first try, and not while the engine holds that back.
        call.began = call.began or context.now
        began = call.model_dump(mode="json", include={"began"})
        return Change(f"Call hook {self.name}", lambda: self._send(context, call), began, timedelta(0), paced=True)

    def undo(self, context: StepContext) -> StepResult:
        """Nothing undoes a hook. What it has set going is seen to its end, so that `finally` comes after it."""
        call = _Call.model_validate(context.progress.memo)
        result = (_while_down(context) or self._poll(context, call, call.location)) if call.location else None
        return result if isinstance(result, Wait) else Done(f"Hook {self.name} was called before the run turned back")

    def is_due_again(self, context: StepContext, call: _Call) -> bool:
        """Whether an earlier call no longer counts, so that a new one is made."""
        return False

    def holds_until(self, context: StepContext, began: datetime) -> datetime:
        ahead = dropwhile(lambda step: step.id != self.id, context.plan.steps)
        return began + timedelta(seconds=sum(step.expected_seconds for step in ahead)) + _MARGIN

    def _call_due(self, context: StepContext) -> _Call:
        call = _Call.model_validate(context.progress.memo)
        if call.began and self.is_due_again(context, call):
            context.progress.start_afresh()
            return _Call(number=call.number + 1)
        return call

    def _send(self, context: StepContext, call: _Call) -> Remembered:
        try:
            reply = self._request(context, call).send()
        except CutoverError as error:
            pause = self._pause(context, call, error.failure).total_seconds()
            raise CutoverError(error.failure.but(retry_after=pause)) from None
        return Remembered(self._answered(context, call, reply).model_dump(mode="json"))

    def _poll(self, context: StepContext, call: _Call, location: str) -> StepResult:
        progress, said = context.progress, f"Hook {self.name}: in progress."
        if context.now >= (call.poll_at or context.now):
            try:
                call = self._answered(context, call, self._request(context, call).poll(location))
            except CutoverError as error:
                if error.failure.kind != "retry":
                    # With the same key, the receiver would only give the same outcome again.
                    progress.memo = _Call(number=call.number + 1).model_dump(mode="json")
                    return Failed(error.failure)
                call.poll_at, said = context.now + self._pause(context, call, error.failure), error.failure.message
            progress.memo = call.model_dump(mode="json")
            if call.done_at:
                return Done(f"Hook {self.name} is done")
            if context.now >= self._deadline(context, call):
                return self._timed_out(context, said)
        return Wait(said, min(call.poll_at or context.now, context.now + _LATEST))

    def _answered(self, context: StepContext, call: _Call, reply: Reply) -> _Call:
        when = (
            {"poll_at": context.now + self._pause(context, call, reply)} if reply.location else {"done_at": context.now}
        )
        return call.model_copy(update={"location": reply.location} | when)

    def _pause(self, context: StepContext, call: _Call, answer: Reply | Failure) -> timedelta:
        """Longer as time goes by, and so that the last try falls on the deadline."""
        usual = min(_LATEST, (context.now - (call.began or context.now)) / 4)
        wanted = max(usual, timedelta(seconds=answer.retry_after or 0))
        return max(_SOONEST, min(wanted, self._deadline(context, call) - context.now))

    def _deadline(self, context: StepContext, call: _Call) -> datetime:
        began = call.began or context.now
        return max(began, context.progress.resumed_at or began) + timedelta(minutes=self.timeout_minutes)

    def _timed_out(self, context: StepContext, last: str) -> Failed:
        context.progress.forget_urls()
        return Failed(Failure(code=HOOK_FAILED, message=f"Not done within {self.timeout_minutes} minutes. {last}"))

    def _request(self, context: StepContext, call: _Call) -> HookCall:
        run, cluster, began = context.run, context.target, call.began or context.now
        hook = next(
            (hook for hook in run.hooks if (hook.name, hook.fingerprint()) == (self.name, self.fingerprint)), None
        )
        if hook is None:
            raise CutoverError.of(HOOK_FAILED, f"The run's copy of hook {self.name} is not the one that was approved.")
        values = {
            "hook": self.name,
            "run": run.id,
            "runbook": run.runbook,
            "cluster": run.cluster,
            "name": cluster.name,
            "group": cluster.group,
            "subscription": cluster.subscription,
            "ticket": run.ticket,
            "outcome": (run.ending or "succeeded") if self.kind == FINALLY_HOOK else "running",
            "now": f"{began:%Y-%m-%dT%H:%M:%SZ}",
            "until": f"{self.holds_until(context, began):%Y-%m-%dT%H:%M:%SZ}",
        }
        return HookCall(context.services, hook, f"{run.id}-{self.name}-{call.number + 1}", values)


class BeforeHook(CallHook, frozen=True):
    kind = BEFORE_HOOK
    in_window = True

    def expected_seconds(self) -> int:
        """All that it may take, or a slow hook would leave the cluster out of service for a window too short to use."""
        return 60 * self.timeout_minutes

    def is_due_again(self, context: StepContext, call: _Call) -> bool:
        """What it has done, such as a silence, may end at the time that it was told."""
        return bool(call.began and context.now + context.run.window_needed() > self.holds_until(context, call.began))

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return not context.run.has_begun_disrupting()


def back_to_a_lapsed_hook(context: StepContext) -> Back | None:
    """For a disruption that comes later than the `before` hooks were told."""
    for planned in context.run.called_hooks(BEFORE_HOOK):
        hook, progress = BeforeHook.model_validate(planned.change), context.run.progress(planned.id)
        if not progress.vouched_for and hook.is_due_again(context, _Call.model_validate(progress.memo)):
            return Back(planned.id, f"Hook {hook.name} was called too long ago.", check_again=False)
    return None


class ApplyHook(CallHook, frozen=True):
    kind = APPLY_HOOK
    title = "Call the hook {self.name} at {self.host}, to have the owner make the change"
    in_window = True
    owes = ("", "The owner has been asked to make the change, and has not finished.")

    def planned(self) -> PlannedStep:
        return super().planned().model_copy(update={"owes": self.id})

    def look(self, context: StepContext) -> StepResult:
        try:
            return self._look(context)
        finally:
            # With no call under way the run owes only what the cluster shows, and a new try is checked like a first.
            if not context.progress.memo.get("location"):
                context.progress.writes = 0

    def _look(self, context: StepContext) -> StepResult:
        run, progress, (owner, its_context) = context.run, context.progress, _owners_step(context)
        has_begun = owner.watch_owner(its_context)
        is_under_way = progress.memo.get("location")
        if has_begun and not is_under_way and (progress.changed_at or not run.called_hooks(self.kind)):
            return Done(f"Hook {self.name} has no more to do: the owner has begun the change")
        return (None if has_begun or is_under_way else owner.before_asking(context)) or super().look(context)

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return not _owners_step(context)[1].progress.touched

    def is_due_again(self, context: StepContext, call: _Call) -> bool:
        waited_at = context.run.progress(WINDOW).unfinished_at
        return bool(waited_at and call.began and waited_at > call.began)

    def while_parked(self, context: StepContext) -> None:
        owner, its_context = _owners_step(context)
        owner.watch_owner(its_context)


class AfterHook(CallHook, frozen=True):
    kind = AFTER_HOOK
    waits_for_nothing = True


class FinallyHook(CallHook, frozen=True):
    kind = FINALLY_HOOK
    title = "Call the hook {self.name} at {self.host}, however the run ends"
    waits_for_nothing = True
    cannot_pause = "It is ending, and only its last hooks are left."

    def look(self, context: StepContext) -> StepResult:
        try:
            result = super().look(context)
        except CutoverError as error:
            result = Failed(error.failure)
        if not isinstance(result, Failed):
            return result
        said = f"{result.failure.message} Do by hand what hook {self.name} was to do"
        context.transaction.alert(self.id, f"{said}.", HOOK_FAILED)
        return left(said)

    def undo(self, context: StepContext) -> StepResult:
        return self.look(context)


STEP_FOR: dict[When, type[CallHook]] = {
    "before": BeforeHook,
    "apply": ApplyHook,
    "after": AfterHook,
    "finally": FinallyHook,
}


def _while_down(context: StepContext) -> Wait | None:
    """A cluster that is down comes first, and the engine sees to it. One that cannot be read holds up no hook."""
    run = context.run
    if run.may_start_cluster and run.cluster_read_at != context.now:
        with suppress(CutoverError):
            context.cluster()
    return Wait("The cluster is down") if run.is_recovering else None


def _owners_step(context: StepContext) -> tuple[Step, StepContext]:
    planned, progress = next(pair for pair in context.run.steps_with_progress() if KINDS[pair[0].kind].asks_owner)
    return KINDS[planned.kind].model_validate(planned.change), replace(context, progress=progress)
