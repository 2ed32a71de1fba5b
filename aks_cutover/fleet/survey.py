"""Runs a runbook's checks over many clusters."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from activities.kit.inputs import PlanInputs
from activities.kit.planning import make_plan, unreadable
from activities.kit.runbook import Runbook
from activities.kit.waivers import Waivers
from aks_cutover.fleet.selection import Described, Progress, Selection, failure_of, in_parallel, select
from shared.models.failure import Failure
from shared.models.plan import Finding, PlanVerdict


class _Judged(BaseModel):
    """Apart, so that these come first in the JSON."""

    cluster: str
    verdict: PlanVerdict
    findings: list[Finding]


class Surveyed(Described, _Judged):
    # None where the steps are not known.
    expected_downtime_seconds: int | None = None
    expected_window_seconds: int | None = None


class Survey(BaseModel):
    runbook: str
    clusters: list[Surveyed]
    # Why, by subscription id. Their clusters are missing from the list above.
    unread_subscriptions: dict[str, str]

    def verdicts(self) -> Counter[str]:
        return Counter(cluster.verdict for cluster in self.clusters)

    def ranking(self, severity: str) -> list[tuple[str, list[Surveyed]]]:
        """Checks, by how many clusters each holds up."""
        by_check = defaultdict(list)
        for cluster in self.clusters:
            for check in {finding.check for finding in cluster.findings if finding.severity == severity}:
                by_check[check].append(cluster)
        return sorted(by_check.items(), key=lambda entry: (-len(entry[1]), entry[0]))


def run_survey(
    runbook: Runbook[Any, Any],
    inputs: PlanInputs,
    selection: Selection,
    parameters: Mapping[str, Any],
    waivers: Waivers,
    progress: Progress = lambda done, total: None,
    warn: Callable[[str], None] = lambda message: None,
) -> Survey:
    def not_checked(cluster: str, failure: Failure) -> Surveyed:
        about = Described.of(inputs.arm_cache, cluster)
        return Surveyed(**dict(about), verdict="unknown", findings=[unreadable(cluster, failure)])

    def examine(cluster: str) -> Surveyed:
        try:
            plan = make_plan(runbook, inputs, cluster, parameters, waivers)
        except Exception as error:
            return not_checked(cluster, failure_of(cluster, error))
        about = Described.of(inputs.arm_cache, cluster)
        estimates = plan.model_dump(include={"expected_downtime_seconds", "expected_window_seconds"})
        return Surveyed(**dict(about), verdict=plan.verdict, findings=plan.findings, **estimates if plan.steps else {})

    runbook.parse(parameters, waivers)
    chosen = select(inputs.arm_cache, selection, warn)
    results = [*in_parallel(examine, chosen.ids, progress).values(), *(not_checked(*miss) for miss in chosen.misses)]
    results.sort(key=lambda result: result.cluster.lower())
    return Survey(runbook=runbook.name, clusters=results, unread_subscriptions=chosen.unread_subscriptions)
