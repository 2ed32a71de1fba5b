"""The resources that a cluster's body names, and that Azure lets somebody delete all the same."""

from typing import NamedTuple

from shared.arm import linked
from shared.arm.agic_addon import addon_of
from shared.arm.cluster import Cluster, Pool
from shared.models.resource_id import within


class Named(NamedTuple):
    kind: str
    id: str
    needed_by: str


def of(cluster: Cluster, only_for: list[Pool] | None = None) -> list[Named]:
    """All of them, or those that some pools' new nodes need. What is in the node resource group, AKS makes again."""
    pools, addon = only_for or cluster.agent_pool_profiles, addon_of(cluster)
    kubelet = cluster.identity_profile.kubelet_identity.resource_id
    named = [
        Named("disk encryption set", cluster.disk_encryption_set_id, "each new node"),
        Named("identity", "" if kubelet.endswith(f"/{cluster.name}-agentpool") else kubelet, "the kubelet"),
        Named("registry", cluster.bootstrap_profile.get("containerRegistryId") or "", "each new node"),
        *(Named("address prefix", pool.node_public_ip_prefix_id, "each new node") for pool in pools),
    ]
    if only_for is None:
        addresses = cluster.network_profile.load_balancer_profile.own_addresses
        named += [Named("outbound address", found, "the load balancer") for found in addresses]
        named += [Named("workspace", found, user) for found, user in linked.workspaces(cluster).items() if user]
        named += [Named("identity", cluster.identity.assigned_id or "", "the control plane")]
        named += [Named("private DNS zone", cluster.access.private_dns_zone, "the API server")]
        named += [Named("gateway", addon.config.application_gateway_id, "the ingress add-on")] * addon.enabled
    outside = (
        item for item in named if within(item.id, "/subscriptions") and not within(item.id, cluster.node_group_id)
    )
    return list({item.id.lower(): item for item in outside}.values())
