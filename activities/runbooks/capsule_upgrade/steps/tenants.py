"""Keeps what each Tenant means through the conversion, and proves it."""

from collections.abc import Iterator
from functools import partial

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, Wait, needs_person
from activities.runbooks.capsule_upgrade import crds, proofs
from activities.runbooks.capsule_upgrade.configuration import carried, lost_settings
from activities.runbooks.capsule_upgrade.namespaces import Namespace, by_tenant, read_namespaces
from activities.runbooks.capsule_upgrade.schema import with_defaults
from activities.runbooks.capsule_upgrade.silent_changes import repair
from activities.runbooks.capsule_upgrade.steps.base import HopStep, patch_each, quick_change
from activities.runbooks.capsule_upgrade.steps.namespaces import carries_namespaces
from activities.runbooks.capsule_upgrade.steps.release import UpgradeChart
from activities.runbooks.capsule_upgrade.tenant_settings import CORDON, differences, is_cordoned_by_label
from shared.kube.client import Json, Kube
from shared.models.documents import dig
from shared.text import some_of


class HoldCordons(HopStep, frozen=True):
    """Putting a cordon right afterwards would leave the Tenant open to its owners for a moment."""

    kind = "hold_cordons"
    title = "Annotate each cordoned Tenant, so that it is cordoned from the first conversion on"
    effect = "undoable"
    seconds = 5

    def look(self, context: StepContext) -> StepResult:
        tenants = _tenants(context.kube(), self.hop.start.tenant_api)
        cordoned = {name: tenant for name, tenant in tenants.items() if is_cordoned_by_label(tenant)}
        former = {name: _annotation(tenant) for name, tenant in cordoned.items() if _annotation(tenant) != "true"}
        if not former:
            return Done(f"Cordoned Tenants: {len(cordoned)}")
        remember = {"former": former | context.progress.memo.get("former", {})}
        return self._annotating(context, dict.fromkeys(former, "true"), "Annotate", remember)

    def undo(self, context: StepContext) -> StepResult:
        tenants, former = _tenants(context.kube(), self.hop.start.tenant_api), context.progress.memo["former"]
        left = {name: value for name, value in former.items() if _annotation(tenants.get(name)) == "true"}
        return (
            self._annotating(context, left, "Take the annotation off", {}) if left else Done("The annotations are off")
        )

    def _annotating(self, context: StepContext, values: dict[str, str | None], verb: str, remember: Json) -> Change:
        patches = {name: {"metadata": {"annotations": {CORDON: value}}} for name, value in values.items()}
        patch = partial(patch_each, context.kube(), crds.objects_of(crds.TENANTS, self.hop.start.tenant_api), patches)
        return quick_change(f"{verb} {some_of(list(values), 10)}", patch, remember)


class RestoreMeaning(HopStep, frozen=True):
    kind = "restore_meaning"
    title = "Put back the cordons, wildcard hostnames and forbidden keys that the conversion has changed"
    effect = "permanent"
    can_be_done_by_hand = True
    by_hand = "Correct the Tenant that is refused and resume, or put the Tenants right and resume with --done-by-hand."
    seconds = 60

    def look(self, context: StepContext) -> StepResult:
        kube, api = context.kube(), self.hop.end.tenant_api
        before = self.backup(context).tenants()
        patches = {
            name: {"metadata": {"resourceVersion": tenant["metadata"]["resourceVersion"]}, "spec": spec}
            for name, tenant in _tenants(kube, api).items()
            if _is_same(before.get(name), tenant) and (spec := repair(before[name], tenant))
        }
        if not patches:
            return Done("The Tenants are put right" if context.progress.touched else "No Tenant needed it")
        summary = f"Put right {len(patches)} Tenants: {some_of(list(patches), 10)}"
        return quick_change(summary, partial(patch_each, kube, crds.objects_of(crds.TENANTS, api), patches))


class VerifyTenants(HopStep, frozen=True):
    kind = "verify_tenants"
    title = (
        "Compare the Tenants and their namespaces, the configuration and the values with the backup, and try admission"
    )
    can_be_done_by_hand = True
    by_hand = (
        "Compare with the run's backup, put it right and resume. "
        "If somebody has made these changes on purpose, resume with --done-by-hand."
    )
    seconds = 10

    def look(self, context: StepContext) -> StepResult:
        # A run that waited for another window comes by again, and people have been at their Tenants since.
        if context.progress.ended_at:
            return Done("Passed before the run went back to its window")
        kube, before = context.kube(), self.backup(context).tenants()
        if shortfall := proofs.shortfall(kube, self.site):
            return Wait(f"Capsule does not answer: {shortfall}")
        after, namespaces = _tenants(kube, self.hop.end.tenant_api), read_namespaces(kube)
        changes = [*self._changed_release(context), *self._changed_tenants(context, before, after)]
        if changes := [*changes, *self._lost_namespaces(context, namespaces)]:
            return needs_person("MeaningChanged", f"Not as before the hop: {some_of(changes, 10, '; ')}.")
        members = {name: listed for name, listed in by_tenant(namespaces, self.version).items() if name in after}
        if uncounted := [
            f"{namespace} of Tenant {name}"
            for name, listed in members.items()
            for namespace in listed
            if namespace not in ((after[name].get("status") or {}).get("namespaces") or [])
        ]:
            return Wait(f"Capsule does not list these namespaces in their Tenant's status: {some_of(uncounted, 10)}")
        counted = f"the {sum(map(len, members.values()))} namespaces that Capsule counts to them"
        return Done(f"All {len(before)} Tenants mean what they did and list {counted}, and admission works")

    def _lost_namespaces(self, context: StepContext, namespaces: list[Namespace]) -> Iterator[str]:
        """A Tenant's status may still be the old controller's, so the references are looked at first."""
        before = self.backup(context).namespaces()
        is_carried = self.hop.moves_tenants or carries_namespaces(self, context)
        for found in namespaces:
            was = before.get(found.name)
            owners = was.tenants if was and _is_same(was.manifest, found.manifest) else found.tenants
            if lost := owners - (found.tenants_for(self.version) if is_carried else found.tenants):
                yield f"namespace {found.name} has no {self.hop.end.tenant_api} owner reference to Tenant {min(lost)}"

    def _changed_tenants(self, context: StepContext, before: dict[str, Json], after: dict[str, Json]) -> Iterator[str]:
        crd = self.kept_chart(context).crds[crds.TENANTS]
        schema = {} if self.hop.moves_tenants else crds.schema_of(crd, self.hop.end.tenant_api)
        for name, tenant in before.items():
            if name not in after:
                yield f"Tenant {name} is gone"
            elif not _is_same(tenant, after[name]):
                yield f"Tenant {name} has been made anew, and no longer owns its namespaces"
            elif changed := differences(tenant | {"spec": with_defaults(tenant.get("spec"), schema)}, after[name]):
                yield f"Tenant {name} differs in {', '.join(changed)}"

    def _changed_release(self, context: StepContext) -> Iterator[str]:
        kube, backup, api = context.kube(), self.backup(context), str(self.hop.end.configuration_api)
        release = self.site.read_release(kube)
        if not (release and release.deployed and release.deployed.app_version == self.version):
            yield f"the release is not deployed at {self.version}"
        elif release.deployed.values != UpgradeChart.of_hop(self, context).values(context):
            yield "the release has other values"
        for name, before in backup.configurations().items():
            live = kube.find(f"{crds.objects_of(crds.CONFIGURATIONS, api)}/{name}")
            if live is None:
                yield f"CapsuleConfiguration {name} is gone"
            elif lost := lost_settings(carried(before, api), live):
                yield f"CapsuleConfiguration {name} differs in {', '.join(lost)}"


def _tenants(kube: Kube, api: str) -> dict[str, Json]:
    return {tenant["metadata"]["name"]: tenant for tenant in kube.list(crds.objects_of(crds.TENANTS, api))}


def _is_same(before: Json | None, after: Json) -> bool:
    return dig(before, "metadata", "uid") == dig(after, "metadata", "uid")


def _annotation(tenant: Json | None) -> str | None:
    return dig(tenant, "metadata", "annotations", CORDON)
