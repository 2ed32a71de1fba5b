"""A rollout, its plan and its journal, for a person."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from aks_cutover.cli.hashes import SHORT
from aks_cutover.cli.plan_view import heading
from aks_cutover.cli.run_view import show_ticket
from aks_cutover.cli.terminal import COLOURS, badge, duration, grid, say, short_name, show, stamp, text
from shared.text import tally, wave_rules

Document = Mapping[str, Any]


def show_rollout_plan(plan: Document) -> None:
    for wave in plan["waves"]:
        heading(f"Wave {wave['name']}")
        say(wave_rules(wave))
        show(grid(*((badge(item["verdict"]), short_name(item["cluster"]), _found(item)) for item in wave["clusters"])))
    verdicts = Counter(item["verdict"] for wave in plan["waves"] for item in wave["clusters"])
    say()
    say(f"{plan['runbook']} on {verdicts.total()} clusters: {tally(verdicts)}.")
    say("`aks-cutover plan` shows one cluster's steps and findings in full.")


def show_rollout(rollout: Document) -> None:
    asked = f": {rollout['runbook']} on {rollout['size']} clusters, asked for by {rollout['requested_by']['name']}"
    say(text(rollout["id"], "bold"), asked)
    show_ticket(rollout)
    heading("Waves")
    show(grid(*((wave["name"], badge(wave["state"]), tally(wave["counts"])) for wave in rollout["waves"])))
    for wave in rollout["waves"]:
        if rollout["gate"] and rollout["gate"]["wave"] == wave["name"]:
            say(f"Wave {wave['name']}, to be approved: {wave_rules(wave)}.")
    if clusters := rollout.get("clusters"):
        heading("Clusters")
        show_clusters(clusters)
        if rollout.get("next"):
            say(f"These are the first {len(clusters)}. Add --wave or --all for others.")
    say()
    show_rollout_outcome(rollout)


def show_clusters(clusters: Iterable[Document]) -> None:
    rows = ((item["wave"], badge(item["state"]), short_name(item["cluster"]), _detail(item)) for item in clusters)
    show(grid(*rows))


def show_rollout_outcome(rollout: Document) -> None:
    say("State: ", badge(rollout["state"]), f". {rollout['reason']}" if rollout["reason"] else "")
    for flag in rollout["attention"]:
        say("  Run ", flag["run"], f" on {short_name(flag['cluster'])}: ", badge(flag["state"]), f". {flag['reason']}")
    if gate := rollout["gate"]:
        say(f"To approve: aks-cutover rollout approve {rollout['id']} --hash {gate['hash']}")
    elif rollout["state"] == "needs_attention":
        say("`aks-cutover status RUN` says what to do about a run. Then `rollout resume`, `retry` or `abort`.")
    elif rollout["state"] == "incomplete":
        say(f"To take them again: aks-cutover rollout retry {rollout['id']}")


def show_rollout_entry(entry: Document) -> None:
    moment = stamp(entry["at"])
    by = f" ({entry['by']})" if entry["by"] else ""
    if entry["kind"] == "state":
        say(moment, text(entry["state"], f"bold {COLOURS.get(entry['state'], '')}"), f": {entry['message']}{by}")
    elif entry["kind"] == "cluster":
        say(moment, f"  {short_name(entry['cluster'])}  ", entry["message"])
    else:
        say(moment, text("  ! ", "bold red") if entry["kind"] == "alert" else "  - ", entry["message"], by)


def _detail(member: Document) -> str:
    parts = [member["run"] and f"run {member['run']}"]
    if member["state"] == "queued":
        parts.append(f"plan {member['plan_hash'][:SHORT]}")
        parts.append(member["downtime_seconds"] and f"down for about {duration(member['downtime_seconds'])}")
        parts.append(member["warnings"] and f"findings: {', '.join(member['warnings'])}")
        parts += [f"waives {check}: {reason}" for check, reason in member["waivers"].items()]
        parts += [f"{check} covers {', '.join(names)}" for check, names in member.get("waived_objects", {}).items()]
        parts += [f"defers {check}: {reason}" for check, reason in member.get("deferrals", {}).items()]
    return "; ".join(filter(None, [*parts, member["reason"]]))


def _found(item: Document) -> str:
    grave = [finding for finding in item["findings"] if finding["severity"] != "warning"]
    checks = ", ".join(dict.fromkeys(finding["check"] for finding in grave or item["findings"]))
    return checks if grave or not checks else f"warnings: {checks}"
