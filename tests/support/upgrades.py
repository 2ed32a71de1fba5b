"""Clusters to upgrade, and what they are held to."""

import copy

from aks_cutover.simulator.wire import Request
from shared.kube.helm_records import encoded
from tests.support.pools import Pooled, pools
from tests.support.worlds import CLUSTER

QUICK = {"runbook": "cluster-upgrade", "kubernetes_version": "1.36", "batch_soak_minutes": 1, "pool_soak_minutes": 2}
BLUE_GREEN, ROLLING = QUICK | {"batch_size": "100%"}, QUICK | {"strategy": "rolling"}
NEW, OLD = "1.36.29", "1.34.3"
FLOW = "flowcontrol.apiserver.k8s.io"


class FourPools(Pooled):
    """The system pool is listed last. Each other pool has a workload of its own name, of which one pod may go."""

    def __init__(self, names=("apps", "jobs", "edge"), replicas=2):
        super().__init__(replicas)
        self.simulation["seconds"]["poolUpgrade"] = 20
        self.web["spec"]["template"]["spec"]["nodeSelector"] = {"workload": "apps"}
        self.named, self.workloads = {"apps": self.blue}, {}
        for name in names[1:]:
            fixed = {key: value for key, value in copy.deepcopy(self.blue).items() if "Count" not in key}
            self.named[name] = fixed | {"name": name, "count": 1, "enableAutoScaling": False}
            self.named[name]["nodeLabels"] = {"workload": name}
            self.workloads[name] = self.workload(name, replicas, nodeSelector={"workload": name})
            self.budget(f"shop/{name}", {"matchLabels": {"app": name}}, maxUnavailable=1)
        self.pools[:] = [*self.named.values(), self.system]


def at_version(version, **of_pools):
    def edit(shop):
        shop.properties |= {"kubernetesVersion": version, "currentKubernetesVersion": version}
        for pool in shop.pools:
            pool["orchestratorVersion"] = of_pools.get(pool["name"], version)
        return shop

    return edit


def supported(oldest, long_term=None, newest="1.40"):
    versions = {"oldest": oldest, "oldestLongTerm": long_term, "newest": newest}
    return lambda shop: shop.simulation.update(versions=versions)


def long_term(shop):
    shop.properties["supportPlan"] = "AKSLongTermSupport"


def channel(name):
    return lambda shop: shop.properties.update(autoUpgradeProfile={"upgradeChannel": name})


def with_a_mesh(shop, revision="asm-1-27"):
    shop.properties["serviceMeshProfile"] = {"mode": "Istio", "istio": {"revisions": [revision]}}
    return shop


def requests_to(version="v1beta3", gone="1.32", verb="PUT"):
    labels = f'group="{FLOW}",resource="flowschemas",subresource="",version="{version}"'
    lines = [
        f'apiserver_requested_deprecated_apis{{{labels},removed_release="{gone}"}} 1',
        f'apiserver_request_total{{code="200",{labels},verb="{verb}"}} 7',
    ]
    return lambda shop: shop.manifest("simulator.aks-cutover/v1", "Metric", "api", lines=lines)


def written_by(manager, version="v1beta3", at="2030-01-01T00:00:00Z"):
    entries = [{"manager": manager, "apiVersion": f"{FLOW}/{version}", "time": at}]
    return lambda shop: shop.manifest(f"{FLOW}/v1", "FlowSchema", "tenants", {"managedFields": entries})


def helm_release(manifest, status="deployed"):
    labels = {"labels": {"owner": "helm", "name": "limits", "status": status, "version": "2"}}
    data = {"release": encoded({"manifest": manifest, "config": {"password": "hunter2"}})}
    return lambda shop: shop.manifest("v1", "Secret", "shop/sh.helm.release.v1.limits.v2", labels, data=data)


def on_the_nodes(harness):
    """By pool, the versions of its Nodes. It asks the API server, and not Azure."""
    harness.cloud.catch_up()
    found = {name: set() for name in pools(harness)}
    with harness.services.kube.connect(harness.inputs().arm_cache.cluster(CLUSTER)) as kube:
        for node in kube.list("/api/v1/nodes"):
            assert not node["spec"].get("unschedulable"), node["metadata"]["name"]
            found[node["metadata"]["labels"]["agentpool"]].add(node["status"]["nodeInfo"]["kubeletVersion"][1:])
    return {name: " ".join(sorted(versions)) for name, versions in found.items()}


def change_pool(harness, name, **changes):
    path = f"{CLUSTER}/agentPools/{name}"
    body = {"properties": copy.deepcopy(harness.world.get(path)["properties"]) | changes}
    assert harness.cloud.answer_outsider(Request("PUT", path, {"api-version": "2026-09-01"}, body=body)).status == 200


def until_it_rests(harness):
    return harness.until(lambda run: run.is_resting or run.is_final or run.gate)


def ids(plan, *effects):
    return [step.id for step in plan.steps if step.effect in (effects or ("permanent", "undoable"))]
