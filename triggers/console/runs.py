"""The list of runs, a run's page, and the forms on it."""

from functools import partial

import azure.durable_functions as df
import azure.functions as func

from activities.rollout.standings import hold_on
from shared.outage import is_unmeasured, outage_of
from triggers import orchestrations
from triggers.api.commands import ON_A_RUN
from triggers.api.freezes import freezes_ahead
from triggers.api.problems import Problem
from triggers.api.routing import Call
from triggers.api.runs import STATE, STATES, is_asked_for, runs_asked_for
from triggers.console.actions import actions_for
from triggers.console.forms import Form, add_form, give
from triggers.console.inbox import rows_of
from triggers.console.pages import CONSOLE, JOURNAL_SHOWN, page, show
from triggers.console.timeline import timeline_of
from triggers.report.evidence import comparison_of, waivers_of
from triggers.report.outline import parameter_texts

blueprint = df.Blueprint()


@page(blueprint, "GET", "runs", "Reader")
def console_runs(call: Call) -> func.HttpResponse:
    found = runs_asked_for(call)
    rows = rows_of(call, [*filter(is_asked_for(call), call.app.run_store.down_runs()), *found.items])
    following = call.following(f"{CONSOLE}/runs", found.after)
    return show(call, "runs.html", rows=rows, following=following, states=STATES, chosen=call.query(*STATE))


@page(blueprint, "GET", "runs/{id}", "Reader")
def console_run(call: Call) -> func.HttpResponse:
    return _show_run(call)


def _take(command: str, call: Call, form: Form) -> str:
    apply = partial(give, command, ON_A_RUN[command], call, form)
    return f"{CONSOLE}/runs/{orchestrations.command(call.app, call.client, call.run_id, apply).id}"


def _show_run(call: Call, refusal: Problem | None = None) -> func.HttpResponse:
    run_store = call.app.run_store
    run = run_store.run(call.run_id)
    now = run.updated_at if run.is_final else call.app.clock.now()
    document = run.public(hold_on(call.app, run))
    outage = outage_of(document)
    journal = run_store.journal(run.id, max(0, run.journal_length - JOURNAL_SHOWN), JOURNAL_SHOWN)
    return show(
        call,
        "run.html",
        refusal,
        here=f"{CONSOLE}/runs/{run.id}",
        run=document,
        is_final=run.is_final,
        actions=actions_for(call, run),
        freezes=[] if run.is_final else freezes_ahead(call, [run.cluster_tags or {}]),
        timeline=list(timeline_of(run, now)),
        outage=outage,
        is_unmeasured=is_unmeasured(document),
        down_seconds=outage.seconds(now) if outage else 0,
        span=run.window.next_span(now, run.window_needed()) if run.window and not run.is_final else None,
        waivers=waivers_of(document),
        deferrals=waivers_of(document, "deferrals"),
        comparison=comparison_of(document),
        parameters=parameter_texts(run.plan.parameters if run.plan else run.parameters),
        journal=journal.items[::-1],
    )


for _path, _verb in ON_A_RUN.items():
    add_form(blueprint, f"runs/{{id}}/{_path}", _verb.name, _verb.needs, partial(_take, _path), _show_run)
