"""Capsule's releases, and the hops between them. A new minor version is a line of SERIES."""

import re
from dataclasses import dataclass


def numbers(version: str) -> tuple[int, ...]:
    """Empty for a version that is not three numbers, such as a release candidate."""
    return tuple(map(int, version.split("."))) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){2}", version) else ()


def is_from(version: str, first: str) -> bool:
    return numbers(version) >= numbers(first)


def crosses(start: str, end: str, version: str) -> bool:
    """Whether an upgrade meets what this version has changed."""
    return is_from(end, version) and not is_from(start, version)


@dataclass(frozen=True)
class Series:
    """A minor version of Capsule."""

    # An `x` stands for any number.
    versions: str
    # The version to land on when the run goes further.
    via: str
    tenant_api: str = "v1beta2"
    # Before 0.1.0 the settings were flags of the controller.
    configuration_api: str | None = "v1beta2"

    def holds(self, version: str) -> bool:
        return bool(numbers(version)) and self.versions in {version, f"{version.rpartition('.')[0]}.x"}


@dataclass(frozen=True)
class Hop:
    start: Series
    end: Series

    @property
    def reinstalls(self) -> bool:
        return self.start.configuration_api is None

    @property
    def moves_tenants(self) -> bool:
        return self.start.tenant_api != self.end.tenant_api

    @property
    def moves_configuration(self) -> bool:
        return self.start.configuration_api not in {None, self.end.configuration_api}

    @property
    def changes_meaning(self) -> bool:
        """Whether Tenants pass through the converter that loses settings."""
        return (self.start.tenant_api, self.end.tenant_api) == ("v1beta1", "v1beta2")

    @property
    def chart_applies_crds(self) -> bool:
        return is_from(self.end.via, "0.7.0")


# No minor version is skipped: Capsule does not say that one may be.
SERIES = [
    Series("0.0.x", via="0.0.5", tenant_api="v1alpha1", configuration_api=None),
    Series("0.1.3", via="0.1.3", tenant_api="v1beta1", configuration_api="v1alpha1"),
    Series("0.2.x", via="0.2.1"),
    Series("0.3.x", via="0.3.0"),
    Series("0.4.x", via="0.4.2"),
    Series("0.5.x", via="0.5.0"),
    Series("0.6.x", via="0.6.2"),
    Series("0.7.x", via="0.7.4"),
    Series("0.8.x", via="0.8.1"),
    Series("0.9.x", via="0.9.0"),
    Series("0.10.x", via="0.10.9"),
    Series("0.11.x", via="0.11.2"),
    Series("0.12.x", via="0.12.4"),
    Series("0.13.x", via="0.13.11"),
    Series("0.14.x", via="0.14.0"),
]
# The chart's version, by Capsule's. The guide pairs 0.2.1 with chart 0.3.0, which installs 0.2.0.
CHARTS = {"0.1.3": "0.1.12", "0.2.0": "0.3.0", "0.2.1": "0.3.1", "0.2.2": "0.3.6", "0.3.0": "0.4.0", "0.3.1": "0.4.2"}
CHARTS |= {"0.3.2": "0.4.4", "0.3.3": "0.4.6", "0.4.1": "0.5.2", "0.4.2": "0.5.3", "0.5.0": "0.6.0"}
CHARTS_NUMBERED_ALIKE_FROM = "0.6.1"
# From here Capsule wants more names in its certificate, and exits on a CA without its key, as it made before 0.13.
NEEDS_ITS_CA_KEY_FROM = "0.13.2"

NEWEST = SERIES[-1].via
SUPPORTED = f"0.0.x, 0.1.3, and each minor version from 0.2.x to {SERIES[-1].versions}"


def chart_of(version: str) -> str | None:
    return version if is_from(version, CHARTS_NUMBERED_ALIKE_FROM) else CHARTS.get(version)


def series_of(version: str) -> Series | None:
    return next((series for series in SERIES if series.holds(version)), None)


def hop_to(version: str, *, is_patch: bool = False) -> Hop:
    end = series_of(version)
    if end is None or end is SERIES[0]:
        raise ValueError(f"no upgrade ends at {version}. These are supported, one after another: {SUPPORTED}")
    return Hop(end if is_patch else SERIES[SERIES.index(end) - 1], end)


def route(installed: str, target: str) -> list[str]:
    """The version that each hop lands on. Empty if no hops lead there."""
    start, end = series_of(installed), series_of(target)
    if start is None or end is None or is_from(installed, target):
        return []
    return [*(series.via for series in SERIES[SERIES.index(start) + 1 : SERIES.index(end)]), target]
