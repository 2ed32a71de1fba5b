"""Upgrading the control plane and the pools. The rules are documented, and unmarked codes are guesses."""

import re
from datetime import UTC, datetime, timedelta

from aks_cutover.simulator import node_images, node_labels, releases, replacement
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.pool_bodies import find_pool, pool_of_node, pools, version_of
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.wire import Json, Request, aks_error, at
from aks_cutover.simulator.world import World, timestamp

_UPGRADING_CHANNELS = {"patch", "stable", "rapid"}
_ROLLS_BACK_FOR = timedelta(days=7)
_MESH_PROFILES = "microsoft.containerservice/locations/meshrevisionprofiles"
_LABEL = re.compile(r'(\w+)="([^"]*)"')


def _is_at(version: str, asked: str) -> bool:
    return f"{version}.".startswith(f"{asked}.")


def _channel(cluster: Json) -> str | None:
    channel = str(at(cluster, "properties", "autoUpgradeProfile", "upgradeChannel")).lower()
    return channel if channel in _UPGRADING_CHANNELS else None


def is_forced(world: World, cluster: Json) -> bool:
    override = at(cluster, "properties", "upgradeSettings", "overrideSettings") or {}
    until = datetime.fromisoformat(override.get("until") or "2000-01-01T00:00Z")
    return bool(override.get("forceUpgrade")) and until.replace(tzinfo=until.tzinfo or UTC) > world.now()


def admit(world: World, stored: Json, wanted: Json) -> tuple[bool, list[Json]]:
    """Whether a cluster's PUT upgrades its control plane, and which pools. Recorded: the new versions show at once."""
    asked, present = wanted["properties"].get("kubernetesVersion") or version_of(stored), version_of(stored)
    version = present if _is_at(present, asked) else _offered(world, stored, asked)
    going = []
    for pool in pools(wanted):
        before = version_of(stored, find_pool(stored, pool["name"]))
        # A pool that names no version follows the control plane.
        own = pool.get("orchestratorVersion") or (before if version == present else version)
        if not _is_at(before, own) and not _is_at(version, own):
            raise aks_error(400, "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged", "A pool has its own way.")
        if before != version and not _is_at(before, own):
            _check_system(world, wanted, pool | {"currentOrchestratorVersion": version})
            going.append(pool)
        elif version != present:
            _check_skew(before, version)
    if version != present:
        _check_hop(world, stored, version, staying=[pool for pool in pools(wanted) if pool not in going])
        for pool in (pool for pool in pools(wanted) if not pool.get("orchestratorVersion")):
            pool.setdefault("currentOrchestratorVersion", version_of(stored, find_pool(stored, pool["name"])))
        wanted["properties"]["currentKubernetesVersion"] = version
        _forget_offers(world, stored)
    for pool in going:
        begin(world, wanted, find_pool(stored, pool["name"]) or pool, pool, version)
    unfinished = world.life(stored["id"]).old_nodes
    return version != present, [pool for pool in pools(wanted) if pool["name"] in unfinished]


def _offered(world: World, cluster: Json, asked: str) -> str:
    """A minor version stands for its newest patch."""
    offers = world.get(f"{cluster['id']}/upgradeProfiles/default")["properties"]["controlPlaneProfile"]
    offered = [offer["kubernetesVersion"] for offer in offers.get("upgrades") or []]
    if not (fitting := [offer for offer in offered if _is_at(offer, asked)]):
        raise aks_error(400, "InvalidParameter", f"There is no upgrade from {version_of(cluster)} to {asked}.")
    return str(max(fitting, key=numbers))


def _check_hop(world: World, cluster: Json, version: str, staying: list[Json]) -> None:
    listed, present = world.releases(cluster), version_of(cluster)
    if staying and (channel := _channel(cluster)):
        # This code is documented.
        code = "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged"
        raise aks_error(400, code, f"On the channel {channel}, the control plane and the pools upgrade together.")
    if staying and not (releases.is_long_term(cluster) or releases.is_supported(listed, cluster, present)):
        raise aks_error(400, "OperationNotAllowed", f"From {present}, which is out of support, only all can go up.")
    for pool in staying if releases.is_long_term(cluster) else []:
        own = version_of(cluster, pool)
        if own != present and releases.LONG_TERM not in releases.plans_of(listed, own):
            raise aks_error(400, "OperationNotAllowed", f"Pool {pool['name']} is at no version of long-term support.")
    if not is_forced(world, cluster) and (api := _written_with(world, cluster, numbers(version)[1])):
        # This code is documented. Reads do not count.
        raise aks_error(400, "ValidationError", f"UpgradeBlockedOnDeprecatedAPIUsage: {api} is in use.")


def _written_with(world: World, cluster: Json, minor: int) -> str | None:
    samples = [dict(_LABEL.findall(line)) for line in world.objects(cluster["id"]).metrics()]

    def api(sample: dict[str, str]) -> str:
        return "/".join(sample.get(label, "") for label in ("group", "version", "resource"))

    present = numbers(version_of(cluster))[1]
    doomed = {
        api(it) for it in samples if it.get("removed_release") and present < numbers(it["removed_release"])[1] <= minor
    }
    writes = (api(it) for it in samples if it.get("verb") not in {None, "GET", "LIST", "WATCH"})
    return next((found for found in writes if found in doomed), None)


def _check_skew(pool: str, control_plane: str) -> None:
    newest = numbers(control_plane)
    if numbers(pool)[: len(newest)] > newest or newest[1] - numbers(pool)[1] > (3 if newest[1] >= 28 else 2):
        # This code is documented.
        raise aks_error(400, "NodePoolMcVersionIncompatible", f"A pool at {pool} does not go with {control_plane}.")


def _check_system(world: World, cluster: Json, pool: Json) -> None:
    if refusal := node_images.refusal(cluster, pool):
        raise aks_error(400, "InvalidOSSKU", refusal)


def version_for(world: World, cluster: Json, pool: Json) -> str:
    """Of a new pool, or of one that is asked for another version."""
    asked, ceiling = str(pool.get("orchestratorVersion") or version_of(cluster)), version_of(cluster)
    listed = [patch for patch in releases.patches(world.releases(cluster)) if _is_at(patch, asked)]
    version = ceiling if _is_at(ceiling, asked) else max(listed, key=numbers, default=asked)
    _check_skew(version, ceiling)
    _check_system(world, cluster, pool | {"currentOrchestratorVersion": version})
    return version


def admit_pool(world: World, faults: Faults, cluster: Json, stored: Json, sent: Json) -> bool:
    """Whether a pool's PUT replaces its nodes. Any PUT goes on with an upgrade that has failed."""
    present, life = version_of(cluster, stored), world.life(cluster["id"])
    is_other_os = (sent.get("osSKU") or stored.get("osSKU")) != stored.get("osSKU")
    if sent.get("vmSize") != stored.get("vmSize") or (is_other_os and stored.get("osType") == "Windows"):
        raise aks_error(400, "PropertyChangeNotAllowed", "That takes a new pool.")
    if _is_at(present, sent.get("orchestratorVersion") or present):
        if is_other_os:
            _check_system(world, cluster, sent | {"currentOrchestratorVersion": present})
            begin(world, cluster, stored, sent, present)
        return stored["name"] in life.old_nodes
    version = version_for(world, cluster, sent)
    if numbers(version) < numbers(present):
        image = _check_rollback(world, cluster, stored, sent, version)
        begin(world, cluster, stored, sent, version)
        sent["nodeImageVersion"] = image
        del life.earlier[stored["name"]]
    elif faults.pools_skip_no_minor and numbers(version)[1] > numbers(present)[1] + 1:
        raise aks_error(400, "InvalidParameter", f"There is no upgrade from {present} to {version}.")
    else:
        begin(world, cluster, stored, sent, version)
    return True


def _check_rollback(world: World, cluster: Json, stored: Json, sent: Json, version: str) -> str | None:
    earlier = world.life(cluster["id"]).earlier.get(stored["name"]) or {}
    is_recent = earlier and world.now() - datetime.fromisoformat(earlier["timestamp"]) < _ROLLS_BACK_FOR
    is_known = (version, sent.get("nodeImageVersion") or None) == (
        earlier.get("orchestratorVersion"),
        earlier.get("nodeImageVersion"),
    )
    is_supported = releases.is_supported(world.releases(cluster), cluster, version)
    is_supported = is_supported and not node_images.is_removed(
        earlier.get("nodeImageVersion") or "", world.now().date()
    )
    if not (is_recent and is_known and is_supported) or _channel(cluster) or earlier["osSKU"] != stored.get("osSKU"):
        raise aks_error(400, "InvalidParameter", f"Pool {stored['name']} cannot be rolled back to {version}.")
    image: str | None = earlier["nodeImageVersion"]
    return image


def begin(world: World, cluster: Json, stored: Json, pool: Json, version: str) -> None:
    """From here on the pool shows what it is to be, and its Nodes what they are."""
    life, name = world.life(cluster["id"]), stored["name"]
    was = stored | {
        "currentOrchestratorVersion": stored.get("currentOrchestratorVersion")
        or stored.get("orchestratorVersion")
        or version
    }
    life.old_nodes.setdefault(name, was)
    life.earlier[name] = {
        "orchestratorVersion": was["currentOrchestratorVersion"],
        "nodeImageVersion": stored.get("nodeImageVersion"),
        "osSKU": stored.get("osSKU"),
        "timestamp": timestamp(world.now()),
    }
    pool |= {"currentOrchestratorVersion": version, "provisioningState": "Upgrading"}
    pool["nodeImageVersion"] = node_images.newest(cluster, pool)
    _forget_offers(world, cluster)
    world.happened(cluster["id"], "pool upgrade")


def _forget_offers(world: World, cluster: Json) -> None:
    """Those that the world came with were for the version that it had."""
    for owner in ["", *(f"/agentPools/{pool['name']}" for pool in pools(cluster))]:
        world.delete(f"{cluster['id']}{owner}/upgradeProfiles/default")


def finish(context: Context, cluster: Json, pool: Json, moment: datetime) -> Json | None:
    """Gives a pool its new nodes, or says why it could not."""
    world = context.world
    if context.faults.upgrade_leaves_nodes:
        # Reported: a budget stopped an upgrade, and Azure showed it as done.
        return None
    if error := context.replace_nodes(cluster, pool):
        return error
    del world.life(cluster["id"]).old_nodes[pool["name"]]
    for node in world.objects(cluster["id"]).all("", "nodes"):
        if pool_of_node(cluster, node) is pool:
            labels = node["metadata"].get("labels") or {}
            labels |= {key: value for key, value in node_labels.of_pool(cluster, pool).items() if key in labels}
            (node.get("status") or {}).pop("nodeInfo", None)
    replacement.replace_nodes(world, cluster, moment, all_at_once=False)
    return None


def _mesh_profiles(world: World, request: Request) -> list[Json]:
    return world.all(_MESH_PROFILES, request.path) or [releases.mesh_profile() | {"id": f"{request.path}/istio"}]


PROVIDER = Provider(lists={_MESH_PROFILES: _mesh_profiles})
