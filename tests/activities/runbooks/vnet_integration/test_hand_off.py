"""The two parts: their order against the plan, what the run waits for, and the other owners' files."""

import json
import re
from datetime import timedelta
from types import SimpleNamespace

import pytest

from activities.engine.pending_steps import plan_for
from activities.kit.steps.grants import READER
from aks_cutover.simulator.authorization import ASSIGNMENTS
from aks_cutover.simulator.wire import arm_error
from aks_cutover.simulator.world import timestamp
from shared.arm.cache import ArmCache
from tests.infra.compiler import bicep, resources
from tests.support.agic_world import ENABLE, AgicWorld
from tests.support.harness import FRIDAY_EVENING
from tests.support.worlds import API_SUBNET, CLUSTER, GROUP, IDENTITY, OLD_PRINCIPAL, SUBSCRIPTION, VNET

HOSTILE = "@Resource[name] StringEquals '${x} \\\\ %{y}'\n"


@pytest.fixture
def shop(shop):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    return shop


def prepare(harness, plan):
    harness.terraform_apply(SimpleNamespace(plan=plan, cluster=plan.cluster), ["first"])


def parts(plan):
    return {name: text for name, text in plan.attachments.items() if name != "vnet-integration.tf"}


@pytest.mark.parametrize(
    ("owner", "when"), [("terraform", "before the plan"), ("bicep", "before approval"), ("external", "after it")]
)
def test_the_plan_and_its_files_hold_whenever_the_first_part_is_applied(harness, shop, owner, when):
    shop.cluster["tags"]["cutover-managed-by"] = owner
    harness = harness(start=FRIDAY_EVENING)
    early = harness.plan()
    moments = {
        "before the plan": lambda: harness.open(window="Sat 01:00-04:00 UTC"),
        "before approval": harness.decide,
        "after it": lambda: None,
    }
    for moment, go_on in moments.items():
        if moment == when:
            prepare(harness, early)
        go_on()
    late = plan_for(harness.services, harness.run, ArmCache(harness.services.arm))

    assert (harness.finish().state, harness.run.plan.hash) == ("succeeded", early.hash)
    assert "NotPrepared" not in harness.alerts()
    assert parts(late) == parts(early) != {}
    assert [call.path.rsplit("/", 1)[1] for call in harness.writes] == ["stop", "start"]


def test_a_subnet_that_was_made_for_one_cluster_is_not_planned_for_its_neighbour(harness, shop):
    other = shop.sibling("other")["id"]
    harness = harness()
    prepare(harness, harness.plan())
    theirs = harness.plan(cluster=other)
    prepare(harness, theirs)

    assert theirs.parameters["subnet_id"] == f"{API_SUBNET}-other"
    assert harness.plan(cluster=other).hash == theirs.hash
    assert harness.plan().parameters["subnet_id"] == API_SUBNET


@pytest.mark.parametrize(
    ("owner", "step", "code"),
    [
        ("none", "approval", "SubnetChanged"),
        ("bicep", "approval", "ChecksFailed"),
        ("bicep", "await-apply", "SubnetChanged"),
    ],
)
def test_a_run_gives_way_when_its_subnet_is_made_for_a_neighbour(harness, shop, owner, step, code):
    other = shop.lean().sibling("other")
    other["tags"]["cutover-managed-by"] = owner
    harness = harness()
    early = harness.plan()
    harness.approved(cluster=other["id"])
    if step == "await-apply":
        harness.until_step(step)
    prepare(harness, early)

    attention = harness.until(lambda run: run.is_final or run.attention).attention

    assert attention and (attention.code, "for another cluster" in attention.message) == (code, True)
    assert harness.count("conversion") == 0
    assert parts(harness.open().plan) == parts(early)
    assert harness.finish().state == "succeeded"


def test_later_files_take_nothing_from_an_identity_that_the_cluster_has_switched_to(harness):
    harness = harness(faults="failed-conversion-reverts")
    early = harness.plan()
    harness.terraform_apply(SimpleNamespace(plan=early, cluster=CLUSTER))
    harness.wait(hours=1)

    late = harness.plan().attachments

    assert list(harness.cluster["identity"]["userAssignedIdentities"]) == [IDENTITY]
    assert late["prepare.tf"] == early.attachments["prepare.tf"]
    assert IDENTITY in late["convert.tf"]


def test_a_later_first_part_keeps_a_given_identity_that_the_earlier_made(harness, shop):
    harness, given = harness(shop.lean()), IDENTITY.replace("shop-prod-cp-mi", "id-shop-prod")
    early = harness.plan(identity_id=given)

    prepare(harness, early)

    assert harness.plan(identity_id=given).attachments["prepare.tf"] == early.attachments["prepare.tf"]


def test_an_identity_in_use_need_not_be_readable(harness, shop):
    identity = shop.lean().user_assigned()["id"]
    harness = harness()

    def forbid(request):
        if request.path.lower() == identity.lower():
            raise arm_error(403, "AuthorizationFailed", "No.")

    harness.cloud.before = forbid
    plan = harness.plan(waivers={"reference-gone": "another team keeps it"})

    assert (plan.verdict, "azurerm_user_assigned_identity" in plan.attachments["prepare.tf"]) == ("ready", False)


def test_a_later_first_part_keeps_its_subnet_once_a_neighbour_shares_it(harness, shop):
    other = shop.lean().sibling("other")
    other["tags"]["cutover-managed-by"] = "none"
    harness = harness()
    early = harness.plan(subnet_cidr="10.20.8.0/27")
    prepare(harness, early)

    assert harness.migrate(cluster=other["id"], subnet_id=API_SUBNET).state == "succeeded"

    assert harness.plan().attachments["prepare.tf"] == early.attachments["prepare.tf"]
    [moved] = [it for it in harness.plan(subnet_cidr="10.20.9.0/28").findings if it.check == "subnet-unusable"]
    assert "first part made it" in moved.fix


def test_neighbours_first_parts_share_no_address_and_say_what_to_do_with_a_shared_grant(harness, shop):
    shop.lean().user_assigned()
    other = shop.sibling("shop_prod")["id"]
    harness = harness()

    files = [harness.plan(cluster=cluster).attachments for cluster in (CLUSTER, other)]

    ours, theirs = (set(re.findall(r"(?m)^resource .*", each["prepare.tf"])) for each in files)
    assert (len(ours), ours & theirs) == (2, set())
    assert re.search(r'RoleAssignmentExists.*\n(#.*\n)*resource "azurerm_role_assignment"', files[0]["prepare.tf"])
    assert "RoleAssignmentExists" in files[0]["prepare.json"]


def test_the_first_part_declares_nothing_that_is_somebody_elses(harness, shop):
    principal = shop.lean().user_assigned()["properties"]["principalId"]
    spare = shop.subnet("spare", "10.20.8.0/28")["id"]
    harness = harness()
    plan = harness.plan(subnet_id=spare)
    prepare(harness, plan)

    for files in (plan.attachments, harness.plan(subnet_id=spare).attachments):
        declared = [line.split('"')[1] for line in files["prepare.tf"].splitlines() if line.startswith("resource")]
        assert (declared, principal in files["prepare.tf"]) == (["azurerm_role_assignment"], True)
        assert "identity" not in files["convert.tf"]
    assert "# Subnet spare exists. Add this" in plan.attachments["prepare.tf"]


def test_the_run_says_what_is_missing_and_asks_only_once_the_grants_have_settled(harness):
    harness = harness()
    plan, world = harness.approved().plan, harness.world

    def told():
        return harness.wait(minutes=2).alerts[-1].message

    assert "subnet shop-vnet-apiserver does not exist; identity shop-prod-cp-mi does not exist. Do not" in told()
    prepare(harness, plan)
    delegations = world.get(API_SUBNET)["properties"].pop("delegations")
    [grant] = [body for body in world.all(ASSIGNMENTS) if body["properties"]["scope"] == VNET]
    world.delete(grant["id"])
    assert "is not delegated to AKS; shop-prod-cp-mi lacks Network Contributor on shop-vnet. Do not" in told()

    world.get(API_SUBNET)["properties"]["delegations"] = delegations
    granted_at = harness.clock.now()
    grant["properties"]["createdOn"] = timestamp(granted_at)
    world.put(grant)
    asked = harness.until(lambda run: "checks have passed" in run.alerts[-1].message).alerts[-1]
    assert asked.at - granted_at == timedelta(minutes=10)
    assert "convert.tf" in harness.run.progress("await-apply").advice


def test_a_grant_that_the_first_part_lacks_is_asked_for_by_role_and_scope(harness, shop):
    harness = harness(shop.lean())
    prepare(harness, harness.approved().plan)
    harness.world.put(shop.grant(OLD_PRINCIPAL, GROUP, READER))

    attention = harness.until(lambda run: run.attention).attention

    for told in (harness.run.alerts[0].message, attention.by_hand):
        assert "Apply the plan's" not in told
        role, scope, holder = re.search(r"role (\S+) on (\S+) for (\S+)\. ", told).groups()
    harness.world.put(shop.grant(harness.world.get(holder)["properties"]["principalId"], scope, role))
    harness.command("resume")
    assert harness.finish().state == "succeeded"


@pytest.mark.parametrize(("window", "state"), [(None, "needs_attention"), ("Sat 01:00-02:30 UTC", "awaiting_window")])
def test_no_hook_is_called_without_the_first_part_and_the_wait_for_it_ends(harness, shop, team, window, state):
    harness = harness(shop.lean(), site=team.site("apply"), start=FRIDAY_EVENING)
    harness.approved(window=window)

    run = harness.until(lambda run: run.alerts and run.state != "running")
    assert (run.state, team.calls, set(harness.alerts())) == (state, [], {"NotPrepared"})
    if run.attention:
        prepare(harness, run.plan)
        harness.command("resume")
        harness.until(lambda run: team.calls)


def test_a_run_that_was_handed_one_file_asks_for_it_at_once(harness):
    harness = harness()
    transaction = harness.services.run_store.transaction(harness.open().id)
    one = {"vnet-integration.tf": transaction.run.plan.attachments["vnet-integration.tf"]}
    transaction.run.plan = transaction.run.plan.model_copy(update={"attachments": one})
    transaction.commit()

    assert harness.finish().state == "succeeded"
    assert [alert.message for alert in harness.run.alerts] == ["The checks have passed. Apply the plan's HCL now."]


def test_an_external_owner_is_given_the_properties(harness, shop):
    shop.cluster["tags"]["cutover-managed-by"] = "external"
    shop.access["disableRunCommand"] = True

    [cluster] = json.loads(harness().plan().attachments["convert.json"])["resources"]

    assert (cluster["id"], cluster["identity"]["userAssignedIdentities"]) == (CLUSTER, {IDENTITY: {}})
    assert cluster["properties"]["apiServerAccessProfile"] == {
        "authorizedIPRanges": ["198.51.100.0/24", "203.0.113.40/32"],
        "disableRunCommand": True,
        "enableVnetIntegration": True,
        "subnetId": API_SUBNET,
    }


TEMPLATE = """
import * as convert from 'convert.bicep'
import * as agic from 'enable-agic.bicep'
import * as blueGreen from 'blue-green.bicep'

module first 'prepare.bicep' = {
  name: 'first'
  scope: subscription()
}
resource cluster 'Microsoft.ContainerService/managedClusters@2024-03-02-preview' = {
  name: 'shop-prod'
  location: resourceGroup().location
  identity: convert.cluster.identity
  properties: {
    apiServerAccessProfile: convert.cluster.properties.apiServerAccessProfile
    addonProfiles: agic.cluster.properties.addonProfiles
    kubernetesVersion: blueGreen.cluster.properties.kubernetesVersion
  }
}
resource pool 'Microsoft.ContainerService/managedClusters/agentPools@2024-03-02-preview' = {
  parent: cluster
  name: blueGreen.pool.name
  properties: blueGreen.pool.properties
}
"""


def test_the_bicep_of_every_hand_off_compiles_in_a_template_that_uses_it(harness, tmp_path):
    shop = AgicWorld()
    shop.cluster["tags"] |= {"cutover-managed-by": "bicep"} | dict.fromkeys(["null", "true", "false", "for"], "x")
    shop.grant(OLD_PRINCIPAL, SUBSCRIPTION, "f1a07417-d97a-45cb-824c-7a7467783830", condition=HOSTILE)
    shop.grant(OLD_PRINCIPAL, CLUSTER.rsplit("/", 4)[0], "12338af0-0e69-4776-bea7-57ae8d297424")
    shop.grant(
        OLD_PRINCIPAL, "/providers/Microsoft.Management/managementGroups/all", "f25e0fa2-a7c8-4377-a976-54943a77a395"
    )
    harness = harness(shop).built_in()
    files = harness.plan().attachments | harness.plan(**ENABLE).attachments
    files |= harness.plan("blue-green", pool="apps", kubernetes_version="1.35.2").attachments
    for name, text in (files | {"main.bicep": TEMPLATE}).items():
        (tmp_path / name).write_text(text)

    made = list(resources(bicep("build", tmp_path / "main.bicep"), None))

    listed = json.loads(files["prepare.json"])["resources"]
    by_hand = [body for body in listed if "managementGroups" in body["id"]]
    assert len(by_hand) == files["prepare.bicep"].count("By hand") == 1
    assert {body["name"].rsplit("/", 1)[-1] for body in made} >= {
        body["id"].rsplit("/", 1)[1] for body in listed if body not in by_hand
    }
    assert HOSTILE in [body.get("properties", {}).get("condition") for body in made if "Assign" in body["type"]]
