"""What a webhook that fails closed keeps from coming back, while it has no pod to answer with."""

import re
from collections.abc import Iterable, Iterator

from activities.kit.snapshot import ClusterSnapshot
from shared.arm.cluster import Pool
from shared.kube import placement
from shared.kube.admission import Request, ServiceReference, Webhook
from shared.kube.callees import AKS_USER, SYSTEM, SYSTEM_LABELS, controller, creation
from shared.kube.new_nodes import new_labels
from shared.kube.nodes import labels_of, nodes_of
from shared.models.resource_id import same

# What would not come back, and None instead of True where that depends on what is not known.
Obstacle = tuple[str, bool | None]
# Without these, no other pod has a network, or no webhook can be called.
_NETWORKING = re.compile(
    r"/(calico-(node|typha)|cilium(-operator)?|antrea-(agent|controller)|kube-flannel-ds|kube-ovn-cni|weave-net"
    r"|azure-cns)$| kube-system/(cloud-node-manager|coredns|konnectivity-agent|kube-proxy)$"
)
_KUBELET = "system:node:new"


def closed_webhooks(snapshot: ClusterSnapshot) -> dict[str, tuple[Webhook, ServiceReference]]:
    """Those that run in the cluster, and are not AKS's."""
    callees = snapshot.callees
    return {
        name: (webhook, callees.services_of[name])
        for name, webhook in callees.webhooks.items()
        if webhook.fails_closed and name in callees.services_of
    }


def obstacles_to_a_start(snapshot: ClusterSnapshot, webhook: Webhook, service: ServiceReference) -> Iterator[Obstacle]:
    pools = snapshot.cluster.agent_pool_profiles
    system = [pool for pool in pools if same(pool.mode, "System")]
    untainted = [pool for pool in pools if not any(taint.endswith(":NoSchedule") for taint in pool.node_taints)]
    confinement = next((pod.confinement for pod in snapshot.pods_behind(service)), None)
    own = [pool for pool in pools if confinement and placement.admits(confinement, [_labels(snapshot, pool)])]
    # With one pool shut out, its pods may start on another. Not so if it shuts out all of one of these.
    for needed in filter(None, [system, untainted, own]):
        answers = [admits_any(snapshot, webhook, _joining(snapshot, pool)) for pool in needed]
        yield "no node can join", False if False in answers else None if None in answers else True
    yield f"no pod of {SYSTEM} can be made", admits_any(snapshot, webhook, _running(SYSTEM, SYSTEM_LABELS))
    for workload, pod in snapshot.templates.items():
        if _NETWORKING.search(workload) and admits_any(snapshot, webhook, _running(pod.namespace, pod.labels)):
            is_told = pod.namespace == SYSTEM
            yield (
                f"no pod of {SYSTEM} can be made" if is_told else f"{workload}, which the network needs, cannot start",
                True,
            )
    yield "its own pods cannot be made", admits_own_pods(snapshot, webhook, service)
    for other in _awaited_by(snapshot, service):
        what = f"the pods of {other}, whose webhook has to admit its own, cannot be made"
        yield what, admits_own_pods(snapshot, webhook, other)


def admits_own_pods(snapshot: ClusterSnapshot, webhook: Webhook, service: ServiceReference) -> bool | None:
    labels = next((pod.labels for pod in snapshot.pods_behind(service)), snapshot.callees.selector(service))
    return admits_any(snapshot, webhook, _running(service.namespace, labels))


def admits_any(snapshot: ClusterSnapshot, webhook: Webhook, requests: Iterable[Request]) -> bool | None:
    answers = [snapshot.callees.admits(webhook, request) for request in requests]
    return True if True in answers else None if None in answers else False


def _awaited_by(snapshot: ClusterSnapshot, service: ServiceReference) -> list[ServiceReference]:
    """The other Services whose webhooks have to be up before this one's pods can be, however indirectly."""
    found, closed = {str(service): service}, closed_webhooks(snapshot).values()
    waiting = [service]
    while waiting:
        current = waiting.pop()
        for webhook, other in closed:
            if str(other) not in found and admits_own_pods(snapshot, webhook, current):
                waiting.append(found.setdefault(str(other), other))
    return list(found.values())[1:]


def _labels(snapshot: ClusterSnapshot, pool: Pool) -> dict[str, str]:
    return new_labels(pool, next(map(labels_of, nodes_of(snapshot.nodes, pool.name)), {}))


def _joining(snapshot: ClusterSnapshot, pool: Pool) -> Iterator[Request]:
    labels = _labels(snapshot, pool)
    if pool.pod_subnet_id or same(snapshot.cluster.network_profile.network_plugin_mode, "overlay"):
        # A node gets its pods' addresses through a custom resource, whose definition AKS writes at each start.
        yield Request("UPDATE", "customresourcedefinitions.apiextensions.k8s.io", AKS_USER)
        yield Request("CREATE", "nodenetworkconfigs.acn.azure.com", AKS_USER, SYSTEM, labels)
    yield Request("CREATE", "certificatesigningrequests.certificates.k8s.io", "system:bootstrap:new")
    yield Request("CREATE", "nodes", _KUBELET, labels=labels)
    yield Request("UPDATE", "nodes/status", _KUBELET, labels=labels)
    # A node is updated too before it is Ready: its pod range is set and its taints are lifted.
    yield Request("UPDATE", "nodes", controller("node"), labels=labels)
    for operation in ("CREATE", "UPDATE"):
        yield Request(operation, "leases.coordination.k8s.io", _KUBELET, "kube-node-lease")


def _running(namespace: str, labels: dict[str, str] | None) -> Iterator[Request]:
    """What it takes for a pod to be made, to start and to get traffic."""
    yield creation(namespace, labels)
    yield Request("CREATE", "pods/binding", "system:kube-scheduler", namespace)
    yield Request("CREATE", "serviceaccounts/token", _KUBELET, namespace)
    yield Request("UPDATE", "pods/status", _KUBELET, namespace, labels)
    yield Request("UPDATE", "endpointslices.discovery.k8s.io", controller("endpointslice"), namespace)
