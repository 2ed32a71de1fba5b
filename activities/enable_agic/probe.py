"""One request through the gateway. Whoever asks for a run chooses the URL, so the app's settings limit the host."""

from contextlib import closing
from datetime import timedelta
from fnmatch import fnmatchcase
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from activities.enable_agic.verification import Verification
from activities.engine.step import Scene
from activities.engine.verdicts import Done, Verdict, Wait, needs_person
from shared.settings import Settings

_TIMEOUT_SECONDS = 5
_PAUSE = timedelta(minutes=1)


def is_allowed(url: str, settings: Settings) -> bool:
    host = urlsplit(url).hostname or ""
    return any(fnmatchcase(host, pattern.strip().lower()) for pattern in settings.probe_hosts.split(","))


class Probe(Verification, frozen=True):
    kind = "probe"
    by_hand = "Check the name's DNS record and its Ingress. Resume probes again; resume with done_by_hand goes on."

    url: str

    def summary(self) -> str:
        return f"Verify that {self.url} answers"

    def look(self, scene: Scene) -> Verdict:
        if not is_allowed(self.url, scene.services.settings):
            return needs_person("ProbeNotAllowed", f"CUTOVER_PROBE_HOSTS no longer allows the host of {self.url}.")
        try:
            status = _status_of(self.url)
        except (OSError, HTTPException) as error:
            # Only the kind: the text of such an error can quote what the other side sent.
            return Wait(f"{self.url} did not answer ({type(error).__name__})", scene.now + _PAUSE)
        # A gateway redirects by itself, so a redirect does not show that a pod was reached.
        if not 200 <= status < 300:
            return Wait(f"{self.url} answered {status}", scene.now + _PAUSE)
        return Done(f"{self.url} answered {status}")


def _status_of(url: str) -> int:
    """This client follows no redirect, uses no proxy and reads no body."""
    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connect(parts.hostname or "", parts.port, timeout=_TIMEOUT_SECONDS)) as connection:
        connection.request("GET", parts.path or "/", headers={"User-Agent": "aks-cutover"})
        with connection.getresponse() as answer:
            return answer.status
