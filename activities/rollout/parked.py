"""Runs that have parked past their point of no return, which neither an abort nor a new plan can take back."""

from datetime import datetime

from shared.models.run import Run
from shared.store.rollout_transaction import RolloutTransaction


def is_half_way(run: Run) -> bool:
    return run.state == "needs_attention" and bool(run.permanent_changes() or run.debt())


def left_half_way(transaction: RolloutTransaction) -> list[Run]:
    flags = sorted(transaction.rollout.flags.items())
    return list(filter(is_half_way, (transaction.run(flag.run) for _, flag in flags if flag.at_rest)))


def why_not_mend(run: Run, now: datetime) -> str | None:
    """Why a retry of its rollout leaves it alone."""
    # Resuming at a step that takes the cluster down answers a question, which only a person can do.
    if run.is_at_its_outage:
        return "it is parked at a step of its outage"
    return None if run.fits_window(now) else "its window is not open"
