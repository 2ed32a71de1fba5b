"""Reads a rollout file, and points at the line of whatever is wrong with it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from activities.rollout.membership import check_request
from shared.files import BadFile, blank_fields, line_of, parse_document, read_text
from shared.models.failure import BadInput
from shared.models.rollout_request import BadField, RolloutRequest

# What the API takes.
MAX_BYTES = 1_000_000
_LIMITS = re.compile(r"waves\.\d+\.(window|per_region|clusters|tags|subscriptions|regions)")


@dataclass(frozen=True)
class RolloutFile:
    path: Path
    text: str
    document: Any

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path, MAX_BYTES)
        file = cls(path, text, parse_document(path, text))
        with file.blamed(always=True):
            check_request(file.request)
            if file.document.get("ticket", "") is None:
                raise BadField("ticket", cause="it is empty. Put one that starts with # in quotes.")
            for field in filter(_LIMITS.fullmatch, blank_fields(text)):
                raise BadField(field, cause="it is empty, which would mean no limit. Give it a value, or remove it.")
        return file

    def with_ticket(self, ticket: str | None) -> Self:
        """In place of the file's own. A mistake in it is on no line of the file."""
        if not (ticket and ticket.strip()):
            return self
        document = self.document | {"ticket": ticket}
        RolloutRequest.checked(document)
        return replace(self, document=document)

    @property
    def request(self) -> RolloutRequest:
        return RolloutRequest.checked(self.document)

    @contextmanager
    def blamed(self, *, always: bool = False) -> Iterator[None]:
        """Adds the line to an error that starts with a field's path, whether it was found here or by the app."""
        try:
            yield
        except BadInput as error:
            line = line_of(self.text, str(error).partition(": ")[0])
            if not (line or always):
                raise
            raise BadFile(f"{self.path}, line {line or 1}: {error}") from None
