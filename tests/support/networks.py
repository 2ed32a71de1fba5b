"""Clusters that are not on Overlay yet."""

from tests.support.agic_world import TABLE, part
from tests.support.edits import network
from tests.support.worlds import Shop

OVERLAY = {"runbook": "cni-overlay"}
CILIUM = OVERLAY | {"cilium": True}
CALICO, NPM = network(networkPolicy="calico"), network(networkPolicy="azure")


def kubenet(shop):
    shop.network["networkPlugin"] = "kubenet"
    del shop.network["networkPluginMode"]
    shop.user_assigned()
    shop.routes = [part("node-0", addressPrefix="10.244.0.0/24", nextHopType="VirtualAppliance")]
    shop.table = shop.resource(TABLE, routes=shop.routes)
    shop.node_subnet["routeTable"] = {"id": TABLE}


def node_subnet(shop):
    del shop.network["networkPluginMode"], shop.network["podCidr"]
    for pool in shop.pools:
        pool["maxPods"] = 30


def policy(name="shop/guard", **spec):
    return lambda shop: shop.manifest("networking.k8s.io/v1", "NetworkPolicy", name, spec={"podSelector": {}} | spec)


def quick(*edits):
    shop = Shop()
    shop.simulation["seconds"] = {"convert": 30}
    for edit in edits:
        edit(shop)
    return shop


def profile(harness):
    return harness.cluster["properties"]["networkProfile"]
