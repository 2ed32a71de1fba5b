"""Every route that the app registers, against every role and every kind of bad token."""

import time

import jwt
import pytest

from tests.support.worlds import CLUSTER
from tests.triggers.auth.doors import SAME_ORIGIN, behind_app_service, path_to, registered_routes, send
from tests.triggers.auth.issuer import OTHER_TENANT, object_id, platform_header
from triggers.auth import rate_limiter

READERS, OPERATORS, APPROVERS = {"Reader", "Operator", "Approver"}, {"Operator"}, {"Approver"}
WHO_MAY = {
    ("GET", "openapi.json"): READERS,
    ("GET", "runs"): READERS,
    ("GET", "runs/{id}"): READERS,
    ("GET", "runs/{id}/journal"): READERS,
    ("GET", "runs/{id}/report"): READERS,
    ("GET", "runs/{id}/backup"): OPERATORS,
    ("POST", "runs"): OPERATORS,
    ("POST", "runs/{id}/pause"): OPERATORS,
    ("POST", "runs/{id}/resume"): OPERATORS,
    ("POST", "runs/{id}/abort"): OPERATORS,
    ("POST", "runs/{id}/approval"): APPROVERS,
    ("GET", "rollouts"): READERS,
    ("GET", "rollouts/{id}"): READERS,
    ("GET", "rollouts/{id}/clusters"): READERS,
    ("GET", "rollouts/{id}/journal"): READERS,
    ("GET", "rollouts/{id}/report"): READERS,
    ("POST", "rollouts"): OPERATORS,
    ("POST", "rollouts/{id}/pause"): OPERATORS,
    ("POST", "rollouts/{id}/resume"): OPERATORS,
    ("POST", "rollouts/{id}/abort"): OPERATORS,
    ("POST", "rollouts/{id}/retry"): OPERATORS,
    ("POST", "rollouts/{id}/approval"): APPROVERS,
    ("GET", "freezes"): READERS,
    ("GET", "freezes/{id}"): READERS,
    ("GET", "freeze-journal"): READERS,
    ("POST", "freezes"): OPERATORS | APPROVERS,
    ("DELETE", "freezes/{id}"): APPROVERS,
    ("GET", "console/freezes"): READERS,
    ("POST", "console/freezes"): OPERATORS | APPROVERS,
    ("POST", "console/freezes/{id}"): APPROVERS,
    ("GET", "doctor"): OPERATORS,
    ("GET", "doctor/clusters"): OPERATORS,
    ("POST", "doctor/probes"): OPERATORS,
    ("GET", "doctor/probes/{id}"): OPERATORS,
    ("GET", "console"): READERS,
    ("GET", "console/rollouts"): READERS,
    ("GET", "console/rollouts/{id}"): READERS,
    ("GET", "console/rollouts/{id}/waves/{number}"): READERS,
    ("POST", "console/rollouts/{id}/pause"): OPERATORS,
    ("POST", "console/rollouts/{id}/resume"): OPERATORS,
    ("POST", "console/rollouts/{id}/abort"): OPERATORS,
    ("POST", "console/rollouts/{id}/retry"): OPERATORS,
    ("POST", "console/rollouts/{id}/approval"): APPROVERS,
    ("POST", "console/rollouts/{id}/leave-out"): APPROVERS,
    ("GET", "runs/{id}/commands"): READERS,
    ("GET", "rollouts/{id}/commands"): READERS,
    ("GET", "console/runs"): READERS,
    ("GET", "console/runs/{id}"): READERS,
    ("POST", "console/runs/{id}/pause"): OPERATORS,
    ("POST", "console/runs/{id}/resume"): OPERATORS,
    ("POST", "console/runs/{id}/abort"): OPERATORS,
    ("POST", "console/runs/{id}/approval"): APPROVERS,
    ("GET", "console/sign-in"): READERS,
}
# It acts only in local mode, and has no role to ask for.
NAMING = ("POST", "console/sign-in")
# Requests have no body here, and an earlier one may have moved the record on.
HEARD = {200, 202, 303, 400, 409}
GUARDED = [found for found in registered_routes() if found != ("GET", "health")]


def answers(harness, headers, routes=GUARDED):
    return {
        (method, template): send(harness, method, path_to(harness, template), headers) for method, template in routes
    }


def everything_stored(harness):
    return harness.services.run_store.store.scan("")


def test_the_table_names_every_route():
    assert sorted([*WHO_MAY, NAMING]) == GUARDED


@pytest.mark.parametrize("way", ["token", "App Service"])
@pytest.mark.parametrize("roles", [[], ["Admin", "reader"], ["Reader"], ["Operator"], ["Approver"]], ids=str)
def test_every_route_against_every_role(guarded, issuer, monkeypatch, way, roles):
    harness = guarded(with_rollout=True)
    if way == "App Service":
        behind_app_service(monkeypatch)
        headers = platform_header(issuer.claims("someone", roles, azp=None, scp=None)) | SAME_ORIGIN
    else:
        headers = issuer.bearer("someone", roles)
    barred = [found for found, admitted in WHO_MAY.items() if not admitted & set(roles)]
    before = everything_stored(harness)

    refused = answers(harness, headers, barred)
    assert everything_stored(harness) == before
    let_in = answers(harness, headers, [found for found in WHO_MAY if found not in barred])

    assert {found: answer.status for found, answer in refused.items() if answer.status != 403} == {}
    unheard = {found: answer.status for found, answer in let_in.items() if answer.status not in HEARD}
    assert unheard == ({("GET", "console/sign-in"): 404} if let_in else {})


def test_every_route_refuses_missing_expired_foreign_and_unsigned_tokens(guarded, issuer):
    harness = guarded(with_rollout=True)
    bad = {
        "missing": {},
        "only a name": {"X-Cutover-User": "approver", "Cookie": "cutover_user=61"},
        "only a principal header": platform_header(issuer.claims()) | SAME_ORIGIN,
        "expired": issuer.bearer(exp=int(time.time()) - 600),
        "another tenant's": issuer.bearer(tid=OTHER_TENANT, iss=issuer.issuer("2.0", OTHER_TENANT)),
        "another app's": issuer.bearer(aud="https://management.azure.com"),
        "another signer's": issuer.bearer(signed_with="stranger"),
        "unsigned": {"Authorization": f"Bearer {jwt.encode(issuer.claims(), None, 'none', {'kid': 'first'})}"},
    }
    before = everything_stored(harness)

    for kind, headers in bad.items():
        for found, answer in answers(harness, headers).items():
            assert (answer.status, answer.headers["www-authenticate"][:7]) == (401, "Bearer "), (kind, found)
            assert b"shop-prod" not in answer.body

    assert everything_stored(harness) == before
    assert send(harness, "GET", "health", {}).status == 200


def test_nobody_names_themselves_to_an_app_behind_entra(guarded, issuer):
    answer = send(guarded(), *NAMING, issuer.bearer() | SAME_ORIGIN, b"name=approver")

    assert (answer.status, answer.cookies) == (404, ())


def open_as(harness, headers):
    send(harness, "POST", f"runs/{harness.id}/abort", headers)
    harness.until(lambda run: run.is_final)
    harness.id = send(harness, "POST", "runs", headers, {"runbook": "vnet-integration", "cluster": CLUSTER}).json()[
        "id"
    ]
    return harness.until_state("awaiting_approval")


def approve(harness, headers):
    decision = {"decision": "approve", "plan_hash": harness.run.plan.hash}
    return send(harness, "POST", f"runs/{harness.id}/approval", headers, decision)


def test_people_are_told_apart_by_object_id_and_not_by_name(guarded, issuer, monkeypatch):
    harness = guarded()
    behind_app_service(monkeypatch)
    run = open_as(harness, issuer.bearer("requester"))
    renamed = {"preferred_username": "renamed@shop.example", "oid": object_id("requester").upper()}

    assert approve(harness, issuer.bearer(**renamed)).status == 403
    assert approve(harness, issuer.bearer("requester", version="1.0")).status == 403
    assert approve(harness, platform_header(issuer.claims(**renamed)) | SAME_ORIGIN).status == 403
    assert approve(harness, issuer.bearer("namesake", preferred_username=run.requested_by.name)).status == 202
    assert harness.run.public()["decisions"][0]["by"] == {
        "id": f"entra:{issuer.settings['tenant_id']}:{object_id('namesake')}",
        "name": "requester@shop.example",
    }


@pytest.mark.parametrize("allowed", [False, True])
def test_an_application_opens_runs_and_decides_only_if_a_setting_allows_it(guarded, issuer, allowed):
    harness = guarded(allow_app_approval=allowed)
    run = open_as(harness, issuer.bearer("pipeline", application=True))

    assert run.requested_by.name.startswith("application ca11")
    assert approve(harness, issuer.bearer("pipeline", application=True)).status == 403
    answer = approve(harness, issuer.bearer("another pipeline", application=True))
    assert (answer.status, len(harness.run.decisions)) == ((202, 1) if allowed else (403, 0))
    assert allowed or "CUTOVER_ALLOW_APP_APPROVAL" in answer.json()["detail"]
    pipeline = issuer.bearer("pipeline", ["Approver"], application=True)
    freeze = send(harness, "POST", "freezes", pipeline, {"reason": "An incident"}).json()["id"]
    assert send(harness, "DELETE", f"freezes/{freeze}", pipeline).status == (200 if allowed else 403)


@pytest.mark.parametrize("sign", [{"scp": None}, {"idtyp": "app"}, {"sub": object_id("someone")}], ids=str)
def test_any_one_sign_of_an_application_bars_it_from_deciding(guarded, issuer, monkeypatch, sign):
    harness = guarded()
    behind_app_service(monkeypatch)

    for headers in (issuer.bearer("someone", **sign), platform_header(issuer.claims("someone", **sign)) | SAME_ORIGIN):
        assert "is an application" in approve(harness, headers).json()["detail"]


@pytest.mark.parametrize("missing", [{"tenant_id": None}, {"audiences": ()}], ids=str)
def test_without_a_tenant_or_an_audience_nobody_is_let_in(guarded, issuer, missing):
    found = answers(guarded(**missing), issuer.bearer()).values()

    assert {(answer.status, b"needs CUTOVER_TENANT_ID" in answer.body) for answer in found} == {(403, True)}


def test_a_caller_who_asks_too_often_waits_and_others_do_not(guarded, issuer, monkeypatch):
    harness, now = guarded(), [time.monotonic()]
    monkeypatch.setattr(rate_limiter, "monotonic", lambda: now[0])
    monkeypatch.setattr(rate_limiter, "REQUESTS_A_MINUTE", 3)
    monkeypatch.setattr("triggers.auth.callers._rate_limiter", rate_limiter.RateLimiter())

    eager = [send(harness, "GET", "runs", issuer.bearer("eager")) for _ in range(4)]

    assert [answer.status for answer in eager] == [200, 200, 200, 429]
    assert eager[-1].headers["retry-after"] in {"60", "61"}
    assert send(harness, "GET", "runs", issuer.bearer("patient")).status == 200
    now[0] += 61
    assert send(harness, "GET", "runs", issuer.bearer("eager")).status == 200
