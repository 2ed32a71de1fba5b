import pytest
import yaml

from aks_cutover.fleet.manifests import read_manifests
from aks_cutover.simulator.authorization import LOCKS
from aks_cutover.simulator.faults import Faults
from shared.models.failure import BadInput
from tests.support.harness import found
from tests.support.public_ip_world import GROUP_KEY, IP, IPV6, KEEP, MOVE, NAME, PIN, PIP_NAME, Operator, address_id
from tests.support.sweeps import changes_in_azure, changing_calls
from tests.support.worlds import CLUSTER, NETWORK_CONTRIBUTOR, OLD_PRINCIPAL


def test_the_run_follows_the_safe_order_and_the_address_then_survives_everything(harness):
    harness = harness()
    run = harness.migrate(**MOVE)

    assert run.state == "succeeded", run.reason
    assert [step.kind for step in run.plan.steps[3:]] == [
        *("untag", "pin", "outwait_cache", "grant_cluster", "settle_grants"),
        *("validate_move", "move", "annotate_group", "verify_address", "lock"),
    ]
    untag, pin, grant, *_ = changing_calls(harness)
    assert untag.path == address_id()
    assert (grant.at - pin.at).total_seconds() > 120
    operator = Operator(harness)
    assert operator.address()["tags"] == {"team": "checkout"}
    assert (NETWORK_CONTRIBUTOR, KEEP.lower()) in harness.grants(OLD_PRINCIPAL)
    assert harness.plan(**MOVE).verdict == "done"

    (lock,) = harness.world.all(LOCKS, address_id(KEEP))
    operator.unlock(lock["id"])
    operator.recreate_service()
    assert operator.served_on() == [IP]
    operator.delete_cluster()
    assert harness.world.find(CLUSTER) is None
    assert operator.address()["properties"]["dnsSettings"] == {"domainNameLabel": "shop"}


def test_without_a_target_it_stops_after_pinning_and_says_what_is_left(harness):
    harness = harness()
    run = harness.migrate(**PIN)

    assert [step.id for step in run.plan.steps[3:]] == ["untag", "pin", "verify-address"]
    assert any("still deleted with the cluster" in note for note in run.plan.notes)
    operator = Operator(harness)
    operator.recreate_service()
    assert operator.served_on() == [IP]
    again = harness.plan(**PIN)
    assert (again.verdict, found(again)) == ("done", {"ip-at-risk": "warning"})


def test_every_family_of_every_service_that_shares_the_address_is_kept(harness, shop):
    shop.dual_stack().shared().service("shop/unrelated", "203.0.113.99")
    harness = harness()
    assert harness.migrate(**MOVE | {"service": "mail/smtp"}).state == "succeeded"

    operator = Operator(harness)
    assert operator.service("mail/smtp")["metadata"]["annotations"][PIP_NAME] == NAME
    assert "annotations" not in operator.service("shop/unrelated")["metadata"]
    operator.recreate_service()
    assert operator.served_on() == [IP, IPV6]
    assert operator.address(IPV6)["id"].startswith(KEEP)


@pytest.mark.parametrize(
    ("tags", "left"),
    [
        ({"service": "shop/web", "kubernetes-cluster-name": "k", "kubernetes-dns-label-service": "shop/web"}, {}),
        ({"k8s-azure-service": "shop/web", "service": "shop/web", "k8s-azure-dns-label-service": "shop/web"}, {}),
        ({"k8s-azure-service": "shop/web", "service": "Checkout"}, {"k8s-azure-service": "", "service": "Checkout"}),
    ],
)
def test_both_generations_of_tags_go_and_the_users_own_stay(harness, shop, tags, left):
    shop.ip["tags"] = tags
    harness = harness()
    assert harness.migrate(**PIN).state == "succeeded"
    operator = Operator(harness)
    operator.recreate_service()
    operator.delete_service()
    assert operator.address()["tags"] == left


def test_a_missing_target_group_is_created_and_a_handmade_world_needs_no_uid(harness, shop):
    shop.arm.remove(shop.group)
    del shop.web["metadata"]["uid"], shop.web["spec"]["ipFamilies"], shop.ip["etag"]
    harness = harness()
    assert harness.migrate(**MOVE).state == "succeeded"
    assert harness.world.get(KEEP)["location"] == "westeurope"
    assert Operator(harness).served_on() == [IP]


def test_an_address_that_was_moved_by_hand_is_pinned_where_it_is(harness, shop):
    shop.ip["id"] = address_id(KEEP)
    harness = harness()
    assert harness.migrate(**PIN).state == "succeeded"
    assert Operator(harness).service()["metadata"]["annotations"][GROUP_KEY] == "addresses"
    assert Operator(harness).served_on() == [IP]


@pytest.mark.parametrize("fault", ["throttle", "lost-response", "slow-grant"])
def test_it_gets_through_a_bad_night(harness, fault):
    harness = harness(faults=fault)
    assert harness.migrate(**MOVE).state == "succeeded"
    assert not Operator(harness).sync_fails()


def test_nothing_is_locked_while_the_provider_cannot_sync(harness):
    harness = harness(faults=Faults(grant_seconds=86_400))
    run = harness.migrate(**MOVE)
    assert run.state == "needs_attention"
    assert "cannot sync Service shop/web: AuthorizationFailed" in run.attention.message
    assert harness.world.all(LOCKS) == []


@pytest.mark.parametrize(("faults", "step"), [("move-refused", "validate-move"), (Faults(failing_moves=1), "move")])
def test_a_move_that_azure_refuses_parks_the_run_and_can_be_aborted(harness, faults, step):
    harness = harness(faults=faults)
    run = harness.migrate(**MOVE)
    assert (run.state, run.progress(step).status) == ("needs_attention", "failed")
    assert run.attention.code.startswith("ResourceMove")
    assert harness.command("abort").status == 202
    assert harness.finish().state == "rolled_back"
    assert changes_in_azure(harness) == []


def test_a_failed_move_is_made_again_on_resume(harness):
    harness = harness(faults=Faults(failing_moves=1))
    harness.migrate(**MOVE)
    harness.command("resume")
    assert harness.finish().state == "succeeded"


def test_a_pin_that_is_dropped_while_the_grant_settles_stops_the_move(harness):
    harness = harness()
    harness.approved(**MOVE)
    harness.until_step("settle-grants")
    Operator(harness).annotate({PIP_NAME: None})
    assert harness.finish().attention.code == "NotSafeToMove"
    assert Operator(harness).served_on() == [IP]


def test_a_service_that_comes_to_share_the_address_stops_the_move(harness, shop):
    harness = harness()
    harness.approved(**MOVE)
    harness.until_step("settle-grants")
    harness.world.objects(CLUSTER).put(shop.shared().objects[-1])
    assert "mail/smtp has come to share" in harness.finish().attention.message
    assert Operator(harness).address()["id"] == address_id()


@pytest.mark.parametrize(
    ("step", "part", "change", "said"),
    [
        ("outwait-cache", "tags", {"service": "shop/web"}, "ownership tag again"),
        ("verify-address", "properties", {"dnsSettings": {}}, "DNS label"),
        ("verify-address", "properties", {"ipAddress": "203.0.113.7"}, f"not {IP}"),
    ],
)
def test_the_proof_fails_when_the_address_is_not_as_it_should_be(harness, shop, step, part, change, said):
    shop.annotations.clear()
    harness = harness()
    harness.approved(**MOVE)
    harness.until_step(step)
    Operator(harness).address()[part] |= change
    run = harness.finish()
    assert (run.progress(step).status, run.attention.code) == ("failed", "VerificationFailed")
    assert said in run.attention.message


@pytest.mark.parametrize("current", [{}, {"k8s-azure-service": ""}, {"k8s-azure-service": "shop/web"}])
def test_undo_puts_back_exactly_the_tags_that_were_there(harness, shop, current):
    shop.ip["tags"] = {"service": "Checkout", "k8s-azure-cluster-name": "kubernetes"} | current
    harness = harness()
    harness.approved(**PIN)
    harness.until(lambda run: run.progress("untag").touched)
    harness.command("abort")
    assert harness.finish().state == "rolled_back"
    assert Operator(harness).address()["tags"] == shop.ip["tags"]


def test_undo_leaves_an_address_untagged_once_its_service_has_gone(harness):
    harness = harness()
    harness.approved(**MOVE)
    harness.until_step("settle-grants")
    Operator(harness).delete_service()
    harness.command("abort")
    assert harness.finish().state == "rolled_back"
    assert Operator(harness).address()["tags"] == {"team": "checkout"}


def test_undo_keeps_the_pin_of_a_service_that_was_recreated_meanwhile(harness):
    harness = harness()
    harness.approved(**MOVE)
    harness.until_step("settle-grants")
    Operator(harness).recreate_service()
    harness.command("abort")
    assert harness.finish().state == "rolled_back"
    Operator(harness).wait()
    assert Operator(harness).served_on() == [IP]


@pytest.mark.parametrize("approval_lapses", [False, True])
@pytest.mark.parametrize("after", ["untag", "pin", "create-group", "settle-grants", "validate-move", "verify-address"])
def test_the_plan_holds_when_it_is_checked_again_half_way(harness, shop, after, approval_lapses):
    shop.shared().arm.remove(shop.group)
    harness = harness(approval_valid_hours=1)
    harness.approved(**MOVE)
    harness.until_step(after)
    assert harness.command("pause").status == 202
    harness.wait(minutes=61 if approval_lapses else 1)
    harness.command("resume")
    run = harness.finish()
    assert run.state == "succeeded", run.reason
    assert len(run.decisions) == (2 if approval_lapses else 1)


def test_the_plan_carries_the_patch_for_a_service_that_a_tool_owns(harness, shop):
    shop.shared().annotations["meta.helm.sh/release-name"] = "shop"
    (patch,) = harness().plan(**MOVE).attachments.values()
    annotations = {PIP_NAME: NAME, GROUP_KEY: "addresses"}
    assert yaml.safe_load(patch)["metadata"] == {"namespace": "shop", "name": "web", "annotations": annotations}


def test_a_survey_lists_every_address_at_risk_however_many(harness, shop):
    for number in range(30):
        shop.address(f"ip-{number}", f"192.0.2.{number}", owner=f"many/s{number}")
        shop.service(f"many/s{number}", f"192.0.2.{number}")
    plan = harness().plan("protect-public-ip", survey=True)
    said = " ".join(finding.message for finding in plan.findings)
    assert (plan.verdict, found(plan)) == ("ready", {"ip-at-risk": "warning"})
    assert all(f"(ip-{number})" in said for number in range(30))


def test_a_survey_says_in_its_first_finding_what_is_at_risk_and_that_ready_is_not_safe(harness, shop):
    shop.shared().public("shop/api", "203.0.113.81")
    shop.public("shop/safe", "203.0.113.82", KEEP, safe=True)
    first, *others = harness().plan("protect-public-ip", survey=True).findings
    _, listed = first.message.split("2 addresses of this cluster are at risk: ")
    assert (IP in listed, "203.0.113.81" in listed, "203.0.113.82" in listed) == (True, True, False)
    assert "ready does not mean safe" in first.message
    assert ["is at risk" in finding.message for finding in others] == [True, True]


def test_a_survey_passes_a_safe_address_and_never_one_that_it_cannot_see(harness, shop):
    shop.kept_outside().tags.clear()
    assert harness().plan("protect-public-ip", survey=True).verdict == "done"
    shop.service("shop/lost", "203.0.113.99")
    assert harness().plan("protect-public-ip", survey=True).verdict == "unknown"


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({}, "service is required"),
        ({"service": "web"}, "not namespace/name"),
        ({"service": "shop/../x"}, "not namespace/name"),
        ({"service": "shop/web,api"}, "'api' is not namespace/name"),
        ({"service": ["shop/web", 7]}, "'7' is not namespace/name"),
        ({"service": "shop/web,"}, "a name is empty"),
        ({"service": []}, "a name is empty"),
        ({"service": "all,shop/web"}, "all stands alone"),
        ({"service": "[shop/web]"}, "not a JSON list"),
        ({"service": [f"many/s{number}" for number in range(51)]}, "51 Services are listed.*at most 50"),
        ({"service": "shop/web", "target_resource_group": "a/b"}, "resource group"),
        ({"service": "shop/web", "target_resource_group": ".."}, "resource group"),
    ],
)
def test_bad_input_is_named_and_leaves_no_run(harness, parameters, said):
    harness = harness()
    with pytest.raises(BadInput, match=said):
        harness.plan("protect-public-ip", **parameters)
    answer = harness.call(
        "POST", "runs", {"runbook": "protect-public-ip", "cluster": CLUSTER, "parameters": parameters}
    )
    assert answer.status == 400
    assert harness.call("GET", "runs").json()["value"] == []


def test_a_snapshot_of_the_services_gives_the_same_plan_without_other_annotations(harness, shop):
    shop.shared().annotations["example.com/token"] = "hunter2"
    first = harness()
    with first.services.kube.connect(first.inputs().arm_cache.cluster(CLUSTER)) as kube:
        shop.objects[:] = read_manifests(kube)
    expected = first.plan(**MOVE).hash
    assert "hunter2" not in str(shop.objects)
    assert harness().plan(**MOVE).hash == expected
