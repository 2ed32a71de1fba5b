"""A survey, for a person: the counts, then what to fix first."""

from collections import Counter

from rich.text import Text

from aks_cutover.cli.plan_view import heading
from aks_cutover.cli.terminal import badge, grid, say, show, text
from aks_cutover.fleet.pages import grouped
from aks_cutover.fleet.survey import Survey, Surveyed
from shared.text import some_of, tally

_HEADINGS = {"blocker": "Blockers, by clusters held up", "unknown": "Could not be checked", "warning": "Warnings"}


def show_survey(survey: Survey, tag: str | None) -> None:
    counts = survey.verdicts()
    say(text(survey.runbook, "bold"), f" over {len(survey.clusters)} cluster(s)")
    show(grid(*((f"{counts[verdict]:5}", badge(verdict)) for verdict in ("ready", "blocked", "unknown", "done"))))
    if tag:
        heading("By group")
        groups = grouped(survey.clusters, tag).items()
        show(grid(*((label, tally(Counter(sorted(found.verdict for found in held)))) for label, held in groups)))
    for severity, title in _HEADINGS.items():
        if ranking := survey.ranking(severity):
            heading(title)
            show(grid(*((f"{len(held):5}", check, _example(check, severity, held)) for check, held in ranking)))
    if survey.unread_subscriptions:
        heading("Subscriptions that could not be read")
        show(grid(*survey.unread_subscriptions.items()))
    if survey.clusters:
        say()
        say(f"For one cluster's findings: aks-cutover plan {survey.runbook} CLUSTER. For all: --html, --csv or --json.")


def _example(check: str, severity: str, clusters: list[Surveyed]) -> Text:
    names = some_of([found.cluster.rsplit("/", 1)[-1] for found in clusters])
    first = next(finding for finding in clusters[0].findings if (finding.check, finding.severity) == (check, severity))
    return Text.assemble(text(names), "\n", text(f"{first.object}: {first.message}"))
