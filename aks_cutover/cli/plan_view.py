"""A plan, for a person."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text

from aks_cutover.cli.terminal import badge, duration, grid, say, show, text
from shared.text import ways_back


def show_plan(plan: Mapping[str, Any]) -> None:
    say(text(plan["runbook"], "bold"), " on ", plan["cluster"])
    say("Verdict: ", badge(plan["verdict"]))
    if plan["findings"]:
        heading("Findings")
        show(grid(*(_finding(finding) for finding in _merged(plan["findings"]))))
    for name in ("waivers", "deferrals"):
        if plan.get(name):
            heading(name.title())
            show(grid(*plan[name].items()))
    if plan["steps"]:
        heading("Steps")
        show(grid(*_steps(plan)))
    if plan["notes"]:
        heading("What no check can tell")
        show(grid(*(("-", note) for note in plan["notes"])))
    for name, content in plan["attachments"].items():
        heading(name)
        for line in content.split("\n"):
            say(line)
    if plan["steps"]:
        say()
        window, downtime = plan["expected_window_seconds"], plan["expected_downtime_seconds"]
        say(
            "Expected downtime: ",
            text(duration(downtime) if downtime else "none", "bold"),
            f". Window needed: {duration(window)}.",
        )
        say("Plan hash: ", plan["hash"])


def heading(title: str) -> None:
    say()
    say(text(title, "bold"))


def _merged(findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One cause, such as an API server out of reach, leaves several checks unknown. It is said once."""
    merged: dict[tuple[str, ...], dict[str, Any]] = {}
    for finding in findings:
        key = tuple(finding.get(name) or "" for name in ("severity", "object", "message", "waived", "deferred"))
        merged[key] = finding | {"check": f"{merged[key]['check']}, {finding['check']}"} if key in merged else finding
    return list(merged.values())


def _finding(finding: Mapping[str, Any]) -> tuple[Text, Text]:
    last = f"Waived: {finding['waived']}" if finding["waived"] else f"Fix: {finding['fix']}"
    if finding.get("deferred"):
        last = f"Deferred to the window: {finding['deferred']}\n{last}"
    title = [text(finding["check"], "bold"), text(f"  {finding['object']}")]
    return badge(finding["severity"]), Text.assemble(*title, "\n", text(finding["message"]), "\n", text(last, "dim"))


def _steps(plan: Mapping[str, Any]) -> list[tuple[str | Text, ...]]:
    rows: list[tuple[str | Text, ...]] = []
    brinks = ways_back(plan["steps"])
    for number, step in enumerate(plan["steps"], 1):
        if number in brinks:
            banner = f"=== POINT OF NO RETURN: up to here, an abort undoes {brinks[number]} ==="
            rows.append(("", "", text(banner, "bold red")))
        rows.append((f"{number:2}", "" if step["effect"] == "none" else badge(step["effect"]), step["summary"]))
    return rows
