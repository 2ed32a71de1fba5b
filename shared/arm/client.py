"""Access to Azure Resource Manager. SDKs are imported on first use, and their clients are kept."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlsplit

from azure.core import PipelineClient
from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import ClientAuthenticationError
from azure.core.pipeline.transport import RequestsTransport
from azure.core.rest import HttpRequest, HttpResponse
from requests import Session
from requests.adapters import HTTPAdapter

from shared.arm import errors
from shared.arm.pipeline import build_policies, not_signed_in
from shared.arm.subscriptions import SubscriptionLimit
from shared.clock import Clock
from shared.importing import IMPORTING
from shared.models.failure import CutoverError, Failure, NotFound
from shared.models.resource_id import last_segment

if TYPE_CHECKING:
    from azure.mgmt.authorization import AuthorizationManagementClient
    from azure.mgmt.containerservice import ContainerServiceClient
    from azure.mgmt.msi import ManagedServiceIdentityClient
    from azure.mgmt.network import NetworkManagementClient

Json = dict[str, Any]

# The versions that the pinned SDKs send, so that a plan and a step see the same fields.
_MICROSOFT_GRAPH = {
    "https://management.azure.com": "https://graph.microsoft.com",
    "https://management.usgovcloudapi.net": "https://graph.microsoft.us",
    "https://management.chinacloudapi.cn": "https://microsoftgraph.chinacloudapi.cn",
}
_API_VERSIONS = {
    "microsoft.authorization/locks": "2020-05-01",
    "microsoft.authorization/policyexemptions": "2022-07-01-preview",
    "microsoft.authorization/policy": "2023-04-01",
    "microsoft.authorization": "2022-04-01",
    "microsoft.compute/diskencryptionsets": "2024-03-02",
    "microsoft.compute": "2024-07-01",
    "microsoft.containerregistry": "2023-07-01",
    "microsoft.containerservice": "2026-09-01",
    "microsoft.keyvault": "2023-07-01",
    "microsoft.managedidentity": "2024-11-30",
    "microsoft.network/privatednszones": "2024-06-01",
    "microsoft.network": "2026-05-01",
    "microsoft.operationalinsights": "2023-09-01",
    "microsoft.resourcegraph": "2022-10-01",
    "": "2022-12-01",
}
# A move, say. Unlike a provider's operation, it has no status document.
_ARMS_OWN_OPERATION = re.compile(r"/subscriptions/[^/]+/operationresults/", re.IGNORECASE)


@dataclass(frozen=True)
class Accepted:
    operation_url: str | None
    correlation_id: str | None
    # The result, when Azure had it at once.
    body: Json | None = None

    @property
    def operation_id(self) -> str | None:
        return last_segment(urlsplit(self.operation_url).path) if self.operation_url else None


@dataclass(frozen=True)
class OperationStatus:
    finished: bool
    ended_at: datetime | None = None
    failure: Failure | None = None
    retry_after: float | None = None


class NotSent(Exception):
    """A bug kept a write from leaving the app. It is this exception's cause."""


class Arm:
    def __init__(
        self,
        endpoint: str,
        credential: TokenCredential,
        clock: Clock,
        ca_file: str | None,
        subscriptions: Iterable[str] = (),
    ) -> None:
        self._endpoint = endpoint.rstrip("/")
        self._scope = f"{self._endpoint}/.default"
        self._tokens, self._clock = _Tokens(credential), clock
        self.limit = SubscriptionLimit(subscriptions)
        self._policies = [self.limit, *build_policies(self._tokens, self._scope, clock)]
        session = Session()
        # Otherwise requests searches ~/.netrc on every call, and would put a login from it in the token's place.
        session.auth = lambda request: request
        session.mount("https://", HTTPAdapter(pool_maxsize=64))
        self._transport = RequestsTransport(session=session, connection_verify=ca_file or True, connection_timeout=15)
        self._raw: PipelineClient[Any, Any] = PipelineClient(
            self._endpoint, policies=self._policies, transport=self._transport
        )
        self._clients: dict[tuple[type, str, str | None], Any] = {}

    def containers(self, subscription: str, api_version: str | None = None) -> "ContainerServiceClient":
        with IMPORTING:
            from azure.mgmt.containerservice import ContainerServiceClient

        return self._client(ContainerServiceClient, subscription, api_version)

    def network(self, subscription: str) -> "NetworkManagementClient":
        with IMPORTING:
            from azure.mgmt.network import NetworkManagementClient

        return self._client(NetworkManagementClient, subscription)

    def identities(self, subscription: str) -> "ManagedServiceIdentityClient":
        with IMPORTING:
            from azure.mgmt.msi import ManagedServiceIdentityClient

        return self._client(ManagedServiceIdentityClient, subscription)

    def authorization(self, subscription: str) -> "AuthorizationManagementClient":
        with IMPORTING:
            from azure.mgmt.authorization import AuthorizationManagementClient

        return self._client(AuthorizationManagementClient, subscription)

    def get(self, path: str, api_version: str | None = None) -> Json:
        body, _ = self._fetch(self._url(path, api_version))
        if not body.keys() & {"id", "properties"}:
            # Every view has defaults, so this would pass for a resource in good order.
            raise CutoverError.of("NotAResource", "Azure's answer is no resource.", kind="retry")
        return body

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except NotFound:
            return None

    def list(self, path: str, api_version: str | None = None, where: str | None = None) -> Iterator[Json]:
        url: str | None = self._url(path, api_version, where)
        while url:
            page, _ = self._fetch(url)
            # AKS's list of Kubernetes versions has the second.
            yield from page.get("value") or page.get("values") or []
            url = page.get("nextLink")

    def begin(self, call: Callable[..., object], *arguments: Any, **options: Any) -> Accepted:
        """Sends one write through an SDK method and returns without waiting for its operation."""
        headers: dict[str, str] = {}
        sent: set[object] = set()

        def keep_headers(response: Any) -> None:
            headers.update({name.lower(): value for name, value in response.http_response.headers.items()})

        if call.__name__.startswith("begin_"):
            options["polling"] = False
        try:
            call(*arguments, raw_request_hook=sent.add, raw_response_hook=keep_headers, **options)
        except CutoverError:
            raise
        except Exception as error:
            if not sent:
                raise NotSent(error) from error
            # Only a 2xx gets this far. That the SDK does not list it, or cannot read its body, changes nothing.
            if not headers:
                raise
        return Accepted(headers.get("azure-asyncoperation"), headers.get("x-ms-correlation-request-id"))

    def send(self, method: str, path: str, body: Json | None = None) -> Accepted:
        """One call for which no pinned SDK has a method, or whose result is at its `Location` only."""
        answer = self._request(HttpRequest(method, self._url(path, None), json=body))
        correlation_id = answer.headers.get("x-ms-correlation-request-id")
        if answer.status_code == 202:
            return Accepted(answer.headers.get("Location"), correlation_id)
        return Accepted(None, correlation_id, errors.parse(answer.content))

    def result(self, location: str) -> Json | None:
        """What a call that `send` began has come to. None while it is still going."""
        answer = self._request(HttpRequest("GET", location))
        return None if answer.status_code == 202 else errors.parse(answer.content) or {}

    def poll(self, operation_url: str) -> OperationStatus:
        if _ARMS_OWN_OPERATION.match(urlsplit(operation_url).path):
            return self._poll_location(operation_url)
        body, retry_after = self._fetch(operation_url)
        # Only `status` counts: healthy operations carry errors too, and unfinished ones report free text.
        status = str(body.get("status")).lower()
        if status not in {"succeeded", "failed", "canceled"}:
            return OperationStatus(False, retry_after=retry_after)
        ended_at = None
        with suppress(ValueError):
            ended_at = datetime.fromisoformat(str(body.get("endTime")))
            ended_at = ended_at.replace(tzinfo=ended_at.tzinfo or UTC)
        error = body.get("error") or {"code": f"Operation{status.title()}"}
        return OperationStatus(True, ended_at, None if status == "succeeded" else errors.classify(None, error, {}))

    def in_entra(self, path: str) -> Json:
        """From the Microsoft Graph of the endpoint's cloud. Any other, such as a simulator, is asked itself."""
        graph = _MICROSOFT_GRAPH.get(self._endpoint, self._endpoint)
        signing = build_policies(self._tokens, f"{graph}/.default", self._clock)
        client: PipelineClient[Any, Any] = PipelineClient(graph, policies=signing, transport=self._transport)
        answer = client.send_request(HttpRequest("GET", f"{graph}/v1.0/{path}?$select=passwordCredentials"))
        if not isinstance(body := errors.parse(answer.content), dict):
            raise CutoverError.of("NotJson", "Microsoft Graph's answer was not JSON.", kind="retry")
        return body

    def token(self, scope: str) -> str:
        try:
            return self._tokens.get_token(scope).token
        except ClientAuthenticationError as error:
            raise CutoverError(not_signed_in(error)) from None

    def own_object_id(self) -> str | None:
        """Who Azure takes this app for. The token is our own, so it needs no verifying."""
        import jwt

        try:
            return str(jwt.decode(self.token(self._scope), options={"verify_signature": False})["oid"])
        except (jwt.PyJWTError, KeyError):
            return None

    def _client[C](self, kind: type[C], subscription: str, api_version: str | None = None) -> C:
        if (kind, subscription, api_version) not in self._clients:
            build: Callable[..., C] = kind
            self._clients[kind, subscription, api_version] = build(
                self._tokens,
                subscription,
                base_url=self._endpoint,
                policies=self._policies,
                transport=self._transport,
                **({"api_version": api_version} if api_version else {}),
            )
        client: C = self._clients[kind, subscription, api_version]
        return client

    def _url(self, path: str, api_version: str | None, where: str | None = None) -> str:
        kind = path.lower().rpartition("/providers/")[2]
        default = next(version for prefix, version in _API_VERSIONS.items() if kind.startswith(prefix))
        query = {"api-version": api_version or default} | ({"$filter": where} if where else {})
        return f"{self._endpoint}{quote(path, safe='/()')}?{urlencode(query, quote_via=quote)}"

    def _poll_location(self, location: str) -> OperationStatus:
        """Here the HTTP status is the operation's own."""
        try:
            return OperationStatus(finished=self.result(location) is not None)
        except CutoverError as error:
            if error.failure.status not in {400, 409}:
                raise
            return OperationStatus(True, failure=error.failure)

    def _request(self, request: HttpRequest) -> HttpResponse:
        # The bearer token goes to whichever host a URL names.
        if _origin(request.url) != _origin(self._endpoint):
            message = f"Azure pointed to {urlsplit(request.url).hostname}, which is not the configured ARM endpoint."
            raise CutoverError.of("ForeignUrl", message)
        answer: HttpResponse = self._raw.send_request(request)
        return answer

    def _fetch(self, url: str) -> tuple[Json, float | None]:
        answer = self._request(HttpRequest("GET", url))
        body = errors.parse(answer.content)
        if not isinstance(body, dict):
            raise CutoverError.of("NotJson", "Azure's answer was not JSON.", kind="retry")
        return body, errors.retry_after(answer.headers)


class _Tokens:
    """One token a scope for all threads. Asking `az` costs a process each time."""

    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential
        self._lock = threading.Lock()
        self._kept: dict[tuple[str, ...], AccessToken] = {}

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        with self._lock:
            kept = self._kept.get(scopes)
            if kept is None or kept.expires_on < time.time() + 120 or options.get("claims"):
                kept = self._kept[scopes] = self._credential.get_token(*scopes, **options)
            return kept


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or 443
