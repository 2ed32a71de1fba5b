"""Kubernetes events, as the simulated controllers report them."""

from datetime import datetime

from aks_cutover.simulator.objects import ObjectStore
from aks_cutover.simulator.wire import Json


def report(objects: ObjectStore, about: Json, now: datetime, kind: str, reason: str, message: str) -> None:
    """Documented: an event that repeats is one object, with a later time."""
    name, namespace = about["metadata"]["name"], about["metadata"]["namespace"]
    objects.put(
        {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": namespace, "name": f"{name}.{reason.lower()}"},
            "involvedObject": {"kind": about["kind"], "namespace": namespace, "name": name},
            "type": kind,
            "reason": reason,
            "message": message,
            "lastTimestamp": f"{now:%FT%TZ}",
        }
    )
