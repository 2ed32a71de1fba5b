"""What is lost with a node, and what needs the very nodes that are there now."""

from tests.activities.kit.checks.cases.case import Table
from tests.support.edits import add, converted, pool, properties
from tests.support.manifests import APPS, HOSTNAME, SYSTEM, csi, nodes, requires, volume, workload

table = Table()


def folder(name, path=None, kind="Deployment", mount=None, **source):
    held = {"hostPath": {"path": path, **source}} if path else {"emptyDir": source}
    containers = [{"name": "main", "volumeMounts": [{"name": name, **mount}] if mount else []}]
    return workload("shop/index", kind, volumes=[{"name": name, **held}], containers=containers)


def for_one_pod(shop):
    claim = next(found for found in shop.objects if found["kind"] == "PersistentVolumeClaim")
    claim["metadata"]["ownerReferences"] = [{"kind": "Pod", "name": "ledger-0"}]


def cron_job(**spec):
    return add(
        "manifest", "batch/v1", "CronJob", "shop/backup", spec={"jobTemplate": {"spec": {"template": {"spec": spec}}}}
    )


NVME = {"local": {"path": "/mnt/nvme0"}}
THREE = [{"name": name, "hostPath": {"path": f"/mnt/{name}"}} for name in ("index", "journal")]
THREE.append({"name": "tmp", "emptyDir": {}})
table.about("local-data")
table.blocks("a local volume", nodes(), volume(node=APPS, **NVME), says="which StatefulSet shop/ledger uses")
table.blocks("with only a stop to do", converted, volume(node=APPS, **NVME), restart_owed=True, says="ledger-data")
table.blocks("its workload is scaled to nothing", volume(node=APPS, on=(), **NVME), says="claim shop/ledger-data")
table.blocks("a provisioned host path", volume(hostPath={"path": "/opt/local-path/pvc-1"}), says="/opt/local-path")
table.blocks("a driver of local disks", volume(**csi("localdisk.csi.acstor.io")), says="on one node")
table.blocks("an unheard-of one", volume(node=APPS, key="lvm.example/node", **csi("lvm.example")), says="lvm.example")
table.blocks("replicas on the nodes", volume(**csi("driver.longhorn.io")), says="the nodes' own disks")
table.blocks("a folder of the node", folder("data", "/data"), says="Deployment shop/index What it has in volume data")
table.blocks("a folder that has to exist", folder("index", "/srv/index", type="Directory"), says="/srv/index")
READ_ONLY = {"mountPath": "/m", "readOnly": True}
table.blocks("one that is only read", folder("m", "/mnt/m", mount=READ_ONLY, type="Directory"), says="no pod starts")
table.blocks("an agent's", folder("scratch", "/mnt/scratch", "DaemonSet", type="Directory"), says="no pod starts")
MAKES = [{"name": "m", "hostPath": {"path": "/mnt/m", "type": "DirectoryOrCreate"}}]
NEEDS = [{"name": "m", "hostPath": {"path": "/mnt/m", "type": "Directory"}}]
READS = [{"name": "main", "volumeMounts": [{"name": "m", **READ_ONLY}]}]
table.passes(
    "an agent makes it",
    folder("m", "/mnt/m", mount=READ_ONLY, type="Directory"),
    workload("kube-system/setup", "DaemonSet", volumes=MAKES),
)
table.passes(
    "an agent that fits no node", workload("shop/a", "DaemonSet", (), volumes=NEEDS, nodeSelector={"gpu": "1"})
)
table.blocks(
    "an agent makes it on another pool",
    nodes(),
    workload("shop/a", volumes=NEEDS, nodeSelector={"agentpool": "apps"}),
    workload(
        "kube-system/setup",
        "DaemonSet",
        (SYSTEM,),
        volumes=MAKES,
        nodeSelector={"agentpool": "system"},
        tolerations=[{"operator": "Exists"}],
    ),
    says="no pod starts",
)
table.blocks(
    "a taint keeps the agent that makes it away",
    nodes(),
    workload("shop/a", volumes=NEEDS, tolerations=[{"key": "CriticalAddonsOnly", "value": "true"}], containers=READS),
    workload("kube-system/setup", "DaemonSet", volumes=MAKES, tolerations=[{"key": "spot", "operator": "Exists"}]),
    says="no pod starts",
)
table.passes(
    "a taint keeps the pod where it is made",
    nodes(),
    workload("shop/a", volumes=NEEDS, containers=READS),
    workload("kube-system/setup", "DaemonSet", volumes=MAKES, nodeSelector={"agentpool": "apps"}),
)
table.blocks(
    "an agent that runs, whatever its nodes' labels say",
    nodes(),
    workload("shop/a", "DaemonSet", volumes=NEEDS, nodeSelector={"kubernetes.io/os": "linux"}),
    says="no pod starts",
)
table.passes("a volume of the node's time zones", volume(hostPath={"path": "/usr/share/zoneinfo"}))
table.passes("a volume of the node's certificates", volume(hostPath={"path": "/etc/ssl/certs"}))
table.passes("the node's certificates", folder("trust", "/etc/ssl/certs", type="Directory"))
table.blocks("each of several", workload("shop/a", volumes=THREE), says="index (/mnt/index), journal (/mnt/journal) is")
table.blocks("a template with no pod", workload("shop/a", on=(), volumes=THREE), says="Deployment shop/a")
table.blocks("a log that is the data", folder("kafka-logs", "/mnt/kafka"), says="kafka-logs")
table.blocks("data in an odd place", folder("pgdata", "/tmp/pg"), says="/tmp/pg")
table.blocks("a volume in an odd place", volume(hostPath={"path": "/usr/share/pg"}), says="/usr/share/pg")
table.passes("the node's time zone", folder("tzdata", "/etc/localtime"), folder("trust-store", "/etc/ssl/certs"))
table.passes("Windows' own", folder("k", "C:\\k"))
table.blocks("a CronJob's", cron_job(volumes=THREE), says="CronJob shop/backup")
table.doubts("Portworx, in the tree", volume(portworxVolume={"volumeID": "1"}), says="Portworx")
table.warns("a DaemonSet that stores under /var", folder("storage", "/var/lib/minio", "DaemonSet"), says="minio")
table.doubts("a pool that may be on disks", volume(**csi("rook-ceph.rbd.csi.ceph.com")), says="cannot be read")
table.warns("a deleted claim's", volume(node=APPS, phase="Released", on=(), **NVME), says="has been deleted")
table.warns("a database in an emptyDir", folder("pgdata"), says="pgdata (an emptyDir)")
table.warns("known by its mount", folder("v", mount={"mountPath": "/var/lib/mysql"}), says="volume v")
table.warns("a DaemonSet that stores", folder("export", "/mnt/data", "DaemonSet"), says="DaemonSet shop/index")
table.passes(
    "an Azure disk", volume(node="westeurope-1", key="topology.kubernetes.io/zone", **csi("disk.csi.azure.com"))
)
table.passes("a share", volume(nfs={"server": "files.example", "path": "/ledger"}))
table.passes("a local disk that nobody has claimed", volume(node=APPS, phase="Available", on=(), **NVME))
table.passes("a volume that goes with its pod", volume(node=APPS, **NVME), for_one_pod)
table.passes("in memory", folder("data", medium="Memory"))
table.passes("a working folder", folder("helm-working-dir"))
table.passes("a mesh's", folder("istio-data"))
table.passes("a cache on the node", folder("build", "/mnt/cache"))
table.passes("only read", folder("models", "/mnt/models", mount={"mountPath": "/m", "readOnly": True}))
table.passes("a socket", folder("runtime", "/opt/agent.sock", type="Socket"))
table.passes("the node's own files", folder("zone", "/etc/localtime"))
table.passes("an agent's state", folder("data", "/var/lib/vector", "DaemonSet"))


def selecting(kind="Deployment", **labels):
    return workload("shop/licence", kind, nodeSelector=labels)


def preferring(strength, terms):
    return workload(
        "shop/licence", affinity={"nodeAffinity": {f"{strength}DuringSchedulingIgnoredDuringExecution": terms}}
    )


WORKER = {"node-role.kubernetes.io/worker": ""}
BY_FIELD = requires("metadata.name", APPS, field="matchFields")
table.about("pinned-to-node")
table.blocks(
    "a host name",
    nodes(),
    selecting(**{HOSTNAME: APPS}),
    says=f"Deployment shop/licence It selects nodes by {HOSTNAME}",
)
table.blocks("of a node that is not listed", selecting(**{HOSTNAME: "aks-apps-1-vmss000000"}), says=HOSTNAME)
table.blocks("a node's name", nodes(), workload("shop/licence", nodeName=APPS), says="shop/licence")
table.blocks("as a field", nodes(), preferring("required", BY_FIELD), says="shop/licence")
table.blocks("a label from kubectl", nodes({"disk": "fast"}), selecting(disk="fast"), says="by disk")
table.blocks("one that looks official", nodes(WORKER), selecting("DaemonSet", **WORKER), says="node-role")
table.blocks(
    "a role of one's own",
    nodes({"kubernetes.io/role": "edge"}),
    selecting(**{"kubernetes.io/role": "edge"}),
    says="role",
)
table.blocks("a CronJob", nodes(), cron_job(nodeName=APPS), says="CronJob shop/backup")
table.blocks(
    "an Azure disk", nodes(), volume(node=APPS, **csi("disk.csi.azure.com")), says="PersistentVolume ledger-data"
)
table.passes("the pool's name", nodes(), selecting(agentpool="apps"))
table.passes("the pool's label", nodes(), selecting(workload="apps"))
table.passes(
    "an agent's label", nodes({"nvidia.com/gpu.present": "true"}), selecting(**{"nvidia.com/gpu.present": "true"})
)
table.passes("any node but one", nodes(), preferring("required", requires(HOSTNAME, APPS, operator="NotIn")))
table.passes("a preference", nodes(), preferring("preferred", [{"weight": 1, "preference": {}}]))


def stranger(name, **labels):
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    return add("manifest", "v1", "Node", name, {"labels": {"kubernetes.io/os": "linux", **labels}}, status=ready)


table.about("nodes-outside-pools")
table.blocks(
    "Karpenter's", nodes(), stranger("aks-apps-x7k2p", **{"karpenter.sh/nodepool": "general"}), says="NodePool general"
)
table.blocks("joined by hand", nodes(), stranger("edge-1"), says="node edge-1")
table.passes("a virtual node", nodes(), stranger("virtual-node-aci-linux", type="virtual-kubelet"))

table.about("taint-set-by-hand")
table.warns("from kubectl", nodes(taints=["dedicated"]), says="taint dedicated")
table.passes("the pool's", pool(nodeTaints=["dedicated=db:NoSchedule"]), nodes(taints=["dedicated"]))
table.passes("a cordon's", nodes(taints=["node.kubernetes.io/unschedulable", "ToBeDeletedByClusterAutoscaler"]))


def silent(name="aks-apps-vmss000009", shut_down=True):
    def edit(shop):
        shop.objects[:] = [found for found in shop.objects if found["metadata"]["name"] != name]
        taints = [{"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}] * shut_down
        shop.node(name, "Unknown", "apps")["spec"] = {"taints": taints}

    return edit


PARKS = pool(scaleDownMode="Deallocate")
table.about("nodes-not-ready")
table.blocks("shut down in a pool that deletes", nodes(), silent(), says="vmss000009")
table.blocks("one that should run, in a pool that parks", PARKS, nodes(), silent(APPS, False), says=APPS)
table.passes("parked", PARKS, nodes(), silent())
table.passes("parked beyond the pool's count", PARKS, nodes(), silent(shut_down=False))
table.passes("of a stopped pool", nodes(), pool(powerState={"code": "Stopped"}), silent(APPS, False))


def kept_by(**metadata):
    return lambda shop: shop.stuck_budget()["metadata"].update(metadata)


def owner(api_version, kind):
    return kept_by(ownerReferences=[{"apiVersion": api_version, "kind": kind, "name": "ledger"}])


table.about("pdb-blocks-drain")
table.blocks(
    "CloudNativePG's", owner("postgresql.cnpg.io/v1", "Cluster"), says="Cluster ledger, and set spec.enablePDB"
)
table.blocks("another operator's", owner("db.example/v1", "Database"), says="would undo an edit")
table.blocks("AKS's", kept_by(labels={"addonmanager.kubernetes.io/mode": "Reconcile"}), says="AKS keeps this budget")


def image(name=None, version="1.34.3", **more):
    return pool(nodeImageVersion=name, orchestratorVersion=version, **more)


table.about("node-image-unavailable")
table.blocks(
    "Azure Linux 2.0", image("AKSAzureLinux-V2gen2-202512.06.0", "1.31.9"), says="pool apps It runs Azure Linux 2"
)
table.blocks("known by its version", image(version="1.31.9", osSKU="AzureLinux"), says="from 2026-03-31")
table.blocks("known by its SKU", image(osSKU="Windows2019", osType="Windows"), says="Windows Server 2019")
table.passes("Azure Linux 3.0", image("AKSAzureLinux-V3gen2-202608.06.0", osSKU="AzureLinux"))
table.passes("which follows from the version", image(osSKU="AzureLinux"), properties(supportPlan="AKSLongTermSupport"))
