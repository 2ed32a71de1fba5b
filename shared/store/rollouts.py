"""Rollouts and their members, by name instead of by key."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from shared.clock import Clock
from shared.models.rollout import Member, Rollout, RolloutEntry, RunUpdate
from shared.store import records
from shared.store.batch import Nudge, Publish
from shared.store.interface import MAX_WRITES, Item, Store, Write
from shared.store.records import RunReference
from shared.store.rollout_transaction import RolloutTransaction
from shared.store.runs import NoSuchRun, Page, read_page, retry_on_conflict


class NoSuchRollout(NoSuchRun):
    pass


class Rollouts:
    def __init__(self, store: Store, clock: Clock, publish: Publish | None = None, nudge: Nudge | None = None) -> None:
        self._store = store
        self._clock = clock
        self._publish = publish
        self._nudge = nudge

    def begin(self, rollout: Rollout, members: Sequence[Member]) -> RolloutTransaction:
        """The members are too many for one commit. They mean nothing until the transaction commits."""
        writes = [Write(records.member_key(rollout.id, member.seat), records.encode(member)) for member in members]
        for batch in batched(writes, MAX_WRITES, strict=False):
            self._store.commit(batch)
        transaction = RolloutTransaction(self._store, self._clock, rollout, None, self._publish).notifying(self._nudge)
        transaction.create(records.open_rollout_key(rollout.id), RunReference(run=rollout.id))
        return transaction

    def discard_members(self, rollout_id: str) -> None:
        records.delete_all(self._store, records.member_key(rollout_id, ""))

    def transaction(self, rollout_id: str) -> RolloutTransaction:
        item = self._store.get(records.rollout_key(rollout_id))
        if item is None:
            raise NoSuchRollout(f"There is no rollout {rollout_id}.")
        rollout = records.decode(Rollout, item)
        return RolloutTransaction(self._store, self._clock, rollout, item.version, self._publish).notifying(self._nudge)

    def draft(self, rollout: Rollout) -> RolloutTransaction:
        """On a copy, to see what a change would come to. It cannot be committed, since the rollout exists."""
        return RolloutTransaction(self._store, self._clock, rollout.model_copy(deep=True), None, None)

    def change(self, rollout_id: str, apply: Callable[[RolloutTransaction], None]) -> Rollout:
        return retry_on_conflict(lambda: self.transaction(rollout_id), apply, f"Rollout {rollout_id}").rollout

    def rollout(self, rollout_id: str) -> Rollout:
        return self.transaction(rollout_id).rollout

    def newest(self, after: str | None, limit: int) -> Page[Rollout]:
        start = records.rollout_key(after) if after else ""
        return read_page(self._store, Rollout, records.ROLLOUTS, start, limit, lambda rollout: rollout.id)

    def members(self, rollout_id: str, wave: int | None, after: str | None, limit: int) -> Page[Member]:
        prefix = records.member_key(rollout_id, "" if wave is None else f"{wave:02}-")
        start = records.member_key(rollout_id, after or "")
        return read_page(self._store, Member, prefix, start, limit, lambda member: member.seat)

    def journal(self, rollout_id: str, after: int, limit: int) -> Page[RolloutEntry]:
        prefix, start = records.journal_prefix(rollout_id), records.journal_key(rollout_id, after)
        return read_page(self._store, RolloutEntry, prefix, start, limit, lambda entry: str(entry.sequence))

    def open_ids(self) -> Iterator[str]:
        for item in records.scan_all(self._store, records.OPEN_ROLLOUTS):
            yield records.decode(RunReference, item).run

    def news(self, rollout_id: str, limit: int) -> list[tuple[Item, RunUpdate]]:
        """One item for each time that a run of this rollout has changed its state or raised an alert."""
        items = self._store.scan(records.news_prefix(rollout_id), limit=limit)
        return [(item, records.decode(RunUpdate, item)) for item in items]
