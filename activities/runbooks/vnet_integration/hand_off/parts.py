"""What an owner is handed, whatever its language: what to make days ahead, and what to set in the window."""

from dataclasses import dataclass
from functools import cached_property

from activities.kit.identities import default_identity_id, tags_of_new_identity
from activities.kit.steps.grants import Grant, assignment_id
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot
from activities.runbooks.vnet_integration.subnet_choice import mark_of
from shared.arm.client import Json
from shared.arm.views import Identity
from shared.models.failure import CutoverError
from shared.models.resource_id import CLUSTERS, same

DELEGATION = "aks-api-server"
_MARK_TAG = "cutover-prepared"


@dataclass(frozen=True)
class Parts:
    """The first part marks what it makes, and goes on listing that once it is there.

    Otherwise a later plan's file, saved over an earlier one, would have Terraform destroy it all.
    """

    snapshot: VnetSnapshot

    @property
    def mark(self) -> str:
        return mark_of(self.snapshot.cluster)

    @property
    def makes_subnet(self) -> bool:
        subnet = self.snapshot.subnet
        return subnet.existing is None or subnet.mark == self.mark

    @property
    def delegates_subnet(self) -> bool:
        """It is there, and so in somebody's desired state already."""
        return not (self.makes_subnet or self.snapshot.subnet.prepared)

    @property
    def makes_identity(self) -> bool:
        identity = self.snapshot.identity
        if not identity.exists:
            return True
        try:
            found = self.snapshot.arm.find(Identity, identity.id)
        except CutoverError as error:
            # One that the cluster already uses may be kept where the app cannot read.
            is_passing = error.failure.kind == "retry" and error.failure.status != 403
            if is_passing or same(identity.id, default_identity_id(self.snapshot.cluster)):
                raise
            return False
        return found is not None and found.tag(_MARK_TAG) == self.mark

    @property
    def identity_tags(self) -> dict[str, str]:
        return tags_of_new_identity(self.snapshot.cluster) | {_MARK_TAG: self.mark}

    @cached_property
    def grants(self) -> dict[str, Grant]:
        """By the name of the assignment, which is its mark."""
        return self.snapshot.identity.owners_grants(self.snapshot.cluster)

    @property
    def grant_remarks(self) -> list[str]:
        """One name for both clusters would not help: Terraform would then ask for an import, or own it twice."""
        shared = [
            "Another cluster with this identity may have the same grant in its first part, and Azure takes only one.",
            "If it answers RoleAssignmentExists, leave that grant out here. The run accepts either.",
        ]
        return shared if self.grants and not self.makes_identity else []

    def role_id(self, grant: Grant) -> str:
        subscription = grant.subscription(self.snapshot.cluster.ref.subscription)
        return f"/subscriptions/{subscription}/providers/Microsoft.Authorization/roleDefinitions/{grant.role}"

    @property
    def subnet(self) -> Json:
        delegation = {"name": self.mark if self.makes_subnet else DELEGATION, "properties": {"serviceName": CLUSTERS}}
        return {"addressPrefix": str(self.snapshot.subnet.range), "delegations": [delegation]}

    @property
    def identity(self) -> Json:
        return {"location": self.snapshot.cluster.location, "tags": self.identity_tags}

    def assignment(self, grant: Grant) -> Json:
        condition = {"condition": grant.condition, "conditionVersion": "2.0"} if grant.condition else {}
        return {"roleDefinitionId": self.role_id(grant), "principalType": "ServicePrincipal"} | condition

    @property
    def first(self) -> list[Json]:
        """As Azure Resource Manager takes them."""
        subnet_id, identity_id = self.snapshot.subnet.id, self.snapshot.identity.id
        subnet = [{"id": subnet_id, "properties": self.subnet}] if self.makes_subnet or self.delegates_subnet else []
        identity = [{"id": identity_id} | self.identity] if self.makes_identity else []
        grants = [
            {"id": assignment_id(grant.scope, name), "principalOf": identity_id, "properties": self.assignment(grant)}
            for name, grant in self.grants.items()
        ]
        return [*subnet, *identity, *grants]

    @property
    def authorized_ranges(self) -> list[str]:
        ranges = self.snapshot.cluster.access.authorized_ip_ranges
        return ranges + self.snapshot.egress_to_admit if ranges else []

    @property
    def second(self) -> Json:
        cluster = self.snapshot.cluster
        present = cluster.body.get("properties", {}).get("apiServerAccessProfile") or {}
        access = {name: value for name, value in present.items() if value is not None}
        access |= {"enableVnetIntegration": True, "subnetId": self.snapshot.subnet.id}
        access |= {"authorizedIPRanges": self.authorized_ranges} if self.authorized_ranges else {}
        identity = {"type": "UserAssigned", "userAssignedIdentities": {self.snapshot.identity.id: {}}}
        return {"id": cluster.id, "identity": identity, "properties": {"apiServerAccessProfile": access}}

    @property
    def first_remarks(self) -> list[str]:
        name = self.snapshot.cluster.name
        return [
            f"The first part for {name}. Apply it days ahead, so that the grants settle. It disturbs nothing.",
            *([] if self.first else ["All that the conversion needs is there already."]),
        ]

    def second_remarks(self, reference: str) -> list[str]:
        """`reference` is how the owner's language names the principal of a system-assigned identity."""
        cluster = self.snapshot.cluster
        remarks = [f"The second part for {cluster.name}. Apply it only when the run asks: it reimages every node."]
        if cluster.identity.assigned_id is None:
            remarks += [
                f"From this apply on, the cluster's {reference} is empty.",
                f'Wherever you use it, write "{cluster.identity.principal}" instead, which changes nothing in Azure.',
                "Do not point a role assignment at the new identity: the first part has made those. Keep the old ones",
                "for a day, while AKS hands over. Anything else, such as an access policy, needs a copy.",
                *(f"  The old identity has {grant}." for grant in self.snapshot.identity.former_grants),
            ]
        return remarks
