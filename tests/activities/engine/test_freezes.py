"""Rule 10, for freezes. They are put straight into the store, at the worst moments."""

from datetime import timedelta

import pytest

from activities.engine.offers import offers_on_run
from activities.runbooks.vnet_integration.appbox.objects import Address, connect
from aks_cutover.simulator.wire import Request
from shared.arm.cache import ArmCache
from shared.models.record import Caller
from tests.support.harness import START
from tests.support.public_ip_world import PIN, PublicIpWorld
from tests.support.team import freeze, thaw
from tests.support.worlds import CLUSTER, Shop

DAILY, HOUR, DAY = "Mon-Sun 13:00-16:00 UTC", 60, 24 * 60


@pytest.fixture
def shop():
    shop = Shop().lean()
    shop.cluster["tags"]["Env"] = "prod"
    return shop


def promised(harness, label):
    offers = offers_on_run(harness.services, harness.run, Caller(id="b", name="B"))
    return " ".join(next(offer for offer in offers if offer.label == label).consequences)


@pytest.mark.parametrize(
    ("window", "held", "begins"),
    [
        (DAILY, {"minutes": DAY, "env": "lab"}, HOUR),
        (DAILY, {"minutes": HOUR}, HOUR),
        (DAILY, {"after": 4 * HOUR, "minutes": DAY}, HOUR),
        (DAILY, {"minutes": 90, "env": "prod"}, 90),
        (DAILY, {"minutes": 230}, DAY + HOUR),
        # It would run into this one.
        (DAILY, {"after": 70, "minutes": 2 * DAY - 20, "env": None}, 2 * DAY + HOUR),
        (None, {"after": 20, "minutes": 100}, 120),
    ],
)
def test_a_run_takes_the_first_time_that_no_freeze_touches_as_its_dialog_says(harness, window, held, begins):
    harness = harness()
    freeze(harness, **held)
    plan, is_held = harness.open(window=window).plan, begins != HOUR
    told, at = promised(harness, "Approve"), START + timedelta(minutes=begins)

    run = harness.finish()

    assert (run.state, (harness.times("reimage")[0] - at) // timedelta(minutes=10)) == ("succeeded", 0)
    assert ("The sale" in told, f"{at:%Y-%m-%d %H:%M}" in told) == (is_held, True), told
    assert any("The sale" in entry.message for entry in harness.journal()) == is_held
    assert any(found.check == "freeze" for found in plan.findings) == (held.get("env") != "lab")


@pytest.mark.parametrize("step", ["settle-grants", "window", "baseline", "switch-identity", "convert"])
def test_no_disruption_begins_after_a_freeze_has_come_whatever_was_approved_or_resumed(harness, step):
    harness = harness()
    harness.approved()
    harness.host.run_until(
        lambda: harness.run.progress(step).status == "done", timedelta(days=1), after_each_activity=True
    )
    freeze(harness)
    writes = len(harness.writes)

    run = harness.wait(hours=3)
    if harness.command("pause").status == 202:
        assert "The sale" in promised(harness, "Resume")
        harness.command("resume")
    harness.wait(hours=3)

    assert (run.state, "The sale" in run.reason, len(harness.writes)) == ("awaiting_window", True, writes)
    assert (run.account().actor, "FrozenHalfWay" in harness.alerts()) == (
        ("Approver", True) if step in {"switch-identity", "convert"} else (None, False)
    )
    thaw(harness)
    assert (harness.finish().state, harness.count("stop")) == ("succeeded", 1)


def test_a_freeze_outranks_the_resume_that_says_now(harness):
    harness = harness()
    harness.approved(window="Mon 12:00-13:30 UTC")
    harness.until_step("convert")
    harness.outages.begin("engine", 120)
    assert harness.until_state("needs_attention").attention.code == "WindowClosed"
    freeze(harness)

    assert "A freeze keeps it" in promised(harness, "Resume")
    harness.command("resume")

    assert (harness.wait(hours=3).state, harness.count("stop")) == ("awaiting_window", 0)


@pytest.mark.parametrize("by_others", [False, True])
def test_a_freeze_never_keeps_a_cluster_down(harness, by_others):
    harness = harness()
    harness.approved(window=DAILY)
    harness.until_state("awaiting_window")
    if by_others:
        harness.cloud.answer_outsider(Request("POST", f"{CLUSTER}/stop", {"api-version": "2026-09-01"}))
    harness.until(lambda run: harness.count("stop"))
    freeze(harness)

    run = harness.wait(hours=3)

    assert (harness.count("stop"), harness.is_running()) == (1, True)
    assert run.state == ("awaiting_window" if by_others else "succeeded")


def test_a_single_window_that_a_freeze_has_used_up_expires_and_says_why(harness):
    harness = harness()
    freeze(harness)

    run = harness.migrate(window="2030-01-07T13:00/2030-01-07T16:00 UTC")

    assert (run.state, "The sale" in run.reason, run.updated_at > START + timedelta(hours=3)) == ("expired", True, True)


def test_the_owner_is_told_not_to_apply_in_a_freeze(harness, shop):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness()
    harness.terraform_apply(harness.approved(), ["first"])
    harness.until(lambda run: run.progress("await-apply").advice)
    freeze(harness)

    run = harness.wait(minutes=10)

    assert (run.state, run.account().advice, "Do not apply now" in run.alerts[-1].message) == (
        "awaiting_window",
        None,
        True,
    )


@pytest.mark.parametrize("is_lifted", [False, True])
def test_an_owed_stop_takes_the_window_that_it_named_and_asks_if_the_freeze_is_lifted_before(harness, is_lifted):
    harness = harness()
    harness.approved(window=DAILY)
    harness.until_step("convert")
    freeze(harness, minutes=8 * HOUR)
    assert "It can go on at 2030-01-08 13:00" in harness.wait(hours=4).reason
    if is_lifted:
        thaw(harness)

    run = harness.finish()

    assert (run.state, run.updated_at.day) == (("needs_attention", 7) if is_lifted else ("succeeded", 8))


def test_a_freeze_lets_go_of_a_cluster_that_has_lost_the_tag(harness):
    world = PublicIpWorld()
    world.cluster["tags"]["env"] = "prod"
    harness = harness(world)
    freeze(harness, env="prod")
    harness.approved(**PIN)
    harness.until_state("awaiting_window")

    harness.cluster["tags"]["env"] = "lab"

    assert harness.wait(hours=3).state == "succeeded"


@pytest.mark.parametrize(("is_theirs", "ends"), [(False, ("expired", 0, 0)), (True, ("succeeded", 1, 1))])
def test_a_freeze_takes_back_the_runs_own_opt_in_until_the_controller_acts(harness, shop, is_theirs, ends):
    shop.under_appbox()
    harness = harness()
    address, app = Address(**harness.approved(window=DAILY).plan.step("opt-in").change["address"]), harness.services
    harness.until_state("awaiting_window")
    controllers, harness.cloud.controllers = harness.cloud.controllers, []
    if is_theirs:
        with connect(app.kube, ArmCache(app.arm), app.settings, address.management_cluster) as management:
            management.annotate("APPBox", address.appbox, app.settings.appbox_opt_in_annotation, "true")
    harness.until_step("await-controller")

    freeze(harness, minutes=10)
    harness.wait(minutes=15)
    harness.cloud.controllers = controllers
    run = harness.wait(hours=3)

    assert (run.state, harness.count("reimage"), harness.count("stop")) == ends
    assert is_theirs or "The sale" in run.reason
