"""The records of a rollout. Its own stays small however large the fleet: each cluster has a record apart."""

import hashlib
from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel

from shared.models.plan import Finding, canonical
from shared.models.record import Alert, Caller, Decision, OrchestratedRecord
from shared.models.rollout_account import Standing, account_of, label_of
from shared.models.run import State
from shared.models.tags import Tags
from shared.models.wave_rules import WaveRules

RolloutEnding = Literal["rejected", "expired", "aborted"]
FinalRolloutState = Literal["succeeded", "incomplete"] | RolloutEnding
OpenRolloutState = Literal[
    "planning", "awaiting_approval", "awaiting_window", "running", "baking", "paused", "needs_attention", "rolling_back"
]
RolloutState = OpenRolloutState | FinalRolloutState
FINAL_ROLLOUT_STATES = frozenset({"succeeded", "incomplete", *get_args(RolloutEnding)})
RetriedState = Literal["failed", "needs_attention", "blocked", "postponed", "held", "skipped"]
MemberState = Literal["pending", "queued", "running", "paused", "succeeded", RetriedState]
MEMBER_STATES: tuple[MemberState, ...] = get_args(MemberState)
RETRIED_BY_DEFAULT: tuple[RetriedState, ...] = ("failed", "needs_attention", "blocked", "postponed", "held")
RolloutEntryKind = Literal["state", "wave", "cluster", "decision", "command", "alert", "engine"]

# The members whose plans a wave's approval covers.
COVERED = frozenset({"queued", "paused"})
AT_REST = frozenset({"paused", "needs_attention"})
_CAUSES_SHOWN = 3


class GateWatch(BaseModel):
    """How the reading of a wave's gates stands, while it bakes."""

    due_at: datetime | None = None
    cursor: int = 0
    strikes: int = 0
    # When the last of them was read, of a round in which all passed.
    passed_at: datetime | None = None
    have_halted: bool = False


class Wave(WaveRules):
    state: Literal["pending", "planning", "open", "baking", "done"] = "pending"
    counts: dict[MemberState, int]
    # Since the wave began, or a person last resumed it.
    failures: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # Covers every plan that is queued: whatever queues another clears it.
    approval: Decision | None = None
    has_started_any: bool = False
    # Counted from the end of its latest run.
    bake_until: datetime | None = None
    has_gates: bool = False
    gates: GateWatch = GateWatch()
    # What keeps back the first of its clusters that a freeze keeps back.
    frozen: str | None = None
    # These spare a turn from reading the whole wave. No member before `cursor` is waiting, and none is due
    # before `look_at`.
    cursor: int = 0
    look_at: datetime | None = None
    queued_by_region: dict[str, int] = {}

    @property
    def size(self) -> int:
        return sum(self.counts.values())

    @property
    def failures_allowed(self) -> int:
        budget = self.failure_budget
        return budget if isinstance(budget, int) else self.size * int(budget.removesuffix("%")) // 100

    def count(self, *states: MemberState) -> int:
        return sum(self.counts.get(state, 0) for state in states)

    def public(self) -> dict[str, Any]:
        hidden = {"approval", "has_started_any", "bake_until", "cursor", "look_at", "queued_by_region"}
        hidden |= {"has_gates", "gates", "frozen"}
        counts = {state: self.count(state) for state in MEMBER_STATES}
        return self.model_dump(mode="json", exclude=hidden) | {"size": self.size, "counts": counts}


class Member(BaseModel):
    """One cluster of a rollout."""

    wave: int
    index: int
    cluster: str
    region: str
    # As its plan found them.
    tags: Tags = {}
    parameters: dict[str, Any]
    waivers: dict[str, str]
    deferrals: dict[str, str] = {}
    state: MemberState = "pending"
    reason: str = ""
    run: str | None = None
    earlier_runs: list[str] = []
    plan_hash: str | None = None
    warnings: list[str] = []
    # The gravest of its plan's, and how many more that has.
    findings: list[Finding] = []
    more_findings: int = 0
    # By check, what the waivers cover in its plan.
    waived_objects: dict[str, list[str]] = {}
    preparation_seconds: int = 0
    window_seconds: int = 0
    downtime_seconds: int = 0
    # What went wrong with this run, kept so that aborting it does not make it look left out on purpose.
    setback: RetriedState | None = None
    # Its parked run is to be resumed when the wave has room.
    resuming: bool = False
    waiting_since: datetime | None = None
    look_at: datetime | None = None

    @property
    def seat(self) -> str:
        return seat(self.wave, self.index)

    @property
    def is_left_out(self) -> bool:
        """Of its wave's approval, though it has work to do."""
        return self.state in get_args(RetriedState)

    @property
    def subscription(self) -> str:
        return self.cluster.split("/")[2].lower()

    def public(self, waves: list[Wave]) -> dict[str, Any]:
        hidden = {"index", "tags", "setback", "resuming", "waiting_since", "look_at", "preparation_seconds"}
        return self.model_dump(mode="json", exclude=hidden) | {"wave": waves[self.wave].name}


class Slot(BaseModel, frozen=True):
    """A cluster that is being changed, and so counts against the limits."""

    run: str
    region: str
    subscription: str
    # Why no other should start meanwhile.
    trouble: str | None = None


class Flag(BaseModel, frozen=True):
    """An open run that waits for a person."""

    cluster: str
    run: str
    state: State
    reason: str

    @property
    def at_rest(self) -> bool:
        return self.state in AT_REST


class RunUpdate(BaseModel, frozen=True):
    """A run tells its rollout that it has changed."""

    run: str
    seat: str
    # It may be in trouble past its point of no return, so other runs wait until the rollout has heard.
    alarming: bool


class WaveGate(BaseModel, frozen=True):
    wave: str
    hash: str
    clusters: int
    expires_at: datetime


class BulkCommand(BaseModel):
    """A walk over every member, which may take several turns."""

    states: list[RetriedState] = []
    # The parked runs that whoever retries was told would go on at once. An earlier release made no such list.
    resumes: list[str] | None = None
    after: str = ""


class Rollout(OrchestratedRecord):
    runbook: str
    state: RolloutState = "planning"
    reason: str = ""
    requested_by: Caller
    ticket: str | None = None
    waves: list[Wave]
    gate: WaveGate | None = None
    decisions: list[Decision] = []
    alerts: list[Alert] = []
    # Both by seat.
    slots: dict[str, Slot] = {}
    flags: dict[str, Flag] = {}
    # Why nothing may start until a person resumes.
    paused: str | None = None
    # By the seat of a run that failed past its point of no return, or by the name of a wave over its budget.
    halts: dict[str, str] = {}
    retried_by: Caller | None = None
    # Whoever retries a rollout that was aborted asks for it too, until its requester has asked again.
    revived_by: Caller | None = None
    ended_by: Caller | None = None
    ending: RolloutEnding | None = None
    ending_reason: str = ""
    walk: BulkCommand | None = None

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_ROLLOUT_STATES

    @property
    def askers(self) -> list[Caller]:
        """Those who may not approve its waves."""
        return [self.requested_by, *filter(None, [self.revived_by])]

    @property
    def wave(self) -> Wave | None:
        """The one whose turn it is."""
        return next((wave for wave in self.waves if wave.state != "done"), None)

    def count(self, *states: MemberState) -> int:
        return sum(wave.count(*states) for wave in self.waves)

    @property
    def halted(self) -> str | None:
        causes = list(self.halts.values())
        more = [f"And {len(causes) - _CAUSES_SHOWN} more."] if len(causes) > _CAUSES_SHOWN else []
        said = " ".join([*causes[:_CAUSES_SHOWN], *more, "Nothing starts until the rollout is resumed."])
        return said if causes else None

    @property
    def is_moving(self) -> bool:
        """Whether any run that has a slot goes on without a person."""
        return any(not (at in self.flags and self.flags[at].at_rest) for at in self.slots)

    def hold(self) -> str | None:
        """Why no cluster may begin its disruptive steps now."""
        trouble = next((slot.trouble for slot in self.slots.values() if slot.trouble), None)
        return (self.ending and self.ending_reason) or self.halted or self.paused or trouble

    def has_room(self, wave: Wave, region: str, subscription: str | None = None, but: Container[str] = ()) -> bool:
        slots = [slot for at, slot in self.slots.items() if at not in but]
        return (
            len(slots) < wave.concurrency
            and sum(slot.region == region for slot in slots) < (wave.per_region or wave.concurrency)
            and sum(slot.subscription == subscription for slot in slots) < wave.per_subscription
        )

    def public(self, standings: Sequence[Standing] = ()) -> dict[str, Any]:
        shown = {"id", "runbook", "state", "reason", "requested_by", "ticket", "created_at", "updated_at"}
        document = self.model_dump(mode="json", include=shown | {"gate", "decisions", "alerts"})
        counts = {state: self.count(state) for state in MEMBER_STATES}
        return document | {
            "size": sum(counts.values()),
            "counts": counts,
            "waves": [wave.public() | {"label": label_of(self, wave)} for wave in self.waves],
            "account": account_of(self, standings).model_dump(mode="json"),
            "attention": [flag.model_dump(mode="json") for _, flag in sorted(self.flags.items())],
        }


class RolloutEntry(BaseModel, frozen=True):
    rollout: str
    sequence: int
    at: datetime
    kind: RolloutEntryKind
    state: RolloutState
    message: str
    code: str | None = None
    cluster: str | None = None
    run: str | None = None
    by: str | None = None
    by_id: str | None = None


def seat(wave: int, index: int) -> str:
    """Sorts as the members are ordered."""
    return f"{wave:02}-{index:04}"


def wave_of(at: str) -> int:
    return int(at.partition("-")[0])


def wave_hash(rollout_id: str, wave: str, plans: Mapping[str, str]) -> str:
    """What one approval covers: the hash of each cluster's plan."""
    listed = {cluster.lower(): plan_hash for cluster, plan_hash in plans.items()}
    return hashlib.sha256(canonical([rollout_id, wave, listed]).encode()).hexdigest()
