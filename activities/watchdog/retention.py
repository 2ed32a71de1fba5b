"""Deletes finished runs and rollouts with their histories. What is known about a cluster is kept for ever."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from durabletask.client import OrchestrationQuery, TaskHubGrpcClient

from activities.orchestrations import ENDED
from shared.models.record import OrchestratedRecord
from shared.models.rollout import Rollout
from shared.models.run import Run
from shared.store import records
from shared.store.interface import Item, Store, Write
from shared.store.records import RunReference

# So that one round ends well inside a function's time limit.
_RUNS_PER_ROUND = 100
_ROLLOUTS_PER_ROUND = 2


def prune(store: Store, client: TaskHubGrpcClient, before: datetime) -> None:
    # Keys sort newest first, so all that follow this one were created before the limit.
    limit = f"{before:%Y%m%d-%H%M%S}"
    for item, rollout in islice(
        _ended(store, Rollout, records.ROLLOUTS, records.rollout_key(limit), before), _ROLLOUTS_PER_ROUND
    ):
        if not _purge_history(client, rollout):
            continue
        # The record goes first here: a retry that wins the race must find every member.
        _delete(store, item, rollout)
        records.delete_all(store, records.member_key(rollout.id, ""))
        records.delete_all(store, records.news_prefix(rollout.id))
        records.delete_all(store, records.journal_prefix(rollout.id))
    runs = _ended(store, Run, records.RUNS, records.run_key(limit), before)
    orphans = ((item, run) for item, run in runs if not (run.rollout and store.get(records.rollout_key(run.rollout))))
    for item, run in islice(orphans, _RUNS_PER_ROUND):
        if not _purge_history(client, run):
            continue
        # And last here, so that an interrupted round leaves no backup behind.
        records.delete_all(store, records.backup_key(run.id, ""))
        records.delete_all(store, records.journal_prefix(run.id))
        _delete(store, item, run)


def _purge_history(client: TaskHubGrpcClient, record: OrchestratedRecord) -> bool:
    """Whether all of it is gone. Only the record leads to it, so until then the record stays."""
    # The Functions host does not purge an instance's children, so they are found by their ids.
    found = client.get_all_orchestration_states(
        OrchestrationQuery(instance_id_prefix=f"{record.id}.", max_instance_count=100)
    )
    # A later epoch is a retry that has just begun.
    instances = [state for state in found if int(state.instance_id.split(".")[1]) <= record.epoch]
    for state in instances:
        if state.runtime_status in ENDED:
            client.purge_orchestration(state.instance_id, recursive=False)
        else:
            client.terminate_orchestration(state.instance_id)
    return all(state.runtime_status in ENDED for state in instances)


def _ended[D: OrchestratedRecord](
    store: Store, model: type[D], prefix: str, after: str, before: datetime
) -> Iterator[tuple[Item, D]]:
    for item in records.scan_all(store, prefix, after):
        record = records.decode(model, item)
        if record.is_final and record.updated_at < before:
            yield item, record


def _delete(store: Store, item: Item, record: OrchestratedRecord) -> None:
    request = store.get(record.request_key) if record.request_key else None
    # A later record may have taken the key over.
    request = request if request and records.decode(RunReference, request).run == record.id else None
    store.commit([Write(found.key, None, found.version) for found in (item, request) if found])
