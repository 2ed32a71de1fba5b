"""A read-only, remembered look at Azure, for one plan or one survey."""

import re
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from shared.arm import graph
from shared.arm.client import Arm, Json
from shared.arm.cluster import Cluster
from shared.arm.views import Lock, Permission, Resource, RoleAssignment, View
from shared.models.failure import BadInput, CutoverError, NotFound
from shared.models.resource_id import CLUSTERS, SEGMENT, ResourceId, same, within

_SIDE_BY_SIDE = 16


class ArmCache:
    """With `bulk`, asking for one resource lists its whole type in its subscription, once."""

    def __init__(self, arm: Arm, *, bulk: bool = False) -> None:
        self._arm = arm
        self.limit = arm.limit
        self._bulk = bulk
        self._lock = threading.Lock()
        self._answers: dict[Hashable, Future[Any]] = {}

    def get[V: View](self, view: type[V], resource_id: str, api_version: str | None = None) -> V:
        key = (view, resource_id.lower(), api_version)
        return self._once(key, lambda: view.of(self.body(resource_id, api_version)))

    def find[V: View](self, view: type[V], resource_id: str) -> V | None:
        if self._bulk and self._known_to_be_absent(resource_id):
            return None
        try:
            return self.get(view, resource_id)
        except NotFound:
            return None

    def all[V: View](
        self, view: type[V], path: str, where: str | None = None, api_version: str | None = None
    ) -> list[V]:
        key = (view, "all", path.lower(), where, api_version)
        return self._once(key, lambda: [view.of(body) for body in self.bodies(path, api_version, where)])

    def body(self, resource_id: str, api_version: str | None = None) -> Json:
        _require_id(resource_id)
        if self._bulk:
            # A caller with rights on single groups may be refused the list, or shown only part of it.
            with suppress(CutoverError, BadInput):
                if listed := self._index(ResourceId.parse(resource_id), api_version).get(resource_id.lower()):
                    return listed
        key = ("body", resource_id.lower(), api_version)
        return self._once(key, lambda: self._arm.get(resource_id, api_version))

    def knowing(self, resource: Resource) -> Self:
        """For what the caller has just read itself."""
        self._once(("body", resource.id.lower(), None), lambda: resource.body)
        return self

    def bodies(self, path: str, api_version: str | None = None, where: str | None = None) -> list[Json]:
        key = ("bodies", path.lower(), api_version, where)
        return self._once(key, lambda: list(self._arm.list(path, api_version, where)))

    def digest[T](self, reduce: Callable[[Iterator[Json]], T], path: str, api_version: str, where: str) -> T:
        """For a list too large to keep: only what `reduce` makes of it is remembered."""
        key = (reduce, path.lower(), api_version, where)
        return self._once(key, lambda: reduce(self._arm.list(path, api_version, where)))

    def in_entra(self, path: str) -> Json:
        return self._once(("entra", path.lower()), lambda: self._arm.in_entra(path))

    def caller_id(self) -> str | None:
        return self._arm.own_object_id()

    def permits(self, scope: str, action: str) -> bool:
        permissions = self.all(Permission, f"{scope}/providers/Microsoft.Authorization/permissions")
        return any(permission.allows(action) for permission in permissions)

    def subscriptions(self) -> list[str]:
        listed = self.bodies("/subscriptions")
        in_use = [item["subscriptionId"] for item in listed if item.get("state") not in {"Disabled", "Deleted"}]
        return list(filter(self.limit.allows, in_use))

    def cluster_ids(self, subscription: str) -> list[str]:
        return [body["id"] for body in self.bodies(f"/subscriptions/{subscription}/providers/{CLUSTERS}")]

    def role_assignments(self, subscription: str, principal: str) -> list[RoleAssignment]:
        """At, above and below the subscription."""
        listed = self._assignments(subscription, None if self._bulk else f"principalId eq '{principal}'")
        return [assignment for assignment in listed if same(assignment.principal_id, principal)]

    def subscriptions_granting(self, principal: str, among: list[str]) -> list[str]:
        """Narrows a search. Where that would save nothing, or cannot be done, every one has to be looked at."""
        if self._bulk and among:
            grantees = self._once("grantees", self._grantees)
            return [found for found in among if found not in grantees or principal.lower() in grantees[found]]
        with suppress(CutoverError):
            if len(among) > 1:
                key = ("granting", principal.lower(), *among)
                return self._once(key, lambda: graph.subscriptions_granting(self._arm, principal, among))
        return among

    def locks_around(self, resources: Iterable[str]) -> list[Lock]:
        """Every lock in their subscriptions. Above a subscription there are none."""
        subscriptions = {found.split("/")[2].lower() for found in resources if within(found, "/subscriptions")}
        paths = [f"/subscriptions/{found}/providers/Microsoft.Authorization/locks" for found in sorted(subscriptions)]
        return [lock for path in paths for lock in self.all(Lock, path)]

    def cluster(self, reference: str) -> Cluster:
        """Finds a cluster by resource id, `group/name`, or a name that is unique."""
        cluster_id = self.cluster_id(reference)
        try:
            return self.get(Cluster, cluster_id)
        except NotFound as error:
            raise BadInput(f"There is no cluster {cluster_id} ({error.failure.code}).") from error

    def cluster_id(self, reference: str, subscriptions: list[str] | None = None) -> str:
        reference = reference.strip()
        if reference.startswith("/"):
            return ResourceId.parse(reference, CLUSTERS).text
        if not re.fullmatch(rf"({SEGMENT}/)?{SEGMENT}", reference):
            raise BadInput(f"{reference[:200]!r} is not a cluster's resource id, group/name or name.")
        group, _, name = reference.lower().rpartition("/")
        ending = f"{group and f'/resourcegroups/{group}'}/providers/{CLUSTERS}/{name}".lower()
        matches: list[str] = []
        unread: CutoverError | None = None
        for subscription in subscriptions or self.subscriptions():
            try:
                matches += [found for found in self.cluster_ids(subscription) if found.lower().endswith(ending)]
            except CutoverError as error:
                unread = error
        if len(matches) > 1:
            raise BadInput(f"{reference!r} names {len(matches)} clusters. Give one id: {', '.join(matches[:5])}")
        # A subscription that we may not read cannot hold the cluster meant. One that failed to answer can.
        if unread and (not matches or unread.failure.kind == "retry"):
            raise unread
        if not matches:
            limited = " and are in CUTOVER_SUBSCRIPTIONS" if self.limit.allowed else ""
            raise BadInput(f"There is no cluster {reference!r} in the subscriptions that can be read{limited}.")
        return matches[0]

    def _grantees(self) -> dict[str, set[str]]:
        """Who holds a role in each subscription, less those that cannot be read."""
        found = {}

        def read(subscription: str) -> None:
            with suppress(CutoverError):
                found[subscription] = {held.principal_id.lower() for held in self._assignments(subscription, None)}

        with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
            list(threads.map(read, self.subscriptions()))
        return found

    def _assignments(self, subscription: str, where: str | None) -> list[RoleAssignment]:
        path = f"/subscriptions/{subscription}/providers/Microsoft.Authorization/roleAssignments"
        return self.all(RoleAssignment, path, where)

    def _known_to_be_absent(self, resource_id: str) -> bool:
        """A list hides what the caller may not read, so it proves absence only to one who may read all of it."""
        with suppress(CutoverError, BadInput):
            resource = ResourceId.parse(resource_id)
            unlisted = resource_id.lower() not in self._index(resource, None)
            return unlisted and self.permits(f"/subscriptions/{resource.subscription}", f"{resource.type}/read")
        return False

    def _index(self, resource: ResourceId, api_version: str | None) -> dict[str, Json]:
        if len(resource.names) > 1:
            raise BadInput("A subscription has no list of a child type.")
        path = f"/subscriptions/{resource.subscription}/providers/{resource.type}"
        key = ("index", path.lower(), api_version)
        return self._once(key, lambda: {body["id"].lower(): body for body in self.bodies(path, api_version)})

    def _once[T](self, key: Hashable, read: Callable[[], T]) -> T:
        """Threads that ask together share one request, and its failure."""
        mine: Future[T] = Future()
        with self._lock:
            answer: Future[T] = self._answers.setdefault(key, mine)
        if answer is mine:
            try:
                mine.set_result(read())
            except Exception as error:
                mine.set_exception(error)
        return answer.result()


def _require_id(text: str) -> str:
    """Ids come out of other resources' bodies, and in a world written by hand they may be anything."""
    if not text.lower().startswith(("/subscriptions/", "/providers/")):
        raise CutoverError.of("UnexpectedBody", f"{text[:200]!r} is not a resource id.")
    return text
