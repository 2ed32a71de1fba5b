"""The requests of a hook. Its address, its headers and what comes back may all hold secrets, so none is ever quoted."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from pydantic import JsonValue

from shared import http
from shared.models.failure import CutoverError
from shared.models.hook import SETTING, Hook, filled, is_loopback, require_url, setting_in
from shared.services import Services

SECONDS_A_CALL = 30
HOOK_FAILED = "HookFailed"
_BRIEF_TROUBLE = {408, 409, 425, 429}
_IN_EVERY_BODY = ("hook", "run", "runbook", "cluster", "ticket")
_ASCII = "".join(map(chr, range(32, 127)))


@dataclass(frozen=True)
class Reply:
    # Where to ask how it is going. None once it is done.
    location: str | None
    retry_after: int | None = None


@dataclass(frozen=True)
class HookCall:
    """Both calls raise CutoverError, of the kind `retry` for trouble that may pass."""

    services: Services
    hook: Hook
    key: str
    values: Mapping[str, str | None]

    def is_passed_over(self, location: str = "") -> bool:
        """A rehearsal of a real site file must not silence real alerts."""
        try:
            return self.services.loopback_only and not is_loopback(self._url(location))
        except CutoverError:
            # A laptop need not have the setting that holds the address.
            is_set = all(setting_in(os.environ, name) for name in self.hook.settings)
            return self.services.loopback_only and not is_set

    def send(self) -> Reply:
        plain = {name: self.values[name] for name in _IN_EVERY_BODY}
        body = plain if self.hook.body is None else self._body(self.hook.body)
        headers = {"Content-Type": "application/json"} | self._headers()
        answer = self._ask(self.hook.method, self._url(), headers, json.dumps(body).encode())
        return Reply(answer.headers.get("Location") if answer.status == 202 else None, _retry_after(answer))

    def poll(self, location: str) -> Reply:
        """Only the hook's own origin gets its headers and its token."""
        url = self._url(location)
        answer = self._ask("GET", url, self._headers() if _origin(url) == _origin(self._url()) else {}, None)
        return Reply(answer.headers.get("Location") or location if answer.status == 202 else None, _retry_after(answer))

    def _ask(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> http.Answer:
        who = self.hook.host if body else "its Location"
        try:
            answer = http.request(
                method, url, 0, headers, body=body, seconds=SECONDS_A_CALL, seconds_a_read=SECONDS_A_CALL
            )
        except http.NoAnswer as error:
            pause = 2 * SECONDS_A_CALL if "Timeout" in str(error) else None
            raise self._error(f"{who} gave no answer ({error})", kind="retry", retry_after=pause) from None
        if answer.status // 100 == 2:
            return answer
        kind = "retry" if answer.status >= 500 or answer.status in _BRIEF_TROUBLE else "person"
        raise self._error(f"{who} answered {answer.status}", kind=kind, retry_after=_retry_after(answer))

    def _url(self, location: str = "") -> str:
        try:
            url = require_url(self._filled(self.hook.url, lambda value: quote(value, safe="")))
            if {".", ".."} & set(urlsplit(url).path.split("/")):
                raise ValueError("would have a . or .. in its path")
            return require_url(urljoin(url, location)) if location else url
        except ValueError as error:
            raise self._error(f"its {'Location' if location else 'url'} {error}") from None

    def _headers(self) -> dict[str, str]:
        headers = {
            name: self._filled(text, lambda value: quote(value, safe=_ASCII)).strip()
            for name, text in self.hook.headers.items()
        }
        for name in (name for name, text in headers.items() if not (text.isascii() and text.isprintable())):
            raise self._error(f"a setting in its header {name} is not ASCII on one line")
        if audience := self.hook.audience:
            if not (self._url().lower().startswith("https:") or is_loopback(self._url())):
                raise self._error("a token is sent over https only")
            token = self.services.arm.token(f"{audience.removesuffix('/.default')}/.default")
            headers["Authorization"] = f"Bearer {token}"
        return headers | {"Idempotency-Key": self.key}

    def _body(self, template: JsonValue) -> JsonValue:
        """Values go into the parsed template, so no quote in one can end its string."""
        if isinstance(template, dict):
            return {name: self._body(item) for name, item in template.items()}
        if isinstance(template, list):
            return list(map(self._body, template))
        return self._filled(template, str) if isinstance(template, str) else template

    def _filled(self, text: str, escaped: Callable[[str], str]) -> str:
        def value_of(name: str) -> str:
            if not name.startswith(SETTING):
                return escaped(self.values[name] or "")
            if not (secret := setting_in(os.environ, name.removeprefix(SETTING))):
                raise self._error(
                    f"the setting {name.removeprefix(SETTING)} is not set, or could not be read from Key Vault"
                )
            return secret

        return filled(text, value_of)

    def _error(self, cause: str, **more: object) -> CutoverError:
        return CutoverError.of(HOOK_FAILED, f"Hook {self.hook.name}: {cause}.", **more)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _retry_after(answer: http.Answer) -> int | None:
    said = answer.headers.get("Retry-After", "")
    return int(said) if said.isdecimal() and len(said) < 7 else None
