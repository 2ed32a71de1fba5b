"""The commands that are clients of the HTTP API."""

import json
import re
import textwrap
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, get_args
from urllib.parse import quote, urlencode

import typer

from aks_cutover.cli import options
from aks_cutover.cli.client import Client, Comment, Hash, IdempotencyKey, Limit, with_client
from aks_cutover.cli.exits import for_run
from aks_cutover.cli.hashes import completed
from aks_cutover.cli.run_view import show_entry, show_outcome, show_run
from aks_cutover.cli.terminal import badge, print_json, save, say, text
from aks_cutover.cli.watching import Timeout, Until, watch_record
from shared.text import distinct_names, some_of

RunId = Annotated[str, typer.Argument(metavar="RUN", help="From `start` or `list`.")]
Gate = Annotated[str | None, typer.Option(help="The gate that you mean, since one plan can ask twice.")]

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
    ticket: options.Ticket = None,
    idempotency_key: IdempotencyKey = None,
) -> None:
    """Open a run and show its plan. Nothing changes until a second person approves."""
    run = client.api.post(
        "/api/runs", options.run_request(runbook, cluster, sets, waives, defers, window, ticket), idempotency_key
    )
    run = client.planned(_path(run["id"]))
    client.present(run, show_run)
    raise typer.Exit(for_run(run))


def approve(client: Client, run_id: RunId, plan_hash: Hash = None, gate: Gate = None, comment: Comment = None) -> None:
    """Approve an exact plan. Without --hash, shows the plan and asks."""
    if plan_hash is None:
        client.require_a_person("give the hash of the plan that you have read. `status` shows both.")
        run = client.api.get(_path(run_id))
        offers = [offer for offer in client.offers(_path(run_id)) if offer["label"] == "Approve"]
        client.present(run, partial(show_run, offers=offers))
        plan_hash = _hash_of(run)
        if run["gate"]:
            typer.confirm("Approve this plan?", abort=True)
            gate = gate or run["gate"]["id"]
    else:
        plan_hash = completed(plan_hash, _hash_of(client.api.get(_path(run_id))))
    _decide(client, run_id, gate, decision="approve", plan_hash=plan_hash, comment=comment)


def reject(client: Client, run_id: RunId, plan_hash: Hash = None, gate: Gate = None, comment: Comment = None) -> None:
    """Reject a plan, which closes its run. For a run that is queued in a rollout, this leaves its cluster out."""
    whole = _hash_of(client.api.get(_path(run_id)))
    plan_hash = completed(plan_hash or whole, whole)
    _decide(client, run_id, gate, decision="reject", plan_hash=plan_hash, comment=comment)


def list_runs(
    client: Client,
    state: Annotated[str | None, typer.Option(help="Only runs in this state.")] = None,
    cluster: Annotated[
        str | None, typer.Option(help="Only runs on the clusters with this resource id, group/name or name.")
    ] = None,
    limit: Limit = 50,
) -> None:
    """List runs, newest first. For a person, those whose cluster is down come before them."""
    query = urlencode(({"state": state} if state else {}) | ({} if cluster is None else {"cluster": cluster}))
    runs = list(islice(_runs(client, query, cluster), limit))
    if client.needs_json(*runs):
        print_json({"value": runs})
    elif runs := list({run["id"]: run for run in [*client.api.pages(f"/api/runs?down=true&{query}"), *runs]}.values()):
        names = distinct_names(run["cluster"] for run in runs)
        for run in runs:
            _show_row(client, run, names[run["cluster"]])
    else:
        say("No runs.")


def status(
    client: Client,
    which: Annotated[
        str, typer.Argument(metavar="RUN|CLUSTER", help="A run's id, or a cluster's resource id, group/name or name.")
    ],
) -> None:
    """Show where a run stands. For a cluster, its most urgent open run, or else its newest."""
    from shared.models.run import RUN_ID

    run = client.api.get(_path(which if re.fullmatch(RUN_ID, which) else _run_on(client, which)))
    client.present(run, partial(show_run, offers=client.offers(_path(run["id"]))))
    raise typer.Exit(for_run(run))


def watch(client: Client, run_id: RunId, until: Until = None, timeout: Timeout = None) -> None:
    """Follow a run until it ends or parks. It waits through an approval or a pause, unless --until names that."""
    from shared.models.run import FINAL_STATES, OpenState

    watch_record(
        client,
        _path(run_id),
        until,
        timeout,
        open_states=get_args(OpenState),
        final_states=FINAL_STATES,
        show_entry=show_entry,
        show_outcome=show_outcome,
        doing=_doing,
        status_for=for_run,
    )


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
    which: Annotated[str, typer.Argument(metavar="RUN|ROLLOUT", help="From `list` or `rollout list`.")],
    form: Annotated[
        Format | None, typer.Option("--format", help="Default: as --output ends, or else markdown.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Instead of printing.")] = None,
) -> None:
    """Write a run's or a rollout's evidence for a change ticket: what changed, who asked and approved, downtime."""
    from aks_cutover.cli.report import as_text, rollout_as_text
    from shared.store.records import ROLLOUT

    if client.as_json and (output or form not in {None, Format.json}):
        raise typer.BadParameter(
            "prints JSON, so it goes with neither --output nor another --format.", param_hint="--json"
        )
    chosen = (
        "json" if client.as_json else form or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "markdown")
    )
    client.is_quiet = True
    if which.startswith(ROLLOUT):
        written = rollout_as_text(client.api.get(f"/api/rollouts/{quote(which, safe='')}/report"), chosen)
    else:
        written = as_text(client.api.get(_path(which)), list(client.api.pages(f"{_path(which)}/journal")), chosen)
    content = f"{written}\n".encode()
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


def _show_row(client: Client, run: Any, name: str) -> None:
    """One line a run, however long, for whoever pipes it on."""
    account = run["account"]
    advice = account["advice"] if account["actor"] == "Operator" else None
    told = [(account["down_since"] or advice) and account["condition"], textwrap.shorten(account["doing"], 200), advice]
    down = text("  down" * bool(account["down_since"]), "bold red")
    about = f"  {run['runbook']}  {name}  {client.age(run)}  {' '.join(filter(None, told))}"
    say(run["id"], "  ", badge(run["state"]), down, about)


def _runs(client: Client, query: str, cluster: str | None) -> Iterator[Any]:
    """An app of an earlier release lists every cluster's, whatever it is asked."""
    from shared.models.cluster_reference import matching

    return (run for run in client.api.pages(f"/api/runs?{query}") if not cluster or matching(cluster)(run["cluster"]))


def _run_on(client: Client, cluster: str) -> str:
    """The runs say which clusters have the name, so this works while Azure does not answer."""
    from shared.models.failure import BadInput
    from shared.models.run import FINAL_STATES

    runs = list(_runs(client, urlencode({"cluster": cluster, "limit": 200}), cluster))
    clusters = list({run["cluster"].lower(): run["cluster"] for run in runs}.values())
    if not runs:
        advice = "For a rollout, use `rollout status`." if cluster.startswith("rollout-") else "See `aks-cutover list`."
        raise BadInput(f"There is no run {cluster[:200]!r}, and no run on a cluster of that name. {advice}")
    if len(clusters) > 1:
        raise BadInput(f"{cluster!r} names {len(clusters)} clusters with runs. Give one id: {some_of(clusters, 5)}")
    are_open = [run for run in runs if run["state"] not in FINAL_STATES]
    are_open.sort(
        key=lambda run: (not run.get("down_since"), run.get("account", {}).get("actor") != "Operator", not run["owes"])
    )
    if others := [f"{run['id']} ({run['runbook']})" for run in are_open[1:]]:
        say(f"Also open on this cluster: {', '.join(others)}.", errors=True)
    return str((are_open or runs)[0]["id"])


def _send(client: Client, run_id: str, command: str, **body: Any) -> None:
    client.give(_path(run_id), command, body, show_outcome)


def _decide(client: Client, run_id: str, gate: str | None, **body: Any) -> None:
    _send(client, run_id, "approval", **body, **({"gate": gate} if gate else {}))


def _doing(run: Any) -> str:
    return str(run.get("account", {}).get("doing", "")) if run["state"] in {"running", "rolling_back"} else ""


def _hash_of(run: Any) -> str:
    return str(run["plan"]["hash"]) if run["plan"] else ""


COMMANDS = with_client(start, approve, reject, list_runs, status, watch, pause, resume, abort, report, backup)
