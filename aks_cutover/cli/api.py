"""The client of the app's HTTP API."""

import getpass
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import requests

from aks_cutover.cli.sign_in import AzToken
from shared.models.failure import BadInput, CutoverError
from shared.text import TIME_HEADER

_LONGEST_WAIT = 120


class Api:
    def __init__(self, url: str, user: str | None, on_simulated: Callable[[], None] | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise BadInput(f"{url!r} is not a URL like http://127.0.0.1:7071.")
        user = (user or getpass.getuser()).strip()
        if not user.isprintable():
            raise BadInput("The user's name must be printable text on one line.")
        self._url = url.rstrip("/").removesuffix("/api")
        self._on_simulated = on_simulated
        self._seconds_left: Callable[[], float] = lambda: _LONGEST_WAIT
        self.has_answered = False
        # By the app's clock, as of its latest page. A simulated one runs ahead of ours.
        self.now = datetime.now(UTC)
        self._session = requests.Session()
        # The library sends headers as Latin-1, and the app reads them as UTF-8.
        self._session.headers["X-Cutover-User"] = user.encode().decode("latin-1")

    def get(self, path: str) -> Any:
        return self._call("GET", path)

    def post(self, path: str, body: Any, idempotency_key: str | None = None) -> Any:
        headers = {"Idempotency-Key": quote(idempotency_key)} if idempotency_key else {}
        return self._call("POST", path, json=body, headers=headers)

    def delete(self, path: str, body: Any) -> Any:
        return self._call("DELETE", path, json=body)

    def pages(self, path: str | None) -> Iterator[Any]:
        while path:
            page = self._call("GET", path)
            yield from page["value"]
            path = page["next"]

    @contextmanager
    def waiting_at_most(self, seconds_left: Callable[[], float]) -> Iterator[None]:
        """It is asked before each request."""
        usual, self._seconds_left = self._seconds_left, seconds_left
        try:
            yield
        finally:
            self._seconds_left = usual

    def _call(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._send(method, path, **options)
            document = response.json()
        except requests.JSONDecodeError:
            if _asks_for_a_token(response) or response.status_code == 403:
                refused = f"{self._url} answered {response.status_code} before the request reached aks-cutover."
                raise BadInput(f"{refused} Check CUTOVER_AUDIENCES, and the app's authentication settings.") from None
            raise _unreachable(f"{self._url} answered {response.status_code}, and not as aks-cutover does.") from None
        except requests.RequestException:
            raise _unreachable(f"No answer from {self._url}. Start `aks-cutover serve`, or set --url.") from None
        if response.status_code < 300:
            self.has_answered = True
            if now := response.headers.get(TIME_HEADER):
                self.now = datetime.fromisoformat(now)
            if self._on_simulated and document.get("simulated"):
                self._on_simulated()
                self._on_simulated = None
            return document
        detail = str(document.get("detail", response.reason)) if isinstance(document, dict) else response.reason
        raise _unreachable(detail) if response.status_code >= 500 or response.status_code == 429 else BadInput(detail)

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        """Signs in when the app first asks. A request that was turned away has done nothing, so it goes again."""
        response = self._session.request(
            method, self._url + path, timeout=min(self._seconds_left(), _LONGEST_WAIT), allow_redirects=False, **options
        )
        if self._session.auth or not _asks_for_a_token(response):
            return response
        self._session.auth = AzToken(self._url, response.headers.get("WWW-Authenticate", ""), os.environ)
        return self._send(method, path, **options)


def _asks_for_a_token(response: requests.Response) -> bool:
    """App Service's sign-in stands before the app, and may answer as it would to a browser."""
    if response.is_redirect:
        return any(part in response.headers["Location"] for part in ("/oauth2/", "/.auth/login"))
    return response.status_code == 401 and response.headers.get("WWW-Authenticate", "Bearer").startswith("Bearer")


def _unreachable(message: str) -> CutoverError:
    return CutoverError.of("AppUnavailable", message, kind="retry")
