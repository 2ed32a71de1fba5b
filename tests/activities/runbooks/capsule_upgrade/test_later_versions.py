"""From 0.4 on, with the test chart in each of the layouts that Capsule's has had."""

import pytest

from activities.runbooks.capsule_upgrade.values import carry
from aks_cutover.simulator.control_plane.capsule.world import WEBHOOKS
from aks_cutover.simulator.wire import at
from tests.support.harness import found
from tests.support.tenancies import (
    BY_CERT_MANAGER,
    NAMESPACE,
    RELEASE,
    SECRET,
    SECRETS,
    VALUES,
    changes,
    is_helms,
    refuse,
    tenant,
)

OIL = tenant("oil", {"cordoned": True, "permissions": {"matchOwners": []}}, api="v1beta2")


def succeeds(harness):
    run = harness.migrate(**harness.upgrade)
    assert run.state == "succeeded", (run.reason, run.plan.obstacles())
    assert SECRET not in run.model_dump_json()
    return run


def webhooks(tenancy):
    return {hook["name"]: hook for item in tenancy.admin.items(WEBHOOKS[1]) for hook in item["webhooks"]}


def test_0_7_applies_its_own_crds_and_gets_the_values_under_their_new_names(installed, tenancy):
    image = {"registry": f"{SECRET}.example"}
    harness = installed(
        "0.6.2", [OIL], {"webhooks": {"pods": {"failurePolicy": "Ignore"}}, "manager": {"image": image}}
    )

    harness.upgrade["to_version"] = "0.7.4"
    plan = succeeds(harness).plan

    assert [call.path for call in harness.writes if "customresourcedefinitions" in call.path] == []
    assert webhooks(tenancy)["pods.projectcapsule.dev"]["failurePolicy"] == "Ignore"
    assert tenancy.values()["manager"]["options"] == {"capsuleUserGroups": ["capsule.clastix.io"]}
    assert "webhooks.pods becomes webhooks.hooks.pods" in plan.step("upgrade-chart-0.7.4").summary
    [images] = [note for note in plan.notes if "pull" in note]
    assert "<manager.image.registry>/projectcapsule/capsule:v0.7.4" in images
    assert "docker.io/clastix/kubectl:v1" in images


@pytest.mark.parametrize(
    "tls", [{}, pytest.param(BY_CERT_MANAGER, marks=pytest.mark.thorough)], ids=["its own certificate", "cert-manager"]
)
def test_0_13_and_0_14_keep_the_tls_arrangement_and_get_their_own_webhooks(installed, tenancy, tls):
    harness = installed("0.12.4", [OIL], VALUES | tls, to="0.14.0")

    run = succeeds(harness)

    settings = tenancy.configuration()["spec"]
    assert (settings["enableTLSReconciler"], tenancy.values()["certManager"]) == (
        not tls,
        {"generateCertificates": bool(tls)},
    )
    assert settings["admission"]["validating"]["labels"] == {"version": "0.14.0"}
    assert at(tenancy.crd(), "spec", "conversion", "webhook", "clientConfig", "service", "port") == 9443
    assert tenancy.tenants()["oil"]["spec"]["permissions"]["allowOwnerPromotion"]
    assert any("Nothing enforces" in note for note in run.plan.notes)


@pytest.mark.thorough
def test_a_patch_upgrade(installed, tenancy):
    harness = installed("0.7.0", [OIL], to="0.7.4")

    succeeds(harness)

    assert (tenancy.history(), tenancy.values()) == ([("0.7.0", "superseded"), ("0.7.4", "deployed")], VALUES)


@pytest.mark.thorough
def test_every_hop_with_a_wait_for_the_next_window_half_way(installed, tenancy):
    harness = installed(tenants=1, to="0.14.0")
    tenancy.join("t000-web", "t000", "v1beta1")
    harness.approved(**harness.upgrade, window="Mon 12:00-15:00 UTC")
    harness.until(lambda run: run.progress("verify-tenants-0.7.4").status == "done")
    harness.clock.sleep(4 * 3600)
    harness.until_state("awaiting_window")
    harness.clock.sleep(6 * 24 * 3600)

    run = harness.finish()

    assert run.state == "succeeded", run.reason
    assert (len(tenancy.history()), tenancy.members()) == (14, {"t000": ["t000-web"]})
    assert tenancy.configuration()["spec"]["users"] == [{"kind": "Group", "name": "developers"}]


@pytest.mark.thorough
@pytest.mark.parametrize("succeeds", [False, True], ids=["fails", "does nothing"])
def test_a_crd_job_that_applies_nothing_parks_the_run_with_the_controller_up(installed, tenancy, monkeypatch, succeeds):
    harness = installed("0.12.4", [OIL], to="0.13.11")
    with monkeypatch.context() as patch:
        patch.setattr(tenancy.plane.kubelet, "run_job", lambda pod: succeeds)
        run = harness.migrate(**harness.upgrade)

    assert (run.attention.code, tenancy.replicas()) == ("TimedOut" if succeeds else "HelmFailed", (1, 1))
    assert ("has not applied its CRDs rulestatuses" in run.attention.message) == succeeds
    assert any(change.startswith("Scale tenancy-controller back") for change in changes(harness)) != succeeds


@pytest.mark.thorough
@pytest.mark.parametrize("by_hand", [False, True], ids=["resumed", "Helm run by hand"])
def test_the_old_ca_goes_after_a_park_has_started_the_old_controller(installed, tenancy, charts, monkeypatch, by_hand):
    harness = installed("0.12.4", [OIL], to="0.13.11")
    with monkeypatch.context() as patch:
        patch.setattr(tenancy.plane.kubelet, "run_job", lambda pod: False)
        harness.migrate(**harness.upgrade)
    tenancy.stand_in.settle()
    assert {"ca.crt", "ca.key"} & tenancy.get(f"{SECRETS}/{RELEASE}-tls")["data"].keys() == {"ca.crt"}
    if by_hand:
        values = carry(VALUES, "0.12.4", "0.13.11").values
        tenancy.helm("upgrade", charts.path("0.13.11"), "--server-side=false", "--values=-", values=values)

    harness.command("resume")

    assert harness.finish().state == "succeeded", (harness.run.reason, changes(harness))


@pytest.mark.thorough
def test_if_the_old_ca_cannot_be_taken_out_the_hop_is_rolled_back(installed, tenancy):
    harness = installed("0.12.4", [OIL], to="0.13.11")
    refuse(harness, lambda request: not is_helms(request) and request.path.endswith(f"{RELEASE}-tls"), status=422)

    assert (harness.migrate(**harness.upgrade).state, tenancy.replicas()) == ("rolled_back", (1, 1))


def test_a_webhook_that_ignores_the_releases_name(installed):
    harness = installed("0.5.0", [], BY_CERT_MANAGER | {"fullnameOverride": "flats"})

    findings = [found(harness.plan(**harness.upgrade | {"to_version": target})) for target in ("0.6.2", "0.7.4")]

    assert [listed["webhook-without-service"] for listed in findings] == ["blocker", "warning"]


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"fullnameOverride": "flats"}, "handshake failure"),
        ({"tls": {"enableController": False}}, "has no CA bundle yet"),
        ({"nameOverride": "flats"}, None),
    ],
)
def test_the_stand_in_has_a_certificate_only_where_capsule_would(installed, tenancy, values, fault):
    harness = installed("0.7.0", [OIL], values, to="0.7.4")
    # The controller sends conversions to this name, whatever the release's Service is called.
    service = {"metadata": {"name": "capsule-webhook-service"}, "spec": {"ports": [{"port": 443}]}}
    tenancy.admin.request("POST", f"/api/v1/namespaces/{NAMESPACE}/services", service, ignore=(409,))

    said = [finding.message for finding in harness.plan(**harness.upgrade).obstacles()]

    assert [fault in message for message in said] == ([True] if fault else []), said
