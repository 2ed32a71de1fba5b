"""The files that a plan hands to the cluster's owner."""

from activities.kit.hand_off.properties import as_json, to_set
from activities.runbooks.vnet_integration.hand_off import bicep, hcl
from activities.runbooks.vnet_integration.hand_off.parts import Parts
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot
from activities.runbooks.vnet_integration.terraform import FIRST_PART


def attachments_of(snapshot: VnetSnapshot) -> dict[str, str]:
    parts = Parts(snapshot)
    if snapshot.owner == "terraform":
        files = {
            "prepare.tf": hcl.first_part(parts),
            "convert.tf": hcl.second_part(parts),
            "vnet-integration.tf": hcl.both_parts(parts),
        }
    else:
        files = bicep.first_part(parts) if snapshot.owner == "bicep" else {}
        files |= to_set(
            "convert", snapshot.owner, {"cluster": parts.second}, parts.second_remarks("identity.principalId")
        )
    remarks = [
        *parts.first_remarks,
        *parts.grant_remarks,
        "Set these with any tool. A role assignment's principalId is that of the identity in principalOf.",
        "If whatever keeps the VNet lists its subnets, add the API server's to that list, or it is deleted.",
    ]
    # Under every owner, since the team that keeps the network may use another tool.
    return files | {FIRST_PART: as_json(parts.first, remarks)}
