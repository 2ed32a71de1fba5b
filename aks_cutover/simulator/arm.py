"""Azure Resource Manager: who may do what, which provider answers, and paging."""

import re
from collections.abc import Callable
from urllib.parse import urlencode

from aks_cutover.simulator import authorization, cluster_rules, clusters, compute, operations, subnets
from aks_cutover.simulator.authorization import ASSIGNMENTS, IDENTITIES, may, require
from aks_cutover.simulator.cluster_body import shown
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import Json, Request, Response, aks_error, arm_error, at, scope_of, type_of, under
from aks_cutover.simulator.world import TENANT, World
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS

PAGE_SIZE = 50
_OPERATION = re.compile(r"/locations/[^/]+/operation(s|results)/[^/]+$", re.IGNORECASE)


class ResourceManager:
    def __init__(self, world: World, faults: Faults, origin: str, kubeconfig: Callable[[Json], str]) -> None:
        self._world = world
        self._faults = faults
        self._origin = origin
        self._kubeconfig = kubeconfig

    def answer(self, request: Request) -> Response:
        world, path = self._world, request.path
        if "api-version" not in request.query:
            raise arm_error(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
        if path.lower() == "/subscriptions":
            return self._page(request, [_subscription(found) for found in world.subscriptions])
        if path.lower().startswith("/subscriptions/") and path.split("/")[2].lower() not in world.subscriptions:
            raise arm_error(
                404, "SubscriptionNotFound", f"The simulated world has no subscription {path.split('/')[2]}."
            )
        # After the provider, a resource has pairs of type and name. A list or an action has one word more.
        is_resource = "/providers/" not in path.lower() or path.lower().rpartition("/providers/")[2].count("/") % 2 == 0
        if request.method == "GET":
            return self._read(request) if is_resource else self._page(request, self._list(request))
        if request.method == "POST" and not is_resource:
            return self._act(request)
        require(world, f"{type_of(path)}/{'delete' if request.method == 'DELETE' else 'write'}", path)
        authorization.respect_locks(world, request.method, path)
        return self._write(request)

    def _read(self, request: Request) -> Response:
        kind = type_of(request.path)
        require(self._world, f"{kind}/read", request.path)
        if _OPERATION.search(request.path):
            return operations.poll(self._world, request, self._origin)
        body = self._world.get(request.path)
        return Response(200, shown(body, request.query["api-version"]) if kind == CLUSTERS else body)

    def _list(self, request: Request) -> list[Json]:
        world, path = self._world, request.path
        kind, scope = type_of(path), scope_of(path)
        if kind == "microsoft.authorization/permissions":
            rights = authorization.rights_at(world, scope)
            return [right.model_dump(by_alias=True, exclude={"scope"}) for right in rights]
        # Documented: a list shows what the caller may read, and is refused to one with no right in it at all.
        narrower = [right.scope for right in world.simulation.rights or [] if under(right.scope, scope)]
        if not any(may(world, f"{kind}/read", place) for place in narrower):
            require(world, f"{kind}/read", path)
        if kind == "microsoft.compute/skus":
            return compute.skus(world)
        if kind == "microsoft.compute/locations/usages":
            return compute.usages(world)
        if kind == ASSIGNMENTS:
            return authorization.list_assignments(world, request)
        if kind.count("/") > 1:
            scope = world.get(path.rsplit("/", 1)[0])["id"]
        listed = world.subnets(scope) if kind == SUBNETS else world.all(kind)
        bodies = [body for body in listed if under(body["id"], scope) and may(world, f"{kind}/read", body["id"])]
        return [shown(body, request.query["api-version"]) for body in bodies] if kind == CLUSTERS else bodies

    def _page(self, request: Request, items: list[Json]) -> Response:
        start = int(request.query.get("$skiptoken", 0))
        page: Json = {"value": items[start : start + PAGE_SIZE]}
        if start + PAGE_SIZE < len(items):
            query = urlencode(request.query | {"$skiptoken": str(start + PAGE_SIZE)})
            page["nextLink"] = f"{self._origin}{request.path}?{query}"
        return Response(200, page)

    def _act(self, request: Request) -> Response:
        world = self._world
        resource, action = request.path.rsplit("/", 1)
        require(world, f"{type_of(resource)}/{action}/action", resource)
        authorization.respect_locks(world, "POST", resource)
        cluster = world.get(resource)
        match type_of(resource) == CLUSTERS and action.lower():
            case "listclusterusercredential":
                return Response(200, {"kubeconfigs": [{"name": "clusterUser", "value": self._kubeconfig(cluster)}]})
            case "stop":
                operation = clusters.stop(world, cluster)
            case "start":
                operation = clusters.start(world, self._faults, cluster)
            case _:
                raise _not_simulated(request)
        return operations.accepted(operation, self._origin, cluster.get("location", "nowhere"))

    def _write(self, request: Request) -> Response:
        world, path, kind = self._world, request.path, type_of(request.path)
        if request.method == "PUT" and isinstance(request.body, dict):
            if kind == CLUSTERS and world.find(path):
                return self._put_cluster(request)
            if kind == SUBNETS:
                return subnets.put(world, request, self._origin)
            if kind == IDENTITIES:
                return authorization.put_identity(world, path, request.body)
            if kind == ASSIGNMENTS:
                return authorization.put_assignment(world, self._faults, path, request.body)
        if request.method == "DELETE" and kind == SUBNETS:
            return subnets.delete(world, request, self._origin)
        if request.method == "DELETE" and kind in {IDENTITIES, ASSIGNMENTS, authorization.LOCKS}:
            body = world.find(path)
            world.delete(path)
            return Response(200, body if kind == ASSIGNMENTS else None) if body else Response(204)
        raise _not_simulated(request)

    def _put_cluster(self, request: Request) -> Response:
        world, sent = self._world, request.body
        stored = world.get(request.path)
        if not request.matches(stored["eTag"]):
            raise aks_error(412, "PreconditionFailed", "The cluster has changed since it was read.")
        # Documented: the caller needs rights on what the body only mentions.
        joined = [pool.get("vnetSubnetID") for pool in cluster_rules.pools(sent)]
        joined.append(at(sent, "properties", "apiServerAccessProfile", "subnetId"))
        linked = [(f"{SUBNETS}/join/action", subnet) for subnet in joined]
        linked += [
            (f"{IDENTITIES}/assign/action", found) for found in at(sent, "identity", "userAssignedIdentities") or {}
        ]
        linked.append(("microsoft.compute/diskencryptionsets/read", at(sent, "properties", "diskEncryptionSetID")))
        for action, resource in linked:
            if resource:
                require(world, action, resource, "LinkedAuthorizationFailed")
        operation = clusters.update(world, self._faults, stored, sent)
        link = operations.link(operation, self._origin, stored.get("location", "nowhere"))
        return Response(
            200, shown(world.get(request.path), request.query["api-version"]), {"Azure-AsyncOperation": link}
        )


def _subscription(subscription: str) -> Json:
    return {
        "id": f"/subscriptions/{subscription}",
        "subscriptionId": subscription,
        "tenantId": TENANT,
        "displayName": f"Simulated {subscription[:8]}",
        "state": "Enabled",
    }


def _not_simulated(request: Request) -> Exception:
    return arm_error(400, "NotSimulated", f"The simulator does not do {request.method} {request.path}.")
