"""Hooks in a run whose owner makes the change."""

from datetime import timedelta

import pytest

from aks_cutover.simulator.wire import Response
from tests.support.sabotage import ABORTS, FAULTS, Saboteur
from tests.support.scenarios import RESUME, after
from tests.support.sweeps import holds_nothing
from tests.support.team import freeze
from tests.support.worlds import Shop

ALL = ("before", "apply", "after", "finally")


@pytest.fixture
def shop():
    return Shop().lean()


@pytest.fixture
def owned(harness, shop, team):
    """A cluster of Terraform's, whose owner has made ready what it can."""

    def begin(*hooks, window=None, **settings):
        shop.cluster["tags"]["cutover-managed-by"] = "terraform"
        started = harness(site=team.site(*hooks), **settings)
        started.terraform_apply(started.approved(window=window), ["first"])
        return started

    return begin


def applying(harness, answer=200):
    def pipeline(call):
        if not harness.count("conversion"):
            harness.terraform_apply(harness.run)
        return answer

    return pipeline


def test_a_slow_pipeline_is_followed_to_its_end_and_the_restart_comes_after_it(owned, team):
    harness = owned("apply")
    team.takes_its_time(
        "apply", 202, applying(harness, 202), *[202] * 18, lambda call: 200 + 300 * harness.count("stop")
    )
    harness.until(lambda run: team.calls)

    assert harness.command("abort").status == 409
    run = harness.play(harness.id)

    assert (run.state, team.done(), len(team.of("apply-status"))) == ("succeeded", ["apply"], 21), run.reason
    assert (harness.count("stop"), harness.alerts()) == (1, [])


@pytest.mark.parametrize("converts", ["never", "first", "later"])
def test_after_a_failed_pipeline_the_run_owes_what_the_cluster_shows(owned, team, converts):
    harness = owned("apply")
    team.takes_its_time("apply", applying(harness, 202) if converts == "first" else 202, 422)
    assert harness.play(harness.id).state == "needs_attention"
    if converts == "later":
        applying(harness)(None)

    aborted = harness.command("abort").status
    run = harness.then(RESUME | after(1), apply=False)

    assert (aborted, team.done()) == (409 if converts == "first" else 202, ["apply"])
    assert (run.state, harness.count("stop")) == (("rolled_back", 0) if converts == "never" else ("succeeded", 1))


@pytest.mark.parametrize("fault", FAULTS + ABORTS)
@pytest.mark.parametrize("struck", ALL)
def test_a_fault_at_any_hook_ends_in_success_or_with_finally_called(owned, team, fault, struck):
    harness = owned(*ALL)
    team.takes_its_time("before", 202, 200)
    team.answers["apply"] = [applying(harness)]
    saboteur = Saboteur(harness, fault, ALL.index(struck) + 1, team)

    run = harness.play(harness.id)

    assert (saboteur.struck, harness.is_running(), holds_nothing(harness)) == (True, True, True)
    if saboteur.abort and struck == "before":
        assert (run.state, team.done(), harness.count("reimage")) == ("rolled_back", ["before", "finally"], 0)
    else:
        assert (run.state, team.done(), harness.count("stop")) == ("succeeded", list(ALL), 1), run.reason


def test_nobody_is_told_to_apply_what_a_pipeline_was_asked_for_until_that_is_overdue(owned, team):
    harness = owned("apply")
    harness.until(lambda run: team.calls)

    assert harness.wait(minutes=14).account().actor is None
    assert "Look at your pipeline" in harness.wait(minutes=3).account().advice
    assert (harness.finish().state, team.done()) == ("succeeded", ["apply"])


@pytest.mark.parametrize("status", [503, 200])
def test_a_run_that_a_freeze_holds_after_its_apply_hook_can_be_aborted_and_watches_for_the_pipeline(
    owned, team, status
):
    harness = owned("apply")
    team.answers["apply"] = [status]
    harness.until(lambda run: team.calls)
    freeze(harness)
    harness.until_state("awaiting_window")

    assert (harness.command("abort").status, harness.wait(minutes=5).is_final) == (202, False)
    assert "Make sure that no pipeline still applies it" in harness.finish().reason


@pytest.mark.parametrize("has_converted", [False, True])
def test_after_a_freeze_the_owner_is_asked_only_on_a_new_approval_and_only_if_it_has_not_applied(
    owned, team, has_converted
):
    harness = owned("apply", approval_valid_hours=3 if not has_converted else 24)
    team.answers["apply"] = [200 if has_converted else 503]
    harness.until(lambda run: team.calls)
    freeze(harness, minutes=240)
    harness.until_state("awaiting_window")
    if has_converted:
        applying(harness)(None)

    run = harness.wait(hours=6)

    assert (run.state, len(team.calls)) == ("succeeded" if has_converted else "awaiting_approval", 1), run.reason


@pytest.mark.parametrize("command", ["pause", "abort"])
def test_whoever_was_told_to_apply_is_told_not_to(owned, command):
    harness = owned()
    harness.until(lambda run: "now" in (run.account().advice or ""))

    assert (harness.command(command).status, harness.alerts()[-1]) == (202, "DoNotApply")
    assert "apply" not in (harness.run.account().advice or "")


def is_asking(run):
    return "Merge the plan" in (run.progress("await-apply").advice or "")


@pytest.mark.parametrize(("minutes", "is_busy"), [(110, False), (300, False), (300, True)])
def test_after_a_late_first_part_nobody_is_told_to_convert_on_old_checks(harness, shop, team, minutes, is_busy):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness(site=team.site(team.hook("before", body="${until}")))
    harness.approved()
    harness.until(lambda run: team.calls)
    harness.wait(minutes=minutes)
    harness.terraform_apply(harness.run, ["first"])
    if harness.run.is_resting:
        harness.command("resume")
    if is_busy:
        harness.cluster["properties"]["provisioningState"] = "Updating"
        harness.wait(minutes=20)
        harness.cluster["properties"]["provisioningState"] = "Succeeded"

    run = harness.until(is_asking)

    assert f"{harness.clock.now() + run.window_needed():%FT%TZ}" < team.calls[-1].body
    assert harness.clock.now() - run.checked_at < timedelta(minutes=30)


@pytest.mark.parametrize("unread_seconds", [0, 20])
@pytest.mark.thorough
def test_a_request_to_apply_is_taken_back_when_a_resume_needs_a_new_approval(harness, shop, unread_seconds):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness(approval_valid_hours=6)
    harness.terraform_apply(harness.approved(), ["first"])
    assert is_asking(harness.until_state("needs_attention"))
    harness.wait(hours=6)
    until = harness.clock.now() + timedelta(seconds=unread_seconds)
    harness.cloud.before = lambda request: (
        Response(503) if "virtualnetworks" in request.path.lower() and harness.clock.now() < until else None
    )

    harness.command("resume")

    run = harness.wait(minutes=10)
    assert (run.state, run.alerts[-1].message.startswith("Do not apply now")) == ("awaiting_approval", True)


def test_nobody_is_first_asked_while_the_cluster_is_busy(harness, shop):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness()
    harness.approved()
    harness.terraform_apply(harness.until_step("await-apply"), ["first"])
    harness.cluster["properties"]["provisioningState"] = "Updating"
    freeze(harness)

    assert not is_asking(harness.wait(minutes=25))


def test_nothing_is_owed_for_a_refused_apply_hook_though_the_cluster_cannot_be_read(harness, shop, team):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness(site=team.site("apply"))
    harness.terraform_apply(harness.approved(), ["first"])

    def refuse(call):
        harness.cloud.before = lambda request: Response(403, {"error": {"code": "AuthorizationFailed", "message": ""}})
        return 403

    team.answers["apply"] = [refuse]
    harness.until_state("needs_attention")

    assert harness.command("abort").status == 202


@pytest.mark.parametrize("before", ["failed", "paused", "frozen"])
def test_a_request_to_apply_is_taken_back_once_whatever_came_before_the_abort(harness, shop, before):
    shop.cluster["tags"]["cutover-managed-by"] = "terraform"
    harness = harness()
    harness.terraform_apply(harness.approved(), ["first"])
    harness.until(is_asking)
    if before == "failed":
        harness.cluster["properties"]["provisioningState"] = "Failed"
    elif before == "paused":
        harness.command("pause")
    else:
        freeze(harness)
    assert not is_asking(harness.wait(minutes=10))

    assert harness.command("abort").status == 202

    assert sum(alert.message.startswith("Do not apply") for alert in harness.run.alerts) == 1
