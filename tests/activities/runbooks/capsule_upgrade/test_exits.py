"""However a run stops, it does not leave the controller down."""

import json

import pytest

from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.steps.configuration import CarryConfiguration
from aks_cutover.simulator.control_plane.admin import path_of
from aks_cutover.simulator.control_plane.capsule.controller import StandInCapsule
from aks_cutover.simulator.wire import Response
from tests.support.team import freeze
from tests.support.tenancies import (
    ADMISSION,
    DEPLOYMENT,
    NAMESPACE,
    SECRET,
    assert_untouched,
    assert_upgraded,
    is_helms,
    refuse,
    tenant,
)
from tests.support.worlds import CLUSTER


def linger(harness):
    """Nearly a step's whole time, in two looks."""
    for _ in range(2):
        harness.clock.sleep(7 * 60)
        harness.wait(seconds=0)


def test_a_refusal_of_the_first_crd_rolls_everything_back(installed, tenancy):
    harness = installed()
    refuse(harness, lambda request: "customresourcedefinitions" in request.path)

    run = harness.migrate(**harness.upgrade)

    assert_untouched(harness, tenancy)
    assert "apply-crds-0.2.1 failed before the point of no return" in run.reason
    assert run.progress("remove-configuration-0.2.1").status == "undone"


def test_pods_that_do_not_go_end_the_outage(installed, tenancy):
    harness = installed()
    [pod] = tenancy.admin.items(f"/api/v1/namespaces/{NAMESPACE}/pods")
    tenancy.patch(path_of(pod), metadata={"finalizers": ["example.com/stay"]})
    try:
        harness.approved(**harness.upgrade)
        harness.until(lambda run: "still there" in run.progress("scale-down-0.2.1").note)
        assert [harness.command(name).status for name in ("abort", "pause")] == [409, 409]
        linger(harness)
        harness.until(lambda run: run.ending)
    finally:
        tenancy.patch(path_of(pod), metadata={"finalizers": None})

    assert "Not finished after 15 minutes" in harness.finish().reason
    assert_untouched(harness, tenancy)


def test_after_the_point_of_no_return_it_parks_scales_up_and_resumes(installed, tenancy, monkeypatch):
    harness = installed()
    # A refusal of the second CRD, then a fault in the app itself, then a refusal of Helm that quotes a value.
    refuse(harness, lambda request: request.method == "POST" and "customresourcedefinitions" in request.path)
    run = harness.migrate(**harness.upgrade)
    assert (run.state, run.attention.code, tenancy.replicas()[0]) == ("needs_attention", "KubernetesRefused", 1)
    assert (harness.command("abort").status, harness.wait(hours=1).holds_lock) == (409, True)

    refuse(harness, lambda request: is_helms(request) and "-tls" in request.path, 422, f"{SECRET} is invalid")
    with monkeypatch.context() as patch:
        patch.setattr(CarryConfiguration, "look", lambda self, context: 1 / 0)
        harness.command("resume")
        assert (harness.finish().attention.kind, tenancy.replicas()[0]) == ("bug", 1)
        tenancy.patch(DEPLOYMENT, spec={"replicas": 0})
        harness.wait(minutes=6)
        assert tenancy.replicas()[0] == 1

    harness.command("resume")
    run = harness.finish()
    assert (run.attention.code, tenancy.replicas()[0]) == ("HelmFailed", 1)
    assert SECRET not in json.dumps([run.public(), [entry.message for entry in harness.journal()]])
    backups = harness.call("GET", f"runs/{run.id}/backup").json()["backups"]
    assert SECRET in backups["helm-output-of-upgrade-chart-0.2.1"]["text"]

    harness.cloud.before = lambda request: None
    harness.command("resume")
    harness.finish()
    assert_upgraded(harness, tenancy)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("keeps its CA", "has no CA bundle yet"),
        pytest.param("denies", "a dry-run namespace create fails", marks=pytest.mark.thorough),
    ],
)
def test_a_ready_controller_that_does_not_admit_is_no_success(installed, tenancy, monkeypatch, fault, complaint):
    harness = installed("0.2.1", [tenant("oil", api="v1beta2")], to="0.3.0")
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("scale-down-0.3.0").touched)
    if fault == "keeps its CA":
        monkeypatch.setattr(StandInCapsule, "_hand_out_ca", lambda self, settings: None)
    else:
        monkeypatch.setattr(StandInCapsule, "admit", lambda self, request: {"uid": "of another request"})
    harness.until(lambda run: run.progress("await-capsule-0.3.0").note)
    linger(harness)

    run = harness.finish()

    assert (run.state, run.attention.code, tenancy.replicas()) == ("needs_attention", "TimedOut", (1, 1))
    assert complaint in run.attention.message
    monkeypatch.undo()
    harness.command("resume")
    assert harness.finish().state == "succeeded"
    assert tenancy.get(ADMISSION)["webhooks"][0]["clientConfig"]["caBundle"] == tenancy.stand_in.ca_bundle


def test_a_chart_that_changes_after_the_approval_is_not_installed(installed, tenancy, charts):
    harness = installed()
    harness.open(**harness.upgrade)
    charts.put("0.2.1", files={"README.md": "republished"})

    run = harness.finish()

    assert (run.attention.code, harness.writes) == ("PlanChanged", [])
    assert "fetch-chart-0.2.1" in run.attention.message


def test_a_helm_that_cannot_get_in_is_found_before_the_outage(installed):
    harness = installed()
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "reason": "Forbidden"}
    forbidden = Response(403, status | {"message": "secrets is forbidden"})
    harness.cloud.before = lambda request: forbidden if is_helms(request) and "/secrets" in request.path else None

    run = harness.migrate(**harness.upgrade)

    assert (run.remaining()[0].id, run.attention.code, harness.writes) == ("dry-run-chart-0.2.1", "HelmFailed", [])
    assert "lacks a Kubernetes right" in run.attention.message


@pytest.mark.thorough
def test_crd_writes_that_never_arrive_pass_no_point_of_no_return(installed, tenancy):
    harness = installed()
    refuse(harness, lambda request: "customresourcedefinitions" in request.path, 503)

    harness.migrate(**harness.upgrade)

    assert_untouched(harness, tenancy)


@pytest.mark.thorough
def test_neither_a_long_retry_after_nor_a_hiccup_keeps_the_controller_down(installed, tenancy):
    harness = installed()
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("apply-crds-0.2.1").status == "done")
    throttle = [Response(429, {"error": {"code": "TooManyRequests"}}, {"Retry-After": "3600"})] * 2
    hiccup = [Response(503)]

    def before(request):
        if throttle and request.path == CLUSTER:
            return throttle.pop()
        return hiccup.pop() if hiccup and request.is_write and "/deployments/" in request.path else None

    harness.cloud.before = before
    harness.until(lambda run: len(throttle) < 2)

    assert harness.wait(minutes=17).attention.code == "TimedOut"
    assert (hiccup, tenancy.replicas()[0]) == ([], 1)


@pytest.mark.parametrize("status", [503, 429])
@pytest.mark.thorough
def test_a_parked_run_does_not_hurry_its_repair_for_ever(installed, status):
    harness = installed()
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("apply-crds-0.2.1").status == "done")
    refuse(harness, lambda request: True, status)
    harness.until(lambda run: run.attention)
    harness.wait(minutes=35)
    before = len(harness.writes)

    harness.wait(hours=1)

    assert 10 <= len(harness.writes) - before <= 13


@pytest.mark.thorough
def test_the_point_of_no_return_stays_passed_though_a_crd_loses_its_mark(installed, tenancy):
    harness, sent = installed(), []
    harness.approved(**harness.upgrade)

    def after_the_first_crd(request):
        sent.extend([request.path] if "customresourcedefinitions" in request.path else [])
        return "customresourcedefinitions" in request.path and len(sent) > 1

    refuse(harness, after_the_first_crd)
    harness.until(lambda run: run.attention)
    harness.wait(minutes=10)
    tenancy.patch(f"{crds.CRDS}/{sent[0].rsplit('/', 1)[1]}", metadata={"annotations": {crds.APPLIED: None}})
    refuse(harness, lambda request: "customresourcedefinitions" in request.path, 503)
    harness.command("resume")

    assert harness.until(lambda run: run.attention or run.is_final).ending is None


def test_a_parked_runs_first_repair_is_hurried_however_long_it_could_not_read(installed, tenancy):
    harness, sent = installed(), []
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("apply-crds-0.2.1").status == "done")
    harness.cloud.before = lambda request: Response(503)
    harness.until(lambda run: run.attention)
    harness.wait(minutes=30)

    def one_hiccup(request):
        sent.extend([harness.clock.now()] if request.is_write and "/deployments/" in request.path else [])
        return Response(503) if sent == [harness.clock.now()] else None

    harness.cloud.before = one_hiccup
    run = harness.wait(minutes=15)

    assert ((sent[1] - sent[0]).total_seconds() <= 60, tenancy.replicas()[0]) == (True, 1)
    assert run.sleep.until > harness.clock.now()


def test_a_freeze_that_comes_in_the_outage_does_not_keep_capsule_down(installed, tenancy):
    harness = installed()
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.is_in_its_outage)

    freeze(harness)
    run = harness.until(lambda run: run.is_final or run.state != "running")

    assert (run.is_in_its_outage, tenancy.replicas()[0]) == (False, 1)


@pytest.mark.parametrize("answers", [True, False])
@pytest.mark.thorough
def test_a_freeze_holds_a_resume_unless_capsule_is_down(installed, tenancy, answers):
    harness = installed("0.2.1", [], to="0.3.0")
    refuse(harness, is_helms)
    assert harness.migrate(**harness.upgrade).attention.code == "HelmFailed"
    harness.cloud.before = lambda request: None
    freeze(harness, minutes=120)
    if not answers:
        tenancy.patch(ADMISSION, webhooks=[])
    harness.wait(minutes=6)
    told = json.dumps(harness.call("GET", f"runs/{harness.id}/commands").json())
    writes = len(harness.writes)

    harness.command("resume")
    run = harness.until(lambda run: run.is_frozen or run.progress("upgrade-chart-0.3.0").status == "done")

    assert (run.is_frozen, "A freeze keeps it" in told, len(harness.writes) == writes) == (answers,) * 3
    if answers:
        assert (harness.wait(minutes=30).is_frozen, tenancy.replicas()) == (True, (1, 1))
        assert harness.finish().state == "succeeded"
