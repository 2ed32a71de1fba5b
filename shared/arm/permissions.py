"""What the caller may do, by Azure's own account."""

from contextlib import suppress
from dataclasses import dataclass

from shared.arm.estate import Estate
from shared.models.failure import CutoverError


@dataclass(frozen=True)
class Need:
    action: str
    # Something that exists: for a resource still to be made, its parent.
    scope: str
    purpose: str


def is_allowed(estate: Estate, need: Need) -> bool:
    # Rights are inherited, so one read of the subscription usually answers for everything in it.
    with suppress(CutoverError):
        if estate.permits("/".join(need.scope.split("/")[:3]), need.action):
            return True
    return estate.permits(need.scope, need.action)
