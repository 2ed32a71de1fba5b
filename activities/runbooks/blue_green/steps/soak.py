"""Watching the gates: once before anything changes, after each batch, and over the whole pool."""

from datetime import datetime, timedelta
from typing import Self

from activities.kit.context import StepContext
from activities.kit.gate_definitions import Gate
from activities.kit.results import Done, End, Pause, StepResult, Wait, needs_person
from activities.kit.step import Step
from activities.kit.steps.health_gates import (
    GATE_CONFIRM_AFTER,
    GATE_INTERVAL,
    GATE_STRIKES,
    RESTARTS,
    GateReading,
    Restarts,
    described,
    read_own_gates,
    read_serving_gate,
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


class Soak(Step, frozen=True):
    time_limit = None

    green: str
    minutes: int
    max_restarts: int
    gates: tuple[Gate, ...]

    def expected_seconds(self) -> int:
        return 60 * self.minutes

    def read(self, context: StepContext) -> dict[str, GateReading]:
        return read_workload_gates(context, context.kube(), self.green, self.max_restarts) | read_own_gates(
            context, self.gates
        )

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
            return End("rolled_back", f"A gate failed: {failing}.")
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


class SoakBatch(Soak, frozen=True):
    kind = "soak_batch"
    named = "soak-{self.number}"
    title = "Watch the gates for {self.minutes} minutes; a failure rolls back"
    in_window = True

    number: int

    def look(self, context: StepContext) -> StepResult:
        if not context.run.progress(f"batch-{self.number}").memo.get("drained"):
            return Done("The batch had no node to drain")
        return self.soak(context, "soak batch", self.number)


class SoakPool(Soak, frozen=True):
    kind = "soak_pool"
    title = "Watch the gates for {self.minutes} minutes with every pod on {self.green}; a failure rolls back"

    @classmethod
    def of(cls, context: StepContext) -> Self:
        return cls.model_validate(next(step.change for step in context.plan.steps if step.kind == cls.kind))

    def read(self, context: StepContext) -> dict[str, GateReading]:
        return super().read(context) | read_serving_gate(context, context.kube())

    def look(self, context: StepContext) -> StepResult:
        return self.soak(context, "soak pool", None)


def _watched_so_far(context: StepContext) -> timedelta:
    """Time in which nobody read the gates, in a pause or an outage of the app, does not count."""
    memo, resumed_at = context.progress.memo, context.progress.resumed_at
    last = datetime.fromisoformat(memo.get("read_at") or context.now.isoformat())
    gap = min(context.now - max(last, resumed_at or last), _LONGEST_GAP)
    memo |= {"read_at": context.now.isoformat(), "watched": memo.get("watched", 0) + gap.total_seconds()}
    return timedelta(seconds=memo["watched"])
