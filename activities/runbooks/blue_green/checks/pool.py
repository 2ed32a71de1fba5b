"""What Azure would refuse, or an owner take back."""

from activities.kit.check import Findings, blocker, check
from activities.kit.checks.capacity import lacking_addresses, lacking_pod_ranges, lacking_ports, lacking_quota
from activities.kit.checks.owner import owner_would_revert
from activities.kit.steps.pools import longest_name
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot
from shared.arm.versions import is_at, is_behind, minors_between
from shared.models.resource_id import same

MAX_BATCHES = 100
_MOST_MINORS_BEHIND = 3

owner = owner_would_revert(
    lambda snapshot: f"create {snapshot.blue.name} again, and knows nothing of {snapshot.green}",
    attached="blue-green",
    afterwards=True,
)


@check("pool-unusable", waivable=False)
def pool_unusable(snapshot: BlueGreenSnapshot) -> Findings:
    """Blue is stopped or no scale set, green's name is taken or too long, or there would be over 100 batches."""
    blue, subject = snapshot.blue, f"pool {snapshot.blue.name}"
    if not same(blue.type, "VirtualMachineScaleSets"):
        yield blocker(subject, f"It is of type {blue.type}, which cannot be grown by a count.", "Upgrade it in place.")
    if same(blue.power_state.code, "Stopped"):
        yield blocker(subject, "It is stopped.", "Start it.")
    if snapshot.green in {pool.name for pool in snapshot.cluster.agent_pool_profiles}:
        yield blocker(f"pool {snapshot.green}", "The cluster has a pool of that name.", "Choose another green_name.")
    if len(snapshot.green) > longest_name(blue):
        message = f"A {blue.os_type} pool's name has at most {longest_name(blue)} characters."
        yield blocker(f"pool {snapshot.green}", message, "Choose a shorter green_name.")
    if snapshot.batches > MAX_BATCHES:
        yield blocker(
            subject, f"It would take {snapshot.batches} batches, of at most {MAX_BATCHES}.", "Raise batch_size."
        )


@check("version-not-offered", waivable=False)
def version_not_offered(snapshot: BlueGreenSnapshot) -> Findings:
    """The version is older than blue's, or AKS does not offer it to the control plane or to the pool."""
    if is_at(snapshot.blue_version, snapshot.version) or is_at(snapshot.cluster.version, snapshot.version):
        return
    if is_behind(snapshot.version, snapshot.blue_version):
        yield blocker(
            f"pool {snapshot.blue.name}",
            f"It is at {snapshot.blue_version}, past {snapshot.version}.",
            "Choose a later one.",
        )
        return
    offered = (snapshot.control_plane_offers if snapshot.upgrades_control_plane else snapshot.pool_offers).versions
    if not any(is_at(version, snapshot.version) for version in offered):
        fix = f"Choose one that is offered, such as {offered[-1]}." if offered else "Wait until one is offered."
        yield blocker(
            snapshot.cluster.name, f"AKS offers no upgrade from {snapshot.cluster.version} to {snapshot.version}.", fix
        )


@check("version-skew", when=lambda snapshot: snapshot.upgrades_control_plane, waivable=False)
def version_skew(snapshot: BlueGreenSnapshot) -> Findings:
    """The control plane's upgrade would leave a pool more than three minor versions behind."""
    for pool in snapshot.cluster.agent_pool_profiles:
        if pool.version and minors_between(pool.version, snapshot.version) > _MOST_MINORS_BEHIND:
            message = f"It is at {pool.version}, too far behind a control plane at {snapshot.version}."
            yield blocker(f"pool {pool.name}", message, f"Upgrade it to {snapshot.cluster.version} first.")


@check("auto-upgrade-channel", when=lambda snapshot: snapshot.upgrades_control_plane, waivable=False)
def auto_upgrade_channel(snapshot: BlueGreenSnapshot) -> Findings:
    """The cluster has an auto-upgrade channel, under which AKS refuses to upgrade the control plane alone."""
    channel = snapshot.cluster.auto_upgrade_profile.upgrade_channel
    if channel.lower() not in {"", "none", "node-image"}:
        yield blocker(
            f"channel {channel}",
            "With an auto-upgrade channel, AKS upgrades the control plane only together with every pool.",
            "Run `az aks update --auto-upgrade-channel none` first, and set it again afterwards.",
        )


@check("node-image-differs", waivable=False)
def node_image_differs(snapshot: BlueGreenSnapshot) -> Findings:
    """node_image is set, and a new pool would get another. An image cannot be chosen."""
    latest, wanted = snapshot.pool_offers.latest_node_image_version, snapshot.parameters.node_image
    if wanted and not same(latest, wanted):
        yield blocker(
            f"pool {snapshot.green}", f"It would get {latest}, not {wanted}.", f"Test {latest}, and ask for that."
        )


@check("vcpu-quota", waivable=False)
def vcpu_quota(snapshot: BlueGreenSnapshot) -> Findings:
    """The quota cannot hold green at full size beside blue."""
    green = [(snapshot.blue, snapshot.green_size)]
    return lacking_quota(snapshot, green, f"The nodes of {snapshot.green}", "Ask for more quota.")


@check("subnet-addresses")
def subnet_addresses(snapshot: BlueGreenSnapshot) -> Findings:
    """A subnet or the pod range cannot hold green beside the other pools, each at its autoscaler's maximum."""
    blue, size = snapshot.blue, snapshot.green_size
    fix = "Free some, or lower maxPods or the autoscaler's maximum."
    # Blue's autoscaler is held while both exist, but green gets its bounds before blue goes.
    yield from lacking_addresses(snapshot, [(blue, max(size, blue.most_nodes))], f"The nodes of {snapshot.green}", fix)
    yield from lacking_pod_ranges(snapshot, [(blue, size)], "Scale down first, or upgrade in place.")


@check("snat-ports")
def snat_ports(snapshot: BlueGreenSnapshot) -> Findings:
    """The outbound addresses have too few ports for green beside the other pools."""
    return lacking_ports(snapshot, [(snapshot.blue, max(snapshot.green_size, snapshot.blue.most_nodes))], "")
