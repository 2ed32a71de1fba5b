"""The two steps that run Helm."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, Wait
from activities.kit.step import Needs
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.helm.helm_errors import HelmFailed
from activities.runbooks.capsule_upgrade.helm.program import LONGEST
from activities.runbooks.capsule_upgrade.helm.releases import mark_failed, secrets_in
from activities.runbooks.capsule_upgrade.steps.base import HopStep, quick_change
from activities.runbooks.capsule_upgrade.steps.certificate import dropping_the_old_ca
from activities.runbooks.capsule_upgrade.steps.outage import GOES_ON_AT_ONCE, OutageStep
from activities.runbooks.capsule_upgrade.values import Carried, carry
from shared.kube.client import Json, KubeNeed
from shared.models.failure import CutoverError
from shared.models.requests import LeftOutIfEmpty
from shared.store import records
from shared.store.run_transaction import RunTransaction

_BUSY_UNTIL = "helm_busy_until"
_OUTPUT_KEPT = 20_000


class HelmOutput(BaseModel):
    text: str


class HelmStep(OutageStep, frozen=True):
    effect = "permanent"
    by_hand = (
        f"If Helm failed, its own words are in the run's backup, since they can quote the values. {GOES_ON_AT_ONCE}"
    )

    def earlier_helm(self, context: StepContext) -> Wait | None:
        """One whose end nobody saw may be running still: in a second delivery, or on a host that lost its worker."""
        until = context.progress.memo.get(_BUSY_UNTIL)
        return (
            Wait("An earlier Helm may still be at work")
            if until and context.now < datetime.fromisoformat(until)
            else None
        )

    def running_helm(self, context: StepContext, summary: str, run: Callable[[Json], None]) -> Change:
        kubeconfig = context.services.kube.kubeconfig(context.cluster())

        def ended(output: str | None, transaction: RunTransaction) -> None:
            transaction.run.progress(self.id).memo.pop(_BUSY_UNTIL, None)
            if output:
                key = records.backup_key(transaction.run.id, f"helm-output-of-{self.id}")
                transaction.put(key, HelmOutput(text=output[-_OUTPUT_KEPT:]))

        def apply() -> None:
            try:
                run(kubeconfig)
            except CutoverError as error:
                output = error.output if isinstance(error, HelmFailed) else None
                context.services.run_store.change(context.run.id, partial(ended, output))
                raise
            context.services.run_store.change(context.run.id, partial(ended, None))

        until = context.now + LONGEST + timedelta(seconds=30)
        return quick_change(summary, apply, remember={_BUSY_UNTIL: until.isoformat()})


class Uninstall(HelmStep, frozen=True):
    kind = "uninstall_release"
    title = "Uninstall {self.site}, and see that its Secrets have gone. The CRDs and the Tenants stay"
    seconds = 60

    def rights(self, snapshot: Any) -> Needs:
        yield KubeNeed("delete", "secrets", namespace=self.site.namespace)

    def advance(self, context: StepContext) -> StepResult:
        kube = context.kube()
        if self.site.read_release(kube):
            uninstall = self.helm(context).uninstall
            return self.earlier_helm(context) or self.running_helm(
                context, f"helm uninstall {self.site.release}", uninstall
            )
        # The new controller would take an old certificate for its own.
        for name in self.backup(context).release().secrets:
            path = f"{secrets_in(self.site.namespace)}/{name}"
            if secret := kube.find(path):
                delete = partial(kube.delete, path, secret["metadata"]["uid"])
                return quick_change(f"Delete the Secret {name}", delete)
        return Done("The release and its Secrets have gone")


class UpgradeChart(HelmStep, frozen=True):
    kind = "upgrade_chart"
    # A hop that is planned again after its upgrade has been undone by somebody.
    is_listed_when_done = False
    seconds = 60

    chart: str
    carries: Annotated[tuple[str, ...], LeftOutIfEmpty] = ()

    @classmethod
    def of_hop(cls, step: HopStep, context: StepContext) -> Self:
        return cls.model_validate(context.plan.step(step.sibling("upgrade-chart")).change)

    def carry(self, values: Json, start: str) -> Carried:
        # An earlier release planned this hop with the values as they are, and that is what was approved.
        return Carried(values, []) if self.hop.reinstalls and not self.carries else carry(values, start, self.version)

    def values(self, context: StepContext) -> Json:
        before = self.backup(context).release()
        return self.carry(before.values, before.app_version).values

    def summary(self) -> str:
        verb = "Install" if self.hop.reinstalls else "Upgrade to"
        its_crds = ", which applies its own CRDs" if self.hop.chart_applies_crds else ""
        changes = f", in which {'; '.join(self.carries)}" if self.carries else ""
        return f"{verb} chart {self.chart}{its_crds}, with the release's own values{changes}"

    def rights(self, snapshot: Any) -> Needs:
        """For Helm's own records and the configuration. The dry runs cover the chart's other objects."""
        for verb in ("create", "update", "patch"):
            yield KubeNeed(verb, "secrets", namespace=self.site.namespace)
        for verb in ("create", "update", "patch", "delete"):
            yield KubeNeed(verb, "capsuleconfigurations", crds.GROUP)

    def advance(self, context: StepContext) -> StepResult:
        kube = context.kube()
        release = self.site.read_release(kube)
        latest = release.latest if release else None
        if latest and (latest.status, latest.chart["version"]) == ("deployed", self.chart):
            return Done(f"Revision {latest.number} is chart {self.chart}")
        if waiting := self.earlier_helm(context):
            return waiting
        if latest and latest.is_pending:
            summary = f"Mark revision {latest.number}, which was left {latest.status}, as failed"
            return quick_change(summary, partial(mark_failed, kube, latest))
        if dropping := dropping_the_old_ca(self, context):
            return dropping
        values = self.values(context)
        upgrade = partial(self.helm(context).upgrade, archive=self.kept_chart(context).archive, values=values)
        return self.running_helm(context, f"helm upgrade {self.site.release} to chart {self.chart}", upgrade)
