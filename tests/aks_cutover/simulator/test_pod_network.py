"""What AKS refuses of a change of the pod network."""

import pytest

from tests.aks_cutover.simulator.driving import OK, Azure
from tests.support.agic_world import TABLE
from tests.support.edits import add, body, pool
from tests.support.networks import CALICO, kubenet, node_subnet
from tests.support.upgrades import at_version
from tests.support.worlds import CLUSTER

OVERLAY = {"networkPlugin": "azure", "networkPluginMode": "overlay", "podCidr": "10.244.0.0/16"}
CILIUM, BAD = {"networkDataplane": "cilium", "networkPolicy": "cilium"}, "refused BadRequest"


@pytest.mark.parametrize(
    ("edits", "change", "outcome"),
    [
        ([kubenet], OVERLAY, OK),
        ([kubenet, CALICO], OVERLAY | {"networkPolicy": "none"}, "refused ValidationError"),
        ([kubenet], {"networkPluginMode": "overlay"}, "refused UnsupportedNetworkPluginModeWithNetworkPlugin"),
        ([kubenet], OVERLAY | {"podCidr": "10.244.0.0/21"}, "refused InsufficientSubnetSize"),
        ([kubenet], OVERLAY | {"podCidr": "10.20.0.0/16"}, "refused InvalidParameter"),
        (
            [kubenet, add("subnet", "gateway", "10.20.8.0/24", routeTable={"id": TABLE})],
            OVERLAY,
            "failed InUseRouteTableCannotBeDeleted",
        ),
        ([kubenet, body(identity={"type": "SystemAssigned"})], OVERLAY, "failed AuthorizationFailed"),
        ([kubenet, add("manifest", "v1", "ConfigMap", "kube-system/azure-ip-masq-agent-config")], OVERLAY, BAD),
        ([kubenet, CALICO, at_version("1.29.1")], {"networkPolicy": "none"}, BAD),
        ([kubenet], CILIUM, BAD),
        ([node_subnet], CILIUM, OK),
        ([node_subnet], CILIUM | OVERLAY, BAD),
        ([node_subnet], {"networkDataplane": "cilium"}, BAD),
        ([node_subnet, pool(osType="Windows")], CILIUM, BAD),
    ],
)
def test_an_update(edits, change, outcome):
    azure = Azure(*edits)

    assert azure.update(networkProfile=azure.world.get(CLUSTER)["properties"]["networkProfile"] | change) == outcome
