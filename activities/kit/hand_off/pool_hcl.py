"""An agent pool's properties as the arguments of azurerm 4.x. One that is left out would have it replace the pool."""

from typing import Any

from activities.kit.hand_off.hcl import block, comment, literal, literals, resource_id
from shared.arm.client import Json

_ARGUMENTS = {
    "vmSize": "vm_size",
    "mode": "mode",
    "orchestratorVersion": "orchestrator_version",
    "enableAutoScaling": "auto_scaling_enabled",
    "minCount": "min_count",
    "maxCount": "max_count",
    "maxPods": "max_pods",
    "availabilityZones": "zones",
    "osType": "os_type",
    "osSKU": "os_sku",
    "osDiskSizeGB": "os_disk_size_gb",
    "osDiskType": "os_disk_type",
    "kubeletDiskType": "kubelet_disk_type",
    "workloadRuntime": "workload_runtime",
    "scaleDownMode": "scale_down_mode",
    "scaleSetPriority": "priority",
    "scaleSetEvictionPolicy": "eviction_policy",
    "spotMaxPrice": "spot_max_price",
    "enableFIPS": "fips_enabled",
    "enableEncryptionAtHost": "host_encryption_enabled",
    "enableUltraSSD": "ultra_ssd_enabled",
    "enableNodePublicIP": "node_public_ip_enabled",
    "gpuInstanceProfile": "gpu_instance",
    "vnetSubnetID": "vnet_subnet_id",
    "podSubnetID": "pod_subnet_id",
    "nodePublicIPPrefixID": "node_public_ip_prefix_id",
    "proximityPlacementGroupID": "proximity_placement_group_id",
    "hostGroupID": "host_group_id",
    "capacityReservationGroupID": "capacity_reservation_group_id",
    "nodeLabels": "node_labels",
    "nodeTaints": "node_taints",
    "tags": "tags",
}
_UPGRADE_SETTINGS = {
    "maxSurge": "max_surge",
    "maxUnavailable": "max_unavailable",
    "drainTimeoutInMinutes": "drain_timeout_in_minutes",
    "nodeSoakDurationInMinutes": "node_soak_duration_in_minutes",
    "undrainableNodeBehavior": "undrainable_node_behavior",
}
_TO_COPY = {
    "kubeletConfig": "kubelet_config",
    "linuxOSConfig": "linux_os_config",
    "networkProfile": "node_network_profile",
    "windowsProfile": "windows_profile",
}
_NOT_OF_THE_DEFAULT_POOL = {"mode", "os_type", "priority", "eviction_policy", "spot_max_price", "node_taints"}
_SPOT = "kubernetes.azure.com/scalesetpriority"


def pool(header: str, name: str, cluster_id: str, properties: Json) -> str:
    if properties.get("scaleSetPriority") == "Spot":
        # AKS adds these by itself, and azurerm would take them off.
        taints = dict.fromkeys([*properties.get("nodeTaints", []), f"{_SPOT}=spot:NoSchedule"])
        labels = properties.get("nodeLabels", {}) | {_SPOT: "spot"}
        properties = properties | {"nodeTaints": list(taints), "nodeLabels": labels}
    given = literals(name=name, kubernetes_cluster_id=cluster_id) | arguments(properties)
    return block(header, given, *_blocks(properties))


def default_pool(name: str, properties: Json) -> str:
    given = {key: value for key, value in arguments(properties).items() if key not in _NOT_OF_THE_DEFAULT_POOL}
    if "CriticalAddonsOnly=true:NoSchedule" in properties.get("nodeTaints", []):
        given |= literals(only_critical_addons_enabled=True)
    return block("default_node_pool", literals(name=name) | given, *_blocks(properties))


def arguments(properties: Json) -> dict[str, str]:
    return _named(properties, _ARGUMENTS) | _named(properties.get("gpuProfile") or {}, {"driver": "gpu_driver"})


def _blocks(properties: Json) -> list[str]:
    upgrade = _named(properties.get("upgradeSettings") or {}, _UPGRADE_SETTINGS)
    # Azure shows both, with one of them 0, and azurerm takes only one.
    if upgrade.get("max_unavailable", '"0"') in {'"0"', '"0%"'}:
        upgrade.pop("max_unavailable", None)
    else:
        upgrade.pop("max_surge", None)
    copied = [name for key, name in _TO_COPY.items() if any((properties.get(key) or {}).values())]
    remarks = [comment(f"Copy the block {name} that this pool, or the one before it, had.").strip() for name in copied]
    if not properties.get("enableAutoScaling"):
        remarks.append("# Without node_count, the pool keeps the size that it has. Add that to have Terraform hold it.")
    return [block("upgrade_settings", upgrade) if upgrade else "", *remarks]


def _named(properties: Json, names: dict[str, str]) -> dict[str, str]:
    given: dict[str, Any] = {key.lower(): value for key, value in properties.items()}
    return {
        name: literal(resource_id(value) if name.endswith("_id") else value)
        for key, name in names.items()
        if (value := given.get(key.lower())) is not False and value not in (None, "", [], {})
    }
