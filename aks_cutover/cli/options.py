"""The arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from aks_cutover.simulator.faults import FAULTS

Fault = StrEnum("Fault", {name: name for name in FAULTS})  # type: ignore[misc]


def _runbook_names() -> list[str]:
    from activities.runbooks.catalog import RUNBOOKS

    return list(RUNBOOKS)


Runbook = Annotated[
    str, typer.Argument(metavar="RUNBOOK", help="See `aks-cutover runbooks`.", autocompletion=_runbook_names)
]
Cluster = Annotated[str, typer.Argument(metavar="CLUSTER", help="A resource id, group/name, or a unique name.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter.")]
_WAIVER = "CHECK[@OBJECT]=REASON"
Waives = Annotated[list[str] | None, typer.Option("--waive", metavar=_WAIVER, help="Waive a blocker.")]
Defers = Annotated[
    list[str] | None, typer.Option("--defer", metavar=_WAIVER, help="Promise that a blocker is gone by the window.")
]
Faults = Annotated[list[Fault] | None, typer.Option("--fault", help="Make the simulator misbehave. Repeatable.")]
Window = Annotated[
    str | None,
    typer.Option(help="'Sat,Sun 01:00-05:00 Europe/Berlin' or '2030-01-12T01:00/2030-01-12T05:00 Europe/Berlin'."),
]
Ticket = Annotated[str | None, typer.Option(help="The change ticket, for pages, events and reports.")]
World = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Put the simulator in Azure's place. `demo` names the built-in world."),
]

RequiredWorld = Annotated[
    Path, typer.Option("--world", metavar="FILE", help="From `snapshot`, or `demo` for the built-in world.")
]
Apply = Annotated[
    bool, typer.Option("--apply", help="Where the owner makes the change, a stand-in applies both parts.")
]

DEMO_WORLD = Path(__file__).parent.parent / "demo-world.yaml"


def world_path(given: Path) -> Path:
    return DEMO_WORLD if str(given) == "demo" and not given.is_file() else given


def pairs(given: list[str] | None, flag: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in given or []:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise typer.BadParameter(f"{item!r} is not {form}.", param_hint=flag)
        if found.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name} is given twice.", param_hint=flag)
    return found


def run_request(
    runbook: str,
    cluster: str,
    sets: list[str] | None,
    waives: list[str] | None,
    defers: list[str] | None,
    window: str | None,
    ticket: str | None = None,
) -> dict[str, Any]:
    chosen: dict[str, Any] = {
        "parameters": pairs(sets, "--set", "NAME=VALUE"),
        "waivers": pairs(waives, "--waive", "CHECK=REASON"),
    }
    # An app of an earlier release refuses these fields.
    chosen |= {"deferrals": pairs(defers, "--defer", "CHECK=REASON")} if defers else {}
    chosen |= {"ticket": ticket} if ticket else {}
    return {"runbook": runbook, "cluster": cluster, "window": window, **chosen}
