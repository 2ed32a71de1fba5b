"""What nobody may be watching: a cluster that is still down, a step still owed, an approval running out."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from activities.kit.observing import CLUSTER_DOWN, down_message, is_planned_outage
from shared.models.record import Alert, Decision
from shared.models.resource_id import last_segment
from shared.models.rollout import Rollout
from shared.models.run import START, Run
from shared.settings import Settings

_NOTICE = timedelta(hours=12)
_REMIND_EVERY = timedelta(hours=6)
_STALLED_FOR = timedelta(minutes=15)


class Alarm(NamedTuple):
    code: str
    message: str
    # A lasting danger is raised again. A deadline is raised once.
    repeats: bool = False


def due(record: Run | Rollout, settings: Settings, now: datetime) -> list[Alarm]:
    """The alarms that hold now and have not been raised lately."""
    if isinstance(record, Run):
        waits = record.state == "awaiting_window" and not record.is_past_first_stage
        alarms, approval = list(_dangers(record, settings, now)), record.approval if waits else None
    else:
        wave = record.wave
        alarms, approval = [], wave.approval if wave and wave.count("queued") else None
    alarms += _deadlines(record.gate.expires_at if record.gate else None, approval, settings, now)
    if record.stalled_since and now - record.stalled_since >= _STALLED_FOR:
        since = f"{record.stalled_since:%Y-%m-%d %H:%M} UTC"
        message = f"It has taken no turn since {since}, though it was adopted. The app's log has the cause."
        alarms.append(Alarm("NoProgress", message, repeats=True))
    return [alarm for alarm in alarms if not any(_covers(alert, alarm, now) for alert in record.alerts)]


def _dangers(run: Run, settings: Settings, now: datetime) -> Iterator[Alarm]:
    grace, name = timedelta(minutes=settings.stopped_alert_minutes), last_segment(run.cluster)
    if run.down_since and not is_planned_outage(run):
        yield Alarm(CLUSTER_DOWN, down_message(run), repeats=True)
    if run.plan is None or (debt := run.debt()) is None or not run.owing():
        return
    (step, progress), account = run.owing()[-1], run.account(now=now)
    since = progress.operations[-1].at if progress.operations else progress.changed_at or progress.ended_at or now
    told = " ".join(filter(None, [f"{name}:", account.condition, debt, account.advice]))
    if step.downtime and (account.down_since or account.cluster != "up"):
        if now - since > timedelta(seconds=run.plan.expected_downtime_seconds) + grace:
            yield Alarm("StoppedTooLong", told, repeats=True)
    elif now - since > timedelta(seconds=step.expected_seconds) + grace and (
        run.state in {"needs_attention", "awaiting_window"} or (progress.status == "done" and not step.downtime)
    ):
        yield Alarm("RestartOwed" if step.owes == START else "StepOwed", told, repeats=True)


def _deadlines(
    expires_at: datetime | None, approval: Decision | None, settings: Settings, now: datetime
) -> Iterator[Alarm]:
    if expires_at and _is_near(expires_at, settings.approval_wait_hours, now):
        yield Alarm("ApprovalExpiring", f"The request for approval expires at {expires_at:%Y-%m-%d %H:%M} UTC.")
    if approval and _is_near(approval.valid_until, settings.approval_valid_hours, now):
        lapses = f"{approval.valid_until:%Y-%m-%d %H:%M} UTC"
        yield Alarm(
            "ApprovalExpiring", f"The approval by {approval.by.name} lapses at {lapses}, and is then asked for again."
        )


def _is_near(deadline: datetime, hours: float, now: datetime) -> bool:
    return deadline - min(_NOTICE, timedelta(hours=hours / 4)) <= now < deadline


def _covers(alert: Alert, alarm: Alarm, now: datetime) -> bool:
    return alert.message == alarm.message and (not alarm.repeats or now - alert.at < _REMIND_EVERY)
