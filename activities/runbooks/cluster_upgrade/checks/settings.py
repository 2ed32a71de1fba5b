"""What in the cluster's settings, or in the parameters, stands in an upgrade's way."""

from datetime import UTC

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.checks.owner import owner_would_revert
from activities.kit.reading import attempt
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from shared.arm import entra
from shared.models.resource_id import same

MAX_BATCHES_IN_ALL = 300

owner = owner_would_revert(
    lambda snapshot: "create the old pools again" if snapshot.replacements else "try to set the versions back",
    attached="cluster-upgrade",
    afterwards=lambda snapshot: bool(snapshot.replacements),
)


@check("pool-unknown", when=lambda snapshot: snapshot.has_work and not snapshot.inputs.approved)
def pool_unknown(snapshot: UpgradeSnapshot) -> Findings:
    """The parameter pools names a pool that the cluster does not have."""
    for name in sorted(snapshot.parameters.pools.keys() - snapshot.pools.keys()):
        fix = "Correct the name. If only some clusters of a rollout have that pool, waive this."
        yield blocker(f"pool {name}", f"There is none. The cluster has: {', '.join(snapshot.pools)}.", fix)


@check("too-many-batches", waivable=False)
def too_many_batches(snapshot: UpgradeSnapshot) -> Findings:
    """The pools together would take over 300 batches."""
    if (batches := sum(found.batches for found in snapshot.replacements)) > MAX_BATCHES_IN_ALL:
        message = f"Its pools would take {batches} batches, of at most {MAX_BATCHES_IN_ALL}."
        yield blocker(snapshot.cluster.name, message, "Raise batch_size.")


@check("force-upgrade-left-on")
def force_upgrade_left_on(snapshot: UpgradeSnapshot) -> Findings:
    """forceUpgrade is on, so AKS skips its own checks and drains through PodDisruptionBudgets."""
    override = snapshot.cluster.upgrade_settings.override_settings
    until = override.until and override.until.replace(tzinfo=override.until.tzinfo or UTC)
    if override.force_upgrade and until and until > snapshot.span.opens:
        yield blocker(
            snapshot.cluster.name,
            f"forceUpgrade holds until {until:%Y-%m-%d %H:%M %Z}. With it AKS does not look for removed APIs in use, "
            "and its drains ignore every PodDisruptionBudget.",
            "Run `az aks update --disable-force-upgrade`. If it is on for this very upgrade, waive this.",
        )


@check("spot-pool-not-drained")
def spot_pool_not_drained(snapshot: UpgradeSnapshot) -> Findings:
    """AKS upgrades a Spot pool in place without a surge or a drain. It is a warning."""
    for name in dict.fromkeys(old.name for old, _ in snapshot.in_place if same(old.scale_set_priority, "Spot")):
        message = "AKS replaces Spot nodes without draining them, whatever their pods' budgets say."
        yield warning(f"pool {name}", message, "If that matters, give this pool the strategy blue-green.")


@check("service-principal-expired", when=lambda snapshot: snapshot.has_work and snapshot.cluster.uses_service_principal)
def service_principal_expired(snapshot: UpgradeSnapshot) -> Findings:
    """The cluster's service principal has no secret that outlasts the run. If that cannot be read, it is a warning."""
    client_id = snapshot.cluster.service_principal_profile.client_id
    subject, read = f"service principal {client_id}", attempt(lambda: entra.secrets_end(snapshot.arm, client_id))
    fix = "Give the cluster a new secret with `az aks update-credentials`, or move it to a managed identity."
    if read.failure:
        message = f"Whether its secret has expired cannot be read ({read.failure.code}). AKS refuses an upgrade if so."
        yield warning(subject, message, f"Look with `az ad app credential list --id {client_id}`.")
    elif (ends := read.value) is None:
        yield blocker(subject, "Entra has no such service principal, so AKS can make no node.", fix)
    elif not ends or ends[-1] <= snapshot.span.closes:
        state = f"Its last secret is valid until {ends[-1]:%Y-%m-%d}" if ends else "It has no secret"
        yield blocker(subject, f"{state}. Without one, AKS can make no node.", fix)
    elif ends[0] <= snapshot.span.closes:
        message = f"One of its secrets is valid until {ends[0]:%Y-%m-%d}, and no read tells which the cluster has."
        yield warning(subject, message, fix)
