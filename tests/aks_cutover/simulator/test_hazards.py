"""What Azure refuses or fails at, each beside a near miss that goes through."""

import pytest

from tests.aks_cutover.simulator.driving import HOOK, OK, Azure, flat, hook, outside, prepared
from tests.support import edits
from tests.support.edits import access, add, network, node_nsg, pool, properties, routes, rule, simulation, without
from tests.support.worlds import API_SUBNET, CLUSTER, GROUP, NETWORK, NODE_GROUP, SUBSCRIPTION, VNET

WORKSPACE = f"{GROUP}/providers/Microsoft.OperationalInsights/workspaces/logs"
VAULT = f"{GROUP}/providers/Microsoft.KeyVault/vaults/shop"
THING = f"{NETWORK}/things/own"
POLICY = "/providers/Microsoft.Authorization"
ASSIGNMENT = f"{SUBSCRIPTION}{POLICY}/policyAssignments/rules"
GROUP_ABOVE = "/providers/Microsoft.Management/managementGroups/all"
PAST, FUTURE = 1_700_000_000, 4_000_000_000


def addon(name, enabled=True, **config):
    return properties(addonProfiles={name: {"enabled": enabled, "config": config}})


def monitored(enabled=True):
    return addon("omsAgent", enabled, logAnalyticsWorkspaceResourceID=WORKSPACE)


def defended(enabled=True):
    defender = {"logAnalyticsWorkspaceResourceId": WORKSPACE, "securityMonitoring": {"enabled": enabled}}
    return properties(securityProfile={"defender": defender})


def balancer(**profile):
    return network(loadBalancerProfile=profile)


@pytest.mark.parametrize("user", [monitored(), defended()])
@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (edits.may_not("*/sharedkeys/read"), "refused LinkedAuthorizationFailed"),
        (edits.may_not("Microsoft.OperationsManagement/*"), OK),
        (add("lock", WORKSPACE, "ReadOnly"), "refused ScopeLocked"),
        (add("lock", WORKSPACE), OK),
    ],
)
def test_an_update_needs_the_keys_of_its_workspaces(user, edit, outcome):
    assert Azure(add("resource", WORKSPACE), user, edit).update() == outcome


@pytest.mark.parametrize(
    ("refers", "resource"),
    [
        (monitored(), WORKSPACE),
        (defended(), WORKSPACE),
        (balancer(outboundIPs={"publicIPs": [{"id": THING}]}), THING),
        (balancer(outboundIPPrefixes={"publicIPPrefixes": [{"id": THING}]}), THING),
        (properties(diskEncryptionSetID=THING), THING),
        (access(privateDNSZone=THING), THING),
        (addon("ingressApplicationGateway", applicationGatewayId=THING), THING),
        (properties(identityProfile={"kubeletidentity": {"resourceId": THING}}), THING),
    ],
)
def test_what_a_cluster_refers_to_has_to_exist_and_a_stub_will_do(refers, resource):
    gone, there = Azure(refers), Azure(refers, lambda shop: shop.arm.append({"id": resource}))

    assert (gone.update(), gone.restart()) == ("refused LinkedResourceNotFound", "failed LinkedResourceNotFound")
    assert (there.update(), there.restart()) == (OK, OK)


@pytest.mark.parametrize(
    "edit",
    [
        monitored(enabled=False),
        defended(enabled=False),
        access(privateDNSZone="system"),
        addon("ingressApplicationGateway", enabled=False, applicationGatewayId=THING),
        without("/publicIPAddresses/outbound"),
    ],
)
def test_what_is_switched_off_or_made_by_aks_may_be_gone(edit):
    assert Azure(edit).update() == OK


def key(**attributes):
    def edit(shop):
        shop.resource(VAULT)
        shop.resource(f"{VAULT}/keys/etcd", attributes=attributes)

    return edit


def disk_key(shop):
    disks = next(body for body in shop.arm if body["id"] == shop.properties["diskEncryptionSetID"])
    disks["properties"] = {"activeKey": {"sourceVault": {"id": VAULT}, "keyUrl": "https://shop.example/keys/etcd/1"}}


def is_field(field, **test):
    return {"field": field, **test}


SCALE_SETS = is_field("type", equals="Microsoft.Compute/virtualMachineScaleSets")
UNOWNED = {"allOf": [SCALE_SETS, is_field("tags['owner']", exists="false")]}
UNKNOWN = is_field("Microsoft.Compute/virtualMachineScaleSets/upgradePolicy.mode", equals="Manual")
SIZE = "Microsoft.Compute/virtualMachineScaleSets/sku.name"
BY_PARAMETER = {"allOf": [SCALE_SETS, is_field("[concat('tags[', parameters('tag'), ']')]", exists=False)]}


def policy(condition=UNOWNED, effect="Deny", scope=SUBSCRIPTION, **assigned):
    def edit(shop):
        defaults = {"effect": {"defaultValue": "Audit"}, "tag": {"defaultValue": "team"}}
        rule = {"if": condition, "then": {"effect": effect}}
        one = shop.resource(f"{POLICY}/policyDefinitions/one", policyRule=rule, parameters=defaults)["id"]
        passed = {"tag": {"value": "[parameters('required')]"}}
        member = {"policyDefinitionId": one, "policyDefinitionReferenceId": "tags", "parameters": passed}
        shop.resource(f"{GROUP_ABOVE}{POLICY}/policySetDefinitions/set", policyDefinitions=[member])
        shop.resource(f"{scope}{POLICY}/policyAssignments/rules", **{"policyDefinitionId": one} | assigned)

    return edit


def initiative(tag):
    definition = f"{GROUP_ABOVE}{POLICY}/policySetDefinitions/set"
    return policy(BY_PARAMETER, policyDefinitionId=definition, parameters={"required": {"value": tag}})


def exemption(scope=NODE_GROUP, **more):
    return add("resource", f"{scope}{POLICY}/policyExemptions/aks", policyAssignmentId=ASSIGNMENT, **more)


NO_INTERNET = rule(200, "Deny", to="Internet")
KEY, IMAGE = "KeyVaultAccessForbidden", "NodeImageNotAvailable"
EGRESS, DENIED = "VMExtensionProvisioningError", "RequestDisallowedByPolicy"
NEW_NODES = [
    (KEY, [disk_key, key(exp=PAST)], [disk_key, key(exp=FUTURE)]),
    (KEY, [disk_key, key(enabled=False)], [disk_key, key(enabled=True)]),
    (KEY, [disk_key], [disk_key, add("resource", VAULT)]),
    (KEY, [edits.kms(), key(exp=PAST)], [edits.kms()]),
    (KEY, [edits.kms(keyVaultResourceId=VAULT)], [edits.kms(keyVaultResourceId=VAULT, enabled=False)]),
    (
        IMAGE,
        [pool(nodeImageVersion="AKSAzureLinux-V2gen2-202512.06.0")],
        [pool(nodeImageVersion="AKSUbuntu-2004gen2fipscontainerd-202508.20.1")],
    ),
    (
        IMAGE,
        [pool(osSKU="AzureLinux", orchestratorVersion="1.31.9")],
        [pool(osSKU="AzureLinux", orchestratorVersion="1.31.9", nodeImageVersion="AKSAzureLinux-V3gen2-1")],
    ),
    (IMAGE, [pool(osSKU="Flatcar")], [pool(osSKU="Ubuntu", orchestratorVersion="1.24.9")]),
    (IMAGE, [pool(osSKU="Ubuntu2404", orchestratorVersion="1.31.9")], [pool(osSKU="Ubuntu2404")]),
    (EGRESS, [node_nsg(NO_INTERNET)], [node_nsg(rule(200, "Deny", to="Internet", port="25"))]),
    (
        EGRESS,
        [node_nsg(rule(300, "Allow", to="AzureCloud"), NO_INTERNET)],
        [node_nsg(NO_INTERNET, rule(100, "Allow", to="AzureCloud", port="400-500"))],
    ),
    (
        EGRESS,
        [node_nsg(rule(100, "Allow", to="VirtualNetwork"), rule(200, "Deny"))],
        [node_nsg(rule(200, "Deny", source="10.20.4.0/26"))],
    ),
    (EGRESS, [routes(("0.0.0.0/0", "None"))], [routes(("0.0.0.0/0", "VirtualAppliance"))]),
    (
        EGRESS,
        [node_nsg(NO_INTERNET)],
        [node_nsg(NO_INTERNET), properties(bootstrapProfile={"artifactSource": "Cache"})],
    ),
    (EGRESS, [node_nsg(NO_INTERNET)], [node_nsg(NO_INTERNET), properties(httpProxyConfig={"httpsProxy": "proxy"})]),
    (DENIED, [policy()], [policy(), edits.body(tags={"Owner": "us"})]),
    (DENIED, [policy()], [policy(), lambda shop: [found.update(tags={"owner": "us"}) for found in shop.pools]]),
    (DENIED, [policy(scope=GROUP_ABOVE)], [policy(scope=GROUP)]),
    (DENIED, [policy(enforcementMode="Default")], [policy(enforcementMode="DoNotEnforce")]),
    (DENIED, [policy(notScopes=[GROUP])], [policy(notScopes=[NODE_GROUP])]),
    (DENIED, [policy(), exemption(expiresOn="2026-01-01T00:00:00Z")], [policy(), exemption()]),
    (
        DENIED,
        [policy(effect="[parameters('effect')]", parameters={"effect": {"value": "Deny"}})],
        [policy(effect="[parameters('effect')]")],
    ),
    (DENIED, [initiative("owner")], [initiative("team")]),
    (
        DENIED,
        [initiative("owner"), exemption(policyDefinitionReferenceIds=["other"])],
        [initiative("owner"), exemption(policyDefinitionReferenceIds=["tags"])],
    ),
    (
        DENIED,
        [policy(is_field("location", notIn=["northeurope"]), scope=NODE_GROUP)],
        [policy(is_field("location", notIn=["West Europe"]))],
    ),
    (
        DENIED,
        [policy({"not": is_field(SIZE, like="Standard_D4*")}, scope=NODE_GROUP)],
        [policy({"not": is_field(SIZE, like="*_v5")}, scope=NODE_GROUP)],
    ),
    (
        DENIED,
        [policy({"anyOf": [UNKNOWN, SCALE_SETS]})],
        [policy({"allOf": [{"not": UNKNOWN}, SCALE_SETS]})],
    ),
]


@pytest.mark.parametrize("operation", [Azure.reimage, Azure.restart, Azure.grow])
@pytest.mark.parametrize(("code", "hazard", "near_miss"), NEW_NODES)
def test_what_a_new_node_needs(operation, code, hazard, near_miss):
    assert (operation(Azure(*hazard)), operation(Azure(*near_miss))) == (f"failed {code}", OK)


def test_a_policy_that_denies_the_cluster_itself_refuses_its_update():
    elsewhere = policy(is_field("location", notIn=["northeurope"]), scope=GROUP)

    assert Azure(elsewhere).update() == f"refused {DENIED}"


@pytest.mark.parametrize(
    ("operation", "again"),
    [
        (Azure.reimage, Azure.update),
        (Azure.restart, Azure.start),
        (Azure.grow, Azure.grow),
        (lambda azure: azure.pool("green", count=0),) * 2,
    ],
)
def test_a_retry_works_only_after_a_repair(operation, again):
    azure = Azure(policy())

    assert (azure.update(), operation(azure), again(azure)) == (OK, f"failed {DENIED}", f"failed {DENIED}")
    assert (azure.arm("DELETE", ASSIGNMENT).status, again(azure)) == (200, OK)


def test_a_new_pool_is_the_way_out_of_a_removed_image():
    offers = f"{CLUSTER}/agentPools/system/upgradeProfiles/default"
    azure = Azure(add("resource", offers, latestNodeImageVersion="AKSAzureLinux-V2gen2-1"))

    assert (azure.pool("green", count=1, osSKU="AzureLinux3"), azure.pool("green", count=2)) == (OK, OK)


def cores(free, name="cores"):
    return simulation(quota=[{"name": name, "limit": 60 + free, "used": 60}])


def pod_subnet(cidr):
    return lambda shop: shop.pools[1].update(podSubnetID=shop.subnet("pods", cidr)["id"])


def taken(count):
    return edits.node_subnet(ipConfigurations=[{"id": str(number)} for number in range(count)])


def ports(each, **profile):
    return balancer(allocatedOutboundPorts=each, **(profile or {"managedOutboundIPs": {"count": 1}}))


QUOTA, FULL, PORTS = "InsufficientVCPUQuota", "SubnetIsFull", "InvalidLoadBalancerProfileAllocatedOutboundPorts"
PREFIX = [
    add("resource", THING, prefixLength=31),
    ports(8000, outboundIPPrefixes={"publicIPPrefixes": [{"id": THING}]}),
]


# Nine nodes, and two more of eight vCPUs: the surge of `apps`, or its growth. In a reimage `system` adds one of four.
@pytest.mark.parametrize(
    ("code", "hazard", "near_miss"),
    [
        (QUOTA, [cores(15)], [cores(20)]),
        (QUOTA, [cores(15, "Standard DDSv5 Family")], [cores(0, "standardFSv2Family")]),
        (FULL, [taken(1018)], [taken(1016)]),
        (
            FULL,
            [flat, edits.node_subnet(addressPrefix="10.20.0.0/24")],
            [edits.node_subnet(addressPrefix="10.20.0.0/27")],
        ),
        (FULL, [flat, pod_subnet("10.20.9.0/25")], [flat, pod_subnet("10.20.9.0/24")]),
        ("InsufficientSubnetSize", [network(podCidr="10.244.0.0/21")], [network(podCidr="10.244.0.0/20")]),
        (PORTS, [ports(6400)], [ports(5328)]),
        (PORTS, [ports(8000)], PREFIX),
    ],
)
def test_room(code, hazard, near_miss):
    assert (Azure(*hazard).reimage(), Azure(*hazard).pool(count=8)) == (f"failed {code}", f"refused {code}")
    assert (Azure(*near_miss).reimage(), Azure(*near_miss).pool("green", count=2)) == (OK, OK)


@pytest.mark.parametrize(
    ("settings", "free", "outcome"),
    [
        ({"upgradeSettings": None}, 35, f"failed {QUOTA}"),
        ({"upgradeSettings": None}, 36, OK),
        ({"upgradeSettings": {"maxSurge": "5", "maxUnavailable": "0"}}, 8, f"failed {QUOTA}"),
        ({"upgradeSettings": {"maxSurge": "5", "maxUnavailable": "1%"}}, 4, OK),
        ({"orchestratorVersion": "1.35.1"}, 11, f"failed {QUOTA}"),
        ({"orchestratorVersion": "1.35.1"}, 12, OK),
    ],
)
def test_the_size_of_a_surge(settings, free, outcome):
    assert Azure(pool(count=40, **settings), cores(free)).reimage() == outcome


@pytest.mark.parametrize(("edit", "code"), [(cores(24), QUOTA), (taken(1016), FULL)])
def test_growth_uses_room_up_and_a_deleted_pool_gives_it_back(edit, code):
    azure = Azure(edit)

    assert [azure.pool("green", count=count) for count in (2, 3, 4)] == [OK, OK, f"refused {code}"]
    assert (azure.outcome("DELETE", f"{CLUSTER}/agentPools/green"), azure.pool(count=9)) == (OK, OK)


@pytest.mark.parametrize(
    ("channel", "pools_too", "refused"),
    [
        *((name, False, True) for name in ("patch", "stable", "rapid")),
        ("node-image", False, False),
        ("patch", True, False),
    ],
)
def test_a_channel_refuses_an_upgrade_of_the_control_plane_alone(channel, pools_too, refused):
    azure = Azure(properties(autoUpgradeProfile={"upgradeChannel": channel}))
    pools = azure.world.get(CLUSTER)["properties"]["agentPoolProfiles"]
    pools = [found | ({"orchestratorVersion": "1.35"} if pools_too else {}) for found in pools]

    outcome = azure.update(kubernetesVersion="1.35", agentPoolProfiles=pools)

    assert outcome == ("refused NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged" if refused else OK)


def of_aks(**metadata):
    return lambda shop: shop.webhook()["metadata"].update(metadata)


def namespaced(**more):
    return hook("*", groups=["*"], rule={"scope": "Namespaced"}, **more)


@pytest.mark.parametrize(
    ("hazard", "near_miss"),
    [
        (namespaced(), namespaced(namespaceSelector=outside("kube-system"))),
        (namespaced(namespaceSelector={}), namespaced(failurePolicy="Ignore")),
        (of_aks(labels={"team": "aks"}), of_aks(labels={"kubernetes.azure.com/managedby": "aks"})),
        (of_aks(), of_aks(labels={"addonmanager.kubernetes.io/mode": "Reconcile"})),
        (of_aks(name="node-webhook"), of_aks(name="aks-node-validating-webhook")),
    ],
)
def test_webhooks_that_refuse_a_stop(hazard, near_miss):
    assert (Azure(hazard).stop(), Azure(near_miss).stop()) == ("refused ValidationError", OK)


def unless(expression):
    return {"matchConditions": [{"name": "only", "expression": expression}]}


@pytest.mark.parametrize(
    ("hazard", "near_miss"),
    [
        ({}, {"failurePolicy": "Ignore"}),
        ({"kind": "Mutating"}, {"clientConfig": {"url": "https://gate.example"}}),
        ({"namespaceSelector": {"matchLabels": {"a": "b"}}}, {"rule": {"scope": "Namespaced"}}),
        ({"rule": {"operations": ["*"]}}, {"rule": {"operations": ["DELETE"]}}),
        ({"objectSelector": {"matchLabels": {"workload": "apps"}}}, {"objectSelector": {"matchLabels": {"a": "b"}}}),
        (unless("request.userInfo.username != 'ci'"), unless("!('system:nodes' in request.userInfo.groups)")),
    ],
)
def test_webhooks_that_keep_nodes_from_joining(hazard, near_miss):
    outcomes = [Azure(hook("nodes", **settings)).restart() for settings in (hazard, near_miss)]

    assert outcomes == ["failed NodesNotReady", OK]


@pytest.mark.parametrize("again", [Azure.start, Azure.update])
def test_such_a_webhook_can_be_removed_while_there_is_no_node(again):
    azure = Azure(hook("nodes"))
    azure.restart()

    assert (azure.kube("GET", "/api/v1/nodes").body["items"], again(azure)) == ([], "failed NodesNotReady")
    assert (azure.kube("DELETE", HOOK).status, again(azure)) == (200, OK)
    assert len(azure.kube("GET", "/api/v1/nodes").body["items"]) == 9


@pytest.mark.parametrize(
    ("edit", "faults", "outcome"),
    [
        (hook("pods/eviction", failurePolicy="Ignore"), ["evictions-denied"], "failed UpgradeFailed"),
        (hook("pods/eviction"), [], OK),
        (hook("*", "pods/eviction"), ["evictions-denied"], OK),
        (hook("pods/eviction", namespaceSelector=outside("shop")), ["evictions-denied"], OK),
    ],
)
def test_a_webhook_on_evictions(edit, faults, outcome):
    assert Azure(edit, edits.pods(1), faults=faults).reimage() == outcome


@pytest.mark.parametrize(
    ("subnet", "faults", "outcome"),
    [
        (API_SUBNET, ["shared-subnet-refused"], "refused InvalidAPIServerSubnet"),
        (API_SUBNET, [], OK),
        (f"{VNET}/subnets/other", ["shared-subnet-refused"], OK),
    ],
)
def test_a_subnet_that_holds_another_api_server(subnet, faults, outcome):
    neighbour = add("resource", f"{CLUSTER}-2", apiServerAccessProfile={"subnetId": subnet})

    assert Azure(prepared, neighbour, faults=faults).convert() == outcome


@pytest.mark.parametrize(("operation", "expected"), [(Azure.update, 1024), (Azure.restart, 1024), (Azure.stop, 8000)])
def test_the_outbound_rule_goes_back_to_the_profile(operation, expected):
    path = f"{NODE_GROUP}/providers/Microsoft.Network/loadBalancers/kubernetes"
    rules = [{"name": name, "properties": {"allocatedOutboundPorts": 8000}} for name in ("aksOutboundRule", "own")]
    azure = Azure(ports(1024), add("resource", path, outboundRules=rules))

    operation(azure)

    rules = azure.arm("GET", path).body["properties"]["outboundRules"]
    assert [found["properties"]["allocatedOutboundPorts"] for found in rules] == [expected, 8000]


@pytest.mark.parametrize("kind", ["policyAssignments", "policyExemptions"])
def test_policy_is_listed_at_below_and_above_a_subscription(kind):
    scopes = [SUBSCRIPTION, GROUP, GROUP_ABOVE, "/subscriptions/another"]
    azure = Azure(*(add("resource", f"{scope}{POLICY}/{kind}/one") for scope in scopes))

    def listed(**query):
        found = azure.arm("GET", f"{SUBSCRIPTION}{POLICY}/{kind}", **query).body["value"]
        return {body["id"].partition(POLICY)[0] for body in found}

    assert (listed(), listed(**{"$filter": "atScope()"})) == (set(scopes[:3]), {SUBSCRIPTION, GROUP_ABOVE})


@pytest.mark.parametrize("kind", ["policyDefinitions", "policySetDefinitions"])
@pytest.mark.parametrize(("scope", "with_few_rights"), [("", 200), (SUBSCRIPTION, 200), (GROUP_ABOVE, 403)])
def test_who_may_read_a_definition(kind, scope, with_few_rights):
    path = f"{scope}{POLICY}/{kind}/one"

    assert Azure(add("resource", path)).arm("GET", path).status == 200
    assert Azure(add("resource", path), edits.right(SUBSCRIPTION, "*")).arm("GET", path).status == with_few_rights
