"""The page of freezes, and the forms on it."""

import azure.durable_functions as df
import azure.functions as func

from shared.models.freeze_request import FreezeRequest
from shared.models.requests import Command
from shared.models.tags import read_tags
from shared.text import WHILE_OPEN
from triggers import freezing
from triggers.api.freezes import TO_ADD, TO_LIFT, freeze_id_of, freezes_ahead
from triggers.api.problems import Problem
from triggers.api.routing import Call
from triggers.console.forms import Form, add_form
from triggers.console.pages import CONSOLE, JOURNAL_SHOWN, page, show, typed_in

blueprint = df.Blueprint()

_HERE = f"{CONSOLE}/freezes"


@page(blueprint, "GET", "freezes", "Reader")
def console_freezes(call: Call) -> func.HttpResponse:
    return _show(call)


def _show(call: Call, refusal: Problem | None = None) -> func.HttpResponse:
    length = call.app.run_store.freezes().journal_length
    return show(
        call,
        "freezes.html",
        refusal,
        here=_HERE,
        freezes=freezes_ahead(call),
        why_not_add=call.why_forbidden(TO_ADD),
        why_not_lift=call.why_forbidden(TO_LIFT),
        posted=typed_in(call.request),
        journal=call.app.freezes.journal(max(0, length - JOURNAL_SHOWN), JOURNAL_SHOWN).items[::-1],
    )


def _add(call: Call, form: Form) -> str:
    fields = form.fields
    # A browser's field for a time has no zone, and its label says UTC.
    times = {name: f"{fields[name]}Z" for name in ("from", "until") if name in fields}
    tags = read_tags(filter(str.strip, fields.get("tags", "").split(",")))
    request = FreezeRequest.checked({"reason": fields.get("comment", ""), "tags": tags, **times})
    # So that a form that is posted twice adds one freeze.
    freezing.add(call.app, call.client, call.caller, request, WHILE_OPEN + request.model_dump_json())
    return _HERE


def _lift(call: Call, form: Form) -> str:
    freezing.lift(call.app, call.client, call.caller, freeze_id_of(call), form.read(Command))
    return _HERE


add_form(blueprint, "freezes", "add_freeze", TO_ADD, _add, _show)
add_form(blueprint, "freezes/{id}", "lift_freeze", TO_LIFT, _lift, _show)
