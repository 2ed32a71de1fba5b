"""For a step that may come when the cluster is half-way, and cannot be left so for a week."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Pause, Wait
from activities.kit.step import Step, exposure
from activities.kit.steps.freezes import while_frozen


class Midway(Step, frozen=True):
    """If the window has closed, the run neither waits unasked nor goes on. One resume is one consent."""

    def window_needed(self, context: StepContext) -> timedelta | None:
        """For a step that moves pods or traffic."""
        return None

    def asks_first(self, context: StepContext) -> bool:
        window, progress, needed = context.run.window, context.progress, self.window_needed(context)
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
        is_open = context.run.window and context.run.window.has_room(context.now, timedelta(0))
        why = "Too little of the window is left" if is_open else "The window has closed"
        return Pause(f"{why} before {what} at once, window or not. {exposure(context.run)}".strip())
