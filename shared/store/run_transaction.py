"""One atomic change to a run, together with its journal, its lock and the cluster's facts."""

from shared.clock import Clock
from shared.models.record import Alert, Caller
from shared.models.rollout import RunUpdate
from shared.models.run import FINALLY_HOOK, EntryKind, FinalState, JournalEntry, Run, State
from shared.store import records
from shared.store.batch import Batch, Publish
from shared.store.interface import Store, Write
from shared.store.records import RunReference

MAX_ALERTS = 20
_PUBLISHED = {"state", "alert", "progress"}
_LONG_WAITS = {"awaiting_approval", "awaiting_window", "paused", "needs_attention"}


class RunTransaction(Batch[Run]):
    """Commits only if the run is still as it was read. Otherwise `commit` raises Conflict."""

    def __init__(self, store: Store, clock: Clock, run: Run, version: str | None, publish: Publish | None) -> None:
        super().__init__(store, clock, records.run_key(run.id), run, version, publish)
        self.run = run
        # Whether the run's rollout has yet to hear of this change.
        self.is_news = False

    def note(
        self,
        kind: EntryKind,
        message: str,
        *,
        step: str | None = None,
        by: Caller | None = None,
        code: str | None = None,
    ) -> None:
        run = self.run
        run.journal_length += 1
        entry = JournalEntry(
            run=run.id,
            sequence=run.journal_length,
            at=self.now,
            kind=kind,
            state=run.state,
            message=message,
            step=step,
            by=by and by.name,
            by_id=by and by.id,
            code=code,
            figures=run.figures if kind == "progress" else {},
        )
        self._journal(entry, published=kind in _PUBLISHED)
        self.is_news |= kind in {"state", "alert"}

    def enter(self, state: State, reason: str = "") -> None:
        run = self.run
        if state == run.state:
            return
        run.state = state
        run.reason = reason
        self.note("state", reason or state.replace("_", " ").capitalize())
        if run.is_final:
            self._close()

    def turn_back(self, ending: FinalState, reason: str) -> None:
        """From here on the run only undoes."""
        run = self.run
        run.ending = ending
        run.ending_reason = reason
        run.gate = run.attention = None
        for progress in run.steps:
            progress.start_afresh()
        for progress in run.unfinished():
            progress.status = "undoing"
        self.enter("rolling_back", reason)

    def alert(self, step: str, message: str, code: str | None = None, *, again: bool = False) -> None:
        if not again and self.run.alerts and self.run.alerts[-1].message == message:
            return
        alert = Alert(at=self.now, step=step, message=message, code=code)
        self.run.alerts = [*self.run.alerts, alert][-MAX_ALERTS:]
        self.note("alert", message, step=step, code=code)

    def lock(self) -> str | None:
        """Takes the cluster's lock, or returns the id of the run that has it."""
        holder = None if self.run.holds_lock else self._take(self.run.cluster)
        self.run.holds_lock = holder is None
        return holder

    def lock_shared(self, resource: str) -> str | None:
        """The same for a resource that other clusters' runs write to."""
        holder = None if self.run.shared_lock else self._take(resource)
        self.run.shared_lock = None if holder else resource
        return holder

    def unlock_shared(self) -> None:
        if self.run.shared_lock:
            self._remove(records.lock_key(self.run.shared_lock))
            self.run.shared_lock = None

    def dequeue(self, host: str) -> None:
        """From this commit on the run needs an orchestration, and the watchdog sees to it."""
        run = self.run
        run.queued, run.host = False, host
        self.put(records.open_key(run.cluster, run.runbook), RunReference(run=run.id))

    def _take(self, resource: str) -> str | None:
        key = records.lock_key(resource)
        if held := self._store.get(key):
            return records.decode(RunReference, held).run
        self.create(key, RunReference(run=self.run.id))
        return None

    def _sealed(self) -> list[Write]:
        run = self.run
        idle = run.state in _LONG_WAITS and not any(progress.operation_in_flight for progress in run.steps)
        if run.holds_lock and (run.is_final or (idle and run.debt() is None)):
            self._remove(records.lock_key(run.cluster))
            run.holds_lock = False
        # A parked run follows no operation to its end, and must not keep other clusters waiting for ever.
        if run.is_final or run.state in _LONG_WAITS:
            self.unlock_shared()
        is_down = run.down_since or run.is_in_its_outage or run.cluster_has_failed
        is_urgent = not run.is_final and bool(is_down or any(progress.advice for progress in run.steps))
        if is_urgent and not run.is_listed_as_urgent:
            self.put(records.urgent_key(run.id), RunReference(run=run.id))
        elif run.is_listed_as_urgent and not is_urgent:
            self._remove(records.urgent_key(run.id))
        run.is_listed_as_urgent = is_urgent
        if run.rollout and self.is_news:
            alarming = bool(run.permanent_changes() or run.is_at_its_proof) and run.state != "succeeded"
            news = RunUpdate(run=run.id, seat=run.seat, alarming=alarming)
            self.create(f"{records.news_prefix(run.rollout)}{run.id}:{run.journal_length:08}", news)
        self.is_news = False
        return super()._sealed()

    def _close(self) -> None:
        run = self.run
        run.gate = run.sleep = run.attention = run.recovery = run.down_since = None
        run.queued, run.hooks = False, []
        for step, progress in run.steps_with_progress():
            if step.kind == FINALLY_HOOK and progress.leftover:
                progress.status = "failed"
            if progress.status not in {"done", "undone", "failed"}:
                progress.status = "skipped"
            progress.forget_urls()
        self._remove(records.open_key(run.cluster, run.runbook))
        for claim in run.plan.claims if run.plan else []:
            self._remove(records.claim_key(claim))

    def _remove(self, key: str) -> None:
        """Deletes a reference to this run, and never one to another."""
        self._writes.pop(key, None)
        item = self._store.get(key)
        if item and records.decode(RunReference, item).run == self.run.id:
            self._writes[key] = Write(key, None, item.version)
