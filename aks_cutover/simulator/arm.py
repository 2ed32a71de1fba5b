"""Azure Resource Manager: who may do what, which provider answers, and paging."""

import re
from urllib.parse import urlencode

from aks_cutover.simulator import (
    authorization,
    graph,
    groups,
    keys,
    linked_rights,
    operations,
    policies,
    provider_operations,
)
from aks_cutover.simulator.authorization import may, require
from aks_cutover.simulator.cluster_body import shown
from aks_cutover.simulator.provider import Context
from aks_cutover.simulator.providers import LISTS, RESULTS, WRITES
from aks_cutover.simulator.wire import Json, Request, Response, arm_error, scope_of, type_of, under
from aks_cutover.simulator.world import REGIONS, TENANT, World
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS

PAGE_SIZE = 50
_OPERATION = re.compile(
    r"(/locations/[^/]+/operation(s|results)|^/subscriptions/[^/]+/operationresults)/[^/]+$", re.IGNORECASE
)


def answer(context: Context, request: Request) -> Response:
    world, path = context.world, request.path.lower()
    if "api-version" not in request.query:
        raise arm_error(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
    if path == "/subscriptions":
        return _page(context, request, [_subscription(found) for found in world.subscriptions])
    if path == graph.PATH:
        return graph.answer(world, request)
    if path.startswith(provider_operations.PATH) and request.method == "GET":
        return provider_operations.answer(world, request)
    if path.startswith("/subscriptions/") and (subscription := path.split("/")[2]) not in world.subscriptions:
        raise arm_error(404, "SubscriptionNotFound", f"The simulated world has no subscription {subscription}.")
    if request.method != "GET":
        return _write(context, request)
    if type_of(path) == f"{REGIONS}/kubernetesversions":
        require(world, f"{type_of(path)}/read", request.path)
        # Recorded: not `value`.
        return Response(200, {"values": world.releases_at(path)})
    # A resource's path is made of pairs. A list's has one word more.
    return _page(context, request, _list(world, request)) if path.count("/") % 2 else _read(context, request)


def _read(context: Context, request: Request) -> Response:
    kind = _kind(request.path)
    if not policies.is_built_in(request.path):
        require(context.world, f"{kind}/read", request.path)
    if _OPERATION.search(request.path):
        return operations.poll(context.world, request, context.origin, RESULTS)
    if kind == groups.GROUPS:
        return Response(200, groups.get(context.world, request.path))
    if kind == authorization.DEFINITIONS:
        return Response(200, authorization.definition(context.world, request.path))
    body = context.world.find(request.path) or keys.only_version(context.world, request.path)
    body = body or context.world.get(request.path)
    if kind != CLUSTERS:
        return Response(200, body)
    until, stale = context.world.life(body["id"]).stale or (context.world.now(), body)
    return Response(200, shown(stale if context.world.now() < until else body, request.query["api-version"]))


def _list(world: World, request: Request) -> list[Json]:
    path = request.path
    kind, scope = type_of(path), scope_of(path)
    if kind == "microsoft.authorization/permissions":
        return authorization.permissions_at(world, scope)
    # Documented: a list shows what the caller may read, and is refused to one with no right in it at all.
    narrower = [right.scope for right in world.simulation.rights or [] if under(right.scope, scope)]
    if not any(may(world, f"{kind}/read", place) for place in narrower):
        require(world, f"{kind}/read", path)
    if kind in LISTS:
        return LISTS[kind](world, request)
    if kind.count("/") > 1:
        scope = world.get(path.rsplit("/", 1)[0])["id"]
    listed = world.subnets(scope) if kind == SUBNETS else world.all(kind, scope)
    bodies = [body for body in listed if may(world, f"{kind}/read", body["id"])]
    return [shown(body, request.query["api-version"]) for body in bodies] if kind == CLUSTERS else bodies


def _write(context: Context, request: Request) -> Response:
    resource, kind = request.path, _kind(request.path)
    verb = "delete" if request.method == "DELETE" else "write"
    if request.method == "POST":
        resource, verb = request.path.rsplit("/", 1)[0], "action"
    require(context.world, f"{kind}/{verb}", resource, attributes=authorization.attributes_of(context.world, request))
    if request.method == "PUT":
        linked_rights.require_for(context.world, kind, request.body)
    authorization.respect_locks(context.world, request.method, resource)
    groups.check_open(context.world, resource)
    if (request.method, kind) not in WRITES:
        raise arm_error(400, "NotSimulated", f"The simulator does not do {request.method} {request.path}.")
    if request.method in {"PUT", "PATCH"} and not isinstance(request.body, dict):
        raise arm_error(400, "InvalidRequestContent", "The body is not a JSON object.")
    is_judged = request.method == "PUT" and kind in {SUBNETS, authorization.IDENTITIES, authorization.ASSIGNMENTS}
    if is_judged and (denied := policies.denial_of(context.world, resource, request.body)):
        raise arm_error(403, "RequestDisallowedByPolicy", denied)
    return WRITES[request.method, kind](context, request)


def _kind(path: str) -> str:
    """ARM's own paths name no provider."""
    kind = type_of(path)
    return f"microsoft.resources{kind}" if kind.startswith("/") else kind


def _page(context: Context, request: Request, items: list[Json]) -> Response:
    start = int(request.query.get("$skiptoken", 0))
    # A guess: the sizes come in one answer, however large.
    end = len(items) if request.path.lower().endswith("/skus") else start + PAGE_SIZE
    page: Json = {"value": items[start:end]}
    if end < len(items):
        query = urlencode(request.query | {"$skiptoken": str(end)})
        page["nextLink"] = f"{context.origin}{request.path}?{query}"
    return Response(200, page)


def _subscription(subscription: str) -> Json:
    return {
        "id": f"/subscriptions/{subscription}",
        "subscriptionId": subscription,
        "tenantId": TENANT,
        "displayName": f"Simulated {subscription[:8]}",
        "state": "Enabled",
    }
