"""The commands that are clients of the HTTP API."""

import json
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import typer

from aks_cutover.cli import options
from aks_cutover.cli.client import Client, Comment, Hash, IdempotencyKey, Limit, with_client
from aks_cutover.cli.exits import for_run
from aks_cutover.cli.following import follow
from aks_cutover.cli.run_view import show_entry, show_outcome, show_run
from aks_cutover.cli.terminal import badge, grid, print_json, save, say, show
from shared.text import short_name

RunId = Annotated[str, typer.Argument(metavar="RUN", help="From `start` or `list`.")]
Gate = Annotated[str | None, typer.Option(help="The gate that you mean, since one plan can ask twice.")]

_AT_REST = {"succeeded", "blocked", "rejected", "expired", "rolled_back", "needs_attention"}
_FORMAT_BY_SUFFIX = {".html": "html", ".htm": "html", ".json": "json"}


class Format(StrEnum):
    markdown = "markdown"
    html = "html"
    json = "json"


def start(
    client: Client,
    runbook: options.Runbook,
    cluster: options.Cluster,
    sets: options.Sets = None,
    waives: options.Waives = None,
    defers: options.Defers = None,
    window: options.Window = None,
    idempotency_key: IdempotencyKey = None,
) -> None:
    """Open a run and show its plan. Nothing changes until a second person approves."""
    run = client.api.post(
        "/api/runs", options.run_request(runbook, cluster, sets, waives, defers, window), idempotency_key
    )
    run = client.planned(_path(run["id"]))
    client.present(run, show_run)
    raise typer.Exit(for_run(run))


def approve(client: Client, run_id: RunId, plan_hash: Hash = None, gate: Gate = None, comment: Comment = None) -> None:
    """Approve an exact plan. Without --hash, shows the plan and asks."""
    if plan_hash is None:
        client.require_a_person("give the hash of the plan that you have read. `status` shows both.")
        run = client.api.get(_path(run_id))
        show_run(run)
        plan_hash = _hash_of(run)
        if run["gate"]:
            typer.confirm("Approve this plan?", abort=True)
            gate = gate or run["gate"]["id"]
    _decide(client, run_id, gate, decision="approve", plan_hash=plan_hash, comment=comment)


def reject(client: Client, run_id: RunId, plan_hash: Hash = None, gate: Gate = None, comment: Comment = None) -> None:
    """Reject a plan, which closes its run."""
    plan_hash = plan_hash or _hash_of(client.api.get(_path(run_id)))
    _decide(client, run_id, gate, decision="reject", plan_hash=plan_hash, comment=comment)


def list_runs(
    client: Client,
    state: Annotated[str | None, typer.Option(help="Only runs in this state.")] = None,
    limit: Limit = 50,
) -> None:
    """List runs, newest first."""
    query = urlencode({"state": state} if state else {})
    runs = list(islice(client.api.pages(f"/api/runs?{query}"), limit))
    if client.as_json:
        print_json({"value": runs})
    elif runs:
        show(grid(*((run["id"], badge(run["state"]), run["runbook"], short_name(run["cluster"])) for run in runs)))
    else:
        say("No runs.")


def status(client: Client, run_id: RunId) -> None:
    """Show where a run stands."""
    run = client.api.get(_path(run_id))
    client.present(run, show_run)
    raise typer.Exit(for_run(run))


def watch(client: Client, run_id: RunId) -> None:
    """Follow a run until it ends or needs a person."""
    run = follow(client.api, _path(run_id), _AT_REST, None if client.as_json else show_entry, _doing)
    client.present(run, show_outcome)
    raise typer.Exit(for_run(run))


def pause(client: Client, run_id: RunId, comment: Comment = None) -> None:
    """Make no further change until resumed, but to start a stopped cluster. Refused while something is owed."""
    _send(client, run_id, "pause", comment=comment)


def resume(
    client: Client,
    run_id: RunId,
    done_by_hand: Annotated[
        bool, typer.Option("--done-by-hand", help="Vouch for the parked step, and go past it.")
    ] = False,
    comment: Comment = None,
) -> None:
    """Have a paused or parked run look again and go on."""
    _send(client, run_id, "resume", comment=comment, done_by_hand=done_by_hand)


def abort(client: Client, run_id: RunId, comment: Comment = None) -> None:
    """Undo what the run did since its last permanent step. Refused while the cluster is owed something."""
    _send(client, run_id, "abort", comment=comment)


def report(
    client: Client,
    run_id: RunId,
    form: Annotated[
        Format | None, typer.Option("--format", help="Default: as --output ends, or else markdown.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of printing.")] = None,
) -> None:
    """Write a run's evidence for a change ticket: before and after, who asked and approved, Azure's ids, downtime."""
    from aks_cutover.cli.report import as_text

    if client.as_json and (output or form not in {None, Format.json}):
        raise typer.BadParameter(
            "prints JSON, so it goes with neither --output nor another --format.", param_hint="--json"
        )
    chosen = (
        "json" if client.as_json else form or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "markdown")
    )
    client.is_quiet = True
    run, journal = client.api.get(_path(run_id)), list(client.api.pages(f"{_path(run_id)}/journal"))
    content = f"{as_text(run, journal, chosen)}\n".encode()
    if output:
        save(output, content)
        say(f"Wrote {output}.")
    else:
        # As UTF-8, which the HTML declares, whatever the terminal's encoding is.
        typer.echo(content, nl=False)


def backup(
    client: Client,
    run_id: RunId,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Made readable by you alone.")],
) -> None:
    """Download what a run saved before it changed anything. It may hold secrets, so it is never printed."""
    from aks_cutover.cli.private_file import save_privately

    document = client.api.get(f"{_path(run_id)}/backup")
    save_privately(output, f"{json.dumps(document, indent=2)}\n".encode())
    names = sorted(document["backups"])
    if client.as_json:
        print_json(document | {"backups": names, "output": str(output)})
    else:
        say(f"Wrote {output}, with {', '.join(names) or 'nothing in it: the run has saved nothing'}.")


def _path(run_id: str) -> str:
    return f"/api/runs/{quote(run_id, safe='')}"


def _send(client: Client, run_id: str, command: str, **body: Any) -> None:
    client.present(client.api.post(f"{_path(run_id)}/{command}", body), show_outcome)


def _decide(client: Client, run_id: str, gate: str | None, **body: Any) -> None:
    _send(client, run_id, "approval", **body, **({"gate": gate} if gate else {}))


def _doing(run: Any) -> str:
    return next((step["note"] for step in run["steps"] if step["status"] in {"running", "undoing"}), "")


def _hash_of(run: Any) -> str:
    return str(run["plan"]["hash"]) if run["plan"] else ""


COMMANDS = with_client(start, approve, reject, list_runs, status, watch, pause, resume, abort, report, backup)
