"""Kubernetes events: often the only place where a controller says that it is failing."""

from datetime import datetime

from pydantic import BaseModel

from shared.kube.client import Kube
from shared.models.documents import dig


class Event(BaseModel, frozen=True):
    # `Kind/name`.
    about: str
    reason: str
    message: str
    is_warning: bool
    at: datetime


def read_events(kube: Kube, namespace: str) -> list[Event]:
    """Oldest first. Times are whole seconds, so of two in one second the warning counts as the later."""
    events = []
    for item in kube.list(f"/api/v1/namespaces/{namespace}/events"):
        # Which of these is set depends on the API that the event was reported through.
        at = dig(item, "series", "lastObservedTime") or dig(item, "lastTimestamp") or dig(item, "eventTime")
        if at:
            event = Event(
                about=f"{dig(item, 'involvedObject', 'kind')}/{dig(item, 'involvedObject', 'name')}",
                reason=dig(item, "reason") or "",
                message=(dig(item, "message") or "")[:500],
                is_warning=item.get("type") == "Warning",
                at=datetime.fromisoformat(at),
            )
            events.append(event)
    return sorted(events, key=lambda event: (event.at, event.is_warning))
