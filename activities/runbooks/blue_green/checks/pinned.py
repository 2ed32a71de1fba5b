"""What fits blue's nodes, and would fit no others."""

from collections.abc import Iterator

from activities.kit.check import Findings, blocker, can_be_asked, check
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot
from shared.kube import kinds, placement
from shared.kube.client import Json
from shared.kube.new_nodes import new_labels
from shared.kube.nodes import is_cordoned, labels_of, name_of, nodes_of
from shared.kube.placement import HOSTNAME, POOL_LABELS, ZONE_LABELS, Confinement, Labels


@check("pinned-to-pool", when=can_be_asked)
def pinned_to_pool(snapshot: BlueGreenSnapshot) -> Findings:
    """A workload, volume or StorageClass needs blue's name, one of its nodes, or a label that the pool lacks."""
    for subject, keys in _stranded(snapshot):
        if not set(keys) <= set(ZONE_LABELS):
            fits = f"{snapshot.blue.name} and not {snapshot.green}"
            message = f"It selects nodes by {', '.join(keys)}, in a way that fits {fits}."
            yield blocker(subject, message, "Select by a label in the pool's nodeLabels, which green inherits.")


@check("pinned-to-zone", when=can_be_asked)
def pinned_to_zone(snapshot: BlueGreenSnapshot) -> Findings:
    """A workload or a volume on blue needs a zone that green will not be in."""
    for subject, keys in _stranded(snapshot):
        if set(keys) <= set(ZONE_LABELS):
            zones = ", ".join(snapshot.blue.availability_zones) or "none"
            message = f"It is tied to a zone that {snapshot.green} will lack. The pool's zones are: {zones}."
            yield blocker(subject, message, "Add a pool in that zone first, or move the data to a ZRS disk.")


def _stranded(snapshot: BlueGreenSnapshot) -> Iterator[tuple[str, list[str]]]:
    """Whatever is at home on blue and would be nowhere else, with the labels that it selects by."""
    blue_nodes = nodes_of(snapshot.nodes, snapshot.blue.name)
    blue: list[Labels] = [
        {HOSTNAME: name_of(node), **_pool_name(snapshot.blue.name), **labels_of(node)} for node in blue_nodes
    ]
    others: list[Labels] = [
        labels_of(node)
        for node in snapshot.nodes
        if node not in blue_nodes and not is_cordoned(node) and not (node.get("spec") or {}).get("taints")
    ]
    green = _future_green(snapshot, blue)
    classes = snapshot.kubernetes.read(kinds.STORAGE_CLASS, _named_class)
    claims = {claim for pod in snapshot.pods.tied.values() for claim in pod.claims}
    subjects: list[tuple[str, Confinement, bool]] = [
        (name, found, False) for name, found in [*snapshot.confinements.items(), *classes]
    ]
    for volume in snapshot.volumes:
        in_use = placement.claim_of(volume) in claims
        subjects.append((f"PersistentVolume {name_of(volume)}", placement.of_volume(volume), in_use))
    for subject, confinement, in_use in subjects:
        # A DaemonSet has to be on green itself. Anything else may do with another pool.
        homes = green if subject.startswith("DaemonSet") else green + others
        if (in_use or placement.admits(confinement, blue)) and not placement.admits(confinement, homes):
            yield subject, placement.keys(confinement)


def _future_green(snapshot: BlueGreenSnapshot, blue: list[Labels]) -> list[Labels]:
    labels = new_labels(snapshot.blue, {key: value for old in blue for key, value in old.items()}, snapshot.green)
    zones = [f"{snapshot.cluster.location}-{zone}" for zone in snapshot.blue.availability_zones]
    # AKS gives a node outside any zone its fault domain as the zone, and an empty one for disks.
    return [labels | dict.fromkeys(ZONE_LABELS, zone) for zone in zones or ["0", ""]]


def _pool_name(name: str) -> dict[str, str]:
    return dict.fromkeys(POOL_LABELS, name)


def _named_class(manifest: Json) -> tuple[str, Confinement]:
    return f"StorageClass {name_of(manifest)}", placement.of_storage_class(manifest)
