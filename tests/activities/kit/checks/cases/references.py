"""What the cluster refers to, Azure Policy, and what somebody has edited in the node resource group."""

from shared.models.resource_id import CLUSTERS, SUBNETS
from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, kms, may_not, network, private, properties, right, without
from tests.support.linked_worlds import DISKS, VAULT, WORKSPACE, deny_policy, disk_key, outbound_rule, vault_key
from tests.support.manifests import all_of
from tests.support.worlds import CLUSTER, GROUP, IDENTITIES, NETWORK, NETWORK_GROUP, NODE_GROUP, SUBSCRIPTION

table = Table()
CENTRAL = WORKSPACE.replace(SUBSCRIPTION, "/subscriptions/22222222-0000-4000-8000-000000000000")
KEYS = ["Microsoft.OperationalInsights/workspaces/read", "Microsoft.OperationalInsights/workspaces/sharedkeys/read"]


def monitored(workspace=WORKSPACE, enabled=True):
    return properties(
        addonProfiles={"omsagent": {"enabled": enabled, "config": {"logAnalyticsWorkspaceResourceID": workspace}}}
    )


def defended(workspace=WORKSPACE):
    defender = {"logAnalyticsWorkspaceResourceId": workspace, "securityMonitoring": {"enabled": True}}
    return properties(securityProfile={"defender": defender})


OWN_ADDRESS = network(loadBalancerProfile={"outboundIPs": {"publicIPs": [{"id": f"{NETWORK}/publicIPAddresses/out"}]}})
table.about("reference-gone")
table.blocks("the monitoring add-on's workspace", monitored(), says="workspace logs It does not exist")
table.blocks("Defender's", defended(), says="Defender needs it")
table.blocks("an outbound address", OWN_ADDRESS, says="outbound address out")
table.blocks("the disk encryption set", without(DISKS), says="disk encryption set shop-disks")
table.blocks(
    "a private zone",
    private,
    lambda shop: shop.access.update(privateDNSZone=f"{NETWORK}/privateDnsZones/a"),
    says="zone a",
)
table.blocks(
    "the kubelet's identity",
    properties(identityProfile={"kubeletidentity": {"resourceId": f"{IDENTITIES}/k"}}),
    says="identity k",
)
table.doubts(
    "it may not be read", monitored(), may_not("*/workspaces/read"), says="workspace logs Could not be checked"
)
table.blocks("the control plane's", add("user_assigned"), without("/own"), says="identity own")
table.passes("it exists", monitored(), add("resource", WORKSPACE))
table.passes("the add-on is off", monitored(enabled=False))

table.about("missing-permission")
table.blocks(
    "Defender's workspace", defended(CENTRAL), add("resource", CENTRAL), right(SUBSCRIPTION, "*"), says="sharedKeys"
)
table.passes(
    "only a workspace's keys",
    monitored(CENTRAL),
    add("resource", CENTRAL),
    right(SUBSCRIPTION, "*"),
    right(CENTRAL, *KEYS),
)

table.about("resource-lock")
table.blocks(
    "on a workspace",
    defended(CENTRAL),
    add("resource", CENTRAL),
    add("lock", CENTRAL, "ReadOnly"),
    says="keys of workspace",
)
table.passes("against its deletion", defended(CENTRAL), add("resource", CENTRAL), add("lock", CENTRAL))

# The run begins at 1,894,017,600.
OLD_VERSION = all_of(
    vault_key("disk", keyUriWithVersion="https://keys.vault.example/keys/disk/2"),
    add("resource", f"{VAULT}/keys/disk/versions/1", attributes={"enabled": False}),
)
table.about("key-unusable")
table.blocks(
    "expired", disk_key(), vault_key("disk", exp=1_700_000_000), says="key disk It is valid only until 2023-11-14"
)
table.blocks("it expires during the run", disk_key(), vault_key("disk", exp=1_894_018_200), says="2030-01-07 12:10")
table.blocks("the version in use is disabled", disk_key(), OLD_VERSION, says="is disabled")
table.blocks("deleted", disk_key(), vault_key("other"), says="Vault keys does not have it")
table.blocks("with its vault", disk_key(), says="Its vault keys does not exist")
table.blocks(
    "the Secrets', by its vault's name",
    kms(keyId="https://keys.vault.example/keys/etcd/1"),
    vault_key("etcd", enabled=False),
    says="no Secret",
)
table.warns("its vault is elsewhere", disk_key(vault=None), says="No vault of the cluster's subscription")
table.doubts("it may not be read", disk_key(), vault_key("disk"), may_not("*/keys/*read"), says="key disk")
table.passes("valid for years", disk_key(), vault_key("disk", exp=4_000_000_000))

table.about("outbound-rule-edited")
table.blocks("its ports", outbound_rule(allocatedOutboundPorts=8000), says="aksOutboundRule It differs")
table.blocks("its timeout", outbound_rule(idleTimeoutInMinutes=100), says="100 minutes, not 30")
table.blocks(
    "another address", outbound_rule(frontendIPConfigurations=[{"id": "a"}, {"id": "b"}]), says="2 addresses, not 1"
)
table.passes("as AKS made it", outbound_rule())
table.passes(
    "as the profile has it",
    outbound_rule(allocatedOutboundPorts=1024),
    lambda shop: shop.network["loadBalancerProfile"].update(allocatedOutboundPorts=1024),
)

SCALE_SET = {"field": "type", "equals": "Microsoft.Compute/virtualMachineScaleSets"}
NO_OWNER = {"allOf": [SCALE_SET, {"field": "tags['owner']", "exists": False}]}
NO_SUCH_TAG = {"field": "[concat('tags[', parameters('tagName'), ']')]", "exists": "false"}
SIZES = {"allOf": [SCALE_SET, {"not": {"field": f"{SCALE_SET['equals']}/sku.name", "in": "[parameters('sizes')]"}}]}
ABOVE = "/providers/Microsoft.Management/managementGroups/all"
ASSIGNMENT = f"{SUBSCRIPTION}/providers/Microsoft.Authorization/policyAssignments/house-rule"


def exemption(**more):
    name = f"{NODE_GROUP}/providers/Microsoft.Authorization/policyExemptions/aks"
    return add("resource", name, policyAssignmentId=ASSIGNMENT, **more)


table.about("policy-denies")
table.blocks(
    "scale sets need a tag",
    deny_policy(NO_OWNER),
    says="house-rule It denies what AKS has to write: 'rule' on the scale set of system",
)
table.blocks(
    "everything does, from above", deny_policy(NO_SUCH_TAG, ABOVE, {"tagName": "owner"}), says="on the cluster"
)
table.blocks(
    "one pool's size",
    deny_policy(SIZES, values={"sizes": ["Standard_D4ds_v5"]}),
    says="write: 'rule' on the scale set of apps.",
)
table.blocks("in an initiative", deny_policy(NO_OWNER, initiative="Deny"), says="house-rule")
table.blocks(
    "an exemption that has ended", deny_policy(NO_OWNER), exemption(expiresOn="2029-01-01T00:00:00Z"), says="house-rule"
)
table.blocks(
    "types that are not allowed",
    deny_policy(
        {"allOf": [{"field": "type", "in": "[parameters('types')]"}, {"value": "[field('type')]", "exists": True}]},
        values={"types": [SCALE_SET["equals"]]},
    ),
    says="scale set",
)
table.blocks("a tag's form", deny_policy({"field": "tags.team", "notMatch": "??-####"}), says="on the cluster")
table.blocks(
    "an override of the version",
    deny_policy(NO_OWNER, overrides=[{"kind": "definitionVersion", "value": "1.*"}]),
    says="house-rule",
)
table.blocks(
    "a list of types without subnets",
    deny_policy({"field": "type", "notIn": [CLUSTERS, SCALE_SET["equals"]]}, mode="All"),
    says="on shop-vnet-apiserver",
)
table.warns(
    "a subnet that the run makes",
    deny_policy({"allOf": [{"field": "type", "equals": SUBNETS}, {"field": "a/b", "exists": False}]}, mode="All"),
    says="on shop-vnet-apiserver",
)
table.warns(
    "a field that is not known", deny_policy({"allOf": [SCALE_SET, {"field": "a/b", "equals": 1}]}), says="may deny"
)
table.doubts(
    "its definition may not be read", deny_policy(NO_OWNER), may_not("*/policyDefinitions/read"), says="house-rule"
)
table.blocks("identities", deny_policy({"field": "type", "like": "*/userAssignedIdentities"}), says="shop-prod-cp-mi")
table.blocks(
    "a tag even on subnets",
    deny_policy(NO_SUCH_TAG, values={"tagName": "Team"}, mode="All"),
    says="shop-vnet-apiserver",
)
table.blocks(
    "on the VNet's group",
    deny_policy({"field": "type", "like": "*/subnets"}, NETWORK_GROUP, mode="All"),
    says="apiserver",
)
table.blocks(
    "on all of its group but the cluster",
    deny_policy({"field": "type", "like": "*/userAssignedIdentities"}, GROUP, notScopes=[CLUSTER]),
    says="cp-mi",
)
table.passes("a rule with no mode is indexed", deny_policy(NO_SUCH_TAG, values={"tagName": "Team"}, mode=None))
table.passes("an indexed rule is not about subnets", deny_policy({"field": "type", "like": "*/subnets"}))
table.passes("the cluster has the tag", deny_policy(NO_SUCH_TAG, values={"tagName": "Team"}))
table.passes(
    "the pools have it", deny_policy(NO_OWNER), lambda shop: [each.update(tags={"owner": "a"}) for each in shop.pools]
)
table.passes("it only audits", deny_policy(NO_OWNER, initiative="Audit"))
table.passes("an override says so", deny_policy(NO_OWNER, overrides=[{"kind": "policyEffect", "value": "Audit"}]))
table.passes("it is not enforced", deny_policy(NO_OWNER, enforcementMode="DoNotEnforce"))
table.passes("the node group is left out", deny_policy(NO_OWNER, notScopes=[NODE_GROUP]))
table.passes("or exempt", deny_policy(NO_OWNER), exemption())
table.passes("on the cluster's group alone", deny_policy(NO_OWNER, GROUP))
table.passes(
    "about storage",
    deny_policy({"allOf": [{"field": "type", "like": "Microsoft.Storage/*"}, {"field": "a/b", "equals": 1}]}),
)
table.passes(
    "about a cluster's pods", deny_policy({"field": "type", "like": "*Clusters"}, mode="Microsoft.Kubernetes.Data")
)
