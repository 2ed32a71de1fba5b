"""Creating, updating, stopping and starting a managed cluster."""

import copy
from datetime import timedelta

from aks_cutover.simulator import cluster_changes, operations, outbound_rule, pod_network, replacement, upgrades
from aks_cutover.simulator import cluster_rules as rules
from aks_cutover.simulator.cluster_body import after_put, created, shown
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.pool_bodies import pools, version_of
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Json, Request, Response, aks_error, arm_error, at
from aks_cutover.simulator.world import TENANT, ClusterLife, Operation, World, guid
from aks_cutover.simulator.world_file import CLUSTERS

# From a public report: a conversion stuck on a budget failed after an hour.
_DRAIN_GIVES_UP_AFTER = 3600
_NO_CAPACITY_AFTER = 60
_LAG = timedelta(seconds=20)
_ACCESS = "apiServerAccessProfile"


def update(world: World, faults: Faults, stored: Json, sent: Json) -> Operation:
    rules.check_idle(stored, stopped=False)
    wanted = after_put(stored, _with_properties(sent), keep_preview=not faults.put_resets_preview)
    rules.check_update(stored, wanted)
    rules.check_references(world, wanted)
    principal = _resolve_identity(world, stored, wanted)
    converts = rules.is_integrated(wanted) and not rules.is_integrated(stored)
    if converts:
        rules.check_conversion(world, faults, wanted, principal)
        world.happened(stored["id"], "conversion")
    pod_network.admit(world, faults, stored, wanted)
    goes_up, going = upgrades.admit(world, stored, wanted)
    latest, life = world.latest_on.get(stored["id"]), world.life(stored["id"])
    failed = latest.kind if latest and latest.error else None
    reimages = cluster_changes.reimages(stored, wanted) or failed == "reimage"
    wanted["properties"]["provisioningState"] = "Upgrading" if goes_up or going else "Updating"
    world.put(wanted)
    if life.api_server_down or life.without_nodes:
        # Reported: an update brings up a cluster whose start has failed, with the pool sizes that it names.
        life.sizes = {}
        world.happened(stored["id"], "reconcile")
        return _starting(world, faults, wanted)
    if not (converts or (failed == "convert" and rules.is_integrated(wanted))):
        if reimages:
            return _reimaging(world, faults, wanted, "reimage")
        if going:
            world.happened(stored["id"], "reimage")
        seconds = world.simulation.seconds.update + len(going) * world.simulation.seconds.pool_upgrade
        error = rules.renewal_failure(world, faults, wanted, going) if going else None
        return operations.begin(world, "upgrade" if goes_up or going else "update", stored["id"], seconds, error)
    if converts:
        # A guess: the new settings show at once, and stay if the operation fails.
        before = stored["properties"].get(_ACCESS) or {}
        life.access_before = before if faults.failed_conversion_reverts else None
        if faults.conversion_shows_late:
            life.access_after, wanted["properties"][_ACCESS] = wanted["properties"][_ACCESS], before
    return _reimaging(world, faults, wanted, "convert")


def _reimaging(world: World, faults: Faults, cluster: Json, kind: str) -> Operation:
    world.happened(cluster["id"], "reimage")
    error = pod_network.failure(world, cluster) or rules.reimage_failure(world, faults, cluster)
    if world.count(f"conversions {cluster['id']}") <= faults.failing_conversions:
        error = {"code": "UpgradeFailed", "message": "Simulated: a node could not be drained."}
    seconds = _DRAIN_GIVES_UP_AFTER if error else world.simulation.seconds.convert * faults.conversion_factor
    return operations.begin(world, kind, cluster["id"], seconds, error)


def stop(world: World, cluster: Json) -> Operation:
    rules.check_idle(cluster, stopped=False)
    rules.check_stop(world, cluster)
    _set_state(cluster, "Stopping", "Running")
    world.life(cluster["id"]).api_server_down = True
    world.happened(cluster["id"], "stop")
    return operations.begin(world, "stop", cluster["id"], world.simulation.seconds.stop)


def start(world: World, faults: Faults, cluster: Json) -> Operation:
    # A guess: a cluster whose start failed, and which reads Running, may be started again.
    again = cluster["properties"]["provisioningState"] == "Failed" and not faults.start_needs_reconcile
    rules.check_idle(cluster, stopped=None if again else True)
    # Documented: the power state reads Running from here on, even if the start fails.
    _set_state(cluster, "Starting", "Running")
    world.life(cluster["id"]).api_server_down = True
    world.happened(cluster["id"], "start")
    return _starting(world, faults, cluster)


def _starting(world: World, faults: Faults, cluster: Json) -> Operation:
    if world.count(f"starts {cluster['id']}") <= max(faults.failing_starts, faults.start_needs_reconcile):
        error = {"code": "AllocationFailed", "message": "Simulated: the region has no capacity for this size."}
        return operations.begin(world, "start", cluster["id"], _NO_CAPACITY_AFTER, error)
    failure = rules.start_failure(world, cluster)
    return operations.begin(world, "start", cluster["id"], world.simulation.seconds.start, failure)


def _create(world: World, cluster_id: str, sent: Json) -> Operation:
    """Only as far as a scenario needs, to put another cluster in a deleted one's place."""
    cluster = created(cluster_id, _with_properties(sent))
    _resolve_identity(world, {}, cluster)
    world.put(cluster)
    world.memory.lives[cluster_id.lower()] = ClusterLife(api_server_down=True)
    world.happened(cluster_id, "creation")
    return operations.begin(world, "create", cluster_id, world.simulation.seconds.start)


def finish(context: Context, operation: Operation) -> None:
    world, faults = context.world, context.faults
    cluster, life = world.get(operation.resource), world.life(operation.resource)
    # Recorded: the eTag changes when the operation ends, and not in the answer to the PUT.
    cluster["eTag"] = guid()
    if operation.kind == "convert":
        reverts = operation.error and life.access_before is not None
        if (access := life.access_before if reverts else life.access_after) is not None:
            cluster["properties"][_ACCESS] = access
        life.access_after = life.access_before = None
    for pool in (pool for pool in pools(cluster) if pool["name"] in life.old_nodes and operation.kind != "stop"):
        operation.error = operation.error or upgrades.finish(context, cluster, pool, operation.ends)
        pool["provisioningState"] = "Failed" if operation.error else "Succeeded"
    if operation.error:
        cluster["properties"]["provisioningState"] = "Failed"
        if operation.error["code"] == rules.NO_NODE_JOINED:
            # Reported: the API server answers, so the webhook can be removed.
            life.api_server_down, life.without_nodes = False, True
        return
    _set_state(cluster, "Succeeded", "Stopped" if operation.kind == "stop" else "Running")
    world.happened(cluster["id"], f"{operation.kind} ended", operation.ends)
    objects = world.objects(cluster["id"])
    if operation.kind != "stop":
        outbound_rule.put_back(world, cluster)
    if operation.kind in {"reimage", "convert", "start", "create"}:
        replacement.replace_nodes(world, cluster, operation.ends, all_at_once=operation.kind in {"start", "create"})
    match operation.kind:
        case "reimage" if not faults.upgrade_leaves_nodes:
            pod_network.finish(world, cluster)
        case "upgrade" if not version_of(cluster).startswith(cluster["properties"]["kubernetesVersion"]):
            # In a world that an earlier release saved half-way, the new version does not show yet.
            cluster["properties"]["currentKubernetesVersion"] = cluster["properties"]["kubernetesVersion"]
        case "convert":
            agent = objects.find("apps", "deployments", "konnectivity-agent", "kube-system")
            if agent and faults.tunnel_agent_removed:
                objects.delete(agent)
        case "stop":
            for pod in objects.all("", "pods"):
                if not pod["metadata"].get("ownerReferences"):
                    objects.delete(pod)
            for pool in pools(cluster) if faults.stopped_pools_read_zero else []:
                life.sizes[pool["name"]], pool["count"] = pool.get("count") or 0, 0
        case "start" | "create":
            for pool in pools(cluster):
                pool |= {"count": life.sizes.pop(pool["name"])} if pool["name"] in life.sizes else {}
            life.api_server_down = life.without_nodes = False
            # A guess: workloads take a moment to come back.
            seconds = faults.workload_seconds or world.simulation.seconds.workloads
            life.workloads_back_at = operation.ends + timedelta(seconds=seconds)


def _with_properties(sent: Json) -> Json:
    if not isinstance(at(sent, "properties"), dict):
        raise arm_error(400, "InvalidRequestContent", "The body has no properties.")
    return sent


def _set_state(cluster: Json, provisioning: str, power: str) -> None:
    cluster["properties"] |= {"provisioningState": provisioning, "powerState": {"code": power}}


def _resolve_identity(world: World, stored: Json, wanted: Json) -> str:
    """Fills in the identity's ids as Azure does, and returns its principal."""
    assigned = next(iter(at(wanted, "identity", "userAssignedIdentities") or {}), None)
    before = at(stored, "identity", "userAssignedIdentities") or {}
    if assigned is None:
        if at(wanted, "identity", "type") == "SystemAssigned":
            # Documented: a system-assigned identity is deleted when it is turned off, and comes back as another.
            fresh = {"type": "SystemAssigned", "principalId": guid(), "tenantId": TENANT}
            wanted["identity"] = stored["identity"] if at(stored, "identity", "type") == "SystemAssigned" else fresh
        return str(at(wanted, "identity", "principalId"))
    if assigned.lower() in map(str.lower, before):
        wanted["identity"] = stored["identity"]
        return str(at(world.find(assigned), "properties", "principalId") or at(*before.values(), "principalId"))
    identity = world.find(assigned)
    if identity is None:
        raise aks_error(400, "FailedIdentityOperation", f"There is no identity {assigned}.")
    ids = {name: at(identity, "properties", name) for name in ("clientId", "principalId")}
    for pool in pools(wanted):
        if pool.get("vnetSubnetID"):
            rules.check_rights(world, str(ids["principalId"]), pool["vnetSubnetID"])
    wanted["identity"] = {"type": "UserAssigned", "userAssignedIdentities": {assigned: ids}}
    return str(ids["principalId"])


def _put(context: Context, request: Request) -> Response:
    world, stored = context.world, context.world.find(request.path)
    if not request.matches(at(stored, "eTag"), bare=context.faults.bare_etag):
        raise aks_error(412, "PreconditionFailed", "The cluster has changed since it was read.")
    if stored:
        before = copy.deepcopy(stored)
        operation = update(world, context.faults, stored, request.body)
        _lag(context, before)
    else:
        operation = _create(world, request.path, request.body)
    cluster = world.get(request.path)
    link = {"Azure-AsyncOperation": operations.link(operation, context.origin, cluster)}
    return Response(200 if stored else 201, shown(cluster, request.query["api-version"]), link)


def _post(context: Context, request: Request) -> Response:
    cluster_id, action = request.path.lower().rsplit("/", 1)
    world, cluster = context.world, context.world.get(cluster_id)
    if action == "listclusterusercredential":
        return Response(200, {"kubeconfigs": [{"name": "clusterUser", "value": context.kubeconfig(cluster)}]})
    before = copy.deepcopy(cluster)
    operation = stop(world, cluster) if action == "stop" else start(world, context.faults, cluster)
    _lag(context, before)
    return operations.accepted(operation, context.origin, cluster)


def _lag(context: Context, before: Json) -> None:
    """A guess: a read shows a write at once."""
    if context.faults.reads_lag:
        context.world.life(before["id"]).stale = (context.world.now() + _LAG, before)


PROVIDER = Provider(
    writes={
        ("PUT", CLUSTERS): _put,
        **{("POST", f"{CLUSTERS}/{action}"): _post for action in ("stop", "start", "listclusterusercredential")},
    },
    endings=dict.fromkeys(["create", "update", "upgrade", "convert", "reimage", "stop", "start"], finish),
)
