"""Reported: an integrated API server calls kubelets from its subnet, and pods too where they have VNet addresses."""

from aks_cutover.simulator import security_groups, workloads
from aks_cutover.simulator.label_selectors import labels_of, requirements, selects
from aks_cutover.simulator.pool_bodies import has_vnet_pods, pool_of_node, pools
from aks_cutover.simulator.security_groups import as_range, ipv4_ranges
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World

KUBELET_PORT = 10250


def reaches_kubelet(world: World, cluster: Json, node: Json) -> bool:
    source = _api_subnet(world, cluster)
    return source is None or _gets_in(world, source, _subnets_under(cluster, node, "vnetSubnetID"), KUBELET_PORT)


def reaches_service(world: World, cluster: Json, reference: Json) -> bool:
    """`reference` is how a webhook or an APIService names its Service."""
    source = _api_subnet(world, cluster)
    if source is None or not has_vnet_pods(cluster):
        return True
    objects, namespace = world.objects(cluster["id"]), reference.get("namespace") or "default"
    service = objects.find("", "services", reference.get("name") or "", namespace)
    for pod in workloads.behind(objects, namespace, reference.get("name") or "") or [{}]:
        port, name = _target_port(service, reference.get("port") or 443, pod), at(pod, "spec", "nodeName") or ""
        node = objects.find("", "nodes", name) or {"metadata": {"name": name}}
        on_host = at(pod, "spec", "hostNetwork")
        places = _subnets_under(cluster, node, "vnetSubnetID" if on_host else "podSubnetID")
        policies = [] if on_host else _policies_over(world, cluster, namespace, pod)
        rules = [rule for policy in policies for rule in at(policy, "spec", "ingress") or []]
        admitted = not policies or any(_admits(rule, source, port) for rule in rules)
        if admitted and _gets_in(world, source, places, port):
            return True
    return False


def _api_subnet(world: World, cluster: Json) -> Json | None:
    access = at(cluster, "properties", "apiServerAccessProfile")
    return world.find(at(access, "subnetId") or "") if at(access, "enableVnetIntegration") else None


def _subnets_under(cluster: Json, node: Json, field: str) -> set[str]:
    """That of the node's pool, or those of all pools if it is not known."""
    own = pool_of_node(cluster, node)
    return {pool.get(field) or pool.get("vnetSubnetID") or "" for pool in ([own] if own else pools(cluster))}


def _gets_in(world: World, source: Json, subnet_ids: set[str], port: int | None) -> bool:
    places = [world.find(subnet_id) for subnet_id in subnet_ids or {""}]
    return any(subnet is None or security_groups.admits(world, subnet, source, port) for subnet in places)


def _target_port(service: Json | None, port: int, pod: Json) -> int | None:
    listed = at(service, "spec", "ports") or []
    target = next((entry.get("targetPort") or port for entry in listed if entry.get("port") == port), None)
    if not isinstance(target, str):
        return target
    ports = (entry for container in at(pod, "spec", "containers") or [] for entry in container.get("ports") or [])
    return next((entry.get("containerPort") for entry in ports if entry.get("name") == target), None)


def _policies_over(world: World, cluster: Json, namespace: str, pod: Json) -> list[Json]:
    """Documented: without a policy engine, a NetworkPolicy does nothing."""
    network = at(cluster, "properties", "networkProfile")
    if str(at(network, "networkPolicy") or "none").lower() == "none" and at(network, "networkDataplane") != "cilium":
        return []
    return [
        policy
        for policy in world.objects(cluster["id"]).all("networking.k8s.io", "networkpolicies")
        if policy["metadata"]["namespace"] == namespace
        and "Ingress" in (at(policy, "spec", "policyTypes") or ["Ingress"])
        and (pod or not requirements(at(policy, "spec", "podSelector")))
        and selects(at(policy, "spec", "podSelector"), labels_of(pod))
    ]


def _admits(rule: Json, source: Json, port: int | None) -> bool:
    peers, ports = rule.get("from"), rule.get("ports")
    from_there = not peers or any(_holds(peer.get("ipBlock") or {}, source) for peer in peers)
    return from_there and (not ports or any(_opens(entry, port) for entry in ports))


def _holds(block: Json, subnet: Json) -> bool:
    whole, holes = as_range(block.get("cidr") or ""), [as_range(hole) for hole in block.get("except") or []]
    return whole is not None and all(
        own.subnet_of(whole) and not any(hole and hole.overlaps(own) for hole in holes) for own in ipv4_ranges(subnet)
    )


def _opens(entry: Json, port: int | None) -> bool:
    """A port that is named, or not known, is taken to be the right one."""
    first = entry.get("port")
    in_range = port is None or not isinstance(first, int) or first <= port <= (entry.get("endPort") or first)
    return in_range and entry.get("protocol") in {None, "TCP"}
