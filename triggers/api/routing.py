"""What every route shares: who may call it, its query, its pages, and its entry in the OpenAPI document."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

import azure.durable_functions as df
import azure.functions as func
from pydantic import BaseModel

from shared import services
from shared.models.failure import BadInput
from shared.models.record import Caller
from shared.models.run import RUN_ID
from shared.store.runs import NoSuchRun, Page
from shared.text import TIME_HEADER
from triggers.api.problems import Problem, answer_error, answer_text
from triggers.auth.callers import identify
from triggers.auth.cross_site import require_same_origin
from triggers.auth.principal import Need as Need
from triggers.auth.principal import Principal

log = logging.getLogger(__name__)

PAGE_SIZE = 50
MAX_PAGE_SIZE = 200


class Query(NamedTuple):
    name: str
    pattern: str
    meaning: str


LIMIT = Query("limit", r"[1-9]\d{0,5}", "a number from 1")
AFTER_ENTRY = Query("after", r"\d{1,8}", "an entry's sequence number")


@dataclass(frozen=True)
class Call:
    request: func.HttpRequest
    client: df.SyncDurableFunctionsClient
    app: services.Services
    caller: Caller
    principal: Principal | None = None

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
        return min(int(self.query(*LIMIT) or PAGE_SIZE), MAX_PAGE_SIZE)

    def page[T](self, path: str, page: Page[T], shown: Callable[[T], Any]) -> func.HttpResponse:
        document = {"value": list(map(shown, page.items)), "next": self.following(path, page.after)}
        return answer_text(
            json.dumps(document), 200, "application/json", {TIME_HEADER: self.app.clock.now().isoformat()}
        )

    def journal(self, path: str, read: Callable[[int, int], Page[Any]]) -> func.HttpResponse:
        page = read(int(self.query(*AFTER_ENTRY) or 0), self.limit)
        return self.page(f"{path}/journal", page, lambda entry: entry.model_dump(mode="json"))

    def following(self, path: str, after: str | None) -> str | None:
        return f"{path}?{urlencode({**self.request.params, 'after': after})}" if after else None

    def why_forbidden(self, needs: Need) -> str | None:
        """Why the caller may not do what needs this role."""
        return self.principal.why_forbidden(needs, self.app.settings) if self.principal else "The caller has no roles."


@dataclass(frozen=True)
class Endpoint:
    name: str
    summary: str
    method: str
    path: str
    # None for a route that is open to all.
    needs: Need | None
    body: type[BaseModel] | None = None
    answers: type[BaseModel] | None = None
    query: Sequence[Query] = ()
    # Besides JSON.
    media: Sequence[str] = ()
    idempotent: bool = False
    # Of a write. The usual one leaves the rest to the engine.
    status: int = 202


# The API's routes, in the order in which they were registered. The console's pages are not among them.
ENDPOINTS: list[Endpoint] = []

Handler = Callable[[Call], func.HttpResponse]


def route(blueprint: df.Blueprint, method: str, path: str, needs: Need, **described: Any) -> Callable[[Handler], None]:
    """The keywords are an Endpoint's. They, and the first line of the handler's docstring, only describe the route."""

    def register(handler: Handler) -> None:
        def respond(request: func.HttpRequest, client: df.SyncDurableFunctionsClient) -> func.HttpResponse:
            try:
                return handler(admit(request, client, needs))
            except Exception as error:
                return answer_error(error)

        summary = (handler.__doc__ or "").strip().partition("\n")[0]
        ENDPOINTS.append(Endpoint(handler.__name__, summary, method, path, needs, **described))
        expose(blueprint, method, path, handler.__name__, respond)

    return register


def admit(request: func.HttpRequest, client: df.SyncDurableFunctionsClient, needs: Need) -> Call:
    app = services.current()
    principal = identify(request, app.settings)
    # A link from a ticket or a chat may lead to anything that only reads.
    if request.method != "GET" or needs != "Reader":
        require_same_origin(request.headers, by_cookie=principal.by_cookie)
    if refusal := principal.why_forbidden(needs, app.settings):
        log.warning("Refused %s %r to %s, for want of %s.", request.method, request.url[:300], principal.id, needs)
        raise Problem(403, refusal)
    return Call(request, client, app, principal.caller, principal)


def expose(
    blueprint: df.Blueprint,
    method: str,
    path: str,
    name: str,
    respond: Callable[[func.HttpRequest, df.SyncDurableFunctionsClient], func.HttpResponse],
) -> None:
    def function(req: func.HttpRequest, client: df.SyncDurableFunctionsClient) -> func.HttpResponse:
        return respond(req, client)

    function.__name__ = name
    # A function key is a shared secret and names nobody, so the app identifies callers itself.
    trigger = blueprint.route(route=path, methods=[method], auth_level=func.AuthLevel.ANONYMOUS)
    trigger(blueprint.durable_client_input(client_name="client")(function))
