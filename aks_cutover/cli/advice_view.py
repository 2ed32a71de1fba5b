"""Advice, for a person: each cluster's deadlines, then the fleet's."""

from collections.abc import Iterator

from aks_cutover.cli.plan_view import heading
from aks_cutover.cli.terminal import grid, say, show, text
from aks_cutover.fleet.advice import Advice, Advised, how_soon, timeline
from aks_cutover.fleet.pages import grouped
from shared.text import counted, short_name

_INDENT = " " * 14


def show_advice(advice: Advice, tag: str | None) -> None:
    for label, clusters in grouped(advice.clusters, tag).items():
        if tag:
            heading(f"{label} ({counted(len(clusters), 'cluster')})")
        for cluster in clusters:
            heading(f"{short_name(cluster.cluster)}  {cluster.region}  {cluster.subscription}")
            # A large fleet has a hundred thousand lines, and styling each would take longer than all else.
            print("\n".join(text(line).plain for line in _lines(cluster)))
    if advice.unread_subscriptions:
        heading("Subscriptions that could not be read")
        show(grid(*advice.unread_subscriptions.items()))
    heading(f"Deadlines of {counted(len(advice.clusters), 'cluster')}, as of {advice.as_of}")
    rows = [
        (text(due.date, "red" if due.days_left < 0 else ""), how_soon(due.days_left), f"{len(held):5}", due.title)
        for due, held in timeline(advice.clusters)
    ]
    show(grid(*rows))
    say()
    say(advice.age_in_words)


def _lines(cluster: Advised) -> Iterator[str]:
    for due, objects, remedy, commands in cluster.lines():
        yield f"  {due.date}  {due.title} ({objects}), {how_soon(due.days_left)}: {due.consequence}"
        yield from (f"{_INDENT}{line}" for line in (remedy, *commands))
    if cluster.undated:
        yield f"  The rules have no date for {', or for '.join(cluster.undated)}."
    if not cluster.deadlines:
        yield f"  Could not be read: {cluster.unread}" if cluster.unread else "  No known deadline."
