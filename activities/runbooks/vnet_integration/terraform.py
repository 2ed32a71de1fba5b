"""Under Terraform the user's own apply converts the cluster. The run supplies the restart that it leaves out."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Back, Done, Failed, StepResult, Wait, left
from activities.kit.steps.update_cluster import failure_of
from activities.kit.steps.window import WINDOW
from activities.runbooks.vnet_integration.cluster_patch import (
    OwnersConversion,
    converted_by,
    note_identity_change,
)


class AwaitApply(OwnersConversion, frozen=True):
    kind = "await_apply"
    asks_owner = True
    title = "Wait for your `terraform apply` to convert the cluster; reimages every node"
    by_hand = "Merge the plan's HCL and run `terraform apply` until it succeeds, then resume."

    def timeout(self, context: StepContext) -> timedelta:
        return super().timeout(context) + timedelta(hours=2)

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        context.progress.advice = None
        note_identity_change(context, cluster)
        if cluster.access.enable_vnet_integration:
            context.progress.count_as_written()
            if cluster.busy:
                return Wait("Terraform is converting the cluster")
        elif not cluster.busy:
            # An apply that has failed may have taken its settings with it.
            context.nothing_was_written()
        if cluster.down:
            return Wait(f"{cluster.name} is down")
        if cluster.failed:
            return Failed(failure_of(context, cluster, "The apply"))
        if cluster.access.enable_vnet_integration:
            return converted_by(context, cluster, "Terraform has converted the cluster")
        if not cluster.busy and (held := context.frozen(at_once=True)):
            context.transaction.alert(self.id, f"Do not apply now. {held.freeze}")
            return Back(WINDOW, str(held.freeze))
        if not cluster.busy and not context.run.fits_window(context.now):
            context.transaction.alert(self.id, "Do not apply now: too little of the window is left for the restart.")
            return Back(WINDOW, "No apply came in time.")
        context.transaction.alert(self.id, "The checks have passed. Apply the plan's HCL now.")
        context.progress.advice = "The checks have passed. Merge the plan's HCL, and run `terraform apply` now."
        return Wait("Waiting for your `terraform apply`")

    def watch_owner(self, context: StepContext) -> bool:
        cluster = self.sighted(context)
        note_identity_change(context, cluster)
        if cluster.access.enable_vnet_integration:
            context.progress.count_as_written()
        elif not cluster.busy:
            context.nothing_was_written()
        return context.progress.touched

    def undo(self, context: StepContext) -> StepResult:
        result, cluster = super().undo(context), context.cluster()
        if isinstance(result, Done) and cluster.failed:
            return left(f"{cluster.name} is {cluster.condition}, and not converted. Whatever an apply did stays")
        return result
