"""Classes Azure's errors, once: wait and retry, or fetch a person."""

import json
from collections.abc import Mapping
from typing import Any

from shared.models.failure import Failure

_DETAILS_KEPT = 3
# Lower case, because Azure's own pages disagree on how to spell these.
_BUSY = {
    "aksoperationpreempted",
    "anotheroperationinprogress",
    "etagmismatch",
    "operationnotallowed",
    "referencedresourcenotprovisioned",
    "resourcegroupbeingmoved",
    "retryableerror",
    "retryableerrorduetoanotheroperation",
}
_GRANT_NOT_IN_FORCE = {
    "customkubeletidentitymissingpermissionerror",
    "customprivatednszonemissingpermissionerror",
    "customroutetablemissingpermission",
    "principalnotfound",
    "resourcemissingpermissionerror",
}
_NO_CAPACITY = {
    "akscapacityheavyusage",
    "allocationfailed",
    "overconstrainedallocationrequest",
    "overconstrainedzonalallocationrequest",
    "privateclusterv2capacityoverconstrained",
    "zonalallocationfailed",
}
_ADVICE = {
    "authorizationfailed": "Grant the app's identity the action that Azure names, then resume.",
    "linkedauthorizationfailed": "Grant the app's identity the action on the linked resource, then resume.",
    "scopelocked": "Lift the lock that Azure names, then resume.",
}


def classify(status: int | None, body: Any, headers: Mapping[str, str]) -> Failure:
    """`status` is None for the error of a long-running operation."""
    # ARM wraps its errors in `error`; AKS's own are flat.
    error = body.get("error", body) if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    code = str(error.get("code") or f"Http{status}")
    # A new token cures any 401 but the one for a subscription in another tenant.
    is_stale_token = status == 401 and code.lower() != "invalidauthenticationtokentenant"
    passing = status in {408, 412, 429} or (status or 0) >= 500 or is_stale_token
    return Failure(
        kind="retry" if passing or code.lower() in _BUSY | _GRANT_NOT_IN_FORCE | _NO_CAPACITY else "person",
        code=code,
        message=_reasons(error),
        by_hand=_ADVICE.get(code.lower()),
        status=status,
        correlation_id=headers.get("x-ms-correlation-request-id"),
        retry_after=retry_after(headers),
        refused=status is not None and status < 500 and status != 408,
    )


def _reasons(error: dict[str, Any]) -> str:
    """A failed move or validation often says only "see details"."""
    details = error.get("details")
    parts = [error, *(details[:_DETAILS_KEPT] if isinstance(details, list) else [])]
    messages = [str(part["message"]) for part in parts if isinstance(part, dict) and part.get("message")]
    return " ".join(dict.fromkeys(messages)) or "Azure gave no reason."


def retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    return min(float(value), 3600) if value.isdecimal() else None


def parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return None
