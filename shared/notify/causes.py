"""Which changes of a run or a rollout people are told of. The words are those of its account."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from textwrap import shorten
from typing import Any, Self

from shared.models.destination import Kind
from shared.models.failure import redact
from shared.models.notice import Notice
from shared.models.record import Alert, OrchestratedRecord
from shared.models.rollout import Rollout, wave_of
from shared.models.rollout_account import account_of
from shared.models.run import Run
from shared.text import short_name

_DOWN = {"ClusterDown", "StoppedTooLong", "ClusterFailed"}
# Each of these repeats what has a message of its own.
_UNTOLD = {"ApprovalExpiring", "FinallyFailed", "Halted", "RunWaitsForAPerson"}
_WITHDRAWN = "DoNotApply"
_LONGEST = 600


@dataclass(frozen=True)
class Before:
    """As much of a record as it takes to tell what a commit changes."""

    state: str
    gate: object
    was_asking: bool
    was_final: bool
    alerts: Sequence[Alert]
    advice: frozenset[str]
    was_halted: bool

    @classmethod
    def of(cls, record: OrchestratedRecord) -> Self:
        assert isinstance(record, Run | Rollout)
        return cls(
            state=record.state,
            gate=record.gate,
            was_asking=record.unanswered is not None,
            was_final=record.is_final,
            alerts=tuple(record.alerts),
            advice=_advice_in(record) if isinstance(record, Run) else frozenset(),
            was_halted=isinstance(record, Rollout) and bool(record.halts),
        )


def notices_of(record: OrchestratedRecord, before: Before, now: datetime) -> list[Notice]:
    assert isinstance(record, Run | Rollout)
    alerts = [alert for alert in record.alerts if alert not in before.alerts and alert.code not in _UNTOLD]
    told = _of_run(record, before, alerts, now) if isinstance(record, Run) else _of_rollout(record, before, alerts)
    common = {"at": now, "about": record.id, "runbook": record.runbook, "ticket": record.ticket}
    return [Notice(**common, **{"asks": asked_by(record, it["kind"], now), **it}) for it in told]


def asked_by(record: Run | Rollout, kind: Kind, now: datetime) -> str:
    if isinstance(record, Run):
        return record.account(now=now).advice or ""
    if kind == "halted" and record.halted and not (record.ending or record.is_final):
        return kind
    return record.gate.hash if kind == "approval" and record.gate else ""


def _of_run(run: Run, before: Before, alerts: list[Alert], now: datetime) -> Iterator[dict[str, Any]]:
    said: dict[Kind, list[str]] = {}
    if run.gate and run.gate != before.gate and not run.queued:
        said["approval"] = []
    if run.state == "needs_attention" != before.state:
        said["parked"] = []
    advice = _advice_in(run)
    asking: Kind = "down" if run.down_since else "action"
    if advice - before.advice:
        said[asking] = []
    # A start that is tried for hours raises an alert each time, and asks the same of a person.
    is_told = "parked" in said or bool(advice and advice == before.advice)
    for alert in alerts:
        if alert.code or not is_told:
            kind = "down" if alert.code in _DOWN else "action" if alert.code else asking
            said.setdefault(kind, []).append(alert.message)
    for kind, messages in said.items():
        account, detail = run.account(now=now), " ".join(messages)
        # An alert is all that there is to act on once nobody is waited for, or if it is about something else.
        apart = {it.code for it in alerts if it.code and not (account.advice and account.advice in it.message)} - _DOWN
        is_all = kind == "action" and (not account.advice or bool(apart and advice <= before.advice))
        yield {
            "kind": kind,
            "name": short_name(run.cluster),
            "rollout": run.rollout,
            "wave": wave_of(run.seat) if run.rollout else None,
            "gathers": run.rollout is not None,
            "condition": account.condition or run.trouble_seen or "The run did not see whether the cluster is up.",
            "detail": _brief(account.doing if is_all else detail or account.doing),
            "advice": _brief(detail if is_all else account.advice or "Nothing yet. The run goes on by itself."),
            "lasts": kind == "action" and bool(apart - {_WITHDRAWN}),
        } | ({"asks": ""} if is_all else {})


def _of_rollout(rollout: Rollout, before: Before, alerts: list[Alert]) -> Iterator[dict[str, Any]]:
    def told(kind: Kind, detail: str, advice: str | None, **more: Any) -> dict[str, Any]:
        words = {"detail": _brief(detail), "advice": _brief(advice or "")}
        return {"kind": kind, "name": rollout.id, "rollout": rollout.id, **words, **more}

    if rollout.gate and rollout.gate != before.gate:
        wave = [wave.name for wave in rollout.waves].index(rollout.gate.wave)
        # Each cluster that leaves a wave has it asked for again.
        yield told("approval", rollout.reason, account_of(rollout).advice, wave=wave, gathers=before.was_asking)
    if rollout.halted and not (before.was_halted or rollout.ending):
        # Its state follows at its next move.
        standing_still = rollout.model_copy(update={"state": "needs_attention", "gate": None})
        yield told("halted", rollout.halted, account_of(standing_still).advice)
    if alerts:
        yield told("action", rollout.reason, " ".join(alert.message for alert in alerts), gathers=True)
    if rollout.is_final and not before.was_final:
        advice = "Nothing." if rollout.state == "succeeded" else "See which clusters were left, and why."
        yield told("ended", f"Its state is {rollout.state}. {rollout.reason}", advice)


def _advice_in(run: Run) -> frozenset[str]:
    return frozenset(progress.advice for progress in (*run.steps, run.recovery) if progress and progress.advice)


def _brief(text: str) -> str:
    return shorten(redact(text), _LONGEST, placeholder=" ...")
