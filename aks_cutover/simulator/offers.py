"""The resources that follow from a cluster's body: its pools, and the upgrades on offer."""

from aks_cutover.simulator import node_images, releases
from aks_cutover.simulator.pool_bodies import as_resource, find_pool, version_of
from aks_cutover.simulator.releases import numbers
from aks_cutover.simulator.wire import Json


def child(cluster: Json, path: list[str], listed: list[Json], earlier: dict[str, Json]) -> Json | None:
    """`path` is what follows the cluster's id, in lower case. `earlier` is what each pool can be rolled back to."""
    ceiling = version_of(cluster)
    match path:
        case ["upgradeprofiles", "default"]:
            offers = _offers(ceiling, releases.offered_to(listed, cluster, ceiling))
            return {"properties": {"controlPlaneProfile": offers}}
        case ["agentpools", name] if pool := find_pool(cluster, name):
            return as_resource(cluster, pool)
        case ["agentpools", name, "upgradeprofiles", "default"] if pool := find_pool(cluster, name):
            # A guess: every version up to the control plane's.
            present = version_of(cluster, pool)
            later = [
                found for found in releases.patches(listed) if numbers(present) < numbers(found) <= numbers(ceiling)
            ]
            offers = _offers(present, later) | {"latestNodeImageVersion": node_images.newest(cluster, pool)}
            used = {key: value for key, value in earlier.get(pool["name"], {}).items() if key != "osSKU"}
            return {"properties": offers | ({"recentlyUsedVersions": [used]} if used else {})}
    return None


def _offers(present: str, versions: list[str]) -> Json:
    """Recorded: with none, the list is absent."""
    upgrades = [{"kubernetesVersion": version} for version in versions]
    return {"kubernetesVersion": present} | ({"upgrades": upgrades} if upgrades else {})


def to_the_next_minor(profile: Json) -> Json:
    offers = profile["properties"]
    last = numbers(offers["kubernetesVersion"])[1] + 1
    near = [offer for offer in offers["upgrades"] if numbers(offer["kubernetesVersion"])[1] <= last]
    return profile | {"properties": offers | {"upgrades": near}}
