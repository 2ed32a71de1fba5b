"""The gates after an upgrade in place, and the proof at the end."""

from collections.abc import Iterator
from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import StepResult, Wait, needs_person
from activities.kit.steps.health_gates import GATE_CONFIRM_AFTER, GateReading, read_serving_gate, unready_workloads
from activities.kit.steps.soak import Soak
from activities.kit.steps.verify import VerifyCluster
from activities.runbooks.cluster_upgrade.standing import described, old_nodes, what_stands
from shared.arm.cluster import Cluster
from shared.arm.versions import is_behind
from shared.kube.health import NODES
from shared.text import some_of


class Watch(Soak, frozen=True):
    kind = "watch"
    in_window = True
    can_be_done_by_hand = True
    vouching_skips = "The upgrade goes on, though a gate has failed."

    pools: tuple[str, ...]
    rolls_back: bool
    # AKS does not wait for the pods of its last node.
    settle_minutes: int

    def summary(self) -> str:
        failure = f"rolls {self.pools[0]} back" if self.rolls_back else "stops the run"
        return f"Watch the gates for {self.minutes} minutes; a failure {failure}"

    def new_pools(self) -> tuple[str, ...]:
        return self.pools

    def read(self, context: StepContext) -> dict[str, GateReading]:
        return super().read(context) | read_serving_gate(context, context.kube())

    def look(self, context: StepContext) -> StepResult:
        progress = context.progress
        is_early = context.now - (progress.started_at or context.now) < timedelta(minutes=self.settle_minutes)
        if is_early and "watched" not in progress.memo and (short := unready_workloads(context)):
            return Wait(f"Waiting for the workloads to settle: {some_of(short)}", context.now + GATE_CONFIRM_AFTER)
        return self.soak(context, f"soak {', '.join(self.pools) or 'control plane'}", None)

    def failed(self, context: StepContext, reason: str) -> StepResult:
        if self.rolls_back:
            return super().failed(context, reason)
        advice = "AKS cannot take this upgrade back. Put the cause right and resume, or abort."
        return needs_person("GateFailed", f"{reason} {what_stands(context)}", advice)


class VerifyUpgrade(VerifyCluster, frozen=True):
    kind = "verify_upgrade"
    title = "Verify that every Node runs {self.version}, and nodes and workloads against the baseline"
    proven = "the control plane and every Node have the version"

    version: str

    def wrong_in_the_cluster(self, context: StepContext, cluster: Cluster) -> Iterator[str]:
        context.report(self.summary(), phase="verify", batch=None, soak_seconds_left=None)
        nodes = list(context.kube().list(NODES))
        return (described(nodes, pool) for pool in cluster.agent_pool_profiles if old_nodes(nodes, pool, self.version))

    def wrong_in_azure(self, context: StepContext, cluster: Cluster) -> Iterator[str]:
        yield from super().wrong_in_azure(context, cluster)
        for pool in cluster.agent_pool_profiles:
            if is_behind(pool.version, self.version) or not (pool.succeeded or pool.busy):
                yield f"pool {pool.name} is {pool.provisioning_state} at {pool.version}"
