"""VM sizes and quota."""

import re
from functools import cache

from aks_cutover.simulator.provider import Provider
from aks_cutover.simulator.wire import Json, Request, at, scope_of
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import CLUSTERS, Size

_AMPLE = 1_000_000
_GB_A_CORE = {"E": 8, "F": 2}
# Listed beside those that the world names.
_COMMON = [
    f"Standard_{series}{vcpus}{features}_{version}"
    for series in "DE"
    for vcpus in (2, 4, 8, 16, 32)
    for features in ("s", "ds", "as", "ads", "ps", "pds")
    for version in ("v5", "v6")
]


def skus(world: World, request: Request) -> list[Json]:
    return [_sku(name, size) for name, size in _sizes(world, request).items()]


def _sku(name: str, size: Size) -> Json:
    """Documented: among a size's features, `p` is an Arm processor and from v4 on `d` is a local disk."""
    series, _, features, version = _parts(name)
    capabilities = {
        "vCPUs": size.vcpus,
        "MemoryGB": size.memory_gb or size.vcpus * _GB_A_CORE.get(series.upper(), 4),
        "GPUs": int(series.upper().startswith("N")),
        "CpuArchitectureType": "Arm64" if "p" in features else "x64",
        "EphemeralOSDiskSupported": "d" in features or version < "v4",
    } | ({"MaxResourceVolumeMB": 1024 * size.local_disk_gb} if size.local_disk_gb else {})
    return {
        "resourceType": "virtualMachines",
        "name": name,
        "family": size.family,
        "capabilities": [{"name": key, "value": str(value)} for key, value in capabilities.items()],
        "locationInfo": [{"zones": size.zones}],
    }


def usages(world: World, request: Request) -> list[Json]:
    figures = dict.fromkeys(["cores", *(size.family for size in _sizes(world, request).values())], (0, _AMPLE))
    here = [quota for quota in world.simulation.quota if quota.holds_for(request.path, request.path.split("/")[-2])]
    figures |= {quota.name: (quota.used, quota.limit) for quota in here}
    return [
        {"name": {"value": name}, "currentValue": used, "limit": limit, "unit": "Count"}
        for name, (used, limit) in figures.items()
    ]


def size_named(world: World, name: str) -> Size:
    return world.simulation.sizes.get(name) or _guess(name)


def _sizes(world: World, request: Request) -> dict[str, Size]:
    clusters = world.all(CLUSTERS, scope_of(request.path))
    pools = (pool for cluster in clusters for pool in at(cluster, "properties", "agentPoolProfiles") or [])
    names = {*_COMMON, *(pool.get("vmSize") for pool in pools)}
    return {name: _guess(name) for name in names if name} | world.simulation.sizes


def _parts(name: str) -> tuple[str, ...]:
    match = re.match(r"(?i)\w+?_([a-z]+)(\d+)[-\d]*([a-z]*)\w*?(v\d+)?$", name)
    return match.groups("") if match else (name, "2", "", "")


@cache
def _guess(name: str) -> Size:
    """A guess from the name, which is right for current sizes: Standard_D4ds_v5 has 4 of standardDDSv5Family."""
    series, vcpus, features, version = _parts(name)
    return Size(family=f"standard{series.upper()}{features.upper()}{version.lower()}Family", vcpus=int(vcpus))


PROVIDER = Provider(lists={"microsoft.compute/skus": skus, "microsoft.compute/locations/usages": usages})
