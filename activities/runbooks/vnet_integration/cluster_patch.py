"""The two cluster updates. They are separate because only the second is one-way."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from activities.kit import facts
from activities.kit.context import StepContext
from activities.kit.results import Done, Failed, StepResult, TooLate, Wait, left, needs_person
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs, Step, Write, Writes
from activities.kit.steps.grants import SWITCH_IDENTITY, Grant, assignment_name, granting
from activities.kit.steps.restart import CONVERTED_AT
from activities.kit.steps.update_cluster import ClusterStep, UpdateCluster, failure_of, updating, while_busy
from activities.runbooks.vnet_integration.egress import not_admitted
from activities.runbooks.vnet_integration.former_identity import record_former_identity
from activities.runbooks.vnet_integration.identity_choice import IdentityChoice
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.arm.permissions import Need
from shared.models.resource_id import IDENTITIES, SUBNETS, last_segment, same

RESTART_OWED = ("start", "The conversion has begun and cannot be undone. The cluster is owed its restart.")
# For how long the cluster may have been out of sight before a restart in that time is thought possible: two of a parked
# run's looks; one spell of brief trouble with its backoff; and, once the step has seen it unconverted, two such spells.
_MISSED_LOOKS, _ONE_SPELL, _TWO_SPELLS = (timedelta(minutes=minutes) for minutes in (11, 17, 30))


class SwitchIdentity(UpdateCluster, frozen=True):
    kind = SWITCH_IDENTITY
    title = "Switch the control plane to the identity {self.identity_id:name}"
    effect = "undoable"
    by_hand = Step.by_hand
    seconds = 120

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

    def timeout(self, context: StepContext) -> timedelta:
        return timedelta(
            hours=2, minutes=context.services.settings.identity_handover_minutes if context.run.ending else 0
        )

    def undo_leaves(self) -> str | None:
        return None if self.former_identity_id else "the system-assigned identity comes back as a new principal"

    def is_applied(self, cluster: Cluster) -> bool:
        return same(cluster.identity.assigned_id, self.identity_id)

    def edit(self, body: Json) -> None:
        _assign(self.identity_id, body)

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield from super().rights(snapshot)
        yield Need(f"{IDENTITIES}/assign/action", self.identity_id, "attach the identity")

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        if not (cluster.busy or self._knows(cluster)):
            return identity_changed(cluster)
        if pending := self.pending(context, cluster, self.summary()):
            return pending
        record_former_identity(context, cluster, self.former_principal_id, self.former_identity_id)
        return Done(f"The control plane uses {last_segment(self.identity_id)}")

    def undo(self, context: StepContext) -> StepResult:
        cluster, progress, name = context.cluster(), context.progress, last_segment(self.identity_id)
        if waiting := while_busy(cluster):
            return waiting
        if not self._knows(cluster):
            since = datetime.fromisoformat(progress.memo.setdefault("replaced_at", context.now.isoformat()))
            return self._handover(context, since) or left(
                f"The control plane keeps {_identity_of(cluster)}, which somebody else gave it"
            )
        if self.is_applied(cluster) and (cluster.access.enable_vnet_integration or progress.disowned):
            return left(f"The control plane keeps {name}, since somebody else has gone on with it")
        is_back, back = (
            same(cluster.identity.assigned_id, self.former_identity_id),
            partial(_assign, self.former_identity_id),
        )
        if pending := updating(context, cluster, "Switch the identity back", applied=is_back, edit=back):
            return pending
        principal = cluster.identity.principal
        is_as_it_was = same(principal, self.former_principal_id)
        if is_as_it_was and progress.change == self.summary():
            return Done("The identity was never switched")
        # A system-assigned identity comes back as a new principal, without any of the old one's rights.
        for grant in self.former_grants:
            if change := granting(context, grant, principal, assignment_name(context, grant, principal)):
                return change
        anew = (
            f"The system-assigned identity is back as a new principal, {principal}. It has the old one's role "
            "assignments, but not its group memberships or Key Vault access policies"
        )
        undone = Done("The control plane has its former identity") if is_as_it_was else left(anew)
        return self._handover(context, progress.changed_at or context.now) or undone

    def _knows(self, cluster: Cluster) -> bool:
        return any(same(cluster.identity.assigned_id, known) for known in (self.identity_id, self.former_identity_id))

    def _handover(self, context: StepContext, since: datetime) -> Wait | None:
        """AKS goes on using the identity that it has left for a while, so that one must not vanish yet."""
        until = since + timedelta(minutes=context.services.settings.identity_handover_minutes)
        note = f"AKS may use {last_segment(self.identity_id)} until {until:%H:%M} UTC"
        return Wait(note, until) if context.now < until else None


def _assign(identity_id: str | None, body: Json) -> None:
    assigned = {"type": "UserAssigned", "userAssignedIdentities": {identity_id: {}}}
    body["identity"] = assigned if identity_id else {"type": "SystemAssigned"}


class Conversion(ClusterStep, frozen=True):
    """The one-way step, whoever carries it out."""

    reimages = True
    owes = RESTART_OWED
    abort_may_be_late = "If a conversion is under way unseen, the abort is too late: the run parks, owing the restart."

    def sighted(self, context: StepContext, unseen_for: timedelta | None = None) -> Cluster:
        """How far the conversion has got is noted at once, whatever becomes of the rest of the look."""
        cluster = context.cluster()
        if cluster.access.enable_vnet_integration and cluster.healthy:
            _note_converted(context, unseen_for)
        elif not cluster.down:
            context.progress.unfinished_at = context.now
        return cluster

    def while_parked(self, context: StepContext) -> None:
        """Somebody may finish the conversion by hand, and go on to the restart."""
        self.sighted(context, _MISSED_LOOKS)

    def made_by_others(self, context: StepContext, cluster: Cluster) -> str | None:
        if not cluster.access.enable_vnet_integration or cluster.down or facts.was_restarted(context):
            return None
        return (
            f"Somebody else has converted {cluster.name}, and it is owed its restart. If this run does not get that "
            "far, stop and start it, or start a run with restart_owed=true."
        )

    def undo(self, context: StepContext) -> StepResult:
        """An abort is taken only while no conversion shows, and one that is under way may not show yet."""
        cluster = context.cluster()
        if not cluster.access.enable_vnet_integration:
            return while_busy(cluster) or Done("The cluster has not been converted")
        context.progress.count_as_written()
        return TooLate(
            f"The abort came too late: {cluster.name} has been converted, and is owed its restart.",
            "Resume, and the run restarts the cluster: all workloads go down.",
        )


class OwnersConversion(Conversion, frozen=True):
    def writes(self, snapshot: Any) -> Writes:
        """The owner makes the subnet, the identity and the grants that the run would have made."""
        yield from super().writes(snapshot)
        yield from (Write(made) for step in snapshot.preparation for made, _ in step.writes(snapshot))


class Convert(Conversion, UpdateCluster, frozen=True):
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

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield from super().rights(snapshot)
        yield Need(f"{SUBNETS}/join/action", self.subnet_id, "join the subnet")

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        if self.is_applied(cluster):
            context.progress.count_as_written()
        elif not cluster.busy:
            # The request was lost, or the operation has failed without taking the setting. The way back is open.
            context.nothing_was_written()
            if changed := self._identity_changed(context, cluster):
                return changed
            if context.failure:
                return Failed(failure_of(context, cluster, "The conversion"))
        pending = self.pending(context, cluster, "Convert the cluster")
        return pending or converted_by(context, cluster, "Azure has converted the cluster")

    def _identity_changed(self, context: StepContext, cluster: Cluster) -> Failed | None:
        identity_id = context.plan.parameters["identity_id"]
        if not same(cluster.identity.assigned_id, identity_id):
            return identity_changed(cluster)
        if any(step.kind == SWITCH_IDENTITY for step in context.plan.steps):
            # The cluster goes on naming an identity that has been deleted.
            context.arm.get(identity_id)
        return None

    def is_applied(self, cluster: Cluster) -> bool:
        return cluster.access.enable_vnet_integration

    def edit(self, body: Json) -> None:
        properties = body["properties"]
        profile = properties["apiServerAccessProfile"] = properties.get("apiServerAccessProfile") or {}
        profile |= {"enableVnetIntegration": True, "subnetId": self.subnet_id}
        if missing := not_admitted(profile.get("authorizedIPRanges") or [], self.egress):
            profile["authorizedIPRanges"] += missing


def converted_by(context: StepContext, cluster: Cluster, note: str) -> Done:
    context.progress.count_as_written()
    _note_converted(context)
    if not facts.was_restarted(context):
        facts.record_restart(context, cluster, done=False)
    return Done(note)


def _note_converted(context: StepContext, unseen_for: timedelta | None = None) -> None:
    """Nodes that are newer than this may have come from a restart. After a long absence, that is any of them."""
    run = context.run
    unseen_for = unseen_for or (_TWO_SPELLS if context.progress.unfinished_at else _ONE_SPELL)
    # While a run waits for its window, the watchdog has the cluster in sight, so the checks count as a sighting.
    sightings = [context.progress.unfinished_at, run.checked_at, run.before.at if run.before else None]
    seen = max(filter(None, sightings), default=context.now)
    at = context.operation_ended_at or (seen if context.now - seen > unseen_for else context.now)
    context.progress.memo.setdefault(CONVERTED_AT, at.isoformat())


def identity_changed(cluster: Cluster) -> Failed:
    message = f"Somebody has given {cluster.name} {_identity_of(cluster)}, which the plan does not know."
    return needs_person("IdentityChanged", message, "Put that back and resume, or abort and start a new run.")


def _identity_of(cluster: Cluster) -> str:
    assigned = cluster.identity.assigned_id
    return f"the identity {last_segment(assigned)}" if assigned else "a system-assigned identity"


def note_identity_change(context: StepContext, cluster: Cluster) -> None:
    """Remembers the identity that an owner replaces, which the clean-up needs and Azure forgets."""
    identity, memo = cluster.identity, context.progress.memo
    principal, identity_id = memo.setdefault("identity", [identity.principal, identity.assigned_id])
    if identity.principal and not same(principal, identity.principal):
        record_former_identity(context, cluster, principal, identity_id)
        memo["identity"] = [identity.principal, identity.assigned_id]
