"""Application gateways: replacing one's configuration, and the health of its backends."""

from aks_cutover.simulator import operations, pod_routes
from aks_cutover.simulator.authorization import IDENTITIES
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.subnets import GATEWAYS, subnet_of
from aks_cutover.simulator.wire import Json, Request, Response, arm_error, at
from aks_cutover.simulator.world import Operation, World, guid
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS

_HEALTH_SECONDS = 10


def addon_of(cluster: Json) -> Json:
    profiles = at(cluster, "properties", "addonProfiles") or {}
    return next((addon for name, addon in profiles.items() if name.lower() == "ingressapplicationgateway"), None) or {}


def gateway_id_of(cluster: Json) -> str:
    """Empty unless the add-on is enabled."""
    addon = addon_of(cluster)
    named = at(addon, "config", "applicationGatewayId") or at(addon, "config", "effectiveApplicationGatewayId")
    return str(named or "") if addon.get("enabled") else ""


def is_busy(gateway: Json) -> bool:
    return bool(at(gateway, "properties", "provisioningState") == "Updating")


def linked(gateway: Json) -> list[tuple[str, str]]:
    """Documented: the actions that every write of a gateway needs on what its body mentions."""
    identities = at(gateway, "identity", "userAssignedIdentities") or {}
    return [(f"{SUBNETS}/join/action", subnet_of(gateway)), *((f"{IDENTITIES}/assign/action", it) for it in identities)]


def replace(world: World, stored: Json, sent: Json) -> Operation:
    """A guess: the new configuration shows at once."""
    properties = sent["properties"] | {"provisioningState": "Updating"}
    world.put(sent | {"id": stored["id"], "etag": f'W/"{guid()}"', "properties": properties})
    return operations.begin(world, "gateway", stored["id"], world.simulation.seconds.gateway)


def _put(context: Context, request: Request) -> Response:
    world, stored = context.world, context.world.get(request.path)
    if is_busy(stored):
        raise arm_error(409, "AnotherOperationInProgress", "The gateway is being updated.")
    if not request.matches(stored.get("etag")):
        raise arm_error(412, "PreconditionFailed", "The gateway has changed since it was read.")
    known = {certificate["name"] for certificate in at(stored, "properties", "sslCertificates") or []}
    for certificate in at(request.body, "properties", "sslCertificates") or []:
        has_key = at(certificate, "properties", "data") or at(certificate, "properties", "keyVaultSecretId")
        if certificate["name"] not in known and not has_key:
            # Documented: a read never returns a key. The code is from memory.
            code = "ApplicationGatewaySslCertificateDataOrKeyVaultSecretIdMustBeSpecified"
            raise arm_error(400, code, f"The certificate {certificate['name']} has no key.")
    link = operations.link(replace(world, stored, request.body), context.origin, stored)
    return Response(200, world.get(request.path), {"Azure-AsyncOperation": link})


def _finish(context: Context, operation: Operation) -> None:
    if operation.kind == "gateway":
        context.world.get(operation.resource)["properties"]["provisioningState"] = "Succeeded"


def _ask_for_health(context: Context, request: Request) -> Response:
    gateway = context.world.get(request.path.rsplit("/", 1)[0])
    operation = operations.begin(context.world, "backend-health", gateway["id"], _HEALTH_SECONDS)
    return Response(202, None, {"Location": operations.link(operation, context.origin, gateway, "operationResults")})


def _health(world: World, operation: Operation) -> Response:
    """A guess: a backend is healthy exactly when the network lets the gateway reach it."""
    gateway = world.get(operation.resource)
    clusters = [cluster for cluster in world.all(CLUSTERS) if gateway_id_of(cluster).lower() == gateway["id"].lower()]

    def server(address: str) -> Json:
        reached = all(pod_routes.reaches(world, gateway, cluster, address) for cluster in clusters)
        return {"address": address, "health": "Healthy" if reached else "Unhealthy"}

    pools = []
    for pool in at(gateway, "properties", "backendAddressPools") or []:
        members = at(pool, "properties", "backendAddresses") or []
        servers = [server(member["ipAddress"]) for member in members if "ipAddress" in member]
        reference = {"id": f"{gateway['id']}/backendAddressPools/{pool['name']}"}
        pools.append({"backendAddressPool": reference, "backendHttpSettingsCollection": [{"servers": servers}]})
    return Response(200, {"backendAddressPools": pools})


PROVIDER = Provider(
    writes={("PUT", GATEWAYS): _put, ("POST", f"{GATEWAYS}/backendhealth"): _ask_for_health},
    endings=dict.fromkeys(["gateway", "backend-health"], _finish),
)
RESULTS: dict[str, operations.Result] = {"backend-health": _health}
