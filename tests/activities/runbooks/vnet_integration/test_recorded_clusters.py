"""Real clusters, as Azure described them."""

import json
import re

import pytest

from aks_cutover.simulator.faults import GUESSES
from aks_cutover.simulator.node_images import LATEST_IMAGE
from aks_cutover.simulator.world_file import parse_world
from shared.arm import node_images
from shared.arm.cluster import Pool
from tests.support.fleets import QUICK
from tests.support.harness import Harness, found
from tests.support.scenarios import RESUME
from tests.support.worlds import differences

OWN_VNET = ["mc_agic_byo_vnet", "mc_pod_subnet_byo_vnet", "mc_user_assigned_byo_vnet_proxy", "mc_virtual_node_byo_vnet"]
ALSO_FOUND = {
    "mc_authorized_ranges": "cluster-not-ready",
    "mc_availability_set_basic_lb": "cannot-stop",
    "mc_dualstack": "dual-stack",
    "mc_node_auto_provisioning": "cannot-stop",
    "mc_service_principal": "service-principal",
    "mc_state_canceled": "cluster-not-ready",
    "mc_state_updating": "cluster-not-ready",
    "mc_virtual_machines_pool": "cannot-stop",
}


def on_a_current_image(path):
    """The recordings are years older than the tests' clock, by which their images are gone."""
    body = json.loads(path.read_text())
    for pool in body["properties"].get("agentPoolProfiles", []):
        pool["nodeImageVersion"] = LATEST_IMAGE
    return body


def named_by(cluster):
    return set(re.findall(r'"(/subscriptions/[^"]+)"', json.dumps(cluster))) - {cluster["id"]}


def stand_ins(cluster):
    """All that it names but its network."""
    return [{"id": found} for found in named_by(cluster) if "/virtualnetworks/" not in found.lower()]


def test_the_recorded_images_are_known(recorded):
    bodies = [json.loads(path.read_text()) for path in recorded.glob("mc_*.json")]
    pools = [Pool.of(pool) for body in bodies for pool in body["properties"].get("agentPoolProfiles", [])]

    unknown = {pool.node_image_version for pool in pools if not node_images.running(pool, "")}

    assert unknown <= {""}


def test_every_recorded_cluster_gets_a_reasoned_verdict(recorded):
    verdicts = {}
    for path in sorted(recorded.glob("mc_*.json")):
        body = on_a_current_image(path)
        with Harness(parse_world({"version": 1, "arm": [body, *stand_ins(body)]})) as harness:
            plan = harness.plan(cluster=body["id"], managed_by="none")
        verdicts[path.stem] = plan.verdict
        reason = {"done": "restart-unproven", "blocked": "managed-vnet", "unknown": "no-free-subnet"}[plan.verdict]
        assert {reason, ALSO_FOUND.get(path.stem, reason)} <= found(plan).keys(), path.stem
        assert all(finding.object and finding.message and finding.fix for finding in plan.findings)
        assert "UnexpectedBody" not in str(plan.findings), path.stem

    assert len(verdicts) == 38
    assert [name for name, verdict in verdicts.items() if verdict == "unknown"] == OWN_VNET, "their VNets are missing"
    assert sum(verdict == "done" for verdict in verdicts.values()) == 4


def surroundings(cluster):
    """A resource for each id that the cluster's body holds."""
    referred = named_by(cluster)
    subnets = sorted(resource for resource in referred if "/subnets/" in resource)
    vnet = {
        "id": subnets[0].rsplit("/", 2)[0],
        "properties": {
            "addressSpace": {"addressPrefixes": ["10.42.0.0/16"]},
            "subnets": [
                {"id": found, "properties": {"addressPrefix": f"10.42.{16 * n}.0/20"}}
                for n, found in enumerate(subnets)
            ],
        },
    }
    assigned = cluster["identity"].get("userAssignedIdentities", {})
    return [vnet, *({"id": found, "properties": assigned.get(found, {})} for found in referred - set(subnets))]


@pytest.mark.parametrize(
    "guess", [guess for guess in GUESSES if not guess.startswith(("move-", "slow-addon", "pools-", "overlay-"))]
)
def test_the_recorded_clusters_migrate_under_the_other_answer_to_each_guess(request, harness, recorded, guess):
    # Without --thorough the clusters take turns.
    turn = GUESSES.index(guess) % len(OWN_VNET)
    for name in OWN_VNET if request.config.getoption("thorough") else [[*OWN_VNET][turn]]:
        body = on_a_current_image(recorded / f"{name}.json")
        world = {"version": 1, "arm": [body, *surroundings(body)], "simulation": {"seconds": QUICK}}
        begun = harness(parse_world(world), faults=guess, grant_settle_minutes=1)

        run = begun.migrate(cluster=body["id"], managed_by="none", settle_minutes=1)
        if guess == "failed-conversion-reverts":
            run = begun.then(RESUME)

        assert (run.state, begun.count("stop"), begun.count("start ended")) == ("succeeded", 1, 1), (name, run.reason)
        assert sizes(begun.world.get(body["id"])) == sizes(body)


def sizes(cluster):
    return [pool["count"] for pool in cluster["properties"]["agentPoolProfiles"]]


@pytest.mark.parametrize("name", OWN_VNET)
def test_a_recorded_cluster_migrates_and_differs_only_in_the_intended_fields(harness, recorded, name):
    body = on_a_current_image(recorded / f"{name}.json")
    harness = harness(parse_world({"version": 1, "arm": [body, *surroundings(body)]}))

    assert harness.migrate(cluster=body["id"], managed_by="none").state == "succeeded"

    after = harness.world.get(body["id"])
    changed = {path for path in differences(body, after) if not path.startswith("/identity/")}
    assert changed == {"/eTag", "/properties/apiServerAccessProfile"}
    assert after["properties"]["apiServerAccessProfile"].keys() == {"enableVnetIntegration", "subnetId"}
    assert after["identity"]["type"] == "UserAssigned"
    assert (after["identity"] == body["identity"]) == (body["identity"]["type"] == "UserAssigned")


def test_an_update_loses_nothing_of_any_recorded_cluster(recorded):
    from azure.mgmt.containerservice.models import ManagedCluster

    for path in sorted(recorded.glob("mc_*.json")):
        body = json.loads(path.read_text())
        for part in (body["properties"], *body["properties"].get("agentPoolProfiles", [])):
            part["provisioningState"] = "Succeeded"
        with Harness(parse_world({"version": 1, "arm": [body, *stand_ins(body)]})) as harness:
            arm, parts = harness.services.arm, body["id"].split("/")
            update = arm.containers(parts[2]).managed_clusters.begin_create_or_update
            arm.begin(update, parts[4], parts[8], ManagedCluster(arm.get(body["id"])))
            harness.clock.sleep(600)
            assert differences(body, arm.get(body["id"])) == ["/eTag"], path.stem
