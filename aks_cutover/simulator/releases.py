"""The Kubernetes versions and Istio revisions that a region has, in the form of the recorded lists."""

from functools import cache

from packaging.version import Version

from aks_cutover.simulator.wire import Json, at

COMMUNITY, LONG_TERM = "KubernetesOfficial", "AKSLongTermSupport"
_PATCHES = 30
# Documented: the first and the last minor version that each revision fits.
_MESHES = {24: (28, 33), 25: (29, 33), 26: (29, 34), 27: (29, 35), 28: (30, 35), 29: (31, 36), 30: (32, 36)}


@cache
def numbers(version: str) -> tuple[int, ...]:
    return Version(version).release if version else ()


@cache
def made_up(oldest_long_term: int, oldest: int, newest: int) -> list[Json]:
    """Recorded: a minor version with only long-term support lists the next three, and any other the next one."""

    def release(minor: int) -> Json:
        last = min(newest, minor + (3 if minor < oldest else 1))
        reached = [f"1.{later}.{patch}" for later in range(minor, last + 1) for patch in range(_PATCHES)]
        patches = {version: {"upgrades": reached[number + 1 :]} for number, version in enumerate(reached[:_PATCHES])}
        plans = [COMMUNITY] * (minor >= oldest) + [LONG_TERM]
        return {"version": f"1.{minor}", "capabilities": {"supportPlan": plans}, "patchVersions": patches}

    return [release(minor) for minor in range(newest, min(oldest_long_term, oldest) - 1, -1)]


def is_long_term(cluster: Json) -> bool:
    return bool(at(cluster, "properties", "supportPlan") == LONG_TERM)


def release_of(listed: list[Json], version: str) -> Json:
    return next((found for found in listed if numbers(found["version"]) == numbers(version)[:2]), {})


def plans_of(listed: list[Json], version: str) -> list[str]:
    return at(release_of(listed, version), "capabilities", "supportPlan") or []


def is_supported(listed: list[Json], cluster: Json, version: str) -> bool:
    return bool(plans_of(listed, version)) if is_long_term(cluster) else COMMUNITY in plans_of(listed, version)


def patches(listed: list[Json]) -> list[str]:
    return [patch for release in listed if not release.get("isPreview") for patch in release["patchVersions"]]


def offered_to(listed: list[Json], cluster: Json, present: str) -> list[str]:
    """Documented: one minor version at a time, further with long-term support, and from outside support the oldest."""
    usable = {found["version"]: found for found in listed if is_supported(listed, cluster, found["version"])}
    later = [patch for patch in patches(list(usable.values())) if numbers(patch) > numbers(present)]
    minor = numbers(present)[1]
    reach = 3 if is_long_term(cluster) and COMMUNITY not in plans_of(listed, present) else 1
    last = max(minor + reach, min((numbers(patch)[1] for patch in later), default=0))
    return [patch for patch in later if numbers(patch)[1] <= last]


def mesh_profile() -> Json:
    revisions = [
        {
            "revision": f"asm-1-{revision}",
            "compatibleWith": [
                {"name": plan, "versions": [f"1.{minor}" for minor in range(first, last + 1)]}
                for plan in (COMMUNITY, LONG_TERM)
            ],
        }
        for revision, (first, last) in _MESHES.items()
    ]
    return {"name": "istio", "properties": {"meshRevisions": revisions}}
