"""Takes the controller down, and sees it come back."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, Wait, needs_person
from activities.kit.step import Needs
from activities.runbooks.capsule_upgrade import crds, proofs
from activities.runbooks.capsule_upgrade.steps.certificate import dropping_the_old_ca
from activities.runbooks.capsule_upgrade.steps.configuration import carrying
from activities.runbooks.capsule_upgrade.steps.namespaces import unready_namespaces
from activities.runbooks.capsule_upgrade.steps.outage import OutageStep
from shared.kube.client import KubeNeed


class ScaleDown(OutageStep, frozen=True):
    kind = "scale_down"
    title = "Scale the controller to zero, and wait for its pods to go"
    effect = "undoable"
    owes = ("await-capsule", "Capsule is half upgraded, and its webhooks refuse writes whenever it is down.")
    takes_down = "Capsule"
    seconds = 30

    def rights(self, snapshot: Any) -> Needs:
        yield KubeNeed("patch", "deployments", "apps", "scale", self.site.namespace)
        yield KubeNeed("list", "pods", namespace=self.site.namespace)

    def timeout(self, context: StepContext) -> timedelta | None:
        # Until its write it can only be waiting for another run.
        return self.time_limit if context.progress.touched else timedelta(hours=12)

    def advance(self, context: StepContext) -> StepResult:
        if context.progress.touched:
            # With the controller gone, no further namespace can join a Tenant.
            return (
                self.stopping(context) or unready_namespaces(self, context) or Done("The controller's pods have gone")
            )
        if unready := unready_namespaces(self, context):
            return unready
        controller, stopping = self.site.controller(context.kube()), self.stopping(context)
        if controller is None or not isinstance(stopping, Change):
            return needs_person("ControllerChanged", f"Something else has stopped the controller of {self.site}.")
        # The outage is counted from here, and the step may have waited for a lock or a window since it began.
        context.progress.started_at = context.now
        return replace(stopping, remember={"replicas": controller.replicas})

    def undo(self, context: StepContext) -> StepResult:
        controller = self.site.controller(context.kube())
        if controller is None:
            return needs_person("ControllerGone", f"{self.site} has no Deployment to scale up.")
        if not controller.replicas:
            return self.scaling_up(context, controller)
        shortfall = controller.shortfall()
        return Wait(shortfall) if shortfall else Done("The controller is back")


class AwaitCapsule(OutageStep, frozen=True):
    kind = "await_capsule"
    title = "Wait for the controller, its CA bundles, a conversion and a dry-run namespace create"
    effect = "permanent"
    can_be_done_by_hand = True
    by_hand = (
        "Look at the controller's pods and log, put the cause right, and resume. "
        "Where the CAs differ, replicas that started together may each have made one: restart the controller. "
        "If Capsule works and only this test does not, resume with --done-by-hand."
    )
    seconds = 90

    def disrupts_anew(self, context: StepContext) -> bool:
        return False

    def advance(self, context: StepContext) -> StepResult:
        # A run that parked has started the old controller again, and somebody may have run Helm by hand.
        if dropping := dropping_the_old_ca(self, context):
            return dropping
        kube = context.kube()
        controller = self.site.controller(kube)
        # Helm sets the count in the values, and somebody may have scaled beyond that.
        if controller and controller.replicas < self.scaling_down(context).memo["replicas"]:
            return self.scaling_up(context, controller)
        # Helm has written the chart's own idea of the configuration over it.
        if change := carrying(self, context, self.hop.end.configuration_api):
            return change
        shortfall = self._missing_crd(context) or proofs.shortfall(kube, self.site)
        return Wait(f"Capsule is not back: {shortfall}") if shortfall else Done(f"Capsule {self.version} answers")

    def _missing_crd(self, context: StepContext) -> str | None:
        wanted = self.kept_chart(context).crds if self.hop.chart_applies_crds else {}
        missing = sorted(wanted.keys() - crds.read_crds(context.kube(), wanted).keys()) if wanted else []
        return f"the chart has not applied its CRDs {', '.join(missing)}" if missing else None
