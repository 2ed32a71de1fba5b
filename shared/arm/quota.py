"""vCPU quota."""

from collections import Counter
from dataclasses import dataclass

from shared.arm.estate import Estate
from shared.arm.views import Named, View
from shared.models.failure import CutoverError, Failure
from shared.models.resource_id import same

_SKUS_API = "2021-07-01"
WHOLE_REGION = "cores"


class Capability(Named):
    value: str = ""


class Sku(Named):
    resource_type: str = ""
    family: str = ""
    capabilities: list[Capability] = []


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
    family: str
    vcpus: int


def size(estate: Estate, subscription: str, region: str, name: str) -> Size:
    path = f"/subscriptions/{subscription}/providers/Microsoft.Compute/skus"
    for sku in estate.all(Sku, path, f"location eq '{region}'", _SKUS_API):
        if sku.resource_type == "virtualMachines" and same(sku.name, name):
            for capability in sku.capabilities:
                if capability.name == "vCPUs" and capability.value.isdecimal():
                    return Size(sku.family, int(capability.value))
    raise CutoverError(Failure(code="UnknownSize", message=f"Azure lists no size {name} in {region}."))


def usages(estate: Estate, subscription: str, region: str) -> list[Usage]:
    return estate.all(Usage, f"/subscriptions/{subscription}/providers/Microsoft.Compute/locations/{region}/usages")


def shortages(estate: Estate, subscription: str, region: str, machines: Counter[str]) -> list[Shortage]:
    """The quotas that cannot take this many more machines of each size."""
    needed: Counter[str] = Counter()
    for name, count in (+machines).items():
        each = size(estate, subscription, region, name)
        needed.update({folded(each.family): count * each.vcpus, WHOLE_REGION: count * each.vcpus})
    found = [
        Shortage(usage.name.value, needed[folded(usage.name.value)], max(usage.limit - usage.current_value, 0))
        for usage in (usages(estate, subscription, region) if needed else [])
    ]
    return [shortage for shortage in found if shortage.needed > shortage.free]


def folded(family: str) -> str:
    # The two APIs differ in case, and some families are written with spaces.
    return family.replace(" ", "").lower()
