"""Moves each notice into the outboxes of the destinations that want it, in one commit."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import batched

from shared.models.destination import Destination, Kind
from shared.models.notice import Message, Notice
from shared.models.rollout import Member
from shared.models.run import CLUSTER_NOT_READY, Run
from shared.models.site import MAX_DESTINATIONS
from shared.models.tags import Tags, has_tags
from shared.notify.wording import message_of
from shared.store import records
from shared.store.interface import MAX_WRITES, Item, Store, Write
from shared.text import short_name

log = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=30)
# A wave's notices wait until none has come for the first of these, and no longer than the second.
_LULL, _LONGEST_WAIT = timedelta(minutes=1), timedelta(minutes=5)


class Routing:
    """One pass. It reads a run's tags at most once."""

    def __init__(self, store: Store, destinations: Sequence[Destination], now: datetime) -> None:
        self._store = store
        self._destinations = destinations
        self._outboxes = list(dict.fromkeys(destination.outbox for destination in destinations))
        self._now = now
        self._tags_of = cache(self._read_tags)

    def route_notices(self, *, at_once: bool) -> datetime | None:
        """Returns when those that are still gathering will be due."""
        groups: dict[object, list[tuple[Item, Notice]]] = {}
        for item in records.scan_all(self._store, records.NOTICES):
            notice = records.decode(Notice, item)
            shared = (notice.rollout, notice.wave, notice.kind, notice.is_about_a_run)
            groups.setdefault(shared if notice.gathers else item.key, []).append((item, notice))
        waiting = []
        urgent = [group[0][1] for group in groups.values() if not group[0][1].gathers]
        for group in groups.values():
            first, last = group[0][1], group[-1][1]
            due = min(last.at + _LULL, first.at + _LONGEST_WAIT)
            # A later message takes them along. A halt leaves parked runs to gather, since more tend to follow.
            is_pushed = any(
                it.rollout == first.rollout and it.at >= first.at and (it.kind, first.kind) != ("halted", "parked")
                for it in urgent
            )
            if first.gathers and due > self._now and not (at_once or is_pushed):
                waiting.append(due)
                continue
            for part in batched(group, MAX_WRITES - MAX_DESTINATIONS, strict=False):
                self._route(part)
        return min(waiting, default=None)

    def tidy_outboxes(self) -> set[str]:
        """Returns those that have something to send."""
        waiting = set()
        for item in records.scan_all(self._store, records.MESSAGES):
            message, (_, outbox, name) = records.decode(Message, item), item.key.split(":", 2)
            if self._now - message.at > KEPT_FOR:
                self._store.commit([Write(item.key, None, item.version)])
                log.error("No destination took this in %d days, and it is dropped: %s", KEPT_FOR.days, message.title)
            elif outbox in self._outboxes:
                waiting.add(outbox)
            else:
                waiting.update(self._hand_on(item, message, name))
        return waiting

    def _route(self, group: Sequence[tuple[Item, Notice]]) -> None:
        writes = [Write(item.key, None, item.version) for item, _ in group]
        first = group[0][1]
        not_up = [] if first.is_about_a_run else [words for _, words in sorted(self._not_up(first.about))]
        for outbox in self._outboxes:
            wanted = [(item, it) for item, it in group if self._wants(outbox, it.kind, it.about, it.wave)]
            if wanted:
                message = message_of([notice for _, notice in wanted], not_up)
                message.offered_to = self._outboxes
                name = wanted[0][0].key.removeprefix(records.NOTICES)
                writes.append(Write(records.messages_prefix(outbox) + name, records.encode(message)))
        self._store.commit(writes)

    def _hand_on(self, item: Item, message: Message, name: str) -> list[str]:
        """A URL that is put right is a new destination, and gets what the old one could not take."""
        heirs = [
            heir
            for heir in self._outboxes
            if heir not in message.offered_to
            and any(self._wants(heir, message.kind, about, message.wave) for about in message.about)
        ]
        afresh = {"offered_to": self._outboxes, "tries": 0, "trouble": None, "not_before": None}
        value = records.encode(message.model_copy(update=afresh))
        keys = [records.messages_prefix(heir) + name for heir in heirs]
        if heirs:
            copies = [Write(key, value) for key in keys if self._store.get(key) is None]
            self._store.commit([Write(item.key, None, item.version), *copies])
        return heirs

    def _wants(self, outbox: str, kind: Kind, about: str, wave: int | None) -> bool:
        selectors = [it.tags for it in self._destinations if it.outbox == outbox and kind in it.kinds]
        if not selectors or not all(selectors):
            return bool(selectors)
        is_rollout = about.startswith(records.ROLLOUT)
        runs = [member.run for member in self._members(about, wave) if member.run] if is_rollout else [about]
        # Where no tags are known, one message too many is better than one too few.
        return not runs or any(
            tags is None or has_tags(tags, wanted) for tags in map(self._tags_of, runs) for wanted in selectors
        )

    def _not_up(self, rollout_id: str) -> Iterator[tuple[bool, str]]:
        """Sorted, the clusters that its runs have seen go down come first."""
        for member in self._members(rollout_id, None):
            is_well = member.state == "succeeded" or (
                member.state == "queued" and CLUSTER_NOT_READY not in member.warnings
            )
            if run := self._run(member.run) if member.run and not is_well else None:
                account = run.account(now=self._now)
                is_up = account.cluster == "up" and not account.down_since
                if not is_up and (words := (run.is_watched and account.condition) or run.trouble_seen):
                    yield not account.down_since, f"{short_name(member.cluster)}: {words}"

    def _members(self, rollout_id: str, wave: int | None) -> Iterator[Member]:
        prefix = records.member_key(rollout_id, "" if wave is None else f"{wave:02}-")
        return (records.decode(Member, item) for item in records.scan_all(self._store, prefix))

    def _read_tags(self, run_id: str) -> Tags | None:
        run = self._run(run_id)
        return run.cluster_tags if run else None

    def _run(self, run_id: str) -> Run | None:
        item = self._store.get(records.run_key(run_id))
        return records.decode(Run, item) if item else None
