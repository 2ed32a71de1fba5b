"""Public IP addresses: allocating one, and changing its tags."""

from ipaddress import ip_network

from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, arm_error, at
from aks_cutover.simulator.world import World, guid

PUBLIC_IPS = "microsoft.network/publicipaddresses"
# Set aside for benchmarks and documentation, so no simulated address is anybody's.
_POOLS = {"IPv4": ip_network("198.18.0.0/15"), "IPv6": ip_network("2001:db8:ffff::/64")}


def address_of(body: Json) -> str | None:
    address: str | None = at(body, "properties", "ipAddress")
    return address


def allocate(world: World, resource_id: str, family: str, tags: Json, ip_tags: list[Json]) -> Json:
    """An address that has been released never comes back."""
    properties = {
        "provisioningState": "Succeeded",
        "ipAddress": str(_POOLS[family][world.count("public addresses")]),
        "publicIPAddressVersion": family,
        "publicIPAllocationMethod": "Static",
        "ipTags": ip_tags,
    }
    body = {"id": resource_id, "name": resource_id.rsplit("/", 1)[1], "tags": tags, "properties": properties}
    touch(body)
    world.put(body)
    return body


def touch(body: Json) -> None:
    body["etag"] = f'W/"{guid()}"'


def _update_tags(context: Context, request: Request) -> Response:
    """Documented: the tags that are sent replace all that were there. A guess: If-Match counts, as in a PUT."""
    body = context.world.get(request.path)
    if not request.matches(body.get("etag")):
        raise arm_error(412, "PreconditionFailed", "The address has changed since it was read.")
    body["tags"] = request.body.get("tags") or {}
    touch(body)
    return Response(200, body)


PROVIDER = Provider(writes={("PATCH", PUBLIC_IPS): _update_tags})
