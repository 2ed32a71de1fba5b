"""What a step gets to look at."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel

from activities.kit.observing import DOUBTED_FOR, ClusterGone, read_cluster
from activities.kit.results import Wait
from shared.arm.client import Arm
from shared.arm.cluster import Cluster
from shared.arm.views import View
from shared.kube.client import Kube
from shared.models.failure import CutoverError, Failure
from shared.models.freeze import Frozen, frozen
from shared.models.plan import Plan
from shared.models.progress import Operation, Progress
from shared.models.resource_id import ResourceId
from shared.models.run import Run
from shared.services import Services
from shared.store import records
from shared.store.run_transaction import RunTransaction

# By when a read shows a write that has arrived.
SHOWS_WITHIN = timedelta(minutes=2)
_READ_HOLDS_FOR = timedelta(seconds=30)
_ASK_AGAIN_AFTER = timedelta(minutes=1)
_REPORT_EVERY = timedelta(minutes=5)


@dataclass(frozen=True)
class StepContext:
    services: Services
    transaction: RunTransaction
    progress: Progress
    plan_again: Callable[[Cluster], Plan]

    @property
    def run(self) -> Run:
        return self.transaction.run

    @property
    def plan(self) -> Plan:
        assert self.run.plan is not None, "Steps come from the plan"
        return self.run.plan

    @property
    def arm(self) -> Arm:
        return self.services.arm

    @property
    def now(self) -> datetime:
        return self.services.clock.now()

    @property
    def target(self) -> ResourceId:
        return ResourceId.parse(self.run.cluster)

    @property
    def last_operation(self) -> Operation | None:
        """The operation of the latest try. None if its answer was lost, or a person has resumed since."""
        progress = self.progress
        last = progress.operations[-1] if progress.operations else None
        return last if last and progress.tries and last.at == progress.changed_at else None

    @property
    def failure(self) -> Failure | None:
        return self.last_operation.failure if self.last_operation else None

    @property
    def operation_ended_at(self) -> datetime | None:
        """Azure's own time for the end of a write that succeeded, unless the step has seen it unfinished since."""
        operation, unfinished_at = self.last_operation, self.progress.unfinished_at
        ended_at = operation.ended_at if operation and not operation.failure else None
        return ended_at if ended_at and (unfinished_at is None or ended_at > unfinished_at) else None

    def read[V: View](self, view: type[V], resource_id: str) -> V:
        return view.of(self.arm.get(resource_id))

    def find[V: View](self, view: type[V], resource_id: str) -> V | None:
        body = self.arm.find(resource_id)
        return view.of(body) if body else None

    def cluster(self) -> Cluster:
        return read_cluster(self.services, self.transaction)

    def cluster_if_there(self) -> Cluster | None:
        """For an undo of something that outlives the cluster."""
        try:
            return self.cluster()
        except ClusterGone:
            return None

    def confirm_cluster(self) -> None:
        """Makes sure that it is still the approved one. No cluster is deleted and made anew in half a minute."""
        run = self.run
        if run.cluster_is_gone or run.cluster_read_at is None or abs(self.now - run.cluster_read_at) > _READ_HOLDS_FOR:
            self.cluster()

    def frozen(self, *, at_once: bool = False, after: timedelta = timedelta(0)) -> Frozen | None:
        """The freeze that the steps left for the window would begin in, or run into."""
        run, now = self.run, self.now
        freezes = self.services.run_store.freezes().covering(run.cluster_tags or {}, now)
        return frozen(freezes, run.window, now + after, run.window_needed(), at_once=at_once)

    def nothing_was_written(self) -> None:
        """The step sees no trace of its writes, so nothing is owed for them, unless one may still be on its way."""
        sent_at = self.progress.changed_at
        # Tries that keep failing may leave no quiet moment in between.
        sent_at = sent_at and min(sent_at, self.progress.failing_since or sent_at)
        if self.failure or sent_at is None or self.now - sent_at >= SHOWS_WITHIN:
            self.progress.writes = 0

    def doubting_absence(self, removal: str) -> Wait | None:
        """For what is not found though Azure has not accepted its `removal`.

        Until the next write, steps of one kind share the wait, or a group that is gone would take 12 minutes a grant.
        """
        progress, steps = self.progress, self.run.steps_with_progress()
        if progress.change == removal and self.last_operation:
            return None
        progress.absent_since = progress.absent_since or self.now
        kind = next(step.kind for step, _ in steps if step.id == progress.id)
        first = min(other.absent_since for step, other in steps if step.kind == kind and other.absent_since)
        if self.now >= max(first + DOUBTED_FOR, progress.absent_since + _ASK_AGAIN_AFTER):
            return None
        note = "Azure does not find what was there, and is asked again in case that is wrong"
        return Wait(note, self.now + _ASK_AGAIN_AFTER)

    def kube(self) -> Kube:
        return self.services.kube.kept_open(self.run.cluster, self.cluster)

    def fact[M: BaseModel](self, name: str, model: type[M]) -> M | None:
        return self.services.run_store.read(model, records.fact_key(self.run.cluster, name))

    def record_fact(self, name: str, fact: BaseModel) -> None:
        """Stores something about the cluster that outlives this run."""
        self.transaction.put(records.fact_key(self.run.cluster, name), fact)

    def report(self, message: str, **figures: Any) -> None:
        """Updates the figures that `status` shows. A new phase or batch is announced at once, the rest now and then."""
        run, memo = self.run, self.progress.memo
        before, run.figures = run.figures, run.figures | figures
        run.gates_read_at = self.now if "gates" in figures else run.gates_read_at
        last = memo.get("reported_at")
        moved_on = any(before.get(name) != run.figures.get(name) for name in ("phase", "batch"))
        due = last is None or self.now - datetime.fromisoformat(last) >= _REPORT_EVERY
        if moved_on or (due and before != run.figures):
            memo["reported_at"] = self.now.isoformat()
            self.transaction.note("progress", message, step=self.progress.id)

    def keep(self, name: str, record: BaseModel) -> None:
        """Stores something too large for the run's own record."""
        self.transaction.put(records.backup_key(self.run.id, name), record)

    def kept[M: BaseModel](self, name: str, model: type[M]) -> M:
        record = self.services.run_store.read(model, records.backup_key(self.run.id, name))
        if record is None:
            raise CutoverError.of("RecordMissing", f"This run's {name} is not in the store.")
        return record
