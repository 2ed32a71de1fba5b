"""The one place that uses Apprise. An Apprise URL is a secret, so nothing that is said of one gets out of here."""

import hashlib
import logging
import re
import threading
from contextlib import AbstractContextManager, suppress
from typing import Any

from shared import logs
from shared.importing import IMPORTING
from shared.models.hook import is_loopback_host
from shared.models.notice import Message

LONGEST_SECONDS = 60
# So that one recipient which hangs leaves time for the others.
_SECONDS_A_REQUEST = 20
# Most of Apprise's services dial hosts that their URL does not name. These dial the one in this attribute alone.
_HOST_OF = dict.fromkeys(["NotifyJSON", "NotifyForm", "NotifyXML", "NotifyWorkflows"], "host") | {
    "NotifyEmail": "smtp_host"
}
_TYPES = {"approval": "info", "action": "warning", "ended": "info"}


def is_valid(url: str) -> bool:
    with _quietly():
        return _service(url) is not None


def stays_on_loopback(url: str) -> bool:
    with _quietly():
        service = _service(url)
    attribute = _HOST_OF.get(type(service).__name__)
    # A template or a PGP key can be fetched from anywhere.
    if attribute is None or getattr(service, "template", None) or getattr(service, "pgp_mode", "no") != "no":
        return False
    return is_loopback_host(str(getattr(service, attribute)).strip("[]").lower())


def send(url: str, message: Message, base_url: str) -> str | None:
    """Returns what went wrong. Apprise's own time limit uses one pool, which a few that hang would fill for all."""
    trouble: list[str | None] = [f"It did not finish answering in {LONGEST_SECONDS} seconds."]
    given_up = threading.Event()
    thread = threading.Thread(target=lambda: trouble.append(_send(url, message, base_url, given_up)), daemon=True)
    thread.start()
    thread.join(LONGEST_SECONDS)
    # Read first: a thread that passes over the remaining recipients reports success.
    said = trouble[-1]
    given_up.set()
    return said


def _send(url: str, message: Message, base_url: str, given_up: threading.Event) -> str | None:
    with _quietly() as said, suppress(Exception):
        from apprise import Apprise, NotifyFormat
        from apprise.conversion import convert_between

        service, link, form = _service(url), base_url + message.page, NotifyFormat.TEXT
        _pass_over(service, message.taken_by, given_up)
        lines = [*message.lead, link, *message.details]
        if service.resolve_format(form) == NotifyFormat.MARKDOWN:
            # Left to Apprise, the link would be escaped along with the rest.
            form = NotifyFormat.MARKDOWN
            lines = [convert_between(NotifyFormat.TEXT, form, line) for line in lines]
            lines[len(message.lead)] = f"[Open the page]({link})"
        kind = _TYPES.get(message.kind, "failure")
        if Apprise(service).notify("\n\n".join(lines), message.title, kind, form):
            return None
    status = re.search(r"error=(\d{3})\.", " ".join(_text_of(record) for record in said))
    trouble = f"It answered {status[1]}." if status else "It could not be reached, or did not take the message."
    return f"Only some of its recipients have the message. {trouble}" if message.taken_by else trouble


def _pass_over(service: Any, taken_by: list[str], given_up: threading.Event) -> None:
    """Apprise's services skip a recipient that has the message, but remember that for one call only."""

    def digest(key: Any, per_message: bool) -> str:
        return hashlib.sha256(repr((type(service), service._slot(key, per_message))).encode()).hexdigest()[:16]

    # After a try is given up, nobody would store who else has got the message.
    service.is_delivered = lambda key, per_message=False: given_up.is_set() or digest(key, per_message) in taken_by
    service.mark_delivered = lambda key, per_message=False: taken_by.append(digest(key, per_message))
    if type(service).__name__ == "NotifyEmail":
        # A mail counts as failed if one of its copies is refused, though the others have gone.
        service.targets += [(False, address) for address in sorted(service.cc | service.bcc)]
        service.cc, service.bcc = set(), set()


def _service(url: str) -> Any:
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(
        app_id="aks-cutover",
        app_desc="aks-cutover",
        image_url_mask="",
        async_mode=False,
        service_timeout=0,
        interpret_emojis=False,
    )
    # Apprise loads its services on first use. Some of their parsers raise, and quote the URL.
    with IMPORTING, suppress(Exception):
        if (service := Apprise.instantiate(url, asset)) is not None:
            # A redirect turns a POST into a GET, whose 200 would pass for a delivery.
            service.redirects = False
            # Apprise would give up after 4 seconds on a message that is being taken. The URL's own limits stand.
            for limit in ("socket_connect_timeout", "socket_read_timeout"):
                vars(service).setdefault(limit, _SECONDS_A_REQUEST)
        return service
    return None


def _quietly() -> AbstractContextManager[list[logging.LogRecord]]:
    """Only loggers that exist can be withheld."""
    with IMPORTING:
        import apprise  # noqa: F401
        import requests_oauthlib  # noqa: F401
    return logs.withholding()


def _text_of(record: logging.LogRecord) -> str:
    with suppress(TypeError, ValueError):
        return record.getMessage() if record.levelno >= logging.WARNING else ""
    return ""
