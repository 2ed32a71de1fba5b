"""The read-only commands about runbooks and one cluster."""

import json
from pathlib import Path
from typing import Any

import typer

from aks_cutover.cli import options
from aks_cutover.cli.exits import for_verdicts
from aks_cutover.cli.plan_view import heading, show_plan
from aks_cutover.cli.terminal import grid, print_json, say, say_simulated, show, text


def runbooks(as_json: options.Json = False) -> None:
    """List the runbooks, with their parameters and checks."""
    from activities.runbooks.catalog import RUNBOOKS

    described: list[dict[str, Any]] = [
        {
            "name": runbook.name,
            "summary": runbook.summary,
            "parameters": [
                {"name": name, "default": field.default, "description": runbook.parameters.describe(name)}
                for name, field in runbook.parameters.model_fields.items()
            ],
            "checks": [{"id": check.id, "summary": check.summary} for check in runbook.checks],
        }
        for runbook in RUNBOOKS.values()
    ]
    if as_json:
        return print_json({"runbooks": described})
    for runbook in described:
        say(text(runbook["name"], "bold cyan"), ": ", runbook["summary"])
        heading("Parameters")
        show(grid(*((_with_default(item), item["description"]) for item in runbook["parameters"])))
        heading("Checks")
        show(grid(*((check["id"], check["summary"]) for check in runbook["checks"])))
        say()
    return None


def _with_default(parameter: dict[str, Any]) -> str:
    default = parameter["default"]
    return str(parameter["name"]) + ("" if default is None else f"={json.dumps(default)}")


def plan(
    runbook: options.Runbook,
    cluster: options.Cluster,
    sets: options.Sets = None,
    waives: options.Waives = None,
    defers: options.Defers = None,
    window: options.Window = None,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """Show the findings, the steps, where the way back ends, and the expected downtime."""
    from activities.kit.planning import make_plan
    from activities.kit.waivers import Waivers
    from activities.runbooks.catalog import find_runbook
    from aks_cutover.cli.laptop import inputs_for
    from shared.models.requests import RunRequest

    request = RunRequest.checked(options.run_request(runbook, cluster, sets, waives, defers, window))
    find_runbook(runbook).parse(request.parameters, Waivers.of(request)).require_parameters()
    with inputs_for(world, window=request.window) as inputs:
        made = make_plan(find_runbook(runbook), inputs, cluster, request.parameters, Waivers.of(request))
    document = made.model_dump(mode="json")
    if as_json:
        print_json(marked(document, world))
    else:
        say_source(world)
        show_plan(document)
    raise typer.Exit(for_verdicts(made.verdict))


def marked(document: dict[str, Any], world: Path | None) -> dict[str, Any]:
    return {"simulated": True, **document} if world else document


def say_source(world: Path | None) -> None:
    if world:
        say_simulated()
