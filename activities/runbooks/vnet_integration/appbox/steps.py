"""Under a controller, the run sets two annotations and watches. It never updates the cluster itself."""

from datetime import datetime, timedelta

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, End, StepResult, TooLate, Wait, left, needs_person
from activities.kit.step import Step
from activities.runbooks.vnet_integration.appbox.objects import (
    Address,
    Management,
    annotation,
    is_active,
    lists_subnet,
    managing,
)
from activities.runbooks.vnet_integration.cluster_patch import (
    OwnersConversion,
    converted_by,
    note_identity_change,
)
from shared.arm.cluster import Cluster
from shared.models.documents import dig
from shared.models.resource_id import last_segment, same

_CONTROLLER_TIMEOUT = timedelta(minutes=30)
_UNDER_WAY = "The controller has been told to go ahead and does not pause. Abort takes the opt-in back while it can."


def annotating(
    context: StepContext, address: Address, kind: str, key: str, value: str | None, before: str | None
) -> Change:
    name = address.vpc if kind == "VPC" else address.appbox

    def apply() -> None:
        with managing(context, address) as management:
            management.annotate(kind, name, key, value)

    # What was there before the run's first write is what an undo puts back.
    remember = {} if context.progress.touched else {"before": before}
    remember |= {} if context.run.ending else {"wrote": value}
    return Change(f"{'Set' if value else 'Remove'} {key} on {kind} {name}", apply, remember)


class NudgeVpc(Step, frozen=True):
    kind = "nudge_vpc"
    title = "Have the controller of VPC {self.address.vpc} create subnet {self.address.subnet}, which then stays"
    effect = "undoable"
    time_limit = _CONTROLLER_TIMEOUT

    address: Address

    def undo_leaves(self) -> str:
        return "what the controller has made stays"

    def look(self, context: StepContext) -> StepResult:
        key = context.services.settings.appbox_trigger_annotation
        with managing(context, self.address) as management:
            vpc = management.get("VPC", self.address.vpc)
            unready = management.not_ready("Subnet", self.address.subnet)
        listed = lists_subnet(vpc, self.address)
        if listed and unready is None:
            return Done(f"Subnet {self.address.subnet} is Ready")
        # The controller ignores a VPC until its spec, labels or annotations change.
        nudged = context.progress.tries and annotation(vpc, key) == context.progress.memo.get("wrote")
        if not listed and not nudged:
            return annotating(context, self.address, "VPC", key, f"{context.now:%Y%m%dT%H%M%SZ}", annotation(vpc, key))
        return Wait(
            f"{unready or 'The VPC does not list the subnet'}. If it stays so, the /28 cannot be created: "
            "look for a conflict in the VNet's address space, and check that the controller's version makes it."
        )

    def undo(self, context: StepContext) -> StepResult:
        key, memo = context.services.settings.appbox_trigger_annotation, context.progress.memo
        with managing(context, self.address) as management:
            present = annotation(management.get("VPC", self.address.vpc), key)
        if present == memo["wrote"] != memo["before"]:
            return annotating(context, self.address, "VPC", key, memo["before"], present)
        return left(f"Subnet {self.address.subnet} is the controller's, and stays")


class OptIn(Step, frozen=True):
    kind = "opt_in"
    title = "Opt APPBox {self.address.appbox} in; undoable until the controller writes its marker"
    effect = "undoable"
    in_window = True
    cannot_pause = _UNDER_WAY
    abort_may_be_late = (
        "If the controller has already asked for the conversion, the abort is too late: the run goes on, and restarts "
        "the cluster."
    )

    address: Address

    def timeout(self, context: StepContext) -> timedelta:
        return _CONTROLLER_TIMEOUT + timedelta(minutes=context.services.settings.appbox_abort_watch_minutes)

    def look(self, context: StepContext) -> StepResult:
        key = context.services.settings.appbox_opt_in_annotation
        with managing(context, self.address) as management:
            present = annotation(management.get("APPBox", self.address.appbox), key)
        if present == "true":
            return Done(f"APPBox {self.address.appbox} is opted in")
        return annotating(context, self.address, "APPBox", key, "true", present)

    def undo(self, context: StepContext) -> StepResult:
        settings = context.services.settings
        key = settings.appbox_opt_in_annotation
        with managing(context, self.address) as management:
            present = annotation(management.get("APPBox", self.address.appbox), key)
            requested = management.requested(self.address)
        if requested:
            context.run.progress("await-controller").count_as_written()
            late = "abort" if context.run.aborted else "turning back"
            return TooLate(f"The {late} came too late: the controller has requested the conversion. The run goes on.")
        if present == "true":
            context.progress.memo.pop("gone_at", None)
        if present == "true" and context.progress.disowned:
            return needs_person(
                "OptInUncertain",
                f"APPBox {self.address.appbox} is opted in, though the run's write was answered with an error, so it "
                "may be somebody else's doing. Its controller will convert the cluster, which is then owed a restart.",
                f"Remove the annotation {key} and resume. To keep it, resume with done_by_hand, and after the "
                "conversion start a run with restart_owed=true.",
            )
        if present == "true":
            return annotating(context, self.address, "APPBox", key, context.progress.memo["before"], present)
        # A reconcile that read the annotation before it went can still write the marker.
        gone_at = datetime.fromisoformat(context.progress.memo.setdefault("gone_at", context.now.isoformat()))
        until = gone_at + timedelta(minutes=settings.appbox_abort_watch_minutes)
        if context.now < until:
            return Wait(f"The opt-in is taken back. Watching for the controller's marker until {until:%H:%M} UTC")
        return left("The opt-in is taken back in time. Any identity or grant that the controller has made stays")


class AwaitController(OwnersConversion, frozen=True):
    kind = "await_controller"
    title = "Wait for the controller to switch the identity and convert the cluster; reimages every node"
    cannot_pause = _UNDER_WAY
    by_hand = "Put that right on the management cluster, then resume. Do not delete Crossplane's objects."

    address: Address

    def timeout(self, context: StepContext) -> timedelta:
        return super().timeout(context) if context.progress.touched else _CONTROLLER_TIMEOUT

    def look(self, context: StepContext) -> StepResult:
        cluster = self.sighted(context)
        note_identity_change(context, cluster)
        with managing(context, self.address) as management:
            requested = management.requested(self.address)
            if requested or cluster.access.enable_vnet_integration:
                context.progress.count_as_written()
            can_take_back = context.run.progress("opt-in").touched and not context.progress.touched
            if can_take_back and (held := context.frozen(at_once=True)):
                # Only the way back can tell whether the controller has already seen the opt-in.
                return End("expired", f"The controller had not acted on the opt-in. {held.freeze}")
            hold_up = self._patching(management, cluster) if requested else self._before_marker(management, cluster)
        return Wait(hold_up) if hold_up else converted_by(context, cluster, "The controller has converted the cluster")

    def undo(self, context: StepContext) -> StepResult:
        # Taking the opt-in back cannot wait, and that step knows whether it is too late.
        return Done("The opt-in comes first")

    def _before_marker(self, management: Management, cluster: Cluster) -> str:
        stuck = "The reconcile has not passed AKSManagedIdentity:"
        if not dig(management.get("VPC", self.address.vpc), "status", "vpc", "name"):
            return f"{stuck} the VPC's status.vpc.name is empty, and the VNet grant depends on it."
        identity = f"{cluster.name}-cp-mi"
        if management.find("UserAssignedIdentity", identity) is None:
            group = f"managedidentity.{management.settings.appbox_crossplane_group}"
            return f"{stuck} UserAssignedIdentity {identity} is missing. Does the controller's RBAC include {group}?"
        unready = management.not_ready("UserAssignedIdentity", identity)
        unready = unready or management.not_ready("RoleAssignment", f"{identity}-vnet-ra")
        return (
            f"{stuck} {unready}."
            if unready
            else "The identity is Ready, but the controller has not written its marker."
        )

    def _patching(self, management: Management, cluster: Cluster) -> str | None:
        identity = f"{cluster.name}-cp-mi"
        for kind, name in [
            ("Subnet", self.address.subnet),
            ("UserAssignedIdentity", identity),
            ("RoleAssignment", f"{identity}-vnet-ra"),
        ]:
            if unready := management.not_ready(kind, name):
                return f"The AKS patch is not complete: {unready}."
        access = cluster.access
        in_subnet = access.enable_vnet_integration and same(last_segment(access.subnet_id), self.address.subnet)
        if in_subnet and cluster.identity.assigned_id and cluster.healthy:
            # The controller makes this one last, so its absence explains nothing before now.
            unready = management.not_ready("RoleAssignment", f"{identity}-des-ra")
            return unready and f"Azure has converted the cluster, but {unready}."
        if cluster.busy:
            return f"Azure is applying the AKS patch: the cluster is {cluster.provisioning_state}."
        said = management.not_ready("KubernetesCluster", self.address.kubernetes_cluster)
        return (
            f"The AKS patch has not taken: the cluster is {cluster.condition} with identity {cluster.identity.type} "
            f"and subnet {last_segment(access.subnet_id) or 'none'}. {said or 'Crossplane reports no error'}; "
            "see its events and Azure's activity log."
        )


class VerifyAppBox(Step, frozen=True):
    kind = "verify_appbox"
    title = "Verify that APPBox {self.address.appbox} is Ready again and has kept its annotation"
    in_window = True
    can_be_done_by_hand = True
    time_limit = _CONTROLLER_TIMEOUT

    address: Address

    def look(self, context: StepContext) -> StepResult:
        with managing(context, self.address) as management:
            appbox = management.get("APPBox", self.address.appbox)
        if annotation(appbox, context.services.settings.appbox_opt_in_annotation) != "true":
            return Wait("The APPBox has lost its opt-in annotation, which should stay as the record of what is wanted")
        if not is_active(appbox):
            return Wait("The APPBox is not Ready yet")
        return Done(f"Verified: the cluster is converted and restarted, and APPBox {self.address.appbox} is Ready")
