"""How the cluster was doing before, and what falls short of that afterwards."""

import re
from collections.abc import Iterator

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult
from activities.kit.step import Needs, Step
from shared.arm.cluster import Cluster
from shared.kube.health import Health, read_health
from shared.kube.serving import READS, Serving, read_serving
from shared.store import records

BASELINE, SERVING = "baseline", "serving"
# AKS's own way from the API server to the nodes, which an integrated cluster may do without.
_TUNNEL = re.compile(r"\w+ kube-system/(konnectivity-agent|aks-link|tunnelfront)")


class TakeBaseline(Step, frozen=True):
    kind = BASELINE
    title = "Record the nodes, workloads and Services, to compare with afterwards"
    in_window = True

    def rights(self, snapshot: object) -> Needs:
        yield from READS

    def look(self, context: StepContext) -> StepResult:
        return Done(f"Recorded {describe(take_baseline(context))}")


def take_baseline(context: StepContext) -> Health:
    health = read_health(context.kube())
    context.keep(SERVING, read_serving(context.kube()).serving)
    context.keep(BASELINE, health)
    return health


def describe(health: Health) -> str:
    return f"{sum(health.ready_nodes.values())} ready nodes and {len(health.workloads)} workloads"


def shortfalls(before: Health, after: Health, cluster: Cluster) -> Iterator[str]:
    """What was broken before does not count, nor does what an autoscaler has rightly shrunk."""
    yield from node_shortfalls(before, after, cluster)
    gone = before.workloads.keys() - after.workloads.keys()
    yield from (f"{name} is gone" for name in sorted(gone) if before.workloads[name].ready and not _TUNNEL.match(name))
    yield from workload_shortfalls(before, after)


def node_shortfalls(before: Health, after: Health, cluster: Cluster) -> Iterator[str]:
    if not after.ready_nodes:
        yield "no node is Ready"
    for pool in cluster.agent_pool_profiles:
        floor = pool.min_count if pool.enable_auto_scaling else pool.nodes
        expected = min(before.ready_nodes.get(pool.name, 0), floor)
        if (ready := after.ready_nodes.get(pool.name, 0)) < expected:
            yield f"pool {pool.name} has {ready} of {expected} nodes Ready"


def served_before(context: StepContext) -> Serving | None:
    """None if an earlier release took the baseline."""
    return context.services.run_store.read(Serving, records.backup_key(context.run.id, SERVING))


def workload_shortfalls(before: Health, after: Health) -> Iterator[str]:
    """Of the workloads that are still there."""
    for name, now in after.workloads.items():
        expected = min(before.workloads[name].ready, now.wanted) if name in before.workloads else 0
        if now.ready < expected:
            yield f"{name} has {now.ready} of {expected} ready"
