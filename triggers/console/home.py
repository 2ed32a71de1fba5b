"""The first page: what needs me."""

import azure.durable_functions as df
import azure.functions as func

from shared.models.run import RUN_ID
from shared.store import records
from triggers.api.freezes import freezes_ahead
from triggers.api.routing import Call
from triggers.console.inbox import MAX_OPEN, inbox_of
from triggers.console.pages import CONSOLE, page, show

blueprint = df.Blueprint()


@page(blueprint, "GET", "", "Reader")
def console_home(call: Call) -> func.HttpResponse:
    inbox = inbox_of(call, call.query("after", f"({records.ROLLOUT})?{RUN_ID}", "the id of a run or a rollout"))
    return show(
        call,
        "home.html",
        freezes=freezes_ahead(call),
        rows=inbox.rows,
        following=call.following(CONSOLE, inbox.after),
        most=MAX_OPEN,
    )
