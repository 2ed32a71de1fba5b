"""The state of the simulated Azure. All of it is plain JSON, so that it can be saved and taken up again."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from aks_cutover.simulator import releases
from aks_cutover.simulator.objects import ObjectStore
from aks_cutover.simulator.offers import child
from aks_cutover.simulator.pool_bodies import POOLS
from aks_cutover.simulator.wire import Json, arm_error, type_of
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS, VNETS, Simulation, WorldFile

REGIONS = "microsoft.containerservice/locations"
TENANT = "5a1e0000-0000-4000-8000-000000000000"


class Operation(BaseModel):
    id: str
    kind: str
    resource: str
    started: datetime
    ends: datetime
    error: Json | None = None
    finished: bool = False
    # No resource shows that it is under way.
    unannounced: bool = False


class Happening(BaseModel):
    """Something that was done to a cluster. Tests and benchmarks count these."""

    at: datetime
    cluster: str
    what: str


class ClusterLife(BaseModel):
    nodes_since: datetime | None = None
    api_server_down: bool = False
    # A start has brought up the API server, and no node could join.
    without_nodes: bool = False
    workloads_back_at: datetime | None = None
    # The keys of the labels that only the old nodes had.
    lost_labels: set[str] = set()
    # Since the last start: the webhooks that wait for themselves, and the workloads that an injector missed.
    locked_out: set[str] = set()
    uninjected: set[str] = set()
    # The settings of a conversion that do not show yet, and those that a failure puts back.
    access_after: Json | None = None
    access_before: Json | None = None
    # The sizes of the pools of a stopped cluster, by name, while they read zero.
    sizes: dict[str, int] = {}
    # By name, a pool as its nodes still are while its upgrade is unfinished, and what it can be rolled back to.
    old_nodes: dict[str, Json] = {}
    earlier: dict[str, Json] = {}
    # The network profile that its nodes still have while a change is unfinished, and the labels that a change gave.
    network_before: Json | None = None
    node_labels: dict[str, str] = {}
    # What reads go on showing for a moment after a write, and until when.
    stale: tuple[datetime, Json] | None = None


class Memory(BaseModel):
    """What no resource's body shows."""

    operations: dict[str, Operation] = {}
    happenings: list[Happening] = []
    lives: dict[str, ClusterLife] = {}
    # When a new identity or role assignment has spread through Azure.
    in_force_at: dict[str, datetime] = {}
    counters: dict[str, int] = {}
    # What pools have taken since the world began, by the lower-cased id of the subnet.
    addresses_taken: dict[str, int] = {}


class World:
    def __init__(self, file: WorldFile, now: Callable[[], datetime], memory: Memory | None = None) -> None:
        self.now = now
        self.began = now()
        self.simulation: Simulation = file.simulation
        self.memory = memory or Memory()
        # Two indexes of the operations, so that a request costs the same after a thousand of them.
        self.under_way: dict[str, Operation] = {}
        self.latest_on: dict[str, Operation] = {}
        for operation in list(self.memory.operations.values()):
            self.record(operation)
        self._resources: dict[str, Json] = {}
        self._by_type: defaultdict[str, defaultdict[str, dict[str, Json]]] = defaultdict(lambda: defaultdict(dict))
        self.subscriptions: dict[str, None] = {}
        for body in sorted(file.arm, key=lambda body: type_of(body["id"]) == SUBNETS):
            self.put(body)
        self._objects = {
            cluster.lower(): ObjectStore(items or []) for cluster, items in (file.kubernetes or {}).items()
        }

    def find(self, resource_id: str) -> Json | None:
        parts = resource_id.lower().split("/")
        if type_of(resource_id).startswith(f"{CLUSTERS}/") and (cluster := self._resources.get("/".join(parts[:9]))):
            derived = child(cluster, parts[9:], self.releases(cluster), self.life(cluster["id"]).earlier)
            return derived if type_of(resource_id) == POOLS else self._resources.get(resource_id.lower(), derived)
        if type_of(resource_id) != SUBNETS:
            return self._resources.get(resource_id.lower())
        subnets = self.subnets(resource_id.rsplit("/", 2)[0])
        return next((subnet for subnet in subnets if subnet["id"].lower() == resource_id.lower()), None)

    def get(self, resource_id: str) -> Json:
        body = self.find(resource_id)
        if body is None:
            raise arm_error(404, "ResourceNotFound", f"The simulated world has no {resource_id}.")
        return body

    def releases(self, cluster: Json) -> list[Json]:
        region = str(cluster.get("location")).replace(" ", "")
        return self.releases_at(
            f"{'/'.join(cluster['id'].split('/')[:3])}/providers/{REGIONS}/{region}/kubernetesVersions"
        )

    def releases_at(self, path: str) -> list[Json]:
        given, versions = self._resources.get(path.lower()), self.simulation.versions
        minors = [
            releases.numbers(found)[1]
            for found in (versions.oldest_long_term or versions.oldest, versions.oldest, versions.newest)
        ]
        return list(given["values"]) if given else releases.made_up(*minors)

    def subnets(self, vnet_id: str) -> list[Json]:
        vnet = self._resources.get(vnet_id.lower())
        subnets: list[Json] = vnet["properties"]["subnets"] if vnet else []
        return subnets

    def all(self, resource_type: str, scope: str = "") -> list[Json]:
        prefix = f"{scope.lower()}/"
        by_subscription = self._by_type[resource_type]
        places = [by_subscription[_subscription_of(prefix)]] if scope else by_subscription.values()
        return [body for place in places for key, body in place.items() if key.startswith(prefix)]

    def around(self, resource_type: str, resource_id: str) -> list[Json]:
        """Those in a resource's subscription, and those above all subscriptions."""
        own, places = _subscription_of(f"{resource_id.lower()}//"), self._by_type[resource_type]
        wanted = [
            name for name in places if name == own or name not in self.subscriptions or own not in self.subscriptions
        ]
        return [body for name in wanted for body in places[name].values()]

    def put(self, body: Json) -> None:
        key, kind = body["id"].lower(), type_of(body["id"])
        if kind == SUBNETS:
            subnets = self.subnets(key.rsplit("/", 2)[0])
            index = next((i for i, other in enumerate(subnets) if other["id"].lower() == key), len(subnets))
            subnets[index : index + 1] = [body]
            return
        if kind in {CLUSTERS, VNETS}:
            _complete(body, kind)
        self._resources[key] = self._by_type[kind][_subscription_of(key)][key] = body
        if key.startswith("/subscriptions/"):
            self.subscriptions[_subscription_of(key)] = None

    def delete(self, resource_id: str) -> None:
        key = resource_id.lower()
        if type_of(key) == SUBNETS:
            subnets = self.subnets(key.rsplit("/", 2)[0])
            subnets[:] = [subnet for subnet in subnets if subnet["id"].lower() != key]
        elif self._resources.pop(key, None):
            del self._by_type[type_of(key)][_subscription_of(key)][key]

    def record(self, operation: Operation) -> None:
        self.memory.operations[operation.id] = self.latest_on[operation.resource] = operation
        if not operation.finished:
            self.under_way[operation.id] = operation

    def objects(self, cluster_id: str) -> ObjectStore:
        return self._objects.setdefault(cluster_id.lower(), ObjectStore([]))

    def life(self, cluster_id: str) -> ClusterLife:
        return self.memory.lives.setdefault(cluster_id.lower(), ClusterLife())

    def happened(self, cluster_id: str, what: str, at: datetime | None = None) -> None:
        self.memory.happenings.append(Happening(at=at or self.now(), cluster=cluster_id.lower(), what=what))

    def count(self, name: str) -> int:
        """How often this has been asked, this time included."""
        self.memory.counters[name] = self.memory.counters.get(name, 0) + 1
        return self.memory.counters[name]

    def document(self) -> dict[str, Any]:
        """The world as a world file."""
        kubernetes = {
            self._resources[cluster]["id"]: manifests
            for cluster, store in self._objects.items()
            if cluster in self._resources and (manifests := store.everything())
        }
        simulation = self.simulation.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        document = {"version": 1, "arm": list(self._resources.values()), "kubernetes": kubernetes}
        return document | ({"simulation": simulation} if simulation else {})


def guid() -> str:
    return str(uuid.uuid4())


def timestamp(moment: datetime) -> str:
    """Recorded: Azure writes seven decimals."""
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}0Z"


def _subscription_of(key: str) -> str:
    return key.split("/")[2]


def _complete(body: Json, kind: str) -> None:
    """Adds what Azure always has, and a body written by hand or recorded long ago may lack."""
    properties = body["properties"] = body.get("properties") or {}
    body.setdefault("name", body["id"].rsplit("/", 1)[1])
    if kind == CLUSTERS:
        body.setdefault("eTag", guid())
        properties.setdefault("provisioningState", "Succeeded")
        properties["powerState"] = properties.get("powerState") or {"code": "Running"}
        return
    properties["subnets"] = properties.get("subnets") or []
    for subnet in properties["subnets"]:
        subnet["id"] = subnet.get("id") or f"{body['id']}/subnets/{subnet.get('name')}"
