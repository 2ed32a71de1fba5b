"""CUTOVER_SUBSCRIPTIONS, on every way to a cluster."""

import json

import pytest

from aks_cutover.host.routes import dispatch
from shared.arm.subscriptions import OutOfBounds
from tests.support.programs import cutover
from tests.support.worlds import CLUSTER, GROUP, IDENTITY, SUBSCRIPTION
from tests.triggers.auth.doors import open_rollout

OURS = SUBSCRIPTION.rsplit("/", 1)[1]
THEIRS = "07e40000-0000-4000-8000-00000000beef"
THEIR_CLUSTER = CLUSTER.replace(OURS, THEIRS)
THEIR_IDENTITY = IDENTITY.replace(OURS, THEIRS)
CAUSE = f"The subscription {THEIRS} is not in CUTOVER_SUBSCRIPTIONS"


@pytest.fixture(autouse=True)
def twins(shop):
    """The whole shop once more, in a subscription that the app's identity can reach just as well."""
    shop.arm += json.loads(json.dumps(shop.arm).replace(OURS, THEIRS))
    shop.arm[len(shop.arm) // 2]["tags"]["cutover"] = "vnet-integration"


def start(harness, cluster, **parameters):
    return harness.call("POST", "runs", {"runbook": "vnet-integration", "cluster": cluster, "parameters": parameters})


def reached(harness):
    return [call.path for call in harness.cloud.calls if THEIRS in call.path.lower()]


def test_without_the_setting_both_are_in_reach(harness):
    harness = harness()

    assert "names 2 clusters" in start(harness, "shop-prod").json()["detail"]
    assert start(harness, THEIR_CLUSTER).status == 202


@pytest.mark.parametrize(
    ("cluster", "parameters"),
    [(THEIR_CLUSTER, {}), (f" {THEIR_CLUSTER.upper()}", {}), (CLUSTER, {"identity_id": f" {THEIR_IDENTITY.upper()}"})],
)
def test_a_run_that_names_anything_elsewhere_is_refused_before_it_is_stored(harness, cluster, parameters):
    harness = harness(subscriptions=OURS.upper())

    answer = start(harness, cluster, **parameters)

    assert (answer.status, CAUSE in answer.json()["detail"]) == (400, True)
    assert (reached(harness), harness.services.run_store.store.scan("")) == ([], [])


def test_a_name_is_looked_for_only_within_the_limit_and_the_run_succeeds(harness, shop):
    shop.sibling("theirs-only")["id"] = THEIR_CLUSTER.replace("shop-prod", "theirs-only")
    harness = harness(subscriptions=OURS)

    assert "are in CUTOVER_SUBSCRIPTIONS" in start(harness, "theirs-only").json()["detail"]
    run = harness.migrate(cluster="shop-prod")

    assert (run.cluster, run.state, reached(harness)) == (CLUSTER, "succeeded", [])


@pytest.mark.parametrize(
    ("wave", "more", "field"),
    [
        ({"clusters": [CLUSTER, THEIR_CLUSTER]}, {}, "waves.0.clusters.1: "),
        ({"subscriptions": [THEIRS]}, {}, ""),
        ({"clusters": [CLUSTER]}, {"parameters": {"identity_id": THEIR_IDENTITY}}, "parameters.identity_id: "),
        ({"clusters": [CLUSTER], "parameters": {"identity_id": THEIR_IDENTITY}}, {}, "waves.0.parameters.identity_id"),
        (
            {"clusters": [CLUSTER]},
            {"overrides": {"shop-prod": {"parameters": {"identity_id": THEIR_IDENTITY}}}},
            "overrides.shop-prod.parameters.identity_id: ",
        ),
    ],
)
def test_a_rollout_that_names_anything_elsewhere_is_refused(harness, wave, more, field):
    harness = harness(subscriptions=OURS)

    answer = harness.call("POST", "rollouts", {"runbook": "vnet-integration", "waves": [{"name": "all"} | wave]} | more)

    detail = answer.json()["detail"]
    assert (answer.status, detail.startswith(field), CAUSE in detail) == (400, True, True)
    assert (reached(harness), harness.services.run_store.store.scan("")) == ([], [])


def test_a_wave_that_selects_by_tag_finds_only_what_is_within_the_limit(harness):
    harness = harness(subscriptions=OURS)

    rollout = open_rollout(harness, {"name": "all", "tags": {"team": "checkout"}})

    assert (rollout.gate.clusters, reached(harness)) == (1, [])


def test_no_waiver_gets_a_parameter_past_the_limit(harness):
    with pytest.raises(OutOfBounds, match=CAUSE):
        harness(subscriptions=OURS).plan(identity_id=THEIR_IDENTITY, waivers={"missing-permission": "trust me"})


def test_a_cluster_that_depends_on_another_subscription_cannot_be_checked(harness, shop):
    for pool in shop.pools:
        pool["vnetSubnetID"] = pool["vnetSubnetID"].replace(OURS, THEIRS)
    harness = harness(subscriptions=OURS)

    run = harness.open()

    assert (run.state, reached(harness)) == ("blocked", [])
    assert CAUSE in run.plan.obstacles()[0].message


@pytest.mark.parametrize(("limit", "runs"), [((OURS,), 0), ((OURS, THEIRS), 1)])
def test_an_event_from_elsewhere_is_dropped_and_not_delivered_again(harness, limit, runs):
    harness = harness(subscriptions=limit)
    event = {"id": "1", "eventType": "Microsoft.Resources.ResourceWriteSuccess", "subject": THEIR_CLUSTER, "data": {}}
    url = "http://127.0.0.1/runtime/webhooks/EventGrid?functionName=cluster_events"

    answer = dispatch(harness.host, "POST", url, {}, json.dumps([event]).encode())

    assert (answer.status, len(harness.call("GET", "runs").json()["value"])) == (202, runs)
    assert bool(reached(harness)) == bool(runs)


def test_a_run_whose_subscription_leaves_the_list_parks_and_writes_nothing(harness):
    harness = harness(subscriptions=(OURS, THEIRS))
    harness.approved(cluster=THEIR_CLUSTER)
    harness.services.arm.limit.allowed = frozenset({OURS})

    run = harness.until_state("needs_attention")

    assert (run.attention.code, harness.writes) == ("SubscriptionNotAllowed", [])


def test_every_client_passes_the_limit_however_the_path_is_spelled(harness):
    harness = harness(subscriptions=OURS)
    arm, url = harness.services.arm, harness.simulator.url
    calls = [
        lambda: arm.begin(arm.containers(THEIRS).managed_clusters.begin_stop, "shop", "shop-prod"),
        lambda: arm.network(THEIRS).virtual_networks.get("shop-network", "shop-vnet"),
        lambda: arm.identities(THEIRS).user_assigned_identities.delete("shop", "shop-prod-cp-mi"),
        lambda: arm.authorization(OURS).role_assignments.delete(GROUP.replace(OURS, THEIRS), "name"),
        lambda: arm.poll(f"{url}/subscriptions/{THEIRS}/operationresults/1"),
        lambda: arm.result(f"{url}{SUBSCRIPTION}/../../subscriptions/{THEIRS}/resourceGroups"),
        lambda: arm.result(f"{url}//%73ubscriptions//{THEIRS}"),
        lambda: arm.send("DELETE", "/providers/Microsoft.Management/managementGroups/all/providers/x/y/z"),
    ]

    for call in calls:
        with pytest.raises(OutOfBounds):
            call()

    assert harness.cloud.calls == []


def test_a_survey_from_a_laptop_keeps_to_the_limit(shop, tmp_path):
    result = cutover("survey", "vnet-integration", "--world", shop.save(tmp_path), "--json", CUTOVER_SUBSCRIPTIONS=OURS)

    assert [found["cluster"] for found in json.loads(result.stdout)["clusters"]] == [CLUSTER]
