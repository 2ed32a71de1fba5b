"""Run ids in the log. The alerts in infra/alerts read the journal's lines, so their form is an interface."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from shared.models.failure import MAX_MESSAGE, redact
from shared.models.record import OrchestratedRecord
from shared.store import records
from shared.store.interface import Write

JOURNAL_LINE = "aks-cutover journal "
_FIELDS = ("run", "rollout", "cluster", "sequence", "kind", "state", "step", "code")

log = logging.getLogger(__name__)
_run: ContextVar[str | None] = ContextVar("run", default=None)
_withheld: ContextVar[list[logging.LogRecord] | None] = ContextVar("withheld", default=None)
_TALKATIVE = ("apprise", "urllib3", "requests", "oauthlib")

# The SDKs log the headers of every request and each call of the engine, which would be most of the bill for logs.
_sdks = logging.getLogger("azure")
_sdks.setLevel(max(_sdks.level, logging.WARNING))


def journal(record: OrchestratedRecord, committed: Iterable[Write]) -> None:
    """Logs a run's or a rollout's new entries, each as one line of JSON that no message can break out of."""
    if not log.isEnabledFor(logging.INFO):
        return
    for write in committed:
        if write.value and write.key.startswith(records.journal_prefix(record.id)):
            entry = json.loads(write.value)["record"]
            line = record.model_dump(include={"id", "runbook", "cluster", "rollout"})
            line |= {name: entry[name] for name in _FIELDS if name in entry}
            line["message"] = redact(entry["message"])[:MAX_MESSAGE]
            # The host blanks a trace from `key=` or `Token=` up to the next quote, and that quote's backslash too.
            log.info("%s%s", JOURNAL_LINE, json.dumps(line).replace("=", r"\u003d"))


@contextmanager
def about_run(run_id: str) -> Iterator[None]:
    """Whatever this thread logs meanwhile, an SDK's warnings included, names the run and is redacted."""
    _install()
    token = _run.set(run_id)
    try:
        yield
    finally:
        _run.reset(token)


@contextmanager
def withholding() -> Iterator[list[logging.LogRecord]]:
    """Keeps what the HTTP libraries log on this thread from every handler, since they quote whole addresses."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_TALKATIVE):
            logging.getLogger(name).addFilter(_withhold)
    said: list[logging.LogRecord] = []
    token = _withheld.set(said)
    try:
        yield said
    finally:
        _withheld.reset(token)


def _withhold(record: logging.LogRecord) -> bool:
    if (said := _withheld.get()) is not None:
        said.append(record)
    return said is None


@cache
def _install() -> None:
    # The Functions host forwards the text of a record and none of its other fields.
    plain = logging.getLogRecordFactory()

    def naming_the_run(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = plain(*arguments, **options)
        if (run_id := _run.get()) and record.name != log.name:
            # A record whose arguments do not fit is left for the handler to report.
            with suppress(TypeError, ValueError, KeyError):
                lines = redact(f"[run {run_id}] {record.getMessage()}").splitlines()
                record.msg, record.args = "\n    ".join(lines), ()
        return record

    logging.setLogRecordFactory(naming_the_run)
