"""Stands in for every node's kubelet: pods start and stop at once, unless an annotation says otherwise."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import urllib3

from aks_cutover.simulator.control_plane.admin import Admin, ApiError, path_of
from aks_cutover.simulator.wire import Json, at

# On a pod, with a pool's name or a version as the value: how it misbehaves on those nodes.
UNREADY_ON = "simulator.aks-cutover/unready-on"
RESTARTS_ON = "simulator.aks-cutover/restarts-on"
_RESTARTS = 5


class Kubelet:
    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._stopping = threading.Event()
        self._workers = ThreadPoolExecutor(4, "kubelet")
        self._last_event = 0.0
        # Stands in for what a Job's pod would do, and says whether it succeeds.
        self.run_job: Callable[[Json], bool] = lambda pod: True

    def start(self) -> None:
        threading.Thread(target=self._watch, name="kubelet", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._workers.shutdown(cancel_futures=True)

    def expect_activity(self) -> None:
        self._last_event = time.monotonic()

    def await_quiet(self, quiet: float = 0.15, longest: float = 5) -> None:
        """Returns once no pod has changed for a moment. Real controllers do not jump with a simulated clock."""
        give_up = time.monotonic() + longest
        while (now := time.monotonic()) < min(self._last_event + quiet, give_up):
            time.sleep(self._last_event + quiet - now)

    def _watch(self) -> None:
        while not self._stopping.wait(0.05):
            # A RuntimeError is the pool of workers shutting down.
            with suppress(urllib3.exceptions.HTTPError, RuntimeError):
                for event in self._admin.watch("/api/v1/pods"):
                    self._last_event = time.monotonic()
                    if event.get("type") in {"ADDED", "MODIFIED"} and at(event, "object", "spec", "nodeName"):
                        self._workers.submit(self._tend, event["object"])

    def _version_of(self, node: str) -> str:
        return str(at(self._admin.request("GET", f"/api/v1/nodes/{node}"), "status", "nodeInfo", "kubeletVersion"))

    def _tend(self, pod: Json) -> None:
        metadata = pod["metadata"]
        with suppress(ApiError, urllib3.exceptions.HTTPError):
            if metadata.get("deletionTimestamp"):
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                self._admin.request("DELETE", path_of(pod), options)
            elif pod["status"]["phase"] == "Pending":
                status = _started(pod, self._version_of)
                status |= {"phase": "Failed"} if status["phase"] == "Succeeded" and not self.run_job(pod) else {}
                patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
                self._admin.request("PATCH", f"{path_of(pod)}/status", patch)


def _started(pod: Json, version_of: Callable[[str], str]) -> Json:
    def afflicted(annotation: str) -> bool:
        where, node = str(at(pod, "metadata", "annotations", annotation)), pod["spec"]["nodeName"]
        if where.startswith("1."):
            return f"{version_of(node)}.".startswith(f"v{where}.")
        return where == "*" or bool(node.startswith(f"aks-{where}-"))

    now, ready = f"{datetime.now(UTC):%FT%TZ}", not afflicted(UNREADY_ON)
    containers = [
        {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": ready,
            "restartCount": _RESTARTS if afflicted(RESTARTS_ON) else 0,
            "state": {"running": {"startedAt": now}},
        }
        for container in pod["spec"]["containers"]
    ]
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}]
    is_job = any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences") or [])
    return {
        "phase": "Succeeded" if is_job and ready else "Running",
        "conditions": conditions,
        "containerStatuses": containers,
    }
