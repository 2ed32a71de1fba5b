"""A destination of notifications, as the site file defines it."""

import hashlib
import re
from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints

from shared.models.hook import SETTING, filled, references, setting_in
from shared.models.tags import TagSelector, as_list

Kind = Literal["approval", "down", "parked", "action", "halted", "ended"]


def _only_settings(url: str) -> str:
    is_closed = not re.search(r"(?<!\$)\$\{[^}]*$", url)
    if not (is_closed and all(re.fullmatch(rf"{SETTING}[A-Za-z_]\w*", name, re.ASCII) for name in references(url))):
        raise ValueError(f"only ${{{SETTING}NAME}} can stand in it. Write $${{ for a literal ${{.")
    return url


Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), AfterValidator(_only_settings)]


class Destination(BaseModel, frozen=True, extra="forbid"):
    url: Annotated[Url, Field(repr=False)]
    kinds: Annotated[list[Kind], Field(min_length=1), BeforeValidator(as_list)] = list(get_args(Kind))
    tags: TagSelector = {}

    @property
    def outbox(self) -> str:
        """By the URL as it is written, so that neither its place in the file nor a rotated setting changes it."""
        return hashlib.sha256(self.url.encode()).hexdigest()[:12]

    @property
    def settings(self) -> list[str]:
        return [name.removeprefix(SETTING) for name in references(self.url)]

    def address(self, environment: Mapping[str, str]) -> str | None:
        """A secret. None if a setting that it needs is not set, or not resolved."""
        values = {f"{SETTING}{name}": setting_in(environment, name) for name in self.settings}
        return filled(self.url, values.__getitem__) if all(values.values()) else None
