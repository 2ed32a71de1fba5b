"""The view of a managed cluster."""

from datetime import datetime
from typing import Any, Self

from shared.arm.views import Named, Network, Provisioned, Reference, Resource, Switch, View, networks
from shared.models.resource_id import same

PREVIEW_API = "2026-08-02-preview"


class PowerState(View):
    code: str = "Running"


class UpgradeSettings(View):
    max_surge: str | int | None = None
    max_unavailable: str | int | None = None
    node_soak_duration_in_minutes: int = 0


class Counted(View):
    count: int = 0


class PoolNetwork(View):
    application_security_groups: tuple[str, ...] = ()


class PoolSecurity(View):
    enable_secure_boot: bool = False
    enable_vtpm: bool = False


class Pool(Provisioned):
    name: str
    count: int | None = None
    type: str = "VirtualMachineScaleSets"
    mode: str = "User"
    vm_size: str = ""
    max_pods: int = 30
    scale_set_priority: str = "Regular"
    enable_auto_scaling: bool = False
    min_count: int = 0
    max_count: int = 0
    os_type: str = "Linux"
    os_sku: str = ""
    os_disk_type: str = ""
    os_disk_size_gb: int = 0
    security_profile: PoolSecurity = PoolSecurity()
    enable_fips: bool = False
    scale_down_mode: str = "Delete"
    tags: dict[str, Any] = {}
    node_taints: list[str] = []
    availability_zones: list[str] = []
    node_labels: dict[str, str] = {}
    node_image_version: str = ""
    orchestrator_version: str = ""
    current_orchestrator_version: str = ""
    vnet_subnet_id: str = ""
    pod_subnet_id: str = ""
    pod_ip_allocation_mode: str = ""
    node_public_ip_prefix_id: str = ""
    proximity_placement_group_id: str = ""
    network_profile: PoolNetwork = PoolNetwork()
    power_state: PowerState = PowerState()
    upgrade_settings: UpgradeSettings = UpgradeSettings()
    virtual_machine_nodes_status: list[Counted] = []

    @property
    def version(self) -> str:
        return self.current_orchestrator_version or self.orchestrator_version

    def renewed(self, version: str, name: str = "", vm_size: str | None = None, os_sku: str | None = None) -> Self:
        """As it is after an upgrade, or under another name as its clone. Which image it gets is not known."""
        changes = {"name": name or self.name, "orchestrator_version": version, "current_orchestrator_version": ""}
        changes |= {"vm_size": vm_size} if vm_size and not same(vm_size, self.vm_size) else {}
        changes |= {"os_sku": os_sku} if os_sku and not same(os_sku, self.os_sku) else {}
        return self.model_copy(update=changes | {"node_image_version": ""})

    @property
    def autoscaling(self) -> tuple[int, int] | None:
        return (self.min_count, self.max_count) if self.enable_auto_scaling else None

    @property
    def nodes(self) -> int:
        if same(self.power_state.code, "Stopped"):
            return 0
        return self.count or sum(group.count for group in self.virtual_machine_nodes_status)

    @property
    def most_nodes(self) -> int:
        return max(self.nodes, self.max_count if self.enable_auto_scaling else 0)

    @property
    def surge(self) -> int:
        """How many extra nodes AKS adds while it reimages this pool."""
        return 0 if same(self.scale_set_priority, "Spot") else self._share(self.upgrade_settings.max_surge, "10%")

    @property
    def unavailable(self) -> int:
        """How many nodes AKS may reimage at once in place, where there is no surge or no room for one."""
        return self._share(self.upgrade_settings.max_unavailable, "0")

    def _share(self, given: str | int | None, default: str) -> int:
        setting = str(given).strip()
        setting = setting if setting.removesuffix("%").isdecimal() else default
        wanted = -(-self.nodes * int(setting[:-1]) // 100) if setting.endswith("%") else int(setting)
        return min(wanted, self.nodes)


class AccessProfile(View):
    enable_vnet_integration: bool = False
    subnet_id: str = ""
    enable_private_cluster: bool = False
    private_dns_zone: str = ""
    authorized_ip_ranges: list[str] = []


class OutboundAddresses(View):
    public_ips: list[Reference] = []
    public_ip_prefixes: list[Reference] = []


class OutboundProfile(View):
    effective_outbound_ips: list[Reference] = []
    outbound_ips: OutboundAddresses = OutboundAddresses()
    outbound_ip_prefixes: OutboundAddresses = OutboundAddresses()
    managed_outbound_ips: Counted = Counted()
    # For each node. With none, Azure shares them out.
    allocated_outbound_ports: int = 0
    idle_timeout_in_minutes: int | None = None

    @property
    def own_addresses(self) -> list[str]:
        return [item.id for item in self.outbound_ips.public_ips + self.outbound_ip_prefixes.public_ip_prefixes]


class NetworkProfile(View):
    network_plugin: str = ""
    network_plugin_mode: str = ""
    network_policy: str = ""
    network_dataplane: str = ""
    outbound_type: str = "loadBalancer"
    ip_families: list[str] = []
    service_cidr: str | None = None
    service_cidrs: list[str] = []
    pod_cidr: str | None = None
    pod_cidrs: list[str] = []
    load_balancer_profile: OutboundProfile = OutboundProfile()
    nat_gateway_profile: OutboundProfile = OutboundProfile()

    @property
    def is_kubenet(self) -> bool:
        return same(self.network_plugin, "kubenet")

    @property
    def is_overlay(self) -> bool:
        return same(self.network_plugin_mode, "overlay")

    @property
    def has_cilium(self) -> bool:
        return same(self.network_dataplane, "cilium")

    @property
    def engine(self) -> str:
        """What enforces network policies, in lower case. Azure shows that there is none in two ways."""
        return "cilium" if self.has_cilium else self.network_policy.lower().replace("none", "")

    @property
    def ranges(self) -> list[Network]:
        """The service and pod ranges, which no subnet may overlap."""
        return networks([self.service_cidr, *self.service_cidrs]) + self.pod_ranges

    @property
    def pod_ranges(self) -> list[Network]:
        return networks([self.pod_cidr, *self.pod_cidrs])


class Principal(View):
    principal_id: str = ""


class ClusterIdentity(Principal):
    type: str = "None"
    user_assigned_identities: dict[str, Principal] = {}

    @property
    def assigned_id(self) -> str | None:
        return next(iter(self.user_assigned_identities), None)

    @property
    def principal(self) -> str:
        assigned = self.assigned_id
        return self.user_assigned_identities[assigned].principal_id if assigned else self.principal_id


class KubeletIdentity(View):
    resource_id: str = ""


class IdentityProfile(View):
    kubelet_identity: KubeletIdentity = KubeletIdentity()


class Kms(Switch):
    key_id: str = ""
    key_vault_network_access: str = "Public"
    key_vault_resource_id: str = ""


class Monitoring(Switch):
    log_analytics_workspace_resource_id: str = ""


class Defender(Monitoring):
    security_monitoring: Switch = Switch()


class AzureMonitor(View):
    container_insights: Monitoring = Monitoring()


class SecurityProfile(View):
    defender: Defender = Defender()
    azure_key_vault_kms: Kms = Kms()


class NodeProvisioning(View):
    mode: str = "Manual"


class AutoUpgrade(View):
    upgrade_channel: str = "none"
    node_os_upgrade_channel: str = "None"

    @property
    def version_channel(self) -> str:
        """Empty unless AKS upgrades Kubernetes by itself."""
        return "" if self.upgrade_channel.lower() in {"", "none", "node-image"} else self.upgrade_channel


class NodeDisruption(View):
    node_disruption_policy: str = "Allow"


class Override(View):
    force_upgrade: bool = False
    until: datetime | None = None


class ClusterUpgradeSettings(View):
    override_settings: Override = Override()


class Istio(View):
    revisions: list[str] = []


class ServiceMesh(View):
    mode: str = "Disabled"
    istio: Istio = Istio()


class ServicePrincipal(View):
    client_id: str = ""


class Cluster(Resource):
    identity: ClusterIdentity = ClusterIdentity()
    power_state: PowerState = PowerState()
    kubernetes_version: str = ""
    current_kubernetes_version: str = ""
    fqdn: str = ""
    private_fqdn: str = ""
    node_resource_group: str = ""
    disk_encryption_set_id: str = ""
    agent_pool_profiles: list[Pool] = []
    api_server_access_profile: AccessProfile = AccessProfile()
    network_profile: NetworkProfile = NetworkProfile()
    identity_profile: IdentityProfile = IdentityProfile()
    security_profile: SecurityProfile = SecurityProfile()
    azure_monitor_profile: AzureMonitor = AzureMonitor()
    http_proxy_config: dict[str, Any] = {}
    bootstrap_profile: dict[str, Any] = {}
    aad_profile: dict[str, Any] | None = None
    resource_uid: str = ""
    sku: Named = Named()
    node_provisioning_profile: NodeProvisioning = NodeProvisioning()
    hosted_system_profile: Switch = Switch()
    auto_upgrade_profile: AutoUpgrade = AutoUpgrade()
    oidc_issuer_profile: Switch = Switch()
    support_plan: str = "KubernetesOfficial"
    upgrade_settings: ClusterUpgradeSettings = ClusterUpgradeSettings()
    service_mesh_profile: ServiceMesh = ServiceMesh()
    service_principal_profile: ServicePrincipal = ServicePrincipal()
    # Only the preview API shows this.
    node_disruption_profile: NodeDisruption = NodeDisruption()

    @property
    def access(self) -> AccessProfile:
        return self.api_server_access_profile

    @property
    def version(self) -> str:
        return self.current_kubernetes_version or self.kubernetes_version

    @property
    def uses_service_principal(self) -> bool:
        return same(self.identity.type, "None")

    def addresses_of_a_node(self, pool: Pool) -> int:
        """What it takes from its subnet. Flat Azure CNI reserves an address for every possible pod."""
        return 1 + pool.max_pods if self.has_pods_in_vnet and not pool.pod_subnet_id else 1

    @property
    def has_pods_in_vnet(self) -> bool:
        return same(self.network_profile.network_plugin, "azure") and not self.network_profile.network_plugin_mode

    @property
    def node_group_id(self) -> str:
        name = self.node_resource_group or f"MC_{self.ref.group}_{self.name}_{self.location}"
        return f"/subscriptions/{self.ref.subscription}/resourceGroups/{name}"

    @property
    def load_balancer_id(self) -> str:
        return f"{self.node_group_id}/providers/Microsoft.Network/loadBalancers/kubernetes"

    @property
    def node_subnet_ids(self) -> list[str]:
        subnets = {pool.vnet_subnet_id.lower(): pool.vnet_subnet_id for pool in self.agent_pool_profiles}
        return [subnet for subnet in subnets.values() if subnet]

    @property
    def vnet_id(self) -> str | None:
        """None when AKS manages the VNet."""
        return self.node_subnet_ids[0].rsplit("/", 2)[0] if self.node_subnet_ids else None

    @property
    def stopped(self) -> bool:
        return same(self.power_state.code, "Stopped")

    @property
    def down(self) -> bool:
        """Stopped, or on its way there or back. A start that has failed reads like any failed update."""
        return self.stopped or self.provisioning_state.lower() in {"stopping", "starting"}

    @property
    def failed(self) -> bool:
        return not self.busy and not self.succeeded

    @property
    def healthy(self) -> bool:
        # powerState reads Running during a start and after a failed one.
        return self.succeeded and not self.stopped

    @property
    def condition(self) -> str:
        return f"{self.provisioning_state}/{self.power_state.code}"
