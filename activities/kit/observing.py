"""Every read of a run's cluster, by a step or by the watchdog, and what it tells: is it there, the same, and up?"""

from datetime import timedelta

from pydantic import BaseModel

from shared.arm.cluster import Cluster
from shared.models.failure import CutoverError, Failure, NotFound
from shared.models.progress import Progress
from shared.models.resource_id import CLUSTERS, ResourceId, same
from shared.models.run import RECOVERY, Run
from shared.services import Services
from shared.store import records
from shared.store.run_transaction import RunTransaction

CLUSTER_DOWN = "ClusterDown"
# In the memo of a recovery: whether the cluster had VNet integration when it went down.
WAS_INTEGRATED = "integrated"
# How long a read's 403 or 404 is taken for brief trouble. Azure gives both while something new spreads.
DOUBTED_FOR = timedelta(minutes=12)


class ClusterGone(CutoverError):
    """The cluster that was approved has been deleted, whether or not another has taken its name."""


def read_cluster(services: Services, transaction: RunTransaction) -> Cluster:
    run, now = transaction.run, services.clock.now()
    run.unread_since = run.unread_since or now
    try:
        cluster = Cluster.of(services.arm.get(run.cluster))
    except NotFound as error:
        run.missing_since = run.missing_since or now
        if not (run.cluster_is_gone or _is_deleted(services, run, now - run.missing_since)):
            raise CutoverError(error.failure.but(kind="retry")) from None
        advice = "If the cluster was deleted on purpose, abort the run. If it is there after all, resume."
        raise _gone(run, error.failure.but(code="ClusterGone", by_hand=advice)) from None
    run.missing_since = run.unread_since = None
    if run.plan and run.plan.cluster_uid is None:
        run.plan = run.plan.model_copy(update={"cluster_uid": _noted_uid(services, run) or cluster.resource_uid})
    if run.plan and cluster.resource_uid not in {"", run.plan.cluster_uid}:
        message = f"{cluster.name} has been deleted and made anew. Nobody has checked or approved this one."
        raise _gone(run, Failure(code="ClusterReplaced", message=message, by_hand="Abort, and start a new run."))
    run.cluster_is_gone, run.cluster_has_failed, run.cluster_read_at = False, cluster.failed, now
    run.cluster_tags = cluster.tags
    if cluster.healthy or run.awaits_cluster:
        run.up_since = now if run.down_since else run.up_since
        run.down_since = None
    elif run.down_since is None and (cluster.down or (cluster.failed and is_planned_outage(run))):
        run.down_since = now
        if run.may_start_cluster:
            integrated = cluster.access.enable_vnet_integration
            run.recovery = run.recovery or Progress(id=RECOVERY, memo={WAS_INTEGRATED: integrated})
        if not is_planned_outage(run):
            transaction.alert(run.next_step_id, down_message(run), CLUSTER_DOWN)
    return cluster


def is_planned_outage(run: Run) -> bool:
    return run.may_start_cluster and run.is_in_its_outage


def down_message(run: Run) -> str:
    name = ResourceId.parse(run.cluster).name
    seen = f"{name} has been down since {run.down_since:%Y-%m-%d %H:%M} UTC, and not by this run's doing."
    return f"{seen} {'The run will start it again.' if run.may_start_cluster else run.how_to_start}"


class _Fact(BaseModel):
    run: str
    resource_uid: str


def _noted_uid(services: Services, run: Run) -> str | None:
    """A plan of release 0.1.0 has no resourceUID, but what its run has noted about the cluster does."""
    items = records.scan_all(services.run_store.store, records.fact_key(run.cluster, ""))
    facts = [records.decode(_Fact, item) for item in items if '"resource_uid"' in item.value]
    return next((fact.resource_uid for fact in facts if fact.run == run.id), None)


def _is_deleted(services: Services, run: Run, missing: timedelta) -> bool:
    """It takes time and a second witness to give up a cluster that may be down."""
    if missing < DOUBTED_FOR:
        return False
    try:
        listed = services.arm.list(f"/subscriptions/{ResourceId.parse(run.cluster).subscription}/providers/{CLUSTERS}")
        return not any(same(body.get("id"), run.cluster) for body in listed)
    except NotFound:
        # Perhaps the whole subscription has gone.
        return missing > timedelta(hours=24)


def _gone(run: Run, failure: Failure) -> ClusterGone:
    run.cluster_is_gone, run.down_since, run.recovery = True, None, None
    return ClusterGone(failure)
