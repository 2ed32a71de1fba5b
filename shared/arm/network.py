"""Views of network resources."""

from shared.arm.views import Named, Network, Reference, Resource, Switch, View, networks
from shared.models.resource_id import same

# The addresses of each subnet that Azure keeps for itself.
AZURE_RESERVED = 5
ROUTE_TABLES = "Microsoft.Network/routeTables"


class Delegation(Named):
    service_name: str = ""


class Subnet(Resource):
    address_prefix: str | None = None
    address_prefixes: list[str] = []
    delegations: list[Delegation] = []
    ip_configurations: list[Reference] = []
    application_gateway_ip_configurations: list[Reference] = []
    private_endpoints: list[Reference] = []
    service_association_links: list[Reference] = []
    network_security_group: Reference = Reference()
    route_table: Reference = Reference()
    nat_gateway: Reference = Reference()

    @property
    def ranges(self) -> list[Network]:
        return networks([self.address_prefix, *self.address_prefixes])

    def delegated_to(self, service: str) -> bool:
        return any(same(delegation.service_name, service) for delegation in self.delegations)


class AddressSpace(View):
    address_prefixes: list[str] = []


class Peering(Named):
    peering_state: str = ""
    remote_virtual_network: Reference = Reference()
    remote_address_space: AddressSpace = AddressSpace()


class VirtualNetwork(Resource):
    address_space: AddressSpace = AddressSpace()
    virtual_network_peerings: list[Peering] = []
    subnets: list[Subnet] = []
    encryption: Switch = Switch()

    @property
    def ranges(self) -> list[Network]:
        return networks([*self.address_space.address_prefixes])

    def subnet(self, subnet_id: str) -> Subnet | None:
        return next((subnet for subnet in self.subnets if same(subnet.id, subnet_id)), None)


class NatGateway(Resource):
    public_ip_addresses: list[Reference] = []
    public_ip_prefixes: list[Reference] = []


class Route(Named):
    address_prefix: str = ""
    next_hop_type: str = ""


class RouteTable(Resource):
    routes: list[Route] = []
    subnets: list[Reference] = []


class OutboundRule(Named):
    allocated_outbound_ports: int = 0
    idle_timeout_in_minutes: int | None = None
    frontend_ip_configurations: list[Reference] = []


class LoadBalancer(Resource):
    outbound_rules: list[OutboundRule] = []


class PrivateEndpointConnection(View):
    private_endpoint: Reference = Reference()
