"""What a scenario can take away from the app for a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from shared.clock import Clock
from shared.store.interface import StoreUnavailable
from shared.store.sqlite import SqliteStore


class Outages:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._until: dict[str, datetime] = {}

    def begin(self, of: str, minutes: float) -> None:
        until = self._clock.now() + timedelta(minutes=minutes)
        self._until[of] = max(until, self._until.get(of, until))

    def is_down(self, what: str) -> bool:
        return what in self._until and self._clock.now() < self._until[what]

    def next_end(self) -> datetime | None:
        return min((until for until in self._until.values() if until > self._clock.now()), default=None)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For whoever plays the scenario, and has to see what the app cannot."""
        kept, self._until = self._until, {}
        try:
            yield
        finally:
            self._until = kept


class InterruptibleStore(SqliteStore):
    def __init__(self, outages: Outages) -> None:
        self._outages = outages
        super().__init__()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._outages.is_down("store"):
            raise StoreUnavailable("Simulated: the store does not answer.")
        with super()._guarded():
            yield
