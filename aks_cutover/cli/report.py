"""A run's evidence as Markdown."""

import re
from collections.abc import Iterable, Sequence

from aks_cutover.cli.run_view import Document, downtime, window_text
from aks_cutover.cli.terminal import duration, text


def as_markdown(run: Document, journal: Sequence[Document]) -> str:
    plan = run["plan"] or {"hash": "", "findings": []}
    seconds = downtime(run)
    facts = {
        "Source": "Simulated: nothing here touched Azure" if run.get("simulated") else "Azure",
        "Runbook": run["runbook"],
        "Cluster": run["cluster"],
        "State": f"{run['state']}. {run['reason']}",
        "Asked for by": f"{run['requested_by']['name']} at {run['created_at']}",
        "Window": window_text(run["window"]) if run["window"] else "none",
        "Plan hash": plan["hash"],
        "Downtime": "none measured" if seconds is None else duration(seconds),
    }
    decisions = [(d["at"], d["by"]["name"], d["decision"], d["plan_hash"], d["comment"]) for d in run["decisions"]]
    findings = [(f["severity"], f["check"], f["object"], f["message"], f["waived"]) for f in plan["findings"]]
    operations = [
        (operation["at"], operation["change"], operation["id"], operation["correlation_id"])
        for step in run["steps"]
        for operation in step["operations"]
    ]
    sections = [
        f"# Run {_plain(run['id'])}",
        "\n".join(f"- **{name}:** {_plain(value)}" for name, value in facts.items()),
        _table("Decisions", ["At", "By", "Decision", "Plan", "Comment"], decisions),
        _table("Findings", ["Severity", "Check", "Object", "Message", "Waived because"], findings),
        _table("Writes", ["At", "Change", "Operation", "Correlation id"], operations),
        _table(
            "Journal", ["At", "State", "Entry", "By"], [(e["at"], e["state"], e["message"], e["by"]) for e in journal]
        ),
    ]
    return "\n\n".join(filter(None, sections))


def _table(title: str, header: list[str], rows: Sequence[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_plain(cell or "") for cell in row] for row in rows)]
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _plain(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(text(value).plain.split()))
