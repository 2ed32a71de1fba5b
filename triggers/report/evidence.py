"""What a change ticket needs to know about a run.

It is made from the run and the journal as the API shows them, so nothing in a run's backup can get into it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from shared.models.record import Caller, Decision
from shared.outage import outage_of
from shared.text import Document


class Downtime(BaseModel):
    began_at: datetime
    # Null while the cluster is down. `seconds` then counts up to the report's `as_of`.
    ended_at: datetime | None
    seconds: float
    # What the two times are.
    measure: str


class Comparison(BaseModel):
    what: str
    before: str | None
    after: str | None
    changed: bool


class Waiver(BaseModel):
    check: str
    reason: str
    by: Caller
    at: datetime


class Write(BaseModel):
    step: str
    change: str
    at: datetime
    ended_at: datetime | None
    operation_id: str | None
    correlation_id: str | None
    outcome: Literal["accepted", "succeeded", "failed"]
    error: str | None


class Evidence(BaseModel):
    notice: str | None
    as_of: datetime
    requested_by: Caller
    decisions: list[Decision]
    waivers: list[Waiver]
    deferrals: list[Waiver]
    comparison: list[Comparison]
    writes: list[Write]
    expected_downtime_seconds: int | None
    downtime: Downtime | None


def gather(run: Document, journal: Sequence[Document], notice: str | None, now: datetime | None = None) -> Evidence:
    """Without a clock, the report speaks of the time at which the record was last written."""
    written = [run["updated_at"], *(entry["at"] for entry in journal[-1:])]
    as_of = now or max(map(datetime.fromisoformat, written))
    outage = outage_of(run)
    return Evidence(
        notice=notice or None,
        as_of=as_of,
        requested_by=run["requested_by"],
        decisions=run["decisions"],
        waivers=waivers_of(run),
        deferrals=waivers_of(run, "deferrals"),
        comparison=comparison_of(run),
        writes=[_write(step["id"], operation) for step in run["steps"] for operation in step["operations"]],
        expected_downtime_seconds=run["plan"]["expected_downtime_seconds"] if run["plan"] else None,
        downtime=Downtime(
            began_at=outage.began, ended_at=outage.ended, seconds=outage.seconds(as_of), measure=outage.measure
        )
        if outage
        else None,
    )


def waivers_of(run: Document, kind: str = "waivers") -> list[Waiver]:
    """Waivers come with the request and cannot be added later, so the requester is their author."""
    return [
        Waiver(check=check, reason=reason, by=run["requested_by"], at=run["created_at"])
        for check, reason in run.get(kind, {}).items()
    ]


def comparison_of(run: Document) -> list[Comparison]:
    before, after = ((run.get(side) or {}).get("facts", {}) for side in ("before", "after"))
    rows = []
    for what in before | after:
        # A pool can come or go. Anything else that is missing could not be read.
        absent = "absent" if what.startswith("Pool ") else None
        was, now = (side.get(what, absent) if side else None for side in (before, after))
        rows.append(Comparison(what=what, before=was, after=now, changed=None not in (was, now) and was != now))
    return rows


def _write(step: str, operation: Document) -> Write:
    failure = operation["failure"]
    return Write(
        step=step,
        change=operation["change"],
        at=operation["at"],
        ended_at=operation["ended_at"],
        operation_id=operation["id"],
        correlation_id=operation["correlation_id"],
        outcome="failed" if failure else "succeeded" if operation["ended_at"] else "accepted",
        error=f"{failure['code']}: {failure['message']}" if failure else None,
    )
