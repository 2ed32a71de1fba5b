"""The three updates. Each reimages every node."""

from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, left
from activities.kit.step import Write, Writes
from activities.kit.steps.chained_update import ChainedUpdate
from activities.kit.steps.update_cluster import updating
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.models.resource_id import same
from shared.models.run import Run

_REIMAGES = "reimages every node"
ENGINES = {"azure": "Azure's network policy manager", "calico": "Calico", "cilium": "Cilium"}


def _network(body: Json) -> Json:
    profile: Json = body["properties"].setdefault("networkProfile", {})
    return profile


class _NetworkUpdate(ChainedUpdate, frozen=True):
    reimages = True
    all_pools_at_once = True


class RemoveEngine(_NetworkUpdate, frozen=True):
    kind = "remove_engine"
    effect = "undoable"

    engine: str

    def summary(self) -> str:
        return f"Remove {ENGINES.get(self.engine, self.engine)}, so that no network policy is enforced; {_REIMAGES}"

    def undo_leaves(self) -> str:
        return "to put the policy engine back reimages every node once more"

    @classmethod
    def exposes(cls, run: Run) -> str | None:
        return EnableCilium.exposes(run)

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


class MoveToOverlay(_NetworkUpdate, frozen=True):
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


class EnableCilium(_NetworkUpdate, frozen=True):
    kind = "enable_cilium"
    title = f"Change the data plane to Cilium, which enforces network policies once it has finished; {_REIMAGES}"

    @classmethod
    def exposes(cls, run: Run) -> str | None:
        is_there = any(step.kind == cls.kind and done.status == "done" for step, done in run.steps_with_progress())
        return None if is_there else "No network policy is enforced."

    def is_applied(self, cluster: Cluster) -> bool:
        return cluster.network_profile.has_cilium

    def edit(self, body: Json) -> None:
        _network(body).update(networkDataplane="cilium", networkPolicy="cilium")
