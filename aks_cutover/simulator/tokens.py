"""Entra, as far as the SDKs, `az login` and Terraform need it. The tokens are shaped like JWTs and worth nothing."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jwt
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from aks_cutover.simulator.wire import Request, Response
from aks_cutover.simulator.world import TENANT

APP_OBJECT_ID = "a990a990-0000-4000-8000-000000000001"
CLI_OBJECT_ID = "c110c110-0000-4000-8000-000000000002"
AKS_AUDIENCE = "6dae42f8-4368-4678-94ff-3960e28e3630"
_LIFETIME = 3600
_KEY = "A simulated token opens nothing real."


@dataclass(frozen=True)
class SimulatedCredential:
    lifetime: int = _LIFETIME
    is_down: Callable[[], bool] = lambda: False

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        if self.is_down():
            raise ClientAuthenticationError("Simulated: the identity endpoint does not answer.")
        return AccessToken(issue(scopes[0], APP_OBJECT_ID), int(time.time()) + self.lifetime)


@lru_cache
def issue(scope: str, object_id: str) -> str:
    claims = {"aud": scope.removesuffix("/.default").rstrip("/"), "oid": object_id, "tid": TENANT}
    return jwt.encode(claims, _KEY)


@lru_cache
def holder(token: str, audience: str) -> str | None:
    """The object id in a token that was issued for this audience."""
    try:
        return str(jwt.decode(token, _KEY, ["HS256"], audience=audience)["oid"])
    except jwt.PyJWTError:
        return None


def answer(request: Request, origin: str) -> Response | None:
    authority = f"{origin}/{request.path.split('/')[1]}"
    if request.path == "/metadata/endpoints":
        # Where Terraform learns a cloud's addresses. Azure asks for no token here.
        signing_in = {"loginEndpoint": origin, "audiences": [origin], "tenant": "common", "identityProvider": "AAD"}
        addresses = dict.fromkeys(["resourceManager", "microsoftGraphResourceId"], origin)
        # The provider does not start without these. No name under `invalid` exists.
        suffixes = {"storage": "storage.invalid", "keyVaultDns": "vault.invalid"}
        return Response(200, {"name": "Simulated", "authentication": signing_in, "suffixes": suffixes} | addresses)
    if request.path.endswith("/.well-known/openid-configuration"):
        endpoints = {"token_endpoint": "oauth2/v2.0/token", "authorization_endpoint": "authorize", "issuer": "v2.0"}
        return Response(200, {name: f"{authority}/{path}" for name, path in endpoints.items()})
    if request.path.endswith("/oauth2/v2.0/token"):
        token = issue(request.body["scope"].split()[0], CLI_OBJECT_ID)
        return Response(200, {"access_token": token, "token_type": "Bearer", "expires_in": _LIFETIME})
    return None
