"""What Azure would refuse of a green pool."""

from collections.abc import Sequence

from activities.kit.blue_green.replacement import Replacement, ReplacingSnapshot
from activities.kit.check import Findings, blocker, check, once_each
from activities.kit.checks.capacity import Extra, lacking_addresses, lacking_pod_ranges, lacking_ports, lacking_quota
from activities.kit.steps.pools import longest_name
from shared.arm import node_images
from shared.models.resource_id import same

MAX_BATCHES = 100
Group = Sequence[Replacement]


@check("pool-unusable", waivable=False)
def pool_unusable(snapshot: ReplacingSnapshot) -> Findings:
    """Blue is stopped or no scale set, green's name is taken or too long, or there would be over 100 batches."""
    taken = {pool.name for pool in snapshot.cluster.agent_pool_profiles}
    for found in snapshot.replacements:
        blue, green, subject = found.blue, found.green.name, f"pool {found.blue.name}"
        if not same(blue.type, "VirtualMachineScaleSets"):
            message = f"It is of type {blue.type}, which cannot be grown by a count."
            yield blocker(subject, message, "Upgrade it in place, with the strategy rolling of cluster-upgrade.")
        if same(blue.power_state.code, "Stopped"):
            yield blocker(subject, "It is stopped.", "Start it.")
        if green in taken:
            yield blocker(f"pool {green}", "The cluster has a pool of that name.", "Choose another green_name.")
        taken.add(green)
        if len(green) > longest_name(blue):
            message = f"A {blue.os_type} pool's name has at most {longest_name(blue)} characters."
            yield blocker(f"pool {green}", message, "Choose a shorter green_name.")
        if found.batches > MAX_BATCHES:
            message = f"It would take {found.batches} batches, of at most {MAX_BATCHES}."
            yield blocker(subject, message, "Raise batch_size.")


@check("auto-upgrade-channel", when=lambda snapshot: snapshot.upgrades_control_plane_alone, waivable=False)
def auto_upgrade_channel(snapshot: ReplacingSnapshot) -> Findings:
    """The cluster has an auto-upgrade channel, under which AKS refuses to upgrade the control plane alone."""
    if channel := snapshot.cluster.auto_upgrade_profile.version_channel:
        yield blocker(
            f"channel {channel}",
            "With an auto-upgrade channel, AKS upgrades the control plane only together with every pool.",
            "Run `az aks update --auto-upgrade-channel none` first, and set it again afterwards.",
        )


@check("node-image-differs", waivable=False)
def node_image_differs(snapshot: ReplacingSnapshot) -> Findings:
    """node_image is set, and a new pool would get another. An image cannot be chosen."""
    for found in snapshot.replacements:
        # Only blue's next image can be read. Of any other, the run finds out when it has created green.
        if (wanted := found.settings.node_image) and _is_like_blue(snapshot, found):
            latest = snapshot.offers_to(found.blue).latest_node_image_version
            if not same(latest, wanted):
                message = f"It would get {latest}, not {wanted}."
                yield blocker(f"pool {found.green.name}", message, f"Test {latest}, and ask for that.")


def _is_like_blue(snapshot: ReplacingSnapshot, found: Replacement) -> bool:
    changes = node_images.changes(found.blue, found.green, snapshot.cluster.version)
    return found.blue in snapshot.cluster.agent_pool_profiles and not (found.new_os or found.new_size or changes)


def short_of_quota(snapshot: ReplacingSnapshot, groups: Sequence[Group]) -> Findings:
    """A group's blue pools are gone before the next group's green ones come."""
    extra: Extra = []
    for group in groups:
        extra += [(found.green, found.size) for found in group]
        yield from lacking_quota(snapshot, extra, _who(group), "Ask for more quota.")
        extra += [(found.blue, -found.blue.nodes) for found in group]


def short_of_addresses(snapshot: ReplacingSnapshot, group: Group) -> Findings:
    fix = "Free some, or lower maxPods or the autoscaler's maximum."
    yield from lacking_addresses(snapshot, _at_their_largest(group), _who(group), fix)
    extra = [(found.blue, found.size) for found in group]
    yield from lacking_pod_ranges(snapshot, extra, "Scale down first, or upgrade in place.")


def short_of_ports(snapshot: ReplacingSnapshot, group: Group) -> Findings:
    return lacking_ports(snapshot, _at_their_largest(group), "")


def _at_their_largest(group: Group) -> Extra:
    """Blue's autoscaler is held while both exist, but green gets its bounds before blue goes."""
    return [(found.blue, max(found.size, found.blue.most_nodes)) for found in group]


def _who(group: Group) -> str:
    return f"The nodes of {', '.join(found.green.name for found in group)}"


@check("vcpu-quota", waivable=False)
def vcpu_quota(snapshot: ReplacingSnapshot) -> Findings:
    """The quota of the region, or of the family of green's size, cannot hold green at full size beside blue."""
    return once_each(short_of_quota(snapshot, snapshot.side_by_side))


@check("subnet-addresses")
def subnet_addresses(snapshot: ReplacingSnapshot) -> Findings:
    """A subnet or the pod range cannot hold green beside the other pools, each at its autoscaler's maximum."""
    return once_each(found for group in snapshot.side_by_side for found in short_of_addresses(snapshot, group))


@check("snat-ports")
def snat_ports(snapshot: ReplacingSnapshot) -> Findings:
    """The outbound addresses have too few ports for green beside the other pools."""
    return once_each(found for group in snapshot.side_by_side for found in short_of_ports(snapshot, group))
