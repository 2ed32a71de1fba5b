"""Takes CapsuleConfiguration out before its CRD changes, and puts it back in the new version."""

from functools import partial

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, needs_person
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.configuration import carried, lost_settings, restoring
from activities.runbooks.capsule_upgrade.steps.base import HopStep, quick_change
from activities.runbooks.capsule_upgrade.steps.outage import OutageStep


class RemoveConfiguration(OutageStep, frozen=True):
    kind = "remove_configuration"
    title = "Delete the {self.hop.start.configuration_api} CapsuleConfiguration, which is in the backup"
    effect = "undoable"
    seconds = 5

    def advance(self, context: StepContext) -> StepResult:
        kube, kept = context.kube(), self.backup(context).configurations()
        path = crds.objects_of(crds.CONFIGURATIONS, str(self.hop.start.configuration_api))
        live = kube.first(path)
        if live is None:
            return Done("No configuration is left to convert")
        name, api = live["metadata"]["name"], str(self.hop.end.configuration_api)
        if name not in kept or carried(live, api)["spec"] != carried(kept[name], api)["spec"]:
            return needs_person("BackupStale", f"CapsuleConfiguration {name} has changed since the backup.")
        uid = live["metadata"]["uid"]
        return quick_change(f"Delete CapsuleConfiguration {name}", lambda: kube.delete(f"{path}/{name}", uid))

    def undo(self, context: StepContext) -> StepResult:
        return carrying(self, context, self.hop.start.configuration_api) or Done("The configuration is back")


class CarryConfiguration(OutageStep, frozen=True):
    kind = "carry_configuration"
    title = "Create the CapsuleConfiguration as {self.hop.end.configuration_api}, with every setting"
    effect = "permanent"
    seconds = 5

    def advance(self, context: StepContext) -> StepResult:
        return carrying(self, context, self.hop.end.configuration_api) or Done("The configuration has every setting")


def carrying(step: HopStep, context: StepContext, api: str | None) -> Change | None:
    """The next write that gives the configurations their backed-up settings in this version."""
    kube, path = context.kube(), crds.objects_of(crds.CONFIGURATIONS, str(api))
    for name, before in step.backup(context).configurations().items():
        wanted, live = carried(before, str(api)), kube.find(f"{path}/{name}")
        if live is None:
            summary = f"Create CapsuleConfiguration {name} as {api}"
            return quick_change(summary, partial(kube.create, path, wanted))
        if lost := lost_settings(wanted, live):
            summary = f"Restore {', '.join(lost)} in CapsuleConfiguration {name}"
            return quick_change(summary, partial(kube.replace, f"{path}/{name}", restoring(wanted, live)))
    return None
