"""What the records of a run and of a rollout have in common."""

import secrets
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import BaseModel

from shared.models.requests import DecisionRequest


class Caller(BaseModel, frozen=True):
    id: str
    name: str


class Decision(BaseModel, frozen=True):
    gate: str
    decision: Literal["approve", "reject"]
    plan_hash: str
    by: Caller
    at: datetime
    valid_until: datetime
    comment: str = ""

    @classmethod
    def on(cls, gate: str, request: DecisionRequest, by: Caller, now: datetime, valid_for: timedelta) -> Self:
        said = request.model_dump(include={"decision", "plan_hash"})
        return cls(gate=gate, by=by, at=now, valid_until=now + valid_for, comment=request.comment or "", **said)

    def is_repeated_by(self, request: DecisionRequest, by: Caller) -> bool:
        is_same = (self.by.id, self.decision, self.plan_hash) == (by.id, request.decision, request.plan_hash)
        return is_same and request.gate in {None, self.gate}


class Gate(BaseModel, frozen=True):
    """An open request for a decision."""

    id: str
    expires_at: datetime


class Alert(BaseModel, frozen=True):
    at: datetime
    step: str
    message: str
    code: str | None = None


class Sleep(BaseModel):
    """Where the orchestration is waiting, and the event that wakes it."""

    instance: str
    event: str
    until: datetime
    # Set with every decision or command, so that the watchdog can repeat a wake-up that was lost.
    wanted: bool = False


class OrchestratedRecord(BaseModel):
    """A record that an orchestration carries forward: a run or a rollout."""

    id: str
    created_at: datetime
    updated_at: datetime
    # Each adoption starts a new epoch, and each activity call is a turn. Older ones are ignored.
    epoch: int = 1
    turn: int = 0
    sleep: Sleep | None = None
    journal_length: int = 0
    # The host that has the orchestration. Empty where there is only one.
    host: str = ""
    # The key that remembers the caller's Idempotency-Key, to be pruned with this record.
    request_key: str | None = None
    # Since when the watchdog has been adopting it without a turn coming of that.
    stalled_since: datetime | None = None
    # Tells a form of the console that is posted twice: a digest of the latest, and its time.
    last_form: tuple[str, datetime] | None = None
    # The latest gate's id, or a wave's hash, until it is decided. A pause withdraws the gate, and not this.
    unanswered: str | None = None

    @property
    def is_final(self) -> bool:
        raise NotImplementedError

    @property
    def instance_id(self) -> str:
        return f"{self.id}.{self.epoch}"

    @property
    def due_at(self) -> datetime:
        """When its next turn should come."""
        return max(self.updated_at, self.sleep.until) if self.sleep and not self.sleep.wanted else self.updated_at

    def request_wake(self) -> None:
        if self.sleep:
            self.sleep.wanted = True

    def start_epoch(self, host: str) -> None:
        self.epoch += 1
        self.turn = 0
        self.sleep = None
        self.host = host


def new_id(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
