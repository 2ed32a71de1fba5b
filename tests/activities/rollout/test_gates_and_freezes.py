from datetime import timedelta

import pytest

from activities.rollout.offers import offers_on_rollout
from shared.models.record import Caller
from shared.models.site import WrongSite
from tests.support.fleets import Fleet, RolloutHarness, refuse, wave
from tests.support.public_ip_world import PIN, PublicIpWorld
from tests.support.scenarios import RESUME
from tests.support.team import freeze, thaw
from tests.support.worlds import CLUSTER


def gated(team):
    return [{"type": "http", "name": "shop", "url": f"{team.url}/health"}]


def baking(harness, team):
    fleet = Fleet(3)
    fleet.block("c2")
    harness = harness(fleet, probe_hosts="127.0.0.1")
    waves = wave("canary", clusters=["c0", "c2"], bake_minutes=60), wave("rest", clusters=["c1"])
    rollout = RolloutHarness(harness, *waves, overrides={"c0": {"parameters": {"gates": gated(team)}}})
    rollout.decide()
    rollout.until_state("baking")
    return harness, rollout


def test_gates_follow_any_runbooks_verification(harness, team):
    assert harness(PublicIpWorld()).plan(**PIN, gates=gated(team)).obstacles()[0].check == "gate-host-not-allowed"
    harness = harness(PublicIpWorld(), probe_hosts="127.0.0.1", site=team.site("after"))
    team.answers["health"] = [503]

    run = harness.migrate(**PIN, gates=gated(team))

    assert (run.state, "shop reads 503" in run.reason, team.done()) == ("needs_attention", True, [])
    team.answers["health"] = [503, 200]
    assert (harness.then(RESUME).state, team.done()) == ("succeeded", ["after"])


def test_a_canary_that_breaks_in_its_bake_halts_the_next_wave_until_a_person_goes_on(harness, team):
    harness, rollout = baking(harness, team)
    team.answers["health"] = [*[503] * 4, *[200] * 30, 503]

    harness.wait(minutes=30)
    assert rollout.rollout.state == "baking"
    harness.wait(minutes=10)
    assert (rollout.rollout.state, "shop of fleet/c0 reads 503" in rollout.rollout.reason) == ("needs_attention", True)
    rollout.command("resume")
    harness.wait(hours=2)
    assert rollout.command("retry").status == 202
    harness.wait(minutes=10)
    assert (rollout.alerts(), rollout.states()["c1"]) == (["Halted"] * 2, "pending")

    rollout.command("resume")
    assert rollout.until_state("awaiting_approval").gate.wave == "rest"


@pytest.mark.parametrize(("status", "state"), [(200, "awaiting_approval"), (503, "needs_attention")])
def test_a_bake_that_nobody_watched_ends_only_on_gates_that_pass(harness, team, status, state):
    harness, rollout = baking(harness, team)
    rollout.command("pause")
    team.answers["health"] = [status]
    harness.wait(hours=2)

    rollout.command("resume")
    harness.wait(minutes=5)

    assert rollout.rollout.state == state


def test_a_failed_after_hook_halts_its_rollout_whatever_the_budget(harness, team):
    harness = harness(PublicIpWorld(), site=team.site("after"))
    team.answers["after"] = [400]
    fields = {"runbook": PIN["runbook"], "parameters": {"service": PIN["service"]}}
    rollout = RolloutHarness(harness, wave(clusters=[CLUSTER], failure_budget=5), **fields)
    rollout.decide()

    assert "has failed a gate or a hook" in rollout.until_state("needs_attention").halted


def test_a_frozen_cluster_takes_no_place_from_the_others_and_goes_when_the_freeze_is_over(harness):
    fleet = Fleet()
    for name, env in {"a": "prod", "b": "lab"}.items():
        fleet.add(name, env=env)
    harness = harness(fleet)
    freeze(harness, env="prod")
    rollout = RolloutHarness(harness)
    offer = next(offers_on_rollout(harness.services, rollout.rollout, Caller(id="b", name="B")))
    rollout.decide()

    harness.wait(hours=5)

    assert [said for said in offer.consequences if "The sale" in said and said.endswith("on fleet/a.")]
    assert (rollout.rollout.state, "The sale" in rollout.rollout.reason) == ("awaiting_window", True)
    assert rollout.states() == {"a": "queued", "b": "succeeded"}
    thaw(harness)
    lifted = harness.clock.now()
    assert rollout.until_state("succeeded").updated_at - lifted < timedelta(hours=2)


def test_a_parked_run_keeps_its_place_while_its_hooks_are_in_force_and_a_failed_finally_is_told(harness, team):
    harness = harness(Fleet(2), site=team.site("before", team.hook("ticket", "before"), "finally"))
    team.answers |= {"ticket": [403], "finally": [401]}
    rollout = RolloutHarness(harness, wave(concurrency=1, failure_budget=2))
    rollout.decide()

    harness.wait(hours=1)
    assert team.done() == ["before", "ticket"]
    rollout.on_run("c0", "abort")
    harness.wait(hours=4)

    assert (rollout.alerts().count("FinallyFailed"), team.done()[2:]) == (1, ["finally", "before", "ticket"])


def test_a_wrong_site_file_halts_a_rollout_at_its_next_wave(harness):
    harness = harness(Fleet(2))
    rollout = RolloutHarness(harness, *(wave(name, clusters=[name]) for name in ("c0", "c1")))
    rollout.decide()
    harness.services.site = WrongSite(mistake="site.yaml, line 3: hooks.0.when: no")

    assert "line 3" in rollout.until_state("needs_attention").reason
    assert rollout.states() == {"c0": "succeeded", "c1": "pending"}


def test_a_retry_resumes_a_parked_run_in_the_place_that_it_has_kept(harness, team):
    harness = harness(Fleet(2), site=team.site("before"))
    team.answers["before"] = [403, 200]
    rollout = RolloutHarness(harness, wave(concurrency=1))
    rollout.decide()
    harness.wait(hours=1)

    assert rollout.command("retry").status == 202
    rollout.play()

    assert (rollout.rollout.state, len(team.calls)) == ("succeeded", 3)


def test_two_runs_that_have_kept_one_place_are_retried_in_turn(harness, team):
    harness = harness(Fleet(2), site=team.site("before"))
    team.answers["before"], refused = [403, 403, 200], refuse(harness, "/c0-cp-mi")
    rollout = RolloutHarness(harness, wave(concurrency=1, failure_budget=5))
    rollout.decide()
    harness.wait(hours=1)
    refused.clear()
    rollout.on_run("c0", "resume")
    harness.wait(hours=1)
    assert len(rollout.rollout.slots) == 2

    rollout.command("retry")
    rollout.play()

    assert rollout.rollout.state == "succeeded" and harness.times("start ended")[0] < harness.times("stop")[1]
