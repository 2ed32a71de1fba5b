"""Runs and rollouts in each state in which a person may find them. Each returns the app."""

from datetime import UTC, datetime

from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import arm_error
from tests.support.fleets import Fleet, RolloutHarness, refuse, wave
from tests.support.worlds import Shop

WINDOW = "Mon 14:00-18:00 UTC"
IN_THE_WINDOW = datetime(2030, 1, 7, 14, tzinfo=UTC)
QUICK = {"grant_settle_minutes": 1}


def asking(harness, window=None, faults=None, managed_by="none", **options):
    shop = Shop().lean()
    shop.cluster["tags"]["cutover-managed-by"] = managed_by
    app = harness(shop, faults=faults, **QUICK | options)
    app.open(window=window, settle_minutes=1)
    return app


def going(harness, *arguments, **options):
    app = asking(harness, *arguments, **options)
    app.decide()
    return app


def planning(harness):
    app = harness(Shop().lean())
    app.id = app.start({"runbook": "vnet-integration", "cluster": "shop-prod"})
    return app


def asking_for_a_window(harness):
    return asking(harness, WINDOW)


def asking_for_a_distant_window(harness):
    return asking(harness, WINDOW, approval_valid_hours=1)


def converting(harness):
    app = going(harness)
    app.until(lambda run: run.progress("convert").operation_in_flight)
    return app


def prepared(harness):
    app = going(harness, WINDOW)
    app.until_state("awaiting_window")
    return app


def paused(harness):
    app = prepared(harness)
    app.command("pause", comment="The sale is on.")
    return app


def paused_past_its_approval(harness):
    app = going(harness, approval_valid_hours=1)
    app.command("pause")
    app.wait(hours=2)
    return app


def paused_past_its_only_window(harness):
    app = going(harness, "2030-01-07T14:00/2030-01-07T18:00 UTC")
    app.until_state("awaiting_window")
    app.command("pause")
    app.wait(hours=7)
    return app


def undoing(harness):
    app = prepared(harness)
    app.command("abort")
    return app


def failed_conversion(harness, window=None, **options):
    app = going(harness, window, Faults(failing_conversions=1), **options)
    app.until_state("needs_attention")
    return app


def failed_conversion_after_the_window(harness):
    app = failed_conversion(harness, "Mon,Tue 14:00-18:00 UTC", start=IN_THE_WINDOW)
    app.wait(hours=5)
    return app


def refused_stop(harness, *arguments, **options):
    app = going(harness, *arguments, **options)
    refused = refuse(app, "/stop")
    app.until_state("needs_attention")
    refused.clear()
    return app


def refused_stop_after_the_window(harness):
    app = refused_stop(harness, WINDOW, start=IN_THE_WINDOW)
    app.wait(hours=5)
    return app


def asking_to_stop_late(harness):
    app = refused_stop_after_the_window(harness)
    app.command("resume")
    assert app.until_state("needs_attention").attention.code == "WindowClosed"
    return app


def failing_start(harness, **options):
    app = going(harness, None, Faults(failing_starts=3), **options)
    app.until(lambda run: run.alerts)
    return app


def parked_start(harness):
    app = failing_start(harness, start_retry_hours=0.01)
    app.until_state("needs_attention")
    app.cloud.faults.failing_starts = 0
    app.services.settings = app.services.settings.model_copy(update={"start_retry_hours": 6})
    return app


def failed_verification(harness):
    app = going(harness)
    app.until_step("start")
    app.cloud.faults.kubernetes_unreachable = True
    app.until_state("needs_attention")
    app.cloud.faults.kubernetes_unreachable = False
    return app


def awaiting_apply(harness):
    app = going(harness, managed_by="terraform")
    app.terraform_apply(app.run, ["first"])
    app.until(lambda run: run.alerts)
    return app


def hanging_start(harness):
    app = going(harness)
    app.world.simulation.seconds.start = 5 * 3600
    app.wait(hours=1)
    return app


def blind_after_its_stop(harness):
    app = going(harness)
    app.until(lambda run: run.progress("stop").operation_in_flight)

    def before(request):
        if request.path.endswith("/managedClusters/shop-prod"):
            raise arm_error(503, "ServiceUnavailable", "Simulated.")

    app.cloud.before = before
    app.wait(minutes=45)
    return app


def failed_by_somebody_else(harness):
    app = going(harness, WINDOW)
    app.until_state("awaiting_window")
    app.cluster["properties"]["provisioningState"] = "Failed"
    app.until_state("needs_attention")
    return app


def parked_undo(harness):
    app = prepared(harness)
    refuse(app, "shop-prod-cp-mi")
    app.command("abort", comment="Wrong cluster")
    app.until_state("needs_attention")
    return app


def asking_with_little_window_left(harness):
    app = asking(harness, "2030-01-07T12:00/2030-01-07T14:00 UTC", grant_settle_minutes=10)
    app.wait(seconds=2 * 3600 - app.run.window_needed().total_seconds() - 240)
    return app


def opted_in(harness):
    shop = Shop()
    shop.under_appbox()
    app = harness(shop, **QUICK)
    app.approved(settle_minutes=1)
    app.until(lambda run: run.progress("opt-in").touched)
    return app


def wave_asking(harness, faults=None, start=IN_THE_WINDOW, fleet=None, **rules):
    """c0 and c1 go one after the other, and c2 in a second wave."""
    app = harness(fleet or Fleet(3), faults=faults, start=start, **QUICK)
    app.campaign = RolloutHarness(app, wave("first", clusters=["c0", "c1"], concurrency=1, **rules), wave("rest"))
    return app


def wave_asking_for_a_window(harness):
    return wave_asking(harness, window="Mon 15:00-19:00 UTC")


def queued(harness):
    app = wave_asking(harness)
    app.id = app.campaign.run("c0").id
    return app


def wave_planning(harness):
    app = wave_asking(harness)
    app.campaign.command("abort")
    app.campaign.until(lambda rollout: rollout.is_final)
    app.campaign.command("retry", states=["skipped"])
    return app


def wave_awaiting_its_window(harness):
    app = wave_asking_for_a_window(harness)
    app.campaign.decide()
    app.campaign.until_state("awaiting_window")
    return app


def wave_baking(harness):
    app = wave_asking(harness, bake_minutes=30)
    app.campaign.decide()
    app.campaign.until_state("baking")
    return app


def wave_undoing(harness):
    app = wave_going(harness)
    app.campaign.command("abort")
    return app


def wave_going(harness):
    app = wave_asking(harness)
    app.campaign.decide()
    app.campaign.until(lambda rollout: rollout.slots)
    return app


def wave_past_its_return(harness):
    app = wave_going(harness)
    app.campaign.until(lambda rollout: app.count("conversion"))
    return app


def wave_paused(harness):
    app = wave_going(harness)
    app.campaign.command("pause", comment="The sale is on.")
    app.wait(minutes=20)
    return app


def halted(harness, **rules):
    app = wave_asking(harness, Faults(failing_conversions=1), **rules)
    app.campaign.decide()
    app.campaign.until_state("needs_attention")
    app.cloud.faults.failing_conversions = 0
    return app


def halted_after_the_window(harness):
    app = halted(harness, window="Mon,Tue 14:00-18:00 UTC")
    app.wait(hours=5)
    return app


def halted_before_any_return(harness):
    app = wave_asking(harness)
    refused = refuse(app, "c0-cp-mi")
    app.campaign.decide()
    app.campaign.until_state("needs_attention")
    refused.clear()
    return app


def aborted_with_a_run_parked(harness):
    app = halted(harness)
    app.campaign.command("abort", comment="Not tonight.")
    app.wait(minutes=1)
    return app


def aborted(harness):
    app = wave_asking(harness)
    app.campaign.command("abort")
    app.campaign.until(lambda rollout: rollout.is_final)
    return app
