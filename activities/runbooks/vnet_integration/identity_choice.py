"""Chooses the control plane's identity, and works out every grant that it needs."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from activities.kit.identities import default_identity_id, held_by
from activities.kit.inputs import PlanInputs
from activities.kit.steps import grants
from activities.kit.steps.grants import Grant
from activities.runbooks.vnet_integration.subnet_choice import mark_of
from shared.arm.cluster import Cluster
from shared.arm.network import VirtualNetwork
from shared.arm.views import Identity, RoleAssignment
from shared.models.resource_id import last_segment, same, within


@dataclass(frozen=True)
class IdentityChoice:
    id: str
    # None while the identity does not exist.
    principal: str | None
    # False when the cluster uses this identity already.
    switches: bool
    needed_grants: list[Grant]
    held: list[RoleAssignment]
    # What the identity that is being replaced holds.
    former_grants: list[Grant]

    @property
    def name(self) -> str:
        return last_segment(self.id)

    @property
    def exists(self) -> bool:
        return self.principal is not None

    @cached_property
    def missing_grants(self) -> list[Grant]:
        return _ordered({grant.key: grant for grant in self.needed_grants if not grant.met_by(self.held)}.values())

    def marked_name(self, cluster: Cluster, grant: Grant) -> str:
        """What an owner's first part calls the assignment."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{mark_of(cluster)}:{grant.key}:{self.id.lower()}"))

    def owners_grants(self, cluster: Cluster) -> dict[str, Grant]:
        """By name: what a first part has to make, and what it has made, whether or not that is still needed."""
        held = {last_segment(found.id).lower() for found in self.held}
        # The needed ones come last, so that a scope keeps its spelling once Azure has the assignment.
        known = {
            self.marked_name(cluster, grant): grant for grant in [*map(Grant.like, self.held), *self.needed_grants]
        }
        made = [grant for name, grant in known.items() if name in held]
        return {self.marked_name(cluster, grant): grant for grant in _ordered([*made, *self.missing_grants])}


def choose_identity(inputs: PlanInputs, cluster: Cluster, vnet: VirtualNetwork, given: str | None) -> IdentityChoice:
    current = cluster.identity
    chosen = given or current.assigned_id or default_identity_id(cluster)
    switches = not same(chosen, current.assigned_id)
    wanted = list(_always_needed(cluster, vnet))
    former: list[Grant] = []
    principal: str | None = current.principal
    if switches:
        wanted += _needed_by_a_new_identity(cluster, vnet)
        former = [Grant.like(held) for held in held_by(inputs, current.principal, cluster, wanted)]
        identity = inputs.arm_cache.find(Identity, chosen)
        principal = identity.principal_id if identity else None
    # Named here, the subscriptions of the grants that a run has just copied are read directly.
    held = held_by(inputs, principal, cluster, former + wanted) if principal else []
    return IdentityChoice(chosen, principal, switches, former + wanted, held, _ordered(former))


def _always_needed(cluster: Cluster, vnet: VirtualNetwork) -> Iterator[Grant]:
    yield Grant(role=grants.NETWORK_CONTRIBUTOR, scope=vnet.id)
    if cluster.disk_encryption_set_id:
        yield Grant(role=grants.DISK_ENCRYPTION_SET_OPERATOR, scope=cluster.node_group_id)
        # The grant on the node group does not reach a set that is kept elsewhere.
        yield Grant(role=grants.READER, scope=cluster.disk_encryption_set_id)


def _needed_by_a_new_identity(cluster: Cluster, vnet: VirtualNetwork) -> list[Grant]:
    subnets = [subnet for subnet_id in cluster.node_subnet_ids if (subnet := vnet.subnet(subnet_id))]
    network = [reference.id for subnet in subnets for reference in (subnet.route_table, subnet.network_security_group)]
    kms = cluster.security_profile.azure_key_vault_kms
    vault = kms.key_vault_resource_id if kms.enabled else ""
    scopes = [
        *((grants.NETWORK_CONTRIBUTOR, scope) for scope in network),
        *((grants.NETWORK_CONTRIBUTOR, scope) for scope in cluster.network_profile.load_balancer_profile.own_addresses),
        (grants.PRIVATE_DNS_ZONE_CONTRIBUTOR, cluster.access.private_dns_zone),
        (grants.MANAGED_IDENTITY_OPERATOR, cluster.identity_profile.kubelet_identity.resource_id),
        (grants.KEY_VAULT_CRYPTO_USER, vault),
        (grants.KEY_VAULT_CONTRIBUTOR, vault if same(kms.key_vault_network_access, "Private") else ""),
    ]
    # AKS itself makes the cluster's identity a Contributor of the node group.
    own = [
        (role, scope) for role, scope in scopes if scope.startswith("/") and not within(scope, cluster.node_group_id)
    ]
    return [Grant(role=role, scope=scope) for role, scope in own]


def _ordered(found: Iterable[Grant]) -> list[Grant]:
    """Narrow scopes first, so that each is copied as it is before a wider one makes it look needless."""
    return sorted(found, key=lambda grant: (-grant.scope.count("/"), grant.scope.lower(), grant.role))
