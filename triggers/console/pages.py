"""What every page of the console shares: the API's rules of access, with errors as pages and bodies as forms."""

import os
import re
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import azure.durable_functions as df
import azure.functions as func

from shared import services
from triggers.api.problems import Problem, answer_text, as_problem
from triggers.api.routing import Call, Handler, Need, admit, expose
from triggers.auth.app_service import signs_callers_in
from triggers.markup import Templates

CONSOLE = "/api/console"
JOURNAL_SHOWN = 100
_MOST_HANDED_BACK = 100_000
_HTML = "text/html; charset=utf-8"
_TEMPLATES = Templates(Path(__file__).parent / "templates", style="console.css", script="console.js")


def page(blueprint: df.Blueprint, method: str, path: str, needs: Need) -> Callable[[Handler], None]:
    def register(handler: Handler) -> None:
        def respond(request: func.HttpRequest, client: df.SyncDurableFunctionsClient) -> func.HttpResponse:
            call = None
            try:
                call = admit(request, client, needs)
                return handler(call)
            except Exception as error:
                url, problem = urlsplit(request.url), as_problem(error)
                here = f"{url.path}?{url.query}".rstrip("?") if request.method == "GET" else url.path.rpartition("/")[0]
                # What another site has posted is nobody's comment.
                return show_problem(problem, here, call, "" if problem.status == 403 else _comment_in(request))

        expose(blueprint, method, f"console/{path}".rstrip("/"), handler.__name__, respond)

    return register


def show(call: Call, template: str, refusal: Problem | None = None, **values: Any) -> func.HttpResponse:
    """`refusal` is why the form that was posted from this page had no effect."""
    typed, now = _comment_in(call.request), call.app.clock.now()
    html = _TEMPLATES.render(template, **_frame(call), refusal=refusal, typed=typed, now=now, **values)
    return answer_text(html, refusal.status if refusal else 200, _HTML, _TEMPLATES.headers)


def show_problem(problem: Problem, wanted: str, call: Call | None = None, typed: str = "") -> func.HttpResponse:
    frame = _frame(call)
    asks_name = problem.status == 401 and frame["is_local"]
    html = _TEMPLATES.render(
        "sign_in.html" if asks_name else "problem.html",
        **frame,
        refusal=None,
        typed=typed,
        problem=problem,
        phrase=HTTPStatus(problem.status).phrase,
        wanted=within_console(wanted),
    )
    return answer_text(html, problem.status, _HTML, _TEMPLATES.headers | problem.headers)


def redirect(path: str, headers: dict[str, str] | None = None) -> func.HttpResponse:
    """After a post, so that reloading the page does not post again."""
    return answer_text("", 303, _HTML, {"Location": path, **(headers or {})})


def within_console(path: str) -> str:
    """A path to return to comes from the request, and must not lead off the site."""
    is_own = re.fullmatch(rf"{CONSOLE}(/[\w-]+)*(\?[\w=&%.+-]*)?", path, re.ASCII)
    return path if is_own and "/sign-in" not in path else CONSOLE


def typed_in(request: func.HttpRequest) -> dict[str, str]:
    """To hand back, whatever else is wrong with the form."""
    return dict(parse_qsl(request.get_body()[:_MOST_HANDED_BACK].decode(errors="replace")))


def _comment_in(request: func.HttpRequest) -> str:
    return typed_in(request).get("comment", "")


def _frame(call: Call | None) -> dict[str, Any]:
    try:
        settings = services.current().settings
    except Exception:
        # The page that is being made is the one that reports this.
        settings = None
    return {
        "console": CONSOLE,
        "address": urlsplit(call.request.url)._replace(scheme="", netloc="").geturl() if call else CONSOLE,
        "principal": call.principal if call else None,
        "banner": settings.banner if settings else "",
        "is_local": settings is not None and settings.auth == "local",
        "has_platform_sign_in": signs_callers_in(os.environ),
    }
