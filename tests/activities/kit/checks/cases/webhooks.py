"""Admission webhooks, with their real selectors and conditions."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, converted
from tests.support.manifests import but, guard, injector, when, workload

table = Table()
NAMESPACED = {"rule": {"scope": "Namespaced", "operations": ["CREATE", "UPDATE"]}}
NODES = {"resources": ["nodes"], "rule": {"operations": ["CREATE", "UPDATE"]}}
SAFE = but("guard", "kube-system", "kube-node-lease")


def of_aks(shop):
    shop.objects[-1]["metadata"]["labels"] = {"kubernetes.azure.com/managedby": "aks"}


def unlabelled(key):
    return {"namespaceSelector": {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}}


def namespace(name, **labels):
    return add("manifest", "v1", "Namespace", name, {"labels": labels})


def outside(shop):
    next(found for found in shop.objects if found["kind"] == "Service")["spec"] = {"type": "ExternalName"}


GPU = {"agentpool": "gpu"}


def on_a_pool_of_its_own(shop):
    shop.pools.append(shop.pools[1] | {"name": "gpu", "count": 1, "maxCount": 1})
    for pod in (found for found in shop.objects if found["kind"] == "Pod"):
        pod["spec"]["nodeSelector"] = GPU


def without_status(shop):
    for found in shop.objects:
        if found["metadata"]["name"].startswith("guard"):
            found.pop("status", None)


def without_pods(shop):
    shop.objects[:] = [found for found in shop.objects if not found["metadata"]["name"].startswith("guard-")]
    deployments = [found for found in shop.objects if found["kind"] == "Deployment"]
    deployments[-1]["status"] = {"observedGeneration": 1}


table.about("webhook-blocks-stop")
table.blocks("the scope alone", guard(["*"], ["*"], **NAMESPACED), says="the scope alone would deadlock")
table.passes("the scope and a selector", guard(["*"], ["*"], **NAMESPACED, **SAFE))
table.passes("AKS's own", guard(["*"], ["*"]), of_aks)

table.about("webhook-blocks-start")
table.blocks("its own pods", guard(**but("kube-system")), says="until it answers its own pods cannot be made.")
table.blocks("system pods", guard(**but("guard")), says="until it answers no pod of kube-system can be made.")
table.blocks("a namespaced wildcard", guard(["*"], ["*"], **NAMESPACED), says="its own pods")
table.blocks("the nodes' leases", guard(["*"], ["*"], **NAMESPACED, **but("guard", "kube-system")), says="no node can")
table.blocks("a pod's binding", guard(["pods/*"], **but("kube-system")), says="its own pods")
table.blocks("an exempt label that it lacks", guard(**unlabelled("control-plane")), says="its own pods")
table.blocks(
    "two that wait for each other",
    guard(**SAFE),
    guard(name="mesh", **but("mesh", "kube-system")),
    says="the pods of mesh/mesh, whose webhook has to admit its own",
)
table.blocks("an unrelated condition", guard(**NODES, **when("request.userInfo.username != 'ci'")), says="no node can")
table.blocks(
    "kubelets only are exempt", guard(**NODES, **when("!('system:nodes' in request.userInfo.groups)")), says="no node"
)
table.blocks(
    "every node has the label",
    guard(**NODES, objectSelector={"matchLabels": {"kubernetes.io/os": "linux"}}),
    says="no node",
)
table.blocks(
    "Calico's pods", guard(**SAFE), workload("calico-system/calico-node", "DaemonSet"), says="calico-node, which"
)
table.blocks(
    "the system's real labels",
    guard(**but("guard"), objectSelector={"matchLabels": {"app": "coredns"}}),
    workload("kube-system/coredns"),
    says="no pod of kube-system",
)
table.blocks(
    "definitions, on Overlay",
    guard(["customresourcedefinitions"], ["apiextensions.k8s.io"], rule={"operations": ["*"]}),
    says="no node can",
)
table.blocks(
    "the one pool that it may run on",
    guard(**NODES, objectSelector={"matchLabels": GPU}),
    on_a_pool_of_its_own,
    says="no node can",
)
table.passes("somebody's own CoreDNS", guard(**SAFE), workload("k8gb/coredns"))
table.doubts(
    "a condition on rights", guard(**NODES, **when("authorizer.path('/').check('get').allowed()")), says="may be"
)
table.doubts("on what a node will hold", guard(**NODES, **when("has(object.spec.podCIDR)")), says="cannot be judged")
table.doubts(
    "that an old world file left out", guard(**NODES, matchConditions=[{"name": "a"}]), says="cannot be judged"
)
table.doubts("that is too deep", guard(**NODES, **when("(" * 900 + "true" + ")" * 900)), says="cannot be judged")
table.passes("its own and the system's are left out", guard(**SAFE))
table.passes(
    "by a namespace's label", guard(**unlabelled("control-plane")), namespace("guard", **{"control-plane": "x"})
)
table.passes("by a condition", guard(**when("!(request.namespace in ['guard', 'kube-system'])")))
table.passes(
    "by its pods' label",
    guard(
        **but("kube-system"),
        objectSelector={"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["guard"]}]},
    ),
)
table.passes(
    "every system user is exempt",
    guard(**NODES, **when("has(object.spec)", "!request.userInfo.username.startsWith('system:')")),
)
table.passes(
    "one waits for the other",
    guard(**but("guard", "mesh", "kube-system")),
    guard(name="mesh", **but("mesh", "kube-system")),
)
table.passes("a subresource that no start needs", guard(["pods/exec"]))
table.passes("behind an ExternalName", guard(), outside)
table.passes("AKS's own", guard(**NODES), of_aks)

EVICTIONS = {"resources": ["pods/eviction"], "failurePolicy": "Ignore"}
BROKER = workload("bus/broker", "StatefulSet")
ONLY_BUS = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "bus"}}}
table.about("webhook-blocks-drain")
table.warns(
    "it decides on evictions", guard(**EVICTIONS, **ONLY_BUS), BROKER, says="eviction of StatefulSet bus/broker"
)
table.warns("on every eviction", guard(["*/eviction"], failurePolicy="Ignore"), says="eviction of")
table.blocks("its pods cannot be made", guard(**ONLY_BUS), without_pods, BROKER, says="has no ready pod")
table.blocks(
    "scaled to nothing", guard(on=(), **ONLY_BUS), BROKER, says="refuses the new pods of StatefulSet bus/broker"
)
table.blocks(
    "uninstalled",
    add("manifest", "v1", "Service", "default/kubernetes"),
    add("webhook", [""], ["nodes"]),
    says="nodes added or cordoned",
)
table.blocks(
    "down, and asked about evictions", guard(["pods/eviction"], on=(), **SAFE), BROKER, says="refuses evictions"
)
table.passes("down, and about another group", guard(["*/*"], ["cert-manager.io"], on=()), BROKER)
table.passes("written by hand, with no status", guard(**SAFE), without_status, BROKER)
table.passes("down, and about something else", guard(["ingresses"], ["*"], on=()), BROKER)
table.passes("in a namespace with no pod", guard(**EVICTIONS, **ONLY_BUS))
table.passes("among everything else", guard(["*", "pods/eviction"], ["*"], failurePolicy="Ignore"), BROKER)
table.passes("with only a stop to do", converted, guard(**EVICTIONS), restart_owed=True)

table.about("injector-fails-open")
table.warns("it selects a workload", injector(), says="Ready all the same: Deployment shop/cart.")
table.passes("it fails closed", injector(failurePolicy="Fail"))
table.passes("it selects nothing", injector(objectSelector={"matchLabels": {"inject": "always"}}))
table.passes("it runs elsewhere", injector(clientConfig={"url": "https://inject.example"}))
table.passes("it only validates", guard(failurePolicy="Ignore"), BROKER)
