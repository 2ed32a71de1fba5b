"""The autoscaler would remove idle green nodes and drained blue ones, which are the way back, and add blue ones."""

from activities.kit.blue_green.steps.base import PoolStep
from activities.kit.context import StepContext
from activities.kit.results import Done, Failed, Pause, StepResult, left
from activities.kit.step import EASED, Step
from activities.kit.steps.pools import LivePool, set_autoscaling
from shared.arm.client import Json
from shared.models.run import Run

# In the memo of the cordon, whose first write may be to the autoscaler.
CORDONED = "cordoned"


def _scaling(pool: LivePool, bounds: tuple[int, int] | None) -> StepResult:
    what = f"between {bounds[0]} and {bounds[1]} nodes" if bounds else "off"
    pending = pool.updating(
        f"Set the autoscaler of pool {pool.name} {what}",
        applied=pool.view.autoscaling == bounds,
        edit=lambda properties: set_autoscaling(properties, bounds),
    )
    return pending or Done(f"The autoscaler of {pool.name} is {what}")


def _latest_bounds(run: Run, step: PoolStep, planned: tuple[int, int], pool: str) -> tuple[int, int]:
    """Somebody may have set others during a wait."""
    memo = run.progress(step.sibling("release-autoscaler")).memo if is_released_early(run, step) else {}
    fewest, most = memo.get(f"bounds_of_{pool}") or memo.get(f"bounds_of_{step.blue}") or planned
    return fewest, most


class HoldAutoscaler(PoolStep, frozen=True):
    kind = "hold_autoscaler"
    title = "Turn the autoscaler of {self.blue} off"
    effect = "undoable"
    in_window = True
    seconds = 120
    eases_a_wait = True

    bounds: tuple[int, int]

    def look(self, context: StepContext) -> StepResult:
        blue = LivePool(context, self.blue)
        was_eased = context.progress.touched and blue.view.autoscaling and is_released_early(context.run, self)
        return holding_again(context, self, blue) if was_eased else _scaling(blue, None)

    def before_a_long_wait(self, run: Run) -> Step | None:
        """On the way back, for the pool that takes new pods."""
        undoing = [step.id for step in run.undoable()] if run.ending else []
        if self.sibling("cordon-blue") in undoing and is_released_early(run, self):
            bounds = _latest_bounds(run, self, self.bounds, self.green)
            return _Meanwhile(**dict(self) | {"pool": self.green, "bounds": bounds})
        return _BlueAgain(**dict(self)) if undoing[:1] == [self.sibling("create-green")] else None

    def undo(self, context: StepContext) -> StepResult:
        blue = LivePool(context, self.blue, required=False)
        bounds = _latest_bounds(context.run, self, self.bounds, self.blue)
        ours = {None, bounds, tuple(context.progress.memo.get("meanwhile", bounds))}
        if not blue.exists or blue.view.autoscaling not in ours:
            return left(f"Somebody else has changed or deleted {self.blue}, so its autoscaler is left alone")
        return _scaling(blue, bounds)


class _BlueAgain(HoldAutoscaler, frozen=True):
    def summary(self) -> str:
        return f"Give {self.blue} its autoscaler back"

    def look(self, context: StepContext) -> StepResult:
        """It may add nodes, and not remove the idle ones that wait for green's pods."""
        blue = LivePool(context, self.blue, required=False)
        if not blue.exists or blue.view.autoscaling:
            return (blue.exists and blue.unsettled()) or Done(f"{self.blue} scales, or has gone")
        fewest, most = _latest_bounds(context.run, self, self.bounds, self.blue)
        bounds = max(fewest, blue.view.nodes), max(most, blue.view.nodes)
        context.progress.memo["meanwhile"] = list(bounds)
        return _scaling(blue, bounds)


class ReleaseAutoscaler(PoolStep, frozen=True):
    """Before blue is deleted, so that nothing is left to do after the last point of no return."""

    kind = "release_autoscaler"
    effect = "undoable"

    bounds: tuple[int, int]

    def summary(self) -> str:
        return f"Give {self.green} the autoscaler's bounds of {self.blue}: {self.bounds[0]} to {self.bounds[1]} nodes"

    def look(self, context: StepContext) -> StepResult:
        return self._releasing(context, LivePool(context, self.green), self.bounds)

    def _releasing(self, context: StepContext, pool: LivePool, bounds: tuple[int, int]) -> StepResult:
        if pool.name == self.green:
            context.progress.memo.setdefault("nodes", max(pool.view.nodes, bounds[0]))
        return _scaling(pool, bounds)

    def undo(self, context: StepContext) -> StepResult:
        blue, green = (LivePool(context, name, required=False) for name in (self.blue, self.green))
        if not (blue.exists and green.exists):
            return Done("One of the pools has been deleted, so there is no autoscaler to hold")
        if context.run.progress(self.sibling("create-green")).status != "done":
            return Done(f"{self.green} has never had an autoscaler from this run")
        return self.readying_blue(context, blue, green) or Done(f"The autoscaler of {self.green} is off")

    def readying_blue(self, context: StepContext, blue: LivePool, green: LivePool) -> StepResult | None:
        """Blue has been held at its size while the load may have grown."""
        memo = context.run.progress(self.id).memo
        if green.view.autoscaling:
            memo.pop(EASED, None)
            return _scaling(green, None)
        pending = green.unsettled() if green.view.busy else self._growing(context, memo, blue, green)
        if not isinstance(pending, Failed):
            if pending is None and memo.get("failures") == 1:
                del memo["failures"]
            return pending
        context.progress.start_afresh()
        memo["failures"] = memo.get("failures", 0) + 1
        if memo["failures"] > 1:
            return None
        return Pause(
            f"{self.green} has grown with the load, and {self.blue} could not. {str(pending.failure).rstrip('.')}. "
            f"Resuming tries once more, and then drains {self.green} though some pods may find no room."
        )

    def _growing(self, context: StepContext, memo: Json, blue: LivePool, green: LivePool) -> StepResult | None:
        had, added = memo.setdefault("blue_had", blue.view.nodes), _added_for_load(memo, green)
        size = min(had + added, _latest_bounds(context.run, self, self.bounds, self.blue)[1])
        if size <= had or memo.get("failures", 0) > 1:
            return None
        for_a_wait = context.run.progress(self.sibling("hold-autoscaler")).memo.get("meanwhile")
        if blue.view.autoscaling and (list(blue.view.autoscaling) != for_a_wait or blue.view.nodes >= size):
            return None
        if (failure := context.progress.failure) and failure.kind != "retry" and blue.view.nodes < size:
            return Failed(failure)
        if blue.view.autoscaling:
            return _scaling(blue, None)
        return blue.updating(
            f"Grow pool {self.blue} to {size} node(s)",
            applied=blue.view.nodes >= size,
            edit=lambda properties: properties.update(count=max(size, blue.view.nodes)),
        )


class EarlyRelease(ReleaseAutoscaler, frozen=True):
    """Straight after the last batch, and sooner if the run comes to wait."""

    kind = "release_early"
    named = "release-autoscaler"
    eases_a_wait = True

    def look(self, context: StepContext) -> StepResult:
        green = LivePool(context, self.green)
        bounds = green.view.autoscaling or _latest_bounds(context.run, self, self.bounds, self.green)
        return self._releasing(context, green, bounds)

    def before_a_long_wait(self, run: Run) -> Step | None:
        if run.ending or not run.progress(self.sibling("hold-autoscaler")).touched:
            return None
        cordon = run.progress(self.sibling("cordon-blue"))
        pool = self.green if cordon.memo.get(CORDONED) or cordon.status == "done" else self.blue
        return _Meanwhile(**dict(self) | {"pool": pool, "bounds": _latest_bounds(run, self, self.bounds, pool)})


class _Meanwhile(EarlyRelease, frozen=True):
    # The one that takes new pods.
    pool: str

    def summary(self) -> str:
        return f"Give {self.pool} its autoscaler, for {self.bounds[0]} to {self.bounds[1]} nodes"

    def look(self, context: StepContext) -> StepResult:
        pool = LivePool(context, self.pool)
        if pool.view.autoscaling or pool.view.nodes > self.bounds[1]:
            return pool.unsettled() or Done(f"{self.pool} scales, or somebody has sized it")
        return self._releasing(context, pool, self.bounds)


def is_released_early(run: Run, step: PoolStep) -> bool:
    return bool(step.part) and any(found.id == step.sibling("release-autoscaler") for found in run.steps)


def _added_for_load(memo: Json, green: LivePool) -> int:
    """How many nodes green has gained while it had an autoscaler. They are in use."""
    added: int = memo.get("added", 0) + max(0, green.view.nodes - memo.pop("nodes", green.view.nodes))
    memo["added"] = added
    return added


def with_the_load(run: Run, step: PoolStep, green: LivePool, size: int) -> int:
    """Green's size for so many of blue's nodes, once it is held again."""
    if not is_released_early(run, step):
        return size
    memo = run.progress(step.sibling("release-autoscaler")).memo
    wanted, bounds = size + _added_for_load(memo, green), memo.get(f"bounds_of_{green.name}")
    return max(size, min(wanted, bounds[1])) if bounds else wanted


def holding_again(context: StepContext, step: PoolStep, pool: LivePool) -> StepResult:
    """Takes back what was done for a wait, and notes the bounds for the next release."""
    context.run.progress(step.sibling("release-autoscaler")).memo[f"bounds_of_{pool.name}"] = pool.view.autoscaling
    return _scaling(pool, None)
