"""Every provider. Adding one is a line here."""

from aks_cutover.simulator import (
    agent_pools,
    agic,
    appbox_controller,
    authorization,
    cloud_provider,
    clusters,
    compute,
    gateways,
    groups,
    moves,
    plain_resources,
    policies,
    public_ips,
    subnets,
    upgrades,
)

PROVIDERS = [
    agent_pools.PROVIDER,
    agic.PROVIDER,
    appbox_controller.PROVIDER,
    authorization.PROVIDER,
    cloud_provider.PROVIDER,
    clusters.PROVIDER,
    compute.PROVIDER,
    gateways.PROVIDER,
    groups.PROVIDER,
    moves.PROVIDER,
    plain_resources.PROVIDER,
    policies.PROVIDER,
    public_ips.PROVIDER,
    subnets.PROVIDER,
    upgrades.PROVIDER,
]

WRITES = {key: write for provider in PROVIDERS for key, write in provider.writes.items()}
LISTS = {kind: listing for provider in PROVIDERS for kind, listing in provider.lists.items()}
ENDINGS = {kind: ending for provider in PROVIDERS for kind, ending in provider.endings.items()}
RESULTS = gateways.RESULTS | moves.RESULTS
