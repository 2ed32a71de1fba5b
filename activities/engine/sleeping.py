"""How a turn ends when there is more to come, and how a late one is known."""

from datetime import datetime

from shared.models.record import OrchestratedRecord, Sleep
from shared.models.turns import Outcome, Turn
from shared.store.run_transaction import RunTransaction


def is_stale(run: OrchestratedRecord, turn: Turn) -> bool:
    """True for an orchestration that was replaced, and for a second delivery that comes after the next turn."""
    return run.is_final or turn["epoch"] != run.epoch or turn["turn"] < run.turn


def record_sleep(run: OrchestratedRecord, turn: Turn, until: datetime) -> None:
    run.sleep = Sleep(instance=turn["instance"], event=turn["wake_event"], until=until)
    run.stalled_since = None


def sleep_until(transaction: RunTransaction, turn: Turn, now: datetime, until: datetime) -> Outcome:
    record_sleep(transaction.run, turn, until)
    transaction.commit()
    return {"next": "wait", "seconds": max(0.0, (until - now).total_seconds())}
