"""`freeze`: clients of the HTTP API."""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from aks_cutover.cli.client import Client, Comment, IdempotencyKey, with_client
from aks_cutover.cli.terminal import badge, print_json, say, stamp
from shared.text import frozen_clusters, moment

app = typer.Typer(help="Let no disruption begin for a time, whatever has been approved.", no_args_is_help=True)

_MINUTE = "%Y-%m-%d %H:%M UTC"


def add(
    client: Client,
    reason: Annotated[str, typer.Option(help="Why. Every run that it holds says so.")],
    starts: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Such as 2030-12-20T18:00+01:00. Default: now.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Default: until it is lifted.")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="NAME[=VALUE]", help="Only clusters with this tag. Repeatable.")
    ] = None,
    idempotency_key: IdempotencyKey = None,
) -> None:
    """Add a freeze, for every cluster or for those that have all the tags."""
    from shared.models.tags import read_tags

    body = {"reason": reason, "from": starts, "until": until, "tags": read_tags(tags or [])}
    (print_json if client.as_json else _show)(client.api.post("/api/freezes", body, idempotency_key))


def list_freezes(
    client: Client,
    journal: Annotated[bool, typer.Option("--journal", help="List who added and lifted each freeze instead.")] = False,
) -> None:
    """List the freezes that hold or are to come, the earliest first."""
    found = list(client.api.pages("/api/freeze-journal" if journal else "/api/freezes"))
    if client.as_json:
        print_json({"value": found})
    elif not found:
        say("No freezes.")
    else:
        for item in found:
            (_show_entry if journal else _show)(item)


def lift(
    client: Client,
    freeze_id: Annotated[str, typer.Argument(metavar="FREEZE", help="From `freeze add` or `freeze list`.")],
    comment: Comment = None,
) -> None:
    """Lift a freeze, as an Approver. Approved runs that only it holds go on, at once if their window is open."""
    lifted = client.api.delete(f"/api/freezes/{quote(freeze_id, safe='')}", {"comment": comment})
    (print_json if client.as_json else _show)(lifted)


def _show(freeze: Any) -> None:
    until = moment(freeze["until"], _MINUTE) if freeze["until"] else "it is lifted"
    say(freeze["id"], "  ", badge(freeze["state"]), f"  {freeze['reason']}")
    say(f"  For {frozen_clusters(freeze['tags'])}, from {moment(freeze['from'], _MINUTE)} until {until}.")
    lifted = f", and lifted by {freeze['lifted']['by']['name']}" if freeze["lifted"] else ""
    say(f"  Added by {freeze['by']['name']}{lifted}.")


def _show_entry(entry: Any) -> None:
    say(stamp(entry["at"]), f"{entry['message']} ({entry['by']})")


for _command in with_client(add, list_freezes, lift):
    app.command(_command.__name__.removesuffix("_freezes"))(_command)
