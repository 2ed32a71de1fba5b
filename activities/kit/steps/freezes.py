"""Waiting for a freeze to end."""

from datetime import timedelta

from activities.kit.context import StepContext
from activities.kit.results import Wait
from shared.models.freeze import Frozen

# Lifting a freeze wakes the run sooner.
FREEZE_POLL = timedelta(hours=1)


def wait_out(context: StepContext, held: Frozen) -> Wait:
    run, latest = context.run, context.now + FREEZE_POLL
    run.is_frozen = True
    if run.has_begun_disrupting():
        told = " ".join(filter(None, ["The run stands half-way.", run.debt(), str(held)]))
        context.transaction.alert(context.progress.id, told, "FrozenHalfWay")
    return Wait(str(held), min(held.opens or latest, latest), "awaiting_window")


def while_frozen(context: StepContext) -> Wait | None:
    """For a step that disturbs in several goes, before each of them."""
    held = context.frozen(at_once=True)
    return wait_out(context, held) if held else None
