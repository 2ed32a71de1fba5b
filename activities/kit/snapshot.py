"""What a plan knows of one cluster. Each part is read when it is first asked for, and then stays as it was.

So a cluster costs only the requests that its own shape calls for. A part that cannot be read raises CutoverError.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from activities.kit.inputs import PlanInputs
from activities.kit.parameters import Parameters
from activities.kit.reading import attempt, read_once
from activities.kit.step import Step
from shared.arm import quota
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster, Pool
from shared.arm.maintenance import MaintenanceConfiguration, MaintenanceWindow
from shared.arm.network import Subnet, VirtualNetwork
from shared.arm.views import View
from shared.kube import kinds
from shared.kube.admission import ServiceReference, Webhook, read_webhooks
from shared.kube.budgets import Budgets
from shared.kube.callees import Callees, read_callees
from shared.kube.census import Census
from shared.kube.client import Json, Kube
from shared.kube.new_nodes import new_labels, relabelled
from shared.kube.nodes import name_of, nodes_of
from shared.kube.placement import Confinement, Labels, keys
from shared.kube.pods import Pod, live_pod, template_of
from shared.kube.reader import KubeReader
from shared.models.owner import OWNERS, Owner
from shared.models.resource_id import same
from shared.models.run import START
from shared.models.window import Span

OWNER_TAG = "cutover-managed-by"


class Renewal(NamedTuple):
    """A pool whose nodes go, and the pool that the new ones are in."""

    old: Pool
    new: Pool


@dataclass(frozen=True)
class ClusterSnapshot[P: Parameters = Any]:
    """A runbook's own snapshot adds what only it reads, and overrides the first few members."""

    inputs: PlanInputs
    cluster: Cluster
    parameters: P
    _plan_steps: Callable[[Any], list[Step] | None]

    @property
    def evicts_pods(self) -> bool:
        """True if the run evicts pods itself and promises a way back. Otherwise AKS drains the nodes."""
        return False

    @property
    def needs_change(self) -> bool:
        """False when the cluster is already as the runbook would leave it."""
        return True

    @property
    def drained_pools(self) -> list[Pool]:
        """For a runbook that names the checks of a drain or a reimage."""
        return self.cluster.agent_pool_profiles

    @property
    def certain_steps(self) -> list[Step]:
        """Those whose locks and rights are worth checking even while a blocker leaves the rest unknown."""
        return []

    @property
    def renewals(self) -> list[Renewal]:
        """For a runbook whose new nodes differ from the old. A pool that changes twice has two."""
        return [Renewal(pool, pool) for pool in self.renewed_pools]

    @property
    def reimaged_together(self) -> list[list[Pool]]:
        """The pools that AKS reimages, as they will be, in the groups whose surge nodes it adds up."""
        return [self.drained_pools]

    @property
    def has_work(self) -> bool:
        reading = attempt(lambda: self.needs_change)
        return reading.failure is not None or reading.value

    @read_once
    def steps(self) -> list[Step] | None:
        return self._plan_steps(self)

    def approved[S: Step](self, kind: type[S]) -> list[S]:
        """In a second plan, the approved steps of a kind: for a choice that has to stand though its cause has gone."""
        steps = self.inputs.approved.steps if self.inputs.approved else []
        return [kind.model_validate(step.change) for step in steps if step.kind == kind.kind]

    @property
    def known_steps(self) -> list[Step]:
        reading = attempt(lambda: self.steps)
        return (None if reading.failure else reading.value) or self.certain_steps

    @property
    def span(self) -> Span:
        """When the steps in the window are expected to run."""
        seconds = sum(step.expected_seconds() for step in self.known_steps if step.in_window)
        return self.inputs.span(timedelta(seconds=seconds))

    @property
    def restarts(self) -> bool:
        return any(step.kind == START for step in self.known_steps)

    @property
    def is_updated(self) -> bool:
        return any(step.updates_cluster for step in self.known_steps)

    @property
    def reconciles(self) -> bool:
        """Whether AKS will hold everything that it manages against the cluster's body."""
        return self.restarts or self.is_updated

    @property
    def renewed_pools(self) -> list[Pool]:
        """Those whose nodes go, and for which AKS has to make new ones."""
        if self.restarts:
            return self.cluster.agent_pool_profiles
        return self.drained_pools if self.evicts_pods or any(step.reimages for step in self.known_steps) else []

    @property
    def tagged_owner(self) -> str | None:
        tag, approved = (self.cluster.tag(OWNER_TAG) or "").strip().lower(), self.inputs.approved
        # A release that kept no tags with its plans did not know these owners, and passed over such a tag.
        was_unknown = approved and approved.cluster_tags is None and tag in {"bicep", "external"}
        return tag if tag and not was_unknown else None

    @property
    def mapped_owner(self) -> Owner | None:
        """By the site file. That may have changed since a plan was made, so then only a change of tags is news."""
        site, approved = self.inputs.site, self.inputs.approved
        owner = None if self.tagged_owner else site.owner_of(self.cluster.tags)
        if approved is None or any(
            found.check == "owner-not-declared" and found.deferred for found in approved.findings
        ):
            return owner
        return owner if approved.cluster_tags is not None and owner != site.owner_of(approved.cluster_tags) else None

    @property
    def declared_owner(self) -> Owner | None:
        tagged = next((owner for owner in OWNERS if owner == self.tagged_owner), None)
        return self.parameters.managed_by or tagged or self.mapped_owner

    @property
    def owner(self) -> Owner:
        return self.declared_owner or "none"

    @property
    def arm(self) -> ArmCache:
        return self.inputs.arm_cache

    @property
    def vnet(self) -> VirtualNetwork:
        return self.arm.get(VirtualNetwork, self.cluster.vnet_id or "")

    @property
    def node_subnets(self) -> list[Subnet]:
        return list(map(self.subnet_at, self.cluster.node_subnet_ids))

    def subnet_at(self, subnet_id: str) -> Subnet:
        return self.vnet.subnet(subnet_id) or self.arm.get(Subnet, subnet_id)

    def size_named(self, name: str) -> quota.Size | None:
        return quota.find_size(self.arm, self.cluster.ref.subscription, self.cluster.location, name)

    def new_labels(self, renewal: Renewal, labels: Labels) -> dict[str, str]:
        """Of the node that takes the place of one with these labels."""
        old, new = renewal
        size = self.size_named(new.vm_size) if new.vm_size != old.vm_size else None
        return new_labels(new, labels) if old == new else relabelled(old, new, size, labels, self.cluster.version)

    def made_by_aks[V: View](self, view: type[V], kind: str) -> list[V]:
        return self.arm.all(view, f"{self.cluster.node_group_id}/providers/{kind}")

    def schedule(self, name: str) -> MaintenanceWindow | None:
        listed = self.arm.all(MaintenanceConfiguration, f"{self.cluster.id}/maintenanceConfigurations")
        return next((found.maintenance_window for found in listed if same(found.name, name)), None)

    @cached_property
    def kubernetes(self) -> KubeReader:
        return KubeReader(self.inputs.kube, self.cluster)

    @read_once
    def nodes(self) -> list[Json]:
        return self.kubernetes.read(kinds.NODE, dict)

    @read_once
    def volumes(self) -> list[Json]:
        return self.kubernetes.read(kinds.VOLUME, dict)

    @read_once
    def webhooks(self) -> list[tuple[str, Webhook]]:
        return self.kubernetes.ask(read_webhooks)

    @read_once
    def callees(self) -> Callees:
        webhooks = self.webhooks
        return self.kubernetes.ask(lambda kube: read_callees(kube, webhooks))

    @read_once
    def templates(self) -> dict[str, Pod]:
        """By workload, the pod that it would make."""
        return {
            pod.owner: pod
            for kind in (*kinds.WORKLOADS, kinds.CRON_JOB)
            for pod in self.kubernetes.read(kind, template_of)
        }

    @read_once
    def confinements(self) -> dict[str, Confinement]:
        """By workload that selects nodes. A webhook can pin a pod whose workload is not pinned."""
        pods = [*self.templates.values(), *self.pods.tied.values()]
        return {self.workload_of(pod): pod.confinement for pod in pods if pod.confinement and keys(pod.confinement)}

    def workload_of(self, pod: Pod) -> str:
        """A name that outlasts a new revision or a CronJob's next run, as a waiver has to."""
        deployment = re.sub(r"^ReplicaSet (.+)-\w+$", r"Deployment \1", pod.owner)
        owner = deployment if deployment in self.templates else pod.owner
        return re.sub(r"^Job (.+)-\d{8,}$", r"CronJob \1", owner) or f"pod {pod.name}"

    def pods_behind(self, service: ServiceReference) -> list[Pod]:
        """A few of them, or of those that it would have."""
        if tally := self.pods.answers.get(str(service)):
            return list(tally.examples.values())
        is_behind = self.callees.questions.get(str(service))
        return list(filter(is_behind, self.templates.values())) if is_behind else []

    @read_once
    def spared_nodes(self) -> set[str]:
        """None are spared if AKS drains every pool, or if no pool is drained and the cluster is stopped instead."""
        if not self.drained_pools or (self.drained_pools == self.cluster.agent_pool_profiles and not self.evicts_pods):
            return set()
        drained = {name_of(node) for pool in self.drained_pools for node in nodes_of(self.nodes, pool.name)}
        return set(map(name_of, self.nodes)) - drained

    @read_once
    def pods(self) -> Census:
        spared, callees = self.spared_nodes, attempt(lambda: self.callees)

        def take(kube: Kube) -> Census:
            census = Census(Budgets(kinds.BUDGET.read(kube)), {} if callees.failure else callees.value.questions)
            for pod in filter(None, map(live_pod, kinds.POD.read(kube))):
                is_elsewhere = pod.node in spared or (self.evicts_pods and pod.pending and not pod.node)
                census.count(pod, is_evicted=pod.movable and not (pod.leaving or is_elsewhere))
            return census

        return self.kubernetes.ask(take)
