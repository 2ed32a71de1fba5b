"""Event Grid: the tag `cutover=<runbook>` on a cluster opens a run. It never approves one."""

import logging
import re
from typing import Any

import azure.durable_functions as df
import azure.functions as func

from activities.catalog import RUNBOOKS
from shared import services
from shared.arm.cluster import Cluster
from shared.models.documents import dig
from shared.models.failure import BadInput
from shared.models.requests import RunRequest
from shared.models.resource_id import CLUSTERS, ResourceId, same
from shared.models.run import Caller
from shared.store import records
from shared.store.interface import Write
from shared.store.records import RunReference
from triggers import engine
from triggers.intake import open_run
from triggers.problems import Problem

log = logging.getLogger(__name__)
blueprint = df.Blueprint()

TAG = "cutover"
EVENT_GRID = Caller(id="event-grid", name="Event Grid")
_WRITE_SUCCEEDED = "Microsoft.Resources.ResourceWriteSuccess"
_OBJECT_ID_CLAIM = "http://schemas.microsoft.com/identity/claims/objectidentifier"


@blueprint.event_grid_trigger(arg_name="event")
@blueprint.durable_client_input(client_name="client")
def cluster_events(event: func.EventGridEvent, client: df.SyncDurableFunctionsClient) -> None:
    """An exception makes Event Grid deliver again, which is right when Azure or the store is down."""
    app = services.current()
    # The payload picks the class, whatever the annotation says, and the two name this field differently.
    kind = event.type if isinstance(event, func.CloudEvent) else event.event_type
    cluster_id = _written_cluster(event.subject) if same(str(kind), _WRITE_SUCCEEDED) else None
    if cluster_id is None or _is_own_write(event.get_json(), app):
        return
    # The event carries no tags.
    body = app.arm.find(cluster_id)
    if body is None:
        return
    cluster = Cluster.of(body)
    runbook = RUNBOOKS.get((cluster.tag(TAG) or "").strip().lower())
    tag_key = records.fact_key(cluster.id, "tag")
    if runbook is None:
        _forget(app, tag_key)
        return
    if not runbook.opens_on_tag(cluster) or _was_answered(app, tag_key, runbook.name):
        return
    try:
        run, is_new = open_run(
            app,
            EVENT_GRID,
            RunRequest(runbook=runbook.name, cluster=cluster.id),
            f"{cluster.id.lower()} {event.id}",
            lambda edit: edit.put(tag_key, RunReference(run=edit.run.id, detail=runbook.name)),
        )
    except Problem as problem:
        log.info("No run for %s: %s", cluster.id, problem)
        return
    if is_new:
        engine.launch(client, run)


def _written_cluster(subject: Any) -> str | None:
    resource = re.sub(r"(?i)/providers/Microsoft\.Resources/tags/default$", "", str(subject))
    try:
        return ResourceId.parse(resource, CLUSTERS).text
    except BadInput:
        return None


def _is_own_write(data: Any, app: services.Services) -> bool:
    writers = {dig(data, "claims", _OBJECT_ID_CLAIM), dig(data, "authorization", "evidence", "principalId")}
    own = app.arm.own_object_id()
    # The evidence writes the id without dashes.
    return own is not None and any(same(writer.replace("-", ""), own.replace("-", "")) for writer in writers if writer)


def _was_answered(app: services.Services, tag_key: str, runbook: str) -> bool:
    """A tag asks once. Only a run that was blocked is tried again when the cluster changes."""
    earlier = app.ledger.read(RunReference, tag_key)
    return earlier is not None and earlier.detail == runbook and app.ledger.run(earlier.run).state != "blocked"


def _forget(app: services.Services, tag_key: str) -> None:
    if item := app.ledger.store.get(tag_key):
        app.ledger.store.commit([Write(tag_key, None, item.version)])
