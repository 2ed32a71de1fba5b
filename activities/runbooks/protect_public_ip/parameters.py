import json
import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from activities.kit.parameters import Parameters
from shared.models.resource_id import GUID

ALL = "all"
# The plan names each in several steps, and has to stay one that an approver can read.
MOST_SERVICES = 50
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
SERVICE_NAME = re.compile(rf"{_LABEL}/{_LABEL}")
_GROUP = re.compile(rf"(/subscriptions/{GUID}/resourceGroups/)?[\w.()-]{{0,89}}[\w()-]", re.IGNORECASE)


def _listed(given: object) -> list[object]:
    # A rollout file's list arrives as JSON text, like one that is typed after --set.
    if isinstance(given, str) and given.lstrip().startswith("["):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            raise ValueError(f"{given[:100]!r} is not a JSON list. Write shop/storefront,mail/smtp") from None
    if isinstance(given, str):
        return list(given.split(","))
    return list(given) if isinstance(given, list | tuple) else [given]


def _services(given: object) -> str:
    """One spelling for each choice, since it is in the plan's hash."""
    names = sorted({str(name).strip() for name in _listed(given)})
    if names == [ALL]:
        return ALL
    if ALL in names:
        raise ValueError(f"{ALL} stands alone, and cannot be listed with Services")
    if not names or "" in names:
        raise ValueError(f"a name is empty. Give namespace/name, several of these with commas between them, or {ALL}")
    for name in names:
        if not SERVICE_NAME.fullmatch(name):
            raise ValueError(f"{name[:100]!r} is not namespace/name, like shop/storefront, nor the word {ALL}")
    if len(names) > MOST_SERVICES:
        raise ValueError(f"{len(names)} Services are listed, and one run takes at most {MOST_SERVICES}")
    return ",".join(names)


def _group(given: str) -> str:
    if not _GROUP.fullmatch(given):
        raise ValueError(f"{given[:100]!r} is neither the name nor the id of a resource group")
    return given


class ProtectParameters(Parameters, frozen=True):
    required = ("service",)

    service: Annotated[str | None, BeforeValidator(lambda given: None if given is None else _services(given))] = None
    """The LoadBalancer Service whose address to keep, as namespace/name. It also takes a comma-separated list of up to
    50, or all. Services that share an address with one of them are included."""
    target_resource_group: Annotated[str, AfterValidator(_group)] | None = None
    """The group to move the addresses to, by name or id, in the cluster's subscription. It is created if it is
    missing."""
    lock: bool | None = None
    """Whether to add a CanNotDelete lock, which is refused in the node resource group. By default only an address with
    a target_resource_group is locked."""

    @property
    def named(self) -> list[str]:
        return [] if self.service is None or self.service == ALL else self.service.split(",")
