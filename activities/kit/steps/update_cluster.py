"""Changing a cluster: a fresh read and a conditional PUT of the whole body, in one activity."""

import copy
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, ClassVar, Self

from pydantic import Field

from activities.kit.context import SHOWS_WITHIN, StepContext
from activities.kit.results import Change, Done, Failed, StepResult, Wait, needs_person
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs, Step, Write, Writes
from shared.arm import linked, writes
from shared.arm.client import Accepted, Json
from shared.arm.cluster import PREVIEW_API, Cluster, Pool
from shared.arm.views import Resource
from shared.models.failure import CutoverError, Failure
from shared.models.plan import Effect

# The stable API does not show this, and nobody knows whether a PUT through it resets it.
_PREVIEW_ONLY = "nodeDisruptionProfile"


class ClusterStep(Step, frozen=True):
    """A step in which AKS updates the cluster, whoever asks it to."""

    effect: ClassVar[Effect] = "permanent"
    in_window = True
    longest_poll = timedelta(minutes=3)
    seconds = 300
    updates_cluster = True
    all_pools_at_once: ClassVar[bool] = False

    # Left out of the plan's change, since it follows the number of nodes.
    estimate: Annotated[int, Field(exclude=True)] = 0

    def sized_for(self, cluster: Cluster) -> Self:
        estimate = reimage_seconds(cluster, at_once=self.all_pools_at_once)
        return self.model_copy(update={"estimate": estimate}) if self.reimages else self

    def expected_seconds(self) -> int:
        return self.estimate or self.seconds

    def timeout(self, context: StepContext) -> timedelta:
        expected = context.plan.step(self.id).expected_seconds if self.reimages else 0
        return timedelta(hours=2, seconds=3 * expected)

    def writes(self, snapshot: ClusterSnapshot) -> Writes:
        yield Write(snapshot.cluster.id)
        yield Write(snapshot.cluster.node_group_id, "delete" if self.reimages else "update")


class UpdateCluster(ClusterStep, frozen=True):
    """One guarded update. To be undoable it sets `effect`, and its `undo` calls `updating` with the former state."""

    by_hand = (
        "Clear the cause and resume, which sends the update again. "
        "By hand: az aks update -g {cluster.group} -n {cluster.name}"
    )

    def is_applied(self, cluster: Cluster) -> bool:
        raise NotImplementedError

    def edit(self, body: Json) -> None:
        raise NotImplementedError

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        return linked.to_update_cluster(snapshot.cluster)

    def look(self, context: StepContext) -> StepResult:
        return self.pending(context, context.cluster(), self.summary()) or Done(f"Done: {self.summary()}")

    def pending(self, context: StepContext, cluster: Cluster, summary: str) -> Change | Wait | Failed | None:
        return updating(context, cluster, summary, applied=self.is_applied(cluster), edit=self.edit)


def updating(
    context: StepContext, cluster: Cluster, summary: str, *, applied: bool, edit: Callable[[Json], None]
) -> Change | Wait | Failed | None:
    """What it takes to get the edit into the cluster. None once it is there and Azure has finished."""
    progress = context.progress
    if waiting := while_busy(cluster):
        return waiting
    if cluster.stopped:
        message = f"{cluster.name} is stopped, and a stopped cluster takes no update."
        return needs_person("ClusterStopped", message, "Start it, then resume.")
    if cluster.failed and progress.tries and progress.change == summary and progress.failure is None:
        return Failed(failure_of(context, cluster, summary))
    if applied and cluster.healthy:
        return None
    sent = context.last_operation if progress.change == summary else None
    if sent and sent.ended_at and not sent.failure and cluster.healthy:
        # Sending it again might reimage every node again, to no more effect.
        if context.now - sent.ended_at < SHOWS_WITHIN:
            return Wait(f"{summary}: Azure has finished, and the change does not show yet")
        message = f"{summary}: Azure reports success, but {cluster.name} does not show the change."
        return needs_person("NoEffect", message, "Find out what refuses or reverts it. Then resume, or abort.")
    # The same body sent again is also how AKS is asked to finish an update that failed.
    return Change(summary, putting(context, cluster, edit), is_repair=progress.change is not None and cluster.failed)


def while_busy(resource: Resource | None) -> Wait | None:
    return Wait(f"{resource.name} is {resource.provisioning_state}") if resource and resource.busy else None


def failure_of(context: StepContext, cluster: Cluster, action: str) -> Failure:
    """Azure's reason, or the bare state when the operation's URL was lost."""
    message = f"{action} left {cluster.name} {cluster.condition}. Its activity log has the reason."
    failure = context.failure or Failure(code=f"Cluster{cluster.provisioning_state}", message=message)
    return failure.but(kind="person")


def putting(context: StepContext, cluster: Cluster, edit: Callable[[Json], None]) -> Callable[[], Accepted]:
    preview = _with_preview_settings(context)
    body = copy.deepcopy(preview or cluster.body)
    edit(body)
    return writes.put(context.arm, cluster.id, body, read=cluster.body, api_version=PREVIEW_API if preview else None)


def reimage_seconds(cluster: Cluster, *, at_once: bool = False) -> int:
    """The least for a whole update is a guess."""
    each = list(map(pool_reimage_seconds, cluster.agent_pool_profiles))
    return max([1300, *each]) if at_once else max(1300, sum(each))


def pool_reimage_seconds(pool: Pool) -> int:
    """A few nodes a round. Four minutes a round is a guess."""
    rounds = -(-pool.nodes // (pool.surge or pool.unavailable or 1))
    return rounds * (240 + 60 * pool.upgrade_settings.node_soak_duration_in_minutes)


def _with_preview_settings(context: StepContext) -> Json | None:
    try:
        body = context.arm.get(context.run.cluster, PREVIEW_API)
    except CutoverError as error:
        # A preview version is withdrawn sooner or later, and a cluster that is down cannot wait for one.
        if error.failure.kind == "retry" and not context.run.down_since:
            raise
        return None
    return body if (body.get("properties") or {}).get(_PREVIEW_ONLY) else None
