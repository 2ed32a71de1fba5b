"""What AKS would refuse of the version, or an owner take back."""

from activities.kit.check import Findings, blocker, check
from activities.kit.checks.owner import owner_would_revert
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot
from shared.arm.versions import is_at, is_behind, is_too_far_behind

owner = owner_would_revert(
    lambda snapshot: f"create {snapshot.blue.name} again, and knows nothing of {snapshot.only.green.name}",
    attached="blue-green",
    afterwards=lambda snapshot: True,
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
    offered = (
        snapshot.control_plane_offers if snapshot.upgrades_control_plane_alone else snapshot.pool_offers
    ).versions
    if not any(is_at(version, snapshot.version) for version in offered):
        fix = f"Choose one that is offered, such as {offered[-1]}." if offered else "Wait until one is offered."
        yield blocker(
            snapshot.cluster.name, f"AKS offers no upgrade from {snapshot.cluster.version} to {snapshot.version}.", fix
        )


@check("version-skew", when=lambda snapshot: snapshot.upgrades_control_plane_alone, waivable=False)
def version_skew(snapshot: BlueGreenSnapshot) -> Findings:
    """The control plane's upgrade would leave a pool more minor versions behind than AKS allows."""
    for pool in snapshot.cluster.agent_pool_profiles:
        if pool.version and is_too_far_behind(pool.version, snapshot.version):
            message = f"It is at {pool.version}, too far behind a control plane at {snapshot.version}."
            yield blocker(f"pool {pool.name}", message, f"Upgrade it to {snapshot.cluster.version} first.")
