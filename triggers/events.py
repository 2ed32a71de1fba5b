"""Event Grid: the tag `cutover=<runbook>` on a cluster opens a run, and a failing pool holds one. None approves."""

import logging
import re
from collections.abc import Callable
from typing import Any

import azure.durable_functions as df
import azure.functions as func
from durabletask.client import TaskHubGrpcClient

from activities.runbooks.catalog import RUNBOOKS
from activities.watchdog.pool_failure import PoolFailure
from shared import services
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.models.documents import dig
from shared.models.failure import BadInput
from shared.models.record import Caller
from shared.models.requests import RunRequest
from shared.models.resource_id import CLUSTERS, ResourceId, same
from shared.models.run import Run
from shared.store import records
from shared.store.interface import Write
from shared.store.records import RunReference
from shared.store.run_transaction import RunTransaction
from triggers import orchestrations
from triggers.api.intake import open_run
from triggers.api.problems import Problem

log = logging.getLogger(__name__)
blueprint = df.Blueprint()

TAG = "cutover"
EVENT_GRID = Caller(id="event-grid", name="Event Grid")
_WRITE_SUCCEEDED = "Microsoft.Resources.ResourceWriteSuccess"
_NEW_VERSION = "Microsoft.ContainerService.NewKubernetesVersionAvailable"
_POOL_FAILED = "Microsoft.ContainerService.NodePoolRollingFailed"
_OBJECT_ID_CLAIM = "http://schemas.microsoft.com/identity/claims/objectidentifier"


@blueprint.event_grid_trigger(arg_name="event")
@blueprint.durable_client_input(client_name="client")
def cluster_events(event: func.EventGridEvent, client: df.SyncDurableFunctionsClient) -> None:
    """An exception makes Event Grid deliver again, which is right when Azure or the store is down."""
    app = services.current()
    # The payload picks the class, whatever the annotation says, and the two name their fields differently.
    kind, source = (event.type, event.source) if isinstance(event, func.CloudEvent) else (event.event_type, event.topic)
    if same(str(kind), _WRITE_SUCCEEDED) and not _is_own_write(event.get_json(), app):
        _on_write(app, client, str(event.id), _cluster(app, event.subject))
    elif same(str(kind), _NEW_VERSION):
        # The subject is only the cluster's name.
        _on_new_version(app, client, _cluster(app, source), event.get_json())
    elif same(str(kind), _POOL_FAILED):
        at = event.time if isinstance(event, func.CloudEvent) else event.event_time
        _on_pool_failure(
            app, client, str(source), PoolFailure(str(event.id), at, dig(event.get_json(), "nodePoolName"))
        )


def _on_pool_failure(app: services.Services, client: TaskHubGrpcClient, cluster: str, failure: PoolFailure) -> None:
    for run_id in list(app.run_store.open_run_ids(cluster, queued=True)):
        orchestrations.command(app, client, run_id, failure.hold)


def _on_write(app: services.Services, client: TaskHubGrpcClient, event_id: str, cluster: Cluster | None) -> None:
    if cluster is None:
        return
    runbook = RUNBOOKS.get(_tagged_for(cluster))
    tag_key = records.fact_key(cluster.id, "tag")
    if runbook is None:
        _forget(app, tag_key)
    elif runbook.opens_on_tag(cluster) and not _was_answered(app, tag_key, runbook.name):
        request = RunRequest(runbook=runbook.name, cluster=cluster.id)
        _open(
            app,
            client,
            request,
            event_id,
            lambda transaction: transaction.put(tag_key, RunReference(run=transaction.run.id, detail=runbook.name)),
        )


def _on_new_version(app: services.Services, client: TaskHubGrpcClient, cluster: Cluster | None, data: Any) -> None:
    runbook = RUNBOOKS.get(_tagged_for(cluster)) if cluster else None
    if cluster and runbook and (parameters := runbook.opens_on_version(ArmCache(app.arm), cluster, data)):
        # AKS announces a version again and again. Each pool is offered it once.
        key = " ".join(parameters.values())
        _open(app, client, RunRequest(runbook=runbook.name, cluster=cluster.id, parameters=parameters), key)


def _open(
    app: services.Services,
    client: TaskHubGrpcClient,
    request: RunRequest,
    key: str,
    also: Callable[[RunTransaction], None] | None = None,
) -> None:
    try:
        run, is_new = open_run(app, EVENT_GRID, request, f"{request.cluster.lower()} {key}", also)
    except Problem as problem:
        log.info("No run for %s: %s", request.cluster, problem)
        return
    if is_new:
        orchestrations.launch(client, run)


def _cluster(app: services.Services, named: Any) -> Cluster | None:
    """Events carry no tags, so the cluster has to be read."""
    resource = re.sub(r"(?i)/providers/Microsoft\.Resources/tags/default$", "", str(named))
    try:
        body = app.arm.find(ResourceId.parse(resource, CLUSTERS).text)
    except BadInput:
        return None
    return Cluster.of(body) if body else None


def _tagged_for(cluster: Cluster) -> str:
    return (cluster.tag(TAG) or "").strip().lower()


def _is_own_write(data: Any, app: services.Services) -> bool:
    writers = {dig(data, "claims", _OBJECT_ID_CLAIM), dig(data, "authorization", "evidence", "principalId")}
    own = app.arm.own_object_id()
    # The evidence writes the id without dashes.
    return own is not None and any(same(writer.replace("-", ""), own.replace("-", "")) for writer in writers if writer)


def _was_answered(app: services.Services, tag_key: str, runbook: str) -> bool:
    """A tag asks once. Only a run that was blocked is tried again when the cluster changes."""
    earlier = app.run_store.read(RunReference, tag_key)
    if earlier is None or earlier.detail != runbook:
        return False
    # A run that has been pruned leaves its answer standing.
    run = app.run_store.read(Run, records.run_key(earlier.run))
    return run is None or run.state != "blocked"


def _forget(app: services.Services, tag_key: str) -> None:
    if item := app.run_store.store.get(tag_key):
        app.run_store.store.commit([Write(tag_key, None, item.version)])
