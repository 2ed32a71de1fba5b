"""A survey as CSV: a row for each finding, and one for each cluster that has none."""

import csv
import io
import re

from aks_cutover.fleet.survey import Survey

_FINDING = ["check", "severity", "object", "message", "fix"]
# Also after a semicolon: where that is the list separator, Excel starts a new cell there.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def as_csv(survey: Survey, *, simulated: bool) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(["cluster", "verdict", *_FINDING, "source"])
    source = "simulated" if simulated else "Azure"
    for result in survey.clusters:
        findings = [[getattr(finding, column) for column in _FINDING] for finding in result.findings]
        for finding in findings or [[""] * len(_FINDING)]:
            writer.writerow(map(_inert, [result.cluster, result.verdict, *finding, source]))
    for subscription, cause in survey.unread_subscriptions.items():
        row = [f"/subscriptions/{subscription}", "unknown", "unreadable", "unknown", subscription, cause, "", source]
        writer.writerow(map(_inert, row))
    # Without the mark, Excel reads UTF-8 as its code page.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and names and tags are other people's text."""
    printable = "".join(character if character.isprintable() else " " for character in cell)
    return _FORMULA.sub(r"\1'", " ".join(printable.split()))
