"""Drives the simulator with no server and no app, and builds what its tables share."""

import copy
from datetime import UTC, datetime, timedelta

from aks_cutover.simulator import tokens
from aks_cutover.simulator.cloud import KUBERNETES, Cloud
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import Request
from aks_cutover.simulator.world import World
from tests.support.edits import edited
from tests.support.worlds import API_SUBNET, CLUSTER, DELEGATED, VNET

ORIGIN = "https://127.0.0.1"
OK = "Succeeded"
HOOK = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/gate"
NAME = "kubernetes.io/metadata.name"


class Azure:
    def __init__(self, *edits, faults=()):
        self.now = datetime(2027, 1, 4, tzinfo=UTC)
        self.world = World(edited(*edits).file(), lambda: self.now)
        self.cloud = Cloud(self.world, Faults.named(list(faults)), ORIGIN, b"")

    def arm(self, method, path, body=None, **query):
        return self._send(ORIGIN, method, path, body, {"api-version": "2026-09-01", **query})

    def kube(self, method, path, body=None, **query):
        return self._send(tokens.AKS_AUDIENCE, method, f"{KUBERNETES}{CLUSTER}{path}", body, query)

    def outcome(self, method, path, body=None):
        """`Succeeded`, `refused CODE` or `failed CODE`."""
        answer = self.arm(method, path, body)
        if answer.status >= 400:
            return f"refused {answer.body.get('error', answer.body)['code']}"
        self.now += timedelta(hours=2)
        self.cloud.catch_up()
        error = list(self.world.memory.operations.values())[-1].error
        return f"failed {error['code']}" if error else OK

    def update(self, **properties):
        body = copy.deepcopy(self.world.get(CLUSTER))
        body["properties"] |= properties
        return self.outcome("PUT", CLUSTER, body)

    def reimage(self):
        network = self.world.get(CLUSTER)["properties"]["networkProfile"]
        return self.update(networkProfile=network | {"networkPolicy": "calico"})

    def convert(self):
        return self.update(apiServerAccessProfile={"enableVnetIntegration": True, "subnetId": API_SUBNET})

    def stop(self):
        return self.outcome("POST", f"{CLUSTER}/stop")

    def start(self):
        return self.outcome("POST", f"{CLUSTER}/start")

    def restart(self):
        assert self.stop() == OK
        return self.start()

    def pool(self, name="apps", **changes):
        """Changes a pool, or makes one like `apps`."""
        found = self.world.find(f"{CLUSTER}/agentPools/{name}")
        settings = (found or self.world.get(f"{CLUSTER}/agentPools/apps"))["properties"]
        settings = {key: value for key, value in settings.items() if key != "nodeImageVersion"}
        return self.outcome("PUT", f"{CLUSTER}/agentPools/{name}", {"properties": settings | changes})

    def grow(self):
        return self.pool(count=7)

    def _send(self, audience, method, path, body, query):
        self.now += timedelta(seconds=1)
        headers = {"authorization": f"Bearer {tokens.issue(audience, tokens.APP_OBJECT_ID)}"}
        return self.cloud.answer(Request(method, path, query, headers, copy.deepcopy(body)))


def prepared(shop):
    shop.subnet("shop-vnet-apiserver", "10.20.4.64/27", delegations=DELEGATED)
    shop.grant(shop.user_assigned()["properties"]["principalId"], VNET)


def flat(shop):
    del shop.network["networkPluginMode"], shop.network["podCidr"]
    for pool in shop.pools:
        pool["maxPods"] = 30


def hook(*resources, groups=("",), **more):
    return lambda shop: shop.webhook(groups, resources, **more)


def outside(*namespaces):
    return {"matchExpressions": [{"key": NAME, "operator": "NotIn", "values": list(namespaces)}]}
