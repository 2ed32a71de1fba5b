"""vCPU quota."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from shared.arm.cache import ArmCache
from shared.arm.client import Json
from shared.arm.views import Named, View
from shared.models.failure import CutoverError

_SKUS_API = "2021-07-01"
WHOLE_REGION = "cores"
_LOCAL_DISKS = {"CachedDiskBytes": 2**30, "MaxResourceVolumeMB": 1024, "NvmeDiskSizeInMiB": 1024}
_SPOT = "lowprioritycores"


class Capability(Named):
    value: str = ""


class Place(View):
    zones: list[str] = []


class Restriction(View):
    type: str = ""
    restriction_info: Place = Place()


class Sku(Named):
    resource_type: str = ""
    family: str = ""
    capabilities: list[Capability] = []
    location_info: list[Place] = []
    restrictions: list[Restriction] = []


class UsageName(View):
    value: str


class Usage(View):
    name: UsageName
    current_value: int
    limit: int


@dataclass(frozen=True)
class Shortage:
    quota: str
    needed: int
    free: int


@dataclass(frozen=True)
class Size:
    name: str
    family: str
    vcpus: int
    memory_gib: float
    gpus: int
    # As Kubernetes names it.
    architecture: str
    has_ephemeral_disk: bool
    # The largest place for an ephemeral OS disk. Zero if Azure does not say.
    local_disk_gib: int
    # Where this subscription may have it.
    zones: tuple[str, ...]
    is_restricted: bool


def all_sizes(arm_cache: ArmCache, subscription: str, region: str) -> dict[str, Size]:
    """By name, in lower case."""
    path = f"/subscriptions/{subscription}/providers/Microsoft.Compute/skus"
    return arm_cache.digest(_sizes, path, _SKUS_API, f"location eq '{folded(region)}'")


def find_size(arm_cache: ArmCache, subscription: str, region: str, name: str) -> Size | None:
    return all_sizes(arm_cache, subscription, region).get(name.lower())


def size(arm_cache: ArmCache, subscription: str, region: str, name: str) -> Size:
    if (found := find_size(arm_cache, subscription, region, name)) is None:
        raise CutoverError.of("UnknownSize", f"Azure lists no size {name} in {region}.")
    return found


def _sizes(bodies: Iterator[Json]) -> dict[str, Size]:
    """One region's list runs to megabytes, and a survey reads it for every subscription."""
    sizes = {}
    for sku in (sku for sku in map(Sku.of, bodies) if sku.resource_type == "virtualMachines"):
        given = {capability.name: capability.value for capability in sku.capabilities}
        figures = {name: float(value) for name, value in given.items() if value.replace(".", "", 1).isdecimal()}
        closed = {zone for restriction in sku.restrictions for zone in restriction.restriction_info.zones}
        if "vCPUs" in figures:
            sizes[sku.name.lower()] = Size(
                name=sku.name,
                family=sku.family,
                vcpus=int(figures["vCPUs"]),
                memory_gib=figures.get("MemoryGB", 0),
                gpus=int(figures.get("GPUs", 0)),
                architecture="arm64" if given.get("CpuArchitectureType") == "Arm64" else "amd64",
                has_ephemeral_disk=given.get("EphemeralOSDiskSupported") != "False",
                local_disk_gib=int(max(figures.get(name, 0) / per_gib for name, per_gib in _LOCAL_DISKS.items())),
                zones=tuple(sorted({zone for place in sku.location_info for zone in place.zones} - closed)),
                is_restricted=any(restriction.type == "Location" for restriction in sku.restrictions),
            )
    return sizes


def usages(arm_cache: ArmCache, subscription: str, region: str) -> list[Usage]:
    path = f"/subscriptions/{subscription}/providers/Microsoft.Compute/locations/{folded(region)}/usages"
    return arm_cache.all(Usage, path)


def shortages(
    arm_cache: ArmCache, subscription: str, region: str, machines: Counter[str], *, spot: bool = False
) -> list[Shortage]:
    """The quotas that cannot take this many more machines of each size. A negative count makes room."""
    needed: Counter[str] = Counter()
    for name, count in ((name, count) for name, count in machines.items() if count):
        each = size(arm_cache, subscription, region, name)
        needed.update(dict.fromkeys([_SPOT] if spot else [folded(each.family), WHOLE_REGION], count * each.vcpus))
    found = [
        Shortage(usage.name.value, needed[folded(usage.name.value)], max(usage.limit - usage.current_value, 0))
        for usage in (usages(arm_cache, subscription, region) if +needed else [])
    ]
    return [shortage for shortage in found if shortage.needed > shortage.free]


def folded(name: str) -> str:
    # The APIs differ in case, and some families and regions are written with spaces.
    return name.replace(" ", "").lower()
