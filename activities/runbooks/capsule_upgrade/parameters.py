import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from activities.kit.parameters import Parameters
from activities.runbooks.capsule_upgrade.hops import CHARTS, CHARTS_NUMBERED_ALIKE_FROM, SUPPORTED, chart_of, hop_to
from shared.chart_sources import checked_source

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def _version(given: Any) -> str:
    if not isinstance(given, str) or not re.fullmatch(r"v?(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3})){2}", given):
        raise ValueError("must be a version in three parts, such as 0.3.0")
    return given.removeprefix("v")


def _reachable(version: str) -> str:
    hop_to(version)
    return version


Version = Annotated[str, BeforeValidator(_version)]


class CapsuleParameters(Parameters, frozen=True):
    required = ("to_version", "chart")

    to_version: Annotated[
        Annotated[Version, AfterValidator(_reachable)] | None,
        Field(description=f"The version of Capsule, not of its chart. The hops go through {SUPPORTED}."),
    ] = None
    chart: Annotated[str, AfterValidator(checked_source)] | None = None
    """A Helm repository, an OCI reference, an archive or a folder, within CUTOVER_CHART_SOURCES."""
    chart_version: Annotated[
        Version | None,
        Field(
            description=f"The chart that installs to_version. It is known for {', '.join(CHARTS)}. "
            f"From {CHARTS_NUMBERED_ALIKE_FROM} it has Capsule's own number."
        ),
    ] = None
    namespace: Annotated[str, Field(pattern=f"^{_LABEL}$", max_length=63)] | None = None
    """The Helm release's namespace. The default is where Capsule is found."""
    release: Annotated[str, Field(pattern=rf"^{_LABEL}(\.{_LABEL})*$", max_length=53)] | None = None
    """The Helm release. The default is the one that Capsule's controller belongs to."""

    @model_validator(mode="after")
    def _has_a_chart_version(self) -> Self:
        if self.chart and self.to_version and not (self.chart_version or chart_of(self.to_version)):
            raise ValueError(f"set chart_version to the version of the chart that installs Capsule {self.to_version}")
        return self

    def chart_for(self, version: str) -> str:
        return self.chart_version if self.chart_version and version == self.to_version else str(chart_of(version))
