import pytest

from tests.support.fleets import Fleet, RolloutHarness, wave


@pytest.fixture
def waiting(connected):
    """A run that waits for approval."""
    app, cutover = connected(Fleet(1))
    app.open(cluster="c0", managed_by="none", settle_minutes=1)
    return app, cutover


def test_by_itself_it_waits_through_an_approval_and_a_pause(waiting):
    app, cutover = waiting
    cutover.meanwhile = {2: lambda: app.command("pause"), 4: lambda: (app.command("resume"), app.finish())}

    watched = cutover("watch", app.id, "--json")

    assert (watched.status, watched.json()["state"], len(cutover.pauses)) == (0, "succeeded", 4)


def test_it_stops_in_any_state_that_is_named(waiting):
    app, cutover = waiting
    cutover.meanwhile = {1: lambda: app.command("pause")}

    at_once = cutover("watch", app.id, "--until", "paused", "--until", "awaiting_approval")
    later = cutover("watch", app.id, "--until", "paused", "--until", "succeeded", "--json")

    assert (at_once.status, "To approve: " in at_once.out) == (0, True)
    assert (later.status, later.json()["state"]) == (0, "paused")


def test_a_state_that_came_and_went_between_two_looks_counts_and_an_earlier_one_does_not(waiting):
    app, cutover = waiting
    cutover.meanwhile = {3: lambda: (app.command("pause"), app.command("resume"))}

    assert (cutover("watch", app.id, "--until", "paused").status, len(cutover.pauses)) == (0, 3)
    assert cutover("watch", app.id, "--until", "paused", "--timeout", 5).status == 4


@pytest.mark.parametrize("ending", ["succeeded", "rejected"])
def test_an_end_without_the_state_is_no_success(waiting, ending):
    app, cutover = waiting
    cutover.meanwhile = {1: lambda: (ending == "rejected" and app.decide("reject"), app.finish())}

    watched = cutover("watch", app.id, "--until", "paused", "--json")

    assert (watched.status, watched.json()["state"]) == (1, ending)
    assert f"is {ending}, and has not become paused" in watched.err


def test_bad_input_is_named(waiting):
    app, cutover = waiting

    for flags in (["--until", "baking"], ["--timeout", "-1"], ["--timeout", "nan"]):
        refused = cutover("watch", app.id, *flags)
        assert (refused.status, flags[0] in refused.err, cutover.pauses) == (2, True, [])
    assert "awaiting_window" in cutover("watch", app.id, "--until", "done").err
    assert (cutover("watch", "20300101-000000-abcdef").status, cutover.pauses) == (2, [])


def test_it_backs_off_quickens_after_a_change_and_ends_on_time(waiting):
    app, cutover = waiting
    cutover.meanwhile = {15: lambda: app.command("pause")}

    watched = cutover("watch", app.id, "--timeout", 600, "--json")

    before, after = cutover.pauses[:15], cutover.pauses[15:]
    assert (before == sorted(before), before[0], before[-1], after[0]) == (True, 0.5, 15, 0.5)
    assert sum(cutover.pauses) == pytest.approx(600)
    assert (watched.status, watched.json()["state"]) == (4, "paused")
    assert "still paused after 600 seconds" in watched.err


def test_brief_trouble_is_waited_out_and_lasting_trouble_is_not(waiting):
    app, cutover = waiting

    def lose(is_lost):
        return lambda: setattr(cutover, "loses_answers", is_lost)

    cutover.loses_answers = True
    cutover.meanwhile = {2: lose(False), 3: lose(True), 12: lose(False), 13: lambda: app.command("pause")}
    brief = cutover("watch", app.id, "--until", "paused")
    cutover.meanwhile = {1: lose(True)}
    lasting = cutover("watch", app.id)

    assert (brief.status, brief.out.count("Asked for vnet-integration")) == (0, 1)
    assert (lasting.status, "answered 504" in lasting.err) == (4, True)
    assert 120 < sum(cutover.pauses) < 150
    assert (cutover("watch", app.id, "--timeout", 3).status, sum(cutover.pauses)) == (4, pytest.approx(3))


def test_a_rollout_is_watched_from_one_approval_to_the_next(connected):
    app, cutover = connected(Fleet(2))
    rollout = RolloutHarness(app, wave("first", clusters=["c0"]), wave("second"))
    rollout.decide()
    cutover.meanwhile = {2: lambda: rollout.until_state("awaiting_approval")}

    watched = cutover("rollout", "watch", rollout.id, "--until", "awaiting_approval", "--json")

    assert (watched.status, watched.json()["gate"]["wave"]) == (0, "second")
    assert cutover("rollout", "watch", rollout.id, "--until", "baking", "--timeout", 0).status == 4
    assert cutover("rollout", "watch", rollout.id, "--until", "rolled_back").status == 2
