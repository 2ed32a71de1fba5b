"""A survey or advice as CSV: a row for each finding or deadline, and one for each cluster that has none."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from aks_cutover.fleet.selection import Described
from shared.models.tags import in_words

if TYPE_CHECKING:
    from aks_cutover.fleet.advice import Advice
    from aks_cutover.fleet.survey import Survey

Row = Mapping[str, Any]
_ABOUT = ["name", "subscription", "region", "tags"]
_SURVEY = ["cluster", "verdict", "check", "severity", "object", "message", "fix", "source", *_ABOUT]
_SURVEY += ["expected_downtime_seconds", "expected_window_seconds"]
_ADVICE = ["cluster", *_ABOUT, "id", "title", "object", "date", "days_left", "consequence", "remedy", "runbook"]
_ADVICE += ["command", "link", "rules_read", "source"]
# Also after a semicolon: where that is the list separator, Excel starts a new cell there.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-=+@\uff0d\uff1d\uff0b\uff20])")


def survey_csv(survey: "Survey", *, simulated: bool) -> bytes:
    rows = [_about(result) | own for result in survey.clusters for own in [*map(dict, result.findings)] or [{}]]
    for row in _subscriptions(survey.unread_subscriptions, "message"):
        rows.append(row | {"verdict": "unknown", "check": "unreadable", "severity": "unknown"})
    return _written(_SURVEY, rows, simulated)


def advice_csv(advice: "Advice", *, simulated: bool) -> bytes:
    rows: list[Row] = []
    for result in advice.clusters:
        own = [dict(deadline) | {"link": deadline.source} for deadline in result.deadlines]
        own += [{"id": "undated", "consequence": f"The rules have no date for {what}."} for what in result.undated]
        own += [{"id": "unreadable", "consequence": result.unread}] if result.unread else []
        rows += [_about(result) | row | {"rules_read": advice.rules_read} for row in own or [{}]]
    rows += [row | {"id": "unreadable"} for row in _subscriptions(advice.unread_subscriptions, "consequence")]
    return _written(_ADVICE, rows, simulated)


def _about(result: Described) -> dict[str, Any]:
    return dict(result) | {"tags": in_words(result.tags)}


def _subscriptions(unread: Mapping[str, str], column: str) -> Iterator[dict[str, Any]]:
    for found, cause in unread.items():
        yield {"cluster": f"/subscriptions/{found}", "subscription": found, "object": found, column: cause}


def _written(columns: list[str], rows: Iterable[Row], simulated: bool) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    source = {"source": "simulated" if simulated else "Azure"}
    writer.writerows([_inert(source.get(column) or row.get(column)) for column in columns] for row in rows)
    # Without the mark, Excel reads UTF-8 as its code page.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, and names and tags are other people's text."""
    if not isinstance(cell, str):
        return cell
    printable = "".join(character if character.isprintable() else " " for character in cell)
    return _FORMULA.sub(r"\1'", " ".join(printable.split()))
