"""The labels that a pool's next nodes will have: not those that somebody set with kubectl."""

import re
import string

from shared.arm import node_images
from shared.arm.cluster import Pool
from shared.arm.quota import Size
from shared.kube.placement import HOSTNAME, POOL_LABELS, Labels

# What the kubelet, AKS, a storage driver or a hardware agent puts on every node by itself.
_AUTOMATIC = re.compile(
    r"(beta|feature\.node|failure-domain\.beta|topology)\.kubernetes\.io/|kubernetes\.azure\.com/|nvidia\.com/"
    r"|topology\.[\w.]*csi\.|(storageprofile|storagetier|accelerator)="
    r"|kubernetes\.io/(os=|arch=|role=agent$)|node\.kubernetes\.io/(instance-type|windows-build)="
    r"|node-role\.kubernetes\.io/agent="
)
_AKS = "kubernetes.azure.com/"
_OF_GPUS = re.compile(r"nvidia\.com/|(kubernetes\.azure\.com/)?accelerator$")
_OF_AN_IMAGE = (f"{_AKS}os-sku-effective", f"{_AKS}node-image-version", "node.kubernetes.io/windows-build")


def new_labels(pool: Pool, old: Labels) -> dict[str, str]:
    """Of the pool's node that takes the place of an old one."""
    kept = {key: value for key, value in old.items() if _AUTOMATIC.match(f"{key}={value}")}
    usual = {"kubernetes.io/os": pool.os_type.lower(), "kubernetes.azure.com/mode": pool.mode.lower()}
    return usual | kept | pool.node_labels | dict.fromkeys(POOL_LABELS, pool.name) | {HOSTNAME: "a new name"}


def relabelled(old: Pool, new: Pool, size: Size | None, labels: Labels, control_plane: str) -> dict[str, str]:
    """The same where the new node has another version, operating system or, with `size`, size."""
    kept = dict(labels)
    if size:
        kept = {key: value for key, value in kept.items() if size.gpus or not _OF_GPUS.match(key)}
        kept |= {f"{owner}.kubernetes.io/instance-type": new.vm_size for owner in ("node", "beta")}
        kept |= dict.fromkeys(["kubernetes.io/arch", "beta.kubernetes.io/arch"], size.architecture)
        kept |= {f"{_AKS}sku-cpu": str(size.vcpus), f"{_AKS}sku-memory": f"{size.memory_gib:g}"}
    if new.os_sku != old.os_sku:
        # For Linux, the first names the family alone.
        family = new.os_sku if new.os_type.lower() == "windows" else new.os_sku.rstrip(string.digits)
        kept |= {f"{_AKS}os-sku": family, f"{_AKS}os-sku-requested": new.os_sku}
    if systems := node_images.changes(old, new, control_plane):
        kept |= dict.fromkeys(kept.keys() & _OF_AN_IMAGE, "another")
        kept[_OF_AN_IMAGE[0]] = re.sub(r"\.0$|Server|\W", "", systems[1].name)
    return new_labels(new, kept)
