"""Kubernetes versions. AKS takes `1.34` to mean the newest patch of it."""

from packaging.version import InvalidVersion, Version
from pydantic import AwareDatetime

from shared.arm.views import View
from shared.models.failure import CutoverError

_WIDER_SKEW_FROM = 28


class Upgrade(View):
    kubernetes_version: str
    is_preview: bool = False


class EarlierVersion(View):
    orchestrator_version: str = ""
    node_image_version: str = ""
    timestamp: AwareDatetime | None = None


class Offers(View):
    upgrades: list[Upgrade] = []
    # What a pool can be rolled back to.
    recently_used_versions: list[EarlierVersion] = []
    latest_node_image_version: str = ""

    @property
    def versions(self) -> list[str]:
        return sorted((offer.kubernetes_version for offer in self.upgrades if not offer.is_preview), key=numbers)


class ClusterOffers(View):
    control_plane_profile: Offers = Offers()


def numbers(version: str) -> tuple[int, ...]:
    try:
        return Version(version).release if version else ()
    except InvalidVersion:
        raise CutoverError.of("UnexpectedBody", f"{version[:40]!r} is no version.") from None


def is_at(version: str, target: str) -> bool:
    return numbers(version)[: len(numbers(target))] == numbers(target)


def is_behind(version: str, target: str) -> bool:
    shared = min(len(numbers(version)), len(numbers(target)))
    return numbers(version)[:shared] < numbers(target)[:shared]


def minor(version: str) -> int:
    return sum(numbers(version)[1:2])


def is_too_far_behind(pool: str, control_plane: str) -> bool:
    return minor(control_plane) - minor(pool) > (3 if minor(control_plane) >= _WIDER_SKEW_FROM else 2)
