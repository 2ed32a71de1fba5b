"""Creating, changing and deleting agent pools. The rules are documented, and the codes are guesses."""

import re

from aks_cutover.simulator import cluster_rules, new_nodes, node_images, operations, room, upgrades
from aks_cutover.simulator.pool_bodies import (
    POOLS,
    as_resource,
    find_pool,
    pools,
    size_of,
)
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, aks_error, at
from aks_cutover.simulator.world import Operation, World, guid

_READ_ONLY = ("currentOrchestratorVersion", "eTag", "nodeImageVersion", "powerState")
_OF_AN_UPGRADE = ("currentOrchestratorVersion", "nodeImageVersion")
_AKS_OWN = "kubernetes.azure.com/"
_SPOT_LABEL = {f"{_AKS_OWN}scalesetpriority": "spot"}
_SPOT_TAINT = f"{_AKS_OWN}scalesetpriority=spot:NoSchedule"


def _put(context: Context, request: Request) -> Response:
    world, (cluster, stored) = context.world, _writable(context, request)
    sent = {name: value for name, value in request.body["properties"].items() if name != "provisioningState"}
    pool: Json = {"name": request.path.rsplit("/", 1)[1], **sent}
    _check(pool)
    if stored:
        is_upgrade = upgrades.admit_pool(world, context.faults, cluster, stored, pool)
        began = {name: pool[name] for name in _OF_AN_UPGRADE if "provisioningState" in pool}
        stored |= began
    else:
        _check_new(pool)
        is_upgrade, version = False, upgrades.version_for(world, cluster, pool)
    error = _grow(world, cluster, stored, pool)
    if stored:
        stored |= pool | {name: stored[name] for name in _READ_ONLY if name in stored}
        for dropped in stored.keys() - pool.keys() - set(_READ_ONLY):
            del stored[dropped]
        pool = stored
    else:
        _complete(world, cluster, pool, version)
        pool |= {"nodeImageVersion": None} if error else {}
        pools(cluster).append(pool)
    pool["provisioningState"] = "Upgrading" if is_upgrade else "Updating" if stored else "Creating"
    seconds = world.simulation.seconds
    if is_upgrade:
        error = error or cluster_rules.renewal_failure(world, context.faults, cluster, [pool])
    operation = operations.begin(
        world, "pool", request.path, seconds.pool_upgrade if is_upgrade else seconds.update, error
    )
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
    elif pool["provisioningState"] == "Upgrading":
        operation.error = operation.error or upgrades.finish(context, cluster, pool, operation.ends)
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


def _check(pool: Json) -> None:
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


def _complete(world: World, cluster: Json, pool: Json, version: str) -> None:
    pool |= {"currentOrchestratorVersion": version, "powerState": {"code": "Running"}}
    image = node_images.newest(cluster, pool)
    # The world may say what is on offer to a pool that would get the same.
    for other in (other for other in pools(cluster) if node_images.newest(cluster, other) == image):
        offers = world.get(f"{cluster['id']}/agentPools/{other['name']}/upgradeProfiles/default")["properties"]
        image = offers.get("latestNodeImageVersion") or image
    pool["nodeImageVersion"] = image
    if pool.get("scaleSetPriority") == "Spot":
        pool["nodeLabels"] = (pool.get("nodeLabels") or {}) | _SPOT_LABEL
        pool["nodeTaints"] = list(dict.fromkeys([*(pool.get("nodeTaints") or []), _SPOT_TAINT]))


PROVIDER = Provider(writes={("PUT", POOLS): _put, ("DELETE", POOLS): _delete}, endings={"pool": _finish})
