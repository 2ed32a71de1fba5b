"""The folder in which `serve` keeps its runs and, with --world, the simulated world and its clock."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from aks_cutover.host.clocks import FastClock
from aks_cutover.simulator.world import Memory, World
from aks_cutover.simulator.world_file import WorldFile, parse_world
from shared.files import BadFile, read_document
from shared.models.failure import BadInput

HEARTBEAT_SECONDS = 0.1


class _Saved(BaseModel):
    format: Literal[1]
    world: dict[str, Any]
    memory: Memory
    port: int


@dataclass(frozen=True)
class Resumed:
    world: WorldFile
    memory: Memory
    # Stored operation URLs name it.
    port: int
    now: datetime


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._world = path / "simulator.json"
        self._clock = path / "clock"

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = (self.path / "serve.lock").open("w")
        except OSError as error:
            raise BadInput(f"{self.path} cannot hold the state: {error.strerror}.") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(f"Another `serve` is using {self.path}.") from None
            yield

    def resume(self) -> Resumed | None:
        if not self._world.exists():
            return None
        document = read_document(self._world)
        try:
            saved = _Saved.model_validate(document)
            now = max(datetime.fromisoformat(self._clock.read_text()), datetime.now(UTC))
            return Resumed(parse_world(saved.world), saved.memory, saved.port, now)
        except (OSError, ValueError) as error:
            raise BadFile(f"{self.path} holds a simulated world that cannot be read: {error}") from None

    def save_world(self, world: World, port: int) -> None:
        memory = world.memory.model_dump(mode="json")
        _replace(self._world, json.dumps({"format": 1, "world": world.document(), "memory": memory, "port": port}))

    def save_clock(self, clock: FastClock) -> None:
        """A little ahead, so that time does not run backwards after a crash."""
        _replace(self._clock, (clock.now() + timedelta(seconds=2 * HEARTBEAT_SECONDS * clock.speed)).isoformat())


def _replace(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(path)
