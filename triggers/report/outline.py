"""The report's facts and tables as plain text, so that Markdown and HTML say the same."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shared.outage import is_unmeasured
from shared.text import Document, duration, moment, short_name, window_text
from triggers.report.evidence import Evidence


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    remark: str = ""


class Outline(NamedTuple):
    title: str
    subject: str
    notice: str | None
    facts: dict[str, str]
    tables: list[Table]


def outline_of(run: Document, journal: Sequence[Document], evidence: Evidence) -> Outline:
    plan = run["plan"] or {"hash": "none", "findings": [], "parameters": run["parameters"], "point_of_no_return": None}
    facts = {
        "Runbook": run["runbook"],
        "Cluster": run["cluster"],
        "State": f"{run['state']}. {run['account']['doing']}",
        **({"Condition": run["account"]["condition"]} if run["account"]["condition"] else {}),
        **({"What to do": run["account"]["advice"]} if run["account"]["advice"] else {}),
        **asked(run),
        "Window": window_text(run["window"]) if run["window"] else "none",
        "Plan hash": plan["hash"],
        "Point of no return": plan["point_of_no_return"] or "none",
        "Downtime": _downtime(run, evidence),
        "As of": moment(evidence.as_of),
    }
    tables = [
        table_of(
            "Decisions",
            ["At", "By", "Decision", "Gate", "Plan", "Comment", "Caller's id"],
            (
                (moment(d.at), d.by.name, d.decision, d.gate, d.plan_hash, d.comment, d.by.id)
                for d in evidence.decisions
            ),
        ),
        _before_and_after(run, evidence),
        table_of("Waivers", ["Check", "Reason", "By"], ((w.check, w.reason, w.by.name) for w in evidence.waivers)),
        table_of("Deferrals", ["Check", "Reason", "By"], ((w.check, w.reason, w.by.name) for w in evidence.deferrals)),
        table_of(
            "Findings",
            ["Severity", "Check", "Object", "Message", "Waived because"],
            (
                ("deferred" if f.get("deferred") else f["severity"], f["check"], f["object"], f["message"], f["waived"])
                for f in plan["findings"]
            ),
        ),
        table_of("Parameters", ["Name", "Value"], parameter_texts(plan["parameters"]).items()),
        table_of(
            "Steps",
            ["Step", "Effect", "Planned", "Status", "Result"],
            ((s["id"], s["effect"], s["summary"], s["status"], s["note"]) for s in run["steps"]),
        ),
        table_of(
            "Writes",
            ["At", "Change", "Operation", "Correlation id", "Outcome"],
            ((moment(w.at), w.change, w.operation_id, w.correlation_id, w.error or w.outcome) for w in evidence.writes),
        ),
        table_of(
            "Journal",
            ["At", "State", "Entry", "By"],
            ((moment(e["at"]), e["state"], e["message"], author_of(e)) for e in journal),
        ),
    ]
    subject = f"{run['runbook']} on {short_name(run['cluster'])}"
    return Outline(f"Run {run['id']}", subject, evidence.notice, facts, [table for table in tables if table.rows])


def asked(record: Document) -> dict[str, str]:
    """Who asked for a run or a rollout, and under which ticket."""
    asker = record["requested_by"]
    ticket = {"Ticket": record["ticket"]} if record.get("ticket") else {}
    return ticket | {"Asked for by": f"{asker['name']} ({asker['id']}) at {moment(record['created_at'])}"}


def author_of(entry: Document) -> str | None:
    return f"{entry['by']} ({entry['by_id']})" if entry.get("by_id") else entry["by"]


def parameter_texts(parameters: Document) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in parameters.items()
        if value not in (None, [], {})
    }


def _before_and_after(run: Document, evidence: Evidence) -> Table:
    read = [f"{side.title()}: {moment(run[side]['at'])}." for side in ("before", "after") if run.get(side)]
    rows = ((c.what, c.before or "not read", c.after or "not read", "changed" * c.changed) for c in evidence.comparison)
    return table_of("Before and after", ["What", "Before", "After", "Difference"], rows, " ".join(read))


def _downtime(run: Document, evidence: Evidence) -> str:
    expected = evidence.expected_downtime_seconds
    planned = f"Planned: {duration(expected) if expected else 'none'}."
    if (measured := evidence.downtime) is None:
        return f"{'not measured, since the run did not see it' if is_unmeasured(run) else 'none'}. {planned}"
    times = " to ".join(moment(at) for at in (measured.began_at, measured.ended_at) if at)
    return f"{duration(measured.seconds)}: {measured.measure} ({times}). {planned}"


def table_of(title: str, header: list[str], rows: Iterable[Iterable[object]], remark: str = "") -> Table:
    return Table(title, header, [[str(cell or "") for cell in row] for row in rows], remark)
