"""Everything that the checks and the plan look at, read once."""

from functools import cached_property

from activities.kit.snapshot import ClusterSnapshot
from activities.kit.steps.grants import Grant
from activities.runbooks.enable_agic.parameters import AgicParameters
from activities.runbooks.enable_agic.roles import needed_roles
from shared.arm.agic_addon import Addon, addon_of
from shared.arm.gateway import Gateway
from shared.arm.network import ROUTE_TABLES, RouteTable, Subnet, VirtualNetwork
from shared.models.failure import CutoverError
from shared.models.resource_id import VNETS, same
from shared.probing import is_allowed


class AgicSnapshot(ClusterSnapshot[AgicParameters]):
    @cached_property
    def addon(self) -> Addon:
        return addon_of(self.cluster)

    @property
    def gateway_id(self) -> str:
        """In a survey without one: the gateway that the cluster uses already, if any."""
        return self.parameters.gateway_id or (self.addon.gateway_id if self.addon.enabled else "")

    @property
    def has_gateway(self) -> bool:
        found = self.arm.find(Gateway, self.gateway_id) if self.gateway_id else None
        return found is not None and bool(found.subnet_id)

    @property
    def gateway(self) -> Gateway:
        return self.arm.get(Gateway, self.gateway_id)

    @property
    def gateway_vnet(self) -> VirtualNetwork:
        return self.arm.get(VirtualNetwork, self.gateway.subnet_id.rsplit("/", 2)[0])

    @property
    def gateway_subnet(self) -> Subnet:
        subnet_id = self.gateway.subnet_id
        return self.gateway_vnet.subnet(subnet_id) or self.arm.get(Subnet, subnet_id)

    @property
    def vnet(self) -> VirtualNetwork:
        return super().vnet if self.cluster.vnet_id else self._made_by_aks(VirtualNetwork, VNETS)

    @property
    def is_kubenet(self) -> bool:
        return self.cluster.network_profile.is_kubenet

    @property
    def is_overlay(self) -> bool:
        return self.cluster.network_profile.is_overlay

    @property
    def route_table(self) -> RouteTable:
        """Where a kubenet cluster keeps a route to each node's pods."""
        subnets = filter(None, (self.vnet.subnet(subnet_id) for subnet_id in self.cluster.node_subnet_ids))
        if table_id := next((subnet.route_table.id for subnet in subnets if subnet.route_table.id), None):
            return self.arm.get(RouteTable, table_id)
        return self._made_by_aks(RouteTable, ROUTE_TABLES)

    @property
    def has_other_table(self) -> bool:
        attached = self.gateway_subnet.route_table.id
        return self.is_kubenet and bool(attached) and not same(attached, self.route_table.id)

    @property
    def wanted_table_id(self) -> str | None:
        """What the gateway's subnet has to end up with. Somebody else's table is never replaced."""
        return self.route_table.id if self.is_kubenet and not self.has_other_table else None

    @property
    def attaches(self) -> bool:
        return self.is_kubenet and not self.gateway_subnet.route_table.id

    @property
    def enables(self) -> bool:
        return not self.addon.serves(self.gateway_id)

    @cached_property
    def missing_grants(self) -> list[Grant]:
        if self.cluster.uses_service_principal:
            return []
        narrow = self.parameters.least_privilege
        missing = self._lacking(narrow=narrow)
        # An add-on that has the other set in full needs nothing more.
        return missing if self.enables or self._lacking(narrow=not narrow) else []

    @property
    def probe_url(self) -> str | None:
        """None too if it may not be dialled."""
        url = self.parameters.probe_url
        return url if url and is_allowed(url, self.inputs.settings.probe_hosts) else None

    @property
    def needs_change(self) -> bool:
        if self.enables or not self.has_gateway or self.cluster.failed:
            return True
        return self.attaches or self.has_other_table or bool(self.missing_grants)

    def _lacking(self, *, narrow: bool) -> list[Grant]:
        table_id = self.route_table.id if self.is_kubenet else None
        needed = needed_roles(self.cluster, self.gateway, table_id, narrow=narrow)
        principal = self.addon.identity.object_id
        if self.enables or not principal:
            return needed
        held, home = self.arm.role_assignments, self.cluster.ref.subscription
        return [grant for grant in needed if not grant.implied_by(held(grant.subscription(home), principal))]

    def _made_by_aks[R: (VirtualNetwork, RouteTable)](self, view: type[R], kind: str) -> R:
        listed = self.made_by_aks(view, kind)
        if len(listed) != 1:
            message = f"The node resource group has {len(listed)} of {kind}, so the cluster's own cannot be told."
            raise CutoverError.of("NetworkUnclear", message)
        return listed[0]


def with_gateway(snapshot: AgicSnapshot) -> bool:
    return snapshot.has_gateway and snapshot.has_work


def on_kubenet(snapshot: AgicSnapshot) -> bool:
    return snapshot.is_kubenet and snapshot.has_work
