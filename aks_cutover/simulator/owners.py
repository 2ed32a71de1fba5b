"""What a cluster's owner, Terraform or Crossplane, does to the world when it converts the cluster."""

import copy

from aks_cutover.simulator import authorization, clusters
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import Json, at, merged, scope_of, type_of
from aks_cutover.simulator.world import World, guid


def make_subnet(world: World, subnet_id: str, cidr: str) -> None:
    subnet = world.find(subnet_id) or {"id": subnet_id, "name": subnet_id.rsplit("/", 1)[1], "properties": {}}
    delegation = {"name": "aks", "properties": {"serviceName": "Microsoft.ContainerService/managedClusters"}}
    subnet["properties"] |= {"provisioningState": "Succeeded", "addressPrefix": cidr, "delegations": [delegation]}
    world.put(subnet)


def make_identity(world: World, cluster: Json, identity_id: str) -> str:
    """Returns its principal."""
    identity = world.find(identity_id) or authorization.put_identity(world, identity_id, cluster | {"tags": {}}).body
    return str(identity["properties"]["principalId"])


def make_grant(world: World, principal: str, role: str, scope: str) -> str:
    """Returns the assignment's id. It is in force at once: these tools retry until it is."""
    assignment_id = f"{scope}/providers/Microsoft.Authorization/roleAssignments/{guid()}"
    properties = {
        "principalId": principal,
        "roleDefinitionId": f"/providers/Microsoft.Authorization/roleDefinitions/{role}",
    }
    world.put({"id": assignment_id, "properties": properties | {"scope": scope}})
    return assignment_id


def convert(world: World, faults: Faults, cluster: Json, subnet_id: str, identity_id: str, ranges: list[str]) -> None:
    """Both changes in one PUT, as Terraform and Crossplane send them."""
    wanted = copy.deepcopy(cluster)
    wanted["identity"] = {"type": "UserAssigned", "userAssignedIdentities": {identity_id: {}}}
    profile = at(wanted, "properties", "apiServerAccessProfile") or {}
    profile |= {"enableVnetIntegration": True, "subnetId": subnet_id} | (
        {"authorizedIPRanges": ranges} if ranges else {}
    )
    wanted["properties"]["apiServerAccessProfile"] = profile
    clusters.update(world, faults, cluster, wanted)


def prepare(world: World, resources: list[Json]) -> None:
    """The first part of a hand-off, as if it had been applied days ago."""
    for body in copy.deepcopy(resources):
        if type_of(body["id"]) == authorization.IDENTITIES:
            authorization.put_identity(world, body["id"], body)
            continue
        if holder := body.pop("principalOf", None):
            principal = world.get(holder)["properties"]["principalId"]
            body["properties"] |= {"principalId": principal, "scope": scope_of(body["id"])}
        else:
            body["properties"]["provisioningState"] = "Succeeded"
        world.put(merged(world.find(body["id"]) or {"name": body["id"].rsplit("/", 1)[1]}, body))


def prepare_by_default(world: World, cluster: Json, subnet_id: str, cidr: str, identity_id: str) -> None:
    make_subnet(world, subnet_id, cidr)
    principal = make_identity(world, cluster, identity_id)
    make_grant(world, principal, authorization.NETWORK_CONTRIBUTOR, subnet_id.rsplit("/", 2)[0])
