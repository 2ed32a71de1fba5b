"""One world file of many clusters."""

import json
from collections.abc import Callable

from activities.kit.inputs import PlanInputs
from aks_cutover.fleet.selection import Described, Progress, failure_of, in_parallel
from aks_cutover.fleet.snapshot import take_snapshot
from shared.arm.client import Json


def take_snapshots(
    inputs: PlanInputs, ids: list[str], warn: Callable[[str], None], progress: Progress, *, kubernetes: bool
) -> tuple[Json, list[str]]:
    """The world, and the clusters that are in it. One that cannot be read whole is left out."""

    def take(cluster: str) -> Json | None:
        name = Described.of(inputs.arm_cache, cluster).name
        try:
            return take_snapshot(inputs, cluster, lambda warning: warn(f"{name}: {warning}"), kubernetes=kubernetes)
        except Exception as error:
            warn(f"{cluster} is left out: {failure_of(cluster, error)}")
            return None

    worlds = {cluster: world for cluster, world in in_parallel(take, ids, progress).items() if world}
    bodies: dict[str, Json] = {}
    manifests, sizes, quota = Json(), Json(), {}
    for cluster, world in worlds.items():
        for body in world["arm"]:
            # What one cluster only refers to, such as its neighbour, another has whole.
            key = body["id"].lower()
            bodies[key] = max(bodies.get(key, body), body, key=lambda found: len(json.dumps(found)))
        manifests |= world.get("kubernetes", {})
        for name, size in world["simulation"]["sizes"].items():
            # A world has one list of sizes for all of its regions.
            sizes[name] = size | {"zones": sorted({*size["zones"], *sizes.get(name, size)["zones"]})}
        about = Described.of(inputs.arm_cache, cluster)
        place = {"subscription": about.subscription, "region": about.region}
        quota[about.subscription, about.region] = [entry | place for entry in world["simulation"]["quota"]]
    simulation = {"sizes": sizes, "quota": [entry for entries in quota.values() for entry in entries]}
    joined = {"version": 1, "arm": list(bodies.values()), "simulation": simulation}
    return joined | ({"kubernetes": manifests} if kubernetes else {}), list(worlds)
