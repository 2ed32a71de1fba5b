"""`serve`: the app on a loopback port, against Azure or a simulated world."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from aks_cutover.host.clocks import FastClock
from aks_cutover.host.host import Host
from aks_cutover.host.simulated import simulated_services
from aks_cutover.host.state_folder import HEARTBEAT_SECONDS, StateFolder
from aks_cutover.host.web import handler_for
from aks_cutover.listener import Listener
from aks_cutover.simulator.control_plane.on_demand import RealClusters
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.tokens import SimulatedCredential
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import WorldFile
from shared import services
from shared.models.failure import BadInput
from shared.services import Services, on_azure, open_store
from shared.settings import Settings
from shared.store.label import label
from triggers.console.pages import CONSOLE


def serve(
    *,
    port: int,
    state: Path | None,
    world: WorldFile | None,
    faults: Faults,
    speed: float,
    stopping: threading.Event,
    say: Callable[[str], None],
) -> None:
    settings = Settings.from_environment({"CUTOVER_AUTH": "local", **os.environ})
    with ExitStack() as stack:
        if state is None:
            state = Path(stack.enter_context(TemporaryDirectory())) if world else settings.state_dir.expanduser()
        settings = settings.model_copy(update={"state_dir": state})
        folder = StateFolder(state)
        stack.enter_context(folder.held())
        try:
            listener = Listener(port)
        except OSError as error:
            raise BadInput(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another.") from None
        stack.callback(listener.close)
        address = f"http://127.0.0.1:{listener.port}"
        settings = settings.model_copy(update={"public_url": settings.public_url or address})
        app = _on_world(stack, folder, settings, world, faults, speed, say) if world else on_azure(settings)
        services.install(app)
        stack.callback(app.notifier.close)
        host = stack.enter_context(Host(app.clock))
        listener.start(handler_for(host, simulated=world is not None))
        against = f"a simulated world at {speed:g} x speed" if world else "Azure, as your `az login`"
        say(f"Serving {address} against {against}. State: {state}")
        say(f"Console: {address}{CONSOLE}")
        host.serve(stopping, speed)


def _on_world(
    stack: ExitStack,
    folder: StateFolder,
    settings: Settings,
    file: WorldFile,
    faults: Faults,
    speed: float,
    say: Callable[[str], None],
) -> Services:
    store = open_store(settings, os.environ, SimulatedCredential())
    label(store, "a simulated world")
    resumed = folder.resume()
    clock = FastClock(speed, resumed.now if resumed else None)
    world = World(resumed.world, clock.now, resumed.memory) if resumed else World(file, clock.now)
    if resumed:
        say(f"Taking up the simulated world as {folder.path} has it, not as the world file has it.")
    try:
        simulator = Simulator(world, faults, port=resumed.port if resumed else 0)
    except OSError:
        # The runs then cannot poll their stored operation URLs, and read live state instead.
        simulator = Simulator(world, faults)
    stack.enter_context(simulator)
    stack.enter_context(RealClusters(simulator.cloud, folder.path / "control-planes"))
    simulator.cloud.changed = lambda: folder.save_world(world, simulator.port)
    folder.save_clock(clock)
    simulator.cloud.changed()
    finished = threading.Event()

    def keep_time() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            folder.save_clock(clock)

    timekeeper = threading.Thread(target=keep_time, daemon=True)
    timekeeper.start()
    stack.callback(timekeeper.join)
    stack.callback(finished.set)
    return simulated_services(simulator, settings, clock, store)
