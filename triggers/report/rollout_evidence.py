"""What a change ticket needs to know about a whole rollout. Each run is summed up: its own report has the rest."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from pydantic import BaseModel

from shared.models.account import Account
from shared.models.record import Decision
from shared.models.rollout import Rollout
from shared.models.run import Run, State
from shared.services import Services
from shared.text import Document
from triggers.report.evidence import Comparison, Downtime, gather

_READERS = 16


class RunSummary(BaseModel):
    id: str
    cluster: str
    state: State
    reason: str
    account: Account
    plan_hash: str | None
    decisions: list[Decision]
    changes: list[Comparison]
    expected_downtime_seconds: int | None
    downtime: Downtime | None


class RolloutEvidence(BaseModel):
    notice: str | None
    as_of: datetime
    # In the order of the clusters, and for each the oldest first.
    runs: list[RunSummary]


def gather_rollout(services: Services, rollout_id: str) -> Document:
    """The report as JSON has it."""
    transaction = services.rollouts.transaction(rollout_id)
    rollout, members = transaction.rollout, list(transaction.members())
    as_of = _as_of(services, rollout)
    run_ids = [run_id for member in members for run_id in dict.fromkeys([*member.earlier_runs, member.run]) if run_id]
    with ThreadPoolExecutor(_READERS) as threads:
        runs = list(threads.map(lambda run_id: _summary(services, services.run_store.run(run_id)), run_ids))
    journal = services.rollouts.journal(rollout.id, 0, rollout.journal_length).items
    return RolloutEvidence(notice=services.settings.banner or None, as_of=as_of, runs=runs).model_dump(mode="json") | {
        "rollout": rollout.public(),
        "clusters": [member.public(rollout.waves) for member in members],
        "journal": [entry.model_dump(mode="json") for entry in journal],
    }


def _as_of(services: Services, record: Run | Rollout) -> datetime:
    return record.updated_at if record.is_final else services.clock.now()


def _summary(services: Services, run: Run) -> RunSummary:
    evidence = gather(run.public(), [], None, _as_of(services, run))
    return RunSummary(
        id=run.id,
        cluster=run.cluster,
        state=run.state,
        reason=run.reason,
        account=run.account(),
        plan_hash=run.plan.hash if run.plan else None,
        decisions=run.decisions,
        changes=[row for row in evidence.comparison if row.changed],
        expected_downtime_seconds=evidence.expected_downtime_seconds,
        downtime=evidence.downtime,
    )
