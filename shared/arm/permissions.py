"""What the caller may do, by Azure's own account."""

import re
from contextlib import suppress
from dataclasses import dataclass

from shared.arm.cache import ArmCache
from shared.arm.views import Permission
from shared.models.failure import CutoverError, NotFound
from shared.models.resource_id import CLUSTERS, GUID, within

GRANT = "Microsoft.Authorization/roleAssignments/write"
REVOKE = "Microsoft.Authorization/roleAssignments/delete"

_NEGATION = re.compile(r"(?i)(!|\bNOT\b)(?![\s(]*ActionMatches)")


@dataclass(frozen=True)
class Need:
    action: str
    # Something that exists, or that a step of the plan creates.
    scope: str
    purpose: str
    # The id of the role that is granted or revoked.
    role: str | None = None
    # The run reads nothing of this scope, so a world file or a cluster's body may name one that is not there.
    may_be_gone: bool = False


def is_allowed(arm_cache: ArmCache, need: Need) -> bool:
    # Rights are inherited, so one read of the subscription usually answers for everything in it.
    if _throughout(arm_cache, need.scope, need.action):
        return True
    try:
        return arm_cache.permits(need.scope, need.action)
    except NotFound:
        if need.may_be_gone:
            return True
        raise


def only_reads_throughout(arm_cache: ArmCache, need: Need) -> bool:
    """Such a caller may still have the right on a single group."""
    reads = _throughout(arm_cache, need.scope, f"{CLUSTERS}/read")
    return reads and not _throughout(arm_cache, need.scope, need.action)


def _throughout(arm_cache: ArmCache, scope: str, action: str) -> bool:
    with suppress(CutoverError):
        return arm_cache.permits("/".join(scope.split("/")[:3]), action)
    return False


def is_barred_by_condition(arm_cache: ArmCache, need: Need) -> bool:
    """Whether every role that gives the caller this action is held on a condition that leaves out `need.role`.

    Azure lists the caller's actions without their conditions, and its own assignments without their actions.
    """
    caller = arm_cache.caller_id()
    if need.role is None or caller is None:
        return False
    held = arm_cache.role_assignments(need.scope.split("/")[2], caller)
    limits = [_roles_named(found.condition or "", need.action) for found in held if within(need.scope, found.at)]
    barring = [roles for roles in limits if roles and need.role.lower() not in roles]
    if not barring:
        return False
    permissions = arm_cache.all(Permission, f"{need.scope}/providers/Microsoft.Authorization/permissions")
    return sum(permission.allows(need.action) for permission in permissions) <= len(barring) and not any(
        need.role.lower() in roles for roles in limits
    )


def _roles_named(condition: str, action: str) -> set[str]:
    """Empty unless the condition is a plain list of the roles that are allowed."""
    if _NEGATION.search(condition):
        return set()
    source = "Request" if action == GRANT else "Resource"
    clause = rf"(?i)@{source}\[[\w./]+:RoleDefinitionId\]\s+ForAnyOfAnyValues:GuidEquals\s*\{{([^}}]*)\}}"
    return set(re.findall(GUID, " ".join(re.findall(clause, condition)).lower()))
