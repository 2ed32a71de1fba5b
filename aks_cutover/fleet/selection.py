"""Which clusters a command is about. One bad name or subscription never sinks the rest."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from pydantic import BaseModel

from activities.kit.reading import attempt
from aks_cutover.fleet.cluster_list import Listed
from shared.arm.cache import ArmCache
from shared.arm.quota import folded
from shared.arm.selection import interleaved, subscription_id, subscription_of, subscriptions_called
from shared.arm.views import Resource
from shared.bugs import describe_bug
from shared.models.failure import BadInput, CutoverError, Failure
from shared.models.resource_id import last_segment
from shared.models.tags import Tags, has_tags

WORKERS = 48
Progress = Callable[[int, int], None]


@dataclass
class Selection:
    subscriptions: list[str] = field(default_factory=list)
    # A value of None asks only that the tag be there.
    tags: Mapping[str, str | None] = field(default_factory=dict)
    listed: list[Listed] | None = None


@dataclass(frozen=True)
class Selected:
    ids: list[str]
    # What the list calls them, and why they were not found.
    misses: list[tuple[str, Failure]]
    # Why, by subscription id.
    unread_subscriptions: dict[str, str]


class Described(BaseModel):
    """What every result says of its cluster. What could not be read is empty."""

    cluster: str
    name: str
    subscription: str = ""
    region: str = ""
    tags: Tags = {}

    @staticmethod
    def of(arm_cache: ArmCache, reference: str) -> "Described":
        found = Described(cluster=reference, name=last_segment(reference))
        if reference.startswith("/"):
            found.subscription = subscription_of(reference)
            if not (reading := attempt(lambda: arm_cache.get(Resource, reference))).failure:
                body = reading.value
                found.cluster, found.name = body.id, body.name
                found.region, found.tags = folded(body.location), body.tags
        return found

    def tag(self, name: str) -> str | None:
        return next((value for key, value in self.tags.items() if key.lower() == name.lower()), None)


def select(arm_cache: ArmCache, selection: Selection, warn: Callable[[str], None]) -> Selected:
    given = [subscription_id(arm_cache, subscription) for subscription in selection.subscriptions]
    # A list of resource ids needs no search.
    only_ids = selection.listed is not None and all(item.reference.startswith("/") for item in selection.listed)
    searched = [] if only_ids else given or arm_cache.subscriptions()
    readings = in_parallel(lambda found: attempt(lambda: arm_cache.cluster_ids(found)), searched)
    unread = {subscription: str(reading.failure) for subscription, reading in readings.items() if reading.failure}
    readable = [subscription for subscription in readings if subscription not in unread]
    misses: list[tuple[str, Failure]] = []
    if selection.listed is None:
        ids = [cluster for subscription in readable for cluster in readings[subscription].value]
    else:
        ids = list(_resolve(arm_cache, selection.listed, readable or searched, misses, warn))
        ids = [found for found in ids if not given or subscription_of(found) in given]
    ids = interleaved({found.lower(): found for found in ids}.values(), subscription_of)
    if selection.tags:
        tagged = in_parallel(lambda found: _tagged(arm_cache, found, selection.tags), ids)
        ids = [found for found in ids if tagged[found]]
    return Selected(ids, misses, unread)


def in_parallel[T](
    work: Callable[[str], T], names: list[str], progress: Progress = lambda done, total: None
) -> dict[str, T]:
    pool = ThreadPoolExecutor(WORKERS)
    try:
        progress(0, len(names))
        futures = {name: pool.submit(work, name) for name in dict.fromkeys(names)}
        for done, _ in enumerate(as_completed(futures.values()), 1):
            progress(done, len(futures))
        return {name: future.result() for name, future in futures.items()}
    finally:
        pool.shutdown(cancel_futures=True)


def failure_of(cluster: str, error: Exception) -> Failure:
    if isinstance(error, BadInput):
        return Failure(code="NotFound", message=str(error), by_hand="Correct the list, or give the resource id.")
    return error.failure if isinstance(error, CutoverError) else describe_bug(error, f"the look at {cluster}")


def _resolve(
    arm_cache: ArmCache,
    listed: list[Listed],
    subscriptions: list[str],
    misses: list[tuple[str, Failure]],
    warn: Callable[[str], None],
) -> Iterator[str]:
    for item in listed:
        try:
            named = subscriptions_called(arm_cache, item.subscription) if item.subscription else []
            found = arm_cache.cluster_id(item.reference, named or subscriptions)
        except (BadInput, CutoverError) as error:
            misses.append((item.reference, failure_of(item.reference, error)))
            continue
        # An export outlives a subscription's name, and a world file never had it.
        if item.subscription and not named:
            warn(f"No subscription is named {item.subscription!r}. The only {item.reference} is {found}.")
        yield found


def _tagged(arm_cache: ArmCache, cluster_id: str, tags: Mapping[str, str | None]) -> bool:
    reading = attempt(lambda: arm_cache.get(Resource, cluster_id))
    # A cluster whose tags cannot be read stays in, and comes out unknown.
    return reading.failure is not None or has_tags(reading.value.tags, tags)
