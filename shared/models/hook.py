"""A hook as the site file defines it, and the `${...}` in its text."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, JsonValue, model_validator

from shared.models.requests import NotAFlag
from shared.models.tags import TagSelector, as_list, as_text

When = Literal["before", "apply", "after", "finally"]
VALUES = ("hook", "run", "runbook", "cluster", "name", "group", "subscription", "ticket", "outcome", "now", "until")
SETTING = "setting:"
# `$${` is a literal `${`.
_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)(\}?)")
_OWN_HEADERS = {"idempotency-key", "host", "content-length", "transfer-encoding"}


def setting_in(environment: Mapping[str, str], name: str) -> str:
    """Empty if it is not set. Azure leaves a Key Vault reference that it cannot resolve as it is."""
    value = environment.get(name, "").strip()
    return "" if value.startswith("@Microsoft.KeyVault(") else value


def references(text: str) -> list[str]:
    return [name for escaped, name, _ in _REFERENCE.findall(text) if not escaped]


def filled(text: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so that a value which looks like a reference stays what it is."""
    return _REFERENCE.sub(lambda found: found[0][1:] if found[1] else value_of(found[2]), text)


def texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _known_references[V: JsonValue](value: V) -> V:
    for escaped, name, closed in (found for text in texts_in(value) for found in _REFERENCE.findall(text)):
        if not (escaped or (closed and (name in VALUES or re.fullmatch(rf"{SETTING}[A-Za-z_]\w*", name, re.ASCII)))):
            shown = f"${{{name}}}" if closed and re.fullmatch(r"[\w:. -]{0,40}", name) else "a `${`"
            raise ValueError(f"{shown} stands for nothing. There are ${{{SETTING}NAME}} and: {', '.join(VALUES)}.")
    return value


def require_url(url: str) -> str:
    """The message does not repeat the address, which may hold a secret."""
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not (is_url and url.isascii() and url.isprintable() and not set(url) & set(" \\")):
        raise ValueError("must be an http or https URL in ASCII, without spaces")
    return url


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def is_loopback_host(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _address(url: str) -> str:
    """What a requester names, such as the ticket, has no say in which host is called."""
    if not url.startswith(f"${{{SETTING}"):
        require_url(filled(url, lambda name: "1"))
    start = re.match(r"(\w+://)?[^/?#]*", url)
    if start and any(not name.startswith(SETTING) for name in references(start[0])):
        raise ValueError("only a setting can stand in the host. Put a / before any other value.")
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#%&'*+.^`|~-]{1,100}", name, re.ASCII):
            raise ValueError("a header's name is a word like X-Team")
        if name.lower() in _OWN_HEADERS:
            raise ValueError(f"the app sets {name} itself")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of {name} must be ASCII on one line")
    return headers


Template = Annotated[
    str,
    Field(max_length=4000),
    BeforeValidator(lambda given: given.strip() if isinstance(given, str) else as_text(given)),
    AfterValidator(_known_references),
]


class Hook(BaseModel, frozen=True, extra="forbid"):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"), BeforeValidator(as_text)]
    when: When
    url: Annotated[Template, AfterValidator(_address), Field(repr=False)]
    method: Literal["POST", "PUT", "PATCH", "DELETE"] = "POST"
    headers: Annotated[dict[str, Template], Field(max_length=20, repr=False), AfterValidator(_headers)] = {}
    body: Annotated[JsonValue, AfterValidator(_known_references), Field(repr=False)] = None
    audience: Annotated[str | None, Field(pattern=r"^[A-Za-z0-9_.:/-]{1,300}$")] = None
    timeout_minutes: Annotated[int, Field(ge=1, le=720), NotAFlag] = 10
    tags: TagSelector = {}
    runbooks: Annotated[list[str] | None, Field(min_length=1), BeforeValidator(as_list)] = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.audience and any(name.lower() == "authorization" for name in self.headers):
            raise ValueError("it has both an audience and an Authorization header")
        if self.audience and self.url.lower().startswith("http:") and not is_loopback(filled(self.url, lambda _: "1")):
            raise ValueError("a token is sent over https only")
        if len(self.model_dump_json()) > 8000:
            raise ValueError("a hook may have at most 8,000 characters")
        return self

    @property
    def settings(self) -> list[str]:
        named = (name for text in texts_in([self.url, dict(self.headers), self.body]) for name in references(text))
        return [name.removeprefix(SETTING) for name in named if name.startswith(SETTING)]

    @property
    def host(self) -> str:
        """All of the address that is ever shown, since its path or its query may be a secret."""
        start = re.match(r"(?:\w+://)?(?:[^/?#]*@)?([^/?#]*)", self.url)
        return start[1] if start else ""

    def fingerprint(self) -> str:
        """Of what is sent. Which clusters it is for does not change that."""
        sent = self.model_dump_json(include={"url", "method", "headers", "body", "audience"})
        return hashlib.sha256(sent.encode()).hexdigest()[:16]
