"""What fits blue's nodes, and would fit no others."""

from collections.abc import Iterator

from activities.kit.blue_green.replacement import Replacement, ReplacingSnapshot
from activities.kit.check import Findings, blocker, can_be_asked, check, once_each
from activities.kit.snapshot import Renewal
from shared.kube import kinds, placement
from shared.kube.client import Json
from shared.kube.health import pool_of
from shared.kube.nodes import is_cordoned, labels_of, name_of, nodes_of
from shared.kube.placement import HOSTNAME, POOL_LABELS, ZONE_LABELS, Confinement, Labels
from shared.models.plan import Finding


@check("pinned-to-pool", when=can_be_asked)
def pinned_to_pool(snapshot: ReplacingSnapshot) -> Findings:
    """A workload, volume or StorageClass needs blue's name, size or OS, one of its nodes, or a label that it lacks."""

    def finding(found: Replacement, subject: str, keys: list[str]) -> Finding:
        message = (
            f"It selects nodes by {', '.join(keys)}, in a way that fits {found.blue.name} and not {found.green.name}."
        )
        return blocker(subject, message, "Select by a label in the pool's nodeLabels, which green inherits.")

    return once_each(finding(*each) for each in _stranded(snapshot) if not set(each[2]) <= set(ZONE_LABELS))


@check("pinned-to-zone", when=can_be_asked)
def pinned_to_zone(snapshot: ReplacingSnapshot) -> Findings:
    """A workload or a volume on blue needs a zone that green will not be in."""

    def finding(found: Replacement, subject: str) -> Finding:
        zones = ", ".join(found.blue.availability_zones) or "none"
        message = f"It is tied to a zone that {found.green.name} will lack. The pool's zones are: {zones}."
        return blocker(subject, message, "Add a pool in that zone first, or move the data to a ZRS disk.")

    return once_each(finding(*each[:2]) for each in _stranded(snapshot) if set(each[2]) <= set(ZONE_LABELS))


def _stranded(snapshot: ReplacingSnapshot) -> Iterator[tuple[Replacement, str, list[str]]]:
    """Whatever is at home on a blue pool and would be nowhere else, with the labels that it selects by."""
    if not snapshot.replacements:
        return
    classes = snapshot.kubernetes.read(kinds.STORAGE_CLASS, _named_class)
    subjects = dict([*snapshot.confinements.items(), *classes])
    subjects |= {f"PersistentVolume {name_of(volume)}": placement.of_volume(volume) for volume in snapshot.volumes}
    blues, greens = _labels(snapshot)
    open_nodes = [node for node in snapshot.nodes if not (is_cordoned(node) or (node.get("spec") or {}).get("taints"))]
    others: list[Labels] = [labels_of(node) for node in open_nodes if pool_of(node) not in blues]
    for found in snapshot.replacements:
        others += [] if found.green.node_taints or found.green.name in blues else greens[found.green.name]
    for found in snapshot.replacements:
        blue, green, in_use = blues[found.blue.name], greens[found.green.name], _volumes_on(snapshot, found)
        for subject, confinement in subjects.items():
            # A DaemonSet has to be on green itself. Anything else may do with another pool.
            homes = green if subject.startswith("DaemonSet") else green + others
            if (subject in in_use or placement.admits(confinement, blue)) and not placement.admits(confinement, homes):
                yield found, subject, placement.keys(confinement)


def _volumes_on(snapshot: ReplacingSnapshot, found: Replacement) -> set[str]:
    elsewhere = {name_of(node) for node in snapshot.nodes if pool_of(node) != found.blue.name}
    claims = {claim for pod in snapshot.pods.tied.values() if pod.node not in elsewhere for claim in pod.claims}
    return {
        f"PersistentVolume {name_of(volume)}" for volume in snapshot.volumes if placement.claim_of(volume) in claims
    }


def _labels(snapshot: ReplacingSnapshot) -> tuple[dict[str, list[Labels]], dict[str, list[Labels]]]:
    """By pool, those of the blue nodes and those that the green ones will have."""
    blues: dict[str, list[Labels]] = {}
    greens: dict[str, list[Labels]] = {}
    for found in snapshot.replacements:
        name, nodes = found.blue.name, nodes_of(snapshot.nodes, found.blue.name)
        blues[name] = greens.get(name) or [
            {HOSTNAME: name_of(node), **dict.fromkeys(POOL_LABELS, name), **labels_of(node)} for node in nodes
        ]
        merged = {key: value for old in blues[name] for key, value in old.items()}
        labels = snapshot.new_labels(Renewal(found.blue, found.green), merged)
        zones = [f"{snapshot.cluster.location}-{zone}" for zone in found.blue.availability_zones]
        # AKS gives a node outside any zone its fault domain as the zone, and an empty one for disks.
        greens[found.green.name] = [labels | dict.fromkeys(ZONE_LABELS, zone) for zone in zones or ["0", ""]]
    return blues, greens


def _named_class(manifest: Json) -> tuple[str, Confinement]:
    return f"StorageClass {name_of(manifest)}", placement.of_storage_class(manifest)
