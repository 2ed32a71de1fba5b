"""A caller with their roles, and what each role allows."""

from collections.abc import Iterable
from typing import Literal, get_args

from shared.models.record import Caller
from shared.settings import Settings

Role = Literal["Reader", "Operator", "Approver"]
ROLES: tuple[Role, ...] = get_args(Role)
Need = Role | Literal["Operator or Approver"]
MAX_NAME = 200


class Principal(Caller, frozen=True):
    roles: frozenset[Role] = frozenset()
    is_application: bool = False
    # A browser attaches a cookie by itself, also to a request that another site has made it send.
    by_cookie: bool = False

    @property
    def caller(self) -> Caller:
        """As records keep them. Roles change, and are not stored."""
        return Caller(id=self.id, name=self.name)

    def why_forbidden(self, needs: Need, settings: Settings) -> str | None:
        """Every role may read. Operator and Approver do not include each other."""
        if not self.roles:
            return f"{self.name} has none of this app's roles. Ask to be assigned {' or '.join(ROLES)} in Entra."
        if needs != "Reader" and self.roles.isdisjoint(needs.split(" or ")):
            return f"This needs the role {needs}. {self.name} has: {', '.join(sorted(self.roles))}."
        if needs == "Approver" and self.is_application and not settings.allow_app_approval:
            return f"{self.name} is an application, and only a person may decide. See CUTOVER_ALLOW_APP_APPROVAL."
        return None


def known_roles(names: Iterable[object]) -> frozenset[Role]:
    given = list(names)
    return frozenset(role for role in ROLES if role in given)
