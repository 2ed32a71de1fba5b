"""What `watch` and `rollout watch` share: their options, and how they end."""

from collections.abc import Callable, Collection, Sequence
from typing import Annotated, Any, NoReturn

import typer

from aks_cutover.cli.client import Client
from aks_cutover.cli.exits import Exit
from aks_cutover.cli.following import follow
from aks_cutover.cli.terminal import complain

Until = Annotated[
    list[str] | None,
    typer.Option(metavar="STATE", help="Stop in this state, such as awaiting_approval or paused. Repeatable."),
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop waiting after this long, with status 4.")]


def watch_record(
    client: Client,
    path: str,
    until: Sequence[str] | None,
    timeout: float | None,
    *,
    open_states: Collection[str],
    final_states: Collection[str],
    show_entry: Callable[[Any], None],
    show_outcome: Callable[[Any], None],
    doing: Callable[[Any], str],
    status_for: Callable[[Any], Exit],
) -> NoReturn:
    until, states = until or [], [*open_states, *sorted(final_states)]
    if unknown := [state for state in until if state not in states]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(states)}.", param_hint="--until")
    if timeout is not None and not timeout >= 0:
        raise typer.BadParameter("must be a number of seconds, from 0.", param_hint="--timeout")
    at_rest, tell = {*final_states, "needs_attention"}, None if client.as_json else show_entry
    record, reached, timed_out = follow(
        client.api, path, at_rest=at_rest, until=until, timeout=timeout, tell=tell, doing=doing
    )
    client.present(record, show_outcome)
    if timed_out:
        complain(f"{record['id']} is still {record['state']} after {timeout:g} seconds. Only the watching has stopped.")
        raise typer.Exit(Exit.UNCHECKED)
    if until and not reached:
        complain(f"{record['id']} is {record['state']}, and has not become {' or '.join(until)} while it was watched.")
        raise typer.Exit(status_for(record) or Exit.NOT_SUCCEEDED)
    raise typer.Exit(status_for(record))
