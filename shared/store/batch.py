"""Writes that are committed together with one record, and only if that record is still as it was read."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from shared import logs
from shared.bugs import describe_bug
from shared.clock import Clock
from shared.models.record import OrchestratedRecord
from shared.notify.causes import Before, notices_of
from shared.store import records
from shared.store.interface import Store, Write

Publish = Callable[[str], None]
Nudge = Callable[[], None]


class Batch[R: OrchestratedRecord = Any]:
    def __init__(self, store: Store, clock: Clock, key: str, record: R, version: str | None, publish: Publish | None):
        self._store = store
        self._clock = clock
        self._key = key
        self.record = record
        self._version = version
        self._publish = publish
        self._writes: dict[str, Write] = {}
        self._nudge: Nudge | None = None
        self._before: Before | None = None

    def notifying(self, nudge: Nudge | None) -> Self:
        """With a `nudge`, each commit also stores what people are to be told of it, and then calls that."""
        self._nudge, self._before = nudge, Before.of(self.record) if nudge else None
        return self

    @property
    def now(self) -> datetime:
        return self._clock.now()

    def create(self, key: str, record: BaseModel, in_place_of: str | None = None) -> None:
        """`in_place_of` is the version of one that is there."""
        self._writes[key] = Write(key, records.encode(record), in_place_of)

    def put(self, key: str, record: BaseModel) -> None:
        current = self._store.get(key)
        self._writes[key] = Write(key, records.encode(record), current.version if current else None)

    def commit(self, *others: "Batch") -> None:
        """Raises Conflict if any of the records has changed, and then nothing is written."""
        batches = (self, *others)
        versions = self._store.commit([write for batch in batches for write in batch._sealed()])
        for batch in batches:
            batch._committed(versions)

    def _journal(self, entry: BaseModel, *, published: bool) -> None:
        record = self.record
        self.create(records.journal_key(record.id, record.journal_length), entry)
        if self._publish and published:
            self.create(records.outbox_key(record.id, record.journal_length), entry)

    def _sealed(self) -> list[Write]:
        self.record.updated_at = self._clock.now()
        return [Write(self._key, records.encode(self.record), self._version), *self._writes.values(), *self._notices()]

    def _notices(self) -> list[Write]:
        record, now = self.record, self.now
        try:
            notices = notices_of(record, self._before, now) if self._before else []
        except Exception as error:
            # The commit may be the one that starts a cluster.
            describe_bug(error, f"the notices of {record.id}")
            return []
        return [Write(records.notice_key(now, record.id, record.journal_length), records.encode(it)) for it in notices]

    def _committed(self, versions: Mapping[str, str]) -> None:
        self._version = versions[self._key]
        written, self._writes = self._writes, {}
        logs.journal(self.record, written.values())
        if self._nudge and any(key.startswith(records.NOTICES) for key in versions):
            self._nudge()
        self.notifying(self._nudge)
        if self._publish and any(key.startswith(records.OUTBOX) for key in written):
            self._publish(self.record.id)
