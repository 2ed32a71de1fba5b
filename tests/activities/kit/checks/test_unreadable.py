"""What could not be read is unknown, never a pass."""

import pytest

from aks_cutover.simulator.api_server import status
from aks_cutover.simulator.cloud import KUBERNETES
from aks_cutover.simulator.wire import arm_error
from tests.support.edits import edited, may_not, node_nsg, private, properties, routes, without
from tests.support.harness import found

OF_NODES = {"nodes-not-ready", "nodes-outside-pools", "pinned-to-node", "taint-set-by-hand", "local-data"}
OF_PODS = {"pdb-blocks-drain", "standalone-pods", "local-data", "pinned-to-node"}
OF_WEBHOOKS = {"webhook-blocks-stop", "webhook-blocks-start", "webhook-blocks-drain", "injector-fails-open"}
IN_KUBERNETES = (
    OF_NODES | OF_PODS | OF_WEBHOOKS | {"kaito-workspaces", "network-policy-pins-api-server", "missing-permission"}
)


def refuse(app, ending, response):
    app.cloud.before = lambda request: response if request.path.lower().endswith(ending.lower()) else None


@pytest.mark.parametrize("code", [403, 500])
def test_no_read_of_azure_can_fail_and_leave_the_plan_ready(harness, code):
    features = properties(oidcIssuerProfile={"enabled": True}, autoUpgradeProfile={"upgradeChannel": "patch"})
    app = harness(edited(private, node_nsg(), routes(), features))
    assert app.plan().verdict == "ready"
    # Without the subscription's answer about rights, each resource is asked instead.
    paths = {call.path for call in app.cloud.calls if call.is_arm and not call.path.endswith("/permissions")}
    assert len(paths) > 12

    for path in sorted(paths | {"/permissions"}):
        refuse(app, path, arm_error(code, "Refused", "No.").response)
        plan = app.plan()
        assert plan.verdict == "unknown", path
        assert all("Refused" in finding.message for finding in plan.obstacles()), path


def test_a_missing_vnet_is_unknown_and_the_other_checks_still_run(harness):
    shop = edited(without("/virtualNetworks/"))
    shop.stuck_budget()

    findings = found(harness(shop).plan())

    assert {findings[check] for check in ("no-free-subnet", "vnet-encryption", "unreadable")} == {"unknown"}
    assert findings["pdb-blocks-drain"] == "blocker"


def test_an_unreachable_api_server_is_tried_once(harness):
    app = harness(faults="kubernetes-unreachable")

    plan = app.plan()

    assert (plan.verdict, found(plan)) == ("unknown", dict.fromkeys(IN_KUBERNETES, "unknown"))
    assert "CUTOVER_KUBE_PROXY" in plan.findings[0].fix
    assert sum(call.path.startswith(KUBERNETES) for call in app.cloud.calls) == 1


def test_an_api_server_that_cannot_be_read_cannot_be_waived_away(harness):
    plan = harness(faults="kubernetes-unreachable").plan(waivers=dict.fromkeys(IN_KUBERNETES, "It is private"))

    assert [finding.check for finding in plan.obstacles()] == ["missing-permission", "nodes-not-ready"]


def test_a_caller_who_may_not_fetch_a_kubeconfig_learns_which_right_is_missing(harness):
    plan = harness(edited(may_not("*/listClusterUserCredential/action"))).plan()

    assert found(plan) == dict.fromkeys(IN_KUBERNETES, "unknown")
    assert "listclusterusercredential" in plan.findings[0].message.lower()


@pytest.mark.parametrize(
    ("resource", "checks"),
    [
        ("nodes", OF_NODES),
        ("pods", OF_PODS),
        ("poddisruptionbudgets", OF_PODS),
        ("mutatingwebhookconfigurations", OF_WEBHOOKS),
        ("apiservices", OF_WEBHOOKS - {"webhook-blocks-stop"}),
        ("persistentvolumes", {"local-data"}),
        ("networkpolicies", {"network-policy-pins-api-server"}),
        ("kaito.sh", {"kaito-workspaces"}),
    ],
)
def test_a_forbidden_list_costs_only_the_checks_that_need_it(harness, resource, checks):
    app = harness()
    refuse(app, f"/{resource}", status(403, "Forbidden", f"{resource} is forbidden"))

    plan = app.plan()

    assert (plan.verdict, found(plan)) == ("unknown", dict.fromkeys(checks, "unknown"))
    assert "Kubernetes role" in plan.findings[0].fix


def test_a_list_that_breaks_off_halfway_is_unknown(shop, harness):
    for index in range(600):
        shop.pod(f"shop/web-{index}")
    app = harness()
    app.cloud.before = lambda request: status(410, "Expired", "too old") if "continue" in request.query else None

    assert found(app.plan()) == dict.fromkeys(OF_PODS, "unknown")
