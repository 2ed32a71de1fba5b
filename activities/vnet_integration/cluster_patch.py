"""The two cluster updates. They are separate because only the second is one-way."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import Field

from activities.engine.step import Scene, Step
from activities.engine.verdicts import Done, Failed, Verdict, Wait
from activities.steps.cluster_update import updating
from activities.steps.grants import Grant, assignment_name, granting
from activities.vnet_integration import facts
from activities.vnet_integration.egress import not_admitted
from activities.vnet_integration.identity_choice import IdentityChoice
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.models.resource_id import last_segment, same

RESTART_OWED = ("start", "The conversion has begun and cannot be undone. The cluster is owed its restart.")
_ARRIVES_WITHIN = timedelta(minutes=5)


class SwitchIdentity(Step, frozen=True):
    kind = "switch_identity"
    effect = "undoable"
    in_window = True

    identity_id: str
    former_identity_id: str | None
    former_principal_id: str
    former_grants: list[Grant]

    @classmethod
    def of(cls, cluster: Cluster, choice: IdentityChoice) -> Self:
        return cls(
            identity_id=choice.id,
            former_identity_id=cluster.identity.assigned_id,
            former_principal_id=cluster.identity.principal,
            former_grants=choice.former_grants,
        )

    def summary(self) -> str:
        return f"Switch the control plane to the identity {last_segment(self.identity_id)}"

    def expected_seconds(self) -> int:
        return 120

    def patience(self, scene: Scene) -> timedelta:
        return timedelta(hours=2, minutes=scene.services.settings.identity_handover_minutes if scene.run.ending else 0)

    def look(self, scene: Scene) -> Verdict:
        cluster = scene.cluster()
        if pending := self._switching(scene, cluster, self.identity_id, self.summary()):
            return pending
        facts.record_former_identity(scene, cluster, self.former_principal_id, self.former_identity_id)
        return Done(f"The control plane uses {last_segment(self.identity_id)}")

    def undo(self, scene: Scene) -> Verdict:
        cluster = scene.cluster()
        if pending := self._switching(scene, cluster, self.former_identity_id, "Switch the identity back"):
            return pending
        principal = cluster.identity.principal
        if same(principal, self.former_principal_id) and scene.progress.change == self.summary():
            return Done("The identity was never switched")
        # A system-assigned identity comes back as a new principal, without any of the old one's rights.
        for grant in self.former_grants:
            if change := granting(scene, grant, principal, assignment_name(scene, grant, principal)):
                return change
        # AKS goes on using the identity that it has left for a while, so that one must not vanish yet.
        handover = timedelta(minutes=scene.services.settings.identity_handover_minutes)
        until = (scene.progress.changed_at or scene.now) + handover
        if scene.now < until:
            return Wait(f"AKS may use {last_segment(self.identity_id)} until {until:%H:%M} UTC", until)
        return Done("The control plane has its former kind of identity, with the same grants")

    def _switching(self, scene: Scene, cluster: Cluster, identity_id: str | None, summary: str) -> Verdict | None:
        def edit(body: Json) -> None:
            assigned = {"type": "UserAssigned", "userAssignedIdentities": {identity_id: {}}}
            body["identity"] = assigned if identity_id else {"type": "SystemAssigned"}

        return updating(scene, cluster, summary, applied=same(cluster.identity.assigned_id, identity_id), edit=edit)


class Conversion(Step, frozen=True):
    """The one-way step, whoever carries it out."""

    effect = "permanent"
    in_window = True
    owes = RESTART_OWED

    # Left out of the plan's change, since it follows the number of nodes.
    estimate: Annotated[int, Field(exclude=True)] = 0

    def expected_seconds(self) -> int:
        return self.estimate

    def patience(self, scene: Scene) -> timedelta:
        expected = next(step.expected_seconds for step in scene.run.remaining() if step.id == self.id)
        return timedelta(hours=2, seconds=3 * expected)


class Convert(Conversion, frozen=True):
    kind = "convert"
    by_hand = (
        "Clear the cause (often a PodDisruptionBudget or a quota) and resume, which sends the update again. "
        "By hand: az aks update -g {cluster.group} -n {cluster.name}"
    )

    subnet_id: str
    egress: list[str]

    def summary(self) -> str:
        admit = f", admitting {', '.join(self.egress)}" if self.egress else ""
        return f"Convert to API Server VNet Integration in {last_segment(self.subnet_id)}{admit}; reimages every node"

    def look(self, scene: Scene) -> Verdict:
        cluster = scene.cluster()
        converted = cluster.access.enable_vnet_integration
        pending = updating(scene, cluster, "Convert the cluster", applied=converted, edit=self._edit)
        if scene.failure and not cluster.busy and not converted:
            # Azure has ended the operation without taking the setting, so the way back is still open.
            scene.progress.writes = 0
            return (
                pending if isinstance(pending, Failed) else Failed(scene.failure.model_copy(update={"kind": "person"}))
            )
        sent = scene.progress.changed_at
        if sent and cluster.healthy and not converted and scene.now - sent > _ARRIVES_WITHIN:
            # The request was lost on its way. Nothing is owed, so the window and the checks apply again.
            scene.progress.writes = 0
        return pending or converted_by(scene, cluster, "Azure has converted the cluster")

    def _edit(self, body: Json) -> None:
        properties = body["properties"]
        profile = properties["apiServerAccessProfile"] = properties.get("apiServerAccessProfile") or {}
        profile |= {"enableVnetIntegration": True, "subnetId": self.subnet_id}
        if missing := not_admitted(profile.get("authorizedIPRanges") or [], self.egress):
            profile["authorizedIPRanges"] += missing


def converted_by(scene: Scene, cluster: Cluster, note: str) -> Done:
    owe_restart(scene, scene.progress.id)
    facts.record_restart(scene, cluster, done=False)
    return Done(note)


def owe_restart(scene: Scene, conversion_step: str) -> None:
    """Counts a conversion as this run's even if another hand made it, so that the restart is owed."""
    progress = scene.run.progress(conversion_step)
    progress.writes = max(progress.writes, 1)


def conversion_seconds(cluster: Cluster) -> int:
    """A guess: no conversion has been recorded. The nearest recorded update took 21 minutes on three nodes."""
    waves = max((-(-pool.nodes // max(pool.surge, 1)) for pool in cluster.agent_pool_profiles), default=0)
    return max(1300, 240 * waves)


def note_identity_change(scene: Scene, cluster: Cluster) -> None:
    """Remembers the identity that an owner replaces, which the clean-up needs and Azure forgets."""
    identity, memo = cluster.identity, scene.progress.memo
    principal, identity_id = memo.setdefault("identity", [identity.principal, identity.assigned_id])
    if identity.principal and not same(principal, identity.principal):
        facts.record_former_identity(scene, cluster, principal, identity_id)
        memo["identity"] = [identity.principal, identity.assigned_id]
