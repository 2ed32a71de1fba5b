"""The real app against a simulated world, on a clock that jumps from one timer to the next."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aks_cutover.host.clocks import JumpingClock
from aks_cutover.host.host import Host
from aks_cutover.host.outages import InterruptibleStore, Outages
from aks_cutover.host.player import Player
from aks_cutover.host.routes import Answer, dispatch
from aks_cutover.host.scenario import NOTHING_HAPPENS, Scenario
from aks_cutover.host.simulated import simulated_services
from aks_cutover.simulator.control_plane.on_demand import RealClusters
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.tokens import SimulatedCredential
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import WorldFile
from shared import services
from shared.models.documents import dig
from shared.models.failure import BadInput, CutoverError
from shared.models.run import Run
from shared.settings import Settings
from shared.store.interface import Store
from triggers.auth.callers import USER_HEADER

REQUESTER = "stand-in requester"
APPROVER = "stand-in approver"


class Rehearsal(ExitStack):
    def __init__(
        self,
        world: WorldFile,
        faults: Faults | None = None,
        settings: Settings | None = None,
        *,
        start: datetime | None = None,
        store: Store | None = None,
    ) -> None:
        self.clock = JumpingClock(start)
        self.world = World(world, self.clock.now)
        super().__init__()
        self.simulator = self.enter_context(Simulator(self.world, faults))
        self.cloud = self.simulator.cloud
        folder = Path(self.enter_context(TemporaryDirectory(prefix="aks-cutover-")))
        self.real_clusters = self.enter_context(RealClusters(self.cloud, folder))
        local = (settings or Settings()).model_copy(update={"auth": "local"})
        self.outages = Outages(self.clock)
        # The SDKs count a token's life in real time, so one that they kept would outlast any simulated outage.
        credential = SimulatedCredential(0, partial(self.outages.is_down, "token"))
        self.cloud.is_kubernetes_down = partial(self.outages.is_down, "kubernetes")
        store = store or InterruptibleStore(self.outages)
        self.services = simulated_services(self.simulator, local, self.clock, store, credential)
        services.install(self.services)
        self.callback(services.install, None)
        self.callback(self.services.notifier.finish)
        self.host = self.enter_context(Host(self.clock, outages=self.outages))
        self.host.before_jump = self._catch_up
        # Those of a scenario that have taken place.
        self.events: list[dict[str, Any]] = []

    def _catch_up(self) -> None:
        self.real_clusters.await_quiet()
        self.services.notifier.catch_up()

    def call(self, method: str, path: str, body: Any = None, user: str = REQUESTER) -> Answer:
        content = b"" if body is None else json.dumps(body).encode()
        return dispatch(self.host, method, f"http://127.0.0.1/api/{path}", {USER_HEADER: user}, content)

    def start(self, request: Mapping[str, Any], collection: str = "runs") -> str:
        # Where AKS drains the nodes, the app evicts nothing.
        self.real_clusters.are_optional = dig(request, "parameters", "strategy") == "rolling"
        answer = self.call("POST", collection, request)
        document = answer.json()
        if answer.status >= 500:
            raise CutoverError.of("NotStarted", document["detail"])
        if answer.status != 202:
            raise BadInput(document["detail"])
        return str(document["id"])

    def read_run(self, run_id: str) -> Run:
        return self.services.run_store.run(run_id)

    def approve(self, run: Run) -> Answer:
        decision = {"decision": "approve", "plan_hash": run.plan.hash if run.plan else ""}
        return self.call("POST", f"runs/{run.id}/approval", decision, APPROVER)

    def play(
        self,
        run_id: str,
        watch: Callable[[Run], None] = lambda run: None,
        *,
        apply: bool = False,
        scenario: Scenario = NOTHING_HAPPENS,
    ) -> Run:
        """Until the run ends or waits for a person, approving when asked and, with `apply`, playing the owner."""
        return Player(self, run_id, scenario, watch, apply=apply).play()

    def document(self, run: Run) -> dict[str, Any]:
        return {"simulated": True, "run": run.public(), "events": self.events} | self.aftermath()

    def aftermath(self) -> dict[str, Any]:
        self.cloud.catch_up()
        for real in self.real_clusters.running.values():
            real.write_back()
        calls = [
            {"at": call.at.total_seconds(), "method": call.method, "path": call.path, "status": call.status}
            | ({"lost": True} if call.lost else {})
            for call in self.cloud.calls
            if call.is_arm
        ]
        return {"world": self.world.document(), "calls": calls}
