"""`rollout`: the commands that are clients of the HTTP API."""

import hashlib
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, get_args
from urllib.parse import quote, urlencode

import typer

from aks_cutover.cli import options, rollout_trials
from aks_cutover.cli.client import Client, Comment, Hash, IdempotencyKey, Limit, with_client
from aks_cutover.cli.exits import for_rollout
from aks_cutover.cli.hashes import completed, is_start_of
from aks_cutover.cli.rollout_view import show_rollout, show_rollout_entry, show_rollout_outcome
from aks_cutover.cli.terminal import badge, grid, print_json, say, short_name, show
from aks_cutover.cli.watching import Timeout, Until, watch_record
from shared.text import WHILE_OPEN

if TYPE_CHECKING:
    from aks_cutover.fleet.rollout_file import RolloutFile

app = typer.Typer(help="Carry a runbook through many clusters, in waves.", no_args_is_help=True)

RolloutId = Annotated[str, typer.Argument(metavar="ROLLOUT", help="From `rollout start` or `rollout list`.")]


def start(
    client: Client, file: rollout_trials.File, ticket: options.Ticket = None, idempotency_key: IdempotencyKey = None
) -> None:
    """Fix the waves' members and plan the first. Nothing changes until a second person approves."""
    from aks_cutover.fleet.rollout_file import RolloutFile

    given = RolloutFile.read(file).with_ticket(ticket)
    with given.blamed():
        opened = (
            client.api.post("/api/rollouts", given.document, idempotency_key)
            if idempotency_key
            else _open_once(client, given)
        )
    rollout = client.planned(_path(opened["id"]))
    client.present(rollout, show_rollout)
    raise typer.Exit(for_rollout(rollout))


def approve(client: Client, rollout_id: RolloutId, plan_hash: Hash = None, comment: Comment = None) -> None:
    """Approve every plan of the wave whose turn it is. Without --hash, lists them and asks."""
    if plan_hash is None:
        client.require_a_person("give the hash of the wave that you have read. `rollout status` shows both.")
        rollout = client.api.get(_path(rollout_id))
        plan_hash = _hash_of(rollout)
        if gate := rollout["gate"]:
            shown = partial(show_rollout, offers=client.offers(_path(rollout_id))[:1])
            client.present(_with_clusters(client, rollout, gate["wave"]), shown)
            typer.confirm(f"Approve these {gate['clusters']} plans?", abort=True)
    else:
        plan_hash = _hash_meant(client, rollout_id, plan_hash)
    _send(client, rollout_id, "approval", decision="approve", plan_hash=plan_hash, comment=comment)


def reject(client: Client, rollout_id: RolloutId, plan_hash: Hash = None, comment: Comment = None) -> None:
    """Reject a wave, which ends the rollout."""
    plan_hash = _hash_meant(client, rollout_id, plan_hash) if plan_hash else _hash_of(client.api.get(_path(rollout_id)))
    _send(client, rollout_id, "approval", decision="reject", plan_hash=plan_hash, comment=comment)


def list_rollouts(client: Client, limit: Limit = 50) -> None:
    """List rollouts, newest first."""
    rollouts = list(islice(client.api.pages("/api/rollouts"), limit))
    if client.needs_json(*rollouts):
        print_json({"value": rollouts})
    elif rollouts:
        for run in (run for run in client.api.pages("/api/runs?down=true") if run["rollout"]):
            told = " ".join(filter(None, [run["account"]["condition"], run["account"]["advice"]]))
            say(run["rollout"], "  ", badge("down"), f"  {short_name(run['cluster'])}: {told}")
        show(grid(*(_row(client, rollout) for rollout in rollouts)))
    else:
        say("No rollouts.")


def status(
    client: Client,
    rollout_id: RolloutId,
    wave: Annotated[str | None, typer.Option(help="List this wave's clusters.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every cluster, not only the first 50.")] = False,
) -> None:
    """Show where a rollout stands. While a wave waits for approval, lists that wave's plans."""
    rollout = client.api.get(_path(rollout_id))
    if wave is None and rollout["gate"] and not (everything or client.as_json):
        wave = rollout["gate"]["wave"]
    whole = _with_clusters(client, rollout, wave) if wave or everything else rollout
    client.present(whole, partial(show_rollout, offers=client.offers(_path(rollout_id))))
    raise typer.Exit(for_rollout(rollout))


def watch(client: Client, rollout_id: RolloutId, until: Until = None, timeout: Timeout = None) -> None:
    """Follow a rollout until it ends or halts. It waits through an approval or a pause, unless --until names that."""
    from shared.models.rollout import FINAL_ROLLOUT_STATES, OpenRolloutState

    watch_record(
        client,
        _path(rollout_id),
        until,
        timeout,
        open_states=get_args(OpenRolloutState),
        final_states=FINAL_ROLLOUT_STATES,
        show_entry=show_rollout_entry,
        show_outcome=show_rollout_outcome,
        doing=lambda rollout: rollout["reason"],
        status_for=for_rollout,
    )


def pause(client: Client, rollout_id: RolloutId, comment: Comment = None) -> None:
    """Start no more clusters. Those that are already being disrupted are finished."""
    _send(client, rollout_id, "pause", comment=comment)


def resume(client: Client, rollout_id: RolloutId, comment: Comment = None) -> None:
    """Go on after a pause, or after a halt with a fresh failure budget."""
    _send(client, rollout_id, "resume", comment=comment)


def abort(client: Client, rollout_id: RolloutId, comment: Comment = None) -> None:
    """Start nothing more, and abort each run that has not passed its point of no return."""
    _send(client, rollout_id, "abort", comment=comment)


def retry(
    client: Client,
    rollout_id: RolloutId,
    states: Annotated[
        list[str] | None,
        typer.Option("--state", help="Only failed, needs_attention, blocked, postponed, held or skipped. Repeatable."),
    ] = None,
    comment: Comment = None,
) -> None:
    """Take the failed, blocked, postponed and held clusters again, with the same settings and a new approval.

    A run that is parked past its point of no return is resumed at once instead. `rollout status` names it first.
    """
    only = {"states": states} if states else {}
    _send(client, rollout_id, "retry", comment=comment, **only)


def _path(rollout_id: str) -> str:
    return f"/api/rollouts/{quote(rollout_id, safe='')}"


def _open_once(client: Client, given: "RolloutFile") -> Any:
    """The key is made from the request, so a second try has the same."""
    from shared.models.plan import canonical
    from shared.models.rollout import FINAL_ROLLOUT_STATES

    digest = hashlib.sha256(canonical(given.request.model_dump(mode="json")).encode()).hexdigest()
    rollout = client.api.post("/api/rollouts", given.document, WHILE_OPEN + digest)
    # An app of an earlier release holds any key for ever.
    while rollout["state"] in FINAL_ROLLOUT_STATES:
        rollout = client.api.post("/api/rollouts", given.document, f"{digest}-after-{rollout['id']}")
    if rollout["state"] != "planning":
        say(f"You have asked for this before, and {rollout['id']} is already open. No other was opened.", errors=True)
    return rollout


def _row(client: Client, rollout: Any) -> tuple[Any, ...]:
    done = f"{rollout['runbook']}, {rollout['counts']['succeeded']} of {rollout['size']} succeeded"
    return rollout["id"], badge(rollout["state"]), done, client.age(rollout)


def _hash_meant(client: Client, rollout_id: str, given: str) -> str:
    """`rollout status` prints each plan's hash as well as the wave's, and they are easily mixed up."""
    from shared.models.failure import BadInput

    rollout = client.api.get(_path(rollout_id))
    if decided := [it["plan_hash"] for it in rollout["decisions"] if is_start_of(given, it["plan_hash"])]:
        return str(decided[-1])
    if (gate := rollout["gate"]) and not is_start_of(given, gate["hash"]):
        for member in _with_clusters(client, rollout, gate["wave"])["clusters"]:
            if is_start_of(given, member["plan_hash"]):
                raise BadInput(
                    f"That is the hash of the plan for {short_name(member['cluster'])}. A decision takes the hash of "
                    f"all of wave {gate['wave']}, which `rollout status` prints in its last line."
                )
    return completed(given, _hash_of(rollout))


def _send(client: Client, rollout_id: str, command: str, **body: Any) -> None:
    client.give(_path(rollout_id), command, body, show_rollout_outcome)


def _with_clusters(client: Client, rollout: dict[str, Any], wave: str | None) -> dict[str, Any]:
    query = urlencode({"limit": 200} | ({"wave": wave} if wave else {}))
    return rollout | {"clusters": list(client.api.pages(f"{_path(rollout['id'])}/clusters?{query}")), "next": None}


def _hash_of(rollout: Any) -> str:
    """With no gate open, that of the last decision while it stands, since that may be sent again."""
    if gate := rollout["gate"]:
        return str(gate["hash"])
    going = {wave["name"] for wave in rollout["waves"] if wave["state"] == "open"}
    stands = (last for last in rollout["decisions"][-1:] if last["decision"] == "reject" or last["gate"] in going)
    return next((last["plan_hash"] for last in stands), "")


for _trial in (rollout_trials.plan, rollout_trials.rehearse, rollout_trials.schema):
    app.command()(_trial)
for _command in with_client(start, approve, reject, list_rollouts, status, watch, pause, resume, abort, retry):
    app.command(_command.__name__.removesuffix("_rollouts"))(_command)
