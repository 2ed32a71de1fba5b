"""The way to the version."""

from activities.kit.check import Findings, blocker, check, warning
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from shared.arm.releases import mesh_revisions
from shared.arm.versions import is_behind, minor
from shared.kube.health import pool_of
from shared.kube.nodes import name_of, version_of
from shared.models.resource_id import same
from shared.text import some_of


@check("version-not-offered", waivable=False)
def version_not_offered(snapshot: UpgradeSnapshot) -> Findings:
    """No upgrades that AKS offers lead to the version, under the cluster's support plan."""
    if snapshot.pool_version:
        return
    paths, target = snapshot.paths, snapshot.target
    release, furthest = paths.releases.get(minor(target)), paths.hops_to("1.999")
    fix = f"Choose one on the way: {', '.join(hop.version for hop in furthest)}." if furthest else "Wait for an offer."
    if release is None:
        why = f"{snapshot.cluster.location} has no such version"
    elif release.is_preview:
        why = "it is a preview"
    elif not paths.is_supported(target):
        why, fix = "it has only long-term support", f"{fix} Or move to the Premium tier with AKSLongTermSupport first."
    else:
        why = "the upgrades on offer do not lead there"
    if is_behind(snapshot.cluster.version, target):
        yield blocker(snapshot.cluster.name, f"It cannot go from {snapshot.cluster.version} to {target}: {why}.", fix)
    else:
        fix = f"Choose the control plane's version, {snapshot.cluster.version}."
        yield blocker(snapshot.cluster.name, f"Its pools cannot go to {target}: {why}.", fix)


@check("version-skew")
def version_skew(snapshot: UpgradeSnapshot) -> Findings:
    """A pool has to move twice, since it may not stay that far behind the control plane. It is a warning."""
    for move in (move for move in snapshot.moves if not move.is_last):
        message = f"As it is, at {move.old.version}, it would keep AKS from taking the control plane all the way."
        fix = f"The plan takes it to {move.new.version} first, so its pods are moved once more."
        yield warning(f"pool {move.old.name}", message, fix)


@check("no-gates-between-pools")
def no_gates_between_pools(snapshot: UpgradeSnapshot) -> Findings:
    """Out of support, under a channel or on availability sets, AKS upgrades all at once. For rolling, a warning."""
    channel = snapshot.cluster.auto_upgrade_profile.version_channel
    is_promised = any(snapshot.settings_of(pool).strategy == "blue-green" for pool in snapshot.pools.values())
    for upgrade in [upgrade for upgrade in snapshot.upgrades if upgrade.pools][:1]:
        if snapshot.is_on_availability_sets:
            subject, why = snapshot.cluster.name, "Its nodes are in availability sets"
            fix = "For gates and a way back, migrate it to a Virtual Machines pool first."
        elif channel and not upgrade.hop.is_out_of_support:
            subject, why = f"channel {channel}", "It has an auto-upgrade channel"
            fix = "For gates and a way back, run `az aks update --auto-upgrade-channel none` first."
        else:
            subject, why = snapshot.cluster.name, f"{snapshot.cluster.version} is out of support, as this upgrade is"
            fix = (
                "Move the workloads to a new cluster instead, or accept the risk"
                + ", and waive this" * is_promised
                + "."
            )
        message = (
            f"{why}. So AKS takes the control plane to {upgrade.hop.version} only together with every pool: in place, "
            "with no gate in between and no way back."
        )
        yield (blocker if is_promised else warning)(subject, message, fix)


def _provisions(snapshot: UpgradeSnapshot) -> bool:
    return same(snapshot.cluster.node_provisioning_profile.mode, "Auto") and not snapshot.cluster.stopped


@check("nodes-behind", when=lambda snapshot: snapshot.has_work or _provisions(snapshot))
def nodes_behind(snapshot: UpgradeSnapshot) -> Findings:
    """Azure shows a version that Nodes do not run, as after an upgrade that failed. It is a warning."""
    for name, version in snapshot.lagging.items():
        message = f"Azure shows it at {snapshot.pools[name].version}, and it has a Node at {version}."
        yield warning(f"pool {name}", message, "Find out what stopped its last upgrade. The plan includes it.")
    if _provisions(snapshot):
        own = {name_of(node): version_of(node) for node in snapshot.nodes if pool_of(node) not in snapshot.pools}
        if old := [name for name, found in own.items() if found and minor(found) < minor(snapshot.cluster.version)]:
            message = f"It has not replaced these, which are behind the control plane: {some_of(old)}."
            yield warning(
                "node auto-provisioning", message, "Look at its disruption budgets. The plan leaves them out."
            )


def _has_istio(snapshot: UpgradeSnapshot) -> bool:
    return same(snapshot.cluster.service_mesh_profile.mode, "Istio") and snapshot.has_work and bool(snapshot.upgrades)


@check("istio-revision", when=_has_istio)
def istio_revision(snapshot: UpgradeSnapshot) -> Findings:
    """A revision of the Istio add-on does not support a version on the way. AKS itself does not check that."""
    known, plan = mesh_revisions(snapshot.arm, snapshot.cluster), snapshot.cluster.support_plan.lower()
    versions = [upgrade.hop.version for upgrade in snapshot.upgrades]
    fitting = [name for name, found in sorted(known.items()) if all(found.fits(it, plan) for it in versions)]
    for name in snapshot.cluster.service_mesh_profile.istio.revisions:
        for version in [it for it in versions if name not in known or not known[name].fits(it, plan)][:1]:
            fix = f"Take the mesh to {fitting[0]} first." if fitting else "Upgrade in parts, and the mesh in between."
            yield blocker(f"Istio revision {name}", f"AKS does not list it as fit for 1.{minor(version)}.", fix)
