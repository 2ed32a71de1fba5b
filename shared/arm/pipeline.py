"""The one HTTP pipeline under every ARM client.

It replaces the SDK's own, which resends a POST such as `stop` by itself and registers resource providers unasked.
"""

from typing import Any
from urllib.parse import urlsplit

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ClientAuthenticationError, ServiceRequestError
from azure.core.pipeline import PipelineRequest, PipelineResponse, policies

from shared import deadline
from shared.arm import errors
from shared.arm.pacing import Pacer
from shared.clock import Clock
from shared.models.failure import CutoverError, Failure, NotFound

_READ_ATTEMPTS = 4
_READ_SECONDS = 90
_NOT_SIGNED_IN = "NotSignedIn"
# A longer pause is left to a durable timer.
_LONGEST_PAUSE = 20


def build_policies(credential: TokenCredential, scope: str, clock: Clock) -> list[Any]:
    return [
        policies.RequestIdPolicy(),
        policies.HeadersPolicy(),
        policies.UserAgentPolicy(base_user_agent="aks-cutover"),
        policies.ContentDecodePolicy(),
        policies.CustomHookPolicy(),
        _FailuresAsValues(clock),
        policies.BearerTokenCredentialPolicy(credential, scope),
    ]


class _FailuresAsValues(policies.HTTPPolicy[Any, Any]):
    """Turns every bad answer into a CutoverError. Reads get a few more tries; a write never does."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self._pacer = Pacer(clock)

    def send(self, request: PipelineRequest[Any]) -> PipelineResponse[Any, Any]:
        method, path = request.http_request.method, urlsplit(request.http_request.url).path
        reads = method == "GET" or path.endswith("/listClusterUserCredential")
        attempt = 1
        while True:
            self._pacer.wait_for_turn(method, path)
            request.context.options["read_timeout"] = deadline.allowing(_READ_SECONDS)
            try:
                return self._send_once(request)
            except CutoverError as error:
                pause = error.failure.retry_after or 0.5 * attempt
                # The credential has made tries of its own.
                passing = error.failure.kind == "retry" and error.failure.code != _NOT_SIGNED_IN
                if not (reads and passing and pause <= _LONGEST_PAUSE and attempt < _READ_ATTEMPTS):
                    raise
            self._clock.sleep(pause)
            attempt += 1

    def _send_once(self, request: PipelineRequest[Any]) -> PipelineResponse[Any, Any]:
        try:
            response = self.next.send(request)
            answer = response.http_response
            if answer.status_code < 300:
                return response
            content = answer.read() if hasattr(answer, "read") else answer.body()
        except ClientAuthenticationError as error:
            raise CutoverError(not_signed_in(error)) from None
        except AzureError as error:
            unsent = isinstance(error, ServiceRequestError) and "Failed to establish" in str(error)
            failure = Failure(kind="retry", code="NoAnswer", message=f"Azure did not answer: {error}", refused=unsent)
            raise CutoverError(failure) from None
        failure = errors.classify(answer.status_code, errors.parse(content), answer.headers)
        raise NotFound(failure) if answer.status_code == 404 else CutoverError(failure)


def not_signed_in(error: ClientAuthenticationError) -> Failure:
    return Failure(
        kind="retry",
        code=_NOT_SIGNED_IN,
        message=f"No token for Azure: {error.message}",
        by_hand="Run `az login`, or in Azure check the app's managed identity.",
        refused=True,
    )
