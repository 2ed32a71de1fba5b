"""ARM resource ids. Azure ignores their letter case, and answers in whichever it likes."""

import re
from dataclasses import dataclass
from typing import Self

from shared.models.failure import BadInput

CLUSTERS = "Microsoft.ContainerService/managedClusters"
VNETS = "Microsoft.Network/virtualNetworks"
SUBNETS = f"{VNETS}/subnets"
IDENTITIES = "Microsoft.ManagedIdentity/userAssignedIdentities"

GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Ids end up in URLs, so a segment may not be `..` or hold `?`, `#` or `%`.
SEGMENT = r"(?!\.+(?:/|$))[\w.()-]{1,260}"
_RESOURCE = re.compile(
    rf"/subscriptions/({GUID})/resourceGroups/({SEGMENT})/providers/({SEGMENT})"
    rf"((?:/{SEGMENT}/{SEGMENT}){{1,4}})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ResourceId:
    text: str
    subscription: str
    group: str
    type: str
    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, expected: str | None = None) -> Self:
        text = text.strip().rstrip("/")
        match = _RESOURCE.fullmatch(text)
        if match is None:
            shape = f"/subscriptions/GUID/resourceGroups/GROUP/providers/{expected or 'PROVIDER/TYPE'}/NAME"
            raise BadInput(f"{text[:200]!r} is not a resource id like {shape}")
        subscription, group, provider, rest = match.groups()
        parts = rest.split("/")[1:]
        found = cls(text, subscription.lower(), group, "/".join([provider, *parts[::2]]), tuple(parts[1::2]))
        if expected and not same(found.type, expected):
            raise BadInput(f"{text!r} is of type {found.type}, not {expected}")
        return found

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def parent(self) -> str:
        return self.text.rsplit("/", 2)[0]

    @property
    def group_id(self) -> str:
        return f"/subscriptions/{self.subscription}/resourceGroups/{self.group}"


def same(one: str | None, other: str | None) -> bool:
    return (one or "").lower() == (other or "").lower()


def within(resource: str, scope: str) -> bool:
    """Whether a role or lock at `scope` reaches `resource`."""
    if scope.lower().startswith("/providers/microsoft.management/managementgroups/"):
        # ARM lists such a scope only for the subscriptions below it.
        return True
    return f"{resource}/".lower().startswith(f"{scope.rstrip('/')}/".lower())


def last_segment(resource: str) -> str:
    return resource.rsplit("/", 1)[-1]
