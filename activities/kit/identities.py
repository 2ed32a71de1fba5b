"""A cluster's identities, and the grants that they hold."""

from activities.kit.inputs import PlanInputs
from activities.kit.steps.grants import Grant
from shared.arm.cluster import Cluster
from shared.arm.views import RoleAssignment
from shared.models.failure import CutoverError
from shared.models.resource_id import IDENTITIES


def default_identity_id(cluster: Cluster) -> str:
    return f"{cluster.ref.group_id}/providers/{IDENTITIES}/{cluster.name}-cp-mi"


def held_by(inputs: PlanInputs, principal: str, cluster: Cluster, related: list[Grant]) -> list[RoleAssignment]:
    """A grant can be in any subscription: a hub's DNS zone, say."""
    if not principal:
        return []
    arm, home = inputs.arm_cache, cluster.ref.subscription
    involved = {home, *(grant.subscription(home).lower() for grant in related)}
    others = [found for found in arm.subscriptions() if found.lower() not in involved]
    found: dict[str, RoleAssignment] = {}
    for subscription in sorted(involved.union(arm.subscriptions_granting(principal, others))):
        try:
            found |= {held.id.lower(): held for held in arm.role_assignments(subscription, principal)}
        except CutoverError as error:
            # One subscription in trouble would otherwise leave a whole survey unknown.
            if subscription in involved or (error.failure.kind == "retry" and not inputs.survey):
                raise
    return list(found.values())


def tags_of_new_identity(cluster: Cluster) -> dict[str, str]:
    """The cluster's, since a policy that asks for a tag asks it of everything. Of Azure's 50, one is the run's."""
    inherited = {name: value or "" for name, value in cluster.tags.items() if not name.lower().startswith("cutover-")}
    return dict(list(inherited.items())[:49])
