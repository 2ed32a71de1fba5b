"""The `rollout` commands that need no app: `plan`, `rehearse` and `schema`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aks_cutover.cli import options
from aks_cutover.cli.exits import Exit, for_rollout, for_verdicts
from aks_cutover.cli.plan_view import heading
from aks_cutover.cli.rollout_view import show_rollout, show_rollout_entry, show_rollout_plan
from aks_cutover.cli.terminal import console, print_json, say, say_simulated, text

if TYPE_CHECKING:
    from aks_cutover.host.rehearsal import Rehearsal
    from shared.models.rollout import Rollout

File = Annotated[Path, typer.Argument(metavar="FILE", help="The rollout, in YAML or JSON.")]


def plan(file: File, world: options.World = None, as_json: options.Json = False) -> None:
    """Show which cluster falls in which wave, and what blocks it. Changes nothing."""
    from aks_cutover.cli.laptop import inputs_for
    from aks_cutover.fleet.rollout_file import RolloutFile
    from aks_cutover.fleet.rollout_plan import plan_rollout

    given = RolloutFile.read(file)
    with inputs_for(world, bulk=True) as inputs, console(errors=True).status(text("")) as spinner, given.blamed():
        planned = plan_rollout(given.request, inputs, lambda done, total: spinner.update(text(f"{done} of {total}")))
    if as_json:
        print_json(planned | ({"simulated": True} if world else {}))
    else:
        if world:
            say_simulated()
        show_rollout_plan(planned)
    raise typer.Exit(for_verdicts(*(item["verdict"] for wave in planned["waves"] for item in wave["clusters"])))


def rehearse(
    file: File,
    world: options.RequiredWorld,
    faults: options.Faults = None,
    apply: options.Apply = False,
    ticket: options.Ticket = None,
    as_json: options.Json = False,
) -> None:
    """Run the real app through every wave on a simulated world and a jumping clock, approved by a stand-in."""
    from aks_cutover.fleet.rollout_file import RolloutFile
    from aks_cutover.host.rehearsal import Rehearsal
    from aks_cutover.host.rollout_rehearsal import RolloutPlayer
    from aks_cutover.simulator.faults import Faults
    from aks_cutover.simulator.world_file import read_world
    from shared.settings import Settings

    given = RolloutFile.read(file).with_ticket(ticket)
    chosen = Faults.named([str(fault) for fault in faults or []])
    with Rehearsal(read_world(options.world_path(world)), chosen, Settings.from_environment(os.environ)) as rehearsal:
        with given.blamed():
            player = RolloutPlayer(rehearsal, given.document)
        if as_json:
            player.play(apply=apply)
            print_json({"simulated": True, "rollout": player.document()} | rehearsal.aftermath())
        else:
            say_simulated()
            heading("The rollout, in simulated time (UTC)")
            player.play(_narrator(rehearsal), apply=apply)
            heading("Result (simulated)")
            document = player.document()
            unusual = [item for item in document["clusters"] if item["state"] != "succeeded"]
            show_rollout(document | {"clusters": unusual})
        lacks_an_apply = player.lacks_an_apply(player.rollout)
        if lacks_an_apply and not as_json:
            say("Nobody applies the HCL in a rehearsal, unless you add --apply.")
        raise typer.Exit(Exit.NOT_SUCCEEDED if lacks_an_apply else for_rollout(player.rollout.public()))


def schema() -> None:
    """Print the JSON Schema of a rollout file."""
    from shared.models.rollout_request import json_schema

    print_json(json_schema())


def _narrator(rehearsal: "Rehearsal") -> Callable[["Rollout"], None]:
    told = 0

    def narrate(rollout: "Rollout") -> None:
        nonlocal told
        if told < rollout.journal_length:
            for entry in rehearsal.services.rollouts.journal(rollout.id, told, rollout.journal_length - told).items:
                show_rollout_entry(entry.model_dump(mode="json"))
            told = rollout.journal_length

    return narrate
