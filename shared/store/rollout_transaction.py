"""One atomic change to a rollout, together with its journal and some of its members."""

from collections.abc import Iterator, Mapping

from shared.clock import Clock
from shared.models.record import Alert, Caller
from shared.models.rollout import (
    COVERED,
    BulkCommand,
    Member,
    MemberState,
    Rollout,
    RolloutEnding,
    RolloutEntry,
    RolloutEntryKind,
    RolloutState,
    Wave,
    seat,
)
from shared.models.run import Run
from shared.store import records
from shared.store.batch import Batch, Publish
from shared.store.interface import Item, Store, Write
from shared.store.records import RunReference
from shared.store.run_transaction import MAX_ALERTS
from shared.store.runs import RunStore

_PUBLISHED = {"state", "alert"}
_PAGE = 25
_MAX_REASON = 400


class RolloutTransaction(Batch[Rollout]):
    def __init__(
        self, store: Store, clock: Clock, rollout: Rollout, version: str | None, publish: Publish | None
    ) -> None:
        super().__init__(store, clock, records.rollout_key(rollout.id), rollout, version, publish)
        self.rollout = rollout
        self._member_versions: dict[str, str] = {}

    def note(
        self,
        kind: RolloutEntryKind,
        message: str,
        *,
        about: Member | None = None,
        by: Caller | None = None,
        code: str | None = None,
    ) -> None:
        rollout = self.rollout
        rollout.journal_length += 1
        entry = RolloutEntry(
            rollout=rollout.id,
            sequence=rollout.journal_length,
            at=self.now,
            kind=kind,
            state=rollout.state,
            message=message,
            code=code,
            cluster=about.cluster if about else None,
            run=about.run if about else None,
            by=by and by.name,
            by_id=by and by.id,
        )
        self._journal(entry, published=kind in _PUBLISHED)

    def enter(self, state: RolloutState, reason: str = "") -> None:
        rollout = self.rollout
        was_final, moved = rollout.is_final, state != rollout.state
        rollout.state, rollout.reason = state, reason
        if moved:
            self.note("state", reason or state.replace("_", " ").capitalize())
        key = records.open_rollout_key(rollout.id)
        if was_final and not rollout.is_final:
            self.create(key, RunReference(run=rollout.id))
        elif rollout.is_final and (item := self._store.get(key)):
            rollout.gate = rollout.sleep = None
            for wave in rollout.waves:
                wave.state = "done"
            self.delete(item)

    def wind_up(self, ending: RolloutEnding, reason: str, by: Caller) -> None:
        """From here on nothing starts, and what can be taken back is."""
        rollout = self.rollout
        rollout.ending, rollout.ending_reason = ending, reason
        rollout.gate = None
        rollout.ended_by, rollout.walk = by, BulkCommand()
        self.enter("rolling_back", reason)

    def alert(self, code: str, message: str, about: Member | None = None) -> None:
        rollout = self.rollout
        wave = rollout.waves[about.wave] if about else rollout.wave
        alert = Alert(at=self.now, step=wave.name if wave else "", message=message, code=code)
        rollout.alerts = [*rollout.alerts, alert][-MAX_ALERTS:]
        self.note("alert", message, about=about, code=code)

    def delete(self, item: Item) -> None:
        self._writes[item.key] = Write(item.key, None, item.version)

    def run(self, run_id: str) -> Run:
        """To read, and not to change."""
        return RunStore(self._store, self._clock).run(run_id)

    def member(self, at: str) -> Member:
        item = self._store.get(records.member_key(self.rollout.id, at))
        assert item is not None, "Members are stored before their rollout, and pruned after it"
        return self._member(item)

    def members(self, after: str = "", wave: int | None = None) -> Iterator[Member]:
        """In order, and a page at a time, so that stopping early reads little."""
        prefix = records.member_key(self.rollout.id, "" if wave is None else f"{wave:02}-")
        last, limit = records.member_key(self.rollout.id, after), _PAGE
        while True:
            items = self._store.scan(prefix, last, limit)
            yield from map(self._member, items)
            if len(items) < limit:
                return
            last, limit = items[-1].key, min(4 * limit, 1000)

    def waiting(self, wave: Wave, state: MemberState) -> Iterator[Member]:
        """The wave's members in a state. Moves its cursor past those that need no second look."""
        number = self.rollout.waves.index(wave)
        for member in self.members(seat(number, wave.cursor - 1) if wave.cursor else "", number):
            if member.state == state:
                yield member
            elif member.index == wave.cursor:
                wave.cursor += 1

    def move(self, member: Member, state: MemberState, reason: str = "") -> None:
        """Stores a member, and keeps its wave's counts true."""
        wave, before = self.rollout.waves[member.wave], member.state
        member.state, member.reason = state, reason[:_MAX_REASON]
        wave.counts[before] -= 1
        wave.counts[state] = wave.count(state) + 1
        queued = wave.queued_by_region.pop(member.region, 0) + (state == "queued") - (before == "queued")
        wave.queued_by_region |= {member.region: queued} if queued else {}
        if state == "queued" and wave.state == "open":
            wave.cursor = min(wave.cursor, member.index)
        gate = self.rollout.gate
        if gate and gate.wave == wave.name and before in COVERED and state not in COVERED:
            # It is asked for again, without this cluster.
            self.rollout.gate = None
        for each in self.rollout.waves:
            each.look_at = None
        if state != before and state not in {"pending", "queued"}:
            self.note("cluster", f"{state}: {member.reason}" if member.reason else state, about=member)
        key = records.member_key(self.rollout.id, member.seat)
        self._writes[key] = Write(key, records.encode(member), self._member_versions[key])

    def _member(self, item: Item) -> Member:
        self._member_versions[item.key] = item.version
        return records.decode(Member, item)

    def _committed(self, versions: Mapping[str, str]) -> None:
        self._member_versions |= {key: versions[key] for key in self._member_versions.keys() & versions.keys()}
        super()._committed(versions)
