"""What the contract test takes this runbook through."""

from tests.contract.paths import Contract, simulated, succeeds
from tests.support.agic_world import AgicWorld
from tests.support.edits import node_nsg
from tests.support.linked_worlds import with_links
from tests.support.networks import CALICO, CILIUM, kubenet, profile, quick


def use_role(begin):
    shop = AgicWorld().enabled()
    addons = shop.properties["addonProfiles"]
    with_links(shop).properties["addonProfiles"] |= addons
    shop.user_assigned()
    shop.gateway_subnet["delegations"] = [{"properties": {"serviceName": "Microsoft.Network/applicationGateways"}}]
    shop.properties["autoUpgradeProfile"] = {"nodeOSUpgradeChannel": "NodeImage"}
    shop.manifest("crd.projectcalico.org/v1", "NetworkPolicy", "calico-system/own")
    for edit in (CALICO, node_nsg()):
        edit(shop)
    succeeds(begin(shop), **CILIUM, waivers=dict.fromkeys(["local-data", "policy-ip-block"], "Looked at."))


def on_cilium(harness):
    assert (profile(harness)["networkPluginMode"], profile(harness)["networkPolicy"]) == ("overlay", "cilium")


CONTRACT = Contract(
    [simulated("from Calico", lambda: (quick(kubenet, CALICO), CILIUM), succeeded=on_cilium, all_at_once=True)],
    use_role,
)
