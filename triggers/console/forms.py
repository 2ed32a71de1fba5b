"""A posted form: reading it, and answering it."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl

import azure.durable_functions as df
import azure.functions as func
from pydantic import BaseModel, ValidationError

from activities.engine.commands import Forbidden, Refused
from shared.models.failure import BadInput, explain
from shared.store.batch import Batch
from triggers.api.commands import Verb
from triggers.api.problems import Problem, as_problem, bounded_body
from triggers.api.routing import Call, Need
from triggers.console.actions import actions_for
from triggers.console.pages import page, redirect

MAX_FIELDS = 20
_REPEATED_WITHIN = timedelta(minutes=2)
_MOVED_ON = "Things have moved on since that page was shown."
ShowAgain = Callable[[Call, Problem], func.HttpResponse]


class Form:
    def __init__(self, request: func.HttpRequest) -> None:
        try:
            pairs = parse_qsl(bounded_body(request).decode(), errors="strict", max_num_fields=MAX_FIELDS)
        except ValueError:
            raise BadInput(f"The body is not a form in UTF-8 of at most {MAX_FIELDS} fields.") from None
        self.fields = {name: value.replace("\r\n", "\n") for name, value in pairs}

    def read[M: BaseModel](self, body: type[M]) -> M:
        fields: dict[str, Any] = {
            name: value for name, value in self.fields.items() if name not in {"seen", "shown_at"}
        }
        if "done_by_hand" in fields:
            fields["done_by_hand"] = fields["done_by_hand"] == "true"
        if "states" in fields:
            fields["states"] = fields["states"].split(",")
        try:
            return body.model_validate(fields)
        except ValidationError as error:
            raise BadInput(explain(error)) from None


def add_form(
    blueprint: df.Blueprint, path: str, name: str, needs: Need, take: Callable[[Call, Form], str], show_again: ShowAgain
) -> None:
    """`take` acts on the form, and returns the path of the page to go to."""

    def handler(call: Call) -> func.HttpResponse:
        try:
            # The fragment tells the page's script that the comment has arrived.
            return redirect(f"{take(call, Form(call.request))}#sent")
        except (BadInput, Forbidden, Refused) as error:
            return show_again(call, as_problem(error))

    handler.__name__ = f"console_{name}"
    page(blueprint, "POST", path, needs)(handler)


def give(command: str, verb: Verb, call: Call, form: Form, transaction: Batch) -> None:
    """Raises, and so stores nothing, unless the command would do what the form's dialog said."""
    record, request, seen = transaction.record, form.read(verb.body), form.fields.get("seen")
    sender = hashlib.sha256(repr((call.caller.id, command, form.fields)).encode()).hexdigest()[:16]
    last, last_at = record.last_form or (None, transaction.now)
    if seen and last == sender and transaction.now - last_at < _REPEATED_WITHIN:
        return
    offered = {action.seen for action in actions_for(call, record) if action.offer.command == command}
    # A pause is never wrong, and may be in a hurry.
    is_stale, journal_length = seen not in offered and command != "pause", record.journal_length
    try:
        verb.give(call, transaction, request)
    except Refused as refusal:
        raise Refused(f"{_MOVED_ON} {refusal}" if is_stale else str(refusal)) from None
    if is_stale and record.journal_length > journal_length:
        raise Refused(f"{_MOVED_ON} Look at them as they are now.")
    record.last_form = sender, transaction.now
