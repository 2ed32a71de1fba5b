"""Whether what an owner prepares for the conversion is in force."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from activities.kit.inputs import PlanInputs
from activities.runbooks.vnet_integration.identity_choice import IdentityChoice
from shared.arm.network import Subnet
from shared.models.resource_id import CLUSTERS, last_segment


@dataclass(frozen=True)
class Readiness:
    missing: list[str]
    # None once no grant is new.
    settling_until: datetime | None


def readiness(inputs: PlanInputs, subnet_id: str, subnet: Subnet | None, identity: IdentityChoice) -> Readiness:
    missing, name = [], last_segment(subnet_id)
    if subnet is None:
        missing.append(f"subnet {name} does not exist")
    elif not subnet.delegated_to(CLUSTERS):
        missing.append(f"subnet {name} is not delegated to AKS")
    elif not subnet.succeeded:
        missing.append(f"subnet {name} is {subnet.provisioning_state}")
    if identity.exists:
        missing += [f"{identity.name} lacks {grant}" for grant in identity.missing_grants]
    else:
        missing.append(f"identity {identity.name} does not exist")
    settling = timedelta(minutes=inputs.settings.grant_settle_minutes)
    # A grant is in force with the first of the assignments that give it.
    times = [
        min(held.created_on + settling if held.created_on else inputs.now for held in giving)
        for grant in identity.needed_grants
        if (giving := [held for held in identity.held if grant.met_by([held])])
    ]
    return Readiness(missing, max((time for time in times if time > inputs.now), default=None))
