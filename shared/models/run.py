"""The record of a run. It is the truth: any orchestration can be rebuilt from it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Literal, get_args

from pydantic import BaseModel

from shared.models.account import Account, account_of
from shared.models.failure import Failure
from shared.models.hook import Hook
from shared.models.plan import Plan, PlannedStep
from shared.models.progress import Progress
from shared.models.record import Alert, Caller, Decision, Gate, OrchestratedRecord
from shared.models.resource_id import ResourceId
from shared.models.tags import Tags
from shared.models.window import Window
from shared.outage import outage_of

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"
FinalState = Literal["succeeded", "blocked", "rejected", "expired", "rolled_back"]
OpenState = Literal[
    "planning", "awaiting_approval", "awaiting_window", "running", "paused", "needs_attention", "rolling_back"
]
State = OpenState | FinalState
FINAL_STATES = frozenset(get_args(FinalState))
EntryKind = Literal["state", "step", "change", "decision", "command", "alert", "progress", "engine"]
# What the API shows, and so what its OpenAPI document lists.
_OF_THE_ENGINE = {"epoch", "turn", "sleep", "journal_length", "host", "request_key", "holds_lock", "shared_lock"}
_OF_THE_CLUSTER = {"cluster_read_at", "cluster_tags", "missing_since", "cluster_is_gone", "recovery", "recoveries"}
_OF_ITS_ACCOUNT = {"unread_since", "cluster_has_failed", "is_listed_as_urgent", "last_form", "unanswered", "is_frozen"}
_OF_ITS_COURSE = {"steps", "ending", "ending_reason", "aborted", "seat", "events_heard", "stalled_since", "hooks"}
HIDDEN_OF_A_RUN = _OF_THE_ENGINE | _OF_THE_CLUSTER | _OF_ITS_ACCOUNT | _OF_ITS_COURSE
HIDDEN_OF_AN_OPERATION = {"url", "poll_after"}
SHOWN_OF_A_STEP = {"id", "status", "note", "started_at", "ended_at", "operations"}
# The kind of step that starts a stopped cluster, and its id when it is taken out of turn.
START, RECOVERY = "start", "bring-back"
WINDOW, RECHECK = "window", "recheck"
# The kinds of step between two stages: one at which a run can wait for its next window, and its checks after that.
SAFE_POINT, CHECK_STAGE = "safe_point", "check_stage"
BEFORE_HOOK, APPLY_HOOK, AFTER_HOOK, FINALLY_HOOK = "before_hook", "apply_hook", "after_hook", "finally_hook"
HOOKS = frozenset({BEFORE_HOOK, APPLY_HOOK, AFTER_HOOK, FINALLY_HOOK})
GATES = "gates"
_CHECKS_HOLD_FOR = timedelta(minutes=30)
# The check that a stopped cluster fails.
CLUSTER_NOT_READY = "cluster-not-ready"


class Portrait(BaseModel):
    """The cluster at one moment, in words."""

    at: datetime
    facts: dict[str, str]


class Run(OrchestratedRecord):
    runbook: str
    cluster: str
    state: State = "planning"
    reason: str = ""
    parameters: dict[str, Any]
    waivers: dict[str, str]
    deferrals: dict[str, str] = {}
    window: Window | None
    requested_by: Caller
    ticket: str | None = None
    plan: Plan | None = None
    steps: list[Progress] = []
    # Those of its plan, as the site file had them, until it ends. No later site file can harm the run.
    hooks: list[Hook] = []
    # A freeze is what it waits for.
    is_frozen: bool = False
    gate: Gate | None = None
    decisions: list[Decision] = []
    attention: Failure | None = None
    alerts: list[Alert] = []
    # How far a long runbook has got: its phase, its batch and so on.
    figures: dict[str, Any] = {}
    gates_read_at: datetime | None = None
    checked_at: datetime | None = None
    before: Portrait | None = None
    after: Portrait | None = None
    # What the latest reads of the cluster have shown.
    cluster_read_at: datetime | None = None
    # None until they are read, as in a run that an earlier release stored.
    cluster_tags: Tags | None = None
    down_since: datetime | None = None
    # When it was first seen up again.
    up_since: datetime | None = None
    missing_since: datetime | None = None
    unread_since: datetime | None = None
    cluster_has_failed: bool = False
    cluster_is_gone: bool = False
    is_listed_as_urgent: bool = False
    # Bringing the cluster back, from when it is seen down until it is seen up, and how often that was out of turn.
    recovery: Progress | None = None
    recoveries: int = 0
    # Set once the run is on its way back: the state that it will end in.
    ending: FinalState | None = None
    ending_reason: str = ""
    aborted: bool = False
    holds_lock: bool = False
    # A resource that other clusters use too, such as a VNet, locked for as long as a step writes to it.
    shared_lock: str | None = None
    rollout: str | None = None
    seat: str = ""
    # Planned, and waiting for its rollout to start it. Until then it has no orchestration.
    queued: bool = False
    # The Event Grid events that have been acted on, since each may be delivered again.
    events_heard: list[str] = []

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES

    @property
    def approval(self) -> Decision | None:
        """The latest decision, if it approves the plan exactly as it is stored."""
        last = self.decisions[-1] if self.decisions else None
        if last and self.plan and last.decision == "approve" and last.plan_hash == self.plan.digest():
            return last
        return None

    def is_approved(self, now: datetime) -> bool:
        """An approval covers all of a plan's stages, unless somebody resumes the run after it has run out."""
        if (approval := self.approval) is None:
            return False
        resumes = [progress.resumed_at for progress in self.steps if progress.resumed_at]
        is_on_course = self.is_past_first_stage and all(at < approval.valid_until for at in resumes)
        return now < approval.valid_until or is_on_course

    @property
    def was_approved(self) -> bool:
        """Even if that approval has lapsed since."""
        return any(decision.decision == "approve" for decision in self.decisions)

    @property
    def may_start_cluster(self) -> bool:
        """Only a start that somebody has approved."""
        starts = any(step.kind == START for step, _ in self.steps_with_progress())
        return self.was_approved and starts and not self.awaits_cluster

    @property
    def awaits_cluster(self) -> bool:
        """Its cluster need not be up before the window, and no recheck has passed yet. So no outage is its own."""
        deferred = (key.lower().partition("@") for key in self.deferrals)
        meant = {"", self.cluster.rpartition("/")[2].lower()}
        return self.before is None and any(
            check == CLUSTER_NOT_READY and of.strip() in meant for check, _, of in deferred
        )

    @property
    def is_watched(self) -> bool:
        """Whether the watchdog looks at its cluster."""
        return self.may_start_cluster or self.before is not None

    @property
    def trouble_seen(self) -> str:
        """What is known against its cluster being up, for a run that is not watching it."""
        # A run that has ended keeps its alerts, and not `down_since`.
        downs = (alert.at for alert in self.alerts if alert.code == "ClusterDown")
        if any(self.up_since is None or at > self.up_since for at in downs):
            return "When the run last read the cluster, it was down."
        name, findings = self.cluster.rpartition("/")[2].lower(), self.plan.findings if self.plan else []
        found = (it for it in findings if it.check == CLUSTER_NOT_READY and it.object.lower() == name)
        return next((f"Its plan found this: {it.message}" for it in found if self.before is None), "")

    @property
    def how_to_start(self) -> str:
        cluster = ResourceId.parse(self.cluster)
        return f"This run's plan has no start. Run `az aks start -g {cluster.group} -n {cluster.name}`, then resume."

    @property
    def is_in_its_outage(self) -> bool:
        return any(step.downtime for step, _ in self.owing())

    @property
    def is_stopping(self) -> bool:
        """Azure has taken its stop, and no read since then has said otherwise."""
        stops = (stop for step, progress in self.owing() if step.downtime for stop in progress.operations[-1:])
        return any(
            not stop.failure and (stop.ended_at or stop.at) >= (self.cluster_read_at or stop.at) for stop in stops
        )

    @property
    def can_be_kept_back(self) -> bool:
        """By its rollout, which it asks for the last time at its recheck."""
        asks = any(step.kind in {WINDOW, RECHECK} for step in self.remaining())
        return (
            bool(self.rollout)
            and asks
            and not (self.queued or self.is_final or self.is_resting or self.has_begun_disrupting())
        )

    @property
    def going(self) -> OpenState:
        """Its state when nothing holds it up."""
        return "rolling_back" if self.ending else "running"

    @property
    def is_resting(self) -> bool:
        return self.state in {"paused", "needs_attention"}

    def progress(self, step_id: str) -> Progress:
        if self.recovery and step_id == RECOVERY:
            return self.recovery
        return next(progress for progress in self.steps if progress.id == step_id)

    def steps_with_progress(self) -> list[tuple[PlannedStep, Progress]]:
        return list(zip(self.plan.steps if self.plan else [], self.steps, strict=True))

    def remaining(self) -> list[PlannedStep]:
        """What is left to do. On the way back: a step to see to its end, what is to be undone, and the last hooks."""
        if self.ending is None:
            return [step for step, progress in self.steps_with_progress() if progress.status != "done"]
        begun = [
            step
            for step, done in self.steps_with_progress()
            if (step.effect == "permanent" or step.kind == BEFORE_HOOK) and done.status == "undoing"
        ]
        return begun + self.undoable() + self.last_hooks()

    def unfinished(self) -> Iterator[Progress]:
        """What a run that turns back has to see to its end first."""
        is_asked = False
        for step, progress in self.steps_with_progress():
            # An owner may be making a change that the step has not seen yet.
            is_begun = progress.status in {"running", "failed"} and (progress.touched or step.owes)
            is_writing = step.effect == "permanent" and (is_begun or (is_asked and progress.status == "pending"))
            if is_writing or (step.kind == BEFORE_HOOK and is_begun and progress.status == "running"):
                yield progress
            is_asked = step.kind == APPLY_HOOK and (is_asked or progress.changed_at is not None)

    def called_hooks(self, *kinds: str) -> list[PlannedStep]:
        return [step for step, progress in self.steps_with_progress() if step.kind in kinds and progress.changed_at]

    def last_hooks(self) -> list[PlannedStep]:
        """The `finally` hooks that are due: once a `before` hook is called or, where there is none, would have been."""
        first = [progress for step, progress in self.steps_with_progress() if step.kind == BEFORE_HOOK]
        is_due = any(progress.changed_at or progress.ended_at for progress in first) if first else self.before
        pending = [step for step, progress in self.steps_with_progress() if progress.status != "done"]
        return [step for step in pending if step.kind == FINALLY_HOOK and is_due]

    @property
    def is_at_its_proof(self) -> bool:
        """Its change is made, and the team's own gates or `after` hooks are judging it."""
        return any(step.kind in {GATES, AFTER_HOOK} for step in self.remaining()[:1])

    @property
    def is_recovering(self) -> bool:
        """A cluster that is down comes first, unless the steps of the planned outage have it in hand."""
        return self.recovery is not None and not (self.state == "running" and self.is_at_its_outage)

    @property
    def is_at_its_outage(self) -> bool:
        return any(step.downtime for step in self.remaining()[:1])

    def next_steps(self) -> list[PlannedStep]:
        if not self.is_recovering:
            return self.remaining()
        start = next(step for step, _ in self.steps_with_progress() if step.kind == START)
        return [start.model_copy(update={"id": RECOVERY}), *self.remaining()]

    @property
    def next_step_id(self) -> str:
        return next((step.id for step in self.next_steps()), "")

    def undoable(self) -> list[PlannedStep]:
        """What this run changed since its last permanent step, newest first."""
        steps = []
        for step, progress in reversed(self.steps_with_progress()):
            if progress.touched and step.effect == "permanent":
                break
            if progress.touched and step.effect == "undoable" and progress.status != "undone":
                steps.append(step)
        return steps

    def permanent_changes(self) -> list[PlannedStep]:
        return [
            step for step, progress in self.steps_with_progress() if progress.touched and step.effect == "permanent"
        ]

    def owing(self) -> list[tuple[PlannedStep, Progress]]:
        """The steps that have written, and owe a later one that is not done."""
        begun = [(step, progress) for step, progress in self.steps_with_progress() if step.owes and progress.touched]
        return [(step, progress) for step, progress in begun if self.progress(str(step.owes)).status != "done"]

    def debt(self) -> str | None:
        """Why the run may not be left where it is. Nothing is owed to a cluster that has been deleted."""
        if self.cluster_is_gone:
            return None
        if owing := self.owing():
            return owing[-1][0].debt
        return "The cluster is down, and has to be started first." if self.recovery else None

    def has_begun_disrupting(self) -> bool:
        return any(
            done.touched and step.in_window and step.kind not in HOOKS for step, done in self.steps_with_progress()
        )

    @property
    def stage_start(self) -> str:
        """The id of the step at which the present stage waits for its window."""
        due = [step.id for step in self.remaining()[:1] if self.ending is None]
        points = [done for step, done in self.steps_with_progress() if step.kind == SAFE_POINT]
        return next((done.id for done in reversed(points) if done.started_at or done.id in due), WINDOW)

    @property
    def is_past_first_stage(self) -> bool:
        return self.stage_start != WINDOW

    @property
    def is_at_a_safe_point(self) -> bool:
        return any(step.kind == SAFE_POINT for step in self.remaining()[:1])

    def rest_of_stage(self) -> list[PlannedStep]:
        start = self.stage_start
        return list(takewhile(lambda step: step.kind != SAFE_POINT or step.id == start, self.remaining()))

    def window_needed(self) -> timedelta:
        """The time of a hook that has been called is spent, though the run may pass its step again."""
        begun = {
            progress.id
            for step, progress in self.steps_with_progress()
            if step.kind in HOOKS and progress.memo.get("began")
            # A resume gives one that is not done its whole time again.
            if progress.memo.get("done_at") or progress.memo.get("location") or not progress.resumed_since_its_write
        }
        # Nothing begins in a window that does not come again, unless all of it fits.
        is_all = self.window and not (self.window.days or self.has_begun_disrupting() or self.is_past_first_stage)
        steps = self.remaining() if is_all else self.rest_of_stage()
        ahead = [step for step in steps if step.in_window and step.id not in begun]
        # A later stage may have to call the `before` hooks again.
        ahead += self.called_hooks(BEFORE_HOOK) if self.is_at_a_safe_point else []
        return timedelta(seconds=sum(step.expected_seconds for step in ahead))

    def has_fresh_checks(self, now: datetime) -> bool:
        return self.checked_at is not None and now - self.checked_at <= _CHECKS_HOLD_FOR

    def fits_window(self, now: datetime) -> bool:
        if self.window is None or self.window.has_room(now, self.window_needed()):
            return True
        return self.is_past_first_stage and self.progress(self.stage_start).may_go_late(now)

    def account(self, hold: str | None = None, now: datetime | None = None) -> Account:
        """A run that is going writes its record at each look, so that is recent enough to stand for now."""
        outage = outage_of(self._document()) if self.is_in_its_outage else None
        return account_of(self, outage, hold, now or self.updated_at)

    def public(self, hold: str | None = None) -> dict[str, Any]:
        """The run as the API shows it: no signed URLs, no engine details."""
        return self._document() | {"account": self.account(hold).model_dump(mode="json")}

    def _document(self) -> dict[str, Any]:
        document = self.model_dump(mode="json", exclude=HIDDEN_OF_A_RUN)
        document["owes"] = None if self.is_final else self.debt()
        hidden = {"operations": {"__all__": HIDDEN_OF_AN_OPERATION}}
        document["steps"] = [
            progress.model_dump(mode="json", include=SHOWN_OF_A_STEP, exclude=hidden)
            | {"summary": step.summary, "effect": step.effect}
            # Its note says what it was waiting for when the run turned back.
            | ({"note": ""} if progress.status == "skipped" and progress.ended_at is None else {})
            for step, progress in self.steps_with_progress()
        ]
        return document


class JournalEntry(BaseModel, frozen=True):
    run: str
    sequence: int
    at: datetime
    kind: EntryKind
    state: State
    message: str
    step: str | None = None
    by: str | None = None
    by_id: str | None = None
    code: str | None = None
    figures: dict[str, Any] = {}
