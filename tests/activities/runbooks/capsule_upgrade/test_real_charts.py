"""Capsule's own charts, where CUTOVER_CAPSULE_CHARTS names a folder of capsule-VERSION.tgz."""

import json
import os
from contextlib import closing
from pathlib import Path

import pytest

from activities.runbooks.capsule_upgrade.hops import NEWEST, chart_of
from aks_cutover.simulator.control_plane.capsule.controller import StandInCapsule
from aks_cutover.simulator.control_plane.capsule.world import CRDS, WEBHOOKS
from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.wire import at
from tests.support.programs import cutover
from tests.support.tenancies import BY_CERT_MANAGER, NAMESPACE, SECRET, Tenancy, assert_varied, tenant, varied

FOLDER = os.environ.get("CUTOVER_CAPSULE_CHARTS", "")
pytestmark = pytest.mark.skipif(not FOLDER, reason="CUTOVER_CAPSULE_CHARTS names no folder of Capsule's charts")
# Before 0.13 Capsule's own certificate is only for capsule-webhook-service.
COMMON = {"fullnameOverride": "capsule", "podAnnotations": {"licence": SECRET}}


class RealCharts:
    def __init__(self, folder):
        self.folder = folder

    def path(self, version):
        return self.folder / f"capsule-{chart_of(version) or '0.0.19'}.tgz"


@pytest.fixture
def charts():
    return RealCharts(Path(FOLDER).resolve())


@pytest.fixture
def tenancy(tmp_path):
    """A control plane each, since these charts leave roles and hooks behind."""
    with ControlPlane(tmp_path / "plane") as plane, closing(StandInCapsule(plane)) as stand_in:
        yield Tenancy(plane, stand_in)


def upgrade(harness, tenancy):
    plan = harness.open(**harness.upgrade).plan
    assert plan.verdict == "ready", plan.obstacles()
    run = harness.finish()
    assert run.state == "succeeded", run.reason
    assert SECRET not in run.model_dump_json()
    assert tenancy.history()[-1] == (harness.upgrade["to_version"], "deployed")
    return plan


def webhook(tenancy, name):
    [wanted] = [hook for item in tenancy.admin.items(WEBHOOKS[1]) for hook in item["webhooks"] if hook["name"] == name]
    return wanted


def controller(tenancy):
    [deployment] = tenancy.admin.items(f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments")
    return deployment["spec"]["template"]


def test_from_0_1_3_to_the_newest(installed, tenancy):
    manager = {"options": {"forceTenantPrefix": True}, "image": {"repository": "mirror.example/platform/capsule"}}
    values = COMMON | {"manager": manager, "webhooks": {"pods": {"failurePolicy": "Ignore"}}}
    harness = installed("0.1.3", list(varied(8)), values | {"validatingWebhooksTimeoutSeconds": 7}, NEWEST)
    [before] = tenancy.join("t000-web", "t000", "v1beta1")
    tenancy.join("t001-web", "t001", "v1beta1")

    plan = upgrade(harness, tenancy)

    assert_varied(tenancy.tenants(), 8)
    assert tenancy.members() == {"t000": ["t000-web"], "t001": ["t001-web"]}
    assert tenancy.references("t000-web") == [before | {"apiVersion": "capsule.clastix.io/v1beta2"}]
    pod = controller(tenancy)
    assert pod["spec"]["containers"][0]["image"] == f"mirror.example/platform/capsule:v{NEWEST}"
    assert (pod["metadata"]["annotations"]["licence"], pod["spec"]["serviceAccountName"]) == (SECRET, "capsule")
    settings = tenancy.configuration()["spec"]
    assert (settings["forceTenantPrefix"], settings["enableTLSReconciler"]) == (True, True)
    assert {user["name"] for user in settings["users"]} == {"capsule.clastix.io"}
    pods = webhook(tenancy, "pods.validating.projectcapsule.dev")
    assert (pods["failurePolicy"], pods["timeoutSeconds"]) == ("Ignore", 7)
    assert webhook(tenancy, "nodes.validating.projectcapsule.dev")["failurePolicy"] == "Fail"
    assert len(tenancy.admin.items(CRDS)) == 12
    assert "mirror.example" not in plan.model_dump_json()
    assert any("docker.io/clastix/kubectl:" in note for note in plan.notes)


@pytest.mark.parametrize("values", [COMMON, BY_CERT_MANAGER], ids=["its own certificate", "cert-manager"])
def test_from_0_7_to_the_newest(installed, tenancy, values):
    options = {"manager": {"options": {"capsuleUserGroups": ["developers"]}}}
    spec = {"cordoned": True, "containerRegistries": {"allowed": ["registry.example"]}}
    harness = installed("0.7.0", [tenant("oil", spec, api="v1beta2")], values | options, NEWEST)
    tenancy.join("oil-web", "oil", "v1beta2")
    before = tenancy.tenants()["oil"]

    plan = upgrade(harness, tenancy)

    after = tenancy.tenants()["oil"]
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert tenancy.members() == {"oil": ["oil-web"]}
    assert "apply_crds" not in {step.kind for step in plan.steps}
    settings = tenancy.configuration()["spec"]
    assert {user["name"] for user in settings["users"]} == {"developers"}
    assert settings["enableTLSReconciler"] == (values is COMMON)
    assert tenancy.values()["certManager"]["generateCertificates"] == (values is BY_CERT_MANAGER)
    assert at(tenancy.crd(), "spec", "conversion", "webhook", "clientConfig", "service", "port") == 9443


def test_from_before_0_1_0_with_a_user_group(installed, tenancy):
    values = COMMON | {"manager": {"options": {"capsuleUserGroup": "developers"}}}
    harness = installed("0.0.5", [tenant("oil", api="v1alpha1")], values, "0.2.2")
    tenancy.join("oil-web", "oil", "v1alpha1")

    upgrade(harness, tenancy)

    assert tenancy.configuration()["spec"]["userGroups"] == ["developers"]
    assert tenancy.members() == {"oil": ["oil-web"]}


@pytest.mark.parametrize(("start", "target"), [("0.3.2", "0.3.3"), ("0.10.0", "0.10.9"), ("0.13.0", "0.13.11")])
def test_a_patch_upgrade(installed, tenancy, start, target):
    values = COMMON | {
        "certManager": {"generateCertificates": False},
        "tls": {"enableController": True, "create": True},
    }
    harness = installed(start, [tenant("oil", api="v1beta2")], values, target)

    upgrade(harness, tenancy)

    assert [version for version, _ in tenancy.history()] == [start, target]


def test_tenant_resources_keep_capsules_rights_with_null_and_not_with_an_empty_name(installed, tenancy, charts):
    def account(name):
        return COMMON | {"manager": {"options": {"impersonation": {"tenantDefaultServiceAccount": name}}}}

    harness = installed("0.12.4", [tenant("oil", api="v1beta2")], account(""), NEWEST)
    assert "does not match" in harness.plan(**harness.upgrade).obstacles()[0].message
    tenancy.helm("upgrade", charts.path("0.12.4"), "--server-side=false", "--values=-", values=account(None))
    tenancy.stand_in.settle()

    upgrade(harness, tenancy)

    assert not at(tenancy.configuration(), "spec", "impersonation", "tenantDefaultServiceAccount")


def test_a_snapshot_of_0_13_with_another_name_is_rehearsed(installed, tenancy, charts, tmp_path):
    harness = installed("0.13.11", [tenant("oil", api="v1beta2")], BY_CERT_MANAGER | {"nameOverride": "flats"})
    tenancy.join("oil-web", "oil", "v1beta2")
    world = tmp_path / "world.json"
    world.write_text(json.dumps(harness.snapshot(lambda warning: None)))
    request = ["--world", world, "--set", f"to_version={NEWEST}", "--set", f"chart={charts.folder}"]

    ended = cutover("rehearse", "capsule-upgrade", "shop-prod", *request, CUTOVER_CHART_SOURCES=str(charts.folder))

    assert ended.returncode == 0, ended.stdout[-4000:]
