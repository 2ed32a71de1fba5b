"""App settings. The field `approval_wait_hours` is the variable CUTOVER_APPROVAL_WAIT_HOURS, and so on."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, field_validator

from shared.models.failure import BadInput
from shared.models.resource_id import GUID


def _guid(text: str) -> str:
    if not re.fullmatch(GUID, text.lower()):
        raise ValueError(f"{text[:100]!r} is not an id like 00000000-0000-0000-0000-000000000000")
    return text.lower()


Guid = Annotated[str, AfterValidator(_guid)]
Audience = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:/-]{1,300}$")]
Hours = Annotated[float, Field(gt=0, le=24 * 90)]
Minutes = Annotated[float, Field(ge=0, le=24 * 60)]
ApiGroup = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$")]
HttpsUrl = Annotated[str, Field(pattern=r"^https://[^/\s]+(/\S*)?$")]

_AZURE_MARKERS = ("WEBSITE_INSTANCE_ID", "WEBSITE_SITE_NAME", "WEBSITE_POD_NAME", "CONTAINER_APP_NAME")


class Settings(BaseModel, frozen=True):
    auth: Literal["local", "entra"] | None = None
    tenant_id: Guid | None = None
    audiences: tuple[Audience, ...] = ()
    authority: HttpsUrl = "https://login.microsoftonline.com"
    allow_app_approval: bool = False
    allow_self_approval: bool = False
    # Unset: any that the app's identity can reach.
    subscriptions: tuple[Guid, ...] = ()
    # The runbooks whose roles the deployment has assigned, and whose rights `doctor` expects. Unset: all.
    assigned_roles: tuple[str, ...] = ()
    # Shown at the top of every page of the console, and of the reports that the app makes.
    banner: Annotated[str, Field(max_length=200)] = ""
    approval_wait_hours: Hours = 72
    # A day more than a week, so that an approval reaches the next weekly window.
    approval_valid_hours: Hours = 192
    grant_settle_minutes: Minutes = 10
    identity_handover_minutes: Minutes = 180
    start_retry_hours: Hours = 6
    stopped_alert_minutes: Minutes = 30
    arm_endpoint: HttpsUrl = "https://management.azure.com"
    event_topic: HttpsUrl | None = None
    event_topic_key: Annotated[str | None, Field(repr=False)] = None
    site: Path | None = None
    # Where people reach the app, for the links in notifications. Unset: where the host says that it is.
    public_url: Annotated[str | None, Field(pattern=r"^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?$")] = None
    probe_hosts: str = ""
    kubeconfig: Path | None = None
    kube_proxy: Annotated[str | None, Field(pattern=r"^https?://", repr=False)] = None
    appbox_management_cluster: str | None = None
    appbox_group: ApiGroup = "cloud.pingcap.com"
    appbox_vpc_group: ApiGroup = "cloud.pingcap.com"
    appbox_opt_in_annotation: str = "cloud.pingcap.com/enable-aks-apiserver-vnet-integration"
    appbox_requested_annotation: str = "cloud.pingcap.com/aks-apiserver-vnet-integration-requested"
    appbox_trigger_annotation: str = "cloud.pingcap.com/trigger-time"
    # Crossplane's groups are containerservice.<this>, network.<this> and so on.
    appbox_crossplane_group: ApiGroup = "azure.upbound.io"
    appbox_abort_watch_minutes: Minutes = 10
    # Unset: bin/helm in the deployment package, or else the helm on PATH.
    helm_path: Path | None = None
    # Where charts may come from: URL, OCI or folder prefixes, with commas between.
    chart_sources: str = ""
    # Unset: finished records are kept for ever.
    retention_days: Annotated[float | None, Field(ge=1, le=36_500)] = None
    state_dir: Path = Path("~/.local/state/aks-cutover")

    @field_validator("audiences", "subscriptions", "assigned_roles", mode="before")
    @classmethod
    def _between_commas(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        # A list that has lost its items must not turn into no limit at all.
        return [item.strip() for item in given.split(",") if item.strip()] or [given]

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        given = {name: environment.get(variable(name), "").strip() for name in cls.model_fields}
        if not given["public_url"] and re.fullmatch(r"[\w.:-]+", host := environment.get("WEBSITE_HOSTNAME", "")):
            given["public_url"] = f"{'https' if inside_azure(environment) else 'http'}://{host}"
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            causes = [
                f"{variable(str(item['loc'][0]))}: {item['msg'].removeprefix('Value error, ')}"
                for item in error.errors()
            ]
            raise BadInput("; ".join(causes)) from None


def variable(field: str) -> str:
    return f"CUTOVER_{field.upper()}"


def inside_azure(environment: Mapping[str, str]) -> bool:
    return any(environment.get(name) for name in _AZURE_MARKERS)
