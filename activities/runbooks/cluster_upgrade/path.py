"""The versions that the control plane goes through."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from shared.arm.cluster import Cluster
from shared.arm.releases import COMMUNITY, LONG_TERM, Release
from shared.arm.versions import is_at, is_behind, minor, numbers

_LONGEST_HOP = 3


class Hop(NamedTuple):
    version: str
    # AKS then upgrades the control plane only together with every pool, and does not support the upgrade.
    is_out_of_support: bool = False


@dataclass(frozen=True)
class Paths:
    cluster: Cluster
    releases: Mapping[int, Release]
    # What AKS offers this very cluster. Later hops follow the region's list.
    offered: list[str]
    # A newer patch changes nothing in an approved plan.
    approved: Collection[str] = ()

    @property
    def is_long_term(self) -> bool:
        return self.cluster.support_plan.lower() == LONG_TERM

    def is_supported(self, version: str) -> bool:
        release = self.releases.get(minor(version))
        return bool(release and (self.is_long_term or COMMUNITY in release.plans))

    def hops_to(self, target: str) -> list[Hop]:
        """They end short of a target that is out of reach."""
        hops: list[Hop] = []
        at, offered = self.cluster.version, self.offered
        while is_behind(at, target) and (version := self._next(at, offered, target)):
            skips = minor(version) > minor(at) + 1
            hops.append(Hop(version, not self.is_long_term and (skips or not self.is_supported(at))))
            patch = self.releases[minor(version)].patch_versions.get(version)
            at, offered = version, patch.upgrades if patch else []
        return hops

    def usable(self, versions: list[str]) -> list[str]:
        supported = filter(self.is_supported, versions)
        return sorted((found for found in supported if not self.releases[minor(found)].is_preview), key=numbers)

    def newest(self, versions: list[str]) -> str:
        return max(versions, key=lambda version: (version in self.approved, numbers(version)))

    def _next(self, at: str, offered: list[str], target: str) -> str | None:
        ahead = [
            version
            for version in self.usable(offered)
            if is_at(version, target) or minor(at) < minor(version) < minor(target)
        ]
        minors = sorted({minor(version) for version in ahead if is_behind(at, version)})
        if not minors:
            return None
        # Long-term support may skip minor versions, as far as the pools can stay behind.
        within = [found for found in minors if self.is_long_term and found <= minor(at) + _LONGEST_HOP]
        chosen = max(within, default=minors[0])
        return self.newest([version for version in ahead if minor(version) == chosen])
