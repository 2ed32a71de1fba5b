"""Migrates a cluster to API Server VNet Integration."""

from activities.kit.check import checks_in
from activities.kit.checks.grants import too_many_grants
from activities.kit.checks.sets import ALWAYS, REIMAGE, RESTART
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.steps.restart import Settle, Start, Stop
from activities.runbooks.vnet_integration.appbox.checks import appbox_not_ready
from activities.runbooks.vnet_integration.appbox.steps import AwaitController, NudgeVpc, OptIn, VerifyAppBox
from activities.runbooks.vnet_integration.checks import cluster, identity, network, network_policies, path_to_nodes
from activities.runbooks.vnet_integration.cluster_patch import Convert, SwitchIdentity
from activities.runbooks.vnet_integration.parameters import VnetParameters
from activities.runbooks.vnet_integration.plan_details import details_of, verification
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot
from activities.runbooks.vnet_integration.terraform import AwaitApply

_OWN_CHECKS = [appbox_not_ready, *checks_in(cluster, network, network_policies, path_to_nodes, identity)]


def phases(snapshot: VnetSnapshot) -> Phases | None:
    if not snapshot.can_be_planned:
        return None
    restart = [Stop(), Settle(minutes=snapshot.parameters.settle_minutes), Start()]
    verify = [verification(snapshot)]
    match snapshot.converter:
        case "none":
            switch = [SwitchIdentity.of(snapshot.cluster, snapshot.identity)] if snapshot.identity.switches else []
            convert = Convert(subnet_id=snapshot.subnet.id, egress=snapshot.egress_to_admit)
            return Phases(prepare=snapshot.preparation, change=[*switch, convert, *restart], verify=verify)
        case "terraform" | "bicep" | "external":
            return Phases(change=[AwaitApply(owner=snapshot.owner), *restart], verify=verify)
        case "appbox":
            address = snapshot.appbox.address
            return Phases(
                prepare=[] if snapshot.appbox.subnet_ready else [NudgeVpc(address=address)],
                change=[OptIn(address=address), AwaitController(address=address), *restart],
                verify=[*verify, VerifyAppBox(address=address)],
            )
    return Phases(change=restart, verify=verify)


RUNBOOK = Runbook(
    name="vnet-integration",
    version=1,
    summary="Convert a cluster to API Server VNet Integration, restart it, and verify it.",
    parameters=VnetParameters,
    snapshot=VnetSnapshot,
    checks=[*ALWAYS, *_OWN_CHECKS, too_many_grants, *REIMAGE, *RESTART],
    phases=phases,
    details=details_of,
    opens_on_tag=lambda cluster: not cluster.access.enable_vnet_integration,
)
