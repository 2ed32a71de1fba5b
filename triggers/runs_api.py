"""The HTTP API for runs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import urlencode

import azure.durable_functions as df
import azure.functions as func

from activities.engine import commands
from shared import services
from shared.models.failure import BadInput
from shared.models.requests import Command, DecisionRequest, ResumeRequest, RunRequest
from shared.models.run import Caller, FinalState, OpenState, Run
from shared.store.edit import Edit
from shared.store.ledger import NoSuchRun
from triggers import engine
from triggers.callers import identify
from triggers.intake import RUN_ID, open_run
from triggers.problems import answer, answer_error, read_body

blueprint = df.Blueprint()

PAGE_SIZE = 50
MAX_PAGE_SIZE = 200


@dataclass(frozen=True)
class Call:
    request: func.HttpRequest
    client: df.SyncDurableFunctionsClient
    app: services.Services
    caller: Caller

    @property
    def run_id(self) -> str:
        given: str = self.request.route_params["id"]
        if not re.fullmatch(RUN_ID, given, re.ASCII):
            raise NoSuchRun(f"There is no run {given[:100]!r}. Run ids look like 20300112-010000-a1b2c3.")
        return given

    def query(self, name: str, pattern: str, meaning: str) -> str | None:
        given: str | None = self.request.params.get(name)
        if given is not None and not re.fullmatch(pattern, given, re.ASCII):
            raise BadInput(f"{name} must be {meaning}.")
        return given

    @property
    def limit(self) -> int:
        return min(int(self.query("limit", r"[1-9]\d{0,5}", "a number from 1") or PAGE_SIZE), MAX_PAGE_SIZE)

    def page(self, path: str, items: list[Any], after: str | None) -> func.HttpResponse:
        following = f"{path}?{urlencode({**self.request.params, 'after': after})}" if after else None
        return answer({"value": items, "next": following})

    def command(self, apply: Callable[[Edit], None]) -> func.HttpResponse:
        def apply_and_ring(edit: Edit) -> None:
            apply(edit)
            if edit.run.sleep:
                edit.run.sleep.wanted = True

        run = self.app.ledger.change(self.run_id, apply_and_ring)
        engine.wake(self.client, run)
        return _accepted(run)


def route(method: str, path: str) -> Callable[[Callable[[Call], func.HttpResponse]], None]:
    def register(handler: Callable[[Call], func.HttpResponse]) -> None:
        def function(req: func.HttpRequest, client: df.SyncDurableFunctionsClient) -> func.HttpResponse:
            try:
                app = services.current()
                return handler(Call(req, client, app, identify(req, app.settings)))
            except Exception as error:
                return answer_error(error)

        function.__name__ = handler.__name__
        # A function key is a shared secret and names nobody, so the app identifies callers itself.
        trigger = blueprint.route(route=path, methods=[method], auth_level=func.AuthLevel.ANONYMOUS)
        trigger(blueprint.durable_client_input(client_name="client")(function))

    return register


def _accepted(run: Run) -> func.HttpResponse:
    return answer(run.public(), 202, Location=f"/api/runs/{run.id}")


@blueprint.route(route="health", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def health(req: func.HttpRequest) -> func.HttpResponse:
    return answer({"status": "ok"})


@route("POST", "runs")
def start_run(call: Call) -> func.HttpResponse:
    request = read_body(call.request, RunRequest)
    run, is_new = open_run(call.app, call.caller, request, call.request.headers.get("Idempotency-Key"))
    if is_new:
        engine.launch(call.client, run)
    return _accepted(run)


@route("GET", "runs")
def list_runs(call: Call) -> func.HttpResponse:
    states = [*get_args(OpenState), *get_args(FinalState)]
    state = call.query("state", "|".join(states), f"one of {', '.join(states)}")
    after = call.query("after", RUN_ID, "a run id")
    page = call.app.ledger.runs(after, call.limit, lambda run: state in {None, run.state})
    return call.page("/api/runs", [run.public() for run in page.items], page.after)


@route("GET", "runs/{id}")
def show_run(call: Call) -> func.HttpResponse:
    return answer(call.app.ledger.run(call.run_id).public())


@route("GET", "runs/{id}/journal")
def show_journal(call: Call) -> func.HttpResponse:
    run = call.app.ledger.run(call.run_id)
    after = int(call.query("after", r"\d{1,8}", "an entry's sequence number") or 0)
    page = call.app.ledger.journal(run.id, after, call.limit)
    entries = [entry.model_dump(mode="json") for entry in page.items]
    return call.page(f"/api/runs/{run.id}/journal", entries, page.after)


@route("POST", "runs/{id}/approval")
def decide_run(call: Call) -> func.HttpResponse:
    request = read_body(call.request, DecisionRequest)
    app = call.app
    return call.command(lambda edit: commands.decide(edit, call.caller, request, app.settings, app.clock.now()))


@route("POST", "runs/{id}/pause")
def pause_run(call: Call) -> func.HttpResponse:
    request = read_body(call.request, Command)
    return call.command(lambda edit: commands.pause(edit, call.caller, request))


@route("POST", "runs/{id}/resume")
def resume_run(call: Call) -> func.HttpResponse:
    request = read_body(call.request, ResumeRequest)
    return call.command(lambda edit: commands.resume(edit, call.caller, request, call.app.clock.now()))


@route("POST", "runs/{id}/abort")
def abort_run(call: Call) -> func.HttpResponse:
    request = read_body(call.request, Command)
    return call.command(lambda edit: commands.abort(edit, call.caller, request))
