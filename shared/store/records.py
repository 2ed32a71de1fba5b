"""How records are keyed and written down. Both outlive releases: change them only with a migration."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from shared.models.plan import Claim
from shared.store.interface import MAX_WRITES, Item, Store, StoreUnavailable, Write

FORMAT = 1
_ENVELOPE = f'{{"format":{FORMAT},"record":'

RUNS = "run:"
OPEN_RUNS = "open:"
ROLLOUTS = "rollout:"
OPEN_ROLLOUTS = "open-rollout:"
# Runs whose cluster may be down, or that need a person and have not parked.
URGENT = "urgent:"
LOCKS = "lock:"
OUTBOX = "outbox:"
# What people are to be told, before and after it is routed to each destination.
NOTICES = "notice:"
MESSAGES = "message:"
LABEL = "label"
FREEZES = "freezes"
# What a rollout's id starts with.
ROLLOUT = "rollout-"
# The detail of an open run that has no orchestration yet.
QUEUED = "queued"
_PAGE = 1000
_NEWEST_FIRST = str.maketrans("0123456789", "9876543210")


class RunReference(BaseModel):
    """Points from a lock, a claim or a request to the run that it belongs to."""

    run: str
    detail: str = ""


def encode(record: BaseModel) -> str:
    return f"{_ENVELOPE}{record.model_dump_json()}}}"


def decode[M: BaseModel](model: type[M], item: Item) -> M:
    if item.value.startswith(_ENVELOPE):
        # Every turn reads a run, and this spares it being parsed twice.
        return model.model_validate_json(item.value[len(_ENVELOPE) : -1])
    stored = json.loads(item.value)
    if stored["format"] > FORMAT:
        raise StoreUnavailable(
            f"{item.key} has format {stored['format']}, and this release reads up to {FORMAT}. Upgrade the app."
        )
    return model.model_validate(stored["record"])


def scan_all(store: Store, prefix: str, after: str = "") -> Iterator[Item]:
    while True:
        items = store.scan(prefix, after, _PAGE)
        yield from items
        if len(items) < _PAGE:
            return
        after = items[-1].key


def delete_all(store: Store, prefix: str) -> None:
    while items := store.scan(prefix, limit=MAX_WRITES):
        store.commit([Write(item.key, None, item.version) for item in items])


def run_key(run_id: str) -> str:
    # Ids begin with their time, and Table Storage sorts upwards only.
    return RUNS + run_id.translate(_NEWEST_FIRST)


def rollout_key(rollout_id: str) -> str:
    return ROLLOUTS + rollout_id.removeprefix(ROLLOUT).translate(_NEWEST_FIRST)


def open_rollout_key(rollout_id: str) -> str:
    return OPEN_ROLLOUTS + rollout_id


def member_key(rollout_id: str, seat: str) -> str:
    return f"member:{rollout_id}:{seat}"


def news_prefix(rollout_id: str) -> str:
    return f"news:{rollout_id}:"


def freeze_key(freeze_id: str) -> str:
    return f"freeze:{freeze_id}"


def host_key(host: str) -> str:
    return f"host:{_digest(host)}"


def journal_prefix(run_id: str) -> str:
    return f"journal:{run_id}:"


def journal_key(run_id: str, sequence: int) -> str:
    return f"{journal_prefix(run_id)}{sequence:08}"


def outbox_key(run_id: str, sequence: int) -> str:
    return f"{OUTBOX}{run_id}:{sequence:08}"


def notice_key(at: datetime, record_id: str, sequence: int) -> str:
    return f"{NOTICES}{at:%Y%m%d-%H%M%S}:{record_id}:{sequence:08}:{secrets.token_hex(4)}"


def messages_prefix(outbox: str) -> str:
    return f"{MESSAGES}{outbox}:"


def open_key(cluster: str, runbook: str) -> str:
    return f"{OPEN_RUNS}{_digest(cluster.lower())}:{runbook}"


def urgent_key(run_id: str) -> str:
    return URGENT + run_id


def lock_key(cluster: str) -> str:
    return f"{LOCKS}{_digest(cluster.lower())}"


def fact_key(cluster: str, name: str) -> str:
    return f"fact:{_digest(cluster.lower())}:{name}"


def backup_key(run_id: str, name: str) -> str:
    return f"backup:{run_id}:{name}"


def claims_prefix(pool: str) -> str:
    return f"claim:{_digest(pool.lower())}:"


def claim_key(claim: Claim) -> str:
    return claims_prefix(claim.pool) + _digest(claim.name.lower())


def request_key(caller: str, idempotency_key: str) -> str:
    return f"request:{_digest(json.dumps([caller, idempotency_key]))}"


def _digest(text: str) -> str:
    # Table keys cannot hold `/`, `?` or `#`.
    return hashlib.sha256(text.encode()).hexdigest()[:32]
