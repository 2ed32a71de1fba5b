"""The cluster's own settings, and its owner."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, body, converted, network, pool, properties
from tests.support.worlds import CLUSTER, NODE_GROUP, VNET

table = Table()


def managed_network(shop):
    for profile in shop.pools:
        del profile["vnetSubnetID"]


def network_in_the_node_group(shop):
    subnet = f"{NODE_GROUP}/providers/Microsoft.Network/virtualNetworks/aks-vnet/subnets/aks-subnet"
    nodes = {"id": subnet, "properties": {"addressPrefix": "10.224.0.0/16"}}
    shop.resource(subnet.rsplit("/", 2)[0], addressSpace={"addressPrefixes": ["10.224.0.0/12"]}, subnets=[nodes])
    for profile in shop.pools:
        profile["vnetSubnetID"] = subnet


table.about("owner-not-declared")
table.blocks("no tag and no parameter", body(tags={}), says="No owner is declared")
table.blocks("a tag that names no owner", body(tags={"cutover-managed-by": "pulumi"}), says="'pulumi'")
table.blocks("the parameter contradicts the tag", managed_by="terraform", says="the tag cutover-managed-by says none")
table.passes("the parameter alone", body(tags={}), managed_by="none")
table.passes("the tag in capitals", body(tags={"Cutover-Managed-By": "None"}))
table.blocks("in a survey too", body(tags={}), survey=True, says="No owner is declared")

table.about("owner-doubtful")
table.warns("another tool", body(tags={"Managed_By": "Pulumi"}), managed_by="none", says="pulumi")
UNDECLARED = {"owner-not-declared": "Not known yet"}
table.warns("no owner is declared", body(tags={"Managed_By": "Terraform"}), waivers=UNDECLARED, says="terraform")
table.blocks("a tag names Terraform", body(tags={"Managed_By": "Terraform"}), managed_by="none", says="terraform")
table.blocks("a flag typed without quotes", body(tags={"terraform": True}), managed_by="none", says="terraform=true")
table.blocks("another key", body(tags={"Source": "terraform"}), managed_by="none", says="Source=")
table.passes("it says no", body(tags={"Terraform": "No"}), managed_by="none")
table.passes("the flag is off", body(tags={"terraform": False}), managed_by="none")
table.passes("the tool is only a team's name", body(tags={"team": "terraform"}), managed_by="none")
table.passes("the tool is declared", body(tags={"managedBy": "terraform"}), managed_by="terraform")

table.about("cluster-not-ready")
table.blocks("stopped", properties(powerState={"code": "Stopped"}), says="Start it")
table.blocks("upgrading", properties(provisioningState="Upgrading"), says="Wait")
table.blocks("an aborted operation", properties(provisioningState="Canceled"), says="reconcile")
table.blocks("a pool is scaling", pool(provisioningState="Scaling"), says="pool apps")
table.passes("a user pool is stopped", pool(powerState={"code": "Stopped"}))
table.passes("stopped, with nothing to do", converted, properties(powerState={"code": "Stopped"}))

table.about("cannot-stop")
table.blocks("node auto-provisioning", properties(nodeProvisioningProfile={"mode": "Auto"}), says="auto-provisioning")
table.blocks("the Automatic SKU", body(sku={"name": "Automatic"}), says="Automatic")
table.blocks("a managed system pool", properties(hostedSystemProfile={"enabled": True}), says="managed system pool")
table.blocks("a pool of single machines", pool(type="VirtualMachines"), says="scale sets only")
table.blocks("only a restart is owed", converted, pool(type="AvailabilitySet"), restart_owed=True, says="pool apps")
table.passes("manual provisioning, with an autoscaler", properties(nodeProvisioningProfile={"mode": "Manual"}))
table.passes("no stop is needed", converted, body(sku={"name": "Automatic"}))

table.about("too-many-nodes")
table.blocks("101 over two pools", pool(count=98), says="101 nodes")
table.passes("exactly 100", pool(count=97))
table.passes("an autoscaler that could go higher", pool(maxCount=400))
table.passes("a stopped pool does not count", pool(count=200, powerState={"code": "Stopped"}))

table.about("unsupported-region")
table.blocks("by name", body(location="qatarcentral"), says="qatarcentral")
table.blocks("by display name", body(location="Qatar Central"), says="Qatar Central")
table.passes("the neighbouring region", body(location="uaecentral"))

table.about("managed-vnet")
table.blocks("no pool names a subnet", managed_network, says="AKS manages")
table.blocks("the pools name a subnet in the node group", network_in_the_node_group, says="AKS manages")
table.passes("a subnet id in capitals", pool(vnetSubnetID=f"{VNET}/subnets/nodes".upper()))
table.passes("created with integration", converted, managed_network)

table.about("service-principal")
table.blocks(
    "no identity", body(identity=None), properties(servicePrincipalProfile={"clientId": "a"}), says="principal"
)
table.passes("the client id `msi` of a managed identity", add("user_assigned"))

DUAL = network(ipFamilies=["IPv4", "IPv6"])
table.about("dual-stack")
table.blocks("on kubenet", DUAL, network(networkPlugin="kubenet", networkPluginMode=None), says="kubenet")
table.passes("on Overlay", DUAL)
table.passes("kubenet with one family", network(ipFamilies=["IPv4"], networkPlugin="kubenet", networkPluginMode=None))

ISSUER = properties(oidcIssuerProfile={"enabled": True})
table.about("identity-bindings")
table.blocks("one exists", ISSUER, add("resource", f"{CLUSTER}/identityBindings/billing"), says="billing")
table.passes("workload identity without one", ISSUER)

table.about("restart-unproven")
table.warns("converted by someone else", converted, says="restart_owed=true")
table.passes("the restart is asked for", converted, restart_owed=True)
table.passes("this app has restarted it", migrated=True)

table.about("restart-repeated")
table.warns("asked for after a finished run", migrated=True, restart_owed=True, says="stops it again")
table.passes("asked for with no record", converted, restart_owed=True)
