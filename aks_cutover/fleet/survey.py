"""Runs a runbook's checks over many clusters. One bad cluster or subscription never sinks the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from activities.kit.inputs import PlanInputs
from activities.kit.planning import make_plan, unreadable
from activities.kit.reading import attempt
from activities.kit.runbook import Runbook
from activities.kit.waivers import Waivers
from aks_cutover.fleet.cluster_list import Listed
from shared.arm.cache import ArmCache
from shared.arm.selection import interleaved, subscription_id, subscription_of, subscriptions_called
from shared.arm.views import Resource
from shared.bugs import describe_bug
from shared.models.failure import BadInput, CutoverError, Failure
from shared.models.plan import Finding, PlanVerdict
from shared.models.tags import has_tags

WORKERS = 48


class Surveyed(BaseModel):
    cluster: str
    verdict: PlanVerdict
    findings: list[Finding]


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


@dataclass
class Selection:
    subscriptions: list[str] = field(default_factory=list)
    # A value of None asks only that the tag be there.
    tags: Mapping[str, str | None] = field(default_factory=dict)
    listed: list[Listed] | None = None


def run_survey(
    runbook: Runbook[Any, Any],
    inputs: PlanInputs,
    selection: Selection,
    parameters: Mapping[str, Any],
    waivers: Waivers,
    progress: Callable[[int, int], None] = lambda done, total: None,
    warn: Callable[[str], None] = lambda message: None,
) -> Survey:
    runbook.parse(parameters, waivers)
    arm_cache = inputs.arm_cache
    given = [subscription_id(arm_cache, subscription) for subscription in selection.subscriptions]
    # A list of resource ids needs no search.
    only_ids = selection.listed is not None and all(item.reference.startswith("/") for item in selection.listed)
    searched = [] if only_ids else given or arm_cache.subscriptions()
    results: list[Surveyed] = []
    pool = ThreadPoolExecutor(WORKERS)
    try:
        listings = pool.map(lambda found: attempt(lambda: arm_cache.cluster_ids(found)), searched)
        readings = dict(zip(searched, listings, strict=True))
        unread = {subscription: str(reading.failure) for subscription, reading in readings.items() if reading.failure}
        readable = [subscription for subscription in readings if subscription not in unread]
        if selection.listed is None:
            ids = [cluster for subscription in readable for cluster in readings[subscription].value]
        else:
            ids = list(_resolve(arm_cache, selection.listed, readable or searched, results, warn))
            ids = [found for found in ids if not given or subscription_of(found) in given]
        chosen = [
            found
            for found in {found.lower(): found for found in ids}.values()
            if _tagged(arm_cache, found, selection.tags)
        ]
        progress(0, len(chosen))
        plans = [
            pool.submit(_examine, runbook, inputs, found, parameters, waivers)
            for found in interleaved(chosen, subscription_of)
        ]
        for done, plan in enumerate(as_completed(plans), 1):
            results.append(plan.result())
            progress(done, len(chosen))
    finally:
        pool.shutdown(cancel_futures=True)
    results.sort(key=lambda result: result.cluster.lower())
    return Survey(runbook=runbook.name, clusters=results, unread_subscriptions=unread)


def _resolve(
    arm_cache: ArmCache,
    listed: list[Listed],
    subscriptions: list[str],
    misses: list[Surveyed],
    warn: Callable[[str], None],
) -> Iterator[str]:
    for item in listed:
        try:
            named = subscriptions_called(arm_cache, item.subscription) if item.subscription else []
            found = arm_cache.cluster_id(item.reference, named or subscriptions)
        except (BadInput, CutoverError) as error:
            misses.append(_not_checked(item.reference, error))
            continue
        # An export outlives a subscription's name, and a world file never had it.
        if item.subscription and not named:
            warn(f"No subscription is named {item.subscription!r}. The only {item.reference} is {found}.")
        yield found


def _tagged(arm_cache: ArmCache, cluster_id: str, tags: Mapping[str, str | None]) -> bool:
    if not tags:
        return True
    reading = attempt(lambda: arm_cache.get(Resource, cluster_id))
    # A cluster whose tags cannot be read stays in, and comes out unknown.
    return reading.failure is not None or has_tags(reading.value.tags, tags)


def _examine(
    runbook: Runbook[Any, Any],
    inputs: PlanInputs,
    cluster: str,
    parameters: Mapping[str, Any],
    waivers: Waivers,
) -> Surveyed:
    try:
        plan = make_plan(runbook, inputs, cluster, parameters, waivers)
    except Exception as error:
        return _not_checked(cluster, error)
    return Surveyed(cluster=plan.cluster, verdict=plan.verdict, findings=plan.findings)


def _not_checked(cluster: str, error: Exception) -> Surveyed:
    if isinstance(error, BadInput):
        failure = Failure(code="NotFound", message=str(error), by_hand="Correct the list, or give the resource id.")
    else:
        failure = error.failure if isinstance(error, CutoverError) else describe_bug(error, f"the survey of {cluster}")
    return Surveyed(cluster=cluster, verdict="unknown", findings=[unreadable(cluster, failure)])
