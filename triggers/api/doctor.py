"""The app's side of `aks-cutover doctor`. None of it changes a cluster, and no answer waits for the engine."""

import re

import azure.durable_functions as df
import azure.functions as func
from pydantic import BaseModel

from activities.doctor import engine
from activities.doctor.account import check_account
from activities.doctor.api_servers import check_api_servers
from activities.doctor.app import check_app
from activities.doctor.check import DoctorCheck
from shared.models.failure import BadInput
from triggers.api.documents import page_of
from triggers.api.problems import answer
from triggers.api.routing import LIMIT, Call, Query, route

blueprint = df.Blueprint()

_OF = Query("of", "app|account", "app or account")
_AFTER = Query("after", r"\d{1,8}", "the number of clusters to pass over")


class DoctorChecks(BaseModel):
    checks: list[DoctorCheck]


@route(blueprint, "GET", "doctor", "Operator", answers=DoctorChecks, query=[_OF])
def check_the_app(call: Call) -> func.HttpResponse:
    """Check the store, watchdog, site file and rights. With of=account: the sign-in, subscriptions and roles."""
    checks = check_account(call.app.arm) if call.query(*_OF) == "account" else check_app(call.app)
    return answer(DoctorChecks(checks=checks).model_dump())


@route(blueprint, "GET", "doctor/clusters", "Operator", answers=page_of(DoctorCheck), query=[_AFTER, LIMIT])
def check_the_clusters(call: Call) -> func.HttpResponse:
    """Try each cluster's API server."""
    page = check_api_servers(call.app, int(call.query(*_AFTER) or 0), call.limit)
    return call.page("/api/doctor/clusters", page, DoctorCheck.model_dump)


@route(blueprint, "POST", "doctor/probes", "Operator", answers=engine.Probe)
def start_probe(call: Call) -> func.HttpResponse:
    """Start a small orchestration that tests the engine."""
    probe = engine.start_probe(call.client)
    return answer(probe.model_dump(), 202, Location=f"/api/doctor/probes/{probe.id}")


@route(blueprint, "GET", "doctor/probes/{id}", "Operator", answers=engine.Probe)
def show_probe(call: Call) -> func.HttpResponse:
    """Show how far that orchestration has come."""
    probe_id = call.request.route_params["id"]
    if not re.fullmatch(engine.PROBE_ID, probe_id):
        raise BadInput(f"{probe_id[:100]!r} is not the id of a probe. POST /api/doctor/probes gives one.")
    return answer(engine.read_probe(call.client, probe_id).model_dump())
