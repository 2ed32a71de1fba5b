"""What a reimage of every node runs into on Azure's side."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from activities.kit.check import Findings, blocker, check, once_each, unknown, warning
from activities.kit.checks.capacity import Extra, lacking_addresses, lacking_pod_ranges, lacking_ports, lacking_quota
from activities.kit.snapshot import ClusterSnapshot
from shared.arm.cluster import PREVIEW_API, Cluster, Pool
from shared.arm.maintenance import CLUSTER_UPGRADES, NODE_UPGRADES
from shared.arm.versions import minor
from shared.models.plan import Finding
from shared.models.resource_id import same
from shared.models.run import SAFE_POINT

# The minor version from which AKS tries one surge node if it cannot have them all.
_FALLS_BACK_FROM = 35
_LARGEST_SCALE_SET = 1000


def _reimages(snapshot: ClusterSnapshot) -> bool:
    return snapshot.has_work and bool(snapshot.drained_pools)


@check("surge-capacity", when=_reimages)
def surge_capacity(snapshot: ClusterSnapshot) -> Findings:
    """Surge nodes lack quota, addresses, a pod range or SNAT ports. If AKS can fall back to fewer, it is a warning."""
    found = [finding for pools in snapshot.reimaged_together for finding in _surging(snapshot, pools)]
    return once_each(sorted(found, key=Finding.gravity))


def _surging(snapshot: ClusterSnapshot, pools: list[Pool]) -> Findings:
    wanted = [(pool, pool.surge) for pool in pools]
    least = [(pool, _least_surge(snapshot, pool)) for pool in pools]
    blockers = {finding.object: finding for finding in _lacking_room(snapshot, least)}
    yield from blockers.values()
    for finding in _lacking_room(snapshot, wanted) if wanted != least else []:
        if finding.object not in blockers:
            slower = "AKS then falls back to fewer or none, which takes longer than the plan's estimate."
            yield warning(finding.object, f"{finding.message} {slower}", finding.fix)


def _least_surge(snapshot: ClusterSnapshot, pool: Pool) -> int:
    if pool.unavailable:
        return 0
    return min(pool.surge, 1) if minor(pool.version or snapshot.cluster.version) >= _FALLS_BACK_FROM else pool.surge


def _lacking_room(snapshot: ClusterSnapshot, surge: Extra) -> Findings:
    who, lower = "The surge nodes", "lower the pools' maxSurge"
    for pool, nodes in surge:
        if pool.nodes + nodes > _LARGEST_SCALE_SET:
            message = f"With its surge it would have {pool.nodes + nodes} nodes, of at most {_LARGEST_SCALE_SET}."
            yield blocker(f"pool {pool.name}", message, "Lower its maxSurge.")
    yield from lacking_addresses(snapshot, surge, who, f"Free some addresses, or {lower}.")
    yield from lacking_pod_ranges(snapshot, surge, f"Scale down first, or {lower}.")
    yield from lacking_ports(snapshot, surge, f"Or {lower}.")
    yield from lacking_quota(snapshot, surge, who, f"Ask for more quota, or {lower}.")


@check("node-disruption-policy", when=_reimages)
def node_disruption_policy(snapshot: ClusterSnapshot) -> Findings:
    """The cluster's node disruption policy refuses a reimage, always or at the time of the run."""
    policy = snapshot.arm.get(Cluster, snapshot.cluster.id, PREVIEW_API).node_disruption_profile.node_disruption_policy
    name, fix = snapshot.cluster.name, "Set the policy to Allow for the window."
    if same(policy, "Block"):
        yield blocker(name, "Its node disruption policy is Block, so AKS refuses the reimage.", fix, waivable=False)
    # Without a schedule, AKS allows the operation at any time.
    elif same(policy, "AllowDuringMaintenanceWindow") and (schedule := snapshot.schedule(NODE_UPGRADES)):
        start = snapshot.span.opens
        if closed := next((at for at in [start, *_later_reimages(snapshot)] if not schedule.is_open(at)), None):
            message = (
                f"It allows a reimage only within {NODE_UPGRADES}, which is closed at {closed:%Y-%m-%d %H:%M} UTC."
            )
            yield blocker(name, message, f"Give the run a window inside that schedule. Or: {fix}")
        elif schedule.skips_some:
            message = f"It allows a reimage only within {NODE_UPGRADES}, whose interval may skip {start:%Y-%m-%d}."
            yield unknown(name, message, f"Confirm that the schedule is open then, and waive this. Or: {fix}")


def _later_reimages(snapshot: ClusterSnapshot) -> Iterator[datetime]:
    """When those of the first stage begin. A later stage is checked again when its turn comes."""
    at = snapshot.span.opens
    for step in takewhile(lambda step: step.kind != SAFE_POINT, snapshot.known_steps):
        yield from [at] if step.reimages else []
        at += timedelta(seconds=step.expected_seconds() if step.in_window else 0)


@check("auto-upgrade-overlap")
def auto_upgrade_overlap(snapshot: ClusterSnapshot) -> Findings:
    """An automatic upgrade may start during the run, because it has no schedule or one that overlaps."""
    profile = snapshot.cluster.auto_upgrade_profile
    channels = {CLUSTER_UPGRADES: profile.upgrade_channel, NODE_UPGRADES: profile.node_os_upgrade_channel}
    for name, channel in channels.items():
        if channel.lower() in {"", "none", "unmanaged"}:
            continue
        schedule = snapshot.schedule(name)
        overlap = schedule.overlap(snapshot.span) if schedule else None
        if schedule is None or overlap:
            when = f"between {overlap.opens:%a %H:%M} and {overlap.closes:%a %H:%M} UTC" if overlap else "at any time"
            yield warning(
                f"channel {channel}",
                f"AKS may start an upgrade {when}. The run would have to wait for it, and could miss its window.",
                f"Give {name} hours that are clear of the run's window.",
            )
