"""A runbook's steps in their three phases, and the steps that the kit puts between them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from activities.kit.step import Step
from activities.kit.steps.approval import Approval
from activities.kit.steps.baseline import TakeBaseline
from activities.kit.steps.window import AwaitWindow, Recheck
from shared.models.run import AFTER_HOOK, APPLY_HOOK, BEFORE_HOOK, FINALLY_HOOK, GATES


@dataclass(frozen=True, kw_only=True)
class Phases:
    """With no step at all, it tells a survey that the steps depend on a parameter that has yet to be chosen."""

    # After the approval and before the window. Nothing here disturbs the cluster, and all of it can be undone.
    prepare: Sequence[Step] = ()
    # In the window, once the checks have passed again.
    change: Sequence[Step] = ()
    # These only look.
    verify: Sequence[Step] = ()

    def __post_init__(self) -> None:
        """A runbook's mistakes. The engine would go round in circles on such a list, or disturb outside the window."""
        for step in self.prepare:
            if step.in_window or step.effect == "permanent":
                raise ValueError(f"step {step.id} is for the window or cannot be undone, so it is no preparation")
        for step in self.verify:
            if step.effect != "none":
                raise ValueError(f"step {step.id} writes, so it is no verification")
        for step in [*self.prepare, *self.change]:
            if step.effect == "undoable" and type(step).undo is Step.undo:
                raise ValueError(f"step {step.id} is said to be undoable, and has no `undo`")
        planned = [step.planned() for step in self.steps()]
        ids = [step.id for step in planned]
        for repeated, count in Counter(ids).most_common(1):
            if count > 1:
                raise ValueError(f"two steps are called {repeated}")
        for position, owing in enumerate(planned):
            if owing.owes and owing.owes not in ids[position:]:
                raise ValueError(f"step {owing.id} owes {owing.owes}, which does not follow it")

    def steps(self, added: Sequence[Step] = ()) -> list[Step]:
        """`added` are the team's own gates and hooks."""

        def of(*kinds: str) -> list[Step]:
            return [step for kind in kinds for step in added if step.kind == kind]

        in_window = [*self.change, *self.verify]
        if not (self.prepare or in_window):
            return []
        baseline = [TakeBaseline()] if any(step.needs_baseline for step in in_window) else []
        for position in [position for position, step in enumerate(in_window) if step.asks_owner][:1]:
            in_window[position:position] = of(APPLY_HOOK)
        # The baseline follows the hooks, since they may take workloads away.
        first = [Approval(), *self.prepare, AwaitWindow(), Recheck(), *of(BEFORE_HOOK), *baseline]
        return [*first, *in_window, *of(GATES, AFTER_HOOK, FINALLY_HOOK)]
