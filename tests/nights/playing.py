"""Plays the night of one seed, and then the morning after, when somebody follows the run's advice."""

import json
import random
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from aks_cutover.host.scenario import Scenario
from aks_cutover.simulator.faults import Faults
from shared.models.failure import CutoverError
from tests.nights.paths import PATHS, TURNS, course_of
from tests.nights.rules import Referee
from tests.nights.strikes import LOCKS, LONGEST_MINUTES, THEIRS, draw
from tests.nights.team import TeamStrikes
from tests.support.harness import Harness
from tests.support.scenarios import ABORT, RESUME, START, VOUCH, after, update
from tests.support.team import Team
from tests.support.worlds import VNET

_DAYS = "Mon-Sun 12:30-{} UTC"


class Result(NamedTuple):
    broken: list[str]
    parked: bool
    is_brief: bool
    # The scenario's events: those that were drawn, and those that took place while the run was open.
    drawn: int
    landed: int
    story: str


def play(seed):
    rng, name = random.Random(seed), TURNS[seed % len(TURNS)]
    course = course_of(name)
    shop, request = PATHS[name]()
    shop.grant(shop.identity(THEIRS.rsplit("/", 1)[1])["properties"]["principalId"], VNET)
    with ExitStack() as stack:
        strikes, own = draw(rng, course), None
        if seed % 2 == seed // len(TURNS) % 2:
            team = stack.enter_context(Team(Path(stack.enter_context(TemporaryDirectory()))))
            own = TeamStrikes(random.Random(-seed), team, course)
            strikes.is_brief, strikes.has_team_trouble = strikes.is_brief and own.is_brief, not own.is_brief
        harness = stack.enter_context(Harness(shop, site=own and own.site))
        # Brief faults can use up a narrow window, and then a run is right to ask.
        window = rng.choice([None, None, _DAYS.format("18:00" if strikes.is_brief else "14:00")])
        vars(harness.cloud.faults).update(vars(Faults.named(strikes.faults)))
        harness.open(**request, window=window)
        referee = Referee(harness)
        if own:
            own.begin(harness, referee)
        harness.play(harness.id, apply=True, scenario=Scenario(linger_minutes=45, events=strikes.events))
        moments = [harness.world.began + timedelta(seconds=event["at"]) for event in harness.events]
        events = str(harness.events)
        if own:
            own.end(harness, referee)
        _until_dawn(harness, strikes)
        referee.at_dawn(strikes)
        parked = any(entry.state == "needs_attention" for entry in harness.journal())
        _morning(harness, referee)
        referee.at_the_end(strikes)
        story = [f"Seed {seed}: {name}, window {window}, faults {strikes.faults}", json.dumps(strikes.events)]
        story += [
            own.story if own else "no hooks",
            events,
            *(f"{entry.at:%d %T} {entry.step or '':16} {entry.message}" for entry in harness.journal()),
        ]
        landed = sum(moment < harness.run.updated_at for moment in moments)
        return Result(referee.broken, parked, strikes.is_brief, len(strikes.events), landed, "\n".join(story))


def _until_dawn(harness, strikes):
    lasting = [(event.get("answer") or event.get("outage") or {}).get("minutes", 0) for event in strikes.events]
    if not _has_ended(harness) or harness.outages.next_end():
        harness.host.run_until(lambda: False, timedelta(minutes=min(max(lasting, default=0), LONGEST_MINUTES)))
    harness.cloud.scripted = lambda request: None
    for lock in LOCKS:
        harness.world.delete(lock)
    _go_on(harness, linger=45)


def _has_ended(harness):
    with harness.outages.lifted():
        return harness.run.is_final


def _go_on(harness, *events, linger=0):
    return harness.play(harness.id, apply=True, scenario=Scenario(linger_minutes=linger, events=events))


def _morning(harness, referee):
    """Put the cluster right and resume. If that is not enough, abort, and as a last resort vouch."""
    for commands in [[RESUME], [RESUME], [ABORT, RESUME], [ABORT, RESUME], [VOUCH, RESUME], [ABORT, VOUCH, RESUME]]:
        if harness.run.is_final:
            return
        state = (referee.cluster or {}).get("properties", {})
        repairs = [START] if state.get("powerState") == {"code": "Stopped"} else []
        repairs += [update()] if state.get("provisioningState") == "Failed" else []
        if harness.run.attention and harness.run.attention.code == "RestartUncertain" and referee.is_restarted:
            # As the run advises, the stand-in looks in the activity log.
            commands = [VOUCH]
        with suppress(CutoverError):
            _go_on(harness, *repairs, commands[0] | after(10 * len(repairs)), *commands[1:])
