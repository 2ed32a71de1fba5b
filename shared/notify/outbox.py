"""One destination's messages. Each is deleted once the destination has it, so delivery is at least once."""

import logging
import os
from datetime import datetime, timedelta

from shared.clock import Clock
from shared.models.destination import Destination
from shared.models.notice import Message, Request
from shared.models.rollout import Rollout
from shared.models.run import Run
from shared.notify import sending
from shared.notify.causes import asked_by
from shared.notify.wording import out_of_date
from shared.store import records
from shared.store.interface import Item, Store, Write

log = logging.getLogger(__name__)

# While one instance sends a message, the others leave it alone.
_HELD_FOR = timedelta(seconds=2 * sending.LONGEST_SECONDS)
_BACKOFF_SECONDS = (5, 15, 30, 60, 120)
# A recipient that fails while others do not is most likely wrong, and stays so.
_BACKOFF_FOR_SOME = (*_BACKOFF_SECONDS, 600, 3600)
# From then on it may be the message that is refused, and one that is behind it gets a try too.
_TRIES_IN_ORDER = 3


class DestinationOutbox:
    def __init__(
        self, store: Store, clock: Clock, destination: Destination, label: str, base_url: str, *, loopback_only: bool
    ) -> None:
        self.label = label
        self._store = store
        self._clock = clock
        self._destination = destination
        self._base_url = base_url
        self._loopback_only = loopback_only
        self._has_noted = False

    def waiting(self) -> list[tuple[Item, Message]]:
        items = records.scan_all(self._store, records.messages_prefix(self._destination.outbox))
        return [(item, records.decode(Message, item)) for item in items]

    def deliver(self, *, at_once: bool) -> datetime | None:
        """Oldest first, but one that some recipients have holds back no other. Returns when to try again."""
        queue, is_stuck = self.waiting(), False
        again: list[datetime | None] = []
        while queue:
            item, message = queue.pop(0)
            is_due = at_once or not message.not_before or message.not_before <= self._clock.now()
            if is_due and self._try(item, message):
                continue
            again.append(message.not_before)
            if message.taken_by:
                continue
            if is_stuck or not is_due or message.tries < _TRIES_IN_ORDER:
                break
            is_stuck = True
            queue.sort(key=lambda waiting: waiting[1].tries)
        return min(filter(None, again), default=None)

    def _try(self, item: Item, message: Message) -> bool:
        def put(version: str, wait: timedelta) -> str:
            message.not_before = self._clock.now() + wait
            return self._store.commit([Write(item.key, records.encode(message), version)])[item.key]

        version = put(item.version, _HELD_FOR)
        message.trouble = self._send(message)
        if message.trouble is None:
            self._store.commit([Write(item.key, None, version)])
            return True
        if not message.tries:
            log.warning("%s has not taken %r, which is kept. %s", self.label, message.title, message.trouble)
        message.tries += 1
        backoff = _BACKOFF_FOR_SOME if message.taken_by else _BACKOFF_SECONDS
        put(version, timedelta(seconds=backoff[: message.tries][-1]))
        return False

    def _send(self, message: Message) -> str | None:
        url = self._destination.address(os.environ)
        if self._loopback_only and not (url and sending.stays_on_loopback(url)):
            why = "a simulated world calls only loopback addresses" if url else "a setting that it needs is not set"
            log.log(logging.INFO if self._has_noted else logging.WARNING, "%s is passed over: %s.", self.label, why)
            self._has_noted = True
            return None
        if stale := [request.name for request in message.requests if not self._stands(request, message)]:
            # The copy shares its list of recipients with the message that is stored.
            message = message.model_copy(update={"lead": [out_of_date(stale), *message.lead]})
        return sending.send(url, message, self._base_url) if url else "A setting that it needs is not set."

    def _stands(self, request: Request, message: Message) -> bool:
        is_rollout = request.about.startswith(records.ROLLOUT)
        item = self._store.get((records.rollout_key if is_rollout else records.run_key)(request.about))
        if item is None:
            return False
        record = records.decode(Rollout, item) if is_rollout else records.decode(Run, item)
        return asked_by(record, message.kind, self._clock.now()) == request.asks
