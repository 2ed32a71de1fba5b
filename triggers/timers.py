"""At start-up and every five minutes: raises alarms, looks at the clusters, and adopts lost orchestrations."""

import logging
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import azure.durable_functions as df
import azure.functions as func
import grpc

from activities.watchdog import alarms
from activities.watchdog.cluster_watch import needs_a_look, watch_cluster
from activities.watchdog.locks import free_dead_locks
from activities.watchdog.retention import prune
from shared import deadline, logs, services
from shared.bugs import describe_bug
from shared.models.run import Run
from shared.store.rollout_transaction import RolloutTransaction
from shared.store.rollouts import Rollouts
from shared.store.run_transaction import RunTransaction
from shared.store.runs import RunStore
from triggers import orchestrations

blueprint = df.Blueprint()
log = logging.getLogger(__name__)

_WATCH_SECONDS = 180
_SIDE_BY_SIDE = 8


@blueprint.timer_trigger(arg_name="timer", schedule="0 */5 * * * *", run_on_startup=True, use_monitor=False)
@blueprint.durable_client_input(client_name="client")
def watchdog(timer: func.TimerRequest, client: df.SyncDurableFunctionsClient) -> None:
    """Alarms come first, since they need only the store. If any part fails the round does, for Azure to notice."""
    app = services.current()
    app.heartbeats.announce()
    app.notifier.nudge()
    failed: list[str] = []
    runs = _warn(app, app.run_store, app.run_store.open_run_ids(), failed)
    rollouts = _warn(app, app.rollouts, app.rollouts.open_ids(), failed)
    for run in _watch_clusters(app, runs, failed):
        runs[run.id] = run
    for record in (*runs.values(), *rollouts.values()):
        with _apart(record.id, failed):
            orchestrations.ensure_orchestration(app, client, record)
    with _apart("the locks", failed):
        free_dead_locks(app.run_store)
    if app.outbox:
        app.outbox.flush()
    app.heartbeats.note_round(failed)
    if failed:
        raise RuntimeError(f"Could not look after {', '.join(failed[:10])}. The log has the cause.")


def _warn(app: services.Services, store: RunStore | Rollouts, ids: Iterable[str], failed: list[str]) -> dict[str, Any]:
    """Returns the records that could be read, by id."""

    def warn(transaction: RunTransaction | RolloutTransaction) -> None:
        for alarm in alarms.due(transaction.record, app.settings, transaction.now):
            if isinstance(transaction, RunTransaction):
                transaction.alert(transaction.run.next_step_id, alarm.message, alarm.code, again=True)
            else:
                transaction.alert(alarm.code, alarm.message)

    found = {}
    for record_id in ids:
        with _apart(record_id, failed):
            found[record_id] = store.transaction(record_id).record
            if alarms.due(found[record_id], app.settings, app.clock.now()):
                store.change(record_id, warn)
    return found


def _watch_clusters(app: services.Services, runs: dict[str, Run], failed: list[str]) -> list[Run]:
    """Side by side and within a time limit, those that are down first. Returns the records as they then stand."""
    ends_at = time.monotonic() + _WATCH_SECONDS

    def watch(run: Run) -> Run:
        with _apart(run.id, failed), logs.about_run(run.id), deadline.within(ends_at - time.monotonic()):
            if not app.heartbeats.is_anothers(run.host):
                watch_cluster(app, run.id)
                return app.run_store.run(run.id)
        return run

    due = [run for run in runs.values() if needs_a_look(run, app.clock.now())]
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
        return list(threads.map(watch, sorted(due, key=lambda run: run.recovery is None)))


@blueprint.timer_trigger(arg_name="timer", schedule="0 */30 * * * *", run_on_startup=False, use_monitor=False)
@blueprint.durable_client_input(client_name="client")
def retention(timer: func.TimerRequest, client: df.SyncDurableFunctionsClient) -> None:
    app = services.current()
    if app.settings.retention_days:
        prune(app.run_store.store, client, app.clock.now() - timedelta(days=app.settings.retention_days))


@contextmanager
def _apart(subject: str, failed: list[str]) -> Iterator[None]:
    """One bad record must not leave another cluster stopped."""
    try:
        yield
    except grpc.RpcError as error:
        failed.append(subject)
        log.error("The Durable backend does not answer for %s (%s).", subject, error.code())
    except Exception as error:
        failed.append(subject)
        describe_bug(error, f"the watchdog, on {subject}")
