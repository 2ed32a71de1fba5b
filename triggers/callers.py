"""Who is calling."""

import os

import azure.functions as func

from shared.models.run import Caller
from shared.settings import Settings, inside_azure
from triggers.problems import Problem

USER_HEADER = "X-Cutover-User"


def identify(request: func.HttpRequest, settings: Settings) -> Caller:
    if settings.auth is None:
        raise Problem(403, "No way to tell who is calling is configured. Set CUTOVER_AUTH.")
    if inside_azure(os.environ):
        raise Problem(403, "CUTOVER_AUTH=local takes a caller's word for who they are, so it is refused in Azure.")
    name = request.headers.get(USER_HEADER, "").strip()
    if not name:
        raise Problem(401, f"Say who you are in the header {USER_HEADER}.")
    if len(name) > 200 or not name.isprintable():
        raise Problem(400, f"{USER_HEADER} must be a printable name of at most 200 characters.")
    return Caller(id=f"local:{name.casefold()}", name=name)
