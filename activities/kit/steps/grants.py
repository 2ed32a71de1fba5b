"""Role assignments."""

import hashlib
import uuid
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult, Wait, left
from activities.kit.step import KINDS, Needs, Step, Write, Writes
from activities.kit.steps.update_cluster import while_busy
from activities.kit.steps.users import other_clusters, using_identity
from shared.arm.cache import ArmCache
from shared.arm.client import Accepted
from shared.arm.cluster import Cluster
from shared.arm.permissions import GRANT, Need
from shared.arm.views import Identity, RoleAssignment
from shared.models.failure import CutoverError
from shared.models.plan import PlannedStep
from shared.models.resource_id import last_segment, within
from shared.models.run import WINDOW
from shared.settings import Settings

SWITCH_IDENTITY = "switch_identity"
OWNER = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"
CONTRIBUTOR = "b24988ac-6180-42a0-ab88-20f7382dd24c"
READER = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
NETWORK_CONTRIBUTOR = "4d97b98b-1d4f-4787-a291-c67834d212e7"
DISK_ENCRYPTION_SET_OPERATOR = "136d308c-0937-4a49-9bd7-edfb42adbffc"
PRIVATE_DNS_ZONE_CONTRIBUTOR = "b12aa53e-6015-4669-85d0-8515ebb3ae7f"
MANAGED_IDENTITY_OPERATOR = "f1a07417-d97a-45cb-824c-7a7467783830"
KEY_VAULT_CRYPTO_USER = "12338af0-0e69-4776-bea7-57ae8d297424"
KEY_VAULT_CONTRIBUTOR = "f25e0fa2-a7c8-4377-a976-54943a77a395"

_NAMES = {
    OWNER: "Owner",
    CONTRIBUTOR: "Contributor",
    READER: "Reader",
    NETWORK_CONTRIBUTOR: "Network Contributor",
    DISK_ENCRYPTION_SET_OPERATOR: "Disk Encryption Set Operator for Managed Disks",
    PRIVATE_DNS_ZONE_CONTRIBUTOR: "Private DNS Zone Contributor",
    MANAGED_IDENTITY_OPERATOR: "Managed Identity Operator",
    KEY_VAULT_CRYPTO_USER: "Key Vault Crypto User",
    KEY_VAULT_CONTRIBUTOR: "Key Vault Contributor",
}


class Grant(BaseModel, frozen=True):
    role: str
    scope: str
    condition: str | None = None

    @classmethod
    def like(cls, assignment: RoleAssignment) -> "Grant":
        return cls(role=assignment.role, scope=assignment.at, condition=assignment.condition)

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.role} {self.scope.lower()}".encode()).hexdigest()[:8]

    def subscription(self, default: str) -> str:
        return self.scope.split("/")[2] if self.scope.lower().startswith("/subscriptions/") else default

    def met_by(self, assignments: list[RoleAssignment]) -> bool:
        return any(
            held.role == self.role and within(self.scope, held.at) and held.condition in {None, self.condition}
            for held in assignments
        )

    def implied_by(self, assignments: list[RoleAssignment]) -> bool:
        """Held as it is, or as part of a role that may do everything to a resource."""
        return any(Grant(role=role, scope=self.scope).met_by(assignments) for role in (self.role, CONTRIBUTOR, OWNER))

    def __str__(self) -> str:
        return f"{_NAMES.get(self.role, f'role {self.role}')} on {last_segment(self.scope) or '/'}"


def assignment_name(context: StepContext, grant: Grant, holder: str) -> str:
    """The same on every try, and known only to this run: that is how undo tells its own from others'."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"aks-cutover:{context.run.id}:{grant.key}:{holder.lower()}"))


def assignment_id(scope: str, name: str) -> str:
    return f"{scope.rstrip('/')}/providers/Microsoft.Authorization/roleAssignments/{name}"


def granting(context: StepContext, grant: Grant, principal: str, name: str) -> Change | None:
    """The change that gives a principal a grant, or None if it has it."""
    subscription = grant.subscription(context.target.subscription)
    # The list lags behind a write. A read by name does not.
    if context.arm.find(assignment_id(grant.scope, name)):
        return None
    if grant.met_by(ArmCache(context.arm).role_assignments(subscription, principal)):
        return None
    properties: dict[str, Any] = {
        "roleDefinitionId": f"/subscriptions/{subscription}/providers/Microsoft.Authorization/roleDefinitions/"
        + grant.role,
        "principalId": principal,
        # Without the type, Azure refuses a principal that has not yet been replicated.
        "principalType": "ServicePrincipal",
        "description": f"aks-cutover run {context.run.id}",
    }
    if grant.condition:
        properties |= {"condition": grant.condition, "conditionVersion": "2.0"}

    def assign() -> Accepted | None:
        assignments = context.arm.authorization(subscription).role_assignments
        try:
            return context.arm.begin(assignments.create, grant.scope.strip("/"), name, {"properties": properties})
        except CutoverError as error:
            if error.failure.code != "RoleAssignmentExists":
                raise
            # Another assignment has it, and the list will show that one soon.
            raise CutoverError(error.failure.but(kind="retry")) from None

    return Change(f"Grant {grant}", assign)


def revoking(context: StepContext, grant: Grant, name: str) -> Change | None:
    if context.arm.find(assignment_id(grant.scope, name)) is None:
        return None
    assignments = context.arm.authorization(grant.subscription(context.target.subscription)).role_assignments
    return Change(f"Revoke {grant}", lambda: context.arm.begin(assignments.delete, grant.scope.strip("/"), name))


class GrantRole(Step, frozen=True):
    kind = "grant_role"
    named = "grant-{self.grant.key}"
    title = "Grant {self.holder} {self.grant}"
    effect = "undoable"

    identity_id: str
    grant: Grant

    @property
    def holder(self) -> str:
        return last_segment(self.identity_id)

    def principal(self, context: StepContext) -> str:
        return context.read(Identity, self.identity_id).principal_id

    def rights(self, snapshot: Any) -> Needs:
        yield Need(GRANT, self.grant.scope, f"grant {self.holder} its roles", self.grant.role)

    def writes(self, snapshot: Any) -> Writes:
        yield Write(assignment_id(self.grant.scope, "a role assignment"), "create")

    def look(self, context: StepContext) -> StepResult:
        change = granting(context, self.grant, self.principal(context), self._name(context))
        return change or Done(f"{self.holder} has {self.grant}")

    def undo(self, context: StepContext) -> StepResult:
        change = revoking(context, self.grant, self._name(context))
        if change is None:
            return context.doubting_absence(f"Revoke {self.grant}") or Done(f"Revoked {self.grant}")
        cluster = context.cluster_if_there()
        if waiting := while_busy(cluster):
            return waiting
        users = self.users(context, cluster)
        return left(f"{self.holder} keeps {self.grant}, for {users}") if users else change

    def users(self, context: StepContext, cluster: Cluster | None) -> str:
        """What has come to rely on the grant. A cluster that had the identity before the run did without it."""
        was_switched = any(step.kind == SWITCH_IDENTITY for step in context.plan.steps)
        own = [cluster] if cluster and (was_switched or cluster.access.enable_vnet_integration) else []
        return using_identity(own + other_clusters(context), self.identity_id)

    def _name(self, context: StepContext) -> str:
        return assignment_name(context, self.grant, self.identity_id)


class SettleGrants(Step, frozen=True):
    """No read shows when a grant is in force. A write that comes too early all the same is tried again."""

    kind = "settle_grants"
    title = "Wait for the grants to come into force"
    time_limit = None

    def look(self, context: StepContext) -> StepResult:
        granted = [
            progress.changed_at
            for step, progress in context.run.steps_with_progress()
            if progress.changed_at and issubclass(KINDS[step.kind], GrantRole)
        ]
        if not granted:
            return Done("No grant is new")
        minutes = context.services.settings.grant_settle_minutes
        until = max(granted) + timedelta(minutes=minutes)
        if context.now < until:
            return Wait(f"Grants are settling until {until:%H:%M} UTC", until)
        return Done(f"The grants have had {minutes:g} minutes")


def preparation(steps: list[PlannedStep], settings: Settings) -> timedelta:
    """About how long those of the steps take that come before the window. Most of it is for grants to settle."""
    ids = [step.id for step in steps]
    early = steps[: ids.index(WINDOW)] if WINDOW in ids else []
    settling = any(step.kind == SettleGrants.kind for step in early) * timedelta(minutes=settings.grant_settle_minutes)
    writing = any(step.effect != "none" for step in early) * timedelta(minutes=3)
    return settling + writing + timedelta(seconds=sum(step.expected_seconds for step in early))
