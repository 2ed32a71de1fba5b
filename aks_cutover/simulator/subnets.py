"""Subnet writes. Azure's rules are documented; most of the error codes are from memory of them."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from aks_cutover.simulator import operations
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, arm_error, at
from aks_cutover.simulator.world import Operation, World, guid
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS

_AZURES_OWN = ("ipConfigurations", "privateEndpoints", "serviceAssociationLinks", "applicationGatewayIPConfigurations")
GATEWAYS = "microsoft.network/applicationgateways"


def ranges(subnet: Json) -> list[IPv4Network | IPv6Network]:
    prefixes = [at(subnet, "properties", "addressPrefix"), *(at(subnet, "properties", "addressPrefixes") or [])]
    try:
        return [ip_network(prefix) for prefix in dict.fromkeys(prefixes) if prefix]
    except ValueError as error:
        raise arm_error(400, "InvalidCIDRNotation", str(error)) from None


def is_delegated_to_aks(subnet: Json) -> bool:
    delegations = at(subnet, "properties", "delegations") or []
    return any(str(at(item, "properties", "serviceName")).lower() == CLUSTERS for item in delegations)


def api_servers_in(world: World, subnet_id: str) -> list[Json]:
    return [
        cluster
        for cluster in world.all(CLUSTERS)
        if str(at(cluster, "properties", "apiServerAccessProfile", "subnetId")).lower() == subnet_id.lower()
    ]


def route_table_of(subnet: Json | None) -> str:
    return str(at(subnet, "properties", "routeTable", "id") or "")


def subnet_of(gateway: Json) -> str:
    configurations = at(gateway, "properties", "gatewayIPConfigurations") or [None]
    return str(at(configurations[0], "properties", "subnet", "id") or "")


def check_route_table(world: World, subnet_id: str, table_id: str) -> None:
    """Documented, code included. A guess: no simulated gateway has the network isolation that lifts the rule."""
    table = world.find(table_id)
    if table is None:
        raise arm_error(400, "InvalidResourceReference", f"There is no route table {table_id}.")
    if any(subnet_of(gateway).lower() == subnet_id.lower() for gateway in world.all(GATEWAYS)):
        for route in at(table, "properties", "routes") or []:
            hop = at(route, "properties", "nextHopType")
            if at(route, "properties", "addressPrefix") == "0.0.0.0/0" and hop != "Internet":
                code = "ApplicationGatewaySubnetUserDefinedRouteNotAllowed"
                raise arm_error(400, code, f"A gateway's subnet cannot send 0.0.0.0/0 to {hop}.")


def put(context: Context, request: Request) -> Response:
    world = context.world
    vnet, existing = _idle_vnet(world, request.path), world.find(request.path)
    if not request.matches(at(existing, "etag")):
        raise arm_error(412, "PreconditionFailed", "The subnet has changed since it was read.")
    _check_ranges(vnet, request.path, request.body)
    if api_servers_in(world, request.path) and not is_delegated_to_aks(request.body):
        raise arm_error(400, "SubnetMissingRequiredDelegation", "An API server is in this subnet.")
    if (table := route_table_of(request.body)) and table.lower() != route_table_of(existing).lower():
        check_route_table(world, request.path, table)
    kept = {name: value for name in _AZURES_OWN if (value := at(existing, "properties", name))}
    name = request.path.rsplit("/", 1)[1]
    subnet: Json = {
        "name": name,
        "id": f"{vnet['id']}/subnets/{name}",
        "etag": f'W/"{guid()}"',
        "properties": request.body["properties"] | kept | {"provisioningState": "Updating"},
        "type": "Microsoft.Network/virtualNetworks/subnets",
    }
    world.put(subnet)
    operation = operations.begin(world, "subnet", subnet["id"], world.simulation.seconds.subnet)
    headers = {"Azure-AsyncOperation": operations.link(operation, context.origin, vnet)}
    return Response(200 if existing else 201, subnet, headers)


def delete(context: Context, request: Request) -> Response:
    world = context.world
    vnet, subnet = _idle_vnet(world, request.path), world.find(request.path)
    if subnet is None:
        return Response(204)
    if api_servers_in(world, request.path) or any(subnet["properties"].get(name) for name in _AZURES_OWN):
        raise arm_error(400, "InUseSubnetCannotBeDeleted", "The subnet is in use.")
    subnet["properties"]["provisioningState"] = "Deleting"
    operation = operations.begin(world, "subnet", subnet["id"], world.simulation.seconds.subnet)
    return operations.accepted(operation, context.origin, vnet)


def finish(context: Context, operation: Operation) -> None:
    world = context.world
    properties = world.get(operation.resource)["properties"]
    if properties["provisioningState"] == "Deleting":
        world.delete(operation.resource)
    properties["provisioningState"] = "Succeeded"


def _idle_vnet(world: World, subnet_id: str) -> Json:
    vnet = world.get(subnet_id.rsplit("/", 2)[0])
    if any(
        at(subnet, "properties", "provisioningState") in {"Updating", "Deleting"}
        for subnet in world.subnets(vnet["id"])
    ):
        raise arm_error(409, "AnotherOperationInProgress", "Another write to this VNet is in progress.")
    return vnet


def _check_ranges(vnet: Json, subnet_id: str, body: Json) -> None:
    space = [ip_network(prefix) for prefix in at(vnet, "properties", "addressSpace", "addressPrefixes") or []]
    others = [other for other in vnet["properties"]["subnets"] if other["id"].lower() != subnet_id.lower()]
    if not ranges(body):
        raise arm_error(400, "NoAddressPrefixOrPoolProvided", "A subnet needs a range.")
    for wanted in ranges(body):
        if not any(wanted[0] in part and wanted[-1] in part for part in space):
            raise arm_error(400, "NetcfgSubnetRangeOutsideVnet", f"{wanted} is outside the VNet.")
        if any(used.version == wanted.version and used.overlaps(wanted) for other in others for used in ranges(other)):
            raise arm_error(400, "NetcfgSubnetRangesOverlap", f"{wanted} overlaps another subnet.")


PROVIDER = Provider(writes={("PUT", SUBNETS): put, ("DELETE", SUBNETS): delete}, endings={"subnet": finish})
