"""Kubernetes objects as edits to a Shop: nodes, workloads with their pods, volumes and webhooks."""

import copy

from tests.support.edits import add
from tests.support.worlds import READY

HOSTNAME = "kubernetes.io/hostname"
APPS, SYSTEM = "aks-apps-vmss000000", "aks-system-vmss000000"


def all_of(*edits):
    def edit(shop):
        for each in edits:
            each(shop)

    return edit


def nodes(labels=None, taints=()):
    """Every node of every pool. The first of `apps` gets the labels and the taints."""

    def edit(shop):
        for pool in shop.pools:
            for index in range(pool["count"]):
                node = shop.node(f"aks-{pool['name']}-vmss{index:06}", pool=pool["name"])
                own = node["metadata"]["labels"]
                own |= {HOSTNAME: node["metadata"]["name"], "agentpool": pool["name"], **pool.get("nodeLabels", {})}
                if node["metadata"]["name"] == APPS:
                    own |= labels or {}
                    node["spec"] = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}

    return edit


def workload(name, kind="Deployment", on=(APPS,), labels=None, injected=(), **spec):
    """With a pod on each node of `on`."""

    def edit(shop):
        short = name.partition("/")[2]
        own = {"app": short} | (labels or {})
        template = {"metadata": {"labels": own}, "spec": {"containers": [{"name": "main"}]} | spec}
        count = dict.fromkeys(["readyReplicas", "numberReady", "desiredNumberScheduled"], len(on))
        wanted = {"replicas": len(on), "selector": {"matchLabels": own}, "template": template}
        shop.manifest("apps/v1", kind, name, spec=copy.deepcopy(wanted), status=count)
        owner = (
            {"kind": "ReplicaSet", "name": f"{short}-5d9f"} if kind == "Deployment" else {"kind": kind, "name": short}
        )
        for index, node in enumerate(on):
            pod = copy.deepcopy(template["spec"]) | {"nodeName": node}
            pod["containers"] += [{"name": sidecar} for sidecar in injected]
            metadata = {"labels": dict(own), "ownerReferences": [owner]}
            shop.manifest("v1", "Pod", f"{name}-{index}", metadata, spec=pod, status={"phase": "Running", **READY})

    return edit


def requires(key, *values, operator="In", field="matchExpressions"):
    return {"nodeSelectorTerms": [{field: [{"key": key, "operator": operator, "values": list(values)}]}]}


def volume(name="ledger-data", node=None, key=HOSTNAME, phase="Bound", on=(APPS,), **source):
    """A PersistentVolume, its claim, and the StatefulSet shop/ledger that uses it."""
    affinity = {"nodeAffinity": {"required": requires(key, node)}} if node else {}
    spec = {"claimRef": {"namespace": "shop", "name": name}, **source, **affinity}
    claimed = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    return all_of(
        add("manifest", "v1", "PersistentVolume", name, spec=spec, status={"phase": phase}),
        add("manifest", "v1", "PersistentVolumeClaim", f"shop/{name}", spec={"volumeName": name}),
        *([workload("shop/ledger", "StatefulSet", on, volumes=claimed)] if on else []),
    )


def csi(driver):
    return {"csi": {"driver": driver}}


def served(name, on=(SYSTEM, APPS), target=9443, **spec):
    """A Deployment behind a Service of the same name."""
    service = {"selector": {"app": name.partition("/")[2]}, "ports": [{"port": 443, "targetPort": target}]}
    return all_of(add("manifest", "v1", "Service", name, spec=service), workload(name, on=on, **spec))


def reference(name):
    namespace, short = name.split("/")
    return {"namespace": namespace, "name": short}


def guard(resources=("pods",), groups=("",), name="guard", kind="Validating", rule=None, on=(SYSTEM, APPS), **fields):
    """A webhook with its Service and pods, in a namespace of its own name."""

    def edit(shop):
        served(f"{name}/{name}", on)(shop)
        client = {"clientConfig": {"service": reference(f"{name}/{name}")}, "name": f"{name}.example.com"}
        shop.webhook(groups, resources, kind=kind, rule=rule, **client | fields)["metadata"]["name"] = name

    return edit


def but(*namespaces):
    rule = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": list(namespaces)}
    return {"namespaceSelector": {"matchExpressions": [rule]}}


def when(*expressions):
    return {"matchConditions": [{"name": f"c{index}", "expression": text} for index, text in enumerate(expressions)]}


def api_service(name="metrics/adapter", **options):
    available = {"conditions": [{"type": "Available", "status": "True"}]}
    api = "apiregistration.k8s.io/v1", "APIService", "v1.metrics.example"
    return all_of(served(name, **options), add("manifest", *api, spec={"service": reference(name)}, status=available))


def injector(**fields):
    """It fails open, and has given shop/cart a sidecar."""
    chosen = {"objectSelector": {"matchLabels": {"inject": "true"}}, "failurePolicy": "Ignore"} | fields
    cart = workload("shop/cart", labels={"inject": "true"}, injected=["proxy"])
    return all_of(guard(name="injector", kind="Mutating", **chosen), cart)
