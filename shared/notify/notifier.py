"""Tells the site file's destinations what has happened.

A commit stores one notice for each cause, whatever the number of destinations and even while the site file is wrong.
One thread routes notices into outboxes, and each outbox has a thread that sends. No turn waits for any of them.
"""

import logging
import time
from datetime import datetime
from functools import partial

from shared.clock import Clock
from shared.models.site import Site, WrongSite
from shared.notify.outbox import DestinationOutbox
from shared.notify.routing import Routing
from shared.notify.worker import Worker
from shared.store.interface import Store, StoreUnavailable
from shared.text import counted

log = logging.getLogger(__name__)

# In real seconds: how long a rehearsal's clock stands still for one destination in all, and how long its end waits.
_PATIENCE, _LAST_CALL = 3.0, 10.0


class Notifier:
    def __init__(self, store: Store, clock: Clock, site: Site, base_url: str, *, loopback_only: bool) -> None:
        self._store = store
        self._clock = clock
        self._destinations = site.notify
        self._is_finishing = False
        # A wrong file may well have destinations, who are told once it is put right.
        self.is_wanted = bool(site.notify) or isinstance(site, WrongSite)
        self.outboxes: dict[str, DestinationOutbox] = {}
        for index, it in enumerate(site.notify):
            outbox = DestinationOutbox(store, clock, it, f"notify.{index}", base_url, loopback_only=loopback_only)
            self.outboxes.setdefault(it.outbox, outbox)
        self._router = Worker(self._route, clock)
        self._senders = {name: Worker(partial(self._deliver, name), clock) for name in self.outboxes}
        self._patience = dict.fromkeys(self.outboxes, _PATIENCE)

    def nudge(self) -> None:
        """Returns at once."""
        if self._destinations:
            self._router.nudge()

    def catch_up(self) -> None:
        """For a clock that is about to jump, so that a message goes out at its own simulated time."""
        if not self._destinations:
            return
        self._router.catch_up(_LAST_CALL)
        for name, sender in self._senders.items():
            began = time.monotonic()
            sender.catch_up(max(0, self._patience[name]))
            self._patience[name] -= time.monotonic() - began

    def finish(self) -> None:
        """For a store that is about to be thrown away: one last try at everything."""
        self._is_finishing, give_up = True, time.monotonic() + _LAST_CALL
        self.nudge()
        for worker in (self._router, *self._senders.values()):
            worker.catch_up(max(0, give_up - time.monotonic()))
        self.close()
        try:
            for outbox in self.outboxes.values():
                if left := len(outbox.waiting()):
                    log.warning("%s never took %s.", outbox.label, counted(left, "message"))
        except StoreUnavailable as error:
            log.warning("Notifications may be left unsent: %s", error)

    def close(self) -> None:
        for worker in (self._router, *self._senders.values()):
            worker.close()

    def _route(self) -> datetime | None:
        routing = Routing(self._store, self._destinations, self._clock.now())
        try:
            return routing.route_notices(at_once=self._is_finishing)
        finally:
            for name in routing.tidy_outboxes():
                self._senders[name].nudge()

    def _deliver(self, name: str) -> datetime | None:
        return self.outboxes[name].deliver(at_once=self._is_finishing)
