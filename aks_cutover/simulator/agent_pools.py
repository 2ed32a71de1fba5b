"""Creating, changing and deleting agent pools. The rules are documented, and the codes are guesses."""

import re

from aks_cutover.simulator import cluster_rules, new_nodes, node_images, operations, room
from aks_cutover.simulator.pool_bodies import (
    LATEST_IMAGE,
    POOLS,
    as_resource,
    find_pool,
    numbers,
    pools,
    size_of,
    version_of,
)
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, aks_error, at
from aks_cutover.simulator.world import Operation, World, guid

_READ_ONLY = ("currentOrchestratorVersion", "eTag", "nodeImageVersion", "powerState")
_AKS_OWN = "kubernetes.azure.com/"
_SPOT_LABEL = {f"{_AKS_OWN}scalesetpriority": "spot"}
_SPOT_TAINT = f"{_AKS_OWN}scalesetpriority=spot:NoSchedule"


def _put(context: Context, request: Request) -> Response:
    world, (cluster, stored) = context.world, _writable(context, request)
    sent = {name: value for name, value in request.body["properties"].items() if name != "provisioningState"}
    pool: Json = {"name": request.path.rsplit("/", 1)[1], **sent}
    _check(cluster, pool)
    if not stored:
        _check_new(pool)
    error = _grow(world, cluster, stored, pool)
    if stored:
        stored |= pool | {name: stored[name] for name in _READ_ONLY if name in stored}
        for dropped in stored.keys() - pool.keys() - set(_READ_ONLY):
            del stored[dropped]
        pool = stored
    else:
        _complete(world, cluster, pool)
        pool |= {"nodeImageVersion": None} if error else {}
        pools(cluster).append(pool)
    pool["provisioningState"] = "Updating" if stored else "Creating"
    operation = operations.begin(world, "pool", request.path, world.simulation.seconds.update, error)
    link = operations.link(operation, context.origin, cluster)
    return Response(200 if stored else 201, as_resource(cluster, pool), {"Azure-AsyncOperation": link})


def _grow(world: World, cluster: Json, stored: Json | None, pool: Json) -> Json | None:
    """Refuses nodes that do not fit and books the others. Returns what the operation will fail with."""
    had = size_of(stored) if stored else 0
    whole = (stored or {}) | pool | {name: stored[name] for name in _READ_ONLY if stored and name in stored}
    more = size_of(whole) - had
    if lacking := room.shortage(world, cluster, whole, more):
        raise aks_error(400, lacking["code"], lacking["message"])
    tries_again = more == 0 and at(stored, "provisioningState") == "Failed"
    if (more > 0 or not stored or tries_again) and (error := new_nodes.failure(world, cluster, [whole])):
        # A guess: the count shows the nodes that the pool has.
        pool["count"] = had
        return error
    room.take(world, cluster, whole, more)
    return None


def _delete(context: Context, request: Request) -> Response:
    world, (cluster, pool) = context.world, _writable(context, request)
    if pool is None:
        return Response(204)
    if pool.get("mode") == "System" and sum(other.get("mode") == "System" for other in pools(cluster)) == 1:
        raise aks_error(400, "OperationNotAllowed", "The last system pool cannot be deleted.")
    pool["provisioningState"] = "Deleting"
    operation = operations.begin(world, "pool", request.path, world.simulation.seconds.update)
    return operations.accepted(operation, context.origin, cluster)


def _finish(context: Context, operation: Operation) -> None:
    cluster_id, _, name = operation.resource.rsplit("/", 2)
    cluster = context.world.get(cluster_id)
    pool = find_pool(cluster, name) or {}
    if pool["provisioningState"] == "Deleting":
        pools(cluster).remove(pool)
        room.take(context.world, cluster, pool, -size_of(pool))
    # Documented: the cluster's own eTag does not change.
    pool |= {"provisioningState": "Failed" if operation.error else "Succeeded", "eTag": guid()}


def _writable(context: Context, request: Request) -> tuple[Json, Json | None]:
    cluster_id, _, name = request.path.rsplit("/", 2)
    cluster = context.world.get(cluster_id)
    cluster_rules.check_idle(cluster, stopped=False, pool=name)
    pool = find_pool(cluster, name)
    unchanged = request.matches(at(pool, "eTag"), bare=context.faults.bare_etag)
    if not unchanged or (pool and request.headers.get("if-none-match") == "*"):
        raise aks_error(412, "PreconditionFailed", "The pool is not as the request expects.")
    return cluster, pool


def _check(cluster: Json, pool: Json) -> None:
    wanted, ceiling = numbers(pool.get("orchestratorVersion") or ""), numbers(version_of(cluster))
    if wanted[: len(ceiling)] > ceiling:
        raise aks_error(400, "NodePoolMcVersionIncompatible", "A pool cannot be ahead of the control plane.")
    bounds = [pool.get("minCount"), pool.get("maxCount")]
    if (None in bounds) if pool.get("enableAutoScaling") else bounds != [None, None]:
        raise aks_error(400, "InvalidParameter", "minCount and maxCount go with the autoscaler, and only with it.")


def _check_new(pool: Json) -> None:
    if not re.fullmatch(
        r"[a-z][a-z0-9]{0,5}" if pool.get("osType") == "Windows" else r"[a-z][a-z0-9]{0,11}", pool["name"]
    ):
        raise aks_error(400, "InvalidParameter", "That is not a valid name for this kind of pool.")
    if "nodeImageVersion" in pool:
        raise aks_error(400, "InvalidParameter", "A new pool's image cannot be chosen.")
    if any(key.startswith(_AKS_OWN) for key in pool.get("nodeLabels") or {}):
        raise aks_error(400, "InvalidNodeLabelKey", f"Labels under {_AKS_OWN} are reserved.")


def _complete(world: World, cluster: Json, pool: Json) -> None:
    asked = str(pool.get("orchestratorVersion") or version_of(cluster))
    # Documented: a minor version stands for its newest patch.
    patched = version_of(cluster) if version_of(cluster).startswith(f"{asked}.") else asked
    offers = world.get(f"{cluster['id']}/agentPools/{pools(cluster)[0]['name']}/upgradeProfiles/default")
    image = offers["properties"].get("latestNodeImageVersion")
    # The offer is the first pool's, whose OS may be the very one that this pool is made to leave.
    image = LATEST_IMAGE if node_images.is_removed(image or "", world.now().date()) else image
    pool |= {"currentOrchestratorVersion": patched, "nodeImageVersion": image, "powerState": {"code": "Running"}}
    if pool.get("scaleSetPriority") == "Spot":
        pool["nodeLabels"] = (pool.get("nodeLabels") or {}) | _SPOT_LABEL
        pool["nodeTaints"] = list(dict.fromkeys([*(pool.get("nodeTaints") or []), _SPOT_TAINT]))


PROVIDER = Provider(writes={("PUT", POOLS): _put, ("DELETE", POOLS): _delete}, endings={"pool": _finish})
