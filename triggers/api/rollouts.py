"""The HTTP API for rollouts."""

import re
from functools import partial
from typing import Any

import azure.durable_functions as df
import azure.functions as func
from pydantic import RootModel

from activities.rollout.standings import standings_in
from shared.arm.subscriptions import OutOfBounds
from shared.models.failure import BadInput
from shared.models.offer import Offer
from shared.models.rollout import Rollout, RolloutEntry
from shared.models.rollout_request import BadField, RolloutRequest
from shared.models.run import RUN_ID
from shared.store import records
from shared.store.rollouts import NoSuchRollout
from triggers import orchestrations
from triggers.api.commands import ON_A_ROLLOUT, Verb, answer_offers
from triggers.api.documents import CLUSTER, ROLLOUT, ROLLOUT_REPORT, ROLLOUT_WITH_CLUSTERS, page_of
from triggers.api.intake import open_rollout
from triggers.api.problems import answer, read_body
from triggers.api.reports import FORMAT, REPORT_MEDIA, answer_report
from triggers.api.routing import AFTER_ENTRY, LIMIT, PAGE_SIZE, Call, Query, route
from triggers.report.formats import render_rollout
from triggers.report.rollout_evidence import gather_rollout

blueprint = df.Blueprint()

ROLLOUT_ID = records.ROLLOUT + RUN_ID
AFTER_ROLLOUT = Query("after", ROLLOUT_ID, "a rollout's id")
AFTER_SEAT = Query("after", r"\d\d-\d{4}", "taken from a page's `next`")
_WAVE = Query("wave", ".+", "the name of one of the rollout's waves")


def rollout_id_of(call: Call) -> str:
    given: str = call.request.route_params["id"]
    if not re.fullmatch(ROLLOUT_ID, given, re.ASCII):
        raise NoSuchRollout(f"There is no rollout {given[:100]!r}. Their ids look like rollout-20300112-010000-a1b2c3.")
    return given


def _keep_within_limit(call: Call, request: RolloutRequest) -> None:
    """Clusters and subscriptions are refused as they are read. Parameters would be only when their wave is planned."""
    for path, parameters in request.parameter_sets().items():
        for name, value in parameters.items():
            try:
                call.app.arm.limit.require_allowed(value)
            except OutOfBounds as error:
                raise BadField(*path, "parameters", name, cause=str(error)) from None


def _accepted(rollout: Rollout) -> func.HttpResponse:
    return answer(rollout.public(), 202, Location=f"/api/rollouts/{rollout.id}")


@route(blueprint, "POST", "rollouts", "Operator", body=RolloutRequest, answers=ROLLOUT, idempotent=True)
def start_rollout(call: Call) -> func.HttpResponse:
    """Open a rollout: fix the waves' members, and plan the first wave."""
    request = RolloutRequest.checked(read_body(call.request, RootModel[Any]).root)
    _keep_within_limit(call, request)
    rollout, is_new = open_rollout(call.app, call.caller, request, call.request.headers.get("Idempotency-Key"))
    if is_new:
        orchestrations.launch(call.client, rollout)
    return _accepted(rollout)


@route(blueprint, "GET", "rollouts", "Reader", answers=page_of(ROLLOUT), query=[AFTER_ROLLOUT, LIMIT])
def list_rollouts(call: Call) -> func.HttpResponse:
    """List rollouts, newest first."""
    return call.page("/api/rollouts", call.app.rollouts.newest(call.query(*AFTER_ROLLOUT), call.limit), Rollout.public)


@route(blueprint, "GET", "rollouts/{id}", "Reader", answers=ROLLOUT_WITH_CLUSTERS)
def show_rollout(call: Call) -> func.HttpResponse:
    """Show a rollout, with the first page of its clusters."""
    rollout = call.app.rollouts.rollout(rollout_id_of(call))
    page = call.app.rollouts.members(rollout.id, None, None, PAGE_SIZE)
    following = f"/api/rollouts/{rollout.id}/clusters?after={page.after}" if page.after else None
    clusters = [member.public(rollout.waves) for member in page.items]
    standings = standings_in(call.app, rollout)
    shown = [standing.model_dump(mode="json") for standing in standings]
    return answer(rollout.public(standings) | {"standings": shown, "clusters": clusters, "next": following})


@route(blueprint, "GET", "rollouts/{id}/commands", "Reader", answers=page_of(Offer))
def list_rollout_commands(call: Call) -> func.HttpResponse:
    """What each command would do if the caller gave it now, or why it would be refused."""
    return answer_offers(call, call.app.rollouts.rollout(rollout_id_of(call)))


@route(blueprint, "GET", "rollouts/{id}/clusters", "Reader", answers=page_of(CLUSTER), query=[_WAVE, AFTER_SEAT, LIMIT])
def list_clusters(call: Call) -> func.HttpResponse:
    """List a rollout's clusters, in the order in which they start."""
    rollout = call.app.rollouts.rollout(rollout_id_of(call))
    names, name = [wave.name for wave in rollout.waves], call.request.params.get("wave")
    if name is not None and name not in names:
        raise BadInput(f"wave must be one of {', '.join(names)}.")
    after = call.query(*AFTER_SEAT)
    page = call.app.rollouts.members(rollout.id, None if name is None else names.index(name), after, call.limit)
    return call.page(f"/api/rollouts/{rollout.id}/clusters", page, lambda member: member.public(rollout.waves))


@route(blueprint, "GET", "rollouts/{id}/journal", "Reader", answers=page_of(RolloutEntry), query=[AFTER_ENTRY, LIMIT])
def show_rollout_journal(call: Call) -> func.HttpResponse:
    """List a rollout's journal, oldest first."""
    rollout = call.app.rollouts.rollout(rollout_id_of(call))
    return call.journal(f"/api/rollouts/{rollout.id}", partial(call.app.rollouts.journal, rollout.id))


@route(blueprint, "GET", "rollouts/{id}/report", "Reader", answers=ROLLOUT_REPORT, query=[FORMAT], media=REPORT_MEDIA)
def show_rollout_report(call: Call) -> func.HttpResponse:
    """The evidence for a whole rollout's change ticket. JSON unless another format is asked for."""
    form, rollout_id = call.query(*FORMAT) or "json", rollout_id_of(call)
    return answer_report(render_rollout(gather_rollout(call.app, rollout_id), form), form, rollout_id)


def _add_command(path: str, verb: Verb) -> None:
    def handler(call: Call) -> func.HttpResponse:
        give = partial(verb.give, call, request=read_body(call.request, verb.body))
        return _accepted(orchestrations.command_rollout(call.app, call.client, rollout_id_of(call), give))

    handler.__name__, handler.__doc__ = verb.name, verb.summary
    route(blueprint, "POST", f"rollouts/{{id}}/{path}", verb.needs, body=verb.body, answers=ROLLOUT)(handler)


for _path, _verb in ON_A_ROLLOUT.items():
    _add_command(_path, _verb)
