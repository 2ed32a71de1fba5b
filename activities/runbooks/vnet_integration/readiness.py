"""Whether what an owner prepares for the conversion is in force."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from activities.kit.inputs import PlanInputs
from activities.kit.steps.grants import assignment_id
from activities.runbooks.vnet_integration.identity_choice import IdentityChoice
from shared.arm.cluster import Cluster
from shared.arm.network import Subnet
from shared.models.resource_id import CLUSTERS, last_segment
from shared.text import some_of


class Lack(NamedTuple):
    # The resource that a first part would list for it.
    id: str
    told: str
    # Enough to make it without that file.
    exactly: str


@dataclass(frozen=True)
class Readiness:
    missing: list[Lack]
    # None once no grant is new.
    settling_until: datetime | None

    @property
    def in_words(self) -> str:
        return some_of([lack.told for lack in self.missing], between="; ")


def readiness(
    inputs: PlanInputs, cluster: Cluster, subnet_id: str, subnet: Subnet | None, identity: IdentityChoice
) -> Readiness:
    missing, fault = [], None
    if subnet is None:
        fault = "does not exist"
    elif not subnet.delegated_to(CLUSTERS):
        fault = "is not delegated to AKS"
    elif not subnet.succeeded:
        fault = f"is {subnet.provisioning_state}"
    if fault:
        exactly = f"subnet {subnet_id}, with the plan's subnet_cidr and delegated to {CLUSTERS}"
        missing.append(Lack(subnet_id, f"subnet {last_segment(subnet_id)} {fault}", exactly))
    if not identity.exists:
        missing.append(Lack(identity.id, f"identity {identity.name} does not exist", f"identity {identity.id}"))
    for grant in identity.missing_grants if identity.exists else []:
        condition = f", with the condition {grant.condition}" if grant.condition else ""
        exactly = f"role {grant.role} on {grant.scope} for {identity.id}{condition}"
        name = identity.marked_name(cluster, grant)
        missing.append(Lack(assignment_id(grant.scope, name), f"{identity.name} lacks {grant}", exactly))
    settling = timedelta(minutes=inputs.settings.grant_settle_minutes)
    # A grant is in force with the first of the assignments that give it.
    times = [
        min(held.created_on + settling if held.created_on else inputs.now for held in giving)
        for grant in identity.needed_grants
        if (giving := [held for held in identity.held if grant.met_by([held])])
    ]
    return Readiness(missing, max((time for time in times if time > inputs.now), default=None))
