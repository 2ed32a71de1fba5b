import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from activities.engine.runbook import Parameters, id_of
from shared.arm.gateway import GATEWAYS

# No user name and no query: the URL goes into the plan, and those are where secrets are put.
_URL = re.compile(r"https?://([a-z0-9-]{1,63}\.)*[a-z0-9-]{1,63}(:\d{1,5})?(/[\w.~%/-]*)?", re.IGNORECASE | re.ASCII)


def _probe_url(given: str) -> str:
    if len(given) > 500 or not _URL.fullmatch(given) or urlsplit(given).port == 0:
        raise ValueError(
            "must be an http or https URL without a user name or a query, like https://shop.example/health"
        )
    return given


class AgicParameters(Parameters, frozen=True):
    required = ("gateway_id",)

    gateway_id: Annotated[
        Annotated[str, id_of(GATEWAYS)] | None,
        Field(description="The resource id of an existing application gateway."),
    ] = None
    least_privilege: Annotated[
        bool,
        Field(description="Grant Contributor on the gateway and Reader on its group, not Network Contributor on it."),
    ] = False
    probe_url: Annotated[
        Annotated[str, AfterValidator(_probe_url)] | None,
        Field(description="A URL behind the gateway that has to answer 2xx. CUTOVER_PROBE_HOSTS must allow its host."),
    ] = None
