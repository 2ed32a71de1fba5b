"""Whether the API server reaches the kubelets, as `kubectl logs` and `exec` need it to."""

from collections.abc import Iterator

from shared.kube.client import Kube, KubeNeed
from shared.kube.health import NODES, is_ready, pool_of
from shared.kube.nodes import name_of
from shared.kube.pods import live_pod
from shared.models.failure import CutoverError

# The right to a node's proxy would allow running commands on it, and this one only reads.
READ_LOGS = KubeNeed("get", "pods", subresource="log", namespace="kube-system")
_TRIES_A_POOL = 2


def out_of_reach(kube: Kube) -> Iterator[str]:
    """Tries each pool, since pools may be in different subnets. No line of any log is read."""
    by_pool: dict[str, list[str]] = {}
    for ready in filter(is_ready, kube.list(NODES)):
        if pool := pool_of(ready):
            by_pool.setdefault(pool, []).append(name_of(ready))
    pods = filter(None, map(live_pod, kube.list(f"/api/v1/namespaces/{READ_LOGS.namespace}/pods")))
    on_node = {pod.node: pod for pod in pods if pod.ready and pod.containers and not pod.leaving}
    for pool, nodes in by_pool.items():
        trouble = ""
        for node in sorted(nodes, key=lambda node: node not in on_node)[:_TRIES_A_POOL]:
            try:
                if pod := on_node.get(node):
                    log = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name.partition('/')[2]}/log"
                    kube.text(log, container=pod.containers[0], tailLines="0")
                else:
                    # On AKS every node has system pods. In a world file it may have none.
                    kube.text(f"{NODES}/{node}/proxy/healthz")
                break
            except CutoverError as error:
                trouble = f"the API server does not reach the kubelet of {node}, in pool {pool}: {error}"
        else:
            yield trouble
