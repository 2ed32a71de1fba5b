"""Watches the real API server by itself, and takes the word of neither the app nor the disruption controller."""

import threading
from contextlib import suppress

import urllib3


class Watcher:
    def __init__(self, admin, app):
        """Follows how many pods with the label `app` are Ready, through every change."""
        self.lowest = None
        self.evicted = []
        self._pods = {}
        self._app = app
        self._stopping = False
        expected = sum(
            pod["metadata"]["labels"].get("app") == app
            for pod in admin.items("/api/v1/pods")
            if "labels" in pod["metadata"]
        )
        caught_up = threading.Event()
        threading.Thread(target=self._watch, args=(admin, expected, caught_up), daemon=True).start()
        assert caught_up.wait(60)

    def stop(self):
        self._stopping = True

    def _watch(self, admin, expected, caught_up):
        with suppress(urllib3.exceptions.HTTPError):
            for event in admin.watch("/api/v1/pods"):
                if self._stopping:
                    return
                self._note(event["type"], event["object"])
                if len(self._pods) >= expected:
                    caught_up.set()
                if caught_up.is_set():
                    ready = sum(self._pods.values())
                    self.lowest = ready if self.lowest is None else min(self.lowest, ready)

    def _note(self, change, pod):
        metadata = pod["metadata"]
        if metadata.get("labels", {}).get("app") != self._app:
            return
        ready = {"type": "Ready", "status": "True"}
        is_ready = any(ready.items() <= found.items() for found in pod["status"].get("conditions", []))
        self._pods[metadata["uid"]] = is_ready and change != "DELETED" and not metadata.get("deletionTimestamp")
        if change == "DELETED":
            self.evicted.append((metadata["name"], pod["spec"].get("nodeName")))
