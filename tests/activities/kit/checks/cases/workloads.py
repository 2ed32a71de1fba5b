"""What runs in the cluster. A budget selects app=db unless a case says otherwise."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, converted, pods, properties, workspace

table = Table()

table.about("nodes-not-ready")
table.blocks("one is not Ready", add("node", "a"), add("node", "b", "False"), says="node b")
table.blocks("one has gone silent", add("node", "a", "Unknown"), says="node a")
table.doubts(
    "a status that is no status", add("manifest", "v1", "Node", "a", status={"conditions": "up"}), says="manifest"
)
table.passes("Ready, typed without quotes", add("node", "a", True))
table.passes(
    "other conditions are False",
    add(
        "manifest",
        "v1",
        "Node",
        "a",
        status={"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}]},
    ),
)


def budget(name="shop/db", selector=None, **spec):
    return add("budget", name, selector, **spec)


def status(expected, healthy, desired, allowed):
    return {
        "expectedPods": expected,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": allowed,
    }


def edited_since(figures, **spec):
    def edit(shop):
        shop.budget("shop/db", status=figures | {"observedGeneration": 1}, **spec)["metadata"]["generation"] = 2

    return edit


def where(operator, *values, key="app"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def bare_pods(shop):
    for name in ("shop/db-0", "shop/db-1"):
        shop.manifest("v1", "Pod", name, {"labels": {"app": "db"}}, status={"phase": "Running"})


SICK = pods(1, "sick", ready=False)
table.about("pdb-blocks-drain")
table.blocks("the controller allows none", add("stuck_budget"), says="1 of 1 pods are healthy")
table.blocks(
    "a status of two fields",
    budget(minAvailable=2, status={"disruptionsAllowed": 0, "currentHealthy": 2}),
    says="2 of 2",
)
table.blocks("a status that lacks its verdict", budget(minAvailable=2, status={"currentHealthy": 2}), says="2 of 2")
table.blocks("as many as there are", pods(2), budget(minAvailable=2), says="Add a replica")
table.blocks("none unavailable", pods(5), budget(maxUnavailable=0), says="no number of replicas")
table.blocks("neither limit", pods(5), budget(), says="no number of replicas")
table.blocks("67% of three rounds up to three", pods(3), budget(minAvailable="67%"), says="it needs 3")
table.blocks("a sick pod has used it up", pods(2), SICK, budget(maxUnavailable=1), says="Get its unready pods ready")
table.blocks("the only pod is sick", SICK, budget(minAvailable=1), says="0 of 1")
table.blocks("tightened since its status", pods(2), edited_since(status(2, 2, 1, 1), minAvailable=2), says="needs 2")
table.blocks("an empty selector takes the namespace", pods(1), budget(selector={}, minAvailable=1), says="shop/db")
table.blocks("In", pods(1), budget(selector=where("In", "web", "db"), minAvailable=1), says="shop/db")
table.blocks(
    "NotIn, with no such label", pods(1), budget(selector=where("NotIn", "a", key="tier"), minAvailable=1), says="db"
)
table.blocks(
    "two generous budgets", pods(3), budget(minAvailable=1), budget("shop/all", {}, minAvailable=1), says="3 pod(s)"
)
table.warns("only a restart is owed", converted, add("stuck_budget"), restart_owed=True, says="slows the stop")
table.doubts("an amount that is none", pods(1), budget(minAvailable="one"), says="minavailable")
table.doubts("an operator that is none", pods(1), budget(selector=where("Is", "db"), minAvailable=1), says="'Is'")
table.passes("the controller allows one", budget(minAvailable=2, status=status(3, 3, 2, 1)))
table.passes("scaled to nothing", budget(minAvailable=1, status=status(0, 0, 1, 0)))
table.passes("66% of three rounds up to two", pods(3), budget(minAvailable="66%"))
table.passes("1% unavailable rounds up to one", pods(3), budget(maxUnavailable="1%"))
table.passes("loosened since its status", pods(2), edited_since(status(2, 2, 2, 0), minAvailable=1))
table.passes("pods written without conditions", bare_pods, budget(minAvailable=1))
table.passes("sick pods may go", SICK, budget(minAvailable=1, unhealthyPodEvictionPolicy="AlwaysAllow"))
table.passes("another namespace", pods(1), budget("bank/db", minAvailable=1))
table.passes("one label of two", pods(1), budget(selector={"matchLabels": {"app": "db", "tier": "a"}}, minAvailable=1))
table.passes("DoesNotExist", pods(1), budget(selector=where("DoesNotExist"), minAvailable=1))
table.passes("a DaemonSet is not drained", pods(2, owner="DaemonSet"), budget(maxUnavailable=0))
table.passes(
    "finished and pending pods", pods(1, phase="Succeeded"), pods(1, "new", phase="Pending"), budget(maxUnavailable=0)
)

table.about("standalone-pods")
table.warns("one has no owner", pods(1, owner=None), says="pod shop/db-0")
table.warns("many are counted", pods(75, owner=None), says="65 more pods")
table.passes("a Job's", pods(1, owner="Job"))
table.passes("finished", pods(1, owner=None, phase="Succeeded"))
table.passes("static", pods(1, owner=None, annotations={"kubernetes.io/config.mirror": "1"}))
table.passes("on its way out", pods(1, owner=None, deletionTimestamp="2030-01-07T11:59:00Z"))

table.about("kaito-workspaces")
table.blocks("one exists", workspace, says="models/chat")
table.passes("the add-on alone", properties(aiToolchainOperatorProfile={"enabled": True}))
table.passes("another product's Workspace", add("manifest", "ide.example/v1", "Workspace", "dev/mine"))


def egress(*blocks, ports=None, types=("Egress",)):
    def edit(shop):
        shop.manifest("v1", "Endpoints", "default/kubernetes", subsets=[{"addresses": [{"ip": "192.0.2.9"}]}])
        spec = {
            "policyTypes": list(types),
            "egress": [{"to": [{"ipBlock": block} for block in blocks], "ports": ports}],
        }
        shop.manifest("networking.k8s.io/v1", "NetworkPolicy", "shop/out", spec=spec)

    return edit


PRESENT = {"cidr": "192.0.2.9/32"}
table.about("network-policy-pins-api-server")
table.warns("the present address", egress(PRESENT, ports=[{"port": 443, "endPort": None}]), says="shop/out")
table.warns("everything but private ranges", egress({"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}), says="10.20.4.64")
table.warns("a port range", egress(PRESENT, ports=[{"port": 400, "endPort": 500}]), says="shop/out")
table.passes("the VNet too", egress(PRESENT, {"cidr": "10.20.0.0/19"}))
table.passes("a database's port", egress(PRESENT, ports=[{"port": 5432}, {"port": 443, "protocol": "UDP"}]))
table.passes("it never admitted the API server", egress({"cidr": "198.51.100.0/24"}))
table.passes("its egress rules are not in force", egress(PRESENT, types=["Ingress"]))


def webhook(*arguments, **options):
    return add("webhook", *arguments, **options)


table.about("webhook-blocks-stop")
table.blocks("two wildcards, and Fail by default", webhook(), says="every resource of every group")
table.blocks("a mutating one", webhook(kind="Mutating", failurePolicy="Fail"), says="MutatingWebhookConfiguration gate")
table.blocks("subresources too", webhook(resources=["*/*"], rule={"scope": "Cluster"}), says="every resource")
table.blocks("leases in any group", webhook(resources=["pods", "leases"]), says="leases in every group")
table.blocks("all of RBAC", webhook(["rbac.authorization.k8s.io"]), says="rbac.authorization.k8s.io")
table.blocks("a namespace selector is no scope", webhook(namespaceSelector={"matchLabels": {"a": "b"}}), says="gate")
table.doubts("rules that are no list", webhook(rules="*"), says="rules")
table.passes("it fails open", webhook(failurePolicy="Ignore"))
table.passes("ingresses in any group", webhook(resources=["ingresses"]))
table.passes("all of its own group", webhook(["cert-manager.io"]))
table.passes("no rules", webhook(rules=None))

NODES = ([""], ["nodes"])
table.about("webhook-blocks-start")
table.blocks("it admits new nodes", webhook(*NODES, objectSelector={}), says="no node can join")
table.blocks("it admits changes to nodes", webhook(*NODES, rule={"operations": ["UPDATE"]}), says="no node can join")
table.passes("it runs outside the cluster", webhook(*NODES, clientConfig={"url": "https://gate.example/nodes"}))
table.passes("it guards deletions", webhook(*NODES, rule={"operations": ["DELETE"]}))
table.passes("it picks a few nodes", webhook(*NODES, objectSelector={"matchLabels": {"gpu": "true"}}))
table.passes("it fails open", webhook(*NODES, failurePolicy="Ignore"))
table.passes("another group's nodes", webhook(["storage.example"], ["nodes"]))
