"""Helm is killed, and an abort is asked for, at every write of a hop."""

import pytest

from shared.store.interface import StoreUnavailable
from tests.support.sabotage import FaultEveryWrite
from tests.support.tenancies import VALUES, assert_untouched, assert_upgraded, changes, is_helms, tenant

# The new revision, four objects, and the records of the old revision and the new.
HELMS_WRITES = 7


def test_helm_killed_at_every_write(installed, tenancy, helm):
    harness = installed(tenants=1, helm_path=helm.path)
    faults = FaultEveryWrite(harness, "kill-helm", helm)

    harness.migrate(**harness.upgrade)

    assert_upgraded(harness, tenancy, tenants=1)
    assert faults.count(helms=True) >= HELMS_WRITES
    assert sum("left pending-upgrade" in change for change in changes(harness)) >= HELMS_WRITES - 1


@pytest.mark.thorough
def test_helm_killed_at_every_write_of_an_uninstall_and_an_install(installed, tenancy, helm):
    harness = installed("0.0.5", [tenant("oil", api="v1alpha1")], to="0.1.3", helm_path=helm.path)
    FaultEveryWrite(harness, "kill-helm", helm)

    run = harness.migrate(**harness.upgrade)

    assert run.state == "succeeded", run.reason
    assert changes(harness).count("helm uninstall tenancy") > 1
    assert any("left pending-install" in change for change in changes(harness))
    assert (tenancy.history()[-1], tenancy.replicas()) == (("0.1.3", "deployed"), (1, 1))
    assert tenancy.configuration("v1alpha1")["spec"]["userGroups"] == VALUES["manager"]["options"]["capsuleUserGroups"]
    assert (list(tenancy.tenants("v1beta1")), tenancy.crd()["status"]["storedVersions"]) == (["oil"], ["v1beta1"])


def test_a_helm_whose_end_nobody_saw_is_given_its_time(installed, tenancy, helm, monkeypatch):
    harness = installed("0.2.1", tenants=0, to="0.3.0", helm_path=helm.path)

    def host_dies(*arguments):
        monkeypatch.undo()
        raise StoreUnavailable("The host has gone")

    def kill(request, response):
        if request.is_write and is_helms(request):
            harness.cloud.after = lambda request, response: None
            helm.kill()
            monkeypatch.setattr(harness.services.run_store, "change", host_dies)

    harness.cloud.after = kill
    harness.approved(**harness.upgrade)
    waiting = harness.until(lambda run: "earlier Helm" in run.progress("upgrade-chart-0.3.0").note or run.is_final)
    assert (waiting.state, tenancy.history()[-1]) == ("running", ("0.3.0", "pending-upgrade"))
    # The app is then away for longer than a step may take.
    harness.clock.sleep(3600)
    run = harness.finish()

    assert run.state == "succeeded", run.reason
    assert [status for _, status in tenancy.history()] == ["superseded", "failed", "deployed"]


def test_abort_is_refused_at_every_write_until_capsule_is_back_and_put_right(installed, tenancy):
    harness = installed(tenants=1)
    faults = FaultEveryWrite(harness, "abort")

    run = harness.migrate(**harness.upgrade)

    assert faults.aborts == [409] * 8 + [202]
    assert (run.state, run.progress("restore-meaning-0.2.1").status) == ("rolled_back", "done")
    assert (tenancy.replicas(), tenancy.history()[-1]) == ((1, 1), ("0.2.1", "deployed"))
    assert tenancy.tenants()["t000"]["spec"]["cordoned"]


def test_an_abort_before_the_outage_takes_the_annotations_off_though_answers_are_lost(installed, tenancy):
    harness = installed()
    FaultEveryWrite(harness, "lose-answer")
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("hold-cordons-0.2.1").touched)

    assert harness.command("abort").status == 202
    FaultEveryWrite(harness, "lose-answer")
    harness.finish()

    assert_untouched(harness, tenancy)
