"""Moves a cluster from kubenet or a node subnet to Azure CNI Overlay, and if asked on to Cilium."""

from activities.kit.check import checks_in
from activities.kit.checks.sets import ALWAYS, REIMAGE
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.steps.stages import in_stages
from activities.runbooks.cni_overlay.checks import cluster, network, policies
from activities.runbooks.cni_overlay.parameters import OverlayParameters
from activities.runbooks.cni_overlay.plan_details import details_of
from activities.runbooks.cni_overlay.snapshot import OverlaySnapshot, saved_objects
from activities.runbooks.cni_overlay.verification import VerifyNetwork, what_stands


def phases(snapshot: OverlaySnapshot) -> Phases | None:
    if not (updates := snapshot.updates):
        return None
    # There is no safe point while no policy is enforced.
    stages = [updates] if snapshot.removes_engine else [[update] for update in updates]
    verify = VerifyNetwork(cilium=snapshot.parameters.cilium or snapshot.network.has_cilium)
    return Phases(change=list(in_stages(stages, snapshot.parameters.gates)), verify=[verify])


RUNBOOK = Runbook(
    name="cni-overlay",
    version=1,
    summary="Move from kubenet or a node subnet to Azure CNI Overlay, and if asked on to Cilium.",
    parameters=OverlayParameters,
    snapshot=OverlaySnapshot,
    checks=[*ALWAYS, *checks_in(cluster, network, policies), *REIMAGE],
    phases=phases,
    details=details_of,
    what_stands=what_stands,
    saved_objects=saved_objects,
)
