"""Changing a cluster: a fresh read and a conditional PUT of the whole body, in one activity."""

import copy
from collections.abc import Callable

from azure.core import MatchConditions

from activities.engine.step import Scene
from activities.engine.verdicts import Change, Failed, Wait
from shared.arm.client import Accepted, Json
from shared.arm.cluster import Cluster
from shared.models.failure import Failure


def updating(
    scene: Scene, cluster: Cluster, summary: str, *, applied: bool, edit: Callable[[Json], None]
) -> Change | Wait | Failed | None:
    """What it takes to get the edit into the cluster. None once it is there and Azure has finished."""
    if cluster.busy:
        return Wait(f"{cluster.name} is {cluster.provisioning_state}")
    if cluster.stopped:
        message = f"{cluster.name} is stopped, and a stopped cluster takes no update."
        return Failed(Failure(code="ClusterStopped", message=message, by_hand="Start it, then resume."))
    if not cluster.healthy and scene.progress.tries and scene.progress.change == summary:
        return Failed(failure_of(scene, cluster, summary))
    if applied and cluster.healthy:
        return None
    # The same body sent again is also how AKS is asked to finish an update that failed.
    return Change(summary, lambda: _put(scene, cluster, edit), mends=scene.progress.touched and not cluster.healthy)


def failure_of(scene: Scene, cluster: Cluster, action: str) -> Failure:
    """Azure's reason, or the bare state when the operation's URL was lost."""
    message = f"{action} left {cluster.name} {cluster.condition}. Its activity log has the reason."
    failure = scene.failure or Failure(code=f"Cluster{cluster.provisioning_state}", message=message)
    return failure.model_copy(update={"kind": "person"})


def _put(scene: Scene, cluster: Cluster, edit: Callable[[Json], None]) -> Accepted:
    from azure.mgmt.containerservice.models import ManagedCluster

    body = copy.deepcopy(cluster.body)
    edit(body)
    # The model drops what is read-only and keeps what it does not know.
    model = ManagedCluster(body)
    # An etag without its condition is silently ignored.
    unchanged = {"etag": body["eTag"], "match_condition": MatchConditions.IfNotModified} if "eTag" in body else {}
    clusters = scene.arm.containers(scene.target.subscription).managed_clusters
    return scene.arm.begin(clusters.begin_create_or_update, scene.target.group, cluster.name, model, **unchanged)
