"""What happens inside a cluster at the moment when all its nodes are new. `aftermath` shows what follows from it."""

from datetime import datetime

from aks_cutover.simulator import node_labels, webhooks, workloads
from aks_cutover.simulator.label_selectors import labels_of
from aks_cutover.simulator.pool_bodies import outside_pools, pool_of_node
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World


def replace_nodes(world: World, cluster: Json, moment: datetime, *, all_at_once: bool) -> None:
    """After a start no pod was running. A reimage takes a few nodes at a time, so webhooks go on answering."""
    life, objects = world.life(cluster["id"]), world.objects(cluster["id"])
    life.nodes_since = moment
    life.lost_labels |= _drop_labels(cluster, objects.all("", "nodes"))
    life.uninjected = set()
    if not all_at_once:
        return
    hooks = webhooks.of(objects)
    life.locked_out = {hook.name for hook in hooks if hook.locks_itself_out()}
    # Reported: pods race an injector that fails open. A guess: all of them win.
    injectors = [hook for hook in hooks if hook.is_skippable_injector]
    for pod in objects.all("", "pods") if injectors else ():
        if any(hook.covers_pod(pod) for hook in injectors) and (owner := workloads.owner_of(objects, pod)):
            life.uninjected.add(workloads.key_of(owner))


def note_write(world: World, cluster: Json, manifest: Json, patch: Json | None) -> None:
    """Pods that are made again get their sidecars, and a webhook that has once come back stays back."""
    life = world.life(cluster["id"])
    if at(patch, "spec", "template"):
        life.uninjected.discard(workloads.key_of(manifest))
    if life.locked_out:
        life.locked_out &= {hook.name for hook in webhooks.of(world.objects(cluster["id"])) if hook.locks_itself_out()}


def _drop_labels(cluster: Json, nodes: list[Json]) -> set[str]:
    """Documented: a new node has its pool's labels, and none that were put on the old one. Returns the lost keys."""
    lost, strays = set(), outside_pools(cluster, nodes)
    for node in nodes:
        pool, labels = pool_of_node(cluster, node), labels_of(node)
        if pool is None and node["metadata"]["name"] not in strays:
            continue
        given = at(pool, "nodeLabels") or {}
        by_hand = {key for key in labels if not node_labels.is_automatic(key) and labels[key] != given.get(key)}
        lost |= by_hand
        if pool and by_hand:
            node["metadata"]["labels"] = {key: labels[key] for key in labels.keys() - by_hand} | given
    return lost
