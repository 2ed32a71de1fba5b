"""The HTTP API for freezes."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import azure.durable_functions as df
import azure.functions as func

from shared.models.freeze import Freeze
from shared.models.freeze_history import FreezeEntry, FreezeRecord, FreezeState, Lift
from shared.models.freeze_request import FreezeRequest
from shared.models.requests import Command
from shared.models.run import RUN_ID
from shared.models.tags import Tags, has_tags
from shared.store.freezes import NoSuchFreeze
from shared.store.runs import Page
from triggers import freezing
from triggers.api.documents import cut, page_of
from triggers.api.problems import answer, read_body
from triggers.api.routing import AFTER_ENTRY, LIMIT, Call, Need, route

blueprint = df.Blueprint()

TO_ADD: Need = "Operator or Approver"
TO_LIFT: Need = "Approver"
FREEZE = cut("Freeze", Freeze, {"starts"}, **{"from": datetime}, state=FreezeState, lifted=Lift | None)


def freeze_id_of(call: Call) -> str:
    given: str = call.request.route_params["id"]
    if not re.fullmatch(RUN_ID, given, re.ASCII):
        raise NoSuchFreeze(f"There is no freeze {given[:100]!r}. Their ids look like 20300112-010000-a1b2c3.")
    return given


def freezes_ahead(call: Call, clusters: Sequence[Tags] | None = None) -> list[dict[str, Any]]:
    """Those that hold or are to come, the earliest first. With the tags of some clusters, those that cover any."""
    now = call.app.clock.now()
    return [
        FreezeRecord(freeze=freeze).public(now)
        for freeze in sorted(call.app.run_store.freezes().ahead(now), key=lambda freeze: freeze.starts)
        if clusters is None or any(has_tags(tags, freeze.tags) for tags in clusters)
    ]


@route(blueprint, "POST", "freezes", TO_ADD, body=FreezeRequest, answers=FREEZE, idempotent=True, status=201)
def add_freeze(call: Call) -> func.HttpResponse:
    """Let no disruption begin for a time, on every cluster or on those with some tags."""
    request, key = read_body(call.request, FreezeRequest), call.request.headers.get("Idempotency-Key")
    record = freezing.add(call.app, call.client, call.caller, request, key)
    return answer(record.public(call.app.clock.now()), 201, Location=f"/api/freezes/{record.freeze.id}")


@route(blueprint, "GET", "freezes", "Reader", answers=page_of(FREEZE))
def list_freezes(call: Call) -> func.HttpResponse:
    """List the freezes that hold or are to come, the earliest first."""
    return call.page("/api/freezes", Page(freezes_ahead(call), None), dict)


@route(blueprint, "GET", "freezes/{id}", "Reader", answers=FREEZE)
def show_freeze(call: Call) -> func.HttpResponse:
    """Show a freeze, also one that has ended or been lifted."""
    return answer(call.app.freezes.record(freeze_id_of(call)).public(call.app.clock.now()))


@route(blueprint, "DELETE", "freezes/{id}", TO_LIFT, body=Command, answers=FREEZE, status=200)
def lift_freeze(call: Call) -> func.HttpResponse:
    """Lift a freeze, so that what it holds goes on."""
    record = freezing.lift(call.app, call.client, call.caller, freeze_id_of(call), read_body(call.request, Command))
    return answer(record.public(call.app.clock.now()))


@route(blueprint, "GET", "freeze-journal", "Reader", answers=page_of(FreezeEntry), query=[AFTER_ENTRY, LIMIT])
def show_freeze_journal(call: Call) -> func.HttpResponse:
    """List who added and who lifted each freeze, and why, oldest first."""
    page = call.app.freezes.journal(int(call.query(*AFTER_ENTRY) or 0), call.limit)
    return call.page("/api/freeze-journal", page, lambda entry: entry.model_dump(mode="json"))
