"""Everything that the checks and the plan look at, read once."""

from functools import cached_property

from activities.kit.reading import read_once
from activities.kit.step import Step
from activities.kit.steps.grants import GrantRole, SettleGrants
from activities.kit.steps.restart import Start, Stop
from activities.runbooks.vnet_integration.appbox.steps import AwaitController
from activities.runbooks.vnet_integration.egress import is_restrictive, not_admitted, read_egress
from activities.runbooks.vnet_integration.identity import CreateIdentity
from activities.runbooks.vnet_integration.identity_choice import IdentityChoice, choose_identity
from activities.runbooks.vnet_integration.migration_snapshot import MigrationSnapshot
from activities.runbooks.vnet_integration.parameters import VnetParameters
from activities.runbooks.vnet_integration.subnet import PrepareSubnet
from activities.runbooks.vnet_integration.subnet_choice import Chooser, SubnetChoice
from activities.runbooks.vnet_integration.terraform import AwaitApply
from shared.arm.cluster import AccessProfile, Pool
from shared.arm.views import Reference
from shared.kube import kinds
from shared.kube.health import qualified_name
from shared.kube.network_policies import NetworkPolicy
from shared.models.owner import Owner
from shared.models.resource_id import CLUSTERS, last_segment, same


class _Tenant(Reference):
    api_server_access_profile: AccessProfile = AccessProfile()


class VnetSnapshot(MigrationSnapshot[VnetParameters]):
    @property
    def converts(self) -> bool:
        return not self.cluster.access.enable_vnet_integration

    @property
    def needs_change(self) -> bool:
        owed = self.parameters.restart_owed or (self.restart is not None and not self.restart.done)
        # A conversion that has failed, or is still going, shows its settings all the same.
        is_at_rest = not (self.cluster.busy or self.cluster.failed)
        owed = owed or not (is_at_rest or self.restart)
        # An owner may convert the cluster while the approved run is still waiting for its window.
        return self.converts or owed or bool(self.approved(Stop))

    @property
    def drained_pools(self) -> list[Pool]:
        return self.cluster.agent_pool_profiles if self.converts else []

    @property
    def certain_steps(self) -> list[Step]:
        return [Stop(), Start()]

    @property
    def can_convert(self) -> bool:
        return self.converts and self.cluster.vnet_id is not None and not self.cluster.uses_service_principal

    @property
    def converter(self) -> Owner | None:
        """Who carries out the conversion. None when only the restart is left."""
        awaited = bool(self.approved(AwaitApply)) or bool(self.approved(AwaitController))
        return self.owner if self.converts or awaited else None

    @property
    def uses_appbox(self) -> bool:
        return self.converter == "appbox"

    @property
    def can_be_planned(self) -> bool:
        if self.uses_appbox and self.appbox.faults:
            return False
        return not self.converts or (self.can_convert and self.subnet.usable)

    @cached_property
    def subnet(self) -> SubnetChoice:
        chooser = Chooser(self.cluster, self.vnet, self.tenants_of, self.inputs.claimed_by_others(self.vnet.id))
        if self.owner == "appbox":
            # The controller knows one name. Until it has made the subnet, the range is a forecast.
            return chooser.named(chooser.default_ids()[0], None, None)
        return chooser.choose(self.parameters)

    @cached_property
    def identity(self) -> IdentityChoice:
        return choose_identity(self.inputs, self.cluster, self.vnet, self.parameters.identity_id)

    @cached_property
    def egress(self) -> list[str]:
        """Read only where an authorized IP list makes it matter."""
        if not is_restrictive(self.cluster.access.authorized_ip_ranges):
            return []
        return read_egress(self.arm, self.cluster, self.vnet if self.cluster.vnet_id else None)

    @read_once
    def network_policies(self) -> list[tuple[str, NetworkPolicy]]:
        return self.kubernetes.read(
            kinds.NETWORK_POLICY, lambda found: (qualified_name(found), NetworkPolicy.of(found.get("spec") or {}))
        )

    @property
    def egress_to_admit(self) -> list[str]:
        return not_admitted(self.cluster.access.authorized_ip_ranges, self.egress)

    @property
    def preparation(self) -> list[Step]:
        """What has to be made before the conversion, whoever makes it."""
        if not self.can_convert:
            return []
        subnet, identity, steps = self.subnet, self.identity, list[Step]()
        if not subnet.prepared:
            steps.append(PrepareSubnet(subnet_id=subnet.id, cidr=str(subnet.range), create=not subnet.existing))
        if not identity.exists:
            steps.append(CreateIdentity(identity_id=identity.id, location=self.cluster.location))
        steps += [GrantRole(identity_id=identity.id, grant=grant) for grant in identity.missing_grants]
        return [*steps, SettleGrants()] if identity.missing_grants else steps

    def tenants_of(self, subnet_id: str) -> list[str]:
        path = f"/subscriptions/{self.cluster.ref.subscription}/providers/{CLUSTERS}"
        others = [other for other in self.arm.all(_Tenant, path) if not same(other.id, self.cluster.id)]
        return [
            last_segment(other.id) for other in others if same(other.api_server_access_profile.subnet_id, subnet_id)
        ]


def converting(snapshot: VnetSnapshot) -> bool:
    return snapshot.converts


def converting_own_vnet(snapshot: VnetSnapshot) -> bool:
    return snapshot.converts and snapshot.cluster.vnet_id is not None
