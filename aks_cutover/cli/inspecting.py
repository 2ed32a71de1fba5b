"""The read-only commands."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from aks_cutover.cli import options
from aks_cutover.cli.exits import for_verdicts
from aks_cutover.cli.plan_view import heading, show_plan
from aks_cutover.cli.terminal import console, grid, print_json, save, say, say_simulated, show, text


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
        print_json(_marked(document, world))
    else:
        _say_source(world)
        show_plan(document)
    raise typer.Exit(for_verdicts(made.verdict))


def survey(
    runbook: options.Runbook,
    subscriptions: Annotated[
        list[str] | None, typer.Option("--subscription", help="An id or a name. Repeatable. Default: all.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="NAME[=VALUE]", help="Only clusters with this tag. Repeatable.")
    ] = None,
    clusters: Annotated[Path | None, typer.Option(metavar="FILE", help="Only these: a plain list or a CSV.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every finding here.")] = None,
    sets: options.Sets = None,
    waives: options.Waives = None,
    defers: options.Defers = None,
    window: options.Window = None,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """Run the checks over many clusters, and rank the blockers."""
    from rich.progress import MofNCompleteColumn, Progress

    from activities.kit.waivers import Waivers
    from activities.runbooks.catalog import find_runbook
    from aks_cutover.cli.laptop import inputs_for
    from aks_cutover.cli.survey_view import show_survey
    from aks_cutover.fleet.cluster_list import read_cluster_list
    from aks_cutover.fleet.spreadsheet import as_csv
    from aks_cutover.fleet.survey import Selection, run_survey
    from shared.models.requests import RunRequest

    request = RunRequest.checked(options.run_request(runbook, "", sets, waives, defers, window))
    _check_output(csv, "--csv", clusters, world)
    listed = read_cluster_list(clusters) if clusters else None
    for line in listed.passed_over if listed else []:
        say(f"Not a cluster, passed over: {clusters}, {line}", errors=True)
    wanted = {
        name.strip(): value.strip() if equals else None
        for name, equals, value in (tag.partition("=") for tag in tags or [])
    }
    selection = Selection(subscriptions or [], wanted, listed.clusters if listed else None)
    bar = Progress(*Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console(errors=True))
    with inputs_for(world, survey=True, window=request.window) as inputs, bar:
        task = bar.add_task("Checking clusters", total=None)
        result = run_survey(
            find_runbook(runbook),
            inputs,
            selection,
            request.parameters,
            Waivers.of(request),
            lambda done, total: bar.update(task, completed=done, total=total),
            lambda warning: say(warning, errors=True),
        )
    if not result.clusters:
        say("No cluster was found. Check --subscription, --tag and --clusters, and what you may read.", errors=True)
    if as_json:
        print_json(_marked(result.model_dump(mode="json"), world))
    else:
        _say_source(world)
        show_survey(result)
    if csv:
        save(csv, as_csv(result, simulated=world is not None))
    raise typer.Exit(for_verdicts(*result.verdicts(), *(["unknown"] if result.unread_subscriptions else [])))


def snapshot(
    cluster: options.Cluster,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    kubernetes: Annotated[bool, typer.Option(help="Without it, the world's cluster is empty and healthy.")] = True,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """Write a world file of a cluster, without secrets, to rehearse on."""
    from aks_cutover.cli.laptop import inputs_for
    from aks_cutover.fleet.snapshot import take_snapshot

    _check_output(output, "--output", world)
    with inputs_for(world, as_written=True) as inputs:
        document = take_snapshot(inputs, cluster, lambda warning: say(warning, errors=True), kubernetes=kubernetes)
    if world:
        say("Simulated: this is a snapshot of a world file, not of Azure.", errors=True)
    if output:
        save(output, json.dumps(document, indent=2).encode() + b"\n")
        say(f"Wrote {output}. Next: aks-cutover rehearse vnet-integration {cluster} --world {output}", errors=True)
    if as_json or not output:
        print_json(document)


def _check_output(path: Path | None, flag: str, *inputs: Path | None) -> None:
    """Before the work, so that none of it is lost."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise typer.BadParameter(f"{path} is not a file in an existing folder.", param_hint=flag)
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise typer.BadParameter(f"{path} is an input, and would be overwritten.", param_hint=flag)


def _marked(document: dict[str, Any], world: Path | None) -> dict[str, Any]:
    return {"simulated": True, **document} if world else document


def _say_source(world: Path | None) -> None:
    if world:
        say_simulated()
