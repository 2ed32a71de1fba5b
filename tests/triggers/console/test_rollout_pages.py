"""What a person is told of a rollout, and who can finish one."""

import json

from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.worlds import manifest
from tests.triggers.console import situations
from tests.triggers.console.reading import buttons, dialog, form, get, part, post, words


def test_a_rollout_needs_a_person_while_its_run_waits_for_an_apply(harness):
    app = harness(Fleet(1), grant_settle_minutes=1)
    campaign = RolloutHarness(app, parameters={"managed_by": "terraform"})
    campaign.decide()
    app.wait(minutes=10)

    shown = app.call("GET", f"rollouts/{campaign.id}").json()

    assert (shown["account"]["actor"], shown["standings"][0]["label"]) == ("Operator", "waiting")
    assert "terraform apply" in part(get(app, f"rollouts/{campaign.id}"), "state")


def test_two_people_finish_a_rollout_that_the_wrong_one_has_revived_and_the_requester_never_approves(harness):
    campaign = situations.aborted(harness).campaign
    campaign.command("retry", "stand-in approver", states=["skipped"])
    campaign.until(lambda rollout: rollout.gate)
    assert [campaign.decide(user=user).status for user in ("stand-in requester", "stand-in approver")] == [403, 403]
    assert "abort it, and have stand-in requester retry" in campaign.decide().json()["detail"]

    campaign.command("abort", "stand-in approver")
    campaign.until(lambda rollout: rollout.is_final)
    campaign.command("retry", states=["skipped"])

    assert campaign.play().state == "succeeded"


def test_two_people_finish_a_rollout_whichever_of_them_retries(harness):
    app = situations.halted(harness)

    assert app.campaign.command("retry", "stand-in approver").status == 202

    assert app.campaign.play().state == "succeeded"


def test_an_aborted_rollout_says_so_and_no_retry_undoes_that(harness):
    app = situations.aborted_with_a_run_parked(harness)
    campaign = app.campaign

    page = get(app, f"rollouts/{campaign.id}")

    assert 'Aborted by stand-in requester: "Not tonight." It ends when a person has dealt with 1' in part(page, "state")
    assert (campaign.command("retry").status, campaign.rollout.ending) == (409, "aborted")
    assert [wave["label"] for wave in campaign.document()["waves"]] == ["ending", "not run"]
    campaign.on_run("c0", "resume")
    assert campaign.until(lambda rollout: rollout.is_final).state == "aborted"
    assert [(wave["state"], wave["label"]) for wave in campaign.document()["waves"]] == [
        ("done", "ended"),
        ("done", "not run"),
    ]
    assert "baking" not in json.dumps(campaign.command("retry", states=["skipped"]).json()["waves"])


def test_a_paused_rollout_shows_what_it_keeps_back_and_why(harness):
    app = situations.wave_paused(harness)

    page = get(app, f"rollouts/{app.campaign.id}")

    assert 'c0 . Kept back by its rollout. Paused by stand-in requester: "The sale is on."' in part(page, "kept-back")
    assert ("1 kept back" in part(page, "waves"), "running" in part(page, "waves")) == (True, False)


def test_a_halt_says_when_its_run_has_recovered(harness):
    app = situations.halted(harness)
    app.campaign.on_run("c0", "resume")
    app.campaign.until(lambda rollout: rollout.count("succeeded"))
    app.wait(minutes=1)

    state = part(get(app, f"rollouts/{app.campaign.id}"), "state")

    assert ("fleet/c0 had failed, and has recovered" in state, "Resume the rollout, or abort" in state) == (True, True)


def test_an_approver_sees_findings_waivers_and_what_is_left_out_and_leaves_out_another(harness):
    fleet = Fleet(3)
    fleet.block("c2")
    stuck = {"disruptionsAllowed": 0, "currentHealthy": 1, "expectedPods": 1}
    budget = manifest("policy/v1", "PodDisruptionBudget", "shop/db", spec={"maxUnavailable": 0}, status=stuck)
    fleet.document["kubernetes"][fleet.clusters["c0"]["id"]] = [budget]
    app = harness(fleet)
    campaign = RolloutHarness(app, waivers={"pdb-blocks-drain": "It fails over."})
    here = f"rollouts/{campaign.id}"

    page = get(app, here)

    stakes = part(page, "stakes").split("Leave out")[0]
    assert ["shop/db" in stakes, "would block the plan" in stakes, "c0" in stakes, "c1" in stakes] == [
        *[True] * 3,
        False,
    ]
    assert "It fails closed on every resource" in part(page, "left-out")
    assert {"Left out: fleet/c2 (blocked).", "Waived by stand-in requester: pdb-blocks-drain, on fleet/c0."} <= set(
        dialog(page, "Approve wave")
    )
    leaving = {"run": campaign.member("c0")["run"], "comment": "Not with that budget."}
    assert [post(app, f"console/{here}/leave-out", leaving).status for _ in range(2)] == [303, 303]
    campaign.until(lambda rollout: rollout.gate and rollout.gate.clusters == 1)
    assert 'Left out by approver: "Not with that budget."' in part(get(app, here), "left-out")
    assert post(app, *form(page, "Approve wave")).status == 409
    campaign.play()
    assert (campaign.happened("conversion"), buttons(get(app, here))) == (["c1"], ["Retry", "Retry skipped"])


def test_clusters_of_one_name_and_rollouts_that_are_alike_can_be_told_apart(harness):
    fleet = Fleet()
    twins = [fleet.add("c0", in_subscription=number)["id"] for number in (0, 1)]
    app = harness(fleet)
    ids = [RolloutHarness(app, wave(clusters=twins)).id for _ in range(2)]

    waves, titles = part(get(app, f"rollouts/{ids[0]}"), "waves"), words(get(app, "rollouts"))

    assert [f"fleet/c0 in {twin.split('/')[2]}" in waves for twin in twins] == [True, True]
    assert [f"Rollout {found[-6:]} to 2 clusters" in titles for found in ids] == [True, True]


def test_a_wave_that_asks_is_its_approvers_even_while_a_run_needs_an_operator(harness):
    app = harness(Fleet(2), approval_valid_hours=1)
    campaign = RolloutHarness(app, wave(concurrency=1), parameters={"managed_by": "terraform"})
    campaign.decide()
    campaign.until(lambda rollout: rollout.gate)

    account = app.call("GET", f"rollouts/{campaign.id}").json()["account"]

    assert (account["actor"], "terraform apply" in account["advice"]) == ("Approver", True)
