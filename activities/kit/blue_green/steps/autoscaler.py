"""The autoscaler would remove idle green nodes and drained blue ones, which are the way back, and add blue ones."""

from activities.kit.blue_green.steps.base import PoolStep
from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, left
from activities.kit.steps.pools import LivePool, set_autoscaling
from shared.models.run import Run


def _scaling(context: StepContext, name: str, bounds: tuple[int, int] | None) -> StepResult:
    pool = LivePool(context, name)
    what = f"between {bounds[0]} and {bounds[1]} nodes" if bounds else "off"
    pending = pool.updating(
        f"Set the autoscaler of pool {name} {what}",
        applied=pool.view.autoscaling == bounds,
        edit=lambda properties: set_autoscaling(properties, bounds),
    )
    return pending or Done(f"The autoscaler of {name} is {what}")


class HoldAutoscaler(PoolStep, frozen=True):
    kind = "hold_autoscaler"
    title = "Turn the autoscaler of {self.blue} off"
    effect = "undoable"
    in_window = True
    seconds = 120

    bounds: tuple[int, int]

    def look(self, context: StepContext) -> StepResult:
        return _scaling(context, self.blue, None)

    def undo(self, context: StepContext) -> StepResult:
        blue = LivePool(context, self.blue, required=False)
        if not blue.exists or blue.view.autoscaling not in {None, self.bounds}:
            return left(f"Somebody else has changed or deleted {self.blue}, so its autoscaler is left alone")
        return _scaling(context, self.blue, self.bounds)


class ReleaseAutoscaler(PoolStep, frozen=True):
    """Before blue is deleted, so that nothing is left to do after the last point of no return."""

    kind = "release_autoscaler"
    effect = "undoable"

    bounds: tuple[int, int]

    def summary(self) -> str:
        return f"Give {self.green} the autoscaler's bounds of {self.blue}: {self.bounds[0]} to {self.bounds[1]} nodes"

    def look(self, context: StepContext) -> StepResult:
        return _scaling(context, self.green, self.bounds)

    def undo(self, context: StepContext) -> StepResult:
        if not all(LivePool(context, name, required=False).exists for name in (self.blue, self.green)):
            return Done("One of the pools has been deleted, so there is no autoscaler to hold")
        return _scaling(context, self.green, None)


class EarlyRelease(ReleaseAutoscaler, frozen=True):
    """Straight after the last batch, and sooner if the run comes to wait with blue cordoned."""

    kind = "release_early"
    named = "release-autoscaler"
    eases_a_wait = True

    def is_due_early(self, run: Run) -> bool:
        return run.progress(self.sibling("cordon-blue")).touched
