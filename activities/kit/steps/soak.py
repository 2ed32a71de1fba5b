"""Watching the gates: once before anything changes, and for a time after a change."""

from datetime import datetime, timedelta

from activities.kit.context import StepContext
from activities.kit.gate_definitions import Gate
from activities.kit.results import Done, End, Pause, StepResult, Wait, needs_person
from activities.kit.step import PartStep, Step
from activities.kit.steps.health_gates import (
    GATE_CONFIRM_AFTER,
    GATE_INTERVAL,
    GATE_STRIKES,
    RESTARTS,
    GateReading,
    Restarts,
    described,
    read_own_gates,
    read_workload_gates,
)
from shared.kube.pods import read_pods

_LONGEST_GAP = timedelta(minutes=15)


class TryGates(Step, frozen=True):
    kind = "try_gates"
    title = "Record the pods' restarts, and make sure that every gate passes before anything changes"
    in_window = True

    gates: tuple[Gate, ...]

    def look(self, context: StepContext) -> StepResult:
        readings = read_own_gates(context, self.gates)
        if bad := described(readings, "fail") or described(readings, "no data"):
            return needs_person("GateNotPassing", f"Before any change, {bad}.", "Put that right and resume, or abort.")
        context.keep(RESTARTS, Restarts.of(read_pods(context.kube())))
        return Done("The gates pass")


class Soak(PartStep, frozen=True):
    time_limit = None

    minutes: int
    max_restarts: int
    gates: tuple[Gate, ...]

    def expected_seconds(self) -> int:
        return 60 * self.minutes

    def new_pools(self) -> tuple[str, ...]:
        """Those on which restarts count."""
        raise NotImplementedError

    def read(self, context: StepContext) -> dict[str, GateReading]:
        return read_workload_gates(context, self.new_pools(), self.max_restarts) | read_own_gates(context, self.gates)

    def failed(self, context: StepContext, reason: str) -> StepResult:
        return End("rolled_back", reason)

    def trouble(self, context: StepContext) -> str:
        readings = self.read(context)
        return described(readings, "fail") or described(readings, "no data")

    def soak(self, context: StepContext, phase: str, batch: int | None) -> StepResult:
        readings = self.read(context)
        left = timedelta(minutes=self.minutes) - _watched_so_far(context)
        values = {name: reading.value for name, reading in readings.items()}
        seconds = max(0, round(left.total_seconds()))
        context.report(self.summary(), phase=phase, batch=batch, gates=values, soak_seconds_left=seconds)
        memo = context.progress.memo
        failing, silent = described(readings, "fail"), described(readings, "no data")
        memo["failures"] = memo.get("failures", 0) + 1 if failing else 0
        memo["doubts"] = memo.get("doubts", 0) + 1 if failing or silent else 0
        if memo["failures"] >= GATE_STRIKES:
            memo["failures"] = memo["doubts"] = 0
            return self.failed(context, f"A gate failed: {failing}.")
        if memo["doubts"] >= GATE_STRIKES and not failing:
            memo["doubts"] = 0
            return Pause(f"A gate has no data: {silent}. Resume when it has, or abort to roll back.")
        if failing or silent:
            return Wait(f"Reading again, since {failing or silent}", context.now + GATE_CONFIRM_AFTER)
        if left > timedelta(0):
            return Wait(
                f"The gates pass, with {-(-seconds // 60)} minute(s) of soak left",
                context.now + min(left, GATE_INTERVAL),
            )
        return Done(f"The gates have passed for {self.minutes} minutes")


def _watched_so_far(context: StepContext) -> timedelta:
    """Time in which nobody read the gates, in a pause or an outage of the app, does not count."""
    memo, resumed_at = context.progress.memo, context.progress.resumed_at
    last = datetime.fromisoformat(memo.get("read_at") or context.now.isoformat())
    gap = min(context.now - max(last, resumed_at or last), _LONGEST_GAP)
    memo |= {"read_at": context.now.isoformat(), "watched": memo.get("watched", 0) + gap.total_seconds()}
    return timedelta(seconds=memo["watched"])
