"""Whole upgrades, with the real Helm on the real API server."""

import json
import logging
from datetime import timedelta

import pytest

from aks_cutover.cli.report import as_markdown
from aks_cutover.simulator.cloud import CLUSTER_TOKEN
from aks_cutover.simulator.control_plane.capsule import conversion
from shared.outage import outage_of
from tests.support.charts import GROUP
from tests.support.tenancies import (
    CONFIGURATIONS,
    DEPLOYMENT,
    NAMESPACE,
    OWN,
    RELEASE,
    SECRET,
    SECRETS,
    VALUES,
    assert_upgraded,
    changes,
    tenant,
)

CONFIGURATION = f"/apis/{GROUP}/v1alpha1/capsuleconfigurations/default"


def test_200_tenants_go_from_0_1_3_to_0_3_0_and_the_values_reach_only_the_backup(installed, tenancy, helm, caplog):
    caplog.set_level(logging.INFO)
    harness = installed(tenants=200, to="0.3.0", helm_path=helm.path, event_topic="https://127.0.0.1/topic")
    uids = [found["metadata"]["uid"] for found in tenancy.tenants("v1beta1").values()]
    history = []
    harness.host.backend.on_history = lambda events: history.extend(map(str, events))

    plan = harness.open(**harness.upgrade).plan
    assert harness.writes == []
    run = harness.finish()

    assert_upgraded(harness, tenancy, "0.3.0", tenants=200)
    assert [found["metadata"]["uid"] for found in tenancy.tenants().values()] == uids
    assert [version for version, _ in tenancy.history()] == ["0.1.3", "0.2.1", "0.3.0"]
    assert (plan.parameters["namespace"], plan.parameters["release"]) == (NAMESPACE, RELEASE)
    assert plan.point_of_no_return == "apply-crds-0.2.1"
    shown = [finding.object for finding in plan.findings if finding.check == "silent-changes"]
    assert shown == ["Tenants (100)", "Tenants (133)", "Tenants (30)", "CapsuleConfiguration default"]

    journal = [entry.model_dump(mode="json") for entry in harness.journal()]
    records = [item.value for item in harness.services.run_store.store.scan("") if not item.key.startswith("backup:")]
    said = [*history, *records, caplog.text, json.dumps(harness.cloud.published), as_markdown(run.public(), journal)]
    assert [word for word in (SECRET, "developers", CLUSTER_TOKEN, "eyJ") if word in "".join([*said, helm.log()])] == []
    assert "upgrade tenancy" in helm.log()
    assert "--wait" not in helm.log()
    backups = harness.call("GET", f"runs/{run.id}/backup").json()["backups"]
    assert backups["before-0.2.1-release"]["values"] == VALUES
    counts = [len(backups[f"before-0.2.1-{part}-1"]["items"]) for part in ("tenants", "capsuleconfigurations", "crds")]
    assert counts == [200, 1, 2]
    assert harness.plan(**harness.upgrade).verdict == "done"


def test_with_capsules_real_crds_and_settings_made_by_hand(installed, tenancy, charts, recorded):
    for version in ("0.1.3", "0.2.1", "0.3.0"):
        files = (recorded.parent / "capsule" / f"v{version}").iterdir()
        charts.put(version, {f"crds/{path.name}": path.read_text() for path in files})
    harness = installed(tenants=12, to="0.3.0")
    annotations = {f"{OWN}forbidden-node-labels": "pool,zone", f"{OWN}tls-secret-name": "own", "team": "platform"}
    tenancy.patch(CONFIGURATION, metadata={"annotations": annotations}, spec={"protectedNamespaceRegex": "^kube-"})
    tenancy.patch(f"{DEPLOYMENT}/scale", spec={"replicas": 2})
    tenancy.stand_in.settle()

    harness.migrate(**harness.upgrade)

    assert_upgraded(harness, tenancy, "0.3.0", tenants=12, replicas=2)
    configuration = tenancy.configuration()
    assert configuration["metadata"]["annotations"]["team"] == "platform"
    assert configuration["spec"]["protectedNamespaceRegex"] == "^kube-"
    assert configuration["spec"]["overrides"]["TLSSecretName"] == "own"
    forbidden = {"forbiddenLabels": {"denied": ["pool", "zone"]}, "forbiddenAnnotations": {}}
    assert configuration["spec"]["nodeMetadata"] == forbidden
    assert "PersistentVolumes" in json.dumps(tenancy.crd())
    assert tenancy.crd(f"globaltenantresources.{GROUP}")["spec"]["conversion"] == {"strategy": "None"}


@pytest.mark.thorough
def test_from_before_0_1_0_it_reinstalls_and_waits_for_another_window_between_hops(installed, tenancy):
    annotations = {f"owners.{OWN}group": "ops", f"{OWN}enable-node-ports": "false", f"{OWN}enable-node-listing": "ops"}
    old = tenant("oil", {"namespaceQuota": 3}, annotations, {f"{OWN}cordon": "enabled"}, "v1alpha1")
    harness = installed("0.0.5", [old], VALUES | {"hooks": True})
    certificate = tenancy.get(f"{SECRETS}/{RELEASE}-tls")["metadata"]["uid"]
    tenancy.join("oil-web", "oil", "v1alpha1")
    harness.approved(**harness.upgrade, window="Mon 12:00-13:00 UTC")
    harness.until(lambda run: run.progress("hold-cordons-0.2.1").touched)

    harness.clock.sleep(3600)
    waiting = harness.until_state("awaiting_window")
    assert (waiting.debt(), tenancy.replicas(), tenancy.history()) == (None, (1, 1), [("0.1.3", "deployed")])
    assert outage_of(waiting.public()).ended
    tenancy.patch(f"/apis/{GROUP}/v1beta1/tenants/oil", spec={"nodeSelector": {"pool": "oil"}})
    harness.clock.sleep(timedelta(days=6, hours=22).total_seconds())
    run = harness.finish()

    assert run.state == "succeeded", run.reason
    outage = outage_of(run.public())
    assert 0 < outage.seconds(outage.ended) < 3600
    assert outage.measure == "Capsule was down, and the cluster stayed up"
    assert tenancy.members() == {"oil": ["oil-web"]}
    assert run.plan.point_of_no_return == "uninstall-release-0.1.3"
    assert tenancy.get(f"{SECRETS}/{RELEASE}-tls")["metadata"]["uid"] != certificate
    spec = tenancy.tenants()["oil"]["spec"]
    assert (spec["cordoned"], spec["namespaceOptions"], spec["nodeSelector"]) == (True, {"quota": 3}, {"pool": "oil"})
    assert spec["serviceOptions"] == {"allowedServices": {"nodePort": False}}
    assert spec["owners"][1]["proxySettings"] == [{"kind": "Nodes", "operations": ["List"]}]
    assert json.loads(tenancy.helm("get values", "-ojson")) == VALUES | {"hooks": True}


def test_a_tenant_that_is_changed_or_lost_stops_the_run_before_the_next_hop(installed, tenancy, monkeypatch):
    faithful = conversion.convert

    def careless(item, api_version):
        converted = faithful(item, api_version)
        if item["metadata"]["name"] == "t001":
            converted["spec"].pop("namespaceOptions", None)
        return converted

    monkeypatch.setattr(conversion, "convert", careless)
    harness = installed(to="0.3.0")
    harness.approved(**harness.upgrade)
    harness.until(lambda run: run.progress("restore-meaning-0.2.1").status != "pending" or run.is_final)
    tenancy.admin.request("DELETE", f"/apis/{GROUP}/v1beta2/tenants/t002")

    run = harness.finish()

    assert (run.state, run.attention.code) == ("needs_attention", "MeaningChanged")
    assert run.attention.message.endswith("Tenant t001 differs in namespaceOptions.quota; Tenant t002 is gone.")
    assert harness.command("abort").status == 202
    assert harness.finish().state == "rolled_back"
    assert (tenancy.replicas(), tenancy.history()[-1]) == ((1, 1), ("0.2.1", "deployed"))


def test_a_cordoned_tenant_is_never_active_and_a_release_left_pending_is_recovered(installed, tenancy):
    harness = installed()
    tenancy.revise(2, config={}, info={"status": "pending-upgrade", "last_deployed": harness.clock.now().isoformat()})
    assert [finding.check for finding in harness.plan(**harness.upgrade).obstacles()] == ["release-not-deployed"]
    harness.clock.sleep(16 * 60)
    harness.approved(**harness.upgrade)

    harness.until(lambda run: run.progress("upgrade-chart-0.2.1").writes == 2)
    tenancy.stand_in.settle()
    assert [name for name, found in tenancy.tenants().items() if found["spec"].get("cordoned")] == ["t000", "t002"]
    assert not harness.run.progress("restore-meaning-0.2.1").touched
    harness.finish()

    assert_upgraded(harness, tenancy)
    assert "Mark revision 2, which was left pending-upgrade, as failed" in changes(harness)
    assert [status for _, status in tenancy.history()] == ["superseded", "failed", "deployed"]
    assert tenancy.crd(CONFIGURATIONS)["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"]
