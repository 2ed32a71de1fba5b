"""The store on Azure Table Storage. One partition holds everything, since only that commits atomically."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, islice
from typing import Any

from azure.core import MatchConditions
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ResourceExistsError, ResourceNotFoundError
from azure.data.tables import TableClient, TableEntity, TableTransactionError, UpdateMode

from shared.models.failure import redact
from shared.store.interface import Conflict, Item, StoreUnavailable, Write

TABLE = "akscutover"
_PARTITION = "records"
# A property holds 64 KiB and an entity 1 MiB.
_CHUNK_BYTES = 60_000
_CONFLICTS = {"EntityAlreadyExists", "UpdateConditionNotSatisfied", "ResourceNotFound", "EntityNotFound"}
_OPTIONS: dict[str, Any] = {"retry_total": 2, "connection_timeout": 10, "read_timeout": 30}


class TableStore:
    def __init__(self, table: TableClient) -> None:
        self._table = table
        with _guarded(), suppress(ResourceExistsError):
            table.create_table()

    @classmethod
    def from_connection_string(cls, text: str, table: str = TABLE) -> "TableStore":
        try:
            return cls(TableClient.from_connection_string(text, table, **_OPTIONS))
        except (ValueError, KeyError):
            raise StoreUnavailable("AzureWebJobsStorage is not a storage connection string") from None

    @classmethod
    def from_endpoint(cls, endpoint: str, credential: TokenCredential) -> "TableStore":
        return cls(TableClient(endpoint, TABLE, credential=credential, **_OPTIONS))

    def get(self, key: str) -> Item | None:
        with _guarded(), suppress(ResourceNotFoundError):
            return _item(self._table.get_entity(_PARTITION, key))
        return None

    def scan(self, prefix: str, after: str = "", limit: int = 1000) -> list[Item]:
        with _guarded():
            entities = self._table.query_entities(
                "PartitionKey eq @partition and RowKey ge @low and RowKey gt @after and RowKey lt @high",
                parameters={
                    "partition": _PARTITION,
                    "low": prefix,
                    "after": after or "!",
                    "high": f"{prefix}~",
                },
                results_per_page=min(limit, 1000),
            )
            return [_item(entity) for entity in islice(entities, limit)]

    def commit(self, writes: Sequence[Write]) -> dict[str, str]:
        with _guarded():
            try:
                answers = self._table.submit_transaction([_operation(write) for write in writes])
            except TableTransactionError as error:
                if getattr(error, "error_code", None) in _CONFLICTS:
                    raise Conflict(writes[error.index].key) from None
                raise
        pairs = zip(writes, answers, strict=True)
        return {write.key: answer["etag"] for write, answer in pairs if write.value is not None}


def _operation(write: Write) -> tuple[str, Mapping[str, Any], Mapping[str, Any]]:
    entity: dict[str, Any] = {"PartitionKey": _PARTITION, "RowKey": write.key}
    unchanged = {"etag": write.version, "match_condition": MatchConditions.IfNotModified}
    if write.value is None:
        return "delete", entity, unchanged
    chunks = batched(zlib.compress(write.value.encode()), _CHUNK_BYTES, strict=False)
    entity |= {f"part{index:02}": bytes(chunk) for index, chunk in enumerate(chunks)}
    if write.version is None:
        return "create", entity, {}
    return "update", entity, {"mode": UpdateMode.REPLACE, **unchanged}


def _item(entity: TableEntity) -> Item:
    packed = b"".join(entity[name] for name in sorted(entity) if name.startswith("part"))
    return Item(entity["RowKey"], zlib.decompress(packed).decode(), str(entity.metadata["etag"]))


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise StoreUnavailable(f"Table Storage: {redact(str(error))}") from None
