"""A made-up fleet. Each cluster has a group, a VNet and an NSG of its own, and the caller may only read."""

import uuid

from aks_cutover.simulator.wire import Json
from aks_cutover.simulator.world_file import WorldFile, parse_world

_READER = ["*/read", "Microsoft.ContainerService/managedClusters/listClusterUserCredential/action"]
_NETWORK_CONTRIBUTOR = "/providers/Microsoft.Authorization/roleDefinitions/4d97b98b-1d4f-4787-a291-c67834d212e7"
_REGIONS = ["westeurope", "eastus2"]
TEAMS = ["checkout", "data", "identity", "logistics", "payments", "platform", "search"]
_APPS, _REPLICAS = 10, 3
# A number whose cluster has neither a stuck budget nor a wildcard webhook.
_UNTROUBLED = 1


def fleet(clusters: int, in_each_subscription: int, *, to_migrate: bool = False) -> WorldFile:
    """To migrate, nothing blocks the clusters, they are tagged for three waves, and the caller may change them."""
    arm: list[Json] = []
    kubernetes = {}
    for number in range(clusters):
        subscription = guid(f"subscription {number // in_each_subscription}")
        cluster, *others = _resources(f"/subscriptions/{subscription}/resourceGroups/team-{number}", number)
        if to_migrate:
            cluster["tags"] = {"ring": "canary" if number % 50 == 0 else "early" if number % 5 == 0 else "rest"}
            del cluster["properties"]["autoUpgradeProfile"]
        arm += [cluster, *others]
        kubernetes[cluster["id"]] = _manifests(_UNTROUBLED if to_migrate else number)
    simulation = {} if to_migrate else {"rights": [{"scope": "/", "actions": _READER}]}
    return parse_world({"version": 1, "arm": arm, "kubernetes": kubernetes, "simulation": simulation})


def has_stuck_budget(number: int) -> bool:
    return number % 5 == 0


def has_wildcard_webhook(number: int) -> bool:
    return number % 8 == 0


def _resources(group: str, number: int) -> list[Json]:
    """All have an upgrade channel, half have workload identity, and a quarter are private."""
    network = f"{group}/providers/Microsoft.Network"
    vnet, nsg = f"{network}/virtualNetworks/vnet", f"{network}/networkSecurityGroups/nodes"
    address, subnet = f"{network}/publicIPAddresses/outbound", f"{vnet}/subnets/nodes"
    principal = guid(f"principal {number}")
    pool = {"count": 3, "vmSize": "Standard_D4ds_v5", "vnetSubnetID": subnet}
    access = {"enablePrivateCluster": True} if number % 4 == 0 else {"authorizedIPRanges": ["198.51.100.0/24"]}
    cluster = {
        "id": f"{group}/providers/Microsoft.ContainerService/managedClusters/aks-{number}",
        "location": _REGIONS[number % len(_REGIONS)],
        "tags": {"cutover-managed-by": "none", "team": TEAMS[number % len(TEAMS)]},
        "identity": {"type": "SystemAssigned", "principalId": principal},
        "properties": {
            "nodeResourceGroup": f"team-{number}-nodes",
            "aadProfile": {"managed": True},
            "agentPoolProfiles": [{"name": "system", "mode": "System", **pool}, {"name": "apps", **pool}],
            "apiServerAccessProfile": access,
            "autoUpgradeProfile": {"nodeOSUpgradeChannel": "NodeImage"},
            "oidcIssuerProfile": {"enabled": number % 2 == 0},
            "networkProfile": {
                "networkPlugin": "azure",
                "networkPluginMode": "overlay",
                "loadBalancerProfile": {"effectiveOutboundIPs": [{"id": address}]},
            },
        },
    }
    nodes = {"id": subnet, "properties": {"addressPrefix": "10.20.0.0/22", "networkSecurityGroup": {"id": nsg}}}
    no_ssh = {"priority": 100, "direction": "Outbound", "access": "Deny", "destinationPortRange": "22"}
    return [
        cluster,
        {"id": vnet, "properties": {"addressSpace": {"addressPrefixes": ["10.20.0.0/16"]}, "subnets": [nodes]}},
        {"id": nsg, "properties": {"securityRules": [{"name": "no-ssh", "properties": no_ssh}]}},
        {"id": address, "properties": {"ipAddress": "203.0.113.40"}},
        {
            "id": f"{subnet}/providers/Microsoft.Authorization/roleAssignments/{principal}",
            "properties": {"principalId": principal, "roleDefinitionId": _NETWORK_CONTRIBUTOR},
        },
    ]


def _manifests(number: int) -> list[Json]:
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": f"app-{app}-{replica}",
                "labels": {"app": f"app-{app}"},
                "ownerReferences": [{"kind": "ReplicaSet", "name": f"app-{app}"}],
            },
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }
        for app in range(_APPS)
        for replica in range(_REPLICAS)
    ]
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "app-0"},
        "spec": {"maxUnavailable": 0 if has_stuck_budget(number) else 1, "selector": {"matchLabels": {"app": "app-0"}}},
    }
    rule = {"apiGroups": ["*"], "resources": ["*" if has_wildcard_webhook(number) else "pods"]}
    webhook = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "policy"},
        "webhooks": [{"name": "policy.example.com", "rules": [rule]}],
    }
    return [*pods, budget, webhook]


def guid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))
