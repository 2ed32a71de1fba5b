"""How far a step has got, and the writes that it has made."""

from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel

from shared.models.failure import Failure, redact

StepStatus = Literal["pending", "running", "done", "failed", "undoing", "undone", "skipped"]
WINDOW_CLOSED = "WindowClosed"
_CONSENT_HOLDS_FOR = timedelta(minutes=30)


class Operation(BaseModel):
    """A write that Azure accepted."""

    change: str
    at: datetime
    id: str | None = None
    correlation_id: str | None = None
    # Signed, so a secret. Present only while the operation is being polled.
    url: str | None = None
    poll_after: datetime | None = None
    ended_at: datetime | None = None
    failure: Failure | None = None


class Progress(BaseModel):
    id: str
    status: StepStatus = "pending"
    note: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    operations: list[Operation] = []
    # Calls that were about to be made, less those that certainly did nothing.
    writes: int = 0
    # The latest change, and how often it was made since the step began or a person resumed it.
    change: str | None = None
    changed_at: datetime | None = None
    tries: int = 0
    # The answer to the latest write, if that was an error and is still news.
    failure: Failure | None = None
    # When a write was last sent that has had no answer, and so may have taken effect.
    unanswered_at: datetime | None = None
    # Azure has answered each of the step's writes with an error. If the change shows, it may be anybody's.
    disowned: bool = False
    vouched_for: bool = False
    # What a person should do while the step goes on.
    advice: str | None = None
    # What the step's undo has left behind.
    leftover: str | None = None
    waiting_since: datetime | None = None
    failing_since: datetime | None = None
    # When something that the step was about to remove was first not found.
    absent_since: datetime | None = None
    # When the step last saw its work unfinished, and when it is to look again.
    unfinished_at: datetime | None = None
    due_at: datetime | None = None
    resumed_at: datetime | None = None
    resumed_from: str | None = None
    memo: dict[str, Any] = {}

    @property
    def touched(self) -> bool:
        return self.writes > 0

    @property
    def operation_in_flight(self) -> Operation | None:
        return self.operations[-1] if self.operations and self.operations[-1].url else None

    @property
    def resumed_since_its_write(self) -> bool:
        return bool(self.resumed_at and self.changed_at and self.changed_at < self.resumed_at)

    def may_go_late(self, now: datetime) -> bool:
        """A person has just been asked whether it may happen outside the window, and has said so."""
        recently = self.resumed_at is not None and now - self.resumed_at < _CONSENT_HOLDS_FOR
        return recently and self.resumed_from == WINDOW_CLOSED

    def start_afresh(self) -> None:
        self.tries = 0
        self.failure = self.waiting_since = self.failing_since = None

    def count_as_written(self) -> None:
        """Somebody else has made the step's change, and the run owes what follows from it all the same."""
        self.writes = max(self.writes, 1)

    def forget_urls(self) -> None:
        """They are signed, so they are kept no longer than they are polled."""
        for operation in self.operations:
            operation.url = None
        self.memo.pop("location", None)
        self.memo = {key: item for key, item in self.memo.items() if not isinstance(item, str) or redact(item) == item}
