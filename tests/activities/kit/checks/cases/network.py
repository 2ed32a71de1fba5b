"""The VNet is 10.20.0.0/19, its nodes are in 10.20.0.0/22, and its first free /28 is 10.20.4.64/28."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import (
    NODE_NSG,
    ROUTE_TABLE,
    access,
    add,
    api_nsg,
    network,
    node_nsg,
    node_subnet,
    pool,
    private,
    private_endpoint,
    routes,
    rule,
    vnet,
    without,
)
from tests.support.worlds import CLUSTER, DELEGATED, NETWORK, NETWORK_GROUP, NODE_GROUP, VNET

table = Table()


def sizes(size):
    def edit(shop):
        for profile in shop.pools:
            profile["vmSize"] = size

    return edit


def space(*prefixes):
    return vnet(addressSpace={"addressPrefixes": list(prefixes)})


ENCRYPTED = vnet(encryption={"enabled": True})
table.about("vnet-encryption")
table.blocks("v5 sizes", ENCRYPTED, says="Standard_D4ds_v5")
table.blocks("one v4 pool", ENCRYPTED, sizes("Standard_DS2_v2"), pool(vmSize="standard_d4s_v4"), says="pool apps")
table.passes("v3 sizes", ENCRYPTED, sizes("Standard_D4s_v3"))
table.passes("turned off", vnet(encryption={"enabled": False, "enforcement": "AllowUnencrypted"}))

FULL = space("10.20.0.0/22", "10.20.4.0/26")
table.about("no-free-subnet")
table.blocks("the subnets fill the VNet", FULL, says="its address space")
table.blocks("only the service range is left", space("10.20.0.0/22", "10.0.8.0/24"), says="no free /28")
table.blocks("only IPv6 is left", space("10.20.0.0/22", "fd00::/48"), says="no free /28")
table.blocks("the reserved range is full", reserved_range="10.20.4.0/26", says="10.20.4.0/26")
table.blocks(
    "sixteen addresses that straddle two /28s",
    space("10.20.0.0/22", "10.30.0.0/27"),
    add("subnet", "low", "10.30.0.0/29"),
    add("subnet", "high", "10.30.0.24/29"),
    says="no free /28",
)
table.passes("one /28 in a second address space", space("10.20.0.0/22", "10.30.0.0/28"))
table.passes("full, with the subnet made", space("10.20.0.0/22", "10.20.4.64/28"), api_nsg())

GIVEN = f"{VNET}/subnets/given"
TENANT = add(
    "resource", f"{CLUSTER}-two", apiServerAccessProfile={"enableVnetIntegration": True, "subnetId": GIVEN.upper()}
)
IN_USE = [{"id": f"{NETWORK}/networkInterfaces/vm/ipConfigurations/one"}]
WEB = [{"properties": {"serviceName": "Microsoft.Web/serverFarms"}}]


def given(cidr="10.20.5.0/28", **settings):
    return add("subnet", "given", cidr, **settings)


table.about("subnet-unusable")
table.blocks("a /29", given("10.20.5.0/29"), subnet_id=GIVEN, says="smaller than a /28")
table.blocks("a machine is in it", given(ipConfigurations=IN_USE), subnet_id=GIVEN, says="other resources")
table.blocks("a private endpoint is in it", given(privateEndpoints=IN_USE), subnet_id=GIVEN, says="other resources")
table.blocks("delegated elsewhere", given(delegations=WEB), subnet_id=GIVEN, says="serverFarms")
table.blocks("a /28 with a tenant", given(delegations=DELEGATED), TENANT, subnet_id=GIVEN, says="shop-prod-two")
table.blocks("the nodes' own", subnet_id=f"{VNET}/subnets/nodes", says="own nodes")
table.blocks("in a VNet with a longer name", subnet_id=f"{VNET}-2/subnets/given", says="not in the cluster's VNet")
table.blocks("missing, with no range", subnet_id=GIVEN, says="does not exist")
table.blocks("inside the pod range", given("10.244.1.0/28"), subnet_id=GIVEN, says="10.244.0.0/16")
table.blocks("a range that is taken", subnet_cidr="10.20.4.48/28", says="subnet databases")
table.blocks("a range outside the VNet", subnet_cidr="10.20.32.0/28", says="outside the address space")
table.passes("empty and not yet delegated", given(), subnet_id=GIVEN)
table.passes("its range is in addressPrefixes", given(None, addressPrefixes=["10.20.5.0/28"]), subnet_id=GIVEN)
table.passes(
    "a /27 with a tenant",
    given("10.20.5.0/27", delegations=DELEGATED, ipConfigurations=IN_USE),
    TENANT,
    subnet_id=GIVEN,
)
table.passes("the last range of the VNet", subnet_cidr="10.20.31.240/28")
table.passes("the usual name is taken", add("subnet", "shop-vnet-apiserver", "10.20.5.0/28", delegations=WEB))

DENY_OUT, DENY_IN = rule(4000, "Deny"), rule(4000, "Deny", "Inbound")
PROBES = rule(110, "Allow", "Inbound", "AzureLoadBalancer", port="9988")
NODES_IN = rule(100, "Allow", "Inbound", "10.20.0.0/22", port=["443", "4443"])
GROUP_ID = f"{NETWORK}/applicationSecurityGroups/workers"
FROM_GROUP = {"source": None, "sourceApplicationSecurityGroups": [{"id": GROUP_ID}]}
TO_GROUP = {"to": None, "destinationApplicationSecurityGroups": [{"id": GROUP_ID}]}
POD_SUBNET = [add("subnet", "pods", "10.20.16.0/20"), pool(podSubnetID=f"{VNET}/subnets/pods")]


def in_group(shop):
    for profile in shop.pools:
        profile["networkProfile"] = {"applicationSecurityGroups": [GROUP_ID.upper()]}


table.about("nsg-blocks-api-server")
table.blocks("everything outbound is denied", node_nsg(DENY_OUT), says="rule deny-4000")
table.blocks("443 is allowed and 4443 is not", node_nsg(rule(100, "Allow", port="443"), DENY_OUT), says="TCP 4443")
table.blocks("the allow is listed first and ranks last", node_nsg(rule(4001, "Allow"), DENY_OUT), says="below 4000")
table.blocks("a port range ends at 443", node_nsg(rule(100, "Deny", port="80-443")), says="TCP 443")
table.blocks("a port typed as a number", node_nsg(rule(100, "Deny", port=4443, sourcePortRange=40000)), says="4443")
table.blocks("the tag VirtualNetwork", node_nsg(rule(100, "Deny", to="VirtualNetwork")), says="10.20.4.64/28")
table.blocks("one address of the /28", node_nsg(rule(100, "Deny", to=["10.9.0.0/16", "10.20.4.70"])), says="deny-100")
table.blocks("half the nodes are allowed", node_nsg(rule(100, "Allow", source="10.20.0.0/23"), DENY_OUT), says="443")
table.blocks("AzureCloud is not the VNet", node_nsg(rule(100, "Allow", to="AzureCloud"), DENY_OUT), says="443")
table.blocks("only UDP is allowed", node_nsg(rule(100, "Allow", protocol="Udp"), DENY_OUT), says="443")
table.blocks("a rule with no addresses", node_nsg(rule(100, "Deny", source=None, to=None)), says="deny-100")
table.blocks("the probe is forgotten", api_nsg(NODES_IN, DENY_IN), says="9988 from AzureLoadBalancer")
table.blocks("the nodes are forgotten", api_nsg(PROBES, DENY_IN), says="inbound TCP 443")
table.blocks("the pods are forgotten", *POD_SUBNET, api_nsg(NODES_IN, PROBES, DENY_IN), says="from 10.20.16.0/20")
table.blocks("the nodes' group is denied", in_group, node_nsg(rule(100, "Deny", **FROM_GROUP)), says="deny-100")
table.blocks(
    "a group is allowed to somewhere else",
    node_nsg(rule(100, "Allow", to="10.9.0.0/16", **FROM_GROUP), DENY_OUT),
    says="deny-4000",
)
table.doubts("a group that no pool names", node_nsg(rule(100, "Allow", **FROM_GROUP), DENY_OUT), says="allow-100")
table.doubts("the NSG is missing", node_nsg(), without(NODE_NSG), says="ResourceNotFound")
table.doubts("a port that is no number", node_nsg(rule(100, "Deny", port="https")), says="'https'")
table.doubts("a range that is none", node_nsg(rule(100, "Deny", to="10.20.4.640/28")), says="10.20.4.640")
table.passes("only Azure's default rules", node_nsg())
table.passes(
    "the allow is listed last and ranks first",
    node_nsg(DENY_OUT, rule(200, "Allow", to="VirtualNetwork"), rule(201, "Allow", to="Internet", port="443")),
)
table.passes(
    "the Internet is denied but for HTTPS",
    node_nsg(rule(90, "Allow", to="Internet", port="443"), rule(100, "Deny", to="Internet")),
    api_nsg(PROBES),
)
table.passes(
    "inbound to the nodes is denied but for the kubelet", node_nsg(rule(90, "Allow", "Inbound", port="10250"), DENY_IN)
)
table.passes("the ports in between are denied", node_nsg(rule(100, "Deny", port=["0-442", "444-4442", "4444-65535"])))
table.passes("UDP is denied", node_nsg(rule(100, "Deny", protocol="Udp")))
table.passes("the next /28 is denied", node_nsg(rule(100, "Deny", to="10.20.4.80/28")))
table.passes("low source ports are denied", node_nsg(rule(100, "Deny", sourcePortRange="0-1023")))
table.passes(
    "two halves are allowed",
    node_nsg(rule(100, "Allow", source="10.20.0.0/23"), rule(101, "Allow", source="10.20.2.0/23"), DENY_OUT),
)
table.passes("exactly what Azure asks for", api_nsg(NODES_IN, PROBES, DENY_IN))
table.passes("the nodes' group is allowed", in_group, node_nsg(rule(100, "Allow", **FROM_GROUP), DENY_OUT))
table.passes("another group is denied", node_nsg(rule(100, "Deny", **FROM_GROUP), rule(101, "Deny", **TO_GROUP)))

FIREWALL = "VirtualAppliance"
table.about("api-server-ip-changes")
table.warns("user-defined routing", network(outboundType="userDefinedRouting"), says="10.20.4.64/28")
table.warns("a private cluster", private, says="private address changes")
table.warns("the VNet's range is sent to a firewall", routes(("10.20.0.0/19", FIREWALL)), says="route route-0")
table.doubts("the route table is missing", routes(), without(ROUTE_TABLE), says="ResourceNotFound")
table.passes("wider routes lose to the VNet's own", routes(("0.0.0.0/0", FIREWALL), ("10.0.0.0/8", FIREWALL)))
table.passes("a narrower local route", routes(("10.20.0.0/19", FIREWALL), ("10.20.4.64/28", "VnetLocal")))
table.passes("routes for pods and a service tag", routes(("10.244.0.0/24", FIREWALL), ("AzureCloud", "Internet")))

table.about("private-endpoint-breaks")
table.blocks("one in a hub", private, private_endpoint(NETWORK_GROUP), says="way-in")
table.passes("AKS's own", private, private_endpoint(NODE_GROUP.upper()))

NO_ADDRESS = network(outboundType="userDefinedRouting", loadBalancerProfile=None)
NAT = [
    node_subnet(natGateway={"id": f"{NETWORK}/natGateways/out"}),
    add("resource", f"{NETWORK}/natGateways/out", publicIpPrefixes=[{"id": f"{NETWORK}/publicIPPrefixes/out"}]),
    add("resource", f"{NETWORK}/publicIPPrefixes/out", ipPrefix="203.0.113.64/30"),
]
table.about("egress-not-admitted")
table.warns("traffic leaves through a firewall", NO_ADDRESS, says="not visible")
table.doubts("the outbound address is missing", without("publicIPAddresses"), says="ResourceNotFound")
table.passes("a NAT gateway shows the address", NO_ADDRESS, *NAT)
table.passes("everyone is admitted", NO_ADDRESS, access(authorizedIPRanges=["0.0.0.0/0"]))
