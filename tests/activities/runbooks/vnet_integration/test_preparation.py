"""The subnet and the identity."""

import pytest

from tests.support.harness import found
from tests.support.worlds import (
    API_SUBNET,
    DELEGATED,
    IDENTITY,
    NETWORK,
    NETWORK_CONTRIBUTOR,
    NODE_GROUP,
    OLD_PRINCIPAL,
    SUBSCRIPTION,
    VNET,
)

READER = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
DES_OPERATOR = "136d308c-0937-4a49-9bd7-edfb42adbffc"


def kinds(plan):
    return list(dict.fromkeys(step.kind for step in plan.steps))


def subnet_of(plan):
    return plan.parameters["subnet_id"].rsplit("/", 1)[1], plan.parameters["subnet_cidr"]


def test_the_steps_and_where_the_way_back_ends(harness):
    plan = harness().plan()

    assert kinds(plan) == [
        *["approval", "subnet", "identity", "grant_role", "settle_grants", "window", "recheck", "baseline"],
        *["switch_identity", "convert", "stop", "settle", "start", "verify"],
    ]
    assert (plan.verdict, plan.point_of_no_return, plan.expected_downtime_seconds) == ("ready", "convert", 1380)


def test_the_first_free_range_is_clear_of_subnets_and_of_the_service_and_pod_ranges(harness, shop):
    assert subnet_of(harness().plan()) == ("shop-vnet-apiserver", "10.20.4.64/28")
    shop.network |= {"serviceCidr": "10.20.4.64/26", "podCidrs": ["10.20.4.128/25", "fd00::/64"]}
    assert subnet_of(harness().plan())[1] == "10.20.5.0/28"
    assert subnet_of(harness().plan(reserved_range="10.20.30.0/23"))[1] == "10.20.30.0/28"


def test_a_fit_subnet_of_the_usual_name_is_used_as_it_is(harness, shop):
    shop.subnet("shop-vnet-apiserver", "10.20.9.0/28", delegations=DELEGATED)
    harness = harness()

    run = harness.migrate()

    assert (run.state, subnet_of(run.plan)) == ("succeeded", ("shop-vnet-apiserver", "10.20.9.0/28"))
    assert not any("apiserver" in call.path for call in harness.writes)


def test_an_unfit_subnet_of_the_usual_name_is_left_alone(harness, shop):
    shop.subnet("shop-vnet-apiserver", "10.20.9.0/29")

    assert subnet_of(harness().plan()) == ("shop-vnet-apiserver-shop-prod", "10.20.4.64/28")


def test_delegating_a_given_subnet_keeps_everything_else_on_it(harness, shop):
    group = shop.resource(f"{NETWORK}/networkSecurityGroups/api")
    kept = {"networkSecurityGroup": {"id": group["id"]}, "futureSetting": {"on": True}}
    given = shop.subnet("mine", "10.20.9.0/28", **kept)
    harness = harness()

    assert harness.migrate(subnet_id=given["id"].upper()).state == "succeeded"

    properties = harness.world.get(given["id"])["properties"]
    assert properties.items() >= kept.items()
    assert properties["delegations"][0]["properties"]["serviceName"] == "Microsoft.ContainerService/managedClusters"


def test_a_second_cluster_in_the_vnet_gets_a_subnet_of_its_own(harness, shop):
    shop.lean().sibling("shop-test")
    harness = harness()
    harness.migrate()

    second = harness.migrate(cluster="shop-test")

    assert (second.state, subnet_of(second.plan)) == ("succeeded", ("shop-vnet-apiserver-shop-test", "10.20.4.80/28"))


def test_two_runs_planned_together_do_not_choose_the_same_subnet(harness, shop):
    shop.lean().sibling("shop-test")
    harness = harness()
    first, second = harness.open(), harness.open(cluster="shop-test")
    harness.approve(first)
    harness.approve(second)

    assert [harness.play(run.id).state for run in (first, second)] == ["succeeded"] * 2
    assert [subnet_of(run.plan)[1] for run in (first, second)] == ["10.20.4.64/28", "10.20.4.80/28"]


def test_a_subnet_that_was_taken_after_the_plan_is_not_overwritten(harness):
    harness = harness()
    harness.approved()
    theirs = {"id": API_SUBNET, "properties": {"addressPrefix": "10.20.20.0/24"}}
    harness.world.put(theirs)

    assert (harness.finish().attention.code, harness.writes) == ("SubnetChanged", [])


def test_the_new_identity_gets_the_vnet_the_disk_rights_and_all_that_the_old_one_held(harness, shop):
    registry = shop.resource(
        "/subscriptions/22222222-0000-4000-8000-000000000000/resourceGroups/hub/providers/Microsoft.Storage/accounts/a"
    )
    shop.grant(OLD_PRINCIPAL, registry["id"], "custom-role", condition="@Resource[x] StringEquals 'y'")
    shop.grant(OLD_PRINCIPAL, SUBSCRIPTION, "another-role")
    shop.grant("somebody-else", NODE_GROUP, "not-ours")
    table = shop.resource(f"{NETWORK}/routeTables/nodes")
    shop.node_subnet["routeTable"] = {"id": table["id"]}
    harness = harness()
    old = harness.grants(OLD_PRINCIPAL)

    assert harness.migrate().state == "succeeded"

    principal = harness.world.get(IDENTITY)["properties"]["principalId"]
    assert harness.grants(OLD_PRINCIPAL) == old, "old grants stay"
    assert harness.grants(principal) == old | {
        (NETWORK_CONTRIBUTOR, VNET.lower()),
        (NETWORK_CONTRIBUTOR, table["id"].lower()),
        (DES_OPERATOR, NODE_GROUP.lower()),
        (READER, shop.properties["diskEncryptionSetID"].lower()),
    }
    copies = harness.world.all("microsoft.authorization/roleassignments", registry["id"])
    assert [copy["properties"]["condition"] for copy in copies] == ["@Resource[x] StringEquals 'y'"] * 2


def test_a_user_assigned_identity_is_kept(harness, shop):
    own = shop.lean().user_assigned()
    harness = harness()

    run = harness.migrate()

    assert run.state == "succeeded"
    assert not {"identity", "switch_identity"} & set(kinds(run.plan))
    assert list(harness.cluster["identity"]["userAssignedIdentities"]) == [own["id"]]
    assert harness.grants(own["properties"]["principalId"]) == {(NETWORK_CONTRIBUTOR, VNET.lower())}


def test_a_grant_that_is_inherited_is_not_made_again(harness, shop):
    own = shop.lean().user_assigned()
    shop.grant(own["properties"]["principalId"], SUBSCRIPTION)

    assert "grant_role" not in kinds(harness().plan())


@pytest.mark.parametrize("fault", [None, "slow-grant"])
def test_the_cluster_is_not_touched_before_the_grants_have_settled(harness, fault):
    harness = harness(faults=fault, grant_settle_minutes=5)

    assert harness.migrate().state == "succeeded"

    last_grant = max(call.at for call in harness.writes if "roleAssignments" in call.path)
    puts = [call for call in harness.writes if call.path.endswith("/shop-prod")]
    assert (puts[0].at - last_grant).total_seconds() == 300
    assert {call.status for call in puts} == ({200, 400} if fault else {200})


def test_the_hash_covers_intent_and_not_state(harness, shop):
    plain = harness().plan().hash
    assert harness().plan(settle_minutes=20).hash != plain
    assert harness().plan(waivers={"too-many-nodes": "agreed"}).hash != plain
    assert harness().plan(cluster="SHOP-PROD", settle_minutes="15", managed_by="none").hash == plain
    shop.pools[1]["count"] = 50
    shop.pod("shop/bare", owner=None)
    shop.vnet["id"] = shop.vnet["id"].lower()
    plan = harness().plan()
    assert (plan.hash, found(plan)) == (plain, {"standalone-pods": "warning"})


def test_two_runs_do_not_both_choose_one_empty_subnet_though_it_could_hold_both(shop, harness):
    shop.subnet("shop-vnet-apiserver", "10.20.8.0/26", delegations=DELEGATED)
    shop.sibling("shop-test")
    app = harness()

    chosen = [app.open(cluster=name).plan.parameters["subnet_id"] for name in ("shop-prod", "shop-test")]

    assert chosen == [API_SUBNET, f"{API_SUBNET}-shop-test"]


@pytest.mark.parametrize(
    ("settings", "minutes"),
    [
        ({"nodeSoakDurationInMinutes": 10}, 4 * 10 * 14),
        ({"maxSurge": "50%"}, 4 * 2 * 4),
        ({"maxSurge": "0", "maxUnavailable": "2"}, 80),
    ],
)
def test_the_estimate_sums_over_the_pools_and_counts_their_soak(shop, harness, settings, minutes):
    shop.pools[:] = [shop.pools[0] | {"name": f"p{n}", "count": 10, "upgradeSettings": settings} for n in range(4)]

    assert harness().plan().step("convert").expected_seconds == 60 * minutes
