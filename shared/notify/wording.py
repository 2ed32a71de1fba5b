"""Makes one message of one notice, or of those of a wave."""

import re
from collections import Counter
from collections.abc import Sequence

from shared.models.destination import Kind
from shared.models.notice import Message, Notice, Request
from shared.text import counted, moment, printable, some_of

_TITLES: dict[Kind, str] = {
    "approval": "Approval wanted",
    "down": "Cluster down",
    "parked": "Run parked",
    "action": "Action needed",
    "halted": "Rollout halted",
    "ended": "Rollout ended",
}
_LISTED = 10


def message_of(notices: Sequence[Notice], not_up: Sequence[str] = ()) -> Message:
    """`not_up` is for a rollout's own notice: those of its clusters of which there is something to say."""
    first, last = notices[0], notices[-1]
    if last.is_about_a_run or last.kind == "approval":
        latest = {notice.about: notice for notice in notices if not notice.lasts}
        notices = [notice for notice in notices if notice.lasts or notice is latest[notice.about]]
    runs = list(dict.fromkeys(notice.about for notice in notices if notice.is_about_a_run))
    subject, page = last.name, f"runs/{last.about}" if len(runs) == 1 else f"rollouts/{last.rollout}"
    if len(runs) > 1:
        subject = f"{counted(len(runs), 'cluster')} of {last.rollout}"
        condition, advice, details = _of_many(notices)
    else:
        troubles = some_of(not_up, between=" ")
        condition = last.condition or troubles or "Its runs have left no cluster down."
        advice = " Then: ".join(dict.fromkeys(notice.advice for notice in notices))
        details = list(dict.fromkeys(notice.detail for notice in notices))
    ticket = f", ticket {last.ticket}" if last.ticket else ""
    within = f" in {last.rollout}" if len(runs) == 1 and last.rollout else ""
    origin = f"{last.runbook}, {last.rollout if len(runs) > 1 else last.about}{within}{ticket}"
    return Message(
        at=first.at,
        kind=last.kind,
        about=runs or [last.about],
        wave=last.wave,
        # Apprise escapes a body for its service, and not always a title.
        title=re.sub(r"[^\w ./:()-]", "?", f"{_TITLES[last.kind]}: {subject}"),
        lead=[_inert(condition), _inert(f"To do: {advice}")],
        page=f"/api/console/{page}",
        details=[_inert(line) for line in (*details, f"As of {moment(last.at)}. {origin}") if line],
        requests=[Request(about=it.about, name=it.name, asks=it.asks) for it in notices if it.asks],
    )


def out_of_date(names: Sequence[str]) -> str:
    return _inert(f"Out of date for {some_of(names, _LISTED)}. Do not act on this: the page says what holds now.")


def _of_many(notices: Sequence[Notice]) -> tuple[str, str, list[str]]:
    latest = sorted({notice.about: notice for notice in notices}.values(), key=lambda notice: notice.name)
    by_condition: dict[str, list[str]] = {}
    # The rarest first, so that the one cluster which is down is not lost among those that are up.
    counts = Counter(notice.condition for notice in latest)
    for notice in sorted(latest, key=lambda notice: counts[notice.condition]):
        by_condition.setdefault(notice.condition, []).append(notice.name)
    condition = some_of([f"{some_of(names)}: {words}" for words, names in by_condition.items()], between=" ")
    is_same = len({notice.advice for notice in notices}) == 1
    advice = f"For each run: {notices[0].advice}" if is_same else "It differs by run. See below, or the page."
    # So that a request which is taken back is not cut off behind those that stand.
    listed = sorted(notices, key=lambda notice: bool(notice.asks))
    lines = [f"{notice.name}: {notice.detail} {'' if is_same else notice.advice}" for notice in listed]
    more = [f"And {len(lines) - _LISTED} more."] if len(lines) > _LISTED else []
    return condition, advice, [*lines[:_LISTED], *more]


def _inert(text: str) -> str:
    """On one line, and with no @channel or @everyone, which some services act on even in plain text."""
    return re.sub(r"(?<!\w)@(?=\w)", "@\u200b", printable(" ".join(text.split())))
