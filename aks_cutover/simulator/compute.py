"""VM sizes and quota."""

import re

from aks_cutover.simulator.provider import Provider
from aks_cutover.simulator.wire import Json, Request, at, scope_of
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import CLUSTERS, Size

_AMPLE = 1_000_000


def skus(world: World, request: Request) -> list[Json]:
    return [
        {
            "resourceType": "virtualMachines",
            "name": name,
            "family": size.family,
            "capabilities": [{"name": "vCPUs", "value": str(size.vcpus)}],
        }
        for name, size in _sizes(world, request).items()
    ]


def usages(world: World, request: Request) -> list[Json]:
    figures = dict.fromkeys(["cores", *(size.family for size in _sizes(world, request).values())], (0, _AMPLE))
    figures |= {quota.name: (quota.used, quota.limit) for quota in world.simulation.quota}
    return [
        {"name": {"value": name}, "currentValue": used, "limit": limit, "unit": "Count"}
        for name, (used, limit) in figures.items()
    ]


def size_named(world: World, name: str) -> Size:
    return world.simulation.sizes.get(name) or _guess(name)


def _sizes(world: World, request: Request) -> dict[str, Size]:
    clusters = world.all(CLUSTERS, scope_of(request.path))
    pools = (pool for cluster in clusters for pool in at(cluster, "properties", "agentPoolProfiles") or [])
    return {name: _guess(name) for name in {pool.get("vmSize") for pool in pools} if name} | world.simulation.sizes


def _guess(name: str) -> Size:
    """A guess from the name, which is right for current sizes: Standard_D4ds_v5 has 4 of standardDDSv5Family."""
    match = re.match(r"(?i)\w+?_([a-z]+)(\d+)[-\d]*([a-z]*)\w*?(v\d+)?$", name)
    series, vcpus, features, version = match.groups("") if match else (name, "2", "", "")
    return Size(family=f"standard{series.upper()}{features.upper()}{version.lower()}Family", vcpus=int(vcpus))


PROVIDER = Provider(lists={"microsoft.compute/skus": skus, "microsoft.compute/locations/usages": usages})
