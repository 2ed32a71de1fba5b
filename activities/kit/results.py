"""What a step can say once it has looked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from shared.arm.client import Accepted
from shared.models.failure import Failure
from shared.models.run import FinalState, OpenState


@dataclass(frozen=True)
class Done:
    note: str
    # From an undo: the note names something that stays, and goes into the run's closing words.
    leftover: bool = False


@dataclass(frozen=True)
class Remembered:
    """From a write whose answer no later look could find out. It is added to the step's memo."""

    memo: Mapping[str, Any]


@dataclass(frozen=True)
class Change:
    """One write. The engine stores the intent, with `remember` added to the step's memo, and then applies it."""

    summary: str
    apply: Callable[[], Accepted | Remembered | None]
    remember: Mapping[str, Any] = field(default_factory=dict)
    look_again_after: timedelta = timedelta(seconds=5)
    # It repeats this step's own write, whose failure the checks would now take for a blocker.
    is_repair: bool = False
    # The step has a backoff of its own, and tries again after any failure.
    paced: bool = False


@dataclass(frozen=True)
class Wait:
    """Still going. Without `until`, the engine picks when to look again."""

    note: str
    until: datetime | None = None
    state: OpenState | None = None


@dataclass(frozen=True)
class Failed:
    failure: Failure


@dataclass(frozen=True)
class Pause:
    """Nothing has failed, but a person should decide whether to go on."""

    reason: str


@dataclass(frozen=True)
class End:
    """The run is not to go on: undo what it did, then close it in this state."""

    state: FinalState
    reason: str


@dataclass(frozen=True)
class Back:
    """Pass an earlier gate again."""

    to: str
    reason: str
    check_again: bool = True


@dataclass(frozen=True)
class TooLate:
    """From an undo: someone else has taken the cluster past the point of no return, so the run goes on."""

    reason: str
    # What to tell a person, if the run is not to go on before they resume it.
    by_hand: str | None = None


StepResult = Done | Change | Wait | Failed | Pause | End | Back | TooLate


def left(note: str) -> Done:
    return Done(note, leftover=True)


def needs_person(code: str, message: str, by_hand: str | None = None) -> Failed:
    return Failed(Failure(code=code, message=message, by_hand=by_hand))
