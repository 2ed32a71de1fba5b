"""A migration under the other answer to each of the simulator's guesses."""

import pytest

from aks_cutover.simulator.faults import GUESSES, Faults
from tests.support.harness import found
from tests.support.scenarios import ABORT, PARKED, RESUME


def with_tunnel_agent(shop):
    status = {"readyReplicas": 2}
    return shop.manifest("apps/v1", "Deployment", "kube-system/konnectivity-agent", spec={"replicas": 2}, status=status)


OF_A_CONVERSION = [guess for guess in GUESSES if "conversion" in guess]


@pytest.mark.parametrize(
    ("owner", "guess"),
    [("none", guess) for guess in GUESSES if not guess.startswith(("move-", "slow-addon", "pools-", "overlay-"))]
    + [(owner, guess) for owner in ("terraform", "appbox") for guess in OF_A_CONVERSION],
)
def test_it_ends_converted_and_running_or_parks_on_a_conversion_that_failed(harness, shop, guess, owner):
    with_tunnel_agent(shop.lean())
    shop.cluster["tags"]["cutover-managed-by"] = owner
    if owner == "appbox":
        shop.under_appbox()
    harness = harness(faults=guess)

    run = harness.migrate()

    # A controller tries a failed conversion again by itself.
    if guess == "failed-conversion-reverts" and owner != "appbox":
        assert (run.state, harness.count("stop")) == ("needs_attention", 0)
        assert "Failed" in run.attention.code
    else:
        assert (run.state, harness.count("stop"), harness.is_running()) == ("succeeded", 1, True), run.reason


@pytest.mark.parametrize(("command", "ends"), [(RESUME, "succeeded"), (ABORT, "rolled_back")])
@pytest.mark.parametrize("more", [[], ["lost-response"], ["conversion-shows-late"]])
def test_a_conversion_whose_settings_are_gone_can_be_resumed_or_aborted(harness, shop, more, command, ends):
    harness = harness(shop.lean(), faults=Faults.named(["failed-conversion-reverts", *more]))

    run = harness.through(command | PARKED | {"after_minutes": 60})

    assert (run.state, harness.statuses, harness.is_running()) == (ends, [202], True), run.reason


def test_a_tunnel_agent_that_is_there_and_not_ready_still_counts(harness, shop):
    with_tunnel_agent(shop.lean())
    harness = harness()
    harness.approved()
    harness.until_step("settle")
    agent = harness.world.objects(shop.cluster["id"]).find("apps", "deployments", "konnectivity-agent", "kube-system")
    agent["status"]["readyReplicas"] = 0

    assert "konnectivity-agent has 0 of 2" in harness.finish().attention.message


def test_a_setting_that_only_the_preview_api_shows_survives(harness, shop):
    profile = shop.lean().properties["nodeDisruptionProfile"] = {"nodeDisruptionPolicy": "Allow"}
    harness = harness(faults="put-resets-preview")

    assert harness.migrate().state == "succeeded"
    assert harness.cluster["properties"]["nodeDisruptionProfile"] == profile


def test_a_cluster_whose_conversion_has_failed_is_not_called_done(harness, shop):
    shop.converted()
    shop.properties["provisioningState"] = "Failed"

    for survey in (False, True):
        plan = harness().plan(survey=survey)
        assert (plan.verdict, found(plan)["cluster-not-ready"]) == ("blocked", "blocker")
