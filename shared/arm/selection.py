"""Choosing among many clusters: subscriptions by name, tags, and a fair order."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import chain, zip_longest

from shared.arm.cache import ArmCache
from shared.models.failure import BadInput
from shared.models.resource_id import GUID, same


def subscriptions_called(arm_cache: ArmCache, given: str) -> list[str]:
    given = given.strip().removeprefix("/subscriptions/")
    if re.fullmatch(GUID, given, re.IGNORECASE):
        return [given.lower()]
    listed = arm_cache.bodies("/subscriptions")
    return [item["subscriptionId"].lower() for item in listed if same(item.get("displayName"), given)]


def subscription_id(arm_cache: ArmCache, given: str) -> str:
    named = subscriptions_called(arm_cache, given)
    if len(named) != 1:
        raise BadInput(f"{len(named) or 'No'} subscriptions that can be read are named {given[:100]!r}. Give an id.")
    return named[0]


def subscription_of(resource_id: str) -> str:
    return resource_id.split("/")[2].lower()


def interleaved[T](items: Iterable[T], lane: Callable[[T], Hashable]) -> list[T]:
    """One from each lane in turn. Limits are per lane, so neighbours should not wait on the same one."""
    lanes = defaultdict(list)
    for item in items:
        lanes[lane(item)].append(item)
    return [item for item in chain.from_iterable(zip_longest(*lanes.values())) if item is not None]
