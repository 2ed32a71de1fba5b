"""`demo`, `runbooks`, `plan` and `rehearse`, through the installed command."""

import json

import pytest

from tests.support.programs import cutover, free_port
from tests.support.worlds import CLUSTER


def test_the_demo_shows_the_plan_the_approval_each_step_and_the_result():
    result = cutover("demo", PATH="")

    landmarks = [
        "Simulated",
        "Verdict: ready",
        "POINT OF NO RETURN",
        "Approved by",
        "Create subnet",
        "The window was open",
    ]
    landmarks += [
        "Convert the cluster",
        "Stop the cluster",
        "Settled",
        "Start the cluster",
        "Verified",
        "State: succeeded",
    ]
    rest = result.stdout
    for landmark in landmarks:
        assert landmark in rest
        rest = rest[rest.index(landmark) :]
    assert (result.returncode, result.stderr) == (0, "")


def test_runbooks_describes_every_parameter_and_check():
    listed = json.loads(cutover("runbooks", "--json").stdout)["runbooks"]

    assert listed[0]["name"] == "vnet-integration"
    assert all(item["description"] for runbook in listed for item in runbook["parameters"])
    assert all(check["summary"] for runbook in listed for check in runbook["checks"])
    assert "settle_minutes=15" in cutover("runbooks").stdout


@pytest.mark.parametrize(
    ("edit", "verdict", "status"),
    [
        (lambda shop: None, "ready", 0),
        (lambda shop: shop.converted(), "done", 0),
        (lambda shop: shop.webhook(), "blocked", 3),
        (lambda shop: shop.arm.remove(shop.vnet), "unknown", 4),
    ],
)
def test_a_plans_verdict_is_its_exit_status(shop, tmp_path, edit, verdict, status):
    edit(shop)

    result = cutover("plan", "vnet-integration", CLUSTER.lower(), "--world", shop.save(tmp_path), "--json")

    plan = json.loads(result.stdout)
    assert (result.returncode, plan["verdict"], plan["simulated"]) == (status, verdict, True)


def test_names_are_printed_as_text(shop, tmp_path):
    shop.pod("shop/[red]x\x1b[2J", owner=None)

    printed = cutover("plan", "vnet-integration", "shop-prod", "--world", shop.save(tmp_path)).stdout

    assert "[red]x\ufffd[2J" in printed


@pytest.mark.parametrize(
    ("fault", "state", "status", "accepted"),
    [
        pytest.param("throttle", "succeeded", 0, (2, 1, 1), marks=pytest.mark.thorough),
        ("lost-response", "succeeded", 0, (2, 1, 1)),
        pytest.param("slow-grant", "succeeded", 0, (2, 1, 1), marks=pytest.mark.thorough),
        ("start-no-capacity", "succeeded", 0, (2, 1, 3)),
        ("convert-fails", "needs_attention", 1, (2, 0, 0)),
        ("kubernetes-unreachable", "blocked", 4, (0, 0, 0)),
    ],
)
def test_rehearsing_a_bad_night(fault, state, status, accepted):
    result = cutover("rehearse", "vnet-integration", "shop-prod", "--world", "demo", "--fault", fault, "--json")

    rehearsal = json.loads(result.stdout)
    calls = [(call["method"], call["path"]) for call in rehearsal["calls"] if call["status"] < 300]
    counts = tuple(map(calls.count, [("PUT", CLUSTER), ("POST", f"{CLUSTER}/stop"), ("POST", f"{CLUSTER}/start")]))
    assert (result.returncode, rehearsal["simulated"], rehearsal["run"]["state"], counts) == (
        status,
        True,
        state,
        accepted,
    )


def test_all_the_faults_that_can_be_survived_at_once_and_the_world_that_is_left_is_a_world(tmp_path):
    faults = [
        part for name in ("throttle", "lost-response", "slow-grant", "start-no-capacity") for part in ("--fault", name)
    ]
    result = cutover("rehearse", "vnet-integration", "shop-prod", "--world", "demo", *faults, "--json")
    rehearsal = json.loads(result.stdout)
    (tmp_path / "after.json").write_text(json.dumps(rehearsal["world"]))

    again = json.loads(
        cutover("plan", "vnet-integration", "shop-prod", "--world", tmp_path / "after.json", "--json").stdout
    )

    assert (rehearsal["run"]["state"], again["verdict"]) == ("succeeded", "done")
    assert sum(call.get("lost", False) for call in rehearsal["calls"]) == 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plan", "vnet", "shop-prod"], "no runbook 'vnet'"),
        (["plan", "vnet-integration", "/subscriptions/1"], "not a resource id"),
        (["plan", "vnet-integration", "shop-prod", "--set", "subnet_cidr=10.0.0.0/33"], "subnet_cidr"),
        (["plan", "vnet-integration", "shop-prod", "--set", "subnet"], "NAME=VALUE"),
        (["plan", "vnet-integration", "shop-prod", "--window", "soon"], "not a window"),
        (["rehearse", "vnet-integration", "shop-prod", "--set", "colour=red"], "unknown parameter 'colour'"),
        (["rehearse", "vnet-integration", "shop-test"], "no cluster 'shop-test'"),
        (["rehearse", "vnet-integration", "shop-prod", "--fault", "flood"], "flood"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, cause):
    result = cutover(*arguments, "--world", "demo", "--json")

    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_client_without_a_server_says_so():
    result = cutover("list", "--url", f"http://127.0.0.1:{free_port()}")

    assert (result.returncode, "aks-cutover serve" in result.stderr) == (4, True)
