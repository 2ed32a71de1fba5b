"""Freezes: the one record that runs obey, a record of each, and their journal. All three change together."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from shared.clock import Clock
from shared.models.freeze import Freeze, Freezes
from shared.models.freeze_history import FreezeEntry, FreezeRecord
from shared.models.record import Caller
from shared.store import records
from shared.store.interface import Store, Write
from shared.store.runs import NoSuchRun, Page, read_page, retry_on_conflict


class NoSuchFreeze(NoSuchRun):
    pass


class FreezeTransaction:
    """Commits only if no other freeze has been added or lifted meanwhile."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self.now = store, clock.now()
        item = store.get(records.FREEZES)
        self.freezes = records.decode(Freezes, item) if item else Freezes()
        self.freezes.current = self.freezes.ahead(self.now)
        self._version = item.version if item else None
        self._writes: list[Write] = []

    def create(self, key: str, record: BaseModel, in_place_of: str | None = None) -> None:
        self._writes.append(Write(key, records.encode(record), in_place_of))

    def add(self, freeze: Freeze, message: str) -> None:
        self.freezes.current.append(freeze)
        self.create(records.freeze_key(freeze.id), FreezeRecord(freeze=freeze))
        self._note("added", freeze, message, freeze.by)

    def lift(self, record: FreezeRecord, message: str) -> None:
        freeze, item = record.freeze, self._store.get(records.freeze_key(record.freeze.id))
        assert record.lifted is not None, "It says who lifts it"
        self.freezes.current = [other for other in self.freezes.current if other.id != freeze.id]
        self.create(records.freeze_key(freeze.id), record, item.version if item else None)
        self._note("lifted", freeze, message, record.lifted.by)

    def commit(self) -> None:
        if self._writes:
            self._store.commit([Write(records.FREEZES, records.encode(self.freezes), self._version), *self._writes])

    def _note(self, kind: Literal["added", "lifted"], freeze: Freeze, message: str, by: Caller) -> None:
        sequence = self.freezes.journal_length = self.freezes.journal_length + 1
        entry = FreezeEntry(
            sequence=sequence, at=self.now, kind=kind, freeze=freeze.id, message=message, by=by.name, by_id=by.id
        )
        self.create(records.journal_key(records.FREEZES, sequence), entry)


class FreezeStore:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def change[T](self, apply: Callable[[FreezeTransaction], T]) -> T:
        """Applies a change to the newest record, again if another writer gets in between."""
        results: list[T] = []
        retry_on_conflict(
            lambda: FreezeTransaction(self._store, self._clock), lambda it: results.append(apply(it)), "The freezes"
        )
        return results[-1]

    def record(self, freeze_id: str) -> FreezeRecord:
        item = self._store.get(records.freeze_key(freeze_id))
        if item is None:
            raise NoSuchFreeze(f"There is no freeze {freeze_id}.")
        return records.decode(FreezeRecord, item)

    def journal(self, after: int, limit: int) -> Page[FreezeEntry]:
        prefix, start = records.journal_prefix(records.FREEZES), records.journal_key(records.FREEZES, after)
        return read_page(self._store, FreezeEntry, prefix, start, limit, lambda entry: str(entry.sequence))
