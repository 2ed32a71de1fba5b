"""From the API server's subnet, 10.20.4.64/28, to the nodes; and from new nodes to the Internet."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, api_nsg, network, node_nsg, pool, properties, routes, rule
from tests.support.manifests import all_of, api_service, but, guard
from tests.support.worlds import CLUSTER, DELEGATED, NETWORK, VNET

table = Table()
FLAT = all_of(network(networkPluginMode=None, podCidr=None, networkPolicy="azure"), pool(maxPods=30))
GUARD = guard(**but("guard", "kube-system"))
SHUT = rule(4000, "Deny", "Inbound")
GROUP = f"{NETWORK}/applicationSecurityGroups/nodes"


def admitted(port="*", source="VirtualNetwork", **more):
    return node_nsg(rule(100, "Allow", "Inbound", source, port=port, **more), SHUT)


def pod_subnet(shop):
    group = shop.resource(f"{NETWORK}/networkSecurityGroups/pods", securityRules=[SHUT])
    subnet = shop.subnet("pods", "10.20.16.0/21", networkSecurityGroup={"id": group["id"]})
    for each in shop.pools:
        each["podSubnetID"] = subnet["id"]


def in_group(shop):
    for each in shop.pools:
        each["networkProfile"] = {"applicationSecurityGroups": [GROUP]}


NAMED = {"target": "https", "containers": [{"name": "a", "ports": [{"name": "https", "containerPort": 6443}]}]}
table.about("nsg-blocks-nodes")
table.blocks("only the nodes' own subnet", admitted(source="10.20.0.0/22"), says="deny-4000 It denies TCP 10250")
table.blocks("a webhook's port", FLAT, GUARD, admitted("10250"), says="TCP 9443 from")
table.blocks("an API's named port", FLAT, api_service(**NAMED), admitted("10250"), says="TCP 6443 from")
table.blocks("the pod subnet's", FLAT, GUARD, pod_subnet, says="NSG pods")
table.blocks("on the way out", api_nsg(rule(100, "Deny", port="10250")), says="NSG api")
table.warns("a webhook that fails open", FLAT, guard(failurePolicy="Ignore"), admitted("10250"), says="TCP 9443")
table.passes("the whole VNet", FLAT, GUARD, admitted())
table.passes("on Overlay a webhook keeps its tunnel", GUARD, admitted("10250"))
table.passes("to the nodes' group", in_group, admitted(destinationApplicationSecurityGroups=[{"id": GROUP}]))
table.passes("a pod subnet with nothing to call", FLAT, pod_subnet)


def ingress(*rules, name="guard/webhook", **spec):
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": list(rules)} | spec
    return add("manifest", "networking.k8s.io/v1", "NetworkPolicy", name, spec=spec)


TUNNEL = {"from": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "konnectivity-agent"}}}]}
THE_VNET = {"from": [{"ipBlock": {"cidr": "10.20.0.0/19"}}]}
table.about("network-policy-blocks-api-server")
table.blocks(
    "only the tunnel", FLAT, GUARD, ingress(TUNNEL), says="NetworkPolicy guard/webhook It does not admit 10.20.4.64"
)
table.blocks("the Service's port, not the pod's", FLAT, GUARD, ingress({"ports": [{"port": 443}]}), says="TCP 9443")
table.blocks("an aggregated API", FLAT, api_service(), ingress(name="metrics/none"), says="APIService v1.metrics")
table.warns("it fails open", FLAT, guard(failurePolicy="Ignore"), ingress(TUNNEL), says="guard/webhook")
table.doubts(
    "AKS does not enforce it", FLAT, network(networkPolicy="none"), GUARD, ingress(TUNNEL), says="guard/webhook"
)
table.passes("another policy admits the VNet", FLAT, GUARD, ingress(TUNNEL), ingress(THE_VNET, name="guard/vnet"))
table.passes(
    "anybody on its named port", FLAT, api_service(**NAMED), ingress({"ports": [{"port": "https"}]}, name="metrics/a")
)
table.passes("other pods", FLAT, GUARD, ingress(podSelector={"matchLabels": {"app": "db"}}))
table.passes("egress only", FLAT, GUARD, ingress(policyTypes=["Egress"]))
table.passes("on Overlay", GUARD, ingress(TUNNEL))

CLOSED = rule(200, "Deny", to="Internet")
table.about("node-egress-blocked")
table.blocks("closed to the Internet", node_nsg(CLOSED), says="deny-200 It denies outbound TCP 443")
table.blocks("but for the VNet", node_nsg(rule(100, "Allow", to="10.0.0.0/8"), rule(200, "Deny")), says="deny-200")
table.blocks("a route to nowhere", routes(("0.0.0.0/0", "None")), says="route-0 It drops")
table.warns(
    "but for the registry", node_nsg(rule(100, "Allow", to="MicrosoftContainerRegistry"), CLOSED), says="allow-100"
)
table.blocks("no NAT gateway", network(outboundType="userAssignedNATGateway"), says="subnet nodes")
table.doubts("but for one partner", node_nsg(rule(100, "Allow", to="20.0.0.1"), CLOSED), says="allow-100")
table.passes("only mail", node_nsg(rule(200, "Deny", to="Internet", port="25")))
table.passes("but for HTTPS", node_nsg(rule(100, "Allow", to="Internet", port="443"), CLOSED))
table.passes("another subnet", node_nsg(rule(200, "Deny", source="10.20.4.0/26", to="Internet")))
table.passes("network-isolated", node_nsg(CLOSED), properties(bootstrapProfile={"artifactSource": "Cache"}))
table.passes("through a proxy", node_nsg(CLOSED), properties(httpProxyConfig={"httpsProxy": "http://10.20.4.5:3128"}))


def shared(name):
    def edit(shop):
        subnet = shop.subnet(name, "10.20.8.0/26", delegations=DELEGATED)
        profile = {"enableVnetIntegration": True, "subnetId": subnet["id"]}
        shop.resource(CLUSTER.replace("shop-prod", "other"), apiServerAccessProfile=profile)

    return edit


table.about("subnet-shared")
table.warns("it is asked for", shared("apis"), subnet_id=f"{VNET}/subnets/apis", says="API server of other")
table.passes("the plan takes an empty one", shared("shop-vnet-apiserver"))
