"""One cluster's Kubernetes API, as plain JSON. The client's own models are slow and refuse unknown fields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import urllib3

from shared import deadline
from shared.models.failure import CutoverError, Failure, NotFound

Json = dict[str, Any]

PAGE_SIZE = 500
# Seconds to connect, and to wait for each part of an answer.
_TIMEOUT = (4, 20)
_PROBE_TIMEOUT = (4, 5)
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class KubeNeed(NamedTuple):
    """A right in the cluster, as a SelfSubjectAccessReview names it."""

    verb: str
    resource: str
    group: str = ""
    subresource: str = ""
    namespace: str = ""


class Kube:
    def __init__(self, api_client: Any, name: str) -> None:
        self._api = api_client
        self._name = name
        # Its address or its credential may no longer be right.
        self.has_failed = False

    def probe(self) -> None:
        """Fails within seconds on a server that accepts connections and then says nothing."""
        self._request("GET", "/version", timeout=_PROBE_TIMEOUT)

    def get(self, path: str) -> Json:
        return self._request("GET", path)

    def text(self, path: str, **query: str) -> str:
        return str(self._request("GET", path, list(query.items()), accept="*/*")["text"])

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except NotFound:
            return None

    def list(self, path: str, **selectors: str) -> Iterator[Json]:
        """Holds one page at a time."""
        query = first = [("limit", str(PAGE_SIZE)), *selectors.items()]
        while True:
            page = self._request("GET", path, query)
            yield from page.get("items") or []
            token = page.get("metadata", {}).get("continue")
            if not token:
                return
            query = [*first, ("continue", token)]

    def first(self, path: str) -> Json | None:
        items: list[Json] = self._request("GET", path, [("limit", "1")]).get("items") or []
        return items[0] if items else None

    def create(self, path: str, manifest: Json) -> None:
        self._request("POST", path, body=manifest)

    def replace(self, path: str, manifest: Json) -> None:
        self._request("PUT", path, body=manifest)

    def patch(self, path: str, changes: Json) -> None:
        self._request("PATCH", path, body=changes, content_type="application/merge-patch+json")

    def delete(self, path: str, uid: str) -> None:
        self._request("DELETE", path, body={"preconditions": {"uid": uid}})

    def dry_run(self, verb: Literal["create", "replace", "apply"], path: str, manifest: Json) -> None:
        """The server validates and admits the write, and stores nothing."""
        query = [("dryRun", "All")]
        if verb == "apply":
            query += [("fieldManager", "aks-cutover"), ("force", "true")]
            self._request("PATCH", path, query, manifest, "application/apply-patch+yaml")
        else:
            self._request("POST" if verb == "create" else "PUT", path, query, manifest)

    def may(self, need: KubeNeed) -> bool:
        review = self._request("POST", _ACCESS_REVIEWS, body={"spec": {"resourceAttributes": need._asdict()}})
        return bool(review["status"]["allowed"])

    def close(self) -> None:
        self._api.close()

    def _request(
        self,
        method: str,
        path: str,
        query: Any = None,
        body: Json | None = None,
        content_type: str = "application/json",
        timeout: tuple[float, float] = _TIMEOUT,
        accept: str = "application/json",
    ) -> Json:
        from kubernetes.client import ApiException

        headers = {"Accept": accept} | ({"Content-Type": content_type} if body else {})
        request = self._api.param_serialize(
            method, path, query_params=query, header_params=headers, auth_settings=["BearerToken"]
        )
        try:
            answer = self._api.call_api(
                *request[:3], body=body, _request_timeout=(timeout[0], deadline.allowing(timeout[1]))
            )
            content = answer.read()
        except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
            cause = getattr(error, "reason", None) or error
            raise CutoverError(self._unreachable(str(cause))) from None
        document = None
        with suppress(ValueError):
            document = json.loads(content)
        if answer.status >= 300:
            raise self._refusal(answer.status, document, path)
        if accept != "application/json":
            return {"text": content.decode(errors="replace")}
        if not isinstance(document, dict):
            raise CutoverError(self._unreachable("its answer was not JSON"))
        return document

    def _unreachable(self, cause: str) -> Failure:
        self.has_failed = True
        return Failure(
            kind="retry",
            code="KubernetesUnreachable",
            message=f"The API server of {self._name} did not answer: {cause}",
            by_hand="Admit this caller's address to the authorized IP ranges or, for a private cluster, "
            "set CUTOVER_KUBE_PROXY or CUTOVER_KUBECONFIG.",
        )

    def _refusal(self, status: int, document: Any, path: str) -> CutoverError:
        self.has_failed = self.has_failed or status == 401
        details = document if isinstance(document, dict) else {}
        failure = Failure(
            kind="retry" if status in {409, 410, 429} or status >= 500 else "person",
            code=f"Kubernetes{details.get('reason') or status}",
            message=f"{self._name} answered {status} for {path}: {details.get('message', 'no reason given')}",
            by_hand="Give the caller a Kubernetes role that allows this." if status in {401, 403} else None,
            status=status,
            refused=status < 500,
        )
        return NotFound(failure) if status == 404 else CutoverError(failure)
