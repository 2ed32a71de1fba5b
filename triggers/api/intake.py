"""Opens a run or a rollout. Bad input is turned away here, before anything is stored."""

import hashlib
from collections.abc import Callable

from pydantic import BaseModel

from activities.kit.waivers import Waivers
from activities.rollout.membership import assign_members
from activities.runbooks.catalog import find_runbook
from shared.arm.cache import ArmCache
from shared.models.failure import BadInput
from shared.models.plan import canonical
from shared.models.record import Caller, OrchestratedRecord, new_id
from shared.models.requests import RunRequest
from shared.models.rollout import Rollout
from shared.models.rollout_request import RolloutRequest
from shared.models.run import Run
from shared.services import Services
from shared.store import records
from shared.store.batch import Batch
from shared.store.interface import Conflict
from shared.store.records import RunReference
from shared.store.run_transaction import RunTransaction
from shared.store.runs import NoSuchRun
from shared.text import WHILE_OPEN
from triggers.api.problems import Problem


def open_run(
    services: Services,
    caller: Caller,
    request: RunRequest,
    idempotency_key: str | None,
    also: Callable[[RunTransaction], None] | None = None,
) -> tuple[Run, bool]:
    """Returns the run, and whether this call made it. `also` adds to the commit that stores it."""
    find_runbook(request.runbook).parse(request.parameters, Waivers.of(request)).require_parameters()
    repeat = Repeat(services, caller, idempotency_key, request, services.run_store.run, lambda run: run.is_final)
    if earlier := repeat.earlier():
        return earlier, False
    transaction = services.run_store.begin(_new_run(services, caller, request))
    run = transaction.run
    transaction.note("state", f"Asked for {run.runbook} on {run.cluster}", by=caller)
    repeat.remember(transaction, run)
    if also:
        also(transaction)
    try:
        transaction.commit()
    except Conflict:
        if earlier := repeat.earlier():
            return earlier, False
        other = services.run_store.read(RunReference, records.open_key(run.cluster, run.runbook))
        if other is None:
            raise Problem(409, f"Another {run.runbook} run on this cluster has just ended. Ask again.") from None
        raise Problem(409, f"This cluster has {run.runbook} open as run {other.run}.", run=other.run) from None
    return run, True


def _new_run(services: Services, caller: Caller, request: RunRequest) -> Run:
    now = services.clock.now()
    if request.window and request.window.is_over(now):
        raise BadInput(f"The window {request.window} is over: it is {now:%Y-%m-%d %H:%M} UTC.")
    return Run(
        id=new_id(now),
        runbook=request.runbook,
        cluster=ArmCache(services.arm).cluster(request.cluster).id,
        parameters=request.parameters,
        waivers=request.waivers,
        deferrals=request.deferrals,
        window=request.window,
        ticket=request.ticket,
        requested_by=caller,
        created_at=now,
        updated_at=now,
        host=services.heartbeats.announce(),
    )


def open_rollout(
    services: Services, caller: Caller, request: RolloutRequest, idempotency_key: str | None
) -> tuple[Rollout, bool]:
    """Returns the rollout, and whether this call made it."""
    repeat = Repeat(services, caller, idempotency_key, request, services.rollouts.rollout, lambda it: it.is_final)
    if earlier := repeat.earlier():
        return earlier, False
    now = services.clock.now()
    waves, members = assign_members(request, ArmCache(services.arm, bulk=True), now)
    rollout = Rollout(
        id=records.ROLLOUT + new_id(now),
        runbook=request.runbook,
        requested_by=caller,
        ticket=request.ticket,
        waves=waves,
        created_at=now,
        updated_at=now,
        host=services.heartbeats.announce(),
    )
    transaction = services.rollouts.begin(rollout, members)
    transaction.note("state", f"Asked for {request.runbook} on {len(members)} clusters", by=caller)
    repeat.remember(transaction, rollout)
    try:
        transaction.commit()
    except Conflict:
        services.rollouts.discard_members(rollout.id)
        if earlier := repeat.earlier():
            return earlier, False
        raise
    return rollout, True


class Repeat[D]:
    """An Idempotency-Key: the same caller with the same key gets the same record, or by WHILE_OPEN until that ends."""

    def __init__(
        self,
        services: Services,
        caller: Caller,
        key: str | None,
        request: BaseModel,
        read: Callable[[str], D],
        has_ended: Callable[[D], bool],
    ) -> None:
        self._run_store = services.run_store
        self._key = records.request_key(caller.id, key) if key else None
        self._fingerprint = hashlib.sha256(canonical(request.model_dump(mode="json")).encode()).hexdigest()
        self._read = read
        self._has_ended = has_ended
        self._lapses = bool(key and key.startswith(WHILE_OPEN))
        self._version: str | None = None

    def earlier(self) -> D | None:
        item = self._run_store.store.get(self._key) if self._key else None
        if item is None:
            return None
        earlier, self._version = records.decode(RunReference, item), item.version
        if earlier.detail != self._fingerprint:
            raise Problem(422, "This Idempotency-Key was used for a different request.", run=earlier.run)
        try:
            found = self._read(earlier.run)
        except NoSuchRun:
            raise Problem(422, f"This Idempotency-Key opened {earlier.run}, which is no longer kept.") from None
        return None if self._lapses and self._has_ended(found) else found

    def remember(self, transaction: Batch, record: OrchestratedRecord) -> None:
        record.request_key = self._key
        self.note(transaction.create, record.id)

    def note(self, create: Callable[[str, BaseModel, str | None], None], record_id: str) -> None:
        if self._key:
            create(self._key, RunReference(run=record_id, detail=self._fingerprint), self._version)
