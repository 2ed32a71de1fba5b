"""What a resource provider adds to the simulator. Reading and listing what is in the world needs none."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.wire import Json, Request, Response
from aks_cutover.simulator.world import Operation, World


@dataclass(frozen=True)
class Context:
    world: World
    faults: Faults
    # The simulator's own URL, for the links in its answers.
    origin: str
    kubeconfig: Callable[[Json], str]
    # Drains a cluster's pool for its upgrade, and returns the error if that fails.
    replace_nodes: Callable[[Json, Json], Json | None]


class Controller(Protocol):
    """Something that changes the world by itself. It gets its turn before each request."""

    def tick(self, now: datetime) -> bool:
        """Returns whether it may have changed anything."""


@dataclass(frozen=True)
class Provider:
    # By method and lower-cased type. For a POST, the action follows the type.
    writes: Mapping[tuple[str, str], Callable[[Context, Request], Response]] = field(default_factory=dict)
    lists: Mapping[str, Callable[[World, Request], list[Json]]] = field(default_factory=dict)
    # By the kind of the operation that has ended.
    endings: Mapping[str, Callable[[Context, Operation], None]] = field(default_factory=dict)
    controllers: Callable[[World, Faults], Iterable[Controller]] = lambda world, faults: ()
