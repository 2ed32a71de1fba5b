from activities.kit.blue_green.parameters import PoolName, ReplacingParameters, Version


class BlueGreenParameters(ReplacingParameters, frozen=True):
    required = ("pool",)

    pool: PoolName | None = None
    """The node pool to replace, which is blue. A survey without it takes each cluster's largest."""
    kubernetes_version: Version | None = None
    """Green's version. The default is blue's, so that only the node image is refreshed."""
    green_name: PoolName | None = None
    """The new pool's name. The default is blue's with the next number."""
