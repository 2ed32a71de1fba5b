"""When a service principal's secrets expire. Only Microsoft Graph tells, and only those who may read applications."""

import re
from datetime import datetime

from shared.arm.cache import ArmCache
from shared.arm.views import View
from shared.models.failure import CutoverError, NotFound
from shared.models.resource_id import GUID


class _Secret(View):
    end_date_time: datetime


class _Holder(View):
    password_credentials: list[_Secret] = []


def secrets_end(arm_cache: ArmCache, client_id: str) -> list[datetime] | None:
    """A secret is on the application or on its service principal. None if the tenant has no such principal."""
    if not re.fullmatch(GUID, client_id, re.IGNORECASE):
        raise CutoverError.of("UnexpectedBody", f"{client_id[:60]!r} is no client id.")
    try:
        holders = [arm_cache.in_entra(f"servicePrincipals(appId='{client_id}')")]
    except NotFound:
        return None
    # An application of another tenant keeps its secrets there, so then they are not known.
    holders.append(arm_cache.in_entra(f"applications(appId='{client_id}')"))
    return sorted(secret.end_date_time for holder in map(_Holder.of, holders) for secret in holder.password_credentials)
