"""People acting on a rollout and on its runs at awkward moments."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from aks_cutover.host.rehearsal import APPROVER
from aks_cutover.host.rollout_rehearsal import RolloutPlayer
from tests.support.agic_world import GATEWAY, AgicWorld
from tests.support.fleets import Fleet, RolloutHarness, refuse, request, wave, wildcard_webhook
from tests.support.public_ip_world import MOVE, PublicIpWorld


def gap(campaign, earlier, later):
    spans = campaign.spans()
    return spans[later][0] - spans[earlier][1]


def test_a_halt_on_the_last_cluster_is_shown_and_can_be_lifted(harness):
    campaign = RolloutHarness(harness(Fleet(1)))
    refused = refuse(campaign.harness, "c0-cp-mi")
    campaign.play()
    refused.clear()
    campaign.on_run("c0", "resume")
    campaign.harness.wait(minutes=10)
    assert (campaign.rollout.state, campaign.run("c0").state) == ("needs_attention", "awaiting_window")

    campaign.command("resume")

    assert campaign.play().state == "succeeded"


def test_a_retry_does_not_lift_the_halt_for_a_cluster_that_is_still_down(harness):
    campaign = RolloutHarness(harness(Fleet(2)), wave(concurrency=2))
    refuse(campaign.harness, "c0/start")
    campaign.on_run("c1", "pause")
    campaign.decide()
    campaign.until(lambda rollout: rollout.halted)
    campaign.on_run("c1", "resume")

    assert campaign.command("retry").status == 202
    campaign.harness.wait(minutes=30)

    assert (campaign.happened("conversion"), campaign.rollout.state) == (["c0"], "needs_attention")
    assert "NotRetried" in campaign.alerts()


@pytest.mark.thorough
def test_a_prepared_run_stays_back_until_the_retried_one_has_ended(harness):
    campaign = RolloutHarness(harness(Fleet(2), faults="convert-fails", grant_settle_minutes=70), wave(concurrency=2))
    campaign.on_run("c1", "pause")
    campaign.decide()
    campaign.until(lambda _: campaign.happened("conversion"))
    campaign.on_run("c1", "resume")
    campaign.until(lambda _: campaign.run("c1").state == "awaiting_window")
    campaign.harness.cloud.faults.failing_conversions = 0

    campaign.command("retry")

    assert campaign.play().state == "succeeded"
    assert campaign.harness.times("conversion")[1] > campaign.harness.times("start ended")[0]


def test_no_run_becomes_disruptive_between_a_failure_and_the_rollouts_next_turn(harness):
    campaign = RolloutHarness(harness(Fleet(2)), wave(concurrency=2))
    refuse(campaign.harness, "c0/stop")
    campaign.decide()
    campaign.until(lambda _: campaign.run("c1").progress("settle-grants").status == "running")
    campaign.on_run("c1", "pause")
    campaign.until(lambda _: campaign.run("c0").progress("convert").status == "running")
    # The rollout's turns stop for a while, as on an instance that is slow.
    campaign.harness.host.backend._executions.pop(campaign.rollout.sleep.instance)
    campaign.until(lambda _: campaign.run("c0").state == "needs_attention")

    campaign.harness.services.run_store.change(campaign.run("c1").id, lambda transaction: transaction.enter("running"))
    sleep = campaign.run("c1").sleep
    campaign.harness.engine.raise_orchestration_event(sleep.instance, sleep.event)
    campaign.harness.wait(minutes=3)

    assert (campaign.rollout.halted, campaign.run("c1").state) == (None, "awaiting_window")


def test_a_second_failure_past_the_point_of_no_return_is_named_too(harness):
    campaign = RolloutHarness(harness(Fleet(2), faults="convert-fails"), wave(concurrency=2))

    reason = campaign.play().reason

    assert ("c0 failed" in reason, "c1 failed" in reason, campaign.alerts().count("Halted")) == (True, True, 2)


def test_the_bake_follows_a_canary_that_was_finished_late(harness):
    campaign = RolloutHarness(harness(Fleet(2)), wave("canary", clusters=["c0"], bake_minutes=60), wave("rest"))
    refused = refuse(campaign.harness, "c0-cp-mi")
    campaign.play()
    campaign.harness.wait(hours=2)
    refused.clear()
    campaign.command("resume")
    campaign.until(lambda rollout: rollout.gate)

    campaign.on_run("c0", "resume")
    campaign.harness.wait(seconds=1)

    assert campaign.play().state == "succeeded"
    assert gap(campaign, "c0", "c1") >= timedelta(minutes=60)


@pytest.mark.parametrize("interruption", ["retry", "abort and retry"])
def test_a_retry_does_not_shorten_a_bake(harness, interruption):
    fleet = Fleet(3)
    campaign = RolloutHarness(harness(fleet), wave("canary", clusters=["c0", "c1"], bake_minutes=120), wave("rest"))
    refuse(campaign.harness, "c1-cp-mi")
    campaign.play()
    campaign.on_run("c1", "abort")
    if interruption == "abort and retry":
        campaign.command("abort")
    campaign.harness.wait(minutes=10)
    campaign.harness.world.objects(campaign.member("c1")["cluster"]).put(wildcard_webhook())

    assert campaign.command("retry", states=["failed", "skipped"]).status == 202
    campaign.play()

    assert gap(campaign, "c0", "c2") >= timedelta(minutes=120)


def test_a_run_that_is_paused_midway_keeps_its_place_and_its_wave(harness):
    campaign = RolloutHarness(harness(Fleet(3)), wave("canary", clusters=["c0", "c1"]), wave("rest"))
    campaign.decide()
    campaign.until(lambda _: campaign.run("c0").undoable())

    campaign.on_run("c0", "pause")
    campaign.harness.wait(minutes=30)

    assert campaign.states() == {"c0": "paused", "c1": "queued", "c2": "pending"}
    assert campaign.rollout.state == "needs_attention"
    campaign.on_run("c0", "resume")
    campaign.harness.wait(seconds=1)
    assert (campaign.play().state, campaign.most_at_once()) == ("succeeded", 1)


def test_whoever_retries_cannot_approve_too(harness):
    campaign = RolloutHarness(harness(Fleet(1)))
    campaign.command("abort")
    campaign.play()

    campaign.command("retry", APPROVER, states=["skipped"])
    campaign.until(lambda rollout: rollout.gate)

    assert (campaign.decide().status, campaign.decide(user="a third").status) == (403, 202)


def test_an_expiry_undoes_a_parked_run_in_nobodys_name(harness):
    campaign = RolloutHarness(
        harness(Fleet(2), approval_wait_hours=1), wave("a", clusters=["c0"], failure_budget=1), wave("b")
    )
    refuse(campaign.harness, "c0-cp-mi")
    campaign.decide()

    assert campaign.until(lambda rollout: rollout.is_final).state == "expired"
    assert (
        campaign.run("c0").reason
        == 'Aborted by aks-cutover: "With its rollout. Nobody decided on wave b within 1 hours." '
        "Its changes are undone."
    )


def test_a_busy_cluster_is_not_queued_past_another_blocker(harness):
    world = AgicWorld()
    world.sibling("second")["properties"]["provisioningState"] = "Upgrading"
    choices = {"runbook": "enable-agic", "parameters": {"gateway_id": GATEWAY}}

    campaign = RolloutHarness(harness(world), wave(clusters=["shop-prod", "second"]), **choices)

    assert campaign.states() == {"shop-prod": "queued", "second": "blocked"}


def test_a_single_window_that_has_too_little_left_when_its_wave_comes_postpones(harness):
    late = wave("b", window="2030-01-07T12:00/2030-01-07T12:45 UTC")
    campaign = RolloutHarness(harness(Fleet(2)), wave("a", clusters=["c0"], bake_minutes=30), late)

    campaign.play()

    assert campaign.states() == {"c0": "succeeded", "c1": "postponed"}


def test_a_run_that_refuses_the_abort_at_first_is_aborted_once_it_can_be(harness):
    parameters = {name: value for name, value in MOVE.items() if name not in {"runbook", "waivers"}}
    choices = {"runbook": MOVE["runbook"], "parameters": parameters, "waivers": MOVE.get("waivers")}
    player = RolloutPlayer(harness := harness(PublicIpWorld()), request(wave(clusters=["shop-prod"]), **choices))

    def owes():
        if player.rollout.gate:
            decision = {"decision": "approve", "plan_hash": player.rollout.gate.hash}
            harness.call("POST", f"rollouts/{player.id}/approval", decision, APPROVER)
        return any(harness.read_run(slot.run).debt() for slot in player.rollout.slots.values())

    assert harness.host.run_until(owes, timedelta(hours=2))
    harness.call("POST", f"rollouts/{player.id}/abort", {})

    assert player.play().state == "aborted"
    assert [item["state"] for item in player.document()["clusters"]] == ["skipped"]


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_commands_can_be_brought_to_an_end(harness, caplog, seed):
    dice, fleet = random.Random(seed), Fleet(4, vnet="shared")
    first = wave("a", clusters=["c0", "c1"], failure_budget=dice.choice([0, 1]), bake_minutes=3)
    campaign = RolloutHarness(harness(fleet, identity_handover_minutes=1), first, wave("b", concurrency=2))
    harness, refused = campaign.harness, refuse(campaign.harness)
    for _ in range(40):
        luck, name = dice.random(), dice.choice(sorted(fleet.clusters))
        if campaign.rollout.gate and luck < 0.7:
            assert campaign.decide().status == 202
        elif luck < 0.3:
            assert campaign.command(dice.choice(["pause", "resume", "resume", "retry", "retry", "abort"])).status < 500
        elif luck < 0.6 and campaign.member(name)["run"]:
            assert campaign.on_run(name, dice.choice(["pause", "resume", "resume", "abort"])).status < 500
        elif luck < 0.8:
            refused[:] = [dice.choice([f"{name}-cp-mi", f"{name}/stop", f"Clusters/{name}"])]
        harness.wait(seconds=dice.choice([0, 1, 20, 90, 200]))
        campaign.states()
    refused.clear()

    for _ in range(30):
        rollout = campaign.rollout
        if rollout.gate:
            campaign.decide()
        if rollout.halted or rollout.paused:
            campaign.command("resume")
        for flag in rollout.flags.values():
            harness.call("POST", f"runs/{flag.run}/resume", {})
        harness.host.run_until(lambda: campaign.rollout.is_final, timedelta(minutes=4))

    assert campaign.rollout.is_final, campaign.rollout.reason
    assert list(harness.services.run_store.open_run_ids(queued=True)) == []
    succeeded = [name for name, state in campaign.states().items() if state == "succeeded"]
    assert Counter(campaign.happened("stop")) == Counter(campaign.happened("start ended")) == Counter(succeeded)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
