"""Documented: the day on which AKS removes each retired node image, and the versions that each OS SKU runs."""

import re
from datetime import date

from aks_cutover.simulator.pool_bodies import version_of
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.wire import Json, at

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
    "azurecontainerlinux": (34, 99),
    "windows2019": (0, 32),
    "windows2022": (0, 36),
    "windows2025": (32, 99),
}
_LAST_WITH_AZURE_LINUX_2 = 31
LATEST_IMAGE = "AKSUbuntu-2404gen2containerd-simulated"


def is_removed(image: str, today: date) -> bool:
    return any(day <= today and re.search(pattern, image, re.IGNORECASE) for pattern, day in _REMOVED.items())


def refusal(cluster: Json, pool: Json) -> str | None:
    sku, minor = str(pool.get("osSKU") or ""), numbers(version_of(cluster, pool))[1]
    first, last = _RUNS.get(sku.lower(), (minor, minor))
    if not first <= minor <= last:
        return f"{sku} does not run Kubernetes 1.{minor}."
    is_unfit = (sku.lower(), bool(pool.get("enableFIPS"))) in {("ubuntu2404", True), ("windows2025", False)}
    is_unfit = is_unfit or (bool(sku) and sku.startswith("Windows") != (pool.get("osType") == "Windows"))
    trusted = [at(pool, "securityProfile", name) for name in ("enableSecureBoot", "enableVTPM")]
    is_unfit = is_unfit or (sku == "AzureContainerLinux" and not all(trusted))
    return f"{sku} has no image for such a pool." if is_unfit else None


def newest(cluster: Json, pool: Json) -> str:
    """For a pool that names no osSKU the newest Ubuntu stands, so that a terse world outlasts every retirement."""
    sku, minor = str(pool.get("osSKU") or ""), numbers(version_of(cluster, pool))[1]
    if sku == "Ubuntu":
        sku += ("2004", "2204", "2404")[(minor >= 35) + (not pool.get("enableFIPS"))]
    if sku in {"AzureLinux", "Mariner", "CBLMariner"}:
        sku = "AzureLinux2" if minor <= _LAST_WITH_AZURE_LINUX_2 else "AzureLinux3"
    family, release = re.sub(r"\d+$", "", sku), re.sub(r"^\D*", "", sku)
    system = {"Ubuntu": f"{release}gen2containerd", "AzureLinux": f"V{release}gen2"}.get(family, release or "gen2")
    return f"AKS{family}-{system}-simulated" if sku else LATEST_IMAGE


def trouble(cluster: Json, pool: Json, today: date) -> str | None:
    sku, minor = str(pool.get("osSKU") or ""), numbers(version_of(cluster, pool))[1]
    first, last = _RUNS.get(sku.lower(), (minor, minor))
    if not first <= minor <= last:
        return refusal(cluster, pool)
    # Plain Ubuntu fits no pattern: its release also depends on the size, on FIPS and on the pool's history.
    is_second = sku.lower() in {"azurelinux", "cblmariner", "mariner"} and minor <= _LAST_WITH_AZURE_LINUX_2
    image = pool.get("nodeImageVersion") or ("AzureLinux-V2" if is_second else sku)
    return f"The node image {image} has been removed." if is_removed(image, today) else None
