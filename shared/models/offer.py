"""What a command would do if it were given now."""

import hashlib
from typing import Any

from pydantic import BaseModel


class Offer(BaseModel, frozen=True):
    label: str
    # The last segment of its route, and the body to post there.
    command: str
    body: dict[str, Any] = {}
    question: str = ""
    # They name times and never spans of time, so that they stay the same while the facts do.
    consequences: list[str] = []
    # Set if it would be refused.
    why_not: str | None = None

    def fingerprint(self, *more: object) -> str:
        said = (self.command, self.body, self.question, self.consequences, *more)
        return hashlib.sha256(repr(said).encode()).hexdigest()[:16]
