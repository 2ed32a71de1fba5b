"""The files in infra/roles, with the conditions that the Bicep gives them, are enough and no more than enough."""

import re

import pytest

from activities.kit.steps import grants
from activities.kit.waivers import Waivers
from activities.runbooks.catalog import RUNBOOKS
from aks_cutover.fleet.survey import Selection, run_survey
from aks_cutover.simulator.authorization import ASSIGNMENTS
from aks_cutover.simulator.tokens import APP_OBJECT_ID
from aks_cutover.simulator.world_file import Right
from shared.models.failure import CutoverError
from tests.contract.paths import succeeds
from tests.infra.compiler import FURTHER_ROLE, INFRA, ROLES, evaluated, right
from tests.infra.roles import assert_enough_and_no_more, holding
from tests.support.agic_world import AgicWorld
from tests.support.edits import edited
from tests.support.harness import found
from tests.support.linked_worlds import (
    behind_a_gateway,
    private_with_keys,
    under_appbox,
    with_all_that_is_read,
    with_links,
)
from tests.support.public_ip_world import MOVE, PublicIpWorld
from tests.support.upgrades import at_version, with_a_mesh, written_by
from tests.support.worlds import (
    CLUSTER,
    OLD_PRINCIPAL,
    SUBSCRIPTION,
    VNET,
    Shop,
)

CLEANUP = "vnet-integration-cleanup"
KUBERNETES = "Microsoft.ContainerService/managedClusters"


def use_the_survey_role(begin):
    shop = with_all_that_is_read(with_links(Shop()))
    del shop.network["networkPluginMode"]
    for world in (shop, private_with_keys(), AgicWorld().enabled(), under_appbox()):
        harness = begin(world).built_in()
        for runbook in RUNBOOKS.values():
            result = run_survey(runbook, harness.inputs(survey=True), Selection([], {}, None), {}, Waivers())
            assert CLUSTER in [surveyed.cluster for surveyed in result.clusters]
        assert harness.snapshot()["kubernetes"][CLUSTER]
        assert harness.writes == []
    harness = begin(PublicIpWorld()).built_in()
    assert {found.check for found in harness.plan(**MOVE).findings if found.severity != "warning"} == {
        "missing-permission"
    }
    assert harness.plan("blue-green", pool="apps", kubernetes_version="1.35").verdict == "blocked"
    assert "istio-revision" in found(
        begin(with_a_mesh(Shop())).built_in().plan("cluster-upgrade", kubernetes_version="1.36")
    )
    assert begin(edited(at_version("1.31.4"), written_by("flux"))).snapshot()["kubernetes"][CLUSTER]


def test_the_survey_role_is_enough_for_every_runbook_and_has_nothing_to_spare(request):
    assert_enough_and_no_more("survey", use_the_survey_role, request.getfixturevalue)


def test_the_bicep_knows_every_role():
    loaded = re.findall(
        r"'?([\w-]+)'?: loadJsonContent\('../roles/\1.json'\)", (INFRA / "modules/roles.bicep").read_text()
    )

    assert sorted(loaded) == sorted(ROLES)
    assert {"survey", *RUNBOOKS} <= set(ROLES)


@pytest.mark.parametrize("name", ROLES)
def test_no_role_has_a_way_around_its_limits(name):
    role = ROLES[name]
    # Azure's list of operations lacks identityBindings/read, so only a wildcard can give it.
    child_reads = f"{KUBERNETES}/*/read"
    everything = " ".join([action for action in role["actions"] if action != child_reads] + role["dataActions"])
    ways_around = r"\*|AdminCredential|accessProfiles|runCommand|roleDefinitions|federatedIdentity|impersonate|/exec/"

    assert re.findall(f"(?i){ways_around}|{KUBERNETES}/delete|publicIPAddresses/delete", everything) == []
    assert not Right(**right(name, "/")).allows(f"{KUBERNETES}/accessProfiles/read", {})
    assert ("/secrets/" in everything) == (name in {"capsule-upgrade", "cluster-upgrade"})
    assert bool(evaluated()["conditions"][name]) == bool(re.search("roleAssignments/(write|delete)", everything))


def test_the_survey_role_only_reads():
    role = ROLES["survey"]

    assert [action for action in role["actions"] + role["dataActions"] if not action.endswith("/read")] == [
        f"{KUBERNETES}/listClusterUserCredential/action"
    ]


def status_of(call):
    try:
        call()
    except CutoverError as error:
        return error.failure.status
    return 200


@pytest.mark.parametrize(
    ("role", "principal", "kind", "status"),
    [
        (grants.NETWORK_CONTRIBUTOR, OLD_PRINCIPAL, "ServicePrincipal", 200),
        (grants.OWNER, OLD_PRINCIPAL, "ServicePrincipal", 403),
        (FURTHER_ROLE, OLD_PRINCIPAL, "ServicePrincipal", 403),
        (grants.NETWORK_CONTRIBUTOR, OLD_PRINCIPAL, "User", 403),
        (grants.NETWORK_CONTRIBUTOR, OLD_PRINCIPAL, None, 403),
        (grants.CONTRIBUTOR, APP_OBJECT_ID, "ServicePrincipal", 403),
    ],
)
def test_with_every_role_the_app_grants_and_revokes_only_listed_roles_for_other_identities(
    harness, shop, role, principal, kind, status
):
    existing = shop.grant(principal, CLUSTER, role, principalType=kind)
    harness = harness(holding(shop, *(right(name, SUBSCRIPTION) for name in ROLES)))
    new = f"{SUBSCRIPTION}/providers/Microsoft.Authorization/roleAssignments/{FURTHER_ROLE}"
    send, before = harness.services.arm.send, harness.world.all(ASSIGNMENTS)

    assert status_of(lambda: send("PUT", new, {"properties": existing["properties"]})) == status
    assert status_of(lambda: send("DELETE", existing["id"])) == status
    assert (harness.world.all(ASSIGNMENTS) == before) == (status == 403)


def test_a_role_that_the_condition_leaves_out_blocks_the_plan_until_it_is_made_grantable(harness, shop):
    shop.lean().grant(OLD_PRINCIPAL, VNET, FURTHER_ROLE)
    narrow = [right(name, SUBSCRIPTION) for name in ROLES]

    plan = harness(holding(shop, *narrow)).plan()
    assert found(plan) == {"missing-permission": "blocker"}
    assert FURTHER_ROLE in plan.findings[0].message

    assert harness(holding(shop, *narrow, {"scope": VNET, "actions": ["*"]})).plan().verdict == "ready"

    wider = harness(holding(shop, *(right(name, SUBSCRIPTION, "widerConditions") for name in ROLES)))
    succeeds(wider)
    wider.wait(hours=25)
    assert wider.plan(CLEANUP).verdict == "ready"
    for rights in ([Right(**given) for given in narrow], [Right(**right("survey", SUBSCRIPTION))]):
        wider.world.simulation.rights = rights
        assert found(wider.plan(CLEANUP)) == {"missing-permission": "blocker"}


def test_further_roles_widen_only_the_roles_that_copy_grants():
    widened = [name for name, condition in evaluated()["widerConditions"].items() if FURTHER_ROLE in condition]

    assert sorted(widened) == ["vnet-integration", CLEANUP]


@pytest.mark.parametrize(
    "action",
    [
        "Microsoft.Compute/proximityPlacementGroups/write",
        "Microsoft.Network/applicationGateways/write",
        "Microsoft.Network/publicIPPrefixes/join/action",
        "Microsoft.OperationalInsights/workspaces/sharedKeys/read",
    ],
)
def test_a_right_on_what_the_cluster_only_mentions_is_required_by_the_plan_and_by_the_simulator(harness, shop, action):
    lacking = right("vnet-integration", SUBSCRIPTION) | {"notActions": [action]}
    harness = harness(holding(behind_a_gateway(with_links(shop)), lacking))

    assert [action in finding.message for finding in harness.plan().findings if finding.severity == "blocker"] == [True]
    with pytest.raises(CutoverError, match=f"(?i)LinkedAuthorizationFailed.*{action}"):
        harness.services.arm.send("PUT", CLUSTER, harness.cluster)


def test_a_workspace_that_the_world_does_not_have_is_no_obstacle(harness, shop):
    elsewhere = "/subscriptions/22222222-0000-4000-8000-000000000000/resourceGroups/logs/providers/a/workspaces/b"
    shop.properties["addonProfiles"] = {"omsagent": {"config": {"logAnalyticsWorkspaceResourceID": elsewhere}}}

    assert harness().plan().verdict == "ready"
