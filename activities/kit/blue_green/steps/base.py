from datetime import timedelta
from itertools import dropwhile

from activities.kit.context import StepContext
from activities.kit.step import PartStep
from activities.kit.steps.midway import Midway


class PoolStep(PartStep, Midway, frozen=True):
    time_limit = timedelta(hours=2)

    blue: str
    green: str

    def needs_fresh_checks(self, context: StepContext) -> bool:
        """From a stage's first change to a pool on, the gates take over from the checks."""
        start = context.run.stage_start
        stage = dropwhile(lambda pair: pair[0].id != start, context.run.steps_with_progress())
        return not any(progress.touched for step, progress in stage if step.effect == "undoable")
