"""Each of its own checks where it has to fire and where it must not, and the nights that went wrong in public."""

import pytest

from activities.kit.check import checks_in
from activities.runbooks.cluster_upgrade.checks import apis, settings, versions
from aks_cutover.simulator.world_file import parse_world
from tests.support.cases import case
from tests.support.edits import add, edited, network, node_subnet, pool, properties, simulation
from tests.support.harness import found
from tests.support.manifests import guard
from tests.support.upgrades import (
    FLOW,
    at_version,
    channel,
    helm_release,
    long_term,
    requests_to,
    supported,
    with_a_mesh,
    written_by,
)
from tests.support.worlds import SUBSCRIPTION

CLIENT = "0a0a0a0a-0000-4000-8000-00000000000a"
AT_31, TO_32, IN_PLACE = at_version("1.31.4"), {"kubernetes_version": "1.32"}, {"strategy": "rolling"}
STORED = f"---\n# Source: a.yaml\napiVersion: {FLOW}/v1beta3\nkind: FlowSchema\nmetadata: {{name: tenants}}\n"
TERRAFORM = {"managed_by": "terraform", "waivers": {"owner-not-declared": "tag is old"}}


def forced(until, on=True):
    return properties(upgradeSettings={"overrideSettings": {"forceUpgrade": on, "until": until}})


def principal(*ends, known=CLIENT):
    def edit(shop):
        del shop.cluster["identity"]
        shop.properties["servicePrincipalProfile"] = {"clientId": CLIENT}
        shop.simulation |= {"servicePrincipals": {known: [f"{end}T00:00:00Z" for end in ends]}} if known else {}

    return edit


def kubelet(version):
    return lambda shop: shop.node("aks-apps-vmss000000", pool="apps")["status"].update(
        nodeInfo={"kubeletVersion": version}
    )


def database(replicas, **more):
    def edit(shop):
        for index in range(replicas):
            shop.pod(f"shop/db-{index}", {"app": "db"})
        shop.budget("shop/db", minAvailable=1)["metadata"] |= more

    return edit


def flat(prefix):
    return [network(networkPluginMode=None, podCidr=None), node_subnet(addressPrefix=prefix), pool(count=5, maxPods=30)]


def cores(free):
    return simulation(quota=[{"name": "cores", "limit": 60 + free, "used": 60}])


CASES = [
    case("version-not-offered", "blocker", [supported("1.33", newest="1.35")], says="westeurope has no such version"),
    case("version-not-offered", "blocker", kubernetes_version="1.35.77", says="do not lead there"),
    case("version-not-offered", "blocker", [supported("1.37", "1.30")], says="only long-term support"),
    case("version-not-offered", None, [supported("1.37", "1.30"), long_term]),
    case("version-skew", "warning", [at_version("1.34.3", apps="1.32.1")], says="takes it to 1.35.29 first"),
    case("version-skew", None, [at_version("1.34.3", apps="1.33.1")]),
    case("no-gates-between-pools", "blocker", [supported("1.35")], says="1.34.3 is out of support"),
    case("no-gates-between-pools", "warning", [supported("1.35")], **IN_PLACE),
    case("no-gates-between-pools", "warning", [channel("stable")], **IN_PLACE, says="auto-upgrade channel"),
    case("no-gates-between-pools", None, [supported("1.34")]),
    case("nodes-behind", "warning", [kubelet("v1.33.5")], kubernetes_version="1.34", says="a Node at 1.33.5"),
    case("nodes-behind", None, [kubelet("v1.34.3")]),
    case("istio-revision", "blocker", [with_a_mesh], says="Take the mesh to asm-1-29"),
    case("istio-revision", None, [with_a_mesh], kubernetes_version="1.35"),
    case(
        "removed-api-requested", "blocker", [AT_31, requests_to(), written_by("flux")], **TO_32, says="flux has written"
    ),
    case("removed-api-requested", "blocker", [AT_31, requests_to(verb="WATCH")], **TO_32, says="A reader just breaks"),
    case("removed-api-requested", "warning", [at_version("1.28.1"), requests_to()], **TO_32, says="Kubernetes itself"),
    case("removed-api-requested", None, [AT_31, requests_to(gone="1.33")], **TO_32),
    case("removed-api-requested", None, [AT_31, requests_to(gone="")], **TO_32),
    case("removed-api-written", "blocker", [AT_31, written_by("argocd")], **TO_32, says="argocd wrote tenants"),
    case("removed-api-written", "warning", [AT_31, written_by("kubectl", at="2029-01-01T00:00:00Z")], **TO_32),
    case("removed-api-written", None, [AT_31, written_by("argocd", "v1")], **TO_32),
    case("removed-api-written", None, [AT_31, written_by("api-priority-and-fairness-config-producer-v1")], **TO_32),
    case("removed-api-written", None, [AT_31, written_by("argocd")], kubernetes_version="1.31.9"),
    case("removed-api-in-helm", "unknown", [AT_31, helm_release(f"{STORED}: [")], **TO_32),
    case("removed-api-in-helm", None, [AT_31, helm_release(STORED, "superseded")], **TO_32),
    case("removed-api-in-helm", None, [AT_31, helm_release(f"kind: ConfigMap\ndata: {{a: {FLOW}/v1beta3}}")], **TO_32),
    case("owner-would-revert", "blocker", **TERRAFORM),
    case("owner-would-revert", "warning", **TERRAFORM, **IN_PLACE),
    case("owner-would-revert", None),
    case("pool-unknown", "blocker", pools={"aps": {}}),
    case("pool-unknown", None, pools={"apps": {}}),
    case("too-many-batches", "blocker", [pool(count=298, enableAutoScaling=False)], batch_size=1),
    case("too-many-batches", None),
    case("force-upgrade-left-on", "blocker", [forced("2030-01-09T00:00:00.50425Z")]),
    case("force-upgrade-left-on", None, [forced("2030-01-06T00:00:00.000Z")]),
    case("force-upgrade-left-on", None, [forced("2030-01-09T00:00:00Z", on=False)]),
    case("spot-pool-not-drained", "warning", [pool(scaleSetPriority="Spot")], **IN_PLACE),
    case("spot-pool-not-drained", None, [pool(scaleSetPriority="Spot")]),
    case("service-principal-expired", "blocker", [principal("2029-01-01", "2030-01-07")], says="until 2030-01-07"),
    case("service-principal-expired", "blocker", [principal(known="another")], says="no such service principal"),
    case("service-principal-expired", "warning", [principal("2029-01-01", "2031-01-01")]),
    case("service-principal-expired", "warning", [principal(known=None)], says="cannot be read"),
    case("service-principal-expired", None, [principal("2031-01-01")]),
    case(
        "node-disruption-policy",
        None,
        [properties(nodeDisruptionProfile={"nodeDisruptionPolicy": "Block"})],
        **IN_PLACE,
    ),
    # The pools surge one after another: apps by two nodes of 8 vCPUs, and system by one of 4.
    case("surge-capacity", None, [cores(16)], kubernetes_version="1.34.9", **IN_PLACE),
    case("surge-capacity", "blocker", [cores(15)], kubernetes_version="1.34.9", **IN_PLACE),
    case("surge-capacity", "blocker", [cores(16), channel("patch")], kubernetes_version="1.34.9", **IN_PLACE),
    case("vcpu-quota", "blocker", [cores(47)]),
    case("vcpu-quota", "blocker", [cores(48)], side_by_side=True),
    case("vcpu-quota", None, [cores(48)]),
    # Once the system pool is on larger nodes, less is left for apps.
    case("vcpu-quota", "blocker", [cores(48)], pools={"system": {"vm_size": "Standard_D8ds_v5"}}),
    case("os-changes", "warning", [AT_31, pool(osSKU="AzureLinux")], **TO_32, says="3.0 instead of Azure Linux 2.0"),
    case("os-changes", None, [pool(osSKU="Ubuntu", nodeImageVersion="AKSUbuntu-2404gen2containerd-202605.14.0")]),
    case("os-unusable", "blocker", [pool(osType="Windows", osSKU="Windows2019")], os_sku="Windows2022", **IN_PLACE),
    case("os-unusable", None, [pool(osType="Windows", osSKU="Windows2025", enableFIPS=True)], os_sku="Ubuntu2404"),
]
CNPG = {"ownerReferences": [{"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "name": "db"}]}
EVICTIONS = {"resources": ["pods/eviction"], "name": "evictions"}
REPORTS = {
    "Azure/AKS/issues/3558, a budget stopped it": ("pdb-blocks-drain", "blocker", [database(1)], [database(2)], {}),
    "Azure/AKS/issues/3558, and Azure showed it as done": (
        *("nodes-behind", "warning", [at_version("1.36.1"), kubelet("v1.35.1")]),
        *([at_version("1.36.1"), kubelet("v1.36.1")], {}),
    ),
    "Azure/AKS/issues/4951, an API in no manifest": (
        *("removed-api-requested", "blocker", [AT_31, requests_to()], [AT_31, requests_to("v1", "")], TO_32),
    ),
    "Azure/AKS/issues/4860, CloudNativePG's budget": (
        *("pdb-blocks-drain", "blocker", [database(1, **CNPG)], [database(2, **CNPG)], {}),
    ),
    "Azure/AKS/issues/4720, a webhook denied an eviction": (
        *("webhook-blocks-drain", "warning", [guard(**EVICTIONS)], [guard(["configmaps"])], {}),
    ),
    "Azure/AKS/issues/5849, another kernel": (
        "os-changes",
        "warning",
        [pool(osSKU="Ubuntu")],
        [pool(osSKU="Ubuntu2404")],
        {},
    ),
    "Azure/AKS/issues/1053, no addresses for the surge": (
        *("surge-capacity", "blocker", flat("10.20.0.0/23"), flat("10.20.0.0/22"), IN_PLACE),
    ),
    "hashicorp/terraform-provider-azurerm/issues/17839, the patch channel": (
        *("auto-upgrade-channel", "blocker", [channel("patch")], [channel("none")], {}),
    ),
    "helm/helm/issues/11120, a stored manifest": (
        *("removed-api-in-helm", "blocker", [AT_31, helm_release(STORED)]),
        *([AT_31, helm_release(STORED.replace("v1beta3", "v1"))], TO_32),
    ),
    "Azure/AKS/issues/3439, a budget left a node cordoned": (
        *("pdb-blocks-drain", "blocker", [database(1)], [database(2)], IN_PLACE),
    ),
}


def planned(built_in, edits, **parameters):
    harness = built_in(edited(*edits))
    plan = harness.plan("cluster-upgrade", **{"kubernetes_version": "1.36"} | parameters)
    assert (harness.writes, "hunter2" in plan.model_dump_json()) == ([], False)
    return plan


@pytest.mark.parametrize(("check", "severity", "edits", "parameters"), CASES)
def test_a_check(built_in, check, severity, edits, parameters):
    given = {name: value for name, value in parameters.items() if name != "says"}

    plan = planned(built_in, edits if isinstance(edits, list) else [], **given)

    assert (found(plan).get(check), plan.verdict) == (
        severity,
        {"blocker": "blocked", "unknown": "unknown"}.get(severity, "ready"),
    )
    assert parameters.get("says", "") in " ".join(f"{it.message} {it.fix}" for it in plan.findings if it.check == check)


def test_each_of_its_own_checks_has_a_case_and_a_near_miss():
    for check in checks_in(versions, apis, settings):
        assert {bool(given.values[1]) for given in CASES if given.values[0] == check.id} == {True, False}, check.id


@pytest.mark.parametrize("report", REPORTS)
def test_a_public_report_is_foreseen(built_in, report):
    check, severity, hazard, near_miss, parameters = REPORTS[report]

    assert found(planned(built_in, hazard, **parameters)).get(check) == severity
    assert planned(built_in, near_miss, **parameters).findings == []


def test_a_cluster_that_shows_no_version_is_not_taken_for_done(built_in):
    assert planned(built_in, [properties(kubernetesVersion=None, currentKubernetesVersion=None)]).verdict == "unknown"


def test_a_survey_without_a_version_takes_the_next_and_one_that_is_past_it_is_done(built_in):
    harness = built_in(edited(AT_31, requests_to()))

    assert found(harness.plan("cluster-upgrade", survey=True))["removed-api-requested"] == "blocker"
    assert harness.plan("cluster-upgrade", survey=True, kubernetes_version="1.30").verdict == "done"


@pytest.mark.parametrize(("edits", "target", "severity"), [([AT_31], "1.32", "unknown"), ([], "1.37", None)])
def test_without_the_right_to_secrets_only_an_api_that_is_served_is_unknown(built_in, edits, target, severity):
    right = {"scope": SUBSCRIPTION, "actions": ["*"], "dataActions": ["*"], "notDataActions": ["*/secrets/*"]}

    plan = planned(built_in, [*edits, simulation(rights=[right])], kubernetes_version=target)

    assert found(plan).get("removed-api-in-helm") == severity


def test_a_snapshot_plans_as_its_cluster_does(built_in):
    edits = [AT_31, requests_to(), written_by("flux"), with_a_mesh, supported("1.32", "1.30"), add("stuck_budget")]
    harness = built_in(edited(*edits))
    first, world = harness.plan("cluster-upgrade", kubernetes_version="1.36"), parse_world(harness.snapshot())

    second = built_in(world).plan("cluster-upgrade", kubernetes_version="1.36")

    assert (second.hash, second.findings, len(found(first)) >= 4) == (first.hash, first.findings, True)
