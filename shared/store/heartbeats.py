"""Which hosts are alive, where several share one store.

Every instance in Azure sees the same orchestrations, and together they are one host. Each `serve` has its own, so to
it every run of another would look lost.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel

from shared.clock import Clock
from shared.store import records
from shared.store.interface import Conflict, Store, Write

_ANNOUNCE_EVERY = timedelta(minutes=1)
# Three rounds of the watchdog.
GONE_AFTER = timedelta(minutes=15)


class _Heartbeat(BaseModel):
    at: datetime


class Round(BaseModel):
    """A round of the watchdog that came to its end."""

    at: datetime
    # What it could not look after.
    failed: list[str]


class HostHeartbeats:
    """The clock is the wall's, since two simulations need not agree on the time."""

    def __init__(self, store: Store, host: str, clock: Clock) -> None:
        self.host = host
        self._store = store
        self._clock = clock
        self._announced: datetime | None = None
        self._round: Round | None = None
        self._round_key = f"{records.host_key(host)}:round"

    def announce(self) -> str:
        """Says that this host is alive, and returns its name."""
        now = self._clock.now()
        if self._announced is None or now - self._announced >= _ANNOUNCE_EVERY:
            self._put(records.host_key(self.host), _Heartbeat(at=now))
            self._announced = now
        return self.host

    def is_anothers(self, host: str) -> bool:
        """Whether `host` is another one, and still alive."""
        item = None if host == self.host else self._store.get(records.host_key(host))
        return item is not None and self._clock.now() - records.decode(_Heartbeat, item).at < GONE_AFTER

    def note_round(self, failed: Sequence[str]) -> None:
        """A command announces the host too, so that alone does not show that the watchdog runs."""
        ended, last = Round(at=self._clock.now(), failed=list(failed[:10])), self._round
        if last is None or last.failed != ended.failed or self.age_of(last) >= _ANNOUNCE_EVERY:
            self._put(self._round_key, ended)
            self._round = ended

    def last_round(self) -> Round | None:
        item = self._store.get(self._round_key)
        return records.decode(Round, item) if item else None

    def age_of(self, ended: Round) -> timedelta:
        # Another instance's clock may be ahead.
        return max(self._clock.now() - ended.at, timedelta(0))

    def _put(self, key: str, record: BaseModel) -> None:
        item = self._store.get(key)
        # Whoever got in between has said the same.
        with suppress(Conflict):
            self._store.commit([Write(key, records.encode(record), item.version if item else None)])
