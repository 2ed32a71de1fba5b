"""Runs, journals and facts, by name instead of by key."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel, RootModel

from shared.clock import Clock
from shared.models.freeze import Freezes
from shared.models.run import JournalEntry, OpenState, Run
from shared.store import records
from shared.store.batch import Nudge, Publish
from shared.store.interface import Conflict, Store, StoreUnavailable
from shared.store.records import RunReference
from shared.store.run_transaction import RunTransaction

_ATTEMPTS = 20
# A filtered list stops after this many records and hands back a cursor, so that no request reads them all.
_MAX_EXAMINED = 1000
# The same for records that have to be fetched one by one.
MAX_PAGE_READS = 200


class NoSuchRun(LookupError):
    pass


@dataclass(frozen=True)
class Page[T]:
    items: list[T]
    after: str | None


def read_page[M: BaseModel](
    store: Store, model: type[M], prefix: str, start: str, limit: int, cursor: Callable[[M], str]
) -> Page[M]:
    items = store.scan(prefix, start, limit + 1)
    found = [records.decode(model, item) for item in items[:limit]]
    return Page(found, cursor(found[-1]) if len(items) > limit else None)


class _Transaction(Protocol):
    def commit(self) -> None: ...


def retry_on_conflict[B: _Transaction](read: Callable[[], B], apply: Callable[[B], None], what: str) -> B:
    for _ in range(_ATTEMPTS):
        transaction = read()
        apply(transaction)
        try:
            transaction.commit()
        except Conflict:
            continue
        return transaction
    raise StoreUnavailable(f"{what} changed {_ATTEMPTS} times while it was being written.")


class RunStore:
    def __init__(self, store: Store, clock: Clock, publish: Publish | None = None, nudge: Nudge | None = None) -> None:
        self.store = store
        self._clock = clock
        self._publish = publish
        self._nudge = nudge

    def begin(self, run: Run) -> RunTransaction:
        """The transaction that stores a new run. It conflicts if the cluster has this runbook open."""
        transaction = RunTransaction(self.store, self._clock, run, None, self._publish).notifying(self._nudge)
        reference = RunReference(run=run.id, detail=records.QUEUED if run.queued else "")
        transaction.create(records.open_key(run.cluster, run.runbook), reference)
        return transaction

    def transaction(self, run_id: str) -> RunTransaction:
        item = self.store.get(records.run_key(run_id))
        if item is None:
            raise NoSuchRun(f"There is no run {run_id}.")
        run = records.decode(Run, item)
        return RunTransaction(self.store, self._clock, run, item.version, self._publish).notifying(self._nudge)

    def draft(self, run: Run) -> RunTransaction:
        """On a copy, to see what a change would come to. It cannot be committed, since the run exists."""
        return RunTransaction(self.store, self._clock, run.model_copy(deep=True), None, None)

    def change(self, run_id: str, apply: Callable[[RunTransaction], None]) -> Run:
        """Applies a change to the newest record, again if another writer gets in between."""
        return retry_on_conflict(lambda: self.transaction(run_id), apply, f"Run {run_id}").run

    def run(self, run_id: str) -> Run:
        return self.transaction(run_id).run

    def read[M: BaseModel](self, model: type[M], key: str) -> M | None:
        item = self.store.get(key)
        return records.decode(model, item) if item else None

    def runs(self, after: str | None, limit: int, wanted: Callable[[Run], bool]) -> Page[Run]:
        """Newest first."""
        found: list[Run] = []
        # The first page is enough if nothing is filtered out. Otherwise small pages would mean many scans.
        size, examined = limit, 0
        while examined < _MAX_EXAMINED:
            items = self.store.scan(records.RUNS, records.run_key(after) if after else "", size + 1)
            for item in items[:size]:
                run = records.decode(Run, item)
                after = run.id
                found += [run] if wanted(run) else []
                if len(found) == limit:
                    return Page(found, after if item is not items[-1] else None)
            if len(items) <= size:
                return Page(found, None)
            examined += size
            size = min(max(size, MAX_PAGE_READS), _MAX_EXAMINED - examined)
        return Page(found, after)

    def journal(self, run_id: str, after: int, limit: int) -> Page[JournalEntry]:
        prefix, start = records.journal_prefix(run_id), records.journal_key(run_id, after)
        return read_page(self.store, JournalEntry, prefix, start, limit, lambda entry: str(entry.sequence))

    def backups(self, run_id: str) -> dict[str, Any]:
        """All that the run's steps have kept, by name."""
        prefix = records.backup_key(run_id, "")
        items = records.scan_all(self.store, prefix)
        return {item.key.removeprefix(prefix): records.decode(RootModel[Any], item).root for item in items}

    def open_run_ids(self, cluster: str | None = None, *, queued: bool = False) -> Iterator[str]:
        """Those that are queued in a rollout are left out unless asked for."""
        for item in records.scan_all(self.store, records.open_key(cluster, "") if cluster else records.OPEN_RUNS):
            reference = records.decode(RunReference, item)
            if queued or reference.detail != records.QUEUED:
                yield reference.run

    def open_runs(
        self, after: str | None, limit: int, state: OpenState, wanted: Callable[[Run], bool] = lambda run: True
    ) -> Page[Run]:
        """Newest first, found through the index of open runs, so that finished ones cost nothing."""
        ids = sorted(self.open_run_ids(queued=state in {"awaiting_approval", "paused"}), key=records.run_key)
        ids = [found for found in ids if after is None or records.run_key(found) > records.run_key(after)]
        runs: list[Run] = []
        for examined, run_id in enumerate(ids, 1):
            run = self.run(run_id)
            runs += [run] if run.state == state and wanted(run) else []
            if examined < len(ids) and (len(runs) == limit or examined == MAX_PAGE_READS):
                return Page(runs, run_id)
        return Page(runs, None)

    def urgent_runs(self) -> list[Run]:
        """Any that may have something down, or need a person without having parked."""
        items = records.scan_all(self.store, records.URGENT)
        return [self.run(records.decode(RunReference, item).run) for item in items]

    def down_runs(self) -> list[Run]:
        """Those whose cluster, or a part of it, is down. Those that need a person come first, then the oldest."""
        told = [(run.account(), run) for run in self.urgent_runs()]
        down = [(account.actor is None, account.down_since, run) for account, run in told if account.down_since]
        return [run for *_, run in sorted(down, key=lambda found: found[:2])]

    def freezes(self) -> Freezes:
        return self.read(Freezes, records.FREEZES) or Freezes()

    def claims(self, pool: str) -> list[RunReference]:
        items = records.scan_all(self.store, records.claims_prefix(pool))
        return [records.decode(RunReference, item) for item in items]
