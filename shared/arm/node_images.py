"""Which operating systems AKS still has images of, and for which Kubernetes versions. From AKS's documentation."""

from datetime import date
from typing import NamedTuple

from shared.arm.cluster import Pool
from shared.arm.versions import numbers


class System(NamedTuple):
    name: str
    # How its images' names begin, and the values of osSKU that ask for it, in lower case.
    images: tuple[str, ...]
    skus: tuple[str, ...]
    # From then on, no node can be made.
    withdrawn: date = date.max
    # The first and the last minor version that its osSKU may be used with.
    minors: tuple[int, int] = (0, 999)


_AZURE_LINUX_2 = System("Azure Linux 2.0", ("aksazurelinux-v2", "akscblmariner-"), (), date(2026, 3, 31))
_SYSTEMS = [
    System("Ubuntu 18.04", ("aksubuntu-1804",), (), date(2025, 6, 17)),
    System("Ubuntu 20.04", ("aksubuntu-2004",), (), date(2027, 3, 17)),
    System("Ubuntu 22.04", ("aksubuntu-2204",), ("ubuntu2204",), date(2028, 4, 30), (25, 36)),
    System("Ubuntu 24.04", ("aksubuntu-2404",), ("ubuntu2404",), minors=(32, 38)),
    _AZURE_LINUX_2,
    System("Azure Linux with OS Guard", (), ("azurelinuxosguard", "azurelinux3osguard"), date(2027, 3, 10), (32, 999)),
    System("Azure Linux 3.0", ("aksazurelinux-v3",), ("azurelinux3",), minors=(28, 36)),
    System("Flatcar", (), ("flatcar",), date(2026, 9, 8)),
    System("Windows Server 2019", ("akswindows-2019",), ("windows2019",), date(2027, 4, 1), (0, 32)),
    System("Windows Server Annual Channel", (), ("windowsannual",), date(2027, 5, 15)),
    System("Windows Server 2022", ("akswindows-2022",), ("windows2022",), date(2029, 6, 30), (23, 36)),
    System("Windows Server 2025", ("akswindows-2025",), ("windows2025",), minors=(32, 999)),
]


def asked_for(pool: Pool) -> System | None:
    """None for an osSKU that follows the Kubernetes version, such as Ubuntu."""
    return next((system for system in _SYSTEMS if pool.os_sku.lower() in system.skus), None)


def of_new_nodes(pool: Pool, version: str, present_version: str) -> System | None:
    """What a pool's new nodes get at a version. None if that cannot be told, or is the version's own default."""
    if system := asked_for(pool):
        return system
    image = pool.node_image_version.lower() if minor(version) == minor(present_version) else ""
    if image:
        return next((system for system in _SYSTEMS if image.startswith(system.images)), None)
    is_azure_linux = pool.os_sku.lower() in {"azurelinux", "mariner", "cblmariner"}
    return _AZURE_LINUX_2 if is_azure_linux and 0 < minor(version) < 32 else None


def minor(version: str) -> int:
    return sum(numbers(version)[1:2])
