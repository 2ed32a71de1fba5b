"""The point of no return: once a CRD has stored a new version, the server refuses the old CRD."""

from functools import partial
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, Wait
from activities.kit.step import Needs
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.steps.base import quick_change
from activities.runbooks.capsule_upgrade.steps.outage import OutageStep
from shared.kube.client import KubeNeed
from shared.kube.health import condition
from shared.models.documents import dig
from shared.models.plan import PlannedStep


class ApplyCrds(OutageStep, frozen=True):
    kind = "apply_crds"
    effect = "permanent"
    seconds = 15

    digests: dict[str, str]
    service: crds.Service

    def summary(self) -> str:
        converter = f"{self.service.namespace}/{self.service.name}"
        return f"Apply the {len(self.digests)} CRDs of {self.version}, with conversions going to {converter}"

    def planned(self) -> PlannedStep:
        owed = {"owes": self.sibling("restore-meaning"), "debt": "The Tenants are converted, and not yet put right."}
        return super().planned().model_copy(update=owed if self.hop.changes_meaning else {})

    def rights(self, snapshot: Any) -> Needs:
        return (KubeNeed(verb, "customresourcedefinitions", "apiextensions.k8s.io") for verb in ("create", "update"))

    def advance(self, context: StepContext) -> StepResult:
        kube, chart = context.kube(), self.kept_chart(context)
        live = crds.read_crds(kube, self.digests)
        # The server fills in defaults, so a CRD never reads back as it was sent.
        mark = {name: f"{digest} by {context.run.id}" for name, digest in self.digests.items()}
        applied = {name for name in mark if dig(live.get(name), "metadata", "annotations", crds.APPLIED) == mark[name]}
        if applied:
            context.progress.memo["was_applied"] = True
        elif not context.progress.memo.get("was_applied"):
            # The point of no return has not been passed, whatever was sent.
            context.nothing_was_written()
        for name in sorted(self.digests):
            if name not in applied:
                crd = crds.wanted(name, chart.crds[name], live, self.service)
                crd["metadata"]["annotations"][crds.APPLIED] = mark[name]
                write = (
                    partial(kube.replace, f"{crds.CRDS}/{name}") if name in live else partial(kube.create, crds.CRDS)
                )
                return self.stopping(context) or quick_change(f"Apply the CRD {name}", partial(write, crd))
        if waiting := [name for name in self.digests if condition(live[name], "Established").get("status") != "True"]:
            return Wait(f"Not established yet: {', '.join(waiting)}")
        return Done(f"Applied {len(self.digests)} CRDs")
