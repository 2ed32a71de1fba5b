"""Every namespace stays in its Tenant, or the run says that it would not."""

import pytest

from activities.runbooks.capsule_upgrade import runbook
from activities.runbooks.capsule_upgrade.namespaces import Namespace
from aks_cutover.simulator.control_plane.capsule import reconciling
from tests.support.tenancies import OWN, assert_untouched, assert_upgraded, refuse, tenant

V1BETA2 = {"apiVersion": f"{OWN}v1beta2"}


@pytest.fixture
def approved_earlier(installed, tenancy, monkeypatch):
    """With a plan as earlier releases made it, which has no step for namespaces."""
    harness = installed(tenants=1)
    tenancy.join("t000-web", "t000", "v1beta1")
    with monkeypatch.context() as patch:
        patch.setattr(runbook, "_carries_namespaces", lambda snapshot, stop: False)
        harness.open(**harness.upgrade)
    return harness


def test_at_no_moment_is_a_namespace_outside_its_tenant(installed, tenancy):
    harness, seen = installed(tenants=2), []
    system = tenancy.get("/api/v1/namespaces/kube-system")["metadata"]
    other = {"apiVersion": "v1", "kind": "Namespace", "name": system["name"], "uid": system["uid"]}
    before = tenancy.join("t000-web", "t000", "v1beta1", [other])
    harness.cloud.after = lambda request, response: seen.extend(
        [{found["apiVersion"] for found in tenancy.references("t000-web")} - {"v1"}] if request.is_write else []
    )
    late = []

    def after_the_link(request):
        if not late and harness.run.progress("link-namespaces-0.2.1").status == "done":
            late.extend(tenancy.join("t001-late", "t001", "v1beta1"))

    plan = harness.open(**harness.upgrade).plan
    harness.cloud.before = after_the_link
    harness.decide()

    harness.until(lambda run: run.progress("await-capsule-0.2.1").status == "done")
    members = tenancy.members()
    run = harness.finish()

    assert_upgraded(harness, tenancy, tenants=2)
    assert members == tenancy.members() == {"t000": ["t000-web"], "t001": ["t001-late"]}
    assert sorted(set(map(len, seen))) == [1, 2]
    assert tenancy.references("t000-web") == [other, before[1] | V1BETA2]
    assert tenancy.references("t001-late") == [late[0] | V1BETA2]
    assert any("t000-web (t000)" in finding.message for finding in plan.findings)
    [kept] = harness.call("GET", f"runs/{run.id}/backup").json()["backups"]["before-0.2.1-namespaces-1"]["items"]
    assert kept["metadata"]["ownerReferences"] == before


def test_one_that_comes_while_the_controller_stops_rolls_the_hop_back(installed, tenancy):
    harness = installed()
    before = tenancy.join("t000-web", "t000", "v1beta1")

    def at_the_last_moment(request):
        if request.is_write and request.path.endswith("/scale"):
            harness.cloud.before = lambda request: None
            tenancy.join("t001-late", "t001", "v1beta1")

    harness.cloud.before = at_the_last_moment
    run = harness.migrate(**harness.upgrade)

    assert_untouched(harness, tenancy)
    assert "would drop out of their Tenants in Capsule 0.2.1: t001-late" in run.reason
    assert tenancy.references("t000-web") == before


@pytest.mark.thorough
def test_an_abort_after_a_refused_namespace_takes_the_others_references_off(installed, tenancy):
    harness = installed()
    before = [tenancy.join(f"{name}-web", name, "v1beta1") for name in ("t000", "t001")]
    refuse(harness, lambda request: request.path.endswith("/t001-web"))
    assert harness.migrate(**harness.upgrade).state == "needs_attention"
    assert len(tenancy.references("t000-web")) == 2

    harness.command("abort")
    harness.finish()

    assert_untouched(harness, tenancy)
    assert [tenancy.references(f"{name}-web") for name in ("t000", "t001")] == before


@pytest.mark.thorough
@pytest.mark.parametrize("goes_on", [True, False])
def test_references_that_something_else_removes_are_reported(installed, tenancy, goes_on):
    harness = installed()
    tenancy.join("t000-web", "t000", "v1beta1")

    def strip(request):
        if request.is_write and request.path.endswith("/scale"):
            refuse(harness, lambda request: not goes_on and "customresourcedefinitions" in request.path)
            tenancy.patch("/api/v1/namespaces/t000-web", metadata={"ownerReferences": None})

    harness.cloud.before = strip
    run = harness.migrate(**harness.upgrade)

    assert (run.state, "t000-web" in run.reason) == ("needs_attention" if goes_on else "rolled_back", True)


def test_a_plan_without_the_steps_stops_before_the_outage_and_finishes_once_they_are_linked(approved_earlier, tenancy):
    harness = approved_earlier
    approved = harness.run.plan.hash

    run = harness.finish()

    assert (run.attention.code, run.progress("recheck").status) == ("NamespacesNotCarried", "done")
    assert (tenancy.replicas(), [call for call in harness.writes if "t000-web" in call.path]) == ((1, 1), [])
    [old] = tenancy.references("t000-web")
    references = [old, old | V1BETA2 | {"controller": False}]
    tenancy.patch("/api/v1/namespaces/t000-web", metadata={"ownerReferences": references})
    harness.command("resume")
    assert (harness.finish().state, harness.run.approval.plan_hash) == ("succeeded", approved)
    assert tenancy.members() == {"t000": ["t000-web"]}


@pytest.mark.thorough
def test_such_a_plan_that_is_past_its_outage_reports_no_success(approved_earlier, tenancy, monkeypatch):
    monkeypatch.setattr("activities.runbooks.capsule_upgrade.steps.controller.unready_namespaces", lambda *_: None)

    run = approved_earlier.finish()

    assert tenancy.members() == {}
    assert run.attention.message.endswith("namespace t000-web has no v1beta2 owner reference to Tenant t000.")


@pytest.mark.thorough
def test_one_that_an_earlier_upgrade_dropped_is_put_back_and_has_to_show_in_the_status(installed, tenancy, monkeypatch):
    harness = installed("0.2.1", [tenant("oil", api="v1beta2")], to="0.3.0")
    [dropped] = tenancy.join("oil-web", "oil", "v1beta1")
    assert tenancy.members() == {}

    with monkeypatch.context() as patch:
        patch.setattr(reconciling, "list_namespaces", lambda *_: None)
        harness.approved(**harness.upgrade)
        waiting = harness.until(lambda run: run.progress("verify-tenants-0.3.0").note)
    assert waiting.progress("verify-tenants-0.3.0").note.endswith("Tenant's status: oil-web of Tenant oil")

    assert harness.finish().state == "succeeded"
    assert (tenancy.members(), tenancy.references("oil-web")) == ({"oil": ["oil-web"]}, [dropped | V1BETA2])


def test_an_undo_leaves_a_reference_that_has_become_the_only_one():
    only = {"kind": "Tenant", "name": "oil", "controller": False} | V1BETA2

    assert Namespace({"metadata": {"ownerReferences": [only]}}).unlinked("v1beta2") == [only]
