"""Documented: the day on which AKS removes each retired node image, and the versions that each OS SKU runs."""

import re
from datetime import date

from aks_cutover.simulator.pool_bodies import numbers, version_of
from aks_cutover.simulator.wire import Json

# Each pattern fits the image's name and the SKU's.
_REMOVED = {
    "Ubuntu-?1804": date(2025, 6, 17),
    "Ubuntu-?2004": date(2027, 3, 17),
    "Ubuntu-?2204": date(2028, 4, 30),
    "AzureLinux-V2|CBLMariner-": date(2026, 3, 31),
    "OSGuard": date(2027, 3, 10),
    "Flatcar": date(2026, 9, 8),
    "Windows-?2019": date(2027, 4, 1),
    "WindowsAnnual|Windows-23H2": date(2027, 5, 15),
    "Windows-?2022": date(2029, 6, 30),
}
# The first and the last minor version.
_RUNS = {
    "ubuntu2204": (25, 36),
    "ubuntu2404": (32, 38),
    "azurelinux3": (28, 36),
    "windows2019": (0, 32),
    "windows2022": (0, 36),
    "windows2025": (32, 99),
}
_LAST_WITH_AZURE_LINUX_2 = 31


def is_removed(image: str, today: date) -> bool:
    return any(day <= today and re.search(pattern, image, re.IGNORECASE) for pattern, day in _REMOVED.items())


def trouble(cluster: Json, pool: Json, today: date) -> str | None:
    sku, minor = str(pool.get("osSKU") or ""), numbers(version_of(cluster, pool))[1]
    first, last = _RUNS.get(sku.lower(), (minor, minor))
    if not first <= minor <= last:
        return f"{sku} does not run Kubernetes 1.{minor}."
    # Plain Ubuntu fits no pattern: its release also depends on the size, on FIPS and on the pool's history.
    is_second = sku.lower() in {"azurelinux", "cblmariner", "mariner"} and minor <= _LAST_WITH_AZURE_LINUX_2
    image = pool.get("nodeImageVersion") or ("AzureLinux-V2" if is_second else sku)
    return f"The node image {image} has been removed." if is_removed(image, today) else None
