"""One request to an address that is not Azure's, bounded in size and in time. It follows no redirect."""

import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import requests
import urllib3

from shared import logs


class NoAnswer(OSError):
    """Names only the kind of error, since its text can quote what the other side sent."""


class TooLarge(ValueError):
    pass


@dataclass(frozen=True)
class Answer:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even when told not to follow a redirect, requests reads the whole of its body."""


class _SystemRoots(requests.adapters.HTTPAdapter):
    """A company's own CA is installed among the system's roots, and not among those that requests brings."""

    def __init__(self) -> None:
        super().__init__()
        self.init_poolmanager(1, 1, ssl_context=ssl.create_default_context())

    def cert_verify(self, *arguments: object, **options: object) -> None:
        """The context verifies. This would only add requests' own roots to it."""


def request(
    method: str,
    url: str,
    max_bytes: int,
    headers: Mapping[str, str] | None = None,
    *,
    body: bytes | None = None,
    seconds: float = 30,
    seconds_a_read: float = 10,
    proxied: bool = False,
) -> Answer:
    """With `max_bytes` 0 no body is read. With `proxied`, the environment's proxy and requests' own roots apply."""
    give_up = time.monotonic() + seconds
    sent = {"User-Agent": "aks-cutover", "Accept-Encoding": "identity", **(headers or {})}
    answered: Future[Answer] = Future()

    def ask() -> Answer:
        with logs.withholding(), _Session() as session:
            session.trust_env = proxied
            if url.lower().startswith("https:") and not proxied:
                session.mount("https://", _SystemRoots())
            with session.request(method, url, data=body, headers=sent, timeout=seconds_a_read, stream=True) as answer:
                read = bytearray()
                while max_bytes and (chunk := answer.raw.read1(65_536)):
                    read += chunk
                    if len(read) > max_bytes:
                        raise TooLarge(f"has over {max_bytes:,} bytes")
                    if time.monotonic() > give_up:
                        raise TimeoutError
                return Answer(url, answer.status_code, answer.headers, bytes(read))

    def work() -> None:
        try:
            answered.set_result(ask())
        except BaseException as error:
            answered.set_exception(error)

    # requests has no limit for a whole answer, and headers can trickle in for ever.
    threading.Thread(target=work, daemon=True).start()
    try:
        return answered.result(seconds)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise NoAnswer(type(error).__name__) from None


get = partial(request, "GET")
