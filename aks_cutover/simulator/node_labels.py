"""The labels that AKS gives every node of a pool. Documented, in its list of reserved and deprecated labels."""

import re

from aks_cutover.simulator.wire import Json, at

POOL_LABEL = "kubernetes.azure.com/agentpool"
HOSTNAME = "kubernetes.io/hostname"
# A guess: AKS, the kubelet, storage drivers and feature discovery put theirs on a new node again.
_AUTOMATIC = re.compile(
    r"(agentpool|storageprofile|storagetier|accelerator)$|topology\.|nvidia\.com/|(?!node-role\.)[^/]*"
    r"(kubernetes\.azure\.com|kubernetes\.io)/"
)


def is_automatic(key: str) -> bool:
    return bool(_AUTOMATIC.match(key))


def of_pool(cluster: Json, pool: Json) -> dict[str, str]:
    size, region = pool.get("vmSize") or "", cluster.get("location")
    system = str(pool.get("osType") or "Linux").lower()
    sku = pool.get("osSKU") or ("Ubuntu" if system == "linux" else "Windows2022")
    # A `p` among a size's features stands for an Arm processor.
    arch = "arm64" if re.match(r"(?i)[a-z]+_[a-z]+[-\d]+[a-z]*p", size) else "amd64"
    subnet = (pool.get("vnetSubnetID") or "").split("/")
    disk = str(pool.get("osDiskType") or "Managed").lower()
    own = {
        "cluster": at(cluster, "properties", "nodeResourceGroup"),
        "fips_enabled": "true" if pool.get("enableFIPS") else None,
        "mode": str(pool.get("mode") or "User").lower(),
        "network-name": subnet[-3] if len(subnet) > 2 else None,
        "network-subnet": subnet[-1],
        "node-image-version": pool.get("nodeImageVersion"),
        "nodepool-type": pool.get("type"),
        "os-sku": sku.rstrip("0123456789") if system == "linux" else sku,
        "os-sku-requested": sku,
        "priority": str(pool.get("scaleSetPriority") or "Regular").lower(),
        "role": "agent",
        "storageprofile": disk,
    }
    labels = {f"kubernetes.azure.com/{name}": value for name, value in own.items()} | {
        POOL_LABEL: pool["name"],
        "agentpool": pool["name"],
        "kubernetes.io/arch": arch,
        "kubernetes.io/os": system,
        "node.kubernetes.io/instance-type": size,
        "topology.kubernetes.io/region": region,
        "beta.kubernetes.io/arch": arch,
        "beta.kubernetes.io/instance-type": size,
        "beta.kubernetes.io/os": system,
        "failure-domain.beta.kubernetes.io/region": region,
    }
    return {key: _as_label(value) for key, value in labels.items() if value} | (pool.get("nodeLabels") or {})


def of_zones(cluster: Json, pool: Json) -> list[dict[str, str]]:
    """The pool's labels, once for each of its zones."""
    labels = of_pool(cluster, pool)
    return [
        {
            "topology.kubernetes.io/zone": zone or "0",
            "failure-domain.beta.kubernetes.io/zone": zone or "0",
            "topology.disk.csi.azure.com/zone": zone,
        }
        | labels
        for zone in [f"{cluster.get('location')}-{number}" for number in pool.get("availabilityZones") or []] or [""]
    ]


def _as_label(value: str) -> str:
    """A resource's name can be longer than a label's value, and hold other characters."""
    return re.sub(r"[^\w.-]", "", value, flags=re.ASCII)[:63].strip("._-")
