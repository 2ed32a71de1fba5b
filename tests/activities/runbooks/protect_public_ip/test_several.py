"""One run for several Services, or for all."""

import pytest
import yaml

from aks_cutover.simulator.authorization import LOCKS
from tests.activities.runbooks.protect_public_ip.contract import FROM_TWO_GROUPS, assert_all_kept
from tests.contract import test_contract as sweep
from tests.support.fleets import Fleet, RolloutHarness
from tests.support.harness import found
from tests.support.public_ip_world import (
    AZURE,
    EVERY,
    GROUP_KEY,
    IP,
    KEEP,
    MOVE,
    NAME,
    OLD,
    PIN,
    PIP_NAME,
    SEVERAL,
    Operator,
    address_id,
)
from tests.support.sabotage import ABORTS, FAULTS
from tests.support.sweeps import changing_calls
from tests.support.worlds import CLUSTER, NETWORK_CONTRIBUTOR, NODE_GROUP, OLD_PRINCIPAL

API = SEVERAL["shop/api"]
thorough = pytest.mark.thorough


def annotations(harness, name):
    return Operator(harness).service(name)["metadata"].get("annotations", {})


def aborted(harness):
    assert harness.command("abort").status == 202
    assert harness.finish().state == "rolled_back", harness.run.reason
    return harness.run


@pytest.mark.parametrize(
    ("parameters", "released"),
    [
        (PIN, "92b776bdd0b8c338eb35b5a85d0d679ad6a8ed8889ab96cb7d71a8f67a4e973d"),
        (MOVE, "474d129094c063f4f68bbe53dc0e129997c7808c7193378844c291c1bc9866d7"),
    ],
)
def test_a_plan_for_one_service_has_the_hash_that_was_released(harness, shop, parameters, released):
    assert harness().plan(**parameters | {"service": "all"}).hash == released
    shop.several()
    assert harness().plan(**parameters).hash == released


def test_every_spelling_of_a_list_is_the_same_plan(harness, shop):
    shop.several()
    harness = harness()
    spellings = [
        "shop/api,shop/web",
        " shop/web, shop/api,shop/web",
        ["shop/web", "shop/api"],
        '["shop/api","shop/web"]',
    ]
    first, *others = (harness.plan(**MOVE | {"service": spelling}) for spelling in spellings)
    assert {plan.hash for plan in others} == {first.hash}
    assert list(first.step("pin").change["names"]) == ["shop/api", "shop/web"]


def test_all_makes_one_move_for_each_group_and_the_addresses_then_outlive_the_cluster(harness, shop):
    shop.several().shared()
    harness = harness()
    run = harness.migrate(**EVERY)

    assert run.state == "succeeded", run.reason
    assert run.plan.parameters["service"] == "blog/web,mail/smtp,shop/api,shop/web"
    assert [step.id for step in run.plan.steps[3:] if step.kind != "grant_cluster"] == [
        *("untag", "pin", "outwait-cache", "outwait-cache-2", "settle-grants", "validate-move", "validate-move-2"),
        *("move", "annotate-group", "move-2", "annotate-group-2", "verify-address", "lock"),
    ]
    assert [step.owes for step in run.plan.steps if step.owes] == ["annotate-group", "annotate-group-2"]
    assert [call.path for call in harness.sent("/moveResources")] == [
        f"{group}/moveResources" for group in (OLD, NODE_GROUP)
    ]
    assert "at risk" not in run.progress("verify-address").note
    assert_all_kept(harness)
    assert harness.plan(**EVERY).verdict == harness.plan("protect-public-ip", survey=True).verdict == "done"
    Operator(harness).delete_cluster()
    assert all(Operator(harness).address(ip)["tags"] == {"team": "checkout"} for ip in SEVERAL.values())


def test_all_leaves_a_safe_address_where_it_is_and_a_list_moves_it(harness, shop):
    shop.resource(OLD)
    shop.public("blog/web", "203.0.113.82", OLD, safe=True)
    harness = harness()
    plan, named = harness.plan(**EVERY), harness.plan(**MOVE | {"service": "blog/web,shop/web"})

    assert plan.hash == harness.plan(**MOVE).hash
    assert "These need no change, and are left as they are: blog/web." in plan.notes
    assert named.step("move").change["names"] == ["blog-web"]


def test_a_listed_service_that_is_protected_already_is_not_in_the_steps(harness, shop):
    shop.public("shop/api", API, KEEP, safe=True)
    shop.lock(address_id(KEEP, "shop-api"))
    harness = harness()
    assert harness.plan(**MOVE | {"service": "shop/api,shop/web"}).hash == harness.plan(**MOVE).hash


def test_without_a_target_each_address_stays_in_its_own_group(harness, shop):
    shop.several().ip["id"] = address_id(KEEP)
    harness = harness()
    assert harness.migrate(**PIN | {"service": "all"}).state == "succeeded"

    assert harness.sent("/moveResources") == []
    groups = {name: annotations(harness, name).get(GROUP_KEY) for name in SEVERAL}
    assert groups == {"blog/web": "old-addresses", "shop/api": None, "shop/web": "addresses"}
    assert (NETWORK_CONTRIBUTOR, KEEP.lower()) in harness.grants(OLD_PRINCIPAL)
    assert harness.plan(**PIN | {"service": "all"}).verdict == "done"


def test_each_service_that_a_tool_owns_gets_a_patch_of_its_own(harness, shop):
    shop.several().annotations["meta.helm.sh/release-name"] = "shop"
    shop.objects[-1]["metadata"]["annotations"]["meta.helm.sh/release-name"] = "blog"
    patches = harness().plan(**EVERY).attachments
    assert {name: yaml.safe_load(patch)["metadata"]["annotations"] for name, patch in patches.items()} == {
        "blog.web.patch.yaml": {PIP_NAME: "blog-web", GROUP_KEY: "addresses"},
        "shop.web.patch.yaml": {PIP_NAME: NAME, GROUP_KEY: "addresses"},
    }


def test_a_service_that_appears_after_the_plan_is_not_touched_and_is_named(harness, shop):
    harness = harness()
    harness.open(**PIN | {"service": "all"})
    harness.world.objects(CLUSTER).put(shop.service("shop/new", uid=f"1{NAME[-7:]}") | {"status": {}})
    Operator(harness).wait()
    run = harness.finish()

    assert run.state == "succeeded", run.reason
    assert run.progress("verify-address").note.endswith("at risk until another run: shop/new")
    assert annotations(harness, "shop/new") == {}


def test_a_service_that_goes_before_the_window_parks_the_run_before_any_write(harness, shop):
    shop.several()
    harness = harness()
    harness.open(**EVERY)
    Operator(harness).delete_service()
    run = harness.finish()

    assert "Service shop/web: It does not exist" in run.attention.message
    assert "takes a new run" in run.attention.by_hand
    assert not any(progress.touched for progress in run.steps)


def test_a_service_that_has_gone_over_to_the_address_of_another_is_not_pinned(harness, shop):
    shop.several()
    harness = harness()
    harness.approved(**EVERY)
    harness.until_step("pin")
    Operator(harness).service("shop/api")["status"]["loadBalancer"]["ingress"] = [{"ip": IP}]
    annotations(harness, "shop/api")[f"{AZURE}load-balancer-ipv4"] = IP

    assert harness.finish().attention.code == "ServiceChanged"
    assert [PIP_NAME in annotations(harness, name) for name in SEVERAL] == [True, False, True]


@pytest.mark.parametrize(
    "at",
    [
        "move-2",
        *(pytest.param(step, marks=thorough) for step in ("pin", "settle-grants", "validate-move-2", "verify-address")),
    ],
)
def test_the_plan_holds_when_it_is_checked_again_half_way(harness, shop, at):
    shop.several().arm.remove(shop.group)
    harness = harness(approval_valid_hours=1)
    harness.approved(**EVERY)
    if at == "move-2":
        # It waits, with nothing owed, for as long as its plan does not hold.
        harness.until_step("move")
        Operator(harness).annotate({PIP_NAME: None})
        assert harness.finish().attention.code == "NotSafeToMove"
        Operator(harness).annotate({PIP_NAME: NAME})
    else:
        harness.until_step(at)
        assert harness.command("pause").status == 202
    harness.wait(minutes=61)
    harness.command("resume")
    run = harness.finish()

    assert (run.state, len(run.decisions)) == ("succeeded", 2), run.reason
    assert_all_kept(harness)


def test_a_service_that_has_lost_its_pin_does_not_keep_the_others_from_their_group(harness, shop):
    shop.public("shop/api", API)
    harness = harness()
    harness.approved(**EVERY)
    harness.until_step("move")
    del annotations(harness, "shop/api")[PIP_NAME]

    assert harness.finish().attention.code == "PinGone"
    assert [annotations(harness, name).get(GROUP_KEY) for name in ("shop/api", "shop/web")] == [None, "addresses"]


def test_the_others_get_their_group_and_their_way_back_when_an_address_is_deleted_in_mid_move(harness, shop):
    shop.public("shop/api", API)
    harness = harness()
    harness.approved(**EVERY)
    harness.until_step("move")
    harness.world.delete(address_id(name="shop-api"))

    assert harness.finish().attention.code == "VerificationFailed"
    assert annotations(harness, "shop/web")[GROUP_KEY] == "addresses"
    assert "shop-api is in neither" in aborted(harness).reason
    assert (Operator(harness).address()["id"], Operator(harness).address()["tags"]) == (address_id(), shop.tags)


def test_an_abort_leaves_only_the_address_that_somebody_else_has_moved(harness, shop):
    shop.public("shop/api", API)
    harness = harness()
    harness.approved(**EVERY)
    harness.until_step("settle-grants")
    Operator(harness).move()

    assert "annotations of shop/web stay" in aborted(harness).reason
    assert [PIP_NAME in annotations(harness, name) for name in ("shop/api", "shop/web")] == [False, True]
    assert ["k8s-azure-service" in Operator(harness).address(ip)["tags"] for ip in (API, IP)] == [True, False]


@pytest.mark.parametrize("pin", [{PIP_NAME: "shop-api"}, {f"{AZURE}load-balancer-ipv4": API}])
def test_an_abort_moves_back_all_but_the_address_that_a_new_service_has_come_to_use(harness, shop, pin):
    shop.public("shop/api", API)
    harness = harness()
    harness.approved(**EVERY)
    harness.until_step("verify-address")
    newcomer = shop.service("mail/smtp", API, annotations=pin | {GROUP_KEY: "addresses"})
    harness.world.objects(CLUSTER).put(newcomer)

    assert "shop-api stays in addresses" in aborted(harness).reason
    operator = Operator(harness)
    assert [operator.address(ip)["id"] for ip in (API, IP)] == [address_id(KEEP, "shop-api"), address_id()]
    assert (operator.service(), operator.address()["tags"]) == (shop.web, shop.tags)
    assert annotations(harness, "shop/api")[GROUP_KEY] == "addresses"


def test_an_abort_after_both_moves_puts_everything_back(request):
    harness, _, _ = sweep.backwards(FROM_TWO_GROUPS, request.getfixturevalue)
    assert harness.run.state == "rolled_back"
    FROM_TWO_GROUPS.undone(harness)


@thorough
@pytest.mark.parametrize("fault", FAULTS + ABORTS)
def test_a_fault_at_any_write(request, fault):
    sweep.test_a_fault_at_any_write_ends_in_success_or_with_everything_undone(request, FROM_TWO_GROUPS, fault)


@thorough
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_any_write_of_the_way_back(request, fault):
    sweep.test_a_fault_at_any_write_of_the_way_back_still_undoes_everything(request, FROM_TWO_GROUPS, fault)


@thorough
def test_as_many_services_as_a_run_takes(harness, shop):
    for number in range(49):
        shop.public(f"many/s{number}", f"192.0.2.{number}")
    harness = harness()
    run = harness.migrate(**EVERY)

    assert run.state == "succeeded", run.reason
    assert (len(harness.sent("/moveResources")), len(harness.world.all(LOCKS))) == (1, 50)
    took = run.progress("verify-address").ended_at - run.progress("untag").started_at
    settling = run.progress("settle-grants").ended_at - run.progress("settle-grants").started_at
    assert (took - settling).total_seconds() <= run.plan.expected_window_seconds


def test_all_on_a_cluster_without_a_public_address_is_done(harness, shop):
    shop.annotations[f"{AZURE}load-balancer-internal"] = "true"
    shop.service("shop/pending")
    harness = harness()
    plan = harness.plan(**EVERY)
    assert (plan.verdict, found(plan), changing_calls(harness)) == ("done", {"service-left-out": "warning"}, [])


def test_a_rollout_of_all_passes_the_clusters_that_have_none(harness, shop):
    shop.public("shop/api", API)
    fleet = Fleet(2)
    fleet.document["arm"] += shop.arm
    fleet.document["kubernetes"][CLUSTER] = shop.objects
    campaign = RolloutHarness(
        harness(fleet), runbook="protect-public-ip", parameters={"managed_by": "none", "service": ["all"]}
    )
    campaign.decide()

    assert campaign.until(lambda rollout: rollout.is_final).state == "succeeded"
    assert campaign.states() == {"c0": "succeeded", "c1": "succeeded", "shop-prod": "succeeded"}
    assert [PIP_NAME in annotations(campaign.harness, name) for name in ("shop/api", "shop/web")] == [True, True]
