"""The one account of a run that pages, commands, alerts and reports all give. It follows from the record alone."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from shared.outage import CLUSTER, Outage
from shared.text import moment

if TYPE_CHECKING:
    from shared.models.run import Run

Power = Literal["up", "down", "unknown", "gone"]
Actor = Literal["Approver", "Operator"]
# Estimates are rough, and nobody is woken for less.
_OVERDUE_SECONDS = 15 * 60
_READ_THE_LOG = "Read the cluster's activity log"
_MINUTE = "%Y-%m-%d %H:%M UTC"


class Account(BaseModel, frozen=True):
    cluster: Power
    # Of the cluster, or of whatever else the run takes down.
    down_since: datetime | None
    # The same in words.
    condition: str
    # What the run is doing or waiting for, or how it ended.
    doing: str
    # Who has to act, and how. Nobody, while the run goes on by itself.
    actor: Actor | None
    advice: str | None


def account_of(run: "Run", outage: Outage | None, hold: str | None, now: datetime) -> Account:
    """`hold` is why the run's rollout lets no cluster begin its disruptive steps."""
    planned = outage if outage and outage.ended is None and not run.is_final else None
    overrun = planned.seconds(now) - run.plan.expected_downtime_seconds if planned and run.plan else 0
    actor, advice = _who_acts(run, is_overdue=overrun > _OVERDUE_SECONDS)
    how = ", which is longer than planned" if overrun > 0 else ", as planned" if planned and not actor else ""
    cluster, down_since, condition = _condition(run, planned, how)
    doing = _doing(run, hold)
    return Account(cluster=cluster, down_since=down_since, condition=condition, doing=doing, actor=actor, advice=advice)


def _condition(run: "Run", planned: Outage | None, how: str) -> tuple[Power, datetime | None, str]:
    if run.cluster_is_gone:
        return "gone", None, "The cluster has been deleted."
    if run.is_final:
        if not (state := run.after.facts.get("State") if run.after else None):
            return "unknown", None, ""
        power: Power = "up" if state == "Succeeded/Running" else "down" if state.endswith("/Stopped") else "unknown"
        return power, None, f"When the run ended, the cluster was {state if power == 'unknown' else power}."
    if run.down_since or (planned and planned.of == CLUSTER and run.is_stopping):
        since = planned.began if planned and planned.of == CLUSTER else run.down_since
        return "down", since, f"The cluster has been down since {since:{_MINUTE}}{how}."
    if planned and planned.of != CLUSTER:
        return "up", planned.began, f"{planned.of} has been down since {planned.began:{_MINUTE}}{how}."
    if run.unread_since:
        return "unknown", None, f"The cluster has not answered since {run.unread_since:{_MINUTE}}, and may be down."
    if run.awaits_cluster:
        return "unknown", None, f"The cluster need not be up before the window. {run.trouble_seen}".strip()
    if _has_failed_unaccountably(run):
        return "unknown", None, "Azure shows the cluster as Failed. If that was a start, it is down."
    if run.cluster_has_failed:
        return "up", None, "The cluster is up, but its last operation failed."
    if run.is_watched and run.cluster_read_at:
        return "up", None, "The cluster is up."
    read = run.trouble_seen or ("When the plan was made, the cluster was up." if run.steps else "")
    return "unknown", None, f"{read} The run is not yet watching the cluster.".strip()


def _has_failed_unaccountably(run: "Run") -> bool:
    """A start that has failed reads like any failed update. Only of its own write does the run know which it was."""
    is_own = any(progress.touched and progress.status != "done" for progress in run.steps)
    return run.cluster_has_failed and not (is_own or run.down_since or run.awaits_cluster)


def _doing(run: "Run", hold: str | None) -> str:
    if run.is_final or run.plan is None or not (steps := run.next_steps()):
        return run.reason or "Planning."
    progress = run.progress(steps[0].id)
    # Bringing the cluster back goes on in any state.
    meanwhile = f" {progress.note}" if run.is_recovering and progress.note else ""
    if run.attention:
        what = f"{run.ending_reason} The undo of step" if run.ending else "Step"
        failed = f"{what} {run.remaining()[0].id} has failed: " if run.remaining() else ""
        return f"{failed}{run.attention.message}{meanwhile}"
    if run.state == "paused" or run.queued:
        return f"{run.reason}{meanwhile}"
    if hold and run.can_be_kept_back and not (run.gate or run.is_recovering):
        return f"Kept back by its rollout. {hold}"
    now = progress.note if progress.status != "pending" and progress.note else meanwhile.strip() or steps[0].summary
    if run.gate and steps[0].id != run.steps[0].id:
        now = f"{steps[0].summary}. {now}"
    return f"{run.ending_reason} {now}".strip() if run.ending else now


def _who_acts(run: "Run", *, is_overdue: bool) -> tuple[Actor | None, str | None]:
    if run.is_final:
        return None, None
    asked = next((run.progress(step.id).advice for step in run.next_steps()[:1]), None)
    if run.is_recovering and asked:
        return "Operator", asked
    if run.attention:
        return "Operator", run.attention.by_hand or "Put the cause right, and resume."
    if run.down_since and not run.may_start_cluster:
        return "Operator", run.how_to_start
    if run.state == "paused":
        return "Operator", "Resume the run once the reason for the pause has passed, or abort it."
    if run.gate:
        until = moment(run.gate.expires_at, _MINUTE)
        return "Approver", f"Somebody other than {run.requested_by.name} has to approve or reject it by {until}."
    if run.is_frozen and run.state == "awaiting_window" and run.has_begun_disrupting():
        return "Approver", "The run stands half-way. Lift the freeze if it should not wait for that to end."
    if asked and not run.ending:
        return "Operator", asked
    if is_overdue:
        return "Operator", f"The run goes on trying. {_READ_THE_LOG}, and ask Azure support if an operation hangs."
    if _has_failed_unaccountably(run):
        return "Operator", f"{_READ_THE_LOG}. Start the cluster if it is down, or reconcile it with `az aks update`."
    return None, None
