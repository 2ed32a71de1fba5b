"""`demo` and `rehearse`."""

import os
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aks_cutover.cli import options
from aks_cutover.cli.exits import Exit, for_run
from aks_cutover.cli.plan_view import heading, show_plan
from aks_cutover.cli.run_view import show_entry, show_outcome
from aks_cutover.cli.terminal import print_json, say, say_simulated, stamp, text

if TYPE_CHECKING:
    from aks_cutover.host.rehearsal import Rehearsal
    from shared.models.run import Run

_DEMO_WINDOW = "Mon-Sun 01:00-05:00 Europe/Berlin"
_DEMO_PACE = 0.15


def demo(as_json: options.Json = False) -> None:
    """Migrate a made-up cluster, from plan to verified result, in a few seconds."""
    request = options.run_request("vnet-integration", "shop-prod", None, None, None, _DEMO_WINDOW)
    pace = _DEMO_PACE if sys.stdout.isatty() else 0
    _play(request, options.DEMO_WORLD, [], {}, as_json=as_json, pace=pace)


def rehearse(
    runbook: options.Runbook,
    cluster: options.Cluster,
    world: options.RequiredWorld,
    faults: options.Faults = None,
    sets: options.Sets = None,
    waives: options.Waives = None,
    defers: options.Defers = None,
    window: options.Window = None,
    ticket: options.Ticket = None,
    apply: options.Apply = False,
    scenario: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Play what Azure, other people and operators do meanwhile.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the real app to its end on a simulated world and a jumping clock, approved by a stand-in."""
    request = options.run_request(runbook, cluster, sets, waives, defers, window, ticket)
    names = [str(fault) for fault in faults or []]
    _play(request, options.world_path(world), names, dict(os.environ), as_json=as_json, apply=apply, scenario=scenario)


def _play(
    request: dict[str, Any],
    world: Path,
    faults: list[str],
    environment: dict[str, str],
    *,
    as_json: bool,
    apply: bool = False,
    scenario: Path | None = None,
    pace: float = 0,
) -> None:
    from aks_cutover.host.rehearsal import Rehearsal
    from aks_cutover.host.scenario import NOTHING_HAPPENS, ScenarioFile
    from aks_cutover.host.stand_in_owner import missed_its_apply
    from aks_cutover.simulator.faults import Faults
    from aks_cutover.simulator.world_file import read_world
    from shared.settings import Settings

    file = ScenarioFile.read(scenario) if scenario else None
    played = file.scenario if file else NOTHING_HAPPENS
    with Rehearsal(read_world(world), Faults.named(faults), Settings.from_environment(environment)) as rehearsal:
        run_id, narrate = rehearsal.start(request), _narrator(rehearsal, pace)

        def watch(run: "Run") -> None:
            if file and run.steps:
                file.require_steps([progress.id for progress in run.steps])
            if not as_json:
                narrate(run)

        if not as_json:
            say_simulated()
        run = rehearsal.play(run_id, watch, apply=apply, scenario=played)
        if as_json:
            print_json(rehearsal.document(run))
        else:
            heading("Result (simulated)")
            show_outcome(run.public())
            at_apply = run.attention and [step.kind for step in run.remaining()[:1]] == ["await_apply"]
            if not apply and (at_apply or missed_its_apply(run)):
                say("Nobody applies the HCL in a rehearsal, unless you add --apply.")
            if (took_place := len(rehearsal.events)) < len(played.events):
                say(f"Only {took_place} of {len(played.events)} events took place: the next one's moment never came.")
    raise typer.Exit(for_run(run.public()) if run.is_final else Exit.NOT_SUCCEEDED)


def _narrator(rehearsal: "Rehearsal", pace: float) -> Callable[["Run"], None]:
    told = events_told = 0

    def narrate(run: "Run") -> None:
        nonlocal told, events_told
        for number, event in enumerate(rehearsal.events[events_told:], events_told + 1):
            at = rehearsal.world.began + timedelta(seconds=event["at"])
            status = f", answered {event['status']}" if event["status"] else ""
            say(stamp(at), text(f"  * Event {number} of the scenario{status}", "magenta"))
        events_told = len(rehearsal.events)
        if told == run.journal_length or not (run.plan or run.is_final):
            return
        if told == 0 and run.plan:
            say()
            show_plan(run.plan.model_dump(mode="json"))
            heading("The run, in simulated time (UTC)")
        for entry in rehearsal.services.run_store.journal(run.id, told, run.journal_length).items:
            show_entry(entry.model_dump(mode="json"))
            time.sleep(pace)
        told = run.journal_length

    return narrate
