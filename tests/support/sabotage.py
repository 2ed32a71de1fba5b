"""Strikes once, at the nth write that the simulator, or another server, sees."""

import re

from aks_cutover.simulator.wire import Response
from tests.support.tenancies import is_helms

FAULTS = ["lose-answer", "lose-request", "run-twice", "drop-history"]
ABORTS = ["abort", "lose-answer-and-abort"]


class Saboteur:
    def __init__(self, harness, fault, at_write, server=None):
        server = server or harness.cloud
        self.harness, self.fault, self.left, self.struck = harness, fault, at_write, False
        self.abort = None
        self._pending = False
        server.before, server.after = self._before, self._after
        harness.host.deliver = self._deliver

    def _before(self, request):
        if request.is_write:
            self.left -= 1
            self._pending = self._pending or self.left == 0
            if self.left == 0 and self.fault == "lose-request":
                return Response(503, lost=True)
        return None

    def _after(self, request, response):
        if request.is_write and self.left == 0 and self.fault in {"lose-answer", "lose-answer-and-abort"}:
            response.lost = True

    def _deliver(self, activity):
        result = activity()
        if self._pending:
            self._pending, self.struck = False, True
            if self.fault == "run-twice":
                activity()
            elif self.fault == "drop-history":
                self.harness.host.backend.reset()
            elif self.fault.endswith("abort"):
                self.abort = self.harness.command("abort")
        return result


class FaultEveryWrite:
    def __init__(self, harness, fault, helm=None):
        self.harness, self.fault, self.helm = harness, fault, helm
        self.struck, self.aborts = set(), []
        self._strikes = self._pending = False
        harness.cloud.before, harness.cloud.after, harness.host.deliver = self._before, self._after, self._deliver

    def _before(self, request):
        # Each try of Helm's has a revision of its own.
        path = re.sub(r"\.v([2-9]|\d\d)$", ".next", request.path)
        write = request.is_write and (self.harness.run.remaining()[0].id, request.method, path, is_helms(request))
        self._strikes = write and write not in self.struck and (self.fault != "kill-helm" or is_helms(request))
        if self._strikes:
            self.struck.add(write)
            self._pending = True
        return Response(503, lost=True) if self._strikes and self.fault == "lose-request" else None

    def _after(self, request, response):
        if self._strikes and self.fault == "kill-helm":
            self.helm.kill()
        response.lost = response.lost or (self._strikes and self.fault == "lose-answer")

    def _deliver(self, activity):
        result = activity()
        pending, self._pending = self._pending, False
        if pending and self.fault == "run-twice":
            activity()
        elif pending and self.fault == "drop-history":
            self.harness.host.backend.reset()
        elif pending and self.fault == "abort" and self.harness.run.progress("scale-down-0.2.1").touched:
            self.aborts.append(self.harness.command("abort").status)
        return result

    def count(self, *, helms):
        return sum(write[3] == helms for write in self.struck)
