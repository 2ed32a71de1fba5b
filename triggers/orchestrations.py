"""Keeps orchestrations in step with their records: passes commands on, and adopts what has been lost."""

from collections.abc import Callable
from datetime import timedelta

from durabletask.client import OrchestrationStatus, TaskHubGrpcClient

from activities.orchestrations import launch, wake
from shared.models.record import OrchestratedRecord
from shared.models.rollout import Rollout
from shared.models.run import Run
from shared.services import Services
from shared.store.rollout_transaction import RolloutTransaction
from shared.store.run_transaction import RunTransaction

__all__ = ["command", "command_rollout", "ensure_orchestration", "launch", "wake"]

_ALIVE = {OrchestrationStatus.PENDING, OrchestrationStatus.RUNNING, OrchestrationStatus.CONTINUED_AS_NEW}
# Twice the longest that host.json lets an activity run.
_OVERDUE = timedelta(minutes=20)


def command(services: Services, client: TaskHubGrpcClient, run_id: str, apply: Callable[[RunTransaction], None]) -> Run:
    """Changes the record, then has the orchestration read it."""

    def apply_and_wake(transaction: RunTransaction) -> None:
        apply(transaction)
        transaction.run.request_wake()

    run = services.run_store.change(run_id, apply_and_wake)
    wake(client, run)
    if run.rollout:
        wake(client, services.rollouts.rollout(run.rollout))
    return run


def command_rollout(
    services: Services, client: TaskHubGrpcClient, rollout_id: str, apply: Callable[[RolloutTransaction], None]
) -> Rollout:
    had_ended = False

    def apply_and_wake(transaction: RolloutTransaction) -> None:
        nonlocal had_ended
        had_ended = transaction.rollout.is_final
        apply(transaction)
        transaction.rollout.request_wake()
        if had_ended:
            transaction.rollout.start_epoch(services.heartbeats.announce())

    rollout = services.rollouts.change(rollout_id, apply_and_wake)
    (launch if had_ended else wake)(client, rollout)
    return rollout


def ensure_orchestration(services: Services, client: TaskHubGrpcClient, run: OrchestratedRecord) -> None:
    """Makes sure that an open run or rollout has an orchestration, and that it has heard the latest command."""
    if services.heartbeats.is_anothers(run.host):
        return
    state = client.get_orchestration_state(run.instance_id, fetch_payloads=False)
    if state is None or state.runtime_status not in _ALIVE:
        _adopt(services, client, run, "lost")
    elif services.clock.now() > run.due_at + _OVERDUE:
        _adopt(services, client, run, "stuck")
    elif run.sleep and run.sleep.wanted:
        wake(client, run)


def _adopt(services: Services, client: TaskHubGrpcClient, seen: OrchestratedRecord, why: str) -> None:
    host = services.heartbeats.announce()

    def next_epoch(transaction: RunTransaction | RolloutTransaction) -> None:
        record = transaction.record
        if record.epoch == seen.epoch and not record.is_final:
            record.start_epoch(host)
            record.stalled_since = record.stalled_since or services.clock.now()
            transaction.note("engine", f"The orchestration was {why}. Adopted from the record.")

    adopted = (services.run_store if isinstance(seen, Run) else services.rollouts).change(seen.id, next_epoch)
    # Another host may have been quicker.
    if not adopted.is_final and adopted.host == host:
        launch(client, adopted)
