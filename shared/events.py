"""Publishes changes of state, alerts and progress as CloudEvents.

An event is stored in the commit that causes it and deleted once the topic has it: delivery is at least once.
"""

import logging
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from azure.core.credentials import AzureKeyCredential, TokenCredential
from azure.core.exceptions import AzureError, HttpResponseError
from azure.core.messaging import CloudEvent

from shared.models.failure import redact
from shared.models.rollout import Rollout, RolloutEntry
from shared.models.run import JournalEntry, Run
from shared.store import records
from shared.store.interface import Conflict, Item, Store, StoreUnavailable, Write

if TYPE_CHECKING:
    from azure.eventgrid import EventGridPublisherClient

log = logging.getLogger(__name__)

_BATCH = 50
_ABOUT_A_RUN = {"runbook", "cluster", "rollout", "ticket"}
_TYPES = {"state": "StateChanged", "alert": "Alert", "progress": "Progress"}


class Outbox:
    def __init__(
        self, store: Store, topic: str, credential: TokenCredential | AzureKeyCredential, ca_file: str | None
    ) -> None:
        self._store = store
        self._topic = topic
        self._credential = credential
        self._verify = ca_file or True

    def flush(self, run_id: str = "") -> None:
        """Sends what is waiting for one run or rollout, or for all. A topic that is down never holds up a run."""
        try:
            while items := self._store.scan(records.OUTBOX + run_id, limit=_BATCH):
                if not self._send(items):
                    for item in items:
                        if not self._send([item]):
                            log.error("The topic will not take the event %s. It stays in the journal.", item.key)
                with suppress(Conflict):
                    self._store.commit([Write(item.key, None, item.version) for item in items])
        except (AzureError, StoreUnavailable) as error:
            log.warning("Events wait for the watchdog: %s", redact(str(error)))

    def _send(self, items: list[Item]) -> bool:
        """False if the topic refuses the events themselves, which no later try would change."""
        # The client drops constructor options for basic topics, so they go with each call.
        options: dict[str, Any] = {"retry_total": 0, "connection_timeout": 3, "read_timeout": 5}
        try:
            self._client.send([self._event(item) for item in items], connection_verify=self._verify, **options)
        except HttpResponseError as error:
            if error.status_code not in {400, 413}:
                raise
            return False
        return True

    @cached_property
    def _client(self) -> "EventGridPublisherClient":
        from azure.eventgrid import EventGridPublisherClient

        return EventGridPublisherClient(self._topic, self._credential)

    def _event(self, item: Item) -> CloudEvent[Any]:
        entry: JournalEntry | RolloutEntry
        if item.key.startswith(records.OUTBOX + records.ROLLOUT):
            entry = records.decode(RolloutEntry, item)
            rollout = self._store.get(records.rollout_key(entry.rollout))
            noun, record_id = "Rollout", entry.rollout
            about = records.decode(Rollout, rollout).model_dump(include={"ticket"}) if rollout else {}
        else:
            entry = records.decode(JournalEntry, item)
            run = self._store.get(records.run_key(entry.run))
            noun, record_id = "Run", entry.run
            about = records.decode(Run, run).model_dump(include=_ABOUT_A_RUN) if run else {}
        return CloudEvent(
            source="/aks-cutover",
            type=f"AksCutover.{noun}.{_TYPES[entry.kind]}",
            id=f"{record_id}:{entry.sequence}",
            subject=f"{noun.lower()}s/{record_id}",
            time=entry.at,
            datacontenttype="application/json",
            data=entry.model_dump(mode="json", exclude={"at", "kind", "by", "by_id"}) | about,
        )
