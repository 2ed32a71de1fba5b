"""Plays one run in a rehearsal: a stand-in approves and applies, and a scenario's events take place in order."""

import copy
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from aks_cutover.host.scenario import CLUSTER_ID, Answer, Event, OutsideRequest, Scenario, When
from aks_cutover.host.stand_in_owner import Part, apply_part, missed_its_apply, part_wanted
from aks_cutover.simulator.wire import Request, Response, merged
from shared.models.failure import CutoverError
from shared.models.run import Run

if TYPE_CHECKING:
    from aks_cutover.host.rehearsal import Rehearsal

LONGEST = timedelta(days=400)
_TRY_AGAIN_AFTER = timedelta(minutes=5)
_ANY_VERSION = {"api-version": "2026-09-01"}


class Player:
    def __init__(
        self, rehearsal: "Rehearsal", run_id: str, scenario: Scenario, watch: Callable[[Run], None], *, apply: bool
    ) -> None:
        self._rehearsal = rehearsal
        self._clock = rehearsal.clock
        self._id = run_id
        self._scenario = scenario
        self._watch = watch
        self._will_apply = apply
        self._applied: set[tuple[str, Part]] = set()
        self._stand_in_at = self._clock.now()
        self._give_up_at = self._clock.now() + LONGEST
        self._answers: list[tuple[Answer, re.Pattern[str], datetime]] = []
        self._cluster = rehearsal.read_run(run_id).cluster
        self._first_bodies = {body["id"].lower(): body for body in self._world_at_first()}

    def play(self) -> Run:
        """To a final state, or until the run has waited for a person as long as the scenario lingers."""
        if self._scenario.events:
            self._rehearsal.cloud.scripted = self._scripted
        for event in self._scenario.events:
            if event.when and not self._go_on(self._moment(event.when)):
                break
            if event.after_minutes:
                self._go_on(until=self._clock.now() + timedelta(minutes=event.after_minutes))
            at = (self._clock.now() - self._rehearsal.world.began).total_seconds()
            self._rehearsal.events.append({"at": at, "status": self._perform(event)})
        else:
            self._go_on()
        return self._run()

    def _world_at_first(self) -> list[dict[str, Any]]:
        merges = any(event.request and event.request.merge is not None for event in self._scenario.events)
        return copy.deepcopy(self._rehearsal.world.document()["arm"]) if merges else []

    def _run(self) -> Run:
        with self._rehearsal.outages.lifted():
            run = self._rehearsal.read_run(self._id)
            self._watch(run)
        return run

    def _moment(self, when: When) -> Callable[[Run], bool]:
        begun_earlier = {progress.id for progress in self._run().steps if progress.started_at}

        def is_reached(run: Run) -> bool:
            if when.state not in {None, run.state}:
                return False
            progress = next((progress for progress in run.steps if progress.id == when.step), None)
            if progress is None:
                return when.step is None
            if when.status is None:
                return progress.started_at is not None
            # A step that needs only one turn is never seen running.
            just_begun = progress.started_at is not None and progress.id not in begun_earlier
            return progress.status == when.status or (when.status == "running" and just_begun)

        return is_reached

    def _go_on(self, is_reached: Callable[[Run], bool] | None = None, until: datetime | None = None) -> bool:
        """False if the run has ended, or has rested for as long as the scenario lingers, before that moment."""
        linger = timedelta(minutes=self._scenario.linger_minutes)
        while not (is_reached and is_reached(self._run())):
            was_resting = self._is_resting(self._run())

            def has_news(was_resting: bool = was_resting) -> bool:
                run = self._run()
                moved = until is None and (run.is_final or self._is_resting(run) != was_resting)
                return moved or bool(is_reached and is_reached(run)) or self._is_wanted(run)

            now = self._clock.now()
            end = until or (min(now + linger, self._give_up_at) if was_resting else self._give_up_at)
            if not self._rehearsal.host.run_until(has_news, end - now, after_each_activity=is_reached is not None):
                return False
            run = self._run()
            if is_reached and is_reached(run):
                break
            if self._is_wanted(run):
                self._stand_in(run)
            elif run.is_final:
                return False
        return True

    def _is_resting(self, run: Run) -> bool:
        return run.state in {"needs_attention", "paused"} or (not self._will_apply and missed_its_apply(run))

    def _is_wanted(self, run: Run) -> bool:
        return self._clock.now() >= self._stand_in_at and bool(run.gate or self._part_due(run))

    def _part_due(self, run: Run) -> Part | None:
        return part_wanted(run, self._applied) if self._will_apply else None

    def _stand_in(self, run: Run) -> None:
        """Like a person, it comes back later if it is turned away."""
        try:
            if run.gate is None and (part := self._part_due(run)):
                apply_part(self._rehearsal.cloud, run, part)
                self._applied.add((run.id, part))
                self._will_apply = part == "first"
            elif self._rehearsal.approve(run).status != 202:
                self._stand_in_at = self._clock.now() + _TRY_AGAIN_AFTER
        except CutoverError:
            if not self._scenario.events:
                raise
            self._stand_in_at = self._clock.now() + _TRY_AGAIN_AFTER

    def _perform(self, event: Event) -> int | None:
        if event.request:
            return self._send(event.request)
        if event.command:
            by_hand = event.command == "done-by-hand"
            action, body = ("resume", {"done_by_hand": True}) if by_hand else (event.command, {})
            return self._rehearsal.call("POST", f"runs/{self._id}/{action}", body).status
        if answer := event.answer:
            path = re.compile(answer.path.replace(CLUSTER_ID, re.escape(self._cluster)), re.IGNORECASE)
            lasts = LONGEST if answer.minutes is None else timedelta(minutes=answer.minutes)
            self._answers.append((answer, path, self._clock.now() + lasts))
        if event.outage:
            self._rehearsal.outages.begin(event.outage.of, event.outage.minutes)
        return None

    def _scripted(self, request: Request) -> Response | None:
        for answer, path, until in reversed(self._answers):
            if self._clock.now() < until and answer.method in {None, request.method} and path.search(request.path):
                return Response(answer.status, answer.body, dict(answer.headers), lost=answer.lost)
        return None

    def _send(self, request: OutsideRequest) -> int:
        cloud = self._rehearsal.cloud
        given, _, query = re.sub(f"(?i)^{CLUSTER_ID}", lambda _: self._cluster, request.path).partition("?")
        path, body = re.sub("/+", "/", given).rstrip("/"), request.body
        if request.merge is not None:
            cloud.catch_up()
            # What has been deleted is made again from how the rehearsal found it.
            present = cloud.world.find(path) or self._first_bodies.get(path.lower())
            body = merged(present, request.merge)
        sent = Request(request.method, path, _ANY_VERSION | dict(parse_qsl(query)), body=copy.deepcopy(body))
        return cloud.answer_outsider(sent).status
