"""Changing a cluster's pod network. The rules are documented or reported, and unmarked codes are guesses."""

from ipaddress import ip_network

from aks_cutover.simulator import groups, pod_routes, subnets
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.pool_bodies import pools, size_of, version_of
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.wire import Json, aks_error, at, under
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import VNETS

_RESERVED = ["169.254.0.0/16", "172.30.0.0/16", "172.31.0.0/16", "192.0.2.0/24"]
# By namespace, or by namespace and the start of a name.
_OF_ENGINE = {"azure": ("kube-system/azure-npm",), "calico": ("calico-system/", "tigera-operator/")}


def _setting(cluster: Json, name: str) -> str:
    value = str(at(cluster, "properties", "networkProfile", name) or "").lower()
    return "" if value == "none" and name == "networkPolicy" else value


def _is_overlay(cluster: Json) -> bool:
    return _setting(cluster, "networkPluginMode") == "overlay"


def _has_cilium(cluster: Json) -> bool:
    return _setting(cluster, "networkDataplane") == "cilium"


def admit(world: World, faults: Faults, stored: Json, wanted: Json) -> None:
    moves, gets_cilium = (
        _is_overlay(wanted) and not _is_overlay(stored),
        _has_cilium(wanted) and not _has_cilium(stored),
    )
    engine = _setting(stored, "networkPolicy")
    removes = engine and not _setting(wanted, "networkPolicy")
    if removes and (numbers(version_of(stored)) < (1, 30) or _has_cilium(wanted)):
        raise aks_error(400, "BadRequest", "This cluster's policy engine cannot be removed.")
    if gets_cilium:
        _check_cilium(stored, wanted, moves=moves)
    if moves:
        _check_overlay(world, faults, stored, wanted)
        profile = wanted["properties"]["networkProfile"]
        # Recorded.
        profile |= {"networkDataplane": profile.get("networkDataplane") or "azure"}
        profile["podCidrs"] = profile.get("podCidrs") or [profile["podCidr"]]
    if moves or gets_cilium or removes:
        life = world.life(stored["id"])
        life.network_before = life.network_before or stored["properties"]["networkProfile"]


def _check_cilium(stored: Json, wanted: Json, *, moves: bool) -> None:
    has_windows = any(pool.get("osType") == "Windows" for pool in pools(wanted))
    if _setting(wanted, "networkPolicy") != "cilium":
        # Reported, code included.
        raise aks_error(400, "BadRequest", "The Cilium data plane needs the network policy cilium.")
    if moves or pod_routes.is_kubenet(stored):
        raise aks_error(400, "BadRequest", "The move to Overlay is an update of its own.")
    if has_windows or at(wanted, "properties", "nodeProvisioningProfile", "mode") == "Auto":
        raise aks_error(400, "BadRequest", "Cilium does not go with Windows pools or node auto-provisioning.")


def _check_overlay(world: World, faults: Faults, stored: Json, wanted: Json) -> None:
    if _setting(wanted, "networkPlugin") != "azure":
        # Reported, code included, as is the next.
        raise aks_error(400, "UnsupportedNetworkPluginModeWithNetworkPlugin", "Overlay is a mode of the plugin azure.")
    engine = _setting(stored, "networkPolicy")
    if engine and (engine != "cilium" or faults.overlay_refuses_cilium):
        raise aks_error(400, "ValidationError", f"The network policy {engine} has to be removed first.")
    is_unfit = any(pool.get("podSubnetID") or pool.get("type") == "AvailabilitySet" for pool in pools(wanted))
    if is_unfit or numbers(version_of(stored)) < (1, 27) or _setting(stored, "networkPlugin") == "none":
        raise aks_error(400, "BadRequest", "This cluster cannot move to Overlay.")
    if world.objects(stored["id"]).find("", "configmaps", "azure-ip-masq-agent-config", "kube-system"):
        raise aks_error(400, "BadRequest", "The cluster has an ip-masq-agent configuration of its own.")
    profile = wanted["properties"]["networkProfile"]
    if not profile.get("podCidr") or profile["podCidr"] not in (profile.get("podCidrs") or [profile["podCidr"]]):
        raise aks_error(400, "InvalidParameter", "Overlay needs a podCidr, and podCidrs has to agree with it.")
    pods, vnet = ip_network(profile["podCidr"]), world.find(pod_routes.node_subnet(wanted).rsplit("/", 2)[0])
    taken = [*_RESERVED, profile.get("serviceCidr"), *(at(vnet, "properties", "addressSpace", "addressPrefixes") or [])]
    if any(pods.overlaps(ip_network(found)) for found in taken if found):
        raise aks_error(400, "InvalidParameter", f"The pod range {pods} overlaps another.")
    if sum(max(size_of(pool), pool.get("maxCount") or 0) for pool in pools(wanted)) > pods.num_addresses // 256:
        # This code is documented.
        raise aks_error(400, "InsufficientSubnetSize", f"{pods} has no /24 for each node.")


def _holders(world: World, table: str) -> list[Json]:
    listed = (subnet for vnet in world.all(VNETS) for subnet in world.subnets(vnet["id"]))
    return [subnet for subnet in listed if table and subnets.route_table_of(subnet).lower() == table.lower()]


def failure(world: World, cluster: Json) -> Json | None:
    """Reported: a route table that another subnet has too fails the move."""
    before = world.life(cluster["id"]).network_before or {}
    if before.get("networkPlugin") != "kubenet" or not _is_overlay(cluster):
        return None
    nodes = {str(pool.get("vnetSubnetID")).lower() for pool in pools(cluster)}
    for subnet in _holders(world, pod_routes.cluster_route_table(world, cluster)):
        if subnet["id"].lower() not in nodes and not subnet["id"].endswith("/aks-subnet"):
            return {"code": "InUseRouteTableCannotBeDeleted", "message": f"{subnet['id']} has the route table."}
    if pod_routes.node_subnet(cluster) and at(cluster, "identity", "type") != "UserAssigned":
        return {"code": "AuthorizationFailed", "message": "Only a user-assigned identity detaches the route table."}
    return None


def finish(world: World, cluster: Json) -> None:
    """When every node is new."""
    life, objects = world.life(cluster["id"]), world.objects(cluster["id"])
    before, life.network_before = life.network_before, None
    if before is None:
        return
    if before.get("networkPlugin") == "kubenet" and _is_overlay(cluster):
        _drop_routes(world, cluster, before)
    life.node_labels = {"kubernetes.azure.com/podnetwork-type": "overlay"} if _is_overlay(cluster) else {}
    life.node_labels |= {"kubernetes.azure.com/ebpf-dataplane": "cilium"} if _has_cilium(cluster) else {}
    gone = _OF_ENGINE.get(str(before.get("networkPolicy")).lower(), ()) + ("kube-system/kube-proxy",) * _has_cilium(
        cluster
    )
    for found in objects.everything() if _setting(cluster, "networkPolicy") in {"", "cilium"} else []:
        is_running = found["kind"] in {"Deployment", "DaemonSet", "Pod", "Service", "PodDisruptionBudget"}
        if is_running and f"{found['metadata'].get('namespace')}/{found['metadata']['name']}".startswith(gone):
            objects.delete(found)
    if _has_cilium(cluster):
        nodes = sum(map(size_of, pools(cluster)))
        metadata = {"namespace": "kube-system", "name": "cilium"}
        status = {"desiredNumberScheduled": nodes, "numberReady": nodes}
        objects.put({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "status": status})
    for number, pod in enumerate(objects.all("", "pods") if _is_overlay(cluster) else []):
        if at(pod, "status", "podIP") and not at(pod, "spec", "hostNetwork"):
            pod["status"]["podIP"] = str(ip_network(_setting(cluster, "podCidr"))[number + 2])


def _drop_routes(world: World, cluster: Json, before: Json) -> None:
    """Documented: AKS deletes a table of its own, and takes the pods' routes out of any other."""
    table = world.find(pod_routes.cluster_route_table(world, cluster))
    if table and under(table["id"], groups.node_group(cluster)):
        for subnet in _holders(world, table["id"]):
            del subnet["properties"]["routeTable"]
        world.delete(table["id"])
    elif table and (routes := at(table, "properties", "routes")):
        pods = ip_network(before.get("podCidr") or "10.244.0.0/16")
        prefixes = [str(at(route, "properties", "addressPrefix")) for route in routes]
        are_own = [prefix.endswith("/24") and ip_network(prefix)[0] in pods for prefix in prefixes]
        routes[:] = [route for route, is_own in zip(routes, are_own, strict=True) if not is_own]
