"""What goes into the plan beside the steps: what is pinned, what is claimed, and what the approver should know."""

from collections.abc import Iterator

from activities.kit.runbook import PlanDetails
from activities.runbooks.vnet_integration.egress import normalised
from activities.runbooks.vnet_integration.hand_off.attachments import attachments_of
from activities.runbooks.vnet_integration.readiness import readiness
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot
from activities.runbooks.vnet_integration.subnet_choice import mark_of
from activities.runbooks.vnet_integration.verification import Verify
from shared.models.owner import APPLIED_OWNERS
from shared.models.plan import Claim

_OWNERS = {
    "none": "No owner is said to revert this. If Terraform does own the cluster, its next apply would replace it.",
    "terraform": "Unchanged HCL would make Terraform replace the converted cluster and revert its identity, so the "
    "run writes none of it. Apply prepare.tf days ahead, and convert.tf when the run asks.",
    "bicep": "An unchanged template would ask for the old identity and no VNet integration, so the run writes none of "
    "it. Deploy prepare.bicep days ahead, and the values of convert.bicep when the run asks.",
    "external": "Its owner would ask for the old identity and no VNet integration, so the run writes none of it. Have "
    "it make what prepare.json lists days ahead, and set what convert.json lists when the run asks.",
    "appbox": "The controller and Crossplane would revert any direct change, so the run never updates the cluster. "
    "Once the controller has written its marker there is no way back.",
}


def verification(snapshot: VnetSnapshot) -> Verify:
    access = snapshot.cluster.access
    ours = snapshot.converter == "none"
    return Verify(
        subnet_id=snapshot.subnet.id if ours else None,
        identity_id=snapshot.identity.id if ours else None,
        private=access.enable_private_cluster,
        authorized_ranges=normalised(
            access.authorized_ip_ranges + (snapshot.egress_to_admit if snapshot.converter else [])
        ),
    )


def details_of(snapshot: VnetSnapshot) -> PlanDetails:
    resolved = {}
    claims = []
    if snapshot.converts and snapshot.owner != "appbox":
        subnet = snapshot.subnet
        resolved = {
            "subnet_id": subnet.id,
            "subnet_cidr": str(subnet.range),
            "identity_id": snapshot.identity.id,
        }
        # Runs share a subnet only if each has asked for it.
        is_shared = subnet.prepared and subnet.holds_several and snapshot.parameters.subnet_id
        # Its mark holds it already, even against a run that has claimed it.
        if not (is_shared or subnet.mark == mark_of(snapshot.cluster)):
            claims = [Claim(pool=snapshot.vnet.id, name=name) for name in (subnet.id, str(subnet.range))]
    return PlanDetails(
        resolved=resolved,
        notes=list(_notes(snapshot)),
        attachments=attachments_of(snapshot) if _hands_off(snapshot) else {},
        claims=claims,
    )


def _hands_off(snapshot: VnetSnapshot) -> bool:
    return snapshot.converts and snapshot.owner in APPLIED_OWNERS


def _notes(snapshot: VnetSnapshot) -> Iterator[str]:
    yield "A stop gives up the nodes' capacity, and no read can tell whether the region will have it at the start."
    if not snapshot.converter:
        return
    yield _OWNERS[snapshot.owner]
    if _hands_off(snapshot):
        subnet = snapshot.subnet
        found = readiness(snapshot.inputs, snapshot.cluster, subnet.id, subnet.existing, snapshot.identity)
        state = f"was not applied: {found.in_words}" if found.missing else "was applied"
        yield f"When this was planned, the first part {state}. An abort leaves that part in place."
    yield "The API server's address changes and its host name stays. Firewall rules that name it cannot be read."
    yield "The conversion's duration is an estimate from the number of nodes and their surge."
    if snapshot.converter == "none":
        yield (
            "The update uses the stable API, unless the cluster has a node disruption policy. Whether that resets "
            "other preview-only settings is not known."
        )
    if snapshot.converts and snapshot.identity.switches:
        yield (
            "Group memberships, Key Vault access policies and grants in subscriptions that the caller cannot read "
            "do not pass to the new identity, and a Fleet Manager member has to be created again."
        )
