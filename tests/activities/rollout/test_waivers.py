"""Waivers and deferrals in a rollout, and what its approver is shown of them."""

from html import escape

from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.worlds import Shop
from tests.triggers.console.reading import get, part

HOSTILE = "<script>alert(1)</script>"


def stuck_budget(name):
    budget = Shop().stuck_budget()
    budget["metadata"]["name"] = name
    return budget


def test_a_deferral_lets_a_wave_be_approved_and_is_due_in_its_window(harness):
    fleet = Fleet(2)
    for name in fleet.clusters:
        fleet.block(name)
    deferrals = {"webhook-blocks-stop": HOSTILE}
    campaign = RolloutHarness(harness(fleet), wave(window="Mon 14:00-18:00 UTC", failure_budget=1), deferrals=deferrals)
    for page in (f"rollouts/{campaign.id}", f"runs/{campaign.run('c0').id}"):
        assert escape(HOSTILE) in get(campaign.harness, page)
    campaign.decide()
    campaign.until(lambda rollout: campaign.run("c0").state != "awaiting_approval")

    objects = campaign.harness.world.objects(fleet.clusters["c0"]["id"])
    objects.delete(objects.everything()[0])
    campaign.harness.wait(hours=4)

    assert (campaign.happened("stop"), campaign.run("c1").attention.code) == (["c0"], "ChecksFailed")


def test_an_override_may_defer_what_the_rollout_waives(harness):
    override = {"c1": {"deferrals": {"pdb-blocks-drain": "Tonight"}}}

    campaign = RolloutHarness(harness(Fleet(2)), waivers={"pdb-blocks-drain": "Known"}, overrides=override)

    assert [
        (list(campaign.member(name)["waivers"]), list(campaign.member(name)["deferrals"])) for name in ("c0", "c1")
    ] == [
        (["pdb-blocks-drain"], []),
        ([], ["pdb-blocks-drain"]),
    ]


def test_the_approver_sees_what_a_waiver_covers_and_it_covers_no_more(harness):
    fleet = Fleet(1)
    cluster = fleet.clusters["c0"]["id"]
    fleet.document["kubernetes"][cluster] = [stuck_budget("db")]
    campaign = RolloutHarness(harness(fleet), waivers={"pdb-blocks-drain": "For the db"})
    assert "waived pdb-blocks-drain PodDisruptionBudget shop/db" in part(
        get(campaign.harness, f"rollouts/{campaign.id}"), "stakes"
    )

    campaign.harness.world.objects(cluster).put(stuck_budget("istiod"))
    campaign.play()

    assert (campaign.states(), campaign.harness.writes) == ({"c0": "blocked"}, [])
    assert "shop/istiod" in campaign.member("c0")["reason"]


def test_a_waived_object_that_is_away_when_its_run_starts_is_still_covered_in_the_window(harness):
    fleet = Fleet(1)
    fleet.document["kubernetes"][fleet.clusters["c0"]["id"]] = [stuck_budget("db")]
    campaign = RolloutHarness(harness(fleet), waivers={"pdb-blocks-drain": "For the db"})
    objects = campaign.harness.world.objects(fleet.clusters["c0"]["id"])
    objects.delete(stuck_budget("db"))
    campaign.decide()
    campaign.until(lambda rollout: campaign.run("c0").state != "awaiting_approval")

    objects.put(stuck_budget("db"))
    campaign.play()

    assert campaign.run("c0").progress("recheck").status == "done"
