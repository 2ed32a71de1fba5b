"""Looks at the clusters of open runs, and brings one back itself if the run's orchestration does not."""

from contextlib import suppress
from datetime import datetime, timedelta

from activities.engine.pending_steps import context_of
from activities.engine.turn import take_turn
from activities.kit.observing import read_cluster
from activities.kit.step import notices
from shared.arm.cluster import Cluster
from shared.models.failure import CutoverError
from shared.models.run import Run
from shared.models.turns import Turn
from shared.services import Services
from shared.store.interface import Conflict
from shared.store.run_transaction import RunTransaction

_ROUND = timedelta(minutes=5)
# A run that only waits for a window or a decision may do so for days.
_ROUNDS_BETWEEN_LOOKS_AT_A_WAITING_RUN = 2
_OVERDUE = timedelta(minutes=2)
# The end of a stop, the wait after it, and the start.
_TURNS_A_ROUND = 4


def needs_a_look(run: Run, now: datetime) -> bool:
    if run.recovery or run.down_since:
        return True
    if not run.is_watched or (run.cluster_read_at and abs(now - run.cluster_read_at) < _ROUND / 2):
        return False
    span = run.window.next_span(now, timedelta(0)) if run.window else None
    if run.state == "awaiting_window" and span and abs(now - span.opens) < _OVERDUE:
        # Its checks are about to read everything, along with those of its whole wave.
        return False
    is_waiting = run.state in {"awaiting_window", "awaiting_approval"} and run.debt() is None
    return not is_waiting or now.timestamp() // _ROUND.total_seconds() % _ROUNDS_BETWEEN_LOOKS_AT_A_WAITING_RUN == 0


def watch_cluster(services: Services, run_id: str) -> None:
    # On a conflict, a turn has just looked.
    with suppress(Conflict):
        transaction = services.run_store.transaction(run_id)
        run, before = transaction.run, _what_is_known(transaction.run)
        is_overdue = services.clock.now() > run.due_at + _OVERDUE
        if run.is_final:
            return
        with suppress(CutoverError):
            _tell_of(services, transaction, read_cluster(services, transaction))
        if _what_is_known(run) != before:
            run.request_wake()
            transaction.commit()
        if run.recovery and is_overdue:
            _take_turns(services, run)


def _tell_of(services: Services, transaction: RunTransaction, cluster: Cluster) -> None:
    """What a run that is going would find out, or has parked on, by itself."""
    run = transaction.run
    if run.state in {"running", "rolling_back"} or not run.next_steps():
        return
    step = run.next_steps()[0].id
    news = dict.fromkeys(notices(context_of(services, transaction, run.progress(step)), cluster), "StepOwed")
    if cluster.failed and not run.down_since and run.attention is None:
        news[f"{cluster.name} is {cluster.condition}. If a start has failed, it is down."] = "ClusterFailed"
    for message in news.keys() - {alert.message for alert in run.alerts}:
        transaction.alert(step, message, news[message])


def _what_is_known(run: Run) -> tuple[object, ...]:
    """The account alone will not do: it calls a cluster down from the stop on, and only a read begins the recovery."""
    seen = run.down_since, run.recovery is None, run.missing_since, run.cluster_is_gone, run.cluster_tags
    return *seen, run.account(), run.plan and run.plan.cluster_uid, run.journal_length


def _take_turns(services: Services, run: Run) -> None:
    """A turn depends on the record alone, and any turn may be taken twice."""
    for _ in range(_TURNS_A_ROUND):
        step = run.next_steps()[0]
        turn = Turn(
            run=run.id,
            epoch=run.epoch,
            turn=run.turn,
            activity=step.kind,
            step=step.id,
            undo=run.ending is not None,
            instance=run.sleep.instance if run.sleep else run.instance_id,
            wake_event=run.sleep.event if run.sleep else "wake",
        )
        outcome = take_turn(services, turn)
        # The orchestration, if there is one, still sleeps on an older timer.
        run = services.run_store.change(run.id, lambda transaction: transaction.run.request_wake())
        if outcome.get("seconds") or run.recovery is None:
            return
