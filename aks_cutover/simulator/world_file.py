"""The world file, checked before anything is built on it."""

import json
import re
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from aks_cutover.simulator import conditions
from aks_cutover.simulator.wire import Json, type_of
from shared.files import BadFile, read_document

CLUSTERS = "microsoft.containerservice/managedclusters"
VNETS = "microsoft.network/virtualnetworks"
SUBNETS = f"{VNETS}/subnets"

Seconds = Annotated[float, Field(ge=0, le=86_400)]


class Durations(BaseModel, extra="forbid"):
    # Recorded on clusters of a few nodes.
    stop: Seconds = 87
    start: Seconds = 170
    update: Seconds = 114
    pool_upgrade: Seconds = Field(288, alias="poolUpgrade")
    # A guess: the recorded move to Overlay, which also reimages every node.
    convert: Seconds = 1262
    # Guesses.
    subnet: Seconds = 4
    grant: Seconds = 120
    workloads: Seconds = 30
    reconcile: Seconds = 20
    move: Seconds = 90
    gateway: Seconds = 45


class Right(BaseModel, extra="forbid"):
    scope: str
    actions: list[str]
    not_actions: list[str] = Field([], alias="notActions")
    data_actions: list[str] | None = Field(None, alias="dataActions")
    not_data_actions: list[str] = Field([], alias="notDataActions")
    condition: str | None = None

    @field_validator("condition")
    @classmethod
    def _is_understood(cls, condition: str | None) -> str | None:
        if condition is not None:
            conditions.parse(condition)
        return condition

    def allows(self, action: str, attributes: conditions.Attributes) -> bool:
        listed = _matches(action, self.actions) and not _matches(action, self.not_actions)
        return listed and (self.condition is None or conditions.parse(self.condition)(action, attributes))

    def allows_data(self, action: str) -> bool:
        """Documented: not even `*` among the actions gives a data action."""
        return _matches(action, self.data_actions or []) and not _matches(action, self.not_data_actions)


def _matches(action: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in patterns)


class Quota(BaseModel, extra="forbid"):
    name: str
    limit: int
    used: int = 0
    # Without these, it holds everywhere.
    subscription: str | None = None
    region: str | None = None

    def holds_for(self, resource_id: str, region: str) -> bool:
        places = ((self.subscription, resource_id.split("/")[2]), (self.region, region))
        return all(not own or own.lower().replace(" ", "") == other.lower().replace(" ", "") for own, other in places)


class Size(BaseModel, extra="forbid"):
    family: str
    vcpus: int
    memory_gb: float | None = Field(None, alias="memoryGB")
    local_disk_gb: int | None = Field(None, alias="localDiskGB")
    zones: list[str] = ["1", "2", "3"]


Minor = Annotated[str, Field(pattern=r"^1\.[1-5][0-9]$")]


class Versions(BaseModel, extra="forbid"):
    """The minor versions that are supported."""

    oldest: Minor = "1.22"
    newest: Minor = "1.40"
    oldest_long_term: Minor | None = Field(None, alias="oldestLongTerm")


class Simulation(BaseModel, extra="forbid"):
    seconds: Durations = Durations()
    # None gives the caller every right.
    rights: list[Right] | None = None
    quota: list[Quota] = []
    sizes: dict[str, Size] = {}
    versions: Versions = Versions()
    # By client id, when each of its secrets ends. None keeps the caller from reading that.
    service_principals: dict[str, list[datetime]] | None = Field(None, alias="servicePrincipals")

    @property
    def limits_kubernetes(self) -> bool:
        """Like all rights, those inside a cluster are ample until the file speaks of them."""
        return any(right.data_actions is not None for right in self.rights or [])


class WorldFile(BaseModel, extra="forbid"):
    version: Literal[1]
    arm: list[Json]
    kubernetes: dict[str, list[Json] | None] | None = None
    simulation: Simulation = Simulation()


class _Shape(BaseModel):
    """The parts of a body that the simulator computes with. Everything else is kept as it comes."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True)


class _Pool(_Shape):
    name: str
    count: Annotated[int, Field(ge=0, le=5000)] | None = None
    vm_size: str | None = None


class _Subnet(_Shape):
    id: str | None = None
    name: str | None = None
    properties: Json


class _Properties(_Shape):
    agent_pool_profiles: list[_Pool] | None = None
    api_server_access_profile: Json | None = None
    power_state: Json | None = None
    subnets: list[Json] | None = None


class _Resource(_Shape):
    id: Annotated[str, Field(pattern=r"(?i)^/(subscriptions|providers)/[^/\s]+(/[^/]+/[^/]+)*(/[^/]+)?$")]
    identity: Json | None = None
    properties: _Properties | None = None


class _Vnet(_Shape):
    subnets: list[_Subnet] | None = None


class _Metadata(_Shape):
    name: str
    namespace: str | None = None
    labels: dict[str, str] | None = None
    annotations: Json | None = None


class _Manifest(_Shape):
    api_version: str
    kind: str
    metadata: _Metadata
    spec: Json | None = None
    status: Json | None = None


def read_world(path: Path) -> WorldFile:
    document = read_document(path)
    try:
        return parse_world(document)
    except ValueError as error:
        raise BadFile(f"{path}: {error}.") from None


def parse_world(document: Any) -> WorldFile:
    if not isinstance(document, dict):
        raise ValueError("a world is an object with `version`, `arm` and `kubernetes`")
    # Through JSON, so that what YAML aliases share becomes separate objects.
    world = _shaped(WorldFile, json.loads(json.dumps(document)), "")
    seen: dict[str, Json] = {}
    for index, body in enumerate(world.arm):
        _shaped(_Resource, body, f"arm[{index}]")
        if type_of(body["id"]) == VNETS:
            _shaped(_Vnet, body.get("properties") or {}, f"arm[{index}].properties")
        if seen.setdefault(body["id"].lower(), body) | {"id": ""} != body | {"id": ""}:
            raise ValueError(f"arm[{index}]: {body['id']} appears twice, with different bodies")
    for resource in seen:
        if type_of(resource) == SUBNETS and resource.rsplit("/", 2)[0] not in seen:
            raise ValueError(f"the subnet {seen[resource]['id']} has no VNet in `arm`")
    clusters = world.kubernetes or {}
    for cluster, manifests in clusters.items():
        if cluster.lower() not in seen or type_of(cluster) != CLUSTERS:
            raise ValueError(f"`kubernetes` names {cluster[:300]}, which is no cluster in `arm`")
        clusters[cluster] = unpacked = [item for manifest in manifests or [] for item in _unpacked(manifest)]
        for index, manifest in enumerate(unpacked):
            _shaped(_Manifest, manifest, f"kubernetes[{cluster.rsplit('/', 1)[1]}][{index}]")
    return world


def _unpacked(manifest: Json) -> list[Any]:
    """`kubectl get -o yaml` wraps several objects in a List."""
    items = manifest.get("items")
    return items if manifest.get("kind") == "List" and isinstance(items, list) else [manifest]


def _shaped[M: BaseModel](shape: type[M], value: Any, where: str) -> M:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        problem = error.errors()[0]
        path = where + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        causes = {"string_pattern_mismatch": "not an ARM resource id", "extra_forbidden": "unknown field"}
        cause = causes.get(problem["type"]) or re.sub(r"^Value error, | or instance of \w+", "", problem["msg"])
        raise ValueError(f"{path.lstrip('.')[:400]}: {cause}") from None
