"""What AKS refuses, and what makes its operations fail. The rules are documented; unmarked codes are guesses."""

import re

from aks_cutover.simulator import (
    authorization,
    cluster_changes,
    groups,
    new_nodes,
    node_labels,
    policies,
    references,
    room,
    subnets,
    upgrades,
    webhooks,
)
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.label_selectors import labels_of, selects
from aks_cutover.simulator.pool_bodies import BUSY, pool_of_node, pools, size_of
from aks_cutover.simulator.wire import Json, aks_error, arm_error, at, under
from aks_cutover.simulator.world import World

NO_NODE_JOINED = "NodesNotReady"
GUESSED_CODES = {
    "AllocationFailed",
    "InsufficientSubnetSize",
    "InsufficientVCPUQuota",
    "InvalidAPIServerSubnet",
    "InvalidOSSKU",
    "KeyVaultAccessForbidden",
    "LinkedResourceNotFound",
    "NodeImageNotAvailable",
    NO_NODE_JOINED,
    "OperationBlockedByNodeDisruptionPolicy",
    "ResourceMissingPermissionError",
    "UpgradeFailed",
}


def is_integrated(cluster: Json) -> bool:
    return bool(at(cluster, "properties", "apiServerAccessProfile", "enableVnetIntegration"))


def check_idle(cluster: Json, *, stopped: bool | None, pool: str | None = None) -> None:
    """Documented: one code serves for a running operation and for the wrong power state. With None, either will do."""
    state = cluster["properties"]["provisioningState"]
    if state not in {"Succeeded", "Failed", "Canceled"}:
        raise aks_error(409, "OperationNotAllowed", f"The cluster is {state}.")
    for other in pools(cluster):
        if pool in {None, other["name"]} and other.get("provisioningState") in BUSY:
            raise aks_error(409, "OperationNotAllowed", f"Pool {other['name']} is {other['provisioningState']}.")
    power = cluster["properties"]["powerState"].get("code")
    if stopped is not None and (power == "Stopped") != stopped:
        raise aks_error(409, "OperationNotAllowed", f"The cluster's power state is {power}.")


def check_update(stored: Json, wanted: Json) -> None:
    if {pool["name"] for pool in pools(wanted)} != {pool["name"] for pool in pools(stored)}:
        raise aks_error(400, "BadRequest", "Pools are added and removed through the agent pool API.")
    if any(pool.get("mode") == "System" and pool.get("count") == 0 for pool in pools(wanted)):
        # Reported, code included.
        raise aks_error(400, "InvalidParameter", "A system pool needs at least one node.")
    cluster_changes.check_reversals(stored, wanted)
    is_blocked = at(wanted, "properties", "nodeDisruptionProfile", "nodeDisruptionPolicy") == "Block"
    if is_blocked and cluster_changes.reimages(stored, wanted):
        raise aks_error(400, "OperationBlockedByNodeDisruptionPolicy", "The policy blocks a reimage.")
    was, now = (at(body, "properties", "apiServerAccessProfile") or {} for body in (stored, wanted))
    if not is_integrated(stored) and bool(was.get("enablePrivateCluster")) != bool(now.get("enablePrivateCluster")):
        raise aks_error(400, "PropertyChangeNotAllowed", "enablePrivateCluster cannot be changed.")
    if now.get("subnetId") and at(wanted, "identity", "type") != "UserAssigned":
        # This code is documented.
        raise aks_error(400, "OnlySupportedOnUserAssignedMSICluster", "This needs a user-assigned identity.")


def check_references(world: World, wanted: Json) -> None:
    if error := references.failure(world, wanted):
        raise aks_error(400, error["code"], error["message"])
    if denied := policies.denial_of(world, wanted["id"], wanted):
        raise arm_error(403, "RequestDisallowedByPolicy", denied)


def check_rights(world: World, principal: str, subnet_id: str) -> None:
    if not authorization.can_join(world, principal, subnet_id):
        raise aks_error(400, "ResourceMissingPermissionError", f"The cluster's identity may not join {subnet_id}.")


def check_conversion(world: World, faults: Faults, wanted: Json, principal: str) -> None:
    subnet_id = wanted["properties"]["apiServerAccessProfile"].get("subnetId") or ""
    subnet = world.find(subnet_id)
    vnet_id = subnet_id.rsplit("/", 2)[0]
    if subnet is None or not all(under(pool.get("vnetSubnetID") or "", vnet_id) for pool in pools(wanted)):
        raise aks_error(400, "InvalidAPIServerSubnet", "The subnet has to exist in the cluster's own VNet.")
    if not subnets.is_delegated_to_aks(subnet) or at(subnet, "properties", "provisioningState") == "Updating":
        raise aks_error(400, "InvalidAPIServerSubnet", "The subnet is not delegated to AKS.")
    # A guess: a conversion may share a subnet, as a new cluster may.
    if faults.refuse_shared_subnets and subnets.api_servers_in(world, subnet_id):
        raise aks_error(400, "InvalidAPIServerSubnet", "Another API server is in the subnet.")
    addresses = sum(found.num_addresses - 5 for found in subnets.ranges(subnet) if found.version == 4)
    if addresses < 9 * (len(subnets.api_servers_in(world, subnet_id)) + 1):
        raise aks_error(400, "InsufficientSubnetSize", "The subnet has no room for another API server.")
    if wanted.get("location") == "qatarcentral":
        raise aks_error(400, "BadRequest", "The region does not offer this.")
    new_sizes = any(re.search(r"_v[4-9]", pool.get("vmSize") or "") for pool in pools(wanted))
    if new_sizes and at(world.find(vnet_id), "properties", "encryption", "enabled"):
        raise aks_error(400, "BadRequest", "This does not work in an encrypted VNet.")
    check_rights(world, principal, subnet_id)


def reimage_failure(world: World, faults: Faults, cluster: Json) -> Json | None:
    return renewal_failure(world, faults, cluster, pools(cluster)) or budget_in_the_way(world, cluster, None)


def renewal_failure(world: World, faults: Faults, cluster: Json, going: list[Json]) -> Json | None:
    with_nodes = [pool for pool in _with_nodes(world, cluster) if pool in going]
    if error := room.surge_shortage(world, cluster, going) or new_nodes.failure(world, cluster, with_nodes):
        return error
    for hook in webhooks.of(world.objects(cluster["id"])):
        if hook.is_dead() and any(map(hook.covers_node, _new_nodes(world, cluster))):
            return {"code": "UpgradeFailed", "message": f"No node could join: webhook {hook.name} does not answer."}
        # A guess: a webhook that judges evictions lets them through before the drain gives up.
        if (faults.deny_evictions and hook.judges_evictions()) or (hook.is_dead() and hook.covers_evictions()):
            return {"code": "UpgradeFailed", "message": f"The drain gave up: webhook {hook.name} denies evictions."}
    lock = groups.lock_on_nodes(world, cluster)
    return {"code": "ScopeLocked", "message": f"Surge nodes could not be removed: {lock}."} if lock else None


def budget_in_the_way(world: World, cluster: Json, pool: Json | None) -> Json | None:
    """Of an upgrade of the pool, or without one of a reimage. A pod that names no node may be on any."""
    objects = world.objects(cluster["id"])
    if pool and upgrades.is_forced(world, cluster):
        return None
    for budget in objects.all("policy", "poddisruptionbudgets"):
        if at(budget, "status", "disruptionsAllowed") == 0 and at(budget, "status", "currentHealthy"):
            pods = [
                pod for pod in objects.all("", "pods") if selects(at(budget, "spec", "selector") or {}, labels_of(pod))
            ]
            homes = [pool_of_node(cluster, {"metadata": {"name": at(pod, "spec", "nodeName") or ""}}) for pod in pods]
            if pool is None or not homes or None in homes or pool in homes:
                return {
                    "code": "UpgradeFailed",
                    "message": f"The drain gave up on budget {budget['metadata']['name']}.",
                }
    return None


def start_failure(world: World, cluster: Json) -> Json | None:
    if error := references.failure(world, cluster) or new_nodes.failure(world, cluster, _with_nodes(world, cluster)):
        return error
    # Reported: such a webhook has no node to run on, so no node is admitted.
    nodes = _new_nodes(world, cluster)
    has_node_configs = at(cluster, "properties", "networkProfile", "networkPluginMode") == "overlay"
    for hook in webhooks.of(world.objects(cluster["id"])):
        if hook.is_gate and (any(map(hook.covers_node, nodes)) or (has_node_configs and hook.covers_definitions())):
            return {"code": NO_NODE_JOINED, "message": f"No node could join: webhook {hook.name} does not answer."}
    return None


def _new_nodes(world: World, cluster: Json) -> list[dict[str, str]]:
    return [labels for pool in _with_nodes(world, cluster) for labels in node_labels.of_zones(cluster, pool)]


def _with_nodes(world: World, cluster: Json) -> list[Json]:
    return [pool for pool in pools(cluster) if size_of(pool) or world.life(cluster["id"]).sizes.get(pool["name"])]


def check_stop(world: World, cluster: Json) -> None:
    automatic = at(cluster, "properties", "nodeProvisioningProfile", "mode") == "Auto"
    if automatic or any(pool.get("type") == "AvailabilitySet" for pool in pools(cluster)):
        raise aks_error(400, "BadRequest", "This kind of cluster cannot be stopped.")
    for hook in webhooks.of(world.objects(cluster["id"])):
        if hook.hinders_a_stop():
            # This code is documented.
            raise aks_error(400, "ValidationError", f"Webhook {hook.name} has a wildcard.")
