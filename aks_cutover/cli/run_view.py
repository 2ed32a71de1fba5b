"""A run and its journal, for a person."""

from collections.abc import Iterable

from aks_cutover.cli.plan_view import heading, show_plan
from aks_cutover.cli.terminal import COLOURS, badge, duration, grid, say, show, stamp, text
from shared.outage import is_unmeasured, outage_of
from shared.text import Document as Document
from shared.text import figures_of
from shared.text import figures_text as figures_text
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


def show_run(run: Document, offers: Iterable[Document] = ()) -> None:
    say("Run ", text(run["id"], "bold"), f", asked for by {run['requested_by']['name']}")
    show_ticket(run)
    if run["plan"] and run["state"] in {"awaiting_approval", "blocked"}:
        show_plan(run["plan"])
    else:
        say(run["runbook"], " on ", run["cluster"])
        if run["steps"]:
            heading("Steps")
            show(grid(*((badge(step["status"]), step["id"], _step_text(step)) for step in run["steps"])))
    if run["alerts"]:
        heading("Alerts")
        show(grid(*((alert["at"][:19], alert["message"]) for alert in run["alerts"])))
    show_offers(offers)
    say()
    if run["window"]:
        say("Window: ", window_text(run["window"]))
    show_outcome(run)


def _step_text(step: Document) -> str:
    """A step that is to be passed again still has the note of its last time."""
    return str(step["note"] if step["note"] and step["status"] != "pending" else step["summary"])


def show_ticket(record: Document) -> None:
    if record.get("ticket"):
        say("Ticket: ", record["ticket"])


def show_outcome(run: Document) -> None:
    account, outage = run["account"], outage_of(run)
    say("State: ", badge(run["state"]), f". {account['doing']}")
    if account["condition"]:
        say(text(account["condition"], "bold red" if account["down_since"] else ""))
    if outage and outage.ended:
        say(f"Downtime: {duration(outage.seconds(outage.ended))}, {outage.measure}.")
    elif is_unmeasured(run):
        say("Downtime: not measured, since the run did not see it.")
    if run["figures"]:
        say("Progress: ", figures_of(run))
    if run["owes"]:
        say(run["owes"])
    if attention := run["attention"]:
        say(f"Code: {attention['code']}. Correlation id: {attention['correlation_id'] or 'none'}.")
    if account["advice"]:
        say("What to do: ", account["advice"])
    if run["gate"]:
        say(f"To approve: aks-cutover approve {run['id']} --hash {run['plan']['hash']} --gate {run['gate']['id']}")


def show_offers(offers: Iterable[Document]) -> None:
    if rows := [(offer["label"], offer["why_not"] or " ".join(offer["consequences"])) for offer in offers]:
        heading("What each command would do now")
        show(grid(*rows))
