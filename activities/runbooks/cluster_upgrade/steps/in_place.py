"""Upgrades in which AKS drains and replaces the nodes."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, ClassVar

from pydantic import Field

from activities.kit.context import StepContext
from activities.kit.results import Done, End, Failed, StepResult, Wait, left, needs_person
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs, PartStep, Write, Writes
from activities.kit.steps.health_gates import unready_workloads
from activities.kit.steps.midway import Midway
from activities.kit.steps.pools import LivePool
from activities.kit.steps.update_cluster import UpdateCluster
from activities.runbooks.cluster_upgrade.standing import described, old_nodes, what_stands
from shared.arm import linked
from shared.arm.client import Json
from shared.arm.cluster import Cluster, Pool
from shared.arm.permissions import Need
from shared.arm.versions import EarlierVersion, is_at, is_behind, minor, numbers
from shared.arm.writes import POOLS
from shared.kube.health import NODES
from shared.kube.nodes import running_nodes, version_of
from shared.models.plan import Effect
from shared.models.requests import LeftOutIfEmpty
from shared.models.resource_id import same
from shared.text import some_of

# By when the Nodes that AKS has removed are gone from the cluster.
_NODES_FOLLOW_WITHIN = timedelta(minutes=5)
_ROLLS_BACK_FOR = timedelta(days=7)


def _has_just_ended(context: StepContext) -> bool:
    operation = context.last_operation
    ended_at = (operation and operation.ended_at) or context.progress.waiting_since or context.now
    return context.now - ended_at < _NODES_FOLLOW_WITHIN


def _until_nodes_follow(context: StepContext, pools: list[Pool], version: str) -> StepResult | None:
    """For after Azure has reported success."""
    nodes = list(context.kube().list(NODES))
    if not (old := [name for pool in pools for name in old_nodes(nodes, pool, version)]):
        return None
    if _has_just_ended(context):
        return Wait(f"Azure has finished, and {some_of(old)} is not new yet")
    message = f"Azure reports success, and these nodes are not new: {some_of(old)}. {what_stands(context)}"
    advice = "Drain and delete them, with `az aks nodepool delete-machines`. Then resume, or abort."
    return needs_person("NodesBehind", message, advice)


def _with_standing(context: StepContext, failed: Failed) -> Failed:
    return Failed(failed.failure.but(message=f"{failed.failure.message} {what_stands(context)}"))


class UpgradeEverything(UpdateCluster, PartStep, frozen=True):
    kind = "upgrade_everything"
    title = "Have AKS upgrade the control plane and every pool in place to {self.version}, with no gate in between"
    by_hand = "Clear the cause and resume, which sends the upgrade again, so that AKS goes on from where it stopped."
    reimages = True

    version: str

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        context.report(self.summary(), phase=f"upgrade everything to {self.version}", soak_seconds_left=None)
        pending = self.pending(context, cluster, f"Upgrade the cluster to {self.version}")
        if isinstance(pending, Failed):
            return _with_standing(context, pending)
        following = pending or _until_nodes_follow(context, cluster.agent_pool_profiles, self.version)
        return following or Done(f"The control plane and every Node are at {cluster.version}")

    def is_applied(self, cluster: Cluster) -> bool:
        pools = cluster.agent_pool_profiles
        versions = [cluster.version, *(pool.version or cluster.version for pool in pools)]
        return all(pool.succeeded for pool in pools) and not any(is_behind(found, self.version) for found in versions)

    def edit(self, body: Json) -> None:
        properties = body["properties"]
        present = properties.get("currentKubernetesVersion") or properties["kubernetesVersion"]
        properties["kubernetesVersion"] = version = present if is_behind(self.version, present) else self.version
        for pool in properties.get("agentPoolProfiles") or []:
            pool["orchestratorVersion"] = version
            pool.pop("nodeImageVersion", None)


class UpgradePool(PartStep, Midway, frozen=True):
    kind = "upgrade_pool"
    effect: ClassVar[Effect] = "permanent"
    in_window = True
    needs_baseline = True
    longest_poll = timedelta(minutes=3)
    by_hand = "Clear the cause and resume, which has AKS go on from where it stopped, or abort."

    pool: str
    version: str
    os_sku: Annotated[str, LeftOutIfEmpty] = ""
    # Left out of the plan's change, since it follows the number of nodes.
    estimate: Annotated[int, Field(exclude=True)] = 0

    def summary(self) -> str:
        return f"Have AKS upgrade {self.pool} in place to {self.version}{self.os_sku and f' and {self.os_sku}'}"

    def expected_seconds(self) -> int:
        return self.estimate

    def timeout(self, context: StepContext) -> timedelta:
        return timedelta(hours=2, seconds=3 * context.plan.step(self.id).expected_seconds)

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield Need(f"{POOLS}/write", snapshot.cluster.id, "write pools")
        yield from linked.to_write_pool(snapshot.cluster, self.pool)

    def writes(self, snapshot: ClusterSnapshot) -> Writes:
        yield Write(f"{snapshot.cluster.id}/agentPools/{self.pool}")
        yield Write(snapshot.cluster.node_group_id, "delete")

    def needs_fresh_checks(self, context: StepContext) -> bool:
        """Only a person leaves a pool for the next window at a version on its way, which no gate has judged."""
        return not context.progress.memo.get("on_its_way")

    def window_needed(self, context: StepContext) -> timedelta | None:
        seconds = context.plan.step(self.id).expected_seconds
        return None if self.needs_fresh_checks(context) else timedelta(seconds=seconds)

    def look(self, context: StepContext) -> StepResult:
        context.report(self.summary(), phase=f"upgrade {self.pool}", batch=None, soak_seconds_left=None)
        pool, progress = LivePool(context, self.pool), context.progress
        if unsettled := pool.unsettled():
            return self.failed(context, pool, unsettled) if isinstance(unsettled, Failed) else unsettled
        nodes, view = list(context.kube().list(NODES)), pool.view
        is_shown = not is_behind(view.version or "0", self.version) and same(self.os_sku or view.os_sku, view.os_sku)
        # Any write makes AKS go on with an upgrade that has stopped.
        if view.succeeded and is_shown and (progress.tries or not old_nodes(nodes, view, self.version)):
            return _until_nodes_follow(context, [view], self.version) or Done(f"Pool {described(nodes, view)}")
        version = self._next_version(pool, was_sent=progress.touched)
        progress.memo["on_its_way"] = progress.touched and view.succeeded and not is_shown
        what = f"the next upgrade of {self.pool}. Resuming takes it to {version}"
        if progress.memo["on_its_way"] and (held := self.outside_the_window(context, what)):
            return held
        wanted = {"orchestratorVersion": version} | ({"osSKU": self.os_sku} if self.os_sku else {})
        change = pool.writing(f"Upgrade pool {self.pool} to {version}", lambda properties: properties.update(wanted))
        return replace(change, is_repair=progress.touched)

    def _next_version(self, pool: LivePool, *, was_sent: bool) -> str:
        """Whether a pool may skip minor versions is not documented, so it goes as far as AKS offers."""
        present = pool.view.version or self.version
        # One that has failed is finished first, and none goes down.
        if is_behind(self.version, present) or (was_sent and not pool.view.succeeded):
            return present
        offered = pool.offers().versions if minor(self.version) > minor(present) + 1 else []
        nearer = [found for found in offered if minor(present) < minor(found) < minor(self.version)]
        return (
            nearer[-1] if nearer and not any(minor(found) == minor(self.version) for found in offered) else self.version
        )

    def failed(self, context: StepContext, pool: LivePool, failed: Failed) -> StepResult:
        return _with_standing(context, failed)

    def undo(self, context: StepContext) -> StepResult:
        pool = LivePool(context, self.pool, required=False)
        if pool.exists and pool.view.busy:
            return Wait(f"This cannot be undone, and pool {self.pool} is still {pool.view.provisioning_state}")
        return Done("Nothing of it is under way")


class ReversibleUpgrade(UpgradePool, frozen=True):
    kind = "upgrade_pool_reversibly"
    named = "upgrade-pool"
    effect = "undoable"

    former: str

    def undo_leaves(self) -> str:
        return f"AKS takes {self.pool} back by one upgrade only, and for seven days"

    def failed(self, context: StepContext, pool: LivePool, failed: Failed) -> StepResult:
        """Pods that do not come up on the new nodes stall the drain before any gate is read."""
        if (short := unready_workloads(context)) and self._earlier(context, pool):
            return End("rolled_back", f"The readiness gate failed: {some_of(short)}. AKS gave up: {failed.failure}")
        return super().failed(context, pool, failed)

    def undo(self, context: StepContext) -> StepResult:
        context.report(f"Rolling {self.pool} back", phase="roll back", batch=None, soak_seconds_left=None)
        pool, memo = LivePool(context, self.pool, required=False), context.progress.memo
        if not pool.exists:
            return left(f"Somebody has deleted the pool {self.pool}")
        if unsettled := pool.unsettled():
            return unsettled
        view, earlier = pool.view, EarlierVersion.of(memo["back_to"]) if "back_to" in memo else None
        if view.succeeded and is_at(view.version, earlier.orchestrator_version if earlier else self.former):
            nodes = list(context.kube().list(NODES))
            is_back = all(is_at(version_of(node), self.former) for node in running_nodes(nodes, view))
            if not is_back and _has_just_ended(context):
                return Wait(f"Azure has finished, and {described(nodes, view)}")
            return (Done if is_back else left)(f"After the rollback, {described(nodes, view)}")
        if context.progress.disowned or is_behind(self.version, view.version):
            return left(f"Somebody else may have upgraded {self.pool}, so it is left alone")
        if (earlier := earlier or self._earlier(context, pool)) is None:
            return left(f"AKS offers no rollback of {self.pool}")
        wanted = {"orchestratorVersion": earlier.orchestrator_version, "nodeImageVersion": earlier.node_image_version}
        summary = f"Roll pool {self.pool} back to {earlier.orchestrator_version}"
        change = pool.writing(summary, lambda properties: properties.update(wanted))
        return replace(change, remember={"back_to": wanted})

    def _earlier(self, context: StepContext, pool: LivePool) -> EarlierVersion | None:
        listed, now = pool.offers().recently_used_versions, context.now
        used = [it for it in listed if now - (it.timestamp or now) < _ROLLS_BACK_FOR]
        fitting = [it for it in used if is_behind(it.orchestrator_version, pool.view.version)]
        fitting = [it for it in fitting if not is_behind(it.orchestrator_version, self.former)]
        return min(fitting, key=lambda it: numbers(it.orchestrator_version), default=None)


class KeepPool(PartStep, frozen=True):
    """It ends the way back, so that a failure at a later pool leaves this one as it is."""

    kind = "keep_pool"
    title = "Keep {self.pool} at {self.version}, whatever becomes of the pools after it"
    effect = "permanent"
    writes_nothing = True

    pool: str
    version: str

    def look(self, context: StepContext) -> StepResult:
        context.progress.count_as_written()
        return Done(f"{self.pool} stays at {self.version}")
