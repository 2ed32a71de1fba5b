"""Presses every button in every state, and holds what its dialog said against what Azure then saw."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.triggers.console import situations
from tests.triggers.console.reading import buttons, dialog, form, get, post

ON_A_RUN = {
    "planning": ["Abort"],
    "queued": ["Leave out", "Pause", "Abort"],
    "asking": ["Approve", "Reject", "Pause", "Abort"],
    "asking_for_a_window": ["Approve", "Reject", "Pause", "Abort"],
    "asking_for_a_distant_window": ["Approve", "Reject", "Pause", "Abort"],
    "asking_with_little_window_left": ["Approve", "Reject", "Pause", "Abort"],
    "opted_in": ["Abort"],
    "prepared": ["Pause", "Abort"],
    "converting": [],
    "paused": ["Resume", "Abort"],
    "paused_past_its_approval": ["Resume", "Abort"],
    "paused_past_its_only_window": ["Resume", "Abort"],
    "undoing": ["Pause"],
    "failed_conversion": ["Resume"],
    "failed_conversion_after_the_window": ["Resume"],
    "refused_stop": ["Resume", "Done by hand"],
    "refused_stop_after_the_window": ["Resume", "Done by hand"],
    "asking_to_stop_late": ["Resume", "Done by hand"],
    "failing_start": [],
    "parked_start": ["Resume"],
    "failed_verification": ["Resume", "Done by hand", "Abort"],
}
ON_A_ROLLOUT = {
    "wave_asking": ["Approve wave", "Reject", "Pause", "Abort"],
    "wave_asking_for_a_window": ["Approve wave", "Reject", "Pause", "Abort"],
    "wave_planning": ["Pause", "Abort"],
    "wave_awaiting_its_window": ["Pause", "Abort"],
    "wave_baking": ["Pause", "Abort"],
    "wave_undoing": [],
    "wave_going": ["Pause", "Abort"],
    "wave_past_its_return": ["Pause", "Abort"],
    "wave_paused": ["Resume", "Abort"],
    "halted": ["Resume", "Retry", "Abort"],
    "halted_after_the_window": ["Resume", "Retry", "Abort"],
    "halted_before_any_return": ["Resume", "Retry", "Abort"],
    "aborted_with_a_run_parked": [],
    "aborted": ["Retry skipped"],
}
DISRUPTIONS = {"reimage", "reconcile", "stop"}
AN_HOUR = timedelta(hours=1)


def presses(table):
    return [(situation, label) for situation, labels in table.items() for label in labels or [None]]


class Press:
    """Reads a dialog, posts its form, and leaves the app to itself."""

    def __init__(self, app, path, label, expected):
        page = get(app, path)
        assert buttons(page) == expected
        self.app, self.at, self.writes = app, app.clock.now(), len(app.writes)
        app.cloud.catch_up()
        self._seen = len(app.world.memory.happenings)
        self.lines = dialog(page, label)[1:] if label else []
        self.said = " ".join(self.lines)
        assert label is None or post(app, *form(page, label)).status == 303
        opens = re.search(r"window (?:that )?opens at (.{16}) UTC", self.said)
        self.opens = datetime.fromisoformat(opens[1]).replace(tzinfo=UTC) if opens else None

    def happened(self, *kinds, on=""):
        self.app.cloud.catch_up()
        since = self.app.world.memory.happenings[self._seen :]
        return [event.at for event in since if event.what in kinds and event.cluster.endswith(on)]

    def listed(self, start):
        return {line.removeprefix(start).removesuffix(".") for line in self.lines if line.startswith(start)}


@pytest.mark.parametrize(("situation", "label"), presses(ON_A_RUN))
def test_a_run_does_what_its_dialog_says(harness, situation, label):
    app = getattr(situations, situation)(harness)
    press = Press(app, f"runs/{app.id}", label, ON_A_RUN[situation])
    if label is None:
        return
    said = press.said

    app.host.run_until(
        lambda: app.run.is_final or app.run.gate or app.run.attention, timedelta(hours=24 if press.opens else 4)
    )

    run, disruptions = app.run, press.happened(*DISRUPTIONS)
    asks_again = "asks for approval" in said or "is asked for again" in said
    assert ("is too late" in said) == (situation == "opted_in")
    if "may then be too short" in said or "is too late" in said:
        # It has named both ends.
        assert run.state in {"succeeded", "expired" if "so it expires" in said else "rolled_back"}
        assert bool(disruptions) == (run.state == "succeeded")
        return
    if re.search("goes on at once.* to this", said) and not asks_again:
        assert disruptions[0] - press.at < AN_HOUR
        is_late = run.window is not None and not run.window.has_room(disruptions[0], timedelta(0))
        assert ("outside the window" in said) == is_late
    elif press.opens and not asks_again:
        assert press.opens <= disruptions[0] < press.opens + AN_HOUR
    else:
        assert disruptions == []
    assert bool(run.gate) == asks_again
    assert ("stops again and asks" in said) == (run.attention is not None)
    assert ("is then down for" in said) >= bool(press.happened("stop"))
    if "makes no further change" in said:
        assert (run.state, len(app.writes)) == ("paused", press.writes)
    ends = "The run ends" in said or "so it expires" in said
    assert ends == (run.is_final and run.state != "succeeded")
    if "The run ends" in said:
        steps = run.steps_with_progress()
        assert press.listed("To be undone: ") == {step.summary for step, done in steps if done.status == "undone"}
        assert press.listed("Stays: ") == {step.summary for step in run.permanent_changes()}
        assert ("nothing to undo" in said) <= (len(app.writes) == press.writes)
    if "whole restart is skipped" in said:
        assert (run.state, app.count("stop")) == ("succeeded", 0)
        assert "Not measured" in get(app, f"runs/{app.id}")


@pytest.mark.parametrize(("situation", "label"), presses(ON_A_ROLLOUT))
def test_a_rollout_does_what_its_dialog_says(harness, situation, label):
    app = getattr(situations, situation)(harness)
    campaign = app.campaign
    past_return = set(campaign.happened("conversion"))
    was_parked = {flag.cluster[-2:] for flag in campaign.rollout.flags.values()}
    press = Press(app, f"rollouts/{campaign.id}", label, ON_A_ROLLOUT[situation])
    if label is None:
        return
    said = press.said

    app.wait(hours=2)

    rollout = campaign.rollout
    disrupted = {name for name in ("c0", "c1", "c2") if press.happened(*DISRUPTIONS, on=name)}
    allowed = set(re.findall(r"fleet/(c\d) is resumed with no new approval. It goes on at once", said))
    assert allowed <= disrupted
    if "You approve the list" in said:
        allowed |= {"c0", "c1"}
        assert disrupted == allowed
        assert min(press.happened(*DISRUPTIONS)) >= (press.opens or press.at)
    if "have been approved go on" in said:
        allowed |= {"c0", "c1"} - was_parked
        assert "c1" in disrupted or "only after a new approval" in said
    if "The others go on to their end" in said or "has passed it goes on to its end" in said:
        allowed |= past_return - was_parked
    assert disrupted <= allowed
    for name in re.findall(r"(?:dealt with them: )fleet/(c\d)|fleet/(c\d) stays parked", said):
        assert campaign.run("".join(name)).state == "needs_attention"
    if "Runs that are parked stay parked" in said:
        assert {flag.cluster[-2:] for flag in rollout.flags.values()} == was_parked
    if "only after a new approval" in said:
        assert rollout.gate.wave == "first"
    assert ("stays halted" in said) <= bool(rollout.halted)
    assert ("Nothing more starts" in said) == (rollout.ending is not None)
    assert ("Nothing new starts" in said) == (rollout.state == "paused")
    if "Nothing more starts" in said:
        assert rollout.is_final == ("These stay parked" not in said)
        started = [campaign.run(name) for name in {"c0", "c1"} - past_return if campaign.member(name)["run"]]
        assert all(run.is_final and not run.undoable() for run in started)
    if "a third person has to approve" in said:
        assert [campaign.decide(user=user).status for user in ("approver", "stand-in requester", "c")] == [
            403,
            403,
            202,
        ]
