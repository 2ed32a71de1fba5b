"""Removes the grants of the identity that a migration replaced, a day or more later."""

from activities.kit.check import checks_in
from activities.kit.checks.grants import too_many_grants
from activities.kit.checks.sets import ALWAYS
from activities.kit.phases import Phases
from activities.kit.runbook import PlanDetails, Runbook
from activities.kit.steps.grants import Grant
from activities.runbooks.vnet_integration.appbox.checks import appbox_not_ready
from activities.runbooks.vnet_integration.cleanup import checks
from activities.runbooks.vnet_integration.cleanup.snapshot import CleanupParameters, CleanupSnapshot
from activities.runbooks.vnet_integration.cleanup.steps import DeleteLegacyObject, RevokeGrant
from shared.models.resource_id import last_segment

_OWNERS = {
    "none": "No owner is said to bring these assignments back.",
    "terraform": "Terraform would create again any of these assignments that is in its state.",
    "bicep": "A deployment would create again any of these assignments that is in its template.",
    "external": "Its owner would create again any of these assignments that is in its desired state.",
    "appbox": "Crossplane would bring back an assignment deleted in Azure, so its objects are deleted instead.",
}


def phases(snapshot: CleanupSnapshot) -> Phases | None:
    if not snapshot.migrated:
        return None
    if snapshot.uses_appbox:
        address = snapshot.appbox.address
        return Phases(change=[DeleteLegacyObject(address=address, name=old.name) for old in snapshot.legacy_objects])
    held = snapshot.former_assignments
    return Phases(change=[RevokeGrant(name=last_segment(old.id), grant=Grant.like(old)) for old in held])


def details_of(snapshot: CleanupSnapshot) -> PlanDetails:
    return PlanDetails(resolved={"former_principal_id": snapshot.former_principal}, notes=[_OWNERS[snapshot.owner]])


RUNBOOK = Runbook(
    name="vnet-integration-cleanup",
    version=1,
    summary="Remove the grants of the identity that vnet-integration replaced.",
    parameters=CleanupParameters,
    snapshot=CleanupSnapshot,
    checks=[*ALWAYS, appbox_not_ready, *checks_in(checks), too_many_grants],
    phases=phases,
    details=details_of,
)
