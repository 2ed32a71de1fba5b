"""The three updates. Each reimages every node."""

from datetime import timedelta
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, left
from activities.kit.step import Write, Writes
from activities.kit.steps.midway import Midway
from activities.kit.steps.update_cluster import UpdateCluster, updating
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.models.resource_id import same

_REIMAGES = "reimages every node"
ENGINES = {"azure": "Azure's network policy manager", "calico": "Calico", "cilium": "Cilium"}


def _network(body: Json) -> Json:
    profile: Json = body["properties"].setdefault("networkProfile", {})
    return profile


class RemoveEngine(UpdateCluster, frozen=True):
    kind = "remove_engine"
    effect = "undoable"
    reimages = True

    engine: str

    def summary(self) -> str:
        return f"Remove {ENGINES.get(self.engine, self.engine)}, so that no network policy is enforced; {_REIMAGES}"

    def undo_leaves(self) -> str:
        return "to put the policy engine back reimages every node once more"

    def is_applied(self, cluster: Cluster) -> bool:
        return cluster.network_profile.engine != self.engine

    def edit(self, body: Json) -> None:
        _network(body)["networkPolicy"] = "none"

    def undo(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        profile = cluster.network_profile
        if profile.engine not in {"", self.engine} or (context.progress.disowned and not profile.engine):
            return left("Somebody else may have changed the policy engine, so it is left alone")
        summary, is_back = f"Put {self.engine} back", profile.engine == self.engine
        pending = updating(
            context,
            cluster,
            summary,
            applied=is_back,
            edit=lambda body: _network(body).update(networkPolicy=self.engine),
        )
        return pending or Done(f"Azure shows {self.engine} again. Make sure that its pods run")


class _AfterRemoval(UpdateCluster, Midway, frozen=True):
    """Once the engine is gone, no policy is enforced for as long as the run waits."""

    reimages = True

    def needs_fresh_checks(self, context: StepContext) -> bool:
        steps = context.run.steps_with_progress()
        return not any(step.kind == RemoveEngine.kind and progress.touched for step, progress in steps)

    def window_needed(self, context: StepContext) -> timedelta | None:
        is_midway = not self.needs_fresh_checks(context)
        return timedelta(seconds=context.plan.step(self.id).expected_seconds) if is_midway else None

    def look(self, context: StepContext) -> StepResult:
        result = super().look(context)
        if isinstance(result, Change) and not self.needs_fresh_checks(context):
            what = f"step {self.id}, and no network policy is enforced. Resuming reimages every node"
            return self.outside_the_window(context, what) or result
        return result


class MoveToOverlay(_AfterRemoval, frozen=True):
    kind = "move_to_overlay"
    title = f"Move to Azure CNI Overlay, with pods in {{self.pod_cidr}}; {_REIMAGES}"

    pod_cidr: str

    def is_applied(self, cluster: Cluster) -> bool:
        return cluster.network_profile.is_overlay

    def edit(self, body: Json) -> None:
        profile = _network(body)
        profile |= {"networkPlugin": "azure", "networkPluginMode": "overlay", "podCidr": self.pod_cidr}
        # Which of the two Azure would believe is not known.
        profile["podCidrs"] = [self.pod_cidr, *(found for found in profile.get("podCidrs") or [] if ":" in found)]

    def writes(self, snapshot: Any) -> Writes:
        yield from super().writes(snapshot)
        for table in snapshot.route_tables:
            is_managed = same(table.ref.group_id, snapshot.cluster.node_group_id)
            yield Write(table.id, "delete" if is_managed else "update")
            yield from map(Write, snapshot.cluster.node_subnet_ids if is_managed else [])


class EnableCilium(_AfterRemoval, frozen=True):
    kind = "enable_cilium"
    title = f"Change the data plane to Cilium, which enforces network policies once it has finished; {_REIMAGES}"

    def is_applied(self, cluster: Cluster) -> bool:
        return cluster.network_profile.has_cilium

    def edit(self, body: Json) -> None:
        _network(body).update(networkDataplane="cilium", networkPolicy="cilium")
