"""A made-up fleet of clusters of several ages, each described at the length at which Azure describes one."""

from aks_cutover.simulator.wire import Json
from aks_cutover.simulator.world_file import WorldFile, parse_world
from benchmarks.fleet_world import TEAMS, guid

_VERSIONS = ["1.35.2", "1.36.1", "1.35.2", "1.34.3", "1.36.1", "1.35.2", "1.33.5", "1.36.1", "1.34.3"]
_SIZES = ["Standard_D4ds_v5", "Standard_D8ds_v5", "Standard_DS2_v2", "Standard_E8ds_v5", "Standard_D4ds_v6"]
_REGIONS = ["westeurope", "eastus2", "northeurope"]


def ageing_fleet(clusters: int, in_each_subscription: int) -> WorldFile:
    """The caller has Reader, and nothing else."""
    arm = [_cluster(number, guid(f"subscription {number // in_each_subscription}")) for number in range(clusters)]
    return parse_world({"version": 1, "arm": arm, "simulation": {"rights": [{"scope": "/", "actions": ["*/read"]}]}})


def has_kubenet(number: int) -> bool:
    return number % 4 == 0


def _cluster(number: int, subscription: str) -> Json:
    team, stage = TEAMS[number % len(TEAMS)], ("dev", "test", "prod")[number // 7 % 3]
    name, version = f"{team}-{stage}-{number}", _VERSIONS[number % len(_VERSIONS)]
    group = f"/subscriptions/{subscription}/resourceGroups/{name}"
    nodes = f"{group}-nodes/providers"
    identity = {"clientId": guid(f"client {number}"), "objectId": guid(f"object {number}")}
    identity["resourceId"] = f"{nodes}/Microsoft.ManagedIdentity/userAssignedIdentities/{name}-agentpool"
    pools = [
        _pool(pool, version, _SIZES[(number + index) % len(_SIZES) if index else 0], group)
        for index, pool in enumerate(["system", "apps", "batch"])
    ]
    network = {
        "networkPlugin": "azure",
        "networkPluginMode": "overlay",
        **({"networkPlugin": "kubenet", "networkPluginMode": None} if has_kubenet(number) else {}),
        **({"networkPolicy": "azure"} if number % 10 == 1 else {}),
        "podCidr": "10.244.0.0/16",
        "serviceCidr": "10.0.0.0/16",
        "dnsServiceIP": "10.0.0.10",
        "loadBalancerSku": "standard",
        "outboundType": "loadBalancer",
        "ipFamilies": ["IPv4"],
        "loadBalancerProfile": {"effectiveOutboundIPs": [{"id": f"{nodes}/Microsoft.Network/publicIPAddresses/out"}]},
    }
    properties = {
        "provisioningState": "Succeeded",
        "powerState": {"code": "Running"},
        "supportPlan": "KubernetesOfficial",
        "kubernetesVersion": version,
        "currentKubernetesVersion": version,
        "enableRBAC": True,
        "dnsPrefix": name,
        "fqdn": f"{name}.aks.example",
        "nodeResourceGroup": f"{name}-nodes",
        "agentPoolProfiles": pools,
        "networkProfile": network,
        "aadProfile": {"managed": True, "enableAzureRBAC": True, "tenantID": guid("tenant")},
        "identityProfile": {"kubeletidentity": identity},
        "addonProfiles": {
            "azurepolicy": {"enabled": True, "identity": identity},
            "openServiceMesh": {"enabled": number % 25 == 3},
        },
        "ingressProfile": {"webAppRouting": {"enabled": number % 11 == 2}},
        "storageProfile": {driver: {"enabled": True} for driver in ("diskCSIDriver", "fileCSIDriver")},
    }
    return {
        "id": f"{group}/providers/Microsoft.ContainerService/managedClusters/{name}",
        "name": name,
        "location": _REGIONS[number % len(_REGIONS)],
        "tags": {"team": team, "env": stage},
        "identity": {"type": "SystemAssigned", "principalId": guid(f"principal {number}")},
        "properties": properties,
    }


def _pool(name: str, version: str, size: str, group: str) -> Json:
    image = f"AKSUbuntu-{'2404' if version >= '1.35' else '2204'}gen2containerd-202605.14.0"
    return {
        "name": name,
        "count": 3,
        "vmSize": size,
        "type": "VirtualMachineScaleSets",
        "maxPods": 110,
        "mode": "System" if name == "system" else "User",
        "provisioningState": "Succeeded",
        "orchestratorVersion": version,
        "currentOrchestratorVersion": version,
        "nodeImageVersion": image,
        "osType": "Linux",
        "osSKU": "Ubuntu",
        "osDiskType": "Managed",
        "osDiskSizeGB": 128,
        "enableFIPS": False,
        "powerState": {"code": "Running"},
        "upgradeSettings": {"maxSurge": "10%"},
        "enableAutoScaling": False,
        "vnetSubnetID": f"{group}/providers/Microsoft.Network/virtualNetworks/vnet/subnets/nodes",
    }
