"""Which operating systems AKS still has images of, and for which Kubernetes versions. From AKS's documentation."""

import re
from datetime import date
from typing import NamedTuple

from shared.arm.cluster import Pool
from shared.arm.retirements import rules
from shared.arm.versions import minor


class System(NamedTuple):
    name: str
    # How its images' names begin, and the values of osSKU that ask for it, in lower case.
    images: tuple[str, ...]
    skus: tuple[str, ...]
    # The first and the last minor version that its osSKU may be used with.
    minors: tuple[int, int] = (0, 999)

    @property
    def withdrawn(self) -> date:
        """From then on, no node can be made."""
        ends = (rule.date for rule in rules() if rule.withdraws_images and rule.when["system"] == self.name)
        return min(filter(None, ends), default=date.max)


# What a user may ask for.
OS_SKUS = ["AzureContainerLinux", "AzureLinux", "AzureLinux3", "Ubuntu", "Ubuntu2204", "Ubuntu2404"]
OS_SKUS += ["Windows2022", "Windows2025"]
_SYSTEMS = [
    System("Ubuntu 18.04", ("aksubuntu-1804",), ()),
    System("Ubuntu 20.04", ("aksubuntu-2004",), ()),
    System("Ubuntu 22.04", ("aksubuntu-2204",), ("ubuntu2204",), (25, 36)),
    System("Ubuntu 24.04", ("aksubuntu-2404",), ("ubuntu2404",), (32, 38)),
    System("Azure Linux 2.0", ("aksazurelinux-v2", "akscblmariner-"), ()),
    System("Azure Container Linux", (), ("azurecontainerlinux",), (34, 999)),
    System("Azure Linux with OS Guard", (), ("azurelinuxosguard", "azurelinux3osguard"), (32, 999)),
    System("Azure Linux 3.0", ("aksazurelinux-v3",), ("azurelinux3",), (28, 36)),
    System("Flatcar", (), ("flatcar",)),
    System("Windows Server 2019", ("akswindows-2019",), ("windows2019",), (0, 32)),
    System("Windows Server Annual Channel", (), ("windowsannual",)),
    System("Windows Server 2022", ("akswindows-2022",), ("windows2022",), (23, 36)),
    System("Windows Server 2025", ("akswindows-2025",), ("windows2025",), (32, 999)),
]
_NAMED = {system.name: system for system in _SYSTEMS}


def asked_for(pool: Pool) -> System | None:
    """None for an osSKU that follows the Kubernetes version, such as Ubuntu."""
    return next((system for system in _SYSTEMS if pool.os_sku.lower() in system.skus), None)


def running(pool: Pool, version: str) -> System | None:
    """By its image, and where it shows none by what AKS gives its osSKU at the version. None if that cannot be told."""
    image = pool.node_image_version.lower()
    if system := asked_for(pool):
        return system
    if image:
        return next((system for system in _SYSTEMS if image.startswith(system.images)), None)
    sku, at = pool.os_sku.lower(), minor(version)
    if sku in {"azurelinux", "mariner", "cblmariner"} and at:
        return _NAMED["Azure Linux 2.0" if at < 32 else "Azure Linux 3.0"]
    if sku != "ubuntu" or at < 25:
        return None
    if is_confidential(pool):
        return _NAMED["Ubuntu 20.04" if at < 34 else "Ubuntu 24.04"]
    releases = ("20.04", "22.04") if pool.enable_fips else ("22.04", "24.04")
    return _NAMED[f"Ubuntu {releases[at >= 35]}"]


def of_new_nodes(old: Pool, new: Pool, control_plane: str) -> System | None:
    """Within a minor version a pool keeps what it runs."""
    before, after = old.version or control_plane, new.version or control_plane
    is_same = (minor(before), old.os_sku, is_confidential(old)) == (minor(after), new.os_sku, is_confidential(new))
    return running(old if is_same else new, after)


def changes(old: Pool, new: Pool, control_plane: str) -> tuple[System, System] | None:
    before, after = running(old, old.version or control_plane), of_new_nodes(old, new, control_plane)
    return (before, after) if before and after and before != after else None


def offers(pool: Pool, version: str) -> bool:
    """Whether AKS has the pool's osSKU for the version."""
    system = asked_for(pool)
    return system is None or system.minors[0] <= minor(version) <= system.minors[1]


def is_withdrawn(pool: Pool, version: str, day: date) -> bool:
    system = running(pool, version)
    return bool(system and system.withdrawn <= day)


def is_confidential(pool: Pool) -> bool:
    return bool(re.match(r"(?i)standard_[de]c\d+[ae]", pool.vm_size))
