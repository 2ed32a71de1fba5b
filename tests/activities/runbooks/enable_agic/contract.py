"""What the contract test takes this runbook through."""

from tests.contract.paths import Contract, simulated, succeeds, turns_back
from tests.support.agic_world import ENABLE, TAKE_OVER, AgicWorld, addon, part
from tests.support.linked_worlds import attached, with_links
from tests.support.manifests import workload
from tests.support.sweeps import changes_in_azure
from tests.support.worlds import (
    CLUSTER,
    NETWORK,
)


def assert_as_it_was(harness):
    changed = changes_in_azure(harness)
    # Azure keeps the entry of an add-on that has been disabled.
    assert changed in ([], [f"/{CLUSTER.lower()}/properties/addonProfiles"])
    assert not changed or addon(harness)["enabled"] is False


def use_role(begin):
    shop = with_links(AgicWorld().serving().with_vault_identity())
    shop.gateway_subnet["natGateway"] = attached(shop)["natGateway"]
    policy = shop.resource(f"{NETWORK}/applicationGatewayWebApplicationFirewallPolicies/strict")
    shop.config["firewallPolicy"] = {"id": policy["id"]}
    shop.config["frontendIPConfigurations"] = [
        part("public", publicIPAddress={"id": f"{NETWORK}/publicIPAddresses/in"})
    ]
    turns_back(begin(shop), "verify-agic", **TAKE_OVER, least_privilege=True)
    shop = AgicWorld().overlay()
    workload("agic/ingress-azure")(shop)
    succeeds(begin(shop), **ENABLE, waivers={"another-agic": "The add-on takes over"})


TAKING_OVER = simulated(
    "taking over",
    lambda: (AgicWorld().serving(), TAKE_OVER),
    undone=assert_as_it_was,
    deepest=lambda run: run.progress("verify-backends").status == "running",
)
CONTRACT = Contract([TAKING_OVER], use_role)
