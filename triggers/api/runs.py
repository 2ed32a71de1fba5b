"""The HTTP API for runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast, get_args

import azure.durable_functions as df
import azure.functions as func

from activities.rollout.standings import hold_on
from shared.models.cluster_reference import matching
from shared.models.failure import BadInput
from shared.models.offer import Offer
from shared.models.requests import RunRequest
from shared.models.run import RUN_ID, FinalState, JournalEntry, OpenState, Run
from shared.store.runs import Page
from triggers import orchestrations
from triggers.api.commands import ON_A_RUN, Verb, answer_offers
from triggers.api.documents import REPORT, RUN, RUN_REQUEST, Backup, Health, page_of
from triggers.api.intake import open_run
from triggers.api.problems import answer, read_body
from triggers.api.reports import FORMAT, REPORT_MEDIA, answer_report
from triggers.api.routing import AFTER_ENTRY, ENDPOINTS, LIMIT, Call, Endpoint, Query, route
from triggers.report import formats

blueprint = df.Blueprint()

STATES = (*get_args(OpenState), *get_args(FinalState))
STATE = Query("state", "|".join(STATES), f"one of {', '.join(STATES)}")
AFTER_RUN = Query("after", RUN_ID, "a run id")
_CLUSTER = Query("cluster", ".{1,1000}", "a cluster's resource id, group/name or name")
_DOWN = Query("down", "true", "true, for the runs whose cluster is down, in one page and the most urgent first")
# A report has to fit in one answer. The command pages through a journal of any length.
MAX_REPORTED_ENTRIES = 20_000


def is_asked_for(call: Call) -> Callable[[Run], bool]:
    state, cluster = call.query(*STATE), call.query(*_CLUSTER)
    is_meant = matching(cluster) if cluster else None
    return lambda run: state in {None, run.state} and (is_meant is None or is_meant(run.cluster))


def runs_asked_for(call: Call) -> Page[Run]:
    state, after, wanted = call.query(*STATE), call.query(*AFTER_RUN), is_asked_for(call)
    if call.query(*_DOWN):
        return Page(list(filter(wanted, call.app.run_store.down_runs())), None)
    if state in get_args(OpenState):
        return call.app.run_store.open_runs(after, call.limit, cast(OpenState, state), wanted)
    return call.app.run_store.runs(after, call.limit, wanted)


ENDPOINTS.append(Endpoint("health", "Whether the app is up.", "GET", "health", None, answers=Health))


@blueprint.route(route="health", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def health(req: func.HttpRequest) -> func.HttpResponse:
    return answer({"status": "ok"})


@route(blueprint, "POST", "runs", "Operator", body=RUN_REQUEST, answers=RUN, idempotent=True)
def start_run(call: Call) -> func.HttpResponse:
    """Open a run. It plans, and then waits for approval."""
    request = read_body(call.request, RunRequest)
    call.app.arm.limit.require_allowed(request.parameters)
    run, is_new = open_run(call.app, call.caller, request, call.request.headers.get("Idempotency-Key"))
    if is_new:
        orchestrations.launch(call.client, run)
    return _accepted(run)


@route(blueprint, "GET", "runs", "Reader", answers=page_of(RUN), query=[STATE, _CLUSTER, _DOWN, AFTER_RUN, LIMIT])
def list_runs(call: Call) -> func.HttpResponse:
    """List runs, newest first."""
    return call.page("/api/runs", runs_asked_for(call), partial(_shown, call))


@route(blueprint, "GET", "runs/{id}", "Reader", answers=RUN)
def show_run(call: Call) -> func.HttpResponse:
    """Show a run."""
    return answer(_shown(call, call.app.run_store.run(call.run_id)))


@route(blueprint, "GET", "runs/{id}/commands", "Reader", answers=page_of(Offer))
def list_run_commands(call: Call) -> func.HttpResponse:
    """What each command would do if the caller gave it now, or why it would be refused."""
    return answer_offers(call, call.app.run_store.run(call.run_id))


@route(blueprint, "GET", "runs/{id}/journal", "Reader", answers=page_of(JournalEntry), query=[AFTER_ENTRY, LIMIT])
def show_journal(call: Call) -> func.HttpResponse:
    """List a run's journal, oldest first."""
    run = call.app.run_store.run(call.run_id)
    return call.journal(f"/api/runs/{run.id}", partial(call.app.run_store.journal, run.id))


@route(blueprint, "GET", "runs/{id}/report", "Reader", answers=REPORT, query=[FORMAT], media=REPORT_MEDIA)
def show_report(call: Call) -> func.HttpResponse:
    """The evidence for a change ticket. JSON unless another format is asked for."""
    app, form = call.app, call.query(*FORMAT) or "json"
    run = app.run_store.run(call.run_id)
    page = app.run_store.journal(run.id, 0, MAX_REPORTED_ENTRIES)
    if page.after:
        raise BadInput(f"The journal has over {MAX_REPORTED_ENTRIES:,} entries. Use `aks-cutover report {run.id}`.")
    journal = [entry.model_dump(mode="json") for entry in page.items]
    report = formats.render(
        _shown(call, run), journal, form, app.settings.banner, None if run.is_final else app.clock.now()
    )
    return answer_report(report, form, run.id)


@route(blueprint, "GET", "runs/{id}/backup", "Operator", answers=Backup)
def download_backup(call: Call) -> func.HttpResponse:
    """What the run saved before it changed anything. It may hold secrets, so each download is journalled."""
    run_store, run_id = call.app.run_store, call.run_id
    run_store.change(run_id, lambda transaction: transaction.note("command", "Downloaded the backup", by=call.caller))
    return answer({"run": run_id, "backups": run_store.backups(run_id)})


def _shown(call: Call, run: Run) -> dict[str, Any]:
    return run.public(hold_on(call.app, run))


def _accepted(run: Run) -> func.HttpResponse:
    return answer(run.public(), 202, Location=f"/api/runs/{run.id}")


def _add_command(path: str, verb: Verb) -> None:
    def handler(call: Call) -> func.HttpResponse:
        give = partial(verb.give, call, request=read_body(call.request, verb.body))
        return _accepted(orchestrations.command(call.app, call.client, call.run_id, give))

    handler.__name__, handler.__doc__ = verb.name, verb.summary
    route(blueprint, "POST", f"runs/{{id}}/{path}", verb.needs, body=verb.body, answers=RUN)(handler)


for _path, _verb in ON_A_RUN.items():
    _add_command(_path, _verb)
