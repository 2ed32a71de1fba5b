"""For a change that can outlast a window: the safe points between its stages, and how each further stage begins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.gate_definitions import Gate
from activities.kit.replanning import stage_drift
from activities.kit.results import Done, Pause, StepResult, Wait, needs_person
from activities.kit.step import KINDS, PartStep, Step
from activities.kit.steps.baseline import BASELINE, node_shortfalls, take_baseline
from activities.kit.steps.freezes import while_frozen
from activities.kit.steps.health_gates import (
    GATE_CONFIRM_AFTER,
    GATE_STRIKES,
    RESTARTS,
    Restarts,
    described,
    read_own_gates,
    read_serving_gate,
    read_workload_gates,
)
from activities.kit.steps.soak import Soak
from activities.kit.steps.window import AwaitWindow, Recheck, no_longer_holds, obstructed
from shared.arm.cluster import Cluster
from shared.kube.health import Health, read_health
from shared.kube.pods import read_pods
from shared.models.progress import WINDOW_CLOSED
from shared.models.run import CHECK_STAGE, SAFE_POINT
from shared.text import some_of

# After a wait as long as this, the cluster is no longer held to how it was before the wait.
_BASELINE_OUTLASTS = timedelta(hours=1)
_WINDOWS_TRIED = 2


def in_stages(stages: Iterable[Sequence[Step]], gates: tuple[Gate, ...]) -> Iterator[Step]:
    """Each stage has to fit into one window, and to leave the cluster so that it can stay for weeks."""
    for number, stage in enumerate(stages, 1):
        if number > 1:
            yield from (SafePoint(part=str(number)), CheckStage(part=str(number), gates=gates))
        yield from stage


class SafePoint(AwaitWindow, PartStep, frozen=True):
    kind = SAFE_POINT
    title = "Safe point: if stage {self.part} does not fit into this window, wait for the next"

    def look(self, context: StepContext) -> StepResult:
        context.report(self.summary(), phase=f"before stage {self.part}", batch=None, soak_seconds_left=None)
        result, window, memo = super().look(context), context.run.window, context.progress.memo
        if isinstance(result, Done) and window and (span := window.next_span(context.now, timedelta(0))):
            memo["tried"] = sorted({*memo.get("tried", []), span.closes.isoformat()})
        elif isinstance(result, Wait) and len(memo.get("tried", [])) >= _WINDOWS_TRIED:
            del memo["tried"]
            lost = f"Stage {self.part} has lost {_WINDOWS_TRIED} windows, and the journal says to what."
            return Pause(f"{lost} Resuming tries the next.")
        return result

    def hold(self, context: StepContext) -> str | None:
        return kept_back(context)

    def out_of_windows(self, context: StepContext, reason: str) -> StepResult:
        if context.progress.may_go_late(context.now):
            return while_frozen(context) or Done("A person has said that it may go on outside the window")
        advice = f"Resuming begins stage {self.part} at once, window or not. Or abort, and plan the rest anew."
        return needs_person(WINDOW_CLOSED, reason.strip(), advice)


def kept_back(context: StepContext) -> str | None:
    """A rollout that is paused or halted lets no further stage begin. One that is aborted ends the run here."""
    rollout = context.services.rollouts.rollout(context.run.rollout) if context.run.rollout else None
    if rollout is None or rollout.is_final:
        return None
    hold = (rollout.ended_by and rollout.ending_reason) if rollout.ending else rollout.halted or rollout.paused
    return f"Kept back by {context.run.rollout}. {hold}" if hold else None


class CheckStage(Recheck, PartStep, frozen=True):
    kind = CHECK_STAGE
    named = "recheck"
    title = "Run the checks for what is left, and make sure that every gate passes"

    gates: tuple[Gate, ...]

    def hold(self, context: StepContext) -> str | None:
        return kept_back(context)

    def judge(self, context: StepContext, cluster: Cluster) -> StepResult:
        run, memo = context.run, context.progress.memo
        readings = read_own_gates(context, self.gates)
        failing = described(readings, "fail", "no data")
        short = _worse_off(context, cluster)
        # A pod that keeps restarting has another count at each look.
        question = re.sub(r" \(\d+\)", "", short)
        is_accepted = bool(short) and memo.get("asked_about") == question
        memo["doubts"] = memo.get("doubts", 0) + 1 if failing or (short and not is_accepted) else 0
        if 0 < memo["doubts"] < GATE_STRIKES:
            return Wait(f"Reading again, since {failing or short}", context.now + GATE_CONFIRM_AFTER)
        if memo.pop("doubts"):
            if failing:
                advice = "Put that right and resume, or abort."
                return needs_person("GateNotPassing", f"Before stage {self.part}, {failing}.", advice)
            memo["asked_about"] = question
            return Pause(f"Before stage {self.part}, {short}. Resuming takes that as it is, and goes on.")
        if failed := obstructed(fresh := context.plan_again(cluster)):
            return failed
        stage = run.rest_of_stage()
        has_begun = any(run.progress(step.id).touched for step in stage)
        if not has_begun and (difference := stage_drift(context.plan, stage, fresh)):
            return no_longer_holds(context, cluster, difference)
        memo.pop("asked_about", None)
        waited = context.now - (run.progress(run.stage_start).started_at or context.now)
        if is_accepted or waited > _BASELINE_OUTLASTS:
            take_baseline(context)
            context.keep(RESTARTS, Restarts.of(read_pods(context.kube())))
        run.checked_at = context.now
        return Done(f"The checks pass, and it is taken as it is that {short}" if short else "The checks and gates pass")


def _worse_off(context: StepContext, cluster: Cluster) -> str:
    """Than at the baseline. Restarts count on the new pools that can still be given up."""
    kube, parts = context.kube(), {step.change.get("part") for step in context.run.undoable()}
    steps = [
        KINDS[step.kind].model_validate(step.change) for step in context.plan.steps if step.change.get("part") in parts
    ]
    soaks = [step for step in steps if isinstance(step, Soak) and context.run.progress(step.id).status == "done"]
    pools, allowed = [name for soak in soaks for name in soak.new_pools()], [soak.max_restarts for soak in soaks]
    readings = read_workload_gates(context, pools, max(allowed, default=0)) | read_serving_gate(context, kube)
    nodes = node_shortfalls(context.kept(BASELINE, Health), read_health(kube), cluster)
    return described(readings, "fail") or some_of(list(nodes))
