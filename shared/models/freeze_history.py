"""What is kept of a freeze for people, also after it has ended."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from shared.models.freeze import Freeze
from shared.models.record import Caller

FreezeState = Literal["scheduled", "active", "ended", "lifted"]


class Lift(BaseModel, frozen=True):
    by: Caller
    at: datetime
    comment: str


class FreezeRecord(BaseModel):
    freeze: Freeze
    lifted: Lift | None = None

    def state(self, now: datetime) -> FreezeState:
        if self.lifted:
            return "lifted"
        if self.freeze.until and self.freeze.until <= now:
            return "ended"
        return "active" if self.freeze.starts <= now else "scheduled"

    def is_over(self, now: datetime) -> bool:
        return self.state(now) in {"ended", "lifted"}

    def public(self, now: datetime) -> dict[str, Any]:
        shown = self.model_dump(mode="json")
        fields = {"from" if name == "starts" else name: value for name, value in shown["freeze"].items()}
        return fields | {"state": self.state(now), "lifted": shown["lifted"]}


class FreezeEntry(BaseModel, frozen=True):
    sequence: int
    at: datetime
    kind: Literal["added", "lifted"]
    freeze: str
    message: str
    by: str
    by_id: str
