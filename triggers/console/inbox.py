"""Runs and rollouts as rows of a list, and which of the open ones wait for the caller."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from heapq import nsmallest

from activities.engine.commands import is_second_person
from activities.rollout.standings import hold_on, standings_in
from shared.models.account import Actor
from shared.models.record import Caller
from shared.models.rollout import Rollout
from shared.models.rollout_account import account_of
from shared.models.run import Run
from shared.store import records
from shared.text import counts_of, distinct_names, rollout_title, short_name
from triggers.api.routing import Call

# Each is one read of the store, at each update of the page.
MAX_OPEN = 500
_READERS = 8
_URGENCY = {"needs_attention": 0, "awaiting_approval": 1, "paused": 2}


@dataclass(frozen=True)
class Row:
    id: str
    path: str
    title: str
    runbook: str
    state: str
    note: str
    advice: str | None
    asked_by: str
    at: datetime
    needs_me: bool
    down_since: datetime | None = None
    in_rollout: bool = False
    # Of a rollout's clusters, by how they stand.
    counts: dict[str, int] | None = None

    @property
    def is_in_trouble(self) -> bool:
        return bool(self.down_since and self.advice)

    def urgency(self) -> tuple[object, ...]:
        if self.down_since:
            return 0, not self.is_in_trouble, self.counts is not None, self.down_since
        return 1, _URGENCY.get(self.state, len(_URGENCY)), self.at

    @property
    def is_routine(self) -> bool:
        """A rollout's row stands for those of its runs that are simply going."""
        return self.in_rollout and not (self.advice or self.down_since)


@dataclass(frozen=True)
class Inbox:
    rows: list[Row]
    # Where the next page begins, if more is open than one page reads.
    after: str | None


def inbox_of(call: Call, after: str | None) -> Inbox:
    """Runs that are queued in a rollout are not read: their wave is approved, and not they."""
    app = call.app
    open_ids = [*app.rollouts.open_ids(), *app.run_store.open_run_ids()]
    later = [found for found in open_ids if after is None or _place(found) > _place(after)]
    ids = nsmallest(MAX_OPEN, later, key=_place)

    def read(record_id: str) -> Run | Rollout:
        is_rollout = record_id.startswith(records.ROLLOUT)
        return app.rollouts.rollout(record_id) if is_rollout else app.run_store.run(record_id)

    with ThreadPoolExecutor(_READERS) as pool:
        found = [record for record in pool.map(read, ids) if not record.is_final]
    rows = [row for row in rows_of(call, [*app.run_store.urgent_runs(), *found]) if not row.is_routine]
    return Inbox(sorted(rows, key=Row.urgency), ids[-1] if len(later) > MAX_OPEN else None)


def rows_of(call: Call, found: Iterable[Run | Rollout]) -> list[Row]:
    """Each record once, where it first comes."""
    unique = {record.id: record for record in found}.values()
    names = distinct_names(record.cluster for record in unique if isinstance(record, Run))
    return [_run_row(call, it, names[it.cluster]) if isinstance(it, Run) else _rollout_row(call, it) for it in unique]


def _run_row(call: Call, run: Run, title: str) -> Row:
    account = run.account(hold_on(call.app, run))
    is_news = account.down_since or run.unread_since or run.cluster_has_failed or run.attention
    return Row(
        id=run.id,
        path=f"runs/{run.id}",
        title=title,
        runbook=run.runbook,
        state=run.state,
        note=f"{account.condition} {account.doing}" if is_news else account.doing,
        advice=account.advice,
        asked_by=run.requested_by.name,
        at=run.created_at,
        # Whoever cannot act on a cluster that is down can still call somebody who can.
        needs_me=_may_act(call, account.actor, [run.requested_by]) or bool(account.down_since and account.actor),
        down_since=account.down_since,
        in_rollout=run.rollout is not None,
    )


def _rollout_row(call: Call, rollout: Rollout) -> Row:
    standings = standings_in(call.app, rollout)
    account, document = account_of(rollout, standings), rollout.public()
    trouble = next((it for it in standings if it.account.down_since and it.account.actor), None)
    return Row(
        id=rollout.id,
        path=f"rollouts/{rollout.id}",
        title=rollout_title(document),
        runbook=rollout.runbook,
        state=rollout.state,
        note=f"{short_name(trouble.cluster)}: {trouble.account.condition}" if trouble else rollout.reason,
        advice=account.advice,
        asked_by=rollout.requested_by.name,
        at=rollout.created_at,
        needs_me=_may_act(call, account.actor, rollout.askers),
        down_since=trouble.account.down_since if trouble else None,
        counts=counts_of(document, [standing.model_dump() for standing in standings]),
    )


def _may_act(call: Call, actor: Actor | None, askers: list[Caller]) -> bool:
    if actor is None or call.why_forbidden(actor):
        return False
    return actor != "Approver" or is_second_person(call.caller, askers, call.app.settings)


def _place(record_id: str) -> tuple[bool, str]:
    """Rollouts come first. Ids begin with their time, so then come the runs that have been open longest."""
    return not record_id.startswith(records.ROLLOUT), record_id
