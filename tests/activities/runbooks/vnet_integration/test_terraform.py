from datetime import UTC, datetime

import pytest

from activities.kit.hand_off.hcl import literal
from tests.support.harness import FRIDAY_EVENING
from tests.support.worlds import DELEGATED, IDENTITY, OLD_PRINCIPAL, VNET

WEEKLY = "Sat 01:00-03:00 UTC"


@pytest.fixture
def owned(shop):
    shop.cluster["tags"] = {"Cutover-Managed-By": "Terraform"}
    return shop


def hcl(harness):
    return " ".join(harness.plan().attachments["vnet-integration.tf"].split())


def test_the_plan_carries_the_hcl_and_says_what_terraform_would_revert(harness, owned):
    harness = harness()
    text = hcl(harness)

    assert (
        'name = "shop-vnet-apiserver" resource_group_name = "shop-network" virtual_network_name = "shop-vnet"' in text
    )
    assert 'address_prefixes = ["10.20.4.64/28"]' in text
    assert 'resource "azurerm_user_assigned_identity" "aks_shop_prod_control_plane" { name = "shop-prod-cp-mi"' in text
    assert text.count('resource "azurerm_role_assignment"') == text.count("azurerm_role_assignment.") == 4
    assert "identity_ids = [azurerm_user_assigned_identity.aks_shop_prod_control_plane.id]" in text
    assert "virtual_network_integration_enabled = true subnet_id = azurerm_subnet.aks_shop_prod_api_server.id" in text
    assert 'authorized_ip_ranges = ["198.51.100.0/24", "203.0.113.40/32"]' in text
    assert any("replace the converted cluster" in note for note in harness.plan().notes)


def test_the_hcl_creates_nothing_that_is_there(harness, owned):
    owned.lean().grant(owned.user_assigned()["properties"]["principalId"], VNET)
    owned.subnet("shop-vnet-apiserver", "10.20.9.0/28", delegations=DELEGATED)

    text = hcl(harness())

    assert text.count('resource "') == 1
    assert 'data "azurerm_user_assigned_identity"' in text


def test_text_stays_text_in_hcl():
    assert literal('${file("x")} %{if}\n') == '"$${file(\\"x\\")} %%{if}\\n"'


def test_the_run_waits_for_the_apply_and_then_restarts_and_verifies(harness, owned):
    harness = harness()
    harness.terraform_apply(harness.approved(), ["first"])

    run = harness.wait(hours=1)
    assert (harness.writes, run.alerts[-1].message) == ([], "The checks have passed. Apply the plan's HCL now.")

    harness.terraform_apply(run, ["second"])
    harness.wait(minutes=1)
    assert (harness.command("abort").status, harness.writes) == (409, [])
    assert harness.play(harness.id).state == "succeeded"
    assert [call.path.rsplit("/", 1)[1] for call in harness.writes] == ["stop", "start"]
    assert harness.times("stop")[0] > harness.times("convert ended")[0]


def test_an_apply_that_comes_before_the_window_still_gets_its_restart_in_the_window(harness, owned):
    harness = harness(start=FRIDAY_EVENING)
    harness.approved(window=WEEKLY)
    harness.terraform_apply(harness.until_state("awaiting_window"))

    assert harness.play(harness.id).state == "succeeded"
    assert harness.times("stop") == [datetime(2030, 1, 12, 1, tzinfo=UTC)]


def test_without_an_apply_the_run_goes_back_to_waiting_for_the_next_window(harness, owned):
    harness = harness(start=FRIDAY_EVENING)
    harness.terraform_apply(harness.approved(window=WEEKLY), ["first"])
    harness.until_step("await-apply")

    run = harness.wait(hours=2)

    assert (run.state, harness.writes) == ("awaiting_window", [])
    assert "Do not apply now" in run.alerts[-1].message


def test_without_an_apply_or_a_window_the_run_parks_and_can_be_aborted(harness, owned):
    harness = harness()
    harness.terraform_apply(harness.approved(), ["first"])

    assert "terraform apply" in harness.play(harness.id).attention.by_hand
    harness.command("abort")
    assert (harness.play(harness.id).state, harness.writes) == ("rolled_back", [])


def test_a_failed_apply_is_not_followed_by_a_stop(harness, owned):
    harness = harness(faults="convert-fails")

    assert (harness.migrate().attention.code, harness.writes) == ("ClusterFailed", [])


def test_the_identity_that_terraform_replaced_is_remembered_for_the_clean_up(harness, owned):
    harness = harness(owned.lean())
    harness.migrate()
    harness.wait(hours=25)

    plan = harness.plan("vnet-integration-cleanup")

    assert harness.world.find(IDENTITY)
    assert plan.parameters["former_principal_id"] == OLD_PRINCIPAL
    assert [(finding.check, finding.waivable) for finding in plan.findings] == [("owner-would-restore", True)]
