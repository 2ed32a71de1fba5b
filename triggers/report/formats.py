"""The report as Markdown, HTML or JSON."""

import json
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from shared.text import Document, printable
from triggers.markup import Templates
from triggers.report.evidence import gather
from triggers.report.outline import Outline, Table, outline_of
from triggers.report.rollout_outline import rollout_outline_of

MEDIA_TYPES = {
    "markdown": "text/markdown; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "json": "application/json",
}
TEMPLATES = Templates(Path(__file__).parent / "templates", style="report.css")
# Ticket systems also make links of addresses, mentions of `@`, and formulas of `$`.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=\bwww)\.", re.IGNORECASE)


def render(
    run: Document, journal: Sequence[Document], form: str, notice: str | None, now: datetime | None = None
) -> str:
    evidence = gather(run, journal, notice, now)
    if form == "json":
        return json.dumps(evidence.model_dump(mode="json") | {"run": run, "journal": journal}, indent=2)
    return _written(outline_of(run, journal, evidence), form)


def render_rollout(report: Document, form: str) -> str:
    return json.dumps(report, indent=2) if form == "json" else _written(rollout_outline_of(report), form)


def _written(outline: Outline, form: str) -> str:
    return TEMPLATES.render("report.html", report=outline) if form == "html" else _markdown(outline)


def _markdown(outline: Outline) -> str:
    sections = [
        f"# {_plain(outline.title)}",
        f"> {_plain(outline.notice)}" if outline.notice else "",
        "\n".join(f"- **{name}:** {_plain(value)}" for name, value in outline.facts.items()),
        *map(_markdown_table, outline.tables),
    ]
    return "\n\n".join(filter(None, sections))


def _markdown_table(table: Table) -> str:
    lines = [table.header, ["---"] * len(table.header), *(map(_plain, row) for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [f"## {table.title}", _plain(table.remark), grid]))


def _plain(value: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(printable(value).split()))
