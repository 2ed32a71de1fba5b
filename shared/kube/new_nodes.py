"""The labels that a pool's next nodes will have: not those that somebody set with kubectl."""

import re

from shared.arm.cluster import Pool
from shared.kube.placement import HOSTNAME, POOL_LABELS, Labels

# What the kubelet, AKS, a storage driver or a hardware agent puts on every node by itself.
_AUTOMATIC = re.compile(
    r"(beta|feature\.node|failure-domain\.beta|topology)\.kubernetes\.io/|kubernetes\.azure\.com/|nvidia\.com/"
    r"|topology\.[\w.]*csi\.|(storageprofile|storagetier|accelerator)="
    r"|kubernetes\.io/(os=|arch=|role=agent$)|node\.kubernetes\.io/(instance-type|windows-build)="
    r"|node-role\.kubernetes\.io/agent="
)


def new_labels(pool: Pool, old: Labels, name: str = "") -> dict[str, str]:
    """Of the node that takes the place of an old one, in the same pool or in its clone of another name."""
    kept = {key: value for key, value in old.items() if _AUTOMATIC.match(f"{key}={value}")}
    usual = {"kubernetes.io/os": pool.os_type.lower(), "kubernetes.azure.com/mode": pool.mode.lower()}
    return usual | kept | pool.node_labels | dict.fromkeys(POOL_LABELS, name or pool.name) | {HOSTNAME: "a new name"}
