"""What becomes of a pool's operating system, for a runbook that changes its version, size or osSKU."""

from collections.abc import Iterator

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.arm import node_images
from shared.arm.cluster import Pool
from shared.models.resource_id import same


@check("os-changes")
def os_changes(snapshot: ClusterSnapshot) -> Findings:
    """A pool's osSKU stays, and with the new version or size it stands for another release. It is a warning."""
    for old, new in snapshot.renewals:
        if old.os_sku == new.os_sku and (systems := node_images.changes(old, new, snapshot.cluster.version)):
            before, after = systems
            message = f"At {new.version} it runs {after.name} instead of {before.name}, with another kernel."
            yield warning(f"pool {old.name}", message, "Try your workloads on that first, their speed included.")


@check("os-unusable", waivable=False)
def os_unusable(snapshot: ClusterSnapshot) -> Findings:
    """AKS has no image of os_sku for the pool's kind, size or FIPS setting, or cannot change to it in place."""
    for old, new in snapshot.renewals:
        for reason in _refusals(old, new) if (old.os_sku, old.vm_size) != (new.os_sku, new.vm_size) else []:
            yield blocker(f"pool {old.name}", f"It cannot have {new.os_sku}: {reason}.", "Choose another os_sku.")


def _refusals(old: Pool, new: Pool) -> Iterator[str]:
    sku, is_windows = new.os_sku.lower(), same(new.os_type, "Windows")
    if sku and sku.startswith("windows") != is_windows:
        yield f"it is a {new.os_type} pool"
    elif is_windows and old.name == new.name:
        yield "Windows changes only with a new pool, as the strategy blue-green makes one"
    if (sku, new.enable_fips) in {("ubuntu2404", True), ("windows2025", False)}:
        yield f"that {'has no FIPS image' if new.enable_fips else 'needs FIPS, which the pool has off'}"
    security = new.security_profile
    if sku == "azurecontainerlinux" and not (security.enable_secure_boot and security.enable_vtpm):
        yield "that needs Secure Boot and a vTPM, which the pool has off"
    if sku == "ubuntu2204" and node_images.is_confidential(new):
        yield "that has no image for confidential sizes"
