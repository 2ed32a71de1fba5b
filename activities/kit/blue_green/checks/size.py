"""What a green pool of another size runs into."""

from collections import defaultdict
from collections.abc import Iterator

from activities.kit.blue_green.replacement import Replacement, ReplacingSnapshot
from activities.kit.check import Findings, blocker, can_be_asked, check, warning
from shared.arm import quota
from shared.arm.cluster import Pool
from shared.kube import kinds
from shared.kube.nodes import name_of, nodes_of
from shared.kube.pods import live_pod
from shared.kube.requests import Requests, allocatable, requests_of
from shared.models.resource_id import same


def _resized(snapshot: ReplacingSnapshot) -> Iterator[tuple[Replacement, quota.Size]]:
    """A size that the region lacks is left to size-unavailable."""
    for found in snapshot.replacements:
        if found.new_size and (size := snapshot.size_named(found.new_size)):
            yield found, size


@check("size-unavailable", waivable=False)
def size_unavailable(snapshot: ReplacingSnapshot) -> Findings:
    """vm_size is not to be had in the region or in one of the pool's zones, or not for its mode, OS or OS disk."""
    region = snapshot.cluster.location
    for found in (found for found in snapshot.replacements if found.new_size):
        subject, size = f"size {found.new_size} for {found.blue.name}", snapshot.size_named(found.new_size)
        fix = f"Choose another. `az vm list-skus -l {region} --all` shows the sizes and their zones."
        if size is None or size.is_restricted:
            yield blocker(subject, f"Azure does not offer it to this subscription in {region}.", fix)
            continue
        if lacking := sorted(set(found.blue.availability_zones) - set(size.zones)):
            yield blocker(subject, f"The pool is in zone {', '.join(lacking)}, where Azure does not offer it.", fix)
        if same(found.blue.os_disk_type, "Ephemeral") and not size.has_ephemeral_disk:
            yield blocker(subject, "The pool's OS disks are ephemeral, and it has no local disk for them.", fix)
        yield from (blocker(subject, refusal, "Choose another.") for refusal in _refusals(found.green, size))


def _refusals(pool: Pool, size: quota.Size) -> Iterator[str]:
    # The documentation asks for four vCPUs, and AKS's own tests make system pools with two.
    is_small = size.vcpus < 2 or size.memory_gib < 4 or pool.vm_size.lower().startswith("standard_b")
    if same(pool.mode, "System") and is_small:
        yield "A system pool needs two vCPUs and 4 GB, and no size of the B series."
    if size.architecture == "arm64" and same(pool.os_type, "Windows"):
        yield "AKS has no Windows for Arm."
    if size.architecture == "arm64" and pool.enable_fips and not pool.os_sku.lower().startswith("azurelinux"):
        yield "On Arm, only Azure Linux 3 has FIPS."


@check("os-disk-shrinks")
def os_disk_shrinks(snapshot: ReplacingSnapshot) -> Findings:
    """The local disk of vm_size is smaller than blue's ephemeral OS disks, so green's are too. It is a warning."""
    for found in (found for found in snapshot.replacements if found.new_disk):
        message = f"Its OS disks have {found.blue.os_disk_size_gb} GiB, and a {found.new_size} holds {found.new_disk}."
        yield warning(f"pool {found.blue.name}", message, "Make sure that images, logs and emptyDir volumes fit.")


@check("architecture-changes")
def architecture_changes(snapshot: ReplacingSnapshot) -> Findings:
    """vm_size has another kind of processor. No read can tell whether the pods' images are built for it."""
    for found, size in _resized(snapshot):
        present = snapshot.size_named(found.blue.vm_size)
        if (before := present.architecture if present else "amd64") != size.architecture:
            message = (
                f"It is {before}, and {found.new_size} is {size.architecture}. No image for one runs on the other."
            )
            fix = f"Make sure that every image on it, the DaemonSets' too, has a build for {size.architecture}."
            yield blocker(f"pool {found.blue.name}", message, f"{fix} Then waive this.")


@check("pods-do-not-fit", when=can_be_asked)
def pods_do_not_fit(snapshot: ReplacingSnapshot) -> Findings:
    """A pod on blue asks for more than a node of vm_size has, or all of them for more than green will have."""
    for found, size in _resized(snapshot):
        agents, pods = _requested(snapshot, found)
        room = allocatable(size, found.blue.max_pods) - agents
        too_large = {workload: asked for workload, asked in pods if asked.beyond(room)}
        for workload, asked in too_large.items():
            message = f"Its pod asks for {asked}, and beside the DaemonSets a {found.new_size} has {room}."
            yield blocker(workload, message, "Lower its requests, or choose a larger size.")
        needed = 0 if too_large else room.nodes_for([asked for _, asked in pods])
        # Green's autoscaler gets blue's bounds, and would take away what is above them.
        most = found.blue.max_count if found.blue.autoscaling else needed
        if needed > min(found.size, most):
            fix = f"Set initial_size to {needed}{', and raise the maximum of its autoscaler first' * (needed > most)}."
            message = f"Its pods need about {needed} nodes of {found.new_size}, and would have {min(found.size, most)}."
            yield blocker(f"pool {found.blue.name}", message, fix)


def _requested(snapshot: ReplacingSnapshot, found: Replacement) -> tuple[Requests, list[tuple[str, Requests]]]:
    """What the DaemonSets take of a node, and by workload what each other pod asks for."""
    nodes = set(map(name_of, nodes_of(snapshot.nodes, found.blue.name)))
    agents, pods = defaultdict[str, Requests](Requests), []
    on_blue = snapshot.kubernetes.read(
        kinds.POD,
        lambda it: (live_pod(it), requests_of(it)) if (it.get("spec") or {}).get("nodeName") in nodes else None,
    )
    for pod, asked in filter(None, on_blue):
        if pod and pod.movable:
            pods.append((snapshot.workload_of(pod), asked))
        elif pod:
            agents[pod.node] += asked
    return max(agents.values(), key=lambda asked: (asked.memory, asked.cpu), default=Requests()), pods
