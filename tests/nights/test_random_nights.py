"""The first of the nights that `make nights` plays, and proof that their referee can object."""

import pytest

from activities.kit.context import StepContext
from activities.kit.results import Done, left
from activities.kit.steps.hooks import FinallyHook
from activities.kit.steps.restart import Stop
from activities.runbooks.vnet_integration import identity, subnet
from activities.runbooks.vnet_integration.cluster_patch import SwitchIdentity
from shared.models.run import Run
from shared.store.run_transaction import RunTransaction
from tests.nights.paths import PATHS
from tests.nights.playing import play
from tests.nights.rules import Referee
from tests.nights.strikes import Draw
from tests.support.scenarios import ABORT, PAUSE, RESUME, START, STOP, after, answer, assign, at, make_subnet, outage
from tests.support.team import freeze
from tests.support.worlds import IDENTITY


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(6, 48))]
)
def test_a_random_night_keeps_every_rule(seed):
    night = play(seed)

    assert night.broken == [], night.story


MISTAKES = {
    "7: deleted an identity in use": (
        (identity, "using_identity", lambda clusters, identity_id: ""),
        [assign(IDENTITY) | at("settle-grants") | after(5), ABORT | after(2)],
    ),
    "7: deleted somebody's subnet": (
        (subnet, "_is_ours", lambda context, subnet: True),
        [answer("PUT", "/subnets/", 503, minutes=0.01), make_subnet("10.20.4.64/28") | at("subnet"), ABORT],
    ),
    "7: the run's own work is not undone": (
        (SwitchIdentity, "undo", lambda step, context: left("It stays")),
        [ABORT | at("switch-identity", "done")],
    ),
    "4: restarted twice": (
        (Stop, "_restarted_meanwhile", lambda step, context: None),
        [outage("token", 9) | at("convert", "done"), STOP, START | after(2)],
    ),
    "8: no alert of a stop": (
        (RunTransaction, "alert", lambda *arguments, **options: None),
        [STOP | at("baseline", "done")],
    ),
    "8: left down": ((Run, "may_start_cluster", False), [STOP | at("baseline", "done")]),
    "10: outside the window": (
        (Run, "fits_window", lambda run, now: True),
        [PAUSE | at("baseline", "done"), RESUME | after(180)],
    ),
}


@pytest.mark.parametrize("rule", MISTAKES)
def test_the_referee_objects_to_an_engine_that_breaks_a_rule(harness, monkeypatch, rule):
    mistake, events = MISTAKES[rule]
    monkeypatch.setattr(*mistake)
    monkeypatch.setattr("activities.kit.steps.window.AwaitWindow.look", lambda step, context: Done("Open"))
    harness = harness(PATHS["migration"]()[0])
    harness.open(window="Mon 12:00-14:00 UTC")
    referee, draw = Referee(harness), Draw(events=events, is_brief=False)

    harness.then(*events, linger=30)
    referee.at_dawn(draw)
    referee.at_the_end(draw)

    assert rule in str(referee.broken)


@pytest.mark.parametrize(
    ("rule", "mistake"),
    [
        ("10: in a freeze", (StepContext, "frozen", lambda context, **when: None)),
        ("9: no finally after before", (FinallyHook, "look", lambda step, context: Done("Skipped"))),
    ],
)
def test_it_objects_to_a_freeze_or_a_hook_that_is_passed_over(harness, team, monkeypatch, rule, mistake):
    monkeypatch.setattr(*mistake)
    harness = harness(PATHS["restart only"]()[0], site=team.site("before", "finally"))
    harness.open(restart_owed=True)
    referee = Referee(harness)
    referee.freeze, team.before = freeze(harness, minutes=60), referee.sees_hook

    harness.finish()
    referee.at_the_end(Draw())

    assert {broken.partition(": ")[0] for broken in referee.broken} == {rule.partition(": ")[0]}
    assert rule in str(referee.broken)
