"""Checks in sets, by what is done to the cluster. A hazard that is learnt for one runbook then guards them all."""

from activities.kit.check import checks_in
from activities.kit.checks import (
    additions,
    admission,
    admission_drain,
    cluster_ready,
    drain,
    hand_edits,
    local_data,
    locks,
    new_nodes,
    owner,
    pinned,
    policy,
    references,
    reimage,
    restart,
    rights,
)

ALWAYS = checks_in(owner, cluster_ready, locks, rights, additions)
# AKS is sent the cluster's body.
UPDATE = [*checks_in(references, policy), hand_edits.outbound_rule_edited]
# Pods are evicted from the snapshot's `drained_pools`, and new nodes take them.
DRAIN = [
    *UPDATE,
    *(drain.nodes_not_ready, drain.pdb_blocks_drain, drain.standalone_pods, hand_edits.taint_set_by_hand),
    *checks_in(local_data, admission_drain, new_nodes),
]
# AKS replaces those nodes, a few at a time.
REIMAGE = [*DRAIN, pinned.pinned_to_node, *checks_in(reimage)]
# The cluster is stopped and started.
RESTART = [*DRAIN, *checks_in(pinned, restart, admission), reimage.auto_upgrade_overlap]
