"""What goes into the plan beside the steps: the claim on the gateway, and what the approver should know."""

from collections.abc import Iterator

from activities.kit.hand_off import hcl
from activities.kit.hand_off.properties import to_set
from activities.kit.runbook import PlanDetails
from activities.runbooks.enable_agic.backup import keyless_certificates
from activities.runbooks.enable_agic.snapshot import AgicSnapshot
from shared.arm.agic_addon import set_addon
from shared.arm.client import Json
from shared.models.plan import Claim

_OWNERS = {
    "none": "No owner is said to revert this. Whatever deploys the gateway must leave its routing and tags alone.",
    "terraform": "Unchanged HCL would make Terraform disable the add-on, and put back the routing and tags of a "
    "gateway in its state. Add the attached block to the cluster, and ignore_changes for what AGIC writes.",
    "bicep": "An unchanged template would disable the add-on, and put back the routing and tags of a gateway that it "
    "deploys. Add the attached values to the cluster, and make the gateway an `existing` resource.",
    "external": "Its owner would disable the add-on, and put back the routing and tags of a gateway that it keeps. "
    "Give it the attached properties, and have it leave the gateway to AGIC.",
    "appbox": "Crossplane would disable the add-on again, and leave the gateway as AGIC had made it.",
}


def details_of(snapshot: AgicSnapshot) -> PlanDetails:
    return PlanDetails(
        notes=list(_notes(snapshot)),
        attachments=_attachments(snapshot) if snapshot.enables else {},
        claims=[Claim(pool=snapshot.gateway.id, name=snapshot.gateway.id)],
    )


def _attachments(snapshot: AgicSnapshot) -> dict[str, str]:
    if snapshot.owner == "terraform":
        addon = hcl.block("ingress_application_gateway", hcl.literals(gateway_id=snapshot.gateway.id))
        return {"enable-agic.tf": hcl.document(addon)}
    cluster: Json = {"id": snapshot.cluster.id, "properties": {}}
    set_addon(cluster, snapshot.gateway.id)
    return to_set("enable-agic", snapshot.owner, {"cluster": cluster}, ["Add this to the add-ons that it has."])


def _notes(snapshot: AgicSnapshot) -> Iterator[str]:
    yield _OWNERS[snapshot.owner]
    if not snapshot.enables:
        yield "The add-on is enabled already. An abort leaves it so, and does not restore the gateway."
        return
    uploaded = ", ".join(keyless_certificates(snapshot.gateway)) or "none now"
    yield (
        f"A backup cannot hold the keys of uploaded certificates ({uploaded}), nor the membership of network "
        "interfaces and scale sets in a pool, which is kept on them. An abort restores the routing from the backup, "
        "and so drops any change made to it since. It never deletes the gateway."
    )
