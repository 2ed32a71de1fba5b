"""Who is in which wave, what an approval covers, and when each cluster may start."""

import traceback
from datetime import UTC, datetime, timedelta

import pytest

from aks_cutover.host.rehearsal import APPROVER, REQUESTER
from aks_cutover.simulator.wire import arm_error
from shared.arm.pacing import Pacer
from shared.models.failure import CutoverError
from shared.models.rollout import wave_hash
from shared.models.wave_rules import PER_SUBSCRIPTION
from shared.store import records
from tests.support.agic_world import GATEWAY, AgicWorld
from tests.support.fleets import Fleet, RolloutHarness, subscription, wave
from tests.support.harness import START
from tests.support.worlds import manifest


def waves_of(campaign):
    return {item["cluster"].rsplit("/", 1)[1]: item["wave"] for item in campaign.document()["clusters"]}


def test_a_cluster_is_in_the_wave_that_lists_it_or_else_in_the_first_that_selects_it(harness):
    fleet = Fleet()
    fleet.add("dev", Env="dev")
    fleet.add("vital", env="dev")
    fleet.add("east", region="eastus", env="prod")
    fleet.add("other", in_subscription=1, env="prod")
    fleet.add("tiered", tier="1")
    fleet.add("nowhere", env="DEV")
    waves = [
        wave("by tag", tags={"ENV": "dev"}),
        wave("by both", tags={"env": None}, regions="East US"),
        wave("by subscription", subscriptions=[f"Simulated {subscription(1)[:8]}"]),
        wave(4, tags={"tier": 1}),
        wave("listed", clusters=["FLEET/Vital"]),
    ]

    assert waves_of(RolloutHarness(harness(fleet), *waves)) == {
        "dev": "by tag",
        "east": "by both",
        "other": "by subscription",
        "tiered": "4",
        "vital": "listed",
    }


def test_membership_is_frozen_at_the_start(harness):
    fleet = Fleet(1, ring="1")
    fleet.add("untagged", ring="2")
    fleet.add("latecomer")
    campaign = RolloutHarness(harness(fleet), wave("one", tags={"ring": "1"}), wave("two", tags={"ring": "2"}))
    campaign.live("untagged")["tags"] = {}
    campaign.harness.world.get(fleet.clusters["latecomer"]["id"])["tags"] = {"ring": "2"}

    assert campaign.play().state == "succeeded"
    assert campaign.happened("stop") == ["c0", "untagged"]


@pytest.mark.parametrize(("status", "starts"), [(403, True), (500, False)])
def test_a_subscription_that_fails_to_answer_is_not_taken_for_empty(harness, status, starts):
    fleet = Fleet(1)
    fleet.add("unseen", in_subscription=1)
    harness = harness(fleet)

    def refuse(request):
        if subscription(1) in request.path:
            raise arm_error(status, "Refused", "No.")

    harness.cloud.before = refuse
    if starts:
        assert list(RolloutHarness(harness).states()) == ["c0"]
    else:
        with pytest.raises(CutoverError, match="Refused"):
            RolloutHarness(harness)
        assert harness.services.run_store.store.scan("member:") == []


def test_overrides_change_one_clusters_parameters_and_waivers(harness):
    fleet = Fleet(2)
    fleet.document["kubernetes"][fleet.clusters["c1"]["id"]] = [manifest("v1", "Pod", "shop/alone")]
    override = {"parameters": {"settle_minutes": 7}, "waivers": {"standalone-pods": "It is disposable"}}
    campaign = RolloutHarness(harness(fleet), overrides={"c1": override})
    plans = [campaign.run(name).plan for name in ("c0", "c1")]

    assert [(plan.parameters["settle_minutes"], list(plan.waivers)) for plan in plans] == [
        (1, []),
        (7, ["standalone-pods"]),
    ]
    assert campaign.states() == {"c0": "queued", "c1": "queued"}


def test_one_approval_by_a_second_person_covers_exactly_the_waves_plans(harness):
    campaign = RolloutHarness(harness(Fleet(3)), wave("first", clusters=["c0", "c1"]), wave("second", clusters=["c2"]))
    harness, gate = campaign.harness, campaign.rollout.gate
    plans = {run.cluster: run.plan.digest() for run in map(campaign.run, ["c0", "c1"])}
    harness.wait(hours=2)

    assert (gate.clusters, gate.hash) == (2, wave_hash(campaign.id, "first", plans))
    assert campaign.decide(user=REQUESTER).status == 403
    assert campaign.decide(plan_hash=plans.popitem()[1]).status == 409
    alone = campaign.on_run("c0", "approval", APPROVER, decision="approve", plan_hash=campaign.run("c0").plan.hash)
    assert (alone.status, campaign.id in alone.json()["detail"]) == (409, True)
    harness.engine.raise_orchestration_event(campaign.rollout.sleep.instance, campaign.rollout.sleep.event)
    harness.wait(minutes=20)
    assert harness.writes == []

    assert campaign.decide(comment="CHG-1").status == 202
    campaign.until(lambda rollout: rollout.gate)
    harness.wait(hours=2)
    assert campaign.states() == {"c0": "succeeded", "c1": "succeeded", "c2": "queued"}
    assert [campaign.decide(user=user, plan_hash=gate.hash).status for user in (APPROVER, "a third")] == [202, 409]
    assert len(campaign.rollout.decisions) == 1
    decision = campaign.run("c1").approval
    assert (decision.by.name, "CHG-1" in decision.comment) == (APPROVER, True)


def test_a_cluster_whose_plan_has_changed_is_held_and_nothing_is_written_to_it(harness):
    campaign = RolloutHarness(harness(Fleet(2)))
    campaign.live("c0")["identity"]["principalId"] = "0a4e1c57-6d21-4b83-8f90-5c7e2d9a1b01"

    assert campaign.play().state == "incomplete"
    assert campaign.states() == {"c0": "held", "c1": "succeeded"}
    assert "switch-identity" in campaign.member("c0")["reason"]
    assert [call.path for call in campaign.harness.writes if "c0" in call.path.split("/providers/", 1)[1][:60]] == []


def test_a_plan_that_was_tampered_with_in_the_store_is_held(harness):
    campaign = RolloutHarness(harness(Fleet(1)))

    def shorten(transaction):
        plan = transaction.run.plan.model_copy(
            update={"parameters": transaction.run.plan.parameters | {"settle_minutes": 2}}
        )
        transaction.run.plan = plan.model_copy(update={"hash": plan.digest()})

    campaign.harness.services.run_store.change(campaign.run("c0").id, shorten)
    campaign.play()

    assert (campaign.states(), campaign.harness.writes) == ({"c0": "held"}, [])


def test_clusters_on_one_vnet_get_different_subnets_and_take_turns_to_write(harness):
    fleet = Fleet(5, vnet="shared")
    fleet.document["simulation"]["seconds"]["subnet"] = 25
    campaign = RolloutHarness(harness(fleet), wave("a", clusters=["c0"]), wave("b", concurrency=4))

    assert campaign.play().state == "succeeded"
    chosen = [campaign.run(name).plan.parameters for name in fleet.clusters]
    assert len({item["subnet_id"] for item in chosen}) == len({item["subnet_cidr"] for item in chosen}) == 5
    assert [call.status for call in campaign.harness.writes if "/subnets/" in call.path] == [201] * 5
    assert campaign.most_at_once() == 4
    assert campaign.harness.services.run_store.store.scan(records.LOCKS) == []


@pytest.mark.parametrize(
    ("limits", "overall", "in_the_west", "in_the_first_subscription"),
    [
        ({"concurrency": 3}, 3, 2, 2),
        ({"concurrency": 6, "per_region": 1}, 2, 1, 2),
        ({"concurrency": 6, "per_subscription": 1}, 2, 2, 1),
    ],
)
def test_the_limits_are_reached_and_not_passed(harness, limits, overall, in_the_west, in_the_first_subscription):
    fleet = Fleet()
    for name in ("w0a", "e0a", "w1a", "e1a", "w0b", "e1b"):
        fleet.add(name, region={"w": "westeurope", "e": "eastus"}[name[0]], in_subscription=int(name[1]))
    campaign = RolloutHarness(harness(fleet), wave(clusters=list(fleet.clusters), **limits))

    assert campaign.play().state == "succeeded"
    assert campaign.most_at_once() == overall
    assert campaign.most_at_once({"w0a", "w1a", "w0b"}) == in_the_west
    assert campaign.most_at_once({"w0a", "e0a", "w0b"}) == in_the_first_subscription


def test_the_default_limit_keeps_instances_that_share_no_pacing_inside_azures_limits(harness, monkeypatch):
    fleet = Fleet(PER_SUBSCRIPTION + 2)
    fleet.document["simulation"]["seconds"] = {"convert": 300}
    harness = harness(fleet)
    campaign = RolloutHarness(harness, wave(concurrency=100, window="Mon 12:20-17:00 UTC"))
    paced = Pacer.wait_for_turn

    def only_in_the_rollouts_own_turn(pacer, method, path):
        if any(frame.f_code.co_name == "take_rollout_turn" for frame, _ in traceback.walk_stack(None)):
            paced(pacer, method, path)

    monkeypatch.setattr(Pacer, "wait_for_turn", only_in_the_rollouts_own_turn)

    assert campaign.play().state == "succeeded"
    assert campaign.most_at_once() == PER_SUBSCRIPTION
    assert [call for call in harness.cloud.calls if call.status == 429] == []


def test_the_next_wave_waits_for_the_bake_and_the_last_does_not_bake(harness):
    waves = [wave("a", clusters=["c0"], bake_minutes=180), wave("b", clusters=["c1"], bake_minutes=600)]
    campaign = RolloutHarness(harness(Fleet(2)), *waves)
    seen = set()

    rollout = campaign.play(lambda rollout: seen.add(rollout.state))

    spans = campaign.spans()
    assert timedelta(minutes=180) <= spans["c1"][0] - spans["c0"][1] < timedelta(minutes=185)
    assert rollout.updated_at - spans["c1"][1] < timedelta(minutes=5)
    assert "baking" in seen


def test_a_run_that_would_not_fit_waits_untouched_for_the_next_window(harness):
    campaign = RolloutHarness(harness(Fleet(2)), wave(window="Mon,Tue 22:00-22:40 UTC"))
    monday, tuesday = (datetime(2030, 1, day, 22, tzinfo=UTC) for day in (7, 8))
    campaign.decide()
    campaign.harness.wait(hours=20)

    assert (campaign.rollout.state, campaign.states()) == ("awaiting_window", {"c0": "succeeded", "c1": "queued"})
    assert campaign.play().state == "succeeded"
    conversions = campaign.harness.times("conversion")
    assert all(
        timedelta(0) <= at - opens < timedelta(minutes=2)
        for at, opens in zip(conversions, [monday, tuesday], strict=True)
    )
    # Its preparation is done as the window opens, and no earlier than that takes.
    assert timedelta(0) < tuesday - campaign.spans()["c1"][0] <= timedelta(minutes=5)


def test_what_a_single_window_has_no_room_for_is_postponed(harness):
    campaign = RolloutHarness(harness(Fleet(2)), wave(window="2030-01-07T13:00/2030-01-07T13:40 UTC"))

    assert campaign.play().state == "incomplete"
    assert (campaign.states(), campaign.run("c1").state) == ({"c0": "succeeded", "c1": "postponed"}, "expired")


def test_an_approval_that_lapses_between_windows_is_announced_and_asked_for_again(harness):
    campaign = RolloutHarness(harness(Fleet(2), approval_valid_hours=16), wave(window="Mon,Tue 22:00-22:40 UTC"))
    campaign.decide()

    rollout = campaign.until(lambda rollout: rollout.gate)

    assert (rollout.updated_at - START, rollout.gate.clusters) == (timedelta(hours=16), 1)
    assert campaign.alerts() == ["ApprovalExpiring"]
    assert campaign.states() == {"c0": "succeeded", "c1": "queued"}


def test_a_rollout_of_another_runbook_with_a_required_parameter_for_each_cluster(harness):
    overrides = {"shop-prod": {"parameters": {"gateway_id": GATEWAY}}}
    choices = {"runbook": "enable-agic", "parameters": {}, "overrides": overrides}
    campaign = RolloutHarness(harness(AgicWorld()), wave(clusters=["shop-prod"]), **choices)

    assert campaign.play().state == "succeeded"
    assert campaign.live("shop-prod")["properties"]["addonProfiles"]["ingressApplicationGateway"]["enabled"]


def test_under_terraform_each_cluster_is_applied_in_its_turn(harness):
    parameters = {"managed_by": "terraform", "settle_minutes": 1}
    campaign = RolloutHarness(harness(Fleet(2, vnet="shared")), parameters=parameters)

    assert campaign.play(apply=True).state == "succeeded"
    assert campaign.happened("stop") == ["c0", "c1"]
