"""How records are keyed and written down. Both outlive releases: change them only with a migration."""

import hashlib
import json
from collections.abc import Iterator

from pydantic import BaseModel

from shared.models.plan import Claim
from shared.store.interface import Item, Store, StoreUnavailable

FORMAT = 1

RUNS = "run:"
OPEN_RUNS = "open:"
OUTBOX = "outbox:"
LABEL = "label"
_NEWEST_FIRST = str.maketrans("0123456789", "9876543210")


class RunReference(BaseModel):
    """Points from a lock, a claim or a request to the run that it belongs to."""

    run: str
    detail: str = ""


def encode(record: BaseModel) -> str:
    return f'{{"format":{FORMAT},"record":{record.model_dump_json()}}}'


def decode[M: BaseModel](model: type[M], item: Item) -> M:
    stored = json.loads(item.value)
    if stored["format"] > FORMAT:
        raise StoreUnavailable(
            f"{item.key} has format {stored['format']}, and this release reads up to {FORMAT}. Upgrade the app."
        )
    return model.model_validate(stored["record"])


def scan_all(store: Store, prefix: str) -> Iterator[Item]:
    after = ""
    while items := store.scan(prefix, after):
        yield from items
        after = items[-1].key


def run_key(run_id: str) -> str:
    # Ids begin with their time, and Table Storage sorts upwards only.
    return RUNS + run_id.translate(_NEWEST_FIRST)


def journal_prefix(run_id: str) -> str:
    return f"journal:{run_id}:"


def journal_key(run_id: str, sequence: int) -> str:
    return f"{journal_prefix(run_id)}{sequence:08}"


def outbox_key(run_id: str, sequence: int) -> str:
    return f"{OUTBOX}{run_id}:{sequence:08}"


def open_key(cluster: str, runbook: str) -> str:
    return f"{OPEN_RUNS}{_digest(cluster.lower())}:{runbook}"


def lock_key(cluster: str) -> str:
    return f"lock:{_digest(cluster.lower())}"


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
