"""`serve`."""

import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from aks_cutover.cli import options
from aks_cutover.cli.terminal import say

DEFAULT_PORT = 7071
_FASTEST = 100_000


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where runs are kept. Default: CUTOVER_STATE_DIR, or with --world nowhere."),
    ] = None,
    world: options.World = None,
    speed: Annotated[float, typer.Option(help="With --world: simulated seconds a second.")] = 1,
    faults: options.Faults = None,
) -> None:
    """Serve the app on 127.0.0.1, against Azure as your `az login` or against a simulated world."""
    from aks_cutover.host import serving
    from aks_cutover.simulator.faults import Faults
    from aks_cutover.simulator.world_file import read_world

    if not 0 < speed <= _FASTEST:
        raise typer.BadParameter(f"must be above 0 and at most {_FASTEST}.", param_hint="--speed")
    if world is None and (speed != 1 or faults):
        raise typer.BadParameter("--speed and --fault need --world: Azure keeps its own time.")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    serving.serve(
        port=port,
        state=state,
        world=read_world(options.world_path(world)) if world else None,
        faults=Faults.named([str(fault) for fault in faults or []]),
        speed=speed,
        stopping=stopping,
        say=say,
    )
