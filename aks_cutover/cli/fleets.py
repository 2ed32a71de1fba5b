"""The read-only commands that take many clusters."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aks_cutover.cli import options
from aks_cutover.cli.exits import Exit, for_verdicts
from aks_cutover.cli.inspecting import marked, say_source
from aks_cutover.cli.terminal import console, print_json, save, say
from shared.text import counted

if TYPE_CHECKING:
    from aks_cutover.fleet.selection import Selection

Subscriptions = Annotated[
    list[str] | None, typer.Option("--subscription", help="An id or a name. Repeatable. Default: all.")
]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", metavar="NAME[=VALUE]", help="Only clusters with this tag. Repeatable.")
]
Clusters = Annotated[Path | None, typer.Option("--clusters", metavar="FILE", help="Only these: a plain list or a CSV.")]
Csv = Annotated[Path | None, typer.Option(metavar="FILE", help="Write all of it here, for a spreadsheet.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write one page here, to send to someone.")]
GroupBy = Annotated[str | None, typer.Option(metavar="TAG", help="Group the clusters by this tag, such as team.")]

_NONE_FOUND = "No cluster was found. Check --subscription, --tag and --clusters, and what you may read."


def advise(
    subscriptions: Subscriptions = None,
    tags: Tags = None,
    clusters: Clusters = None,
    as_of: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Default: today, in UTC.")
    ] = None,
    csv: Csv = None,
    html: Html = None,
    group_by: GroupBy = None,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """List what retires in each cluster, when, and what to do about it."""
    from aks_cutover.cli.advice_view import show_advice
    from aks_cutover.cli.laptop import services_for
    from aks_cutover.fleet.advice import run_advice
    from aks_cutover.fleet.pages import advice_page
    from aks_cutover.fleet.spreadsheet import advice_csv
    from shared.arm.cache import ArmCache

    _check_outputs({"--csv": csv, "--html": html}, clusters, world)
    selection = _selection(subscriptions, tags, clusters)
    with services_for(world, with_site=False) as app:
        day, also = as_of.date() if as_of else None, ["--world", str(world)] if world else []
        advice = run_advice(ArmCache(app.arm, bulk=True), selection, app.clock.now().date(), day, also, _warn)
    if not advice.clusters:
        _warn(_NONE_FOUND)
    # The files first, since a long list is often cut short by `head` or a pager.
    if csv:
        save(csv, advice_csv(advice, simulated=world is not None))
    if html:
        save(html, advice_page(advice, group_by, simulated=world is not None))
    if as_json:
        print_json(marked(advice.model_dump(mode="json"), world))
    else:
        say_source(world)
        show_advice(advice, group_by)
    raise typer.Exit(Exit.OK if advice.is_whole else Exit.UNCHECKED)


def survey(
    runbook: options.Runbook,
    subscriptions: Subscriptions = None,
    tags: Tags = None,
    clusters: Clusters = None,
    csv: Csv = None,
    html: Html = None,
    group_by: GroupBy = None,
    rollout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a rollout of the ready clusters here.")
    ] = None,
    sets: options.Sets = None,
    waives: options.Waives = None,
    defers: options.Defers = None,
    window: options.Window = None,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """Run the checks over many clusters, and rank the blockers."""
    from activities.kit.waivers import Waivers
    from activities.runbooks.catalog import find_runbook
    from aks_cutover.cli.laptop import inputs_for
    from aks_cutover.cli.survey_view import show_survey
    from aks_cutover.fleet.pages import survey_page
    from aks_cutover.fleet.rollout_draft import draft_rollout, window_shortage
    from aks_cutover.fleet.spreadsheet import survey_csv
    from aks_cutover.fleet.survey import run_survey
    from shared.models.requests import RunRequest

    request = RunRequest.checked(options.run_request(runbook, "", sets, waives, defers, window))
    _check_outputs({"--csv": csv, "--html": html, "--rollout": rollout}, clusters, world)
    book, waivers = find_runbook(runbook), Waivers.of(request)
    if rollout:
        book.parse(request.parameters, waivers).require_parameters()
    selection = _selection(subscriptions, tags, clusters)
    with inputs_for(world, survey=True, window=request.window) as inputs, _progress("Checking clusters") as progress:
        result = run_survey(book, inputs, selection, request.parameters, waivers, progress, _warn)
    if not result.clusters:
        _warn(_NONE_FOUND)
    ready = [found for found in result.clusters if found.verdict == "ready"]
    try:
        if csv:
            save(csv, survey_csv(result, simulated=world is not None))
        if html:
            save(html, survey_page(result, group_by, inputs.now.date(), simulated=world is not None))
        if rollout and ready:
            save(rollout, draft_rollout(request, ready, as_json=rollout.suffix.lower() == ".json"))
    finally:
        # Neither a closed pipe nor a full disk loses what the survey has found.
        if as_json:
            print_json(marked(result.model_dump(mode="json"), world))
        else:
            say_source(world)
            show_survey(result, group_by)
    if rollout and ready:
        if shortage := window_shortage(request.window, ready, inputs.now):
            _warn(shortage)
        then = shlex.join(["aks-cutover", "rollout", "plan", str(rollout), *(["--world", str(world)] if world else [])])
        _warn(f"Wrote {rollout}, with {len(ready)} of {counted(len(result.clusters), 'cluster')}. Next: {then}")
    elif rollout:
        _warn(f"No cluster is ready, so nothing was written to {rollout}.")
    raise typer.Exit(for_verdicts(*result.verdicts(), *(["unknown"] if result.unread_subscriptions else [])))


def snapshot(
    named: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLUSTER]...", help="Resource ids, group/name, or unique names. Default: all."),
    ] = None,
    subscriptions: Subscriptions = None,
    tags: Tags = None,
    clusters: Clusters = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    kubernetes: Annotated[bool, typer.Option(help="Without it, the world's clusters are empty and healthy.")] = True,
    world: options.World = None,
    as_json: options.Json = False,
) -> None:
    """Write a world file of one cluster or of many, without secrets, to rehearse on."""
    from aks_cutover.cli.laptop import inputs_for
    from aks_cutover.fleet.cluster_list import Listed
    from aks_cutover.fleet.joined_world import take_snapshots
    from aks_cutover.fleet.selection import select
    from aks_cutover.fleet.snapshot import take_snapshot
    from shared.arm.selection import subscription_id
    from shared.models.failure import BadInput

    _check_outputs({"--output": output}, clusters, world)
    selection, is_whole = _selection(subscriptions, tags, clusters), True
    with inputs_for(world, as_written=True) as inputs:
        arm_cache = inputs.arm_cache
        if named and len(named) == 1 and not (subscriptions or tags or clusters):
            document = take_snapshot(inputs, named[0], _warn, kubernetes=kubernetes)
            then = ["rehearse", "vnet-integration", named[0]]
        else:
            if named:
                among = [subscription_id(arm_cache, given) for given in subscriptions or []]
                ids = [arm_cache.cluster_id(name, among) for name in named]
                selection.listed = [*(selection.listed or []), *map(Listed, ids)]
            chosen = select(arm_cache, selection, _warn)
            missing = [*chosen.misses, *chosen.unread_subscriptions.items()]
            for what, why in missing:
                _warn(f"{what} is left out: {why}")
            if not (chosen.ids or missing):
                raise BadInput(_NONE_FOUND)
            with _progress("Reading clusters") as progress:
                document, taken = take_snapshots(inputs, chosen.ids, _warn, progress, kubernetes=kubernetes)
            if not taken:
                raise typer.Exit(Exit.UNCHECKED)
            then, is_whole = ["rollout", "rehearse", "FILE"], taken == chosen.ids and not missing
    if world:
        _warn("Simulated: this is a snapshot of a world file, not of Azure.")
    if output:
        save(output, json.dumps(document, indent=2).encode() + b"\n")
        _warn(f"Wrote {output}. Next: {shlex.join(['aks-cutover', *then, '--world', str(output)])}")
    if as_json or not output:
        print_json(document)
    raise typer.Exit(Exit.OK if is_whole else Exit.UNCHECKED)


COMMANDS = (advise, survey, snapshot)


def _selection(subscriptions: list[str] | None, tags: list[str] | None, clusters: Path | None) -> "Selection":
    from aks_cutover.fleet.cluster_list import read_cluster_list
    from aks_cutover.fleet.selection import Selection

    listed = read_cluster_list(clusters) if clusters else None
    for line in listed.passed_over if listed else []:
        _warn(f"Not a cluster, passed over: {clusters}, {line}")
    wanted = {
        name.strip(): value.strip() if equals else None
        for name, equals, value in (tag.partition("=") for tag in tags or [])
    }
    return Selection(subscriptions or [], wanted, listed.clusters if listed else None)


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console(errors=True)) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _check_outputs(outputs: dict[str, Path | None], *inputs: Path | None) -> None:
    """Before the work, so that none of it is lost."""
    taken = {given.resolve(): "is an input" for given in inputs if given}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise typer.BadParameter(f"{path} is not a file in an existing folder.", param_hint=flag)
        if use := taken.get(path.resolve()):
            raise typer.BadParameter(f"{path} {use}, and would be overwritten.", param_hint=flag)
        taken[path.resolve()] = f"is the file of {flag}"


def _warn(message: str) -> None:
    say(message, errors=True)
