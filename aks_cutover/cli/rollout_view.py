"""A rollout, its plan and its journal, for a person."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from aks_cutover.cli.hashes import SHORT
from aks_cutover.cli.plan_view import heading
from aks_cutover.cli.run_view import show_offers, show_ticket
from aks_cutover.cli.terminal import COLOURS, badge, duration, grid, say, short_name, show, stamp, text
from shared.text import counts_of, distinct_names, tally, wave_rules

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


def show_rollout(rollout: Document, offers: Iterable[Document] = ()) -> None:
    asked = f": {rollout['runbook']} on {rollout['size']} clusters, asked for by {rollout['requested_by']['name']}"
    say(text(rollout["id"], "bold"), asked)
    show_ticket(rollout)
    heading("Waves")
    standings = rollout.get("standings", [])
    show(grid(*((wave["name"], badge(wave["label"]), tally(counts_of(wave, standings))) for wave in rollout["waves"])))
    for wave in rollout["waves"]:
        if rollout["gate"] and rollout["gate"]["wave"] == wave["name"]:
            say(f"Wave {wave['name']}, to be approved: {wave_rules(wave)}.")
    if clusters := rollout.get("clusters"):
        heading("Clusters")
        _show_clusters(clusters, standings)
        if rollout.get("next"):
            say(f"These are the first {len(clusters)}. Add --wave or --all for others.")
    show_offers(offers)
    say()
    show_rollout_outcome(rollout)


def _show_clusters(clusters: list[Document], standings: list[Document]) -> None:
    labels = {standing["run"]: standing["label"] for standing in standings}
    names = distinct_names(item["cluster"] for item in clusters)
    rows = (
        (item["wave"], badge(labels.get(item["run"]) or item["state"]), names[item["cluster"]], _detail(item))
        for item in sorted(clusters, key=lambda item: labels.get(item["run"]) != "down")
    )
    show(grid(*rows))


def show_rollout_outcome(rollout: Document) -> None:
    say("State: ", badge(rollout["state"]), f". {rollout['reason']}" if rollout["reason"] else "")
    for standing in rollout.get("standings", []):
        account = standing["account"]
        told = [account["down_since"] and account["condition"], account["doing"], account["advice"]]
        _show_member(standing, standing["label"], " ".join(filter(None, told)))
    for flag in rollout["attention"]:
        _show_member(flag, flag["state"], flag["reason"])
    if advice := rollout["account"]["advice"]:
        say("What to do: ", advice)
    if gate := rollout["gate"]:
        say("To leave a cluster out: aks-cutover reject RUN")
        say(f"To approve: aks-cutover rollout approve {rollout['id']} --hash {gate['hash']}")
    elif rollout["state"] == "incomplete":
        say(f"To take them again: aks-cutover rollout retry {rollout['id']}")


def _show_member(member: Document, label: str, told: str) -> None:
    say("  Run ", member["run"], f" on {short_name(member['cluster'])}: ", badge(label), f". {told}")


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
    findings = [found for found in member["findings"] if member["state"] == "queued" or found["severity"] != "warning"]
    lines = ["; ".join(filter(None, [*parts, member["reason"]])), *map(_finding, findings)]
    if member["state"] == "queued" and (member["more_findings"] or (member["warnings"] and not findings)):
        lines.append(f"`status {member['run']}` has more findings, of: {', '.join(member['warnings'])}")
    return "\n".join(lines)


def _finding(found: Document) -> str:
    excuses = [f" ({how}: {found[how]})" for how in ("waived", "deferred") if found[how]]
    return f"{found['check']}, {found['object']}: {found['message']}{''.join(excuses)}"


def _found(item: Document) -> str:
    grave = [finding for finding in item["findings"] if finding["severity"] != "warning"]
    checks = ", ".join(dict.fromkeys(finding["check"] for finding in grave or item["findings"]))
    return checks if grave or not checks else f"warnings: {checks}"
