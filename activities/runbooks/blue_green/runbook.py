"""Replaces a node pool with a newer clone, and goes back by itself if the workloads suffer."""

from collections.abc import Iterator

from activities.kit.blue_green.checks import pinned, pool, size
from activities.kit.blue_green.steps.autoscaler import ReleaseAutoscaler
from activities.kit.blue_green.steps.blue import DeleteBlue, SecondApproval
from activities.kit.blue_green.steps.soak import SoakPool
from activities.kit.check import checks_in
from activities.kit.checks import operating_system
from activities.kit.checks.drain import pod_under_two_pdbs
from activities.kit.checks.sets import ALWAYS, DRAIN
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.step import Step
from activities.kit.steps.control_plane import UpgradeControlPlane
from activities.kit.steps.soak import TryGates
from activities.runbooks.blue_green import checks
from activities.runbooks.blue_green.new_version import upgrade_for
from activities.runbooks.blue_green.parameters import BlueGreenParameters
from activities.runbooks.blue_green.plan_details import details_of
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot


def _replacement(snapshot: BlueGreenSnapshot) -> Iterator[Step]:
    given, only = snapshot.parameters, snapshot.only
    yield TryGates(gates=given.gates)
    if snapshot.upgrades_control_plane_alone:
        yield UpgradeControlPlane(version=snapshot.version)
    yield from only.filling(given.gates)
    minutes = given.pool_soak_minutes
    yield SoakPool(green=only.green.name, minutes=minutes, gates=given.gates, max_restarts=given.max_restarts)
    if given.second_approval:
        yield SecondApproval()
    yield only.sweep()
    if bounds := only.blue.autoscaling:
        yield ReleaseAutoscaler(bounds=bounds, **only.names)
    yield DeleteBlue(**only.names)


def phases(snapshot: BlueGreenSnapshot) -> Phases:
    """The gates verify after each batch, while there is still a way back."""
    return Phases(change=list(_replacement(snapshot)))


RUNBOOK = Runbook(
    name="blue-green",
    version=1,
    summary="Replace a node pool with a newer clone, in gated batches, with a rollback until the old one is deleted.",
    parameters=BlueGreenParameters,
    snapshot=BlueGreenSnapshot,
    checks=[*ALWAYS, *checks_in(checks, pool, size, operating_system), *DRAIN, pod_under_two_pdbs, *checks_in(pinned)],
    phases=phases,
    details=details_of,
    opens_on_version=upgrade_for,
)
