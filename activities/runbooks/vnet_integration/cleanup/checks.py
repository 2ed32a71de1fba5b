from datetime import timedelta

from activities.kit.check import Findings, blocker, check, unknown
from activities.kit.steps.grants import Grant
from activities.runbooks.vnet_integration.cleanup.snapshot import CleanupSnapshot
from shared.models.owner import APPLIED_OWNERS
from shared.models.resource_id import last_segment, same

# AKS can go on using the former identity for hours.
WAIT = timedelta(days=1)
_GRANT_IN_FORCE_AFTER = timedelta(hours=1)


def _in_azure(snapshot: CleanupSnapshot) -> bool:
    return snapshot.migrated and snapshot.owner != "appbox"


@check("not-migrated", when=lambda snapshot: True, waivable=False)
def not_migrated(snapshot: CleanupSnapshot) -> Findings:
    """The cluster is not converted, has no user-assigned identity, or is still owed its restart."""
    if not snapshot.migrated or (snapshot.restart and not snapshot.restart.done):
        yield blocker(snapshot.cluster.name, "Its migration is not finished.", "Finish vnet-integration first.")


@check("cleanup-too-soon", when=lambda snapshot: snapshot.migrated)
def cleanup_too_soon(snapshot: CleanupSnapshot) -> Findings:
    """The migration was less than a day ago. Only where there is no record of it can this be waived."""
    if snapshot.migrated_at is None:
        fix = "If it was more than a day ago, waive this."
        yield unknown(snapshot.cluster.name, "Nothing here records when the cluster was migrated.", fix)
    elif (earliest := snapshot.migrated_at + WAIT) > snapshot.inputs.now:
        message = "It was migrated less than a day ago, and AKS may still be using the former identity."
        yield blocker(snapshot.cluster.name, message, f"Come back after {earliest:%Y-%m-%d %H:%M} UTC.", waivable=False)


@check("former-identity", when=_in_azure)
def former_identity(snapshot: CleanupSnapshot) -> Findings:
    """The replaced identity is not known, is the one in use, or may serve something else too."""
    name, principal, record = snapshot.cluster.name, snapshot.former_principal, snapshot.former
    if principal is None:
        # A recorded migration with no former identity kept the one that it had: there is nothing to remove.
        if snapshot.restart is None:
            message = "Nothing here records which identity the migration replaced."
            yield blocker(name, message, "Give its object id as former_principal_id.", waivable=False)
    elif same(principal, snapshot.cluster.identity.principal):
        yield blocker(principal, "The cluster uses this identity now.", "Correct former_principal_id.", waivable=False)
    elif record and not same(principal, record.principal_id):
        message = f"The migration replaced {record.principal_id}, not this."
        yield blocker(principal, message, "Leave former_principal_id out.", waivable=False)
    elif record and record.identity_id:
        message = "It is user-assigned, so other resources may be using its grants."
        yield blocker(
            f"identity {last_segment(record.identity_id)}", message, "Make sure that none is, and waive this."
        )


@check("grants-not-in-force", when=lambda snapshot: snapshot.migrated)
def grants_not_in_force(snapshot: CleanupSnapshot) -> Findings:
    """The new identity lacks a grant that is to be removed from the old one, or has had it for under an hour."""
    if snapshot.uses_appbox:
        for legacy in snapshot.legacy_objects:
            if legacy.successor_fault:
                message = f"What replaces it is not in force: {legacy.successor_fault}."
                yield blocker(f"RoleAssignment {legacy.name}", message, "Get that Ready first.", waivable=False)
        return
    cutoff = snapshot.inputs.now - _GRANT_IN_FORCE_AFTER
    for grant in map(Grant.like, snapshot.former_assignments):
        settled = [
            held for held in snapshot.present_assignments if held.created_on is None or held.created_on <= cutoff
        ]
        if not grant.met_by(settled):
            cause = (
                "has had it for less than an hour" if grant.met_by(snapshot.present_assignments) else "does not have it"
            )
            fix = "Grant it and wait an hour, or remove the old assignment by hand if it is not needed."
            yield blocker(str(grant), f"The cluster's present identity {cause}.", fix, waivable=False)


@check("owner-would-restore", when=lambda snapshot: snapshot.migrated and snapshot.owner in APPLIED_OWNERS)
def owner_would_restore(snapshot: CleanupSnapshot) -> Findings:
    """A tool owns the cluster, and would create again any old assignment that is in its desired state."""
    if snapshot.former_assignments:
        yield blocker(
            snapshot.cluster.name,
            f"Its owner, {snapshot.owner}, may keep the old assignments, and would then create them again.",
            "Remove those that it keeps from its desired state, and apply. Waive this to remove the rest.",
        )
