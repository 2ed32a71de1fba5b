"""What the caller may do, by Azure's own account."""

from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from shared.arm.estate import Estate
from shared.arm.views import View
from shared.models.failure import CutoverError


class Permission(View):
    actions: list[str] = []
    not_actions: list[str] = []

    def allows(self, action: str) -> bool:
        """`notActions` subtract from their own role only. They deny nothing that another role gives."""
        return _matches(action, self.actions) and not _matches(action, self.not_actions)


@dataclass(frozen=True)
class Need:
    action: str
    # Something that exists: for a resource still to be made, its parent.
    scope: str
    purpose: str


def is_allowed(estate: Estate, need: Need) -> bool:
    # Rights are inherited, so one read of the subscription usually answers for everything in it.
    with suppress(CutoverError):
        if _allowed_at(estate, "/".join(need.scope.split("/")[:3]), need.action):
            return True
    return _allowed_at(estate, need.scope, need.action)


def _allowed_at(estate: Estate, scope: str, action: str) -> bool:
    permissions = estate.all(Permission, f"{scope}/providers/Microsoft.Authorization/permissions")
    return any(permission.allows(action) for permission in permissions)


def _matches(action: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)
