import json
from pathlib import Path

import aks_cutover
from aks_cutover.simulator.world_file import parse_world
from shared.files import read_document
from tests.support.harness import found
from tests.support.public_ip_world import KEEP, PublicIpWorld
from tests.support.worlds import SUBSCRIPTION, VNET


def test_a_caller_who_could_not_undo_its_preparation_is_warned(harness, shop):
    actions = ["*/read", "*/write", "*/action"]
    shop.simulation["rights"] = [{"scope": SUBSCRIPTION, "actions": actions, "dataActions": ["*"]}]

    plan = harness(shop).plan()

    lacking = {finding.message.split("/")[-2] for finding in plan.findings if finding.check == "missing-permission"}
    assert (plan.verdict, lacking) == ("ready", {"subnets", "userAssignedIdentities", "roleAssignments"})


def test_nothing_is_asked_for_an_abort_where_the_owner_makes_the_preparation(harness, shop):
    actions = ["*/read", "*/write", "*/action"]
    shop.simulation["rights"] = [{"scope": SUBSCRIPTION, "actions": actions, "dataActions": ["*"]}]

    assert "missing-permission" not in found(harness(shop).plan(managed_by="terraform"))


def test_a_caller_who_could_not_lift_its_own_lock_is_warned(harness):
    world = read_document(Path(aks_cutover.__file__).with_name("demo-world.yaml"))
    rights = {"scope": "/", "actions": ["*"], "notActions": ["*/locks/delete"], "dataActions": ["*"]}
    world.setdefault("simulation", {})["rights"] = [rights]

    plan = harness(parse_world(world)).plan("protect-public-ip", service="shop/web", target_resource_group="keep")

    [finding] = [finding for finding in plan.findings if finding.check == "missing-permission"]
    # The group is not there yet, and Azure cannot be asked about it.
    assert (finding.severity, finding.fix) == ("warning", f"Grant a role with that action on {SUBSCRIPTION}.")


def test_the_runs_own_lock_is_not_held_up_by_another(harness):
    world = PublicIpWorld().kept_outside()
    world.lock(KEEP)
    world.ip["tags"].clear()

    plan = harness(world).plan("protect-public-ip", service="shop/web", lock=True)

    assert ("lock" in [step.id for step in plan.steps], "resource-lock" in found(plan)) == (True, False)


def test_a_group_that_is_called_locks_is_not_taken_for_a_lock(harness, shop):
    shop.lock(VNET, "ReadOnly")
    world = json.loads(json.dumps(shop.document).replace("/shop-network", "/locks"))

    assert found(harness(parse_world(world)).plan())["resource-lock"] == "blocker"
