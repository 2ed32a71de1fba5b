"""What the read-only commands read from: Azure as the user's `az login`, or a world file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from activities.kit.inputs import PlanInputs
from aks_cutover.cli.options import world_path
from shared.arm.cache import ArmCache
from shared.clock import WallClock
from shared.models.window import Window
from shared.services import Services, azure_credential
from shared.settings import Settings
from shared.store.sqlite import SqliteStore


@contextmanager
def inputs_for(
    world: Path | None,
    *,
    survey: bool = False,
    bulk: bool = False,
    window: Window | None = None,
    as_written: bool = False,
) -> Iterator[PlanInputs]:
    """`as_written` keeps to a world's own manifests, where a plan would start a control plane for its dry runs."""
    with services_for(world, dry_runs=not (survey or as_written), with_site=not as_written) as app:
        arm_cache = ArmCache(app.arm, bulk=survey or bulk)
        yield PlanInputs(
            arm_cache, app.kube, app.settings, app.clock.now(), survey=survey, window=window, site=app.site
        )


@contextmanager
def services_for(world: Path | None, *, dry_runs: bool = False, with_site: bool = True) -> Iterator[Services]:
    settings = Settings.from_environment(os.environ if with_site else {**os.environ, "CUTOVER_SITE": ""})
    with ExitStack() as stack:
        if world is None:
            yield Services(settings, WallClock(), azure_credential(os.environ), SqliteStore())
        else:
            yield _simulated(stack, settings, world, dry_runs=dry_runs)


def _simulated(stack: ExitStack, settings: Settings, world: Path, *, dry_runs: bool) -> Services:
    from aks_cutover.host.clocks import JumpingClock
    from aks_cutover.host.simulated import simulated_services
    from aks_cutover.simulator.control_plane.on_demand import RealClusters
    from aks_cutover.simulator.server import Simulator
    from aks_cutover.simulator.world import World
    from aks_cutover.simulator.world_file import read_world

    clock = JumpingClock()
    simulator = stack.enter_context(Simulator(World(read_world(world_path(world)), clock.now)))
    if dry_runs:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="aks-cutover-")))
        stack.enter_context(RealClusters(simulator.cloud, folder, for_pools=False))
    return simulated_services(simulator, settings, clock)
