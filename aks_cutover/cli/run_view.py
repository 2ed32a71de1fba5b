"""A run and its journal, for a person."""

from aks_cutover.cli.plan_view import heading, show_plan
from aks_cutover.cli.terminal import COLOURS, badge, duration, grid, say, show, stamp, text
from shared.outage import outage_of
from shared.text import Document as Document
from shared.text import figures_text as figures_text
from shared.text import moment
from shared.text import window_text as window_text


def show_entry(entry: Document) -> None:
    at = stamp(entry["at"])
    by = f" ({entry['by']})" if entry["by"] else ""
    if entry["kind"] == "state":
        said = "" if entry["message"].lower() == entry["state"].replace("_", " ") else f": {entry['message']}{by}"
        say(at, text(entry["state"], f"bold {COLOURS.get(entry['state'], '')}"), said)
        return
    if entry["figures"]:
        say(at, text(f"  = {figures_text(entry['figures'])}", "dim"))
        return
    mark = {"change": text("  > ", "cyan"), "alert": text("  ! ", "bold red")}.get(entry["kind"], text("  - ", "green"))
    say(at, mark, entry["message"], by)


def show_run(run: Document) -> None:
    say("Run ", text(run["id"], "bold"), f", asked for by {run['requested_by']['name']}")
    show_ticket(run)
    if run["plan"] and run["state"] in {"awaiting_approval", "blocked"}:
        show_plan(run["plan"])
    else:
        say(run["runbook"], " on ", run["cluster"])
        if run["steps"]:
            heading("Steps")
            show(grid(*((badge(step["status"]), step["id"], step["note"] or step["summary"]) for step in run["steps"])))
    if run["alerts"]:
        heading("Alerts")
        show(grid(*((alert["at"][:19], alert["message"]) for alert in run["alerts"])))
    say()
    if run["window"]:
        say("Window: ", window_text(run["window"]))
    show_outcome(run)


def show_ticket(record: Document) -> None:
    if record.get("ticket"):
        say("Ticket: ", record["ticket"])


def show_outcome(run: Document) -> None:
    say("State: ", badge(run["state"]), f". {run['reason']}" if run["reason"] else "")
    if (seconds := downtime(run)) is not None:
        say(f"Downtime: {duration(seconds)}, from the stop request to the end of the start.")
    if run["figures"]:
        say("Progress: ", figures_text(run["figures"]))
    if run.get("down_since"):
        say(text(f"The cluster has been down since {moment(run['down_since'])}.", "bold red"))
    if run["owes"]:
        say(run["owes"])
    if attention := run["attention"]:
        say(f"Code: {attention['code']}. Correlation id: {attention['correlation_id'] or 'none'}.")
        say("What to do: ", attention["by_hand"] or "")
    if run["gate"]:
        say(f"To approve: aks-cutover approve {run['id']} --hash {run['plan']['hash']} --gate {run['gate']['id']}")


def downtime(run: Document) -> float | None:
    outage = outage_of(run)
    return outage.seconds(outage.ended) if outage and outage.ended else None
