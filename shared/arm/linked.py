"""Azure checks the caller's rights on what the body of a PUT merely mentions, whether or not that part changes."""

from collections.abc import Iterator

from shared.arm.agic_addon import Addon
from shared.arm.cluster import Cluster
from shared.arm.gateway import GATEWAYS, Gateway
from shared.arm.network import Subnet
from shared.arm.permissions import Need
from shared.arm.views import Reference, View
from shared.models.resource_id import CLUSTERS, IDENTITIES, SUBNETS, ResourceId, same

_WORKSPACE_ACTIONS = [
    "Microsoft.OperationalInsights/workspaces/read",
    "Microsoft.OperationalInsights/workspaces/sharedKeys/read",
]


class _Cluster(View):
    addon_profiles: dict[str, Addon | None] = {}


class _Frontend(View):
    public_ip_address: Reference = Reference()


def to_update_cluster(cluster: Cluster) -> Iterator[Need]:
    purpose = "update a cluster that uses this"
    yield Need(f"{CLUSTERS}/write", cluster.id, "update the cluster")
    for pool in cluster.agent_pool_profiles:
        yield from to_write_pool(cluster, pool.name)
    if subnet := cluster.access.subnet_id:
        yield Need(f"{SUBNETS}/join/action", subnet, purpose)
    for identity in cluster.identity.user_assigned_identities:
        yield Need(f"{IDENTITIES}/assign/action", identity, purpose)
    if disks := cluster.disk_encryption_set_id:
        yield Need("Microsoft.Compute/diskEncryptionSets/read", disks, purpose)
    for address in cluster.network_profile.load_balancer_profile.own_addresses:
        yield Need(f"{ResourceId.parse(address).type}/join/action", address, purpose)
    for workspace in workspaces(cluster):
        yield from _on(workspace, purpose, *_WORKSPACE_ACTIONS)
    for addon in filter(None, _Cluster.of(cluster.body).addon_profiles.values()):
        yield from _on(addon.config.application_gateway_id, purpose, f"{GATEWAYS}/read", f"{GATEWAYS}/write")


def workspaces(cluster: Cluster) -> dict[str, str]:
    """The Log Analytics workspaces that the cluster's body names, each with what uses it now, if anything."""
    defender, insights = cluster.security_profile.defender, cluster.azure_monitor_profile.container_insights
    addons = filter(None, _Cluster.of(cluster.body).addon_profiles.values())
    named = [
        *(
            (addon.config.log_analytics_workspace_resource_id, "the monitoring add-on" * addon.enabled)
            for addon in addons
        ),
        (insights.log_analytics_workspace_resource_id, "the monitoring add-on" * insights.enabled),
        (defender.log_analytics_workspace_resource_id, "Defender" * defender.security_monitoring.enabled),
    ]
    return {workspace: user for workspace, user in sorted(named, key=lambda pair: pair[1]) if workspace}


def to_write_pool(cluster: Cluster, name: str) -> Iterator[Need]:
    purpose = "put nodes in this"
    for pool in (found for found in cluster.agent_pool_profiles if same(found.name, name)):
        for subnet in filter(None, [pool.vnet_subnet_id, pool.pod_subnet_id]):
            yield Need(f"{SUBNETS}/join/action", subnet, "put nodes in this subnet")
        yield from _on(pool.node_public_ip_prefix_id, purpose, "Microsoft.Network/publicIPPrefixes/join/action")
        yield from _on(pool.proximity_placement_group_id, purpose, "Microsoft.Compute/proximityPlacementGroups/write")


def to_update_subnet(subnet: Subnet) -> Iterator[Need]:
    attached = {
        "natGateways": subnet.nat_gateway,
        "networkSecurityGroups": subnet.network_security_group,
        "routeTables": subnet.route_table,
    }
    for kind, reference in attached.items():
        yield from _on(reference.id, "update a subnet that has this", f"Microsoft.Network/{kind}/join/action")


def to_update_gateway(gateway: Gateway) -> Iterator[Need]:
    purpose = "update a gateway that uses this"
    if gateway.subnet_id:
        yield Need(f"{SUBNETS}/join/action", gateway.subnet_id, purpose)
    for identity in gateway.identity.user_assigned_identities:
        yield Need(f"{IDENTITIES}/assign/action", identity, purpose)
    for frontend in map(_Frontend.of, gateway.parts("frontendIPConfigurations")):
        yield from _on(frontend.public_ip_address.id, purpose, "Microsoft.Network/publicIPAddresses/join/action")
    join_policy = "Microsoft.Network/applicationGatewayWebApplicationFirewallPolicies/join/action"
    yield from _on(gateway.firewall_policy.id, purpose, join_policy)


def _on(resource: str, purpose: str, *actions: str) -> Iterator[Need]:
    if resource:
        yield from (Need(action, resource, purpose, may_be_gone=True) for action in actions)
