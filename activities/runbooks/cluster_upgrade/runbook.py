"""Takes the control plane and every pool to a Kubernetes version, in stages that can each wait for a window."""

from activities.kit.blue_green.checks import pinned, pool, size
from activities.kit.check import checks_in
from activities.kit.checks import operating_system
from activities.kit.checks.drain import pod_under_two_pdbs
from activities.kit.checks.reimage import node_disruption_policy
from activities.kit.checks.sets import ALWAYS, REIMAGE
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.steps.soak import TryGates
from activities.kit.steps.stages import in_stages
from activities.runbooks.cluster_upgrade.checks import apis, settings, versions
from activities.runbooks.cluster_upgrade.parameters import UpgradeParameters
from activities.runbooks.cluster_upgrade.plan_details import details_of
from activities.runbooks.cluster_upgrade.removed_apis import saved_objects
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from activities.runbooks.cluster_upgrade.stages import stages_of
from activities.runbooks.cluster_upgrade.standing import what_stands
from activities.runbooks.cluster_upgrade.steps.watch import VerifyUpgrade


def phases(snapshot: UpgradeSnapshot) -> Phases | None:
    if snapshot.pool_version is None or not snapshot.units:
        return None
    gates = snapshot.parameters.gates
    change = [TryGates(gates=gates), *in_stages(stages_of(snapshot), gates)]
    return Phases(change=change, verify=[VerifyUpgrade(version=snapshot.target)])


RUNBOOK = Runbook(
    name="cluster-upgrade",
    version=1,
    summary="Upgrade the control plane and every pool, blue/green or in place, with gates between the pools.",
    parameters=UpgradeParameters,
    snapshot=UpgradeSnapshot,
    checks=[
        *ALWAYS,
        *checks_in(versions, apis, settings, operating_system, pool, size, pinned),
        # That policy holds up no upgrade.
        *(check for check in REIMAGE if check is not node_disruption_policy),
        pod_under_two_pdbs,
    ],
    phases=phases,
    details=details_of,
    what_stands=what_stands,
    saved_objects=saved_objects,
)
