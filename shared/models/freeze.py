"""Freezes: times in which no disruption begins, whatever has been approved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel

from shared.models.record import Caller
from shared.models.tags import Tags, has_tags
from shared.models.window import Window

_MINUTE = "%Y-%m-%d %H:%M UTC"


class Freeze(BaseModel, frozen=True):
    id: str
    reason: str
    starts: datetime
    # Without it, until it is lifted.
    until: datetime | None = None
    # Without any, it covers every cluster.
    tags: Tags = {}
    by: Caller
    created_at: datetime

    def overlaps(self, begins: datetime, needed: timedelta) -> bool:
        has_begun = self.starts <= begins or self.starts < begins + needed
        return has_begun and (self.until is None or begins < self.until)

    def __str__(self) -> str:
        until = f"{self.until:{_MINUTE}}" if self.until else "it is lifted"
        return f'Freeze {self.id} ("{" ".join(self.reason.split())}") holds from {self.starts:{_MINUTE}} until {until}.'


class Freezes(BaseModel):
    """The one record of all that have not been lifted, so that a run learns of them with one read."""

    current: list[Freeze] = []
    journal_length: int = 0

    def ahead(self, now: datetime) -> list[Freeze]:
        return [freeze for freeze in self.current if freeze.until is None or now < freeze.until]

    def covering(self, tags: Tags, now: datetime) -> list[Freeze]:
        return [freeze for freeze in self.ahead(now) if has_tags(tags, freeze.tags)]


class Frozen(NamedTuple):
    """A freeze keeps something from beginning when it otherwise would."""

    freeze: Freeze
    # When it can begin instead. None if that takes a freeze being lifted.
    opens: datetime | None

    def __str__(self) -> str:
        then = f"It can go on at {self.opens:{_MINUTE}}." if self.opens else "It can go on only if a freeze is lifted."
        return f"{self.freeze} {then}"


def frozen(
    freezes: Sequence[Freeze], window: Window | None, now: datetime, needed: timedelta, *, at_once: bool = False
) -> Frozen | None:
    """For something that takes `needed`, and would begin as soon as its window has room, or else `at_once`."""
    first, begins = None, now if at_once else _opening(window, now, needed)
    while begins is not None:
        hit = [freeze for freeze in freezes if freeze.overlaps(begins, needed)]
        if not hit:
            return Frozen(first, begins) if first else None
        first, ends = first or hit[0], [freeze.until for freeze in hit if freeze.until]
        if len(ends) < len(hit):
            break
        begins = _opening(window, max(ends), needed)
    return Frozen(first, None) if first else None


def _opening(window: Window | None, now: datetime, needed: timedelta) -> datetime | None:
    if window is None:
        return now
    span = window.next_span(now, needed)
    return max(now, span.opens) if span else None
