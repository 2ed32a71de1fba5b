"""Worlds whose cluster refers to as much as it can, so that a run needs every right of its role."""

from activities.kit.steps.grants import CONTRIBUTOR
from tests.support import edits
from tests.support.agic_world import GATEWAY
from tests.support.manifests import guard, volume
from tests.support.worlds import (
    GROUP,
    MANAGEMENT,
    NETWORK,
    NODE_GROUP,
    OLD_PRINCIPAL,
    SUBSCRIPTION,
    Shop,
)

WORKSPACE = f"{GROUP}/providers/Microsoft.OperationalInsights/workspaces/logs"
VAULT = f"{GROUP}/providers/Microsoft.KeyVault/vaults/keys"
DISKS = f"{SUBSCRIPTION}/resourceGroups/shop-keys/providers/Microsoft.Compute/diskEncryptionSets/shop-disks"


def disk_key(vault=VAULT):
    key = {"keyUrl": "https://keys.vault.example/keys/disk/1", "sourceVault": vault and {"id": vault}}
    return lambda shop: next(body for body in shop.arm if body["id"] == DISKS).update(properties={"activeKey": key})


def vault_key(name, keyUriWithVersion=None, **attributes):
    def edit(shop):
        shop.arm[:] = [body for body in shop.arm if body["id"] != VAULT]
        shop.resource(VAULT, provisioningState="Succeeded")
        shop.resource(f"{VAULT}/keys/{name}", attributes=attributes, keyUriWithVersion=keyUriWithVersion)

    return edit


def outbound_rule(**settings):
    usual = {"allocatedOutboundPorts": 0, "idleTimeoutInMinutes": 30, "frontendIPConfigurations": [{"id": "a"}]}
    rules = [{"name": "aksOutboundRule", "properties": usual | settings}]
    return edits.add(
        "resource", f"{NODE_GROUP}/providers/Microsoft.Network/loadBalancers/kubernetes", outboundRules=rules
    )


def deny_policy(condition, scope=SUBSCRIPTION, values=None, initiative=None, mode="Indexed", **assignment):
    """`initiative` is the effect that one passes to the definition."""

    def edit(shop):
        provider = f"{scope if scope.startswith('/providers') else SUBSCRIPTION}/providers/Microsoft.Authorization"
        rule = {"if": condition, "then": {"effect": "[parameters('effect')]"}}
        usual = {"effect": {"defaultValue": "Deny"}}
        assigned = shop.resource(f"{provider}/policyDefinitions/rule", mode=mode, parameters=usual, policyRule=rule)
        if initiative:
            member = {"policyDefinitionId": assigned["id"], "parameters": {"effect": {"value": "[parameters('e')]"}}}
            passed = {"e": {"defaultValue": initiative}}
            assigned = shop.resource(
                f"{provider}/policySetDefinitions/all", parameters=passed, policyDefinitions=[member]
            )
        given = {name: {"value": value} for name, value in (values or {}).items()}
        name = f"{scope}/providers/Microsoft.Authorization/policyAssignments/house-rule"
        shop.resource(name, policyDefinitionId=assigned["id"], parameters=given, **assignment)

    return edit


def with_all_that_nodes_need(shop):
    """All of it in good order, so that each is read to its end."""
    disk_key()(shop)
    vault_key("disk", "https://keys.vault.example/keys/disk/2")(shop)
    shop.resource(f"{VAULT}/keys/disk/versions/1", attributes={"enabled": True})
    outbound_rule()(shop)
    deny_policy({"field": "location", "notIn": ["eastus"]}, initiative="Deny")(shop)
    assignment = shop.arm[-1]["id"]
    shop.resource(f"{SUBSCRIPTION}/providers/Microsoft.Authorization/policyExemptions/a", policyAssignmentId=assignment)
    shop.properties["identityProfile"]["kubeletidentity"]["resourceId"] = shop.identity("own-kubelet")["id"]
    registry = shop.resource(f"{GROUP}/providers/Microsoft.ContainerRegistry/registries/images")
    shop.properties["bootstrapProfile"] = {"containerRegistryId": registry["id"]}
    shop.access["privateDNSZone"] = shop.resource(f"{NETWORK}/privateDnsZones/own.example")["id"]
    guard(["ingresses"], ["networking.k8s.io"], on=())(shop)
    volume("spare", node="elsewhere", on=(), hostPath={"path": "/mnt/spare"})(shop)
    claim = next(found for found in reversed(shop.objects) if found["kind"] == "PersistentVolumeClaim")
    claim["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "name": "spare-0", "uid": "1"}]
    return shop


def with_links(shop):
    """The cluster's body mentions everything that Azure checks a writer's rights on."""
    address = shop.resource(f"{NETWORK}/publicIPAddresses/out", ipAddress="203.0.113.41")
    prefix = shop.resource(f"{NETWORK}/publicIPPrefixes/out", ipPrefix="203.0.113.48/30")
    shop.network["loadBalancerProfile"] |= {
        "outboundIPs": {"publicIPs": [{"id": address["id"]}]},
        "outboundIPPrefixes": {"publicIPPrefixes": [{"id": prefix["id"]}]},
    }
    shop.pools[1]["proximityPlacementGroupID"] = f"{GROUP}/providers/Microsoft.Compute/proximityPlacementGroups/near"
    shop.properties["addonProfiles"] = {
        "omsagent": {"enabled": True, "config": {"logAnalyticsWorkspaceResourceID": shop.resource(WORKSPACE)["id"]}}
    }
    return with_all_that_nodes_need(shop)


def behind_a_gateway(shop):
    addon = {"enabled": True, "config": {"applicationGatewayId": shop.resource(GATEWAY)["id"]}}
    shop.properties["addonProfiles"]["ingressApplicationGateway"] = addon
    return shop


def attached(shop):
    """What a subnet can have on it."""
    prefix = shop.resource(f"{NETWORK}/publicIPPrefixes/nat", ipPrefix="203.0.113.52/30")
    return {
        "natGateway": {
            "id": shop.resource(f"{NETWORK}/natGateways/out", publicIpPrefixes=[{"id": prefix["id"]}])["id"]
        },
        "networkSecurityGroup": {"id": shop.resource(f"{NETWORK}/networkSecurityGroups/open", securityRules=[])["id"]},
        "routeTable": {"id": shop.resource(f"{NETWORK}/routeTables/plain", routes=[])["id"]},
    }


def with_all_that_is_read(shop):
    shop.node_subnet |= attached(shop)
    shop.properties["oidcIssuerProfile"] = {"enabled": True}
    shop.properties["autoUpgradeProfile"] = {"upgradeChannel": "patch"}
    edits.workspace(shop)
    pinned = {"policyTypes": ["Egress"], "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}]}]}
    shop.manifest("networking.k8s.io/v1", "NetworkPolicy", "shop/out", spec=pinned)
    return shop


def quick(shop):
    shop.simulation["seconds"] = {"convert": 20, "update": 10, "stop": 10, "start": 10, "workloads": 5}
    return shop


def private_with_keys():
    """A new identity for this cluster needs every role that a migration grants."""
    shop = quick(Shop())
    edits.private(shop)
    edits.kms(keyVaultNetworkAccess="Private", keyVaultResourceId=shop.resource(VAULT)["id"])(shop)
    shop.access["privateDNSZone"] = shop.resource(f"{NETWORK}/privateDnsZones/private.example")["id"]
    shop.properties["identityProfile"]["kubeletidentity"]["resourceId"] = shop.identity("kubelet")["id"]
    shop.grant(OLD_PRINCIPAL, NODE_GROUP, CONTRIBUTOR)
    return shop


def under_appbox():
    shop = Shop().lean()
    shop.under_appbox()
    management = next(body for body in shop.arm if body["id"] == MANAGEMENT)
    management["properties"]["aadProfile"] = shop.properties["aadProfile"]
    return shop
