"""Waiting for a freeze to end."""

from contextlib import suppress
from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Wait
from activities.kit.step import exposure
from shared.models.failure import CutoverError
from shared.models.freeze import Freeze, Frozen

# Lifting a freeze wakes the run sooner.
FREEZE_POLL = timedelta(hours=1)
_WAITED_FOR = "freeze"


def holding_freeze(context: StepContext) -> Frozen | None:
    """For a step that is about to disturb. One that a freeze has held to its end keeps to the window that it named."""
    run, now, waited_for = context.run, context.now, last_freeze(context)
    if held := context.frozen(at_once=True):
        return held
    span = run.window.next_span(now, run.window_needed()) if run.window else None
    if waited_for and waited_for.until and span and waited_for.until <= now < span.opens:
        return Frozen(waited_for, span.opens)
    return None


def last_freeze(context: StepContext) -> Freeze | None:
    """The one that the step's last look waited for. Asking forgets it."""
    noted = context.progress.memo.pop(_WAITED_FOR, None)
    return Freeze.model_validate(noted) if noted else None


def wait_out(context: StepContext, held: Frozen) -> Wait:
    run, latest = context.run, context.now + FREEZE_POLL
    run.is_frozen, context.progress.memo[_WAITED_FOR] = True, held.freeze.model_dump(mode="json")
    if held.freeze.tags:
        # Nothing else may be reading the cluster, whose tags can change.
        with suppress(CutoverError):
            context.cluster()
    if run.has_begun_disrupting():
        told = " ".join(filter(None, ["The run stands half-way.", run.debt(), exposure(run), str(held)]))
        context.transaction.alert(context.progress.id, told, "FrozenHalfWay")
    return Wait(str(held), min(held.opens or latest, latest), "awaiting_window")


def while_frozen(context: StepContext) -> Wait | None:
    """For a step that disturbs in several goes, before each of them."""
    held = holding_freeze(context)
    return wait_out(context, held) if held else None
