"""The last looks before a hop. A run that goes back to its window passes them again."""

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, needs_person
from activities.runbooks.capsule_upgrade import crds, dry_run
from activities.runbooks.capsule_upgrade.charts.archive import digest_of
from activities.runbooks.capsule_upgrade.charts.download import download
from activities.runbooks.capsule_upgrade.helm.releases import Release, Revision
from activities.runbooks.capsule_upgrade.namespaces import read_namespaces
from activities.runbooks.capsule_upgrade.steps.base import HopStep
from activities.runbooks.capsule_upgrade.steps.release import UpgradeChart
from shared.kube.client import Kube
from shared.models.failure import CutoverError


class FetchChart(HopStep, frozen=True):
    kind = "fetch_chart"

    source: str
    chart: str
    digest: str

    def summary(self) -> str:
        return f"Keep chart {self.chart} in the store, if it is still {self.digest[:19]}"

    def look(self, context: StepContext) -> StepResult:
        if context.progress.ended_at:
            return Done(f"Chart {self.chart} is in the store")
        archive = download(self.source, self.chart, context.services.settings.chart_sources)
        if digest_of(archive) != self.digest:
            message = f"Chart {self.chart} is now {digest_of(archive)}, and {self.digest} was approved."
            return needs_person("ChartChanged", message, "Put it back and resume, or abort and start a new run.")
        self.keep_chart(context, archive)
        return Done(f"Kept chart {self.chart}")


class BackUp(HopStep, frozen=True):
    kind = "back_up_capsule"
    title = "Back up the Tenants, their namespaces' owner references, the configuration, the CRDs and the Helm values"

    def look(self, context: StepContext) -> StepResult:
        if self.scaling_down(context).touched:
            return Done("The backup from before the hop is kept")
        kube = context.kube()
        release, deployed = _deployed(self, kube)
        defined = crds.read_crds(kube)
        objects = {
            name: list(kube.list(crds.objects_of(name, str(crds.storage_version(crd)))))
            for name, crd in defined.items()
        }
        members = [found.for_backup() for found in read_namespaces(kube) if found.tenants]
        self.backup(context).take(release, deployed, objects | {"crds": list(defined.values()), "namespaces": members})
        counts = f"Tenants: {len(objects[crds.TENANTS])}, namespaces: {len(members)}, CRDs: {len(defined)}"
        return Done(f"Backed up Capsule {deployed.app_version} ({counts})")


class DryRun(HopStep, frozen=True):
    """The plan tried a later hop on the cluster as it was before the first."""

    kind = "dry_run_chart"
    title = "Dry-run the CRDs and the chart of {self.version} on the server"

    def look(self, context: StepContext) -> StepResult:
        if self.scaling_down(context).touched:
            return Done("Passed before the hop")
        kube, chart = context.kube(), self.kept_chart(context)
        # Not from the backup: whoever resumes after a refusal has corrected the values.
        _, before = _deployed(self, kube)
        # Helm has its own way to the API server, and the outage is too late to find it closed.
        self.helm(context).reach(context.services.kube.kubeconfig(context.cluster()))
        values = UpgradeChart.of_hop(self, context).carry(before.values, before.app_version).values
        objects = dry_run.render(kube, self.helm(context), chart, values, anew=self.hop.reinstalls)
        service = dry_run.webhook_service(objects, self.site)
        refusals = list(dry_run.try_crds(kube, chart, crds.read_crds(kube, chart.crds), service))
        trial = dry_run.ObjectTrial(kube, self.site, chart, before.objects(), self.hop.reinstalls)
        waived = context.plan.waived_objects().get(dry_run.CHECK, [])
        refusals += (found for found in trial.refusals(objects) if found.object not in waived)
        if refusals:
            return needs_person("DryRunRefused", " ".join(f"{found.object}: {found.message}" for found in refusals))
        return Done(
            f"Accepted: {len(chart.crds)} CRDs and {len(objects)} objects" + " but for those waived" * bool(waived)
        )


def _deployed(step: HopStep, kube: Kube) -> tuple[Release, Revision]:
    release = step.site.read_release(kube)
    if release and release.deployed and step.hop.start.holds(release.deployed.app_version):
        return release, release.deployed
    message = f"{step.site} is no longer deployed at {step.hop.start.versions}."
    raise CutoverError.of("ReleaseChanged", message, by_hand="Abort, and plan again.")
