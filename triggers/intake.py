"""Opens a run. Bad input is turned away here, before anything is stored."""

import hashlib
import secrets
from collections.abc import Callable

from activities.catalog import find_runbook
from shared.arm.estate import Estate
from shared.models.failure import BadInput
from shared.models.plan import canonical
from shared.models.requests import RunRequest
from shared.models.run import Caller, Run
from shared.services import Services
from shared.store import records
from shared.store.edit import Edit
from shared.store.interface import Conflict
from shared.store.records import RunReference
from triggers.problems import Problem

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"


def open_run(
    services: Services,
    caller: Caller,
    request: RunRequest,
    idempotency_key: str | None,
    also: Callable[[Edit], None] | None = None,
) -> tuple[Run, bool]:
    """Returns the run, and whether this call made it. `also` adds to the commit that stores it."""
    find_runbook(request.runbook).parse(request.parameters, request.waivers).insist_on_required()
    key = records.request_key(caller.id, idempotency_key) if idempotency_key else None
    fingerprint = hashlib.sha256(canonical(request.model_dump(mode="json")).encode()).hexdigest()
    if earlier := _repeated(services, key, fingerprint):
        return earlier, False
    edit = services.ledger.begin(_new_run(services, caller, request))
    run = edit.run
    edit.note("state", f"Asked for {run.runbook} on {run.cluster}", by=caller.name)
    if key:
        edit.create(key, RunReference(run=run.id, detail=fingerprint))
    if also:
        also(edit)
    try:
        edit.commit()
    except Conflict:
        if earlier := _repeated(services, key, fingerprint):
            return earlier, False
        other = services.ledger.read(RunReference, records.open_key(run.cluster, run.runbook))
        if other is None:
            raise Problem(409, f"Another {run.runbook} run on this cluster has just ended. Ask again.") from None
        raise Problem(409, f"This cluster has {run.runbook} open as run {other.run}.", run=other.run) from None
    return run, True


def _new_run(services: Services, caller: Caller, request: RunRequest) -> Run:
    now = services.clock.now()
    if request.window and request.window.is_over(now):
        raise BadInput(f"The window {request.window} is over: it is {now:%Y-%m-%d %H:%M} UTC.")
    return Run(
        id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        runbook=request.runbook,
        cluster=Estate(services.arm).cluster(request.cluster).id,
        parameters=request.parameters,
        waivers=request.waivers,
        window=request.window,
        requested_by=caller,
        created_at=now,
        updated_at=now,
    )


def _repeated(services: Services, key: str | None, fingerprint: str) -> Run | None:
    earlier = services.ledger.read(RunReference, key) if key else None
    if earlier is None:
        return None
    if earlier.detail != fingerprint:
        raise Problem(422, "This Idempotency-Key was used for a different request.", run=earlier.run)
    return services.ledger.run(earlier.run)
