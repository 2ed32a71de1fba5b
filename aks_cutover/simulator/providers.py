"""Every provider. Adding one is a line here."""

from aks_cutover.simulator import appbox_controller, authorization, clusters, compute, subnets

PROVIDERS = [
    appbox_controller.PROVIDER,
    authorization.PROVIDER,
    clusters.PROVIDER,
    compute.PROVIDER,
    subnets.PROVIDER,
]

WRITES = {key: write for provider in PROVIDERS for key, write in provider.writes.items()}
LISTS = {kind: listing for provider in PROVIDERS for kind, listing in provider.lists.items()}
ENDINGS = {kind: ending for provider in PROVIDERS for kind, ending in provider.endings.items()}
