"""Data that is lost with a node."""

import re
from functools import partial

from activities.kit.check import Findings, blocker, can_be_asked, check, unknown, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.kube import kinds, placement
from shared.kube.client import Json
from shared.kube.health import qualified_name
from shared.kube.node_folders import Folder, is_system_path
from shared.kube.nodes import labels_of, name_of, nodes_of
from shared.kube.placement import HOSTNAME
from shared.kube.pods import Pod
from shared.text import some_of

# CSI drivers, by where they keep a volume: on one node, on several, or on whatever their storage pool was given.
_ON_ITS_NODE = re.compile(
    r"localdisk\.csi\.|topolvm|(local|zfs|device|rawfile)\.csi\.openebs|direct-?(pv|csi)|hostpath"
)
_ON_SEVERAL = re.compile(r"longhorn|mayastor|(cstor|jiva)\.csi\.openebs|linstor|storageos")
_ON_ITS_POOL = re.compile(r"\.csi\.ceph\.com|portworx|containerstorage\.csi\.azure\.com")
_NAMES_A_NODE = re.compile(r"/(hostname|node|node-?name)$")
_FIX = "Move the data to an Azure disk or share. If it is backed up or can be rebuilt, waive this."


@check("local-data", when=can_be_asked)
def local_data(snapshot: ClusterSnapshot) -> Findings:
    """A volume or a host path keeps data on a node that is to go. An emptyDir that is named like data is a warning."""
    yield from _folders(snapshot)
    yield from _volumes(snapshot)


def _folders(snapshot: ClusterSnapshot) -> Findings:
    by_workload: dict[str, set[Folder]] = {}
    going, templates = _going(snapshot), snapshot.templates.values()
    taints = {
        name_of(node): pool.node_taints
        for pool in snapshot.renewed_pools
        for node in nodes_of(snapshot.nodes, pool.name)
    }
    agents = [
        pod
        for pod in templates
        if not pod.movable and (_nodes_for(pod, going) or (pod.ready and not snapshot.spared_nodes))
    ]
    # With no node spared, a workload's folders go even if it has no pod now.
    movable = [pod for pod in templates if pod.movable and not snapshot.spared_nodes]
    for pod in [*snapshot.pods.tied.values(), *movable, *agents]:
        folders = {
            it._replace(is_required=it.is_required and not _is_made(it.host_path, pod, agents, going, taints))
            for it in pod.folders
        }
        if folders := {folder for folder in folders if folder.holds_data or folder.is_required}:
            by_workload.setdefault(snapshot.workload_of(pod), set()).update(folders)
    for workload, folders in by_workload.items():
        message = f"What it has in volume {', '.join(map(str, sorted(folders)))} is lost with its node."
        if any(folder.is_required for folder in folders):
            fix = "Give it the type DirectoryOrCreate. If something makes it on each new node, waive this."
            yield blocker(workload, f"{message} No new node has the folder, and no pod starts without it.", fix)
        elif any(folder.host_path for folder in folders) and not workload.startswith("DaemonSet "):
            yield blocker(workload, message, _FIX)
        else:
            yield warning(workload, message, "Make sure that it can start without it.")


def _nodes_for(pod: Pod, going: list[dict[str, str]]) -> set[str]:
    return {labels[HOSTNAME] for labels in going if not pod.confinement or placement.admits(pod.confinement, [labels])}


def _is_made(path: str, pod: Pod, agents: list[Pod], going: list[dict[str, str]], taints: dict[str, list[str]]) -> bool:
    """By a DaemonSet, wherever the pod may run."""

    def open_to(it: Pod) -> set[str]:
        tolerated = partial(placement.tolerates, it.tolerations)
        return {node for node in _nodes_for(it, going) if all(map(tolerated, taints.get(node, [])))}

    made_on = {node for agent in agents if path in agent.folders_made for node in open_to(agent)}
    return bool(made_on) and open_to(pod) <= made_on


def _going(snapshot: ClusterSnapshot) -> list[dict[str, str]]:
    """The labels of each node that goes."""
    nodes = (node for node in snapshot.nodes if name_of(node) not in snapshot.spared_nodes)
    return [labels_of(node) | {HOSTNAME: name_of(node)} for node in nodes]


def _volumes(snapshot: ClusterSnapshot) -> Findings:
    users: dict[str, set[str]] = {}
    for pod in snapshot.pods.tied.values():
        for claim in pod.claims:
            users.setdefault(claim, set()).add(snapshot.workload_of(pod))
    going = _going(snapshot)
    lost = [
        (volume, place)
        for volume in snapshot.volumes
        if (place := place_of(volume)) and (volume.get("status") or {}).get("phase") != "Available"
    ]
    scratch = set(snapshot.kubernetes.read(kinds.CLAIM, _if_ephemeral)) if lost else set()
    for volume, place in lost:
        claim, nodes = placement.claim_of(volume), placement.of_volume(volume)
        is_on_one = place.startswith("one node")
        is_hit = not snapshot.spared_nodes or (is_on_one and (claim in users or _is_on(nodes, going)))
        is_elsewhere = is_on_one and (placement.keys(nodes) or claim in snapshot.pods.spared_claims)
        if claim in scratch or (is_elsewhere and not is_hit):
            continue
        used = f", which {some_of(sorted(users[claim]))} uses" if claim in users else ""
        held = f"It holds the claim {claim}{used}" if (volume.get("spec") or {}).get("claimRef") else "It holds data"
        subject, message = f"PersistentVolume {name_of(volume)}", f"{held}, and is on {place}."
        if (volume.get("status") or {}).get("phase") == "Released":
            yield warning(subject, f"{message} The claim has been deleted.", "Copy what is still wanted.")
        elif is_hit and not place.startswith("a storage pool"):
            yield blocker(subject, f"{message} Its data would be lost.", _FIX)
        else:
            fix = "Waive this if its data is on Azure disks or on nodes that stay. Otherwise move the data first."
            yield unknown(subject, f"{message} Whether that is on the nodes that go cannot be read.", fix)


def place_of(volume: Json) -> str | None:
    """Where its data is, unless that is outside the cluster."""
    spec = volume.get("spec") or {}
    driver = (spec.get("csi") or {}).get("driver") or ""
    if source := spec.get("local") or spec.get("hostPath"):
        is_plumbing = "hostPath" in spec and is_system_path(source.get("path", ""))
        return None if is_plumbing else f"one node, at {source.get('path')}"
    if _ON_SEVERAL.search(driver):
        return f"the nodes' own disks, through {driver}"
    if _ON_ITS_POOL.search(driver) or "portworxVolume" in spec:
        return f"a storage pool of {driver or 'Portworx'}"
    is_pinned = any(map(_NAMES_A_NODE.search, placement.keys(placement.of_volume(volume))))
    is_local = _ON_ITS_NODE.search(driver) or (is_pinned and not driver.endswith("csi.azure.com"))
    return f"one node, through {driver or 'its node affinity'}" if is_local else None


def _is_on(nodes: placement.Confinement, going: list[dict[str, str]]) -> bool:
    is_named = placement.values(nodes) & {labels[HOSTNAME] for labels in going}
    return bool(is_named or (placement.keys(nodes) and placement.admits(nodes, [*going])))


def _if_ephemeral(claim: Json) -> str | None:
    """A claim that is made for one pod, and deleted with it."""
    is_a_pods = any(owner.get("kind") == "Pod" for owner in claim["metadata"].get("ownerReferences") or [])
    return qualified_name(claim) if is_a_pods else None
