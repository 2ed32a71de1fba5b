"""What needs the very nodes that are there now."""

from activities.kit.check import Findings, blocker, can_be_asked, check
from activities.kit.checks.local_data import place_of
from activities.kit.snapshot import ClusterSnapshot
from shared.kube import placement
from shared.kube.health import pool_of
from shared.kube.nodes import labels_of, name_of, nodes_of
from shared.kube.placement import HOSTNAME, Labels
from shared.models.resource_id import same
from shared.text import some_of


@check("pinned-to-node", when=lambda snapshot: can_be_asked(snapshot) and bool(snapshot.reimaged_together))
def pinned_to_node(snapshot: ClusterSnapshot) -> Findings:
    """A workload or a volume selects a node by its name, or by a label from kubectl that no new node will have."""
    renewals = snapshot.renewals

    def in_the_end(pool: str, labels: Labels) -> Labels:
        for found in renewals:
            if found.old.name == pool:
                pool, labels = found.new.name, snapshot.new_labels(found, labels)
        return labels

    now: list[Labels] = [{HOSTNAME: name_of(node), **labels_of(node)} for node in snapshot.nodes]
    then = [in_the_end(pool.name, {}) for pool in snapshot.renewed_pools]
    then += [in_the_end(pool_of(node), labels) for node, labels in zip(snapshot.nodes, now, strict=True)]
    running = {snapshot.workload_of(pod) for pod in snapshot.pods.tied.values() if pod.node}
    claims = {claim for pod in snapshot.pods.tied.values() for claim in pod.claims}
    # One whose data is on the node is local-data's.
    volumes = {
        f"PersistentVolume {name_of(volume)}": placement.of_volume(volume)
        for volume in (snapshot.volumes if claims else [])
        if placement.claim_of(volume) in claims and not place_of(volume)
    }
    for workload, confinement in (snapshot.confinements | volumes).items():
        keys = placement.keys(confinement)
        is_at_home = placement.admits(confinement, now) or (
            HOSTNAME in keys and (workload in running or workload in volumes)
        )
        # A pod with no owner does not come back at all.
        if is_at_home and not workload.startswith("pod ") and not placement.admits(confinement, then):
            message = f"It selects nodes by {', '.join(keys)}, in a way that no new node will fit."
            yield blocker(workload, message, "Select by the pool's name, or by a label in the pool's nodeLabels.")


@check("nodes-outside-pools", when=can_be_asked)
def nodes_outside_pools(snapshot: ClusterSnapshot) -> Findings:
    """A node belongs to no pool, as those of a self-hosted Karpenter do, so AKS does not bring it back."""
    cluster = snapshot.cluster
    if same(cluster.node_provisioning_profile.mode, "Auto"):
        return
    pools = [pool.name for pool in cluster.agent_pool_profiles]
    pooled = {name_of(node) for pool in pools for node in nodes_of(snapshot.nodes, pool)}
    groups: dict[str, list[str]] = {}
    for node in snapshot.nodes:
        labels, name = labels_of(node), name_of(node)
        is_pooled = name in pooled or not labels or name.startswith(tuple(f"aks-{pool}-" for pool in pools))
        # Karpenter's nodes come and go, and a waiver has to outlast them.
        group = labels.get("karpenter.sh/nodepool")
        if group or not (is_pooled or labels.get("type") == "virtual-kubelet"):
            groups.setdefault(f"Karpenter NodePool {group}" if group else f"node {name}", []).append(name)
    for group, names in groups.items():
        yield blocker(
            group,
            f"No pool has {some_of(names)}. AKS neither stops nor replaces such a node, and it does not join again.",
            "Move its pods to a pool and remove it. Or plan to replace it straight after the start, and waive this.",
        )
