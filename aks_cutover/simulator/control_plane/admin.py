"""The simulator's own client of the real API server."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlencode

import urllib3

from aks_cutover.simulator.objects import plural_of
from aks_cutover.simulator.wire import Json, Request, Response

_WATCH_SECONDS = "2"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Admin:
    def __init__(self, url: str, ca_file: str, token: str) -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}"}
        self._pool = urllib3.PoolManager(ca_certs=ca_file, retries=False, timeout=30, maxsize=16)

    def request(self, method: str, path: str, body: Any = None, *, ignore: tuple[int, ...] = ()) -> Any:
        status, document = self.exchange(method, path, body)
        if status >= 300 and status not in ignore:
            raise ApiError(status, document.get("message", ""))
        return None if status in ignore else document

    def exchange(self, method: str, path: str, body: Any, patch: str = "merge-patch+json") -> tuple[int, Json]:
        media = f"application/{patch}" if method == "PATCH" else "application/json"
        content = None if body is None else json.dumps(body)
        answer = self._pool.request(method, self._url + path, content, headers=self._headers | {"Content-Type": media})
        document = json.loads(answer.data) if answer.data.startswith(b"{") else {"message": answer.data.decode()}
        return answer.status, document

    def relay(self, request: Request, path: str) -> Response:
        """Passes on somebody else's request as it is. Helm also speaks protobuf, and watches its hooks."""
        headers = {name: request.headers[name] for name in ("accept", "content-type") if name in request.headers}
        is_watch = request.query.get("watch") == "true"
        # The server ends it, so no thread is left reading for a client that has gone. One that has not watches again.
        query = request.query | ({"timeoutSeconds": _WATCH_SECONDS} if is_watch else {})
        url = f"{self._url}{path}?{urlencode(query)}"
        answer = self._pool.request(
            request.method, url, request.content or None, headers=self._headers | headers, preload_content=not is_watch
        )
        media = answer.headers.get("Content-Type", "")
        if media == "application/json" and not is_watch:
            return Response(answer.status, json.loads(answer.data))
        stream = _chunks(answer) if is_watch else iter([answer.data])
        return Response(answer.status, headers={"Content-Type": media}, stream=stream)

    def items(self, path: str) -> list[Json]:
        listed = self.request("GET", path)
        kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [kind | item for item in listed["items"] or []]

    def create(self, manifest: Json) -> Json:
        if namespace := manifest["metadata"].get("namespace"):
            self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}}, ignore=(409,))
        created: Json = self.request("POST", path_of(manifest).rsplit("/", 1)[0], manifest)
        return created

    def watch(self, path: str) -> Iterator[Json]:
        """Every object that is there, as added, and then each change."""
        timeout = urllib3.Timeout(connect=5, read=None)
        url = f"{self._url}{path}?watch=true"
        answer = self._pool.request("GET", url, headers=self._headers, preload_content=False, timeout=timeout)
        pending = b""
        for chunk in answer.stream(decode_content=False):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from map(json.loads, lines)


def _chunks(answer: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    with closing(answer), suppress(urllib3.exceptions.HTTPError):
        yield from answer.stream(decode_content=False)


def path_of(manifest: Json) -> str:
    version, metadata = manifest["apiVersion"], manifest["metadata"]
    namespace = f"/namespaces/{metadata['namespace']}" if metadata.get("namespace") else ""
    return (
        f"/{'apis' if '/' in version else 'api'}/{version}{namespace}/{plural_of(manifest['kind'])}/{metadata['name']}"
    )
