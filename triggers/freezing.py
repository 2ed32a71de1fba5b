"""Adds and lifts freezes, and has whatever waits look again."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

from durabletask.client import TaskHubGrpcClient

from activities.engine.commands import Refused, with_comment
from activities.orchestrations import wake
from shared.models.freeze import Freeze, Freezes, frozen
from shared.models.freeze_history import FreezeRecord, Lift
from shared.models.freeze_request import FreezeRequest
from shared.models.record import Caller
from shared.models.requests import Command
from shared.models.run import Run
from shared.models.tags import has_tags
from shared.services import Services
from shared.store.freezes import FreezeTransaction
from shared.store.interface import StoreUnavailable
from shared.store.rollout_transaction import RolloutTransaction
from shared.store.run_transaction import RunTransaction
from shared.store.runs import NoSuchRun
from shared.text import frozen_clusters
from triggers.api.intake import Repeat

log = logging.getLogger(__name__)

MAX_FREEZES = 50
_SIDE_BY_SIDE = 8


def add(
    services: Services, client: TaskHubGrpcClient, caller: Caller, request: FreezeRequest, idempotency_key: str | None
) -> FreezeRecord:
    def store(transaction: FreezeTransaction) -> FreezeRecord:
        now = transaction.now
        repeat = Repeat(services, caller, idempotency_key, request, services.freezes.record, lambda it: it.is_over(now))
        if earlier := repeat.earlier():
            return earlier
        freeze = request.made(caller, now)
        if len(transaction.freezes.current) >= MAX_FREEZES:
            raise Refused(f"{MAX_FREEZES} freezes hold or are to come, which is the most. Have one lifted first.")
        transaction.add(freeze, f"{freeze} It covers {frozen_clusters(freeze.tags)}.")
        repeat.note(transaction.create, freeze.id)
        return FreezeRecord(freeze=freeze)

    record = services.freezes.change(store)
    _wake_all(services, client, lambda transaction: None)
    return record


def lift(
    services: Services, client: TaskHubGrpcClient, caller: Caller, freeze_id: str, request: Command
) -> FreezeRecord:
    """One that has ended or been lifted is left as it is."""

    def store(transaction: FreezeTransaction) -> tuple[FreezeRecord, str | None]:
        record = services.freezes.record(freeze_id)
        if record.is_over(transaction.now):
            return record, None
        record.lifted = Lift(by=caller, at=transaction.now, comment=request.comment or "")
        message = with_comment(f'Lifted freeze {freeze_id} ("{" ".join(record.freeze.reason.split())}")', request)
        transaction.lift(record, message)
        return record, message

    def note(transaction: RunTransaction | RolloutTransaction) -> None:
        if message and (
            _has_held(record.freeze, transaction.run, services.run_store.freezes(), transaction.now)
            if isinstance(transaction, RunTransaction)
            else _covers_the_queue(record.freeze, transaction)
        ):
            transaction.note("command", message, by=caller)

    record, message = services.freezes.change(store)
    _wake_all(services, client, note)
    return record


def _has_held(lifted: Freeze, run: Run, left: Freezes, now: datetime) -> bool:
    """Whether the run can go on sooner without it."""
    tags = run.cluster_tags or {}
    others = left.covering(tags, now)
    held = partial(frozen, window=run.window, now=now, needed=run.window_needed(), at_once=run.has_begun_disrupting())
    before, after = held([*others, lifted]), held(others)
    return bool(has_tags(tags, lifted.tags) and before and (not after or after.opens != before.opens))


def _covers_the_queue(lifted: Freeze, transaction: RolloutTransaction) -> bool:
    wave = transaction.rollout.wave
    queued = transaction.waiting(wave, "queued") if wave and wave.frozen else ()
    return any(has_tags(member.tags, lifted.tags) for member in queued)


def _wake_all(
    services: Services, client: TaskHubGrpcClient, also: Callable[[RunTransaction | RolloutTransaction], None]
) -> None:
    """Queued runs are not read, since their rollout starts them."""

    def of_a_run(transaction: RunTransaction) -> None:
        transaction.run.request_wake()
        if transaction.run.state == "awaiting_window":
            also(transaction)

    def of_a_rollout(transaction: RolloutTransaction) -> None:
        transaction.rollout.request_wake()
        if wave := transaction.rollout.wave:
            wave.look_at = None
        also(transaction)

    def wake_run(run_id: str) -> None:
        if services.run_store.run(run_id).state == "awaiting_window":
            wake(client, services.run_store.change(run_id, of_a_run))

    def wake_rollout(rollout_id: str) -> None:
        wake(client, services.rollouts.change(rollout_id, of_a_rollout))

    _for_each(services.run_store.open_run_ids(), wake_run)
    _for_each(services.rollouts.open_ids(), wake_rollout)


def _for_each(ids: Iterable[str], act: Callable[[str], None]) -> None:
    """The freeze is stored by now, so a failure must fail neither the request nor the others."""
    try:
        with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
            attempts = [threads.submit(act, record_id) for record_id in ids]
        for attempt in attempts:
            attempt.result()
    except (StoreUnavailable, NoSuchRun) as error:
        log.warning("Not all that waits was woken for a freeze, and the rest will see it at its next look: %s", error)
