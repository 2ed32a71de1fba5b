"""Writes down a real cluster's shape as a world file: what the checks read, and no secrets."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from activities.kit.identities import default_identity_id, held_by
from activities.kit.inputs import PlanInputs
from aks_cutover.fleet.manifests import read_manifests
from aks_cutover.fleet.needs import read_needs
from aks_cutover.fleet.of_runbooks import read_capsule, read_releases, read_traces
from shared.arm import quota
from shared.arm.agic_addon import addon_of
from shared.arm.cache import ArmCache
from shared.arm.client import Json
from shared.arm.cluster import PREVIEW_API, Cluster
from shared.arm.gateway import GATEWAYS
from shared.arm.public_ip import PUBLIC_IPS
from shared.arm.views import Identity
from shared.kube.inventory import expecting_valid_objects
from shared.kube.services import Service, plain
from shared.models.documents import dig
from shared.models.failure import BadInput, CutoverError, NotFound, redact
from shared.models.resource_id import CLUSTERS, SUBNETS, VNETS, ResourceId, same, within

_NETWORK = ("networkSecurityGroups", "routeTables", "natGateways", "publicIPAddresses", "publicIPPrefixes")
_COPIED = {kind.lower() for kind in (VNETS, *(f"Microsoft.Network/{name}" for name in _NETWORK))}
_SECRET_NAME = re.compile(
    r"(?i)secret|passw|pwd|token|credential|keydata|connection.?string|[-_ ]key$"
    r"|(api|access|shared|account|private|storage|license|instrumentation).?key"
)
_SECRET_IN_TEXT = re.compile(r"(?i)((?:password|pwd|secret|token|key)=)[^;&\s]+")


def take_snapshot(inputs: PlanInputs, reference: str, warn: Callable[[str], None], *, kubernetes: bool = True) -> Json:
    """Raises CutoverError where it cannot read something whose absence would rehearse as a pass."""
    arm_cache = inputs.arm_cache
    cluster = arm_cache.cluster(reference)
    bodies = [arm_cache.body(cluster.id, PREVIEW_API), *_children(arm_cache, cluster), *_grants(inputs, cluster)]
    manifests = _manifests(inputs, cluster, warn) if kubernetes and not cluster.stopped else []
    bodies += [*_identities(arm_cache, cluster), *_ways_in(arm_cache, cluster, manifests)]
    bodies += _referred_to(arm_cache, bodies, warn)
    needs, gone = read_needs(arm_cache, cluster, warn)
    bodies = [*needs, *(body for body in bodies if body["id"].lower() not in gone)]
    bodies += read_releases(arm_cache, cluster, warn)
    bodies += [*_neighbours(arm_cache, cluster), *_locks(arm_cache, cluster, bodies, warn)]
    world = {
        "version": 1,
        "arm": _scrubbed(list({body["id"].lower(): body for body in reversed(bodies)}.values())[::-1]),
        "simulation": _quota(arm_cache, cluster),
    }
    if kubernetes and cluster.stopped:
        warn(f"{cluster.name} is stopped, so the world has none of its Kubernetes objects.")
    elif kubernetes:
        world["kubernetes"] = {cluster.id: manifests}
    return world


def _manifests(inputs: PlanInputs, cluster: Cluster, warn: Callable[[str], None]) -> list[Json]:
    try:
        with inputs.kube.connect(cluster) as kube, expecting_valid_objects():
            kube.probe()
            return [*read_manifests(kube), *read_traces(kube, cluster, warn), *read_capsule(kube, cluster, warn)]
    except CutoverError as error:
        message = f"{error.failure.message.rstrip('.')}. For a world of Azure's side alone, add --no-kubernetes."
        raise CutoverError(error.failure.but(message=message)) from None


def _ways_in(arm_cache: ArmCache, cluster: Cluster, manifests: list[Json]) -> Iterator[Json]:
    """The Services' addresses, the network that AKS made, and the gateways that could front the cluster."""
    providers = f"/subscriptions/{cluster.ref.subscription}/providers"
    served = {ip for found in manifests if found["kind"] == "Service" for ip in Service(found).addresses.values()}
    for body in arm_cache.bodies(f"{providers}/{PUBLIC_IPS}") if served else []:
        if plain(dig(body, "properties", "ipAddress") or "") in served:
            yield body
    for kind in (VNETS, "Microsoft.Network/routeTables"):
        yield from arm_cache.bodies(f"{cluster.node_group_id}/providers/{kind}")
    yield from arm_cache.bodies(f"{providers}/{GATEWAYS}")


def _children(arm_cache: ArmCache, cluster: Cluster) -> Iterator[Json]:
    yield from arm_cache.bodies(f"{cluster.id}/maintenanceConfigurations")
    for owner in (cluster.id, *(f"{cluster.id}/agentPools/{pool.name}" for pool in cluster.agent_pool_profiles)):
        offers = f"{owner}/upgradeProfiles/default"
        yield {"id": offers, "properties": arm_cache.body(offers)["properties"]}
    if cluster.oidc_issuer_profile.enabled:
        yield from arm_cache.bodies(f"{cluster.id}/identityBindings")
    if cluster.access.enable_private_cluster:
        yield from arm_cache.bodies(f"{cluster.id}/privateEndpointConnections")


def _identities(arm_cache: ArmCache, cluster: Cluster) -> Iterator[Json]:
    """The control plane's, and the one that a run would give it. No check reads the kubelet's or an add-on's."""
    for identity_id in filter(None, [cluster.identity.assigned_id, default_identity_id(cluster)]):
        with suppress(NotFound):
            yield arm_cache.body(identity_id)


def _grants(inputs: PlanInputs, cluster: Cluster) -> Iterator[Json]:
    prepared = inputs.arm_cache.find(Identity, default_identity_id(cluster))
    addon = addon_of(cluster).identity.object_id
    for principal in (cluster.identity.principal, prepared.principal_id if prepared else "", addon):
        for held in held_by(inputs, principal, cluster, []):
            properties = {
                "principalId": held.principal_id,
                "roleDefinitionId": held.role_definition_id,
                "scope": held.at,
            }
            yield {"id": held.id, "properties": properties | ({"condition": held.condition} if held.condition else {})}


def _referred_to(arm_cache: ArmCache, bodies: list[Json], warn: Callable[[str], None]) -> list[Json]:
    """Network resources whole. Of anything else that the cluster names, only that it exists."""
    found: dict[str, Json] = {}
    pending = [(resource, True) for resource in _ids_in(bodies)]
    while pending:
        resource, direct = pending.pop()
        resource = ResourceId.parse(resource.parent) if same(resource.type, SUBNETS) else resource
        key, kind = resource.text.lower(), resource.type.lower()
        # A VNet names its peers, and an NSG every subnet that uses it.
        if key in found or (kind == VNETS.lower() and not direct):
            continue
        if kind in _COPIED:
            try:
                found[key] = arm_cache.body(resource.text)
            except CutoverError as error:
                # Another team's subnet may have an NSG that we may not read. A check that needs it comes out unknown.
                if error.failure.status not in ({404} if direct else {403, 404}):
                    raise
                warn(f"{resource.text} is referred to, but is left out: {error.failure.code}.")
                found[key] = {}
            pending += [(further, False) for further in _ids_in(found[key])]
        elif direct and not kind.startswith((CLUSTERS.lower(), GATEWAYS.lower(), "microsoft.authorization/")):
            found[key] = {"id": resource.text}
    return list(filter(None, found.values()))


def _ids_in(value: Any) -> Iterator[ResourceId]:
    if isinstance(value, dict):
        yield from _ids_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _ids_in(item)
    elif isinstance(value, str) and value.startswith("/"):
        with suppress(BadInput):
            yield ResourceId.parse(value)


def _neighbours(arm_cache: ArmCache, cluster: Cluster) -> Iterator[Json]:
    """Of the clusters whose API servers are in the same VNet, only which subnet they take."""
    for body in arm_cache.bodies(f"/subscriptions/{cluster.ref.subscription}/providers/{CLUSTERS}"):
        subnet = dig(body, "properties", "apiServerAccessProfile", "subnetId")
        if subnet and cluster.vnet_id and within(subnet, cluster.vnet_id):
            profile = {"enableVnetIntegration": True, "subnetId": subnet}
            yield {"id": body["id"], "properties": {"apiServerAccessProfile": profile}}


def _locks(arm_cache: ArmCache, cluster: Cluster, bodies: list[Json], warn: Callable[[str], None]) -> Iterator[Json]:
    locks = arm_cache.locks_around([cluster.id, cluster.vnet_id or cluster.id])
    for subscription in sorted({"/".join(body["id"].lower().split("/")[:3]) for body in bodies}):
        try:
            locks += arm_cache.locks_around([subscription])
        except CutoverError as error:
            warn(f"The locks of {subscription} are left out: {error}")
    return ({"id": lock.id, "properties": {"level": lock.level}} for lock in locks)


def _quota(arm_cache: ArmCache, cluster: Cluster) -> Json:
    where = (arm_cache, cluster.ref.subscription, cluster.location)
    # A plan may ask for any of them as vm_size.
    sizes = {size.name: size for size in quota.all_sizes(*where).values() if not size.is_restricted}
    sizes |= {pool.vm_size: quota.size(*where, pool.vm_size) for pool in cluster.agent_pool_profiles if pool.vm_size}
    return {
        "sizes": {
            name: {"family": size.family, "vcpus": size.vcpus, "memoryGB": size.memory_gib, "zones": list(size.zones)}
            | ({"localDiskGB": size.local_disk_gib} if size.local_disk_gib else {})
            for name, size in sizes.items()
        },
        "quota": [
            {"name": usage.name.value, "limit": usage.limit, "used": usage.current_value}
            for usage in quota.usages(*where)
            if quota.folded(usage.name.value).endswith(("cores", "family"))
        ],
    }


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: "REDACTED" if _is_secret(name, item) else _scrubbed(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return _SECRET_IN_TEXT.sub(r"\1REDACTED", redact(value)) if isinstance(value, str) else value


def _is_secret(name: str, value: Any) -> bool:
    # Add-ons keep their switches as text, such as enableSecretRotation.
    return isinstance(value, str) and value not in {"true", "false"} and _SECRET_NAME.search(name) is not None
