from datetime import timedelta
from itertools import dropwhile

from activities.kit.context import StepContext
from activities.kit.results import Pause, Wait
from activities.kit.step import PartStep
from activities.kit.steps.freezes import while_frozen


class PoolStep(PartStep, frozen=True):
    time_limit = timedelta(hours=2)

    blue: str
    green: str

    def needs_fresh_checks(self, context: StepContext) -> bool:
        """From a stage's first change to a pool on, the gates take over from the checks."""
        start = context.run.stage_start
        stage = dropwhile(lambda pair: pair[0].id != start, context.run.steps_with_progress())
        return not any(progress.touched for step, progress in stage if step.effect == "undoable")

    def window_needed(self) -> timedelta | None:
        """For a step that moves pods or traffic."""
        return None

    def asks_first(self, context: StepContext) -> bool:
        """Half-way between two pools, the run neither waits a week unasked nor goes on. One resume is one consent."""
        window, progress, needed = context.run.window, context.progress, self.window_needed()
        if window is None or needed is None or window.has_room(context.now, needed):
            return False
        resumed = progress.resumed_at and progress.resumed_at.isoformat()
        return not (resumed and (progress.memo.get("asked") or progress.memo.get("consent") == resumed))

    def outside_the_window(self, context: StepContext, what: str) -> Pause | Wait | None:
        progress = context.progress
        if waiting := while_frozen(context):
            return waiting
        if not self.asks_first(context):
            if progress.resumed_at and progress.memo.pop("asked", False):
                progress.memo["consent"] = progress.resumed_at.isoformat()
            return None
        progress.memo["asked"] = True
        return Pause(f"The window has closed before {what} at once, window or not.")
