"""The list of runs, a run's page, and the forms on it."""

from collections.abc import Callable
from functools import partial

import azure.durable_functions as df
import azure.functions as func

from shared.outage import outage_of
from shared.store.run_transaction import RunTransaction
from triggers import orchestrations
from triggers.api.commands import ON_A_RUN
from triggers.api.problems import Problem
from triggers.api.routing import Call
from triggers.api.runs import STATE, STATES, runs_asked_for
from triggers.console.forms import add_form
from triggers.console.inbox import run_row
from triggers.console.pages import CONSOLE, JOURNAL_SHOWN, page, show
from triggers.console.run_actions import actions_for, situation
from triggers.console.timeline import timeline_of
from triggers.report.evidence import comparison_of, waivers_of
from triggers.report.outline import parameter_texts

blueprint = df.Blueprint()


@page(blueprint, "GET", "runs", "Reader")
def console_runs(call: Call) -> func.HttpResponse:
    found = runs_asked_for(call)
    rows = [run_row(call, run) for run in found.items]
    following = call.following(f"{CONSOLE}/runs", found.after)
    return show(call, "runs.html", rows=rows, following=following, states=STATES, chosen=call.query(*STATE))


@page(blueprint, "GET", "runs/{id}", "Reader")
def console_run(call: Call) -> func.HttpResponse:
    return _show_run(call)


def _change(call: Call, apply: Callable[[RunTransaction], None]) -> str:
    return f"{CONSOLE}/runs/{orchestrations.command(call.app, call.client, call.run_id, apply).id}"


def _seen(command: str, transaction: RunTransaction) -> str | None:
    return situation(transaction.run) if command in {"approval", "resume"} else None


def _show_run(call: Call, refusal: Problem | None = None) -> func.HttpResponse:
    run_store = call.app.run_store
    run = run_store.run(call.run_id)
    now = run.updated_at if run.is_final else call.app.clock.now()
    document = run.public()
    outage = outage_of(document)
    journal = run_store.journal(run.id, max(0, run.journal_length - JOURNAL_SHOWN), JOURNAL_SHOWN)
    return show(
        call,
        "run.html",
        refusal,
        here=f"{CONSOLE}/runs/{run.id}",
        run=document,
        is_final=run.is_final,
        actions=list(actions_for(call, run)),
        timeline=list(timeline_of(run, now)),
        outage=outage,
        down_seconds=outage.seconds(now) if outage else 0,
        span=run.window.next_span(now, run.window_needed()) if run.window and not run.is_final else None,
        waivers=waivers_of(document),
        deferrals=waivers_of(document, "deferrals"),
        comparison=comparison_of(document),
        parameters=parameter_texts(run.plan.parameters if run.plan else run.parameters),
        journal=journal.items[::-1],
    )


for _path, _verb in ON_A_RUN.items():
    add_form(blueprint, f"runs/{{id}}/{_path}", _verb, _change, partial(_seen, _path), _show_run)
