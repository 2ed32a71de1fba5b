"""Worlds with few fields, or with wrong ones, get the right answer or a named cause. Never a traceback."""

import copy
import json

import pytest

from aks_cutover.simulator.world_file import parse_world
from shared.models.failure import BadInput
from tests.support.edits import add, edited, node_nsg, pods, routes, rule, without
from tests.support.harness import found
from tests.support.worlds import CLUSTER, VNET


def minimal(*manifests):
    pool = {"name": "system", "count": 1, "vnetSubnetID": f"{VNET}/subnets/nodes"}
    cluster = {
        "id": CLUSTER,
        "location": "westeurope",
        "identity": {"type": "SystemAssigned"},
        "properties": {"agentPoolProfiles": [pool]},
    }
    subnets = [{"name": "nodes", "properties": {"addressPrefix": "10.0.0.0/24"}}]
    vnet = {"id": VNET, "properties": {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": subnets}}
    return parse_world({"version": 1, "arm": [cluster, vnet], "kubernetes": {CLUSTER: list(manifests)}})


def test_a_cluster_and_its_vnet_are_enough(harness):
    plan = harness(minimal()).plan(managed_by="none")

    assert (plan.verdict, plan.findings, plan.parameters["subnet_cidr"]) == ("ready", [], "10.0.1.0/28")


def test_manifests_need_no_namespace_and_no_status(harness):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db", "labels": {"app": "db"}}}
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "db"}, "spec": spec}

    plan = harness(minimal(pod, budget)).plan(managed_by="none")

    assert found(plan) == {"pdb-blocks-drain": "blocker", "standalone-pods": "warning"}


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def with_value(document, path, value):
    document = parent = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return document


def a_bit_of_everything():
    egress = [{"to": [{"ipBlock": {"cidr": "192.0.2.9/32"}}], "ports": [{"port": 443}]}]
    shop = edited(
        lambda shop: shop.objects.clear(),
        without("/roleAssignments/"),
        node_nsg(rule(100, "Deny", port="22")),
        routes(("10.20.0.0/19", "VnetLocal")),
        pods(1),
        add("node", "a"),
        add("stuck_budget"),
        add("webhook"),
        add("manifest", "v1", "Endpoints", "default/kubernetes", subsets=[{"addresses": [{"ip": "192.0.2.9"}]}]),
        add("manifest", "networking.k8s.io/v1", "NetworkPolicy", "shop/out", spec={"egress": egress}),
    )
    # With a blocker on each side, no single wrong value may make it ready.
    shop.pools[:] = [shop.pools[0] | {"type": "AvailabilitySet"}]
    return shop.document


@pytest.mark.parametrize("wrong", [None, pytest.param("x", marks=pytest.mark.thorough)])
def test_no_wrong_value_anywhere_ends_in_a_traceback(request, harness, wrong):
    document = a_bit_of_everything()
    verdicts, tracebacks, stride = [], [], 1 if request.config.getoption("thorough") else 3
    for path in [*places(document)][::stride]:
        try:
            world = parse_world(with_value(document, path, wrong))
        except ValueError:
            continue
        try:
            verdicts.append(harness(world).plan(managed_by="none").verdict)
        except BadInput:
            continue
        except Exception as error:
            tracebacks.append(f"{path}: {error!r}")

    assert tracebacks == []
    assert len(verdicts) * stride > 100
    assert "ready" not in verdicts


def test_every_recorded_cluster_gets_a_verdict(harness, recorded):
    bodies = [json.loads(path.read_text()) for path in sorted(recorded.glob("mc_*.json"))]
    assert bodies

    for body in bodies:
        plan = harness(parse_world({"version": 1, "arm": [body]})).plan(cluster=body["id"], managed_by="none")
        assert plan.findings, body["id"]
        assert not any("UnexpectedBody" in finding.message for finding in plan.findings), plan.findings
