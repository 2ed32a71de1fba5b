"""Azure shows the new network from the first moment of an update. The Nodes and the pods show when it is true."""

import re
from collections.abc import Iterator
from ipaddress import ip_address

from activities.kit.checks.pod_network import overlay_not_extended
from activities.kit.context import StepContext
from activities.kit.reading import attempt
from activities.kit.step import exposure
from activities.kit.steps.verify import VerifyCluster
from activities.runbooks.cni_overlay.updates import ENGINES, MoveToOverlay
from shared.arm.agic_addon import addon_of
from shared.arm.cluster import Cluster
from shared.kube import kinds
from shared.kube.health import NODES, qualified_name, read_health
from shared.kube.nodes import labels_of, name_of, running_nodes
from shared.models.documents import dig
from shared.text import some_of

_OVERLAY = {"kubernetes.azure.com/podnetwork-type": "overlay"}
_CILIUM = {"kubernetes.azure.com/ebpf-dataplane": "cilium"}


class VerifyNetwork(VerifyCluster, frozen=True):
    kind = "verify_network"
    title = (
        "Verify that every Node has the new network and every pod an address in it, and all else against the baseline"
    )
    proven = "every Node has the new network, every pod has an address in its range"
    may_go = re.compile(
        r"\w+ ((calico-(system|apiserver)|tigera-operator)/|v3\.projectcalico\.org"
        r"|kube-system/(azure-npm|kube-proxy|calico-|azure-ip-masq-agent|azure-cni-networkmonitor))"
    )

    cilium: bool

    def wrong_in_the_cluster(self, context: StepContext, cluster: Cluster) -> Iterator[str]:
        kube, wanted = context.kube(), _OVERLAY | (_CILIUM if self.cilium else {})
        listed = list(kube.list(NODES))
        nodes = [node for pool in cluster.agent_pool_profiles for node in running_nodes(listed, pool)]
        if old := [name_of(node) for node in nodes if not wanted.items() <= labels_of(node).items()]:
            yield f"these Nodes have the old network: {some_of(old)}"
        # The pods of a virtual node have a subnet of their own.
        virtual = {name_of(node) for node in listed if labels_of(node).get("type") == "virtual-kubelet"}
        ranges, outside = cluster.network_profile.pod_ranges, []
        for pod in kinds.POD.read(kube):
            address, is_running = dig(pod, "status", "podIP"), dig(pod, "status", "phase") == "Running"
            has_own = not ((pod.get("spec") or {}).get("hostNetwork") or dig(pod, "spec", "nodeName") in virtual)
            if address and is_running and has_own and not any(ip_address(address) in found for found in ranges):
                outside.append(f"{qualified_name(pod)} ({address})")
        if outside:
            yield f"these pods have an address outside the pod range: {some_of(outside)}"
        agents = read_health(kube).workloads.get("DaemonSet kube-system/cilium") if self.cilium else None
        if self.cilium and not (agents and agents.ready >= max(agents.wanted, 1)):
            yield "Cilium is not ready on every node"
        has_moved = any(step.kind == MoveToOverlay.kind for step in context.plan.steps)
        yield from overlay_not_extended(kube) if has_moved and addon_of(cluster).enabled else []


def what_stands(context: StepContext) -> str:
    if not context.run.has_begun_disrupting():
        return ""
    read = attempt(context.cluster)
    if read.failure:
        return f"What stands could not be read ({read.failure.code})."
    cluster, profile = read.value, read.value.network_profile
    network = "Overlay" if profile.is_overlay else "kubenet" if profile.is_kubenet else "node subnet"
    # Cilium enforces only once every node has it.
    is_enforced = profile.engine and (cluster.succeeded or not (profile.has_cilium and exposure(context.run)))
    policies = (
        f"{ENGINES.get(profile.engine)} enforces network policies" if is_enforced else "no network policy is enforced"
    )
    doubt = "" if cluster.succeeded else f" It is {cluster.provisioning_state}, so not every node may have that."
    return f"What stands: Azure shows the cluster on {network}, and {policies}.{doubt}"
