import json

import pytest

from aks_cutover.simulator.wire import arm_error
from aks_cutover.simulator.world_file import parse_world
from shared.models.failure import CutoverError
from tests.activities.kit.checks.cases import access, cluster, network, reimage, workloads
from tests.support.edits import NODE_NSG, edited, node_nsg, properties
from tests.support.harness import found
from tests.support.worlds import CLUSTER, NETWORK, OLD_PRINCIPAL

SECRET = "hunter2"


def copied(app, warnings=None):
    return parse_world(app.snapshot(([] if warnings is None else warnings).append))


def is_about_the_cluster(case):
    """A snapshot holds neither the caller's rights, nor earlier runs, nor an identity that nothing refers to."""
    own = "rights" in edited(*case.edits).simulation or case.options.keys() & {"migrated", "identity_id"}
    return case.severity in {"blocker", "warning"} and not own


HAZARDS = [
    case
    for module in (cluster, network, access, reimage, workloads)
    for case in filter(is_about_the_cluster, module.table.cases)
]


@pytest.mark.parametrize(
    "case", [*HAZARDS[::2], *(pytest.param(case, marks=pytest.mark.thorough) for case in HAZARDS[1::2])], ids=str
)
def test_a_snapshot_plans_as_its_original_does(harness, case):
    original = harness(edited(*case.edits))
    expected = original.plan(**case.options)

    # A ReadOnly lock on the cluster also refuses its kubeconfig.
    reachable = found(expected).get("nodes-not-ready") != "unknown"
    world = original.snapshot(kubernetes=reachable)
    plan = harness(parse_world(world)).plan(**case.options)

    assert (plan.findings, plan.hash) == (expected.findings, expected.hash)


def test_no_secret_reaches_the_file(shop, command, tmp_path):
    shop.cluster["tags"] |= {"db-password": SECRET, "Storage Key": SECRET, "client_secret_value": SECRET}
    shop.cluster["tags"] |= {"database": f"Server=db;Password={SECRET}", "backup": f"https://a.example/b?sig={SECRET}"}
    shop.properties |= {
        "servicePrincipalProfile": {"clientId": "msi", "secret": SECRET},
        "aadProfile": {"managed": True, "serverAppSecret": SECRET},
        "windowsProfile": {"adminPassword": SECRET},
        "linuxProfile": {"ssh": {"publicKeys": [{"keyData": SECRET}]}},
        "httpProxyConfig": {"httpsProxy": f"https://user:{SECRET}@proxy.example"},
        "addonProfiles": {"vault": {"config": {"enableSecretRotation": "true", "instrumentationKey": SECRET}}},
    }
    applied = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}}
    containers = {"containers": [{"env": [{"name": "A", "value": SECRET}], "args": [SECRET]}]}
    shop.manifest("v1", "Pod", "shop/web", applied, spec=containers, status={"message": SECRET})
    shop.manifest("apps/v1", "Deployment", "shop/web", applied, spec={"template": {"spec": containers}})
    shop.manifest("v1", "Secret", "shop/keys", stringData={"a": SECRET})
    shop.manifest("kaito.sh/v1beta1", "Workspace", "models/chat", inference={"accessToken": SECRET})
    asked = [SECRET, f"request.namespace == 'a' && object.data.token == '{SECRET}'"]
    conditions = [{"expression": expression} for expression in asked]
    shop.webhook(clientConfig={"url": f"https://gate.example/{SECRET}"}, matchConditions=conditions)
    shop.lock(CLUSTER)["properties"]["notes"] = SECRET
    target = tmp_path / "snapshot.json"

    result = command("snapshot", "shop-prod", "--world", shop.save(tmp_path), "--output", target)

    text = target.read_text()
    assert (result.returncode, result.stdout) == (0, "")
    assert [line for line in text.splitlines() if SECRET in line or "eyJ" in line or "kubeconfig" in line] == []
    assert '"enableSecretRotation": "true"' in text
    assert '"team": "checkout"' in text


@pytest.mark.parametrize(("fault", "state"), [("start-no-capacity", "succeeded"), ("convert-fails", "needs_attention")])
def test_a_snapshot_rehearses_as_its_original_does(command, tmp_path, fault, state):
    target = tmp_path / "snapshot.json"
    target.write_text(command("snapshot", "shop/shop-prod", "--world", "demo").stdout)

    def outcome(world):
        result = command("rehearse", "vnet-integration", "shop-prod", "--world", world, "--fault", fault, "--json")
        run = json.loads(result.stdout)["run"]
        return run["state"], run["plan"]["findings"], [(step["id"], step["status"]) for step in run["steps"]]

    expected = outcome("demo")
    assert outcome(target) == expected
    assert (expected[0], [finding["check"] for finding in expected[1]]) == (state, ["standalone-pods"])


def test_an_unreachable_api_server_gives_no_world_that_would_pass(harness):
    app = harness(faults="kubernetes-unreachable")

    with pytest.raises(CutoverError, match="--no-kubernetes"):
        copied(app)
    assert "kubernetes" not in app.snapshot(pytest.fail, kubernetes=False)


def test_a_stopped_cluster_is_written_down_without_its_objects(harness):
    warnings = []

    world = copied(harness(edited(properties(powerState={"code": "Stopped"}))), warnings)

    assert found(harness(world).plan()) == {"cluster-not-ready": "blocker"}
    assert "is stopped" in warnings[0]


@pytest.mark.parametrize(
    ("forbidden", "findings"),
    [
        ("databases", {}),
        ("nodes", dict.fromkeys(["nsg-blocks-api-server", "nsg-blocks-nodes", "node-egress-blocked"], "unknown")),
    ],
)
def test_an_nsg_that_may_not_be_read_is_left_out_and_matters_only_if_it_is_needed(harness, forbidden, findings):
    shop = edited(node_nsg())
    other = shop.resource(f"{NETWORK}/networkSecurityGroups/databases")
    shop.vnet["properties"]["subnets"][1]["properties"]["networkSecurityGroup"] = {"id": other["id"]}
    app, warnings = harness(shop), []
    path = NODE_NSG.replace("/nodes", f"/{forbidden}")
    app.cloud.before = lambda request: arm_error(403, "Refused", "No.").response if request.path == path else None

    assert found(harness(copied(app, warnings)).plan()) == findings
    assert [path in warning for warning in warnings] == [True]


def test_unreadable_locks_fail_the_snapshot_and_leave_no_file(shop, command, tmp_path):
    shop.simulation["rights"] = [{"scope": "/", "actions": ["*"], "notActions": ["*/locks/read"]}]

    result = command("snapshot", "shop-prod", "--world", shop.save(tmp_path), "--output", tmp_path / "out.json")

    assert (result.returncode, (tmp_path / "out.json").exists()) == (4, False)
    assert "locks/read" in result.stderr


def test_a_snapshot_only_reads_and_never_asks_for_secrets(harness):
    app = harness()

    copied(app)

    assert app.writes == []
    assert not [call for call in app.cloud.calls if call.path.endswith(("/secrets", "/configmaps"))]


def test_a_snapshot_has_the_locks_around_a_grant_in_another_subscription(harness, shop):
    hub = "/subscriptions/00000001-0000-4000-8000-000000000000/resourceGroups/hub"
    shop.grant(OLD_PRINCIPAL, shop.resource(f"{hub}/providers/Microsoft.Network/privateDnsZones/zone")["id"])
    shop.lock(hub, "ReadOnly")

    assert found(harness(copied(harness(shop))).plan()) == {"resource-lock": "blocker"}
