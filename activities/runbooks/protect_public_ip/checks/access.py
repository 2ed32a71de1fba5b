"""Lockdown, locks, and the cluster's rights."""

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.checks.locks import lock_finding, planned_writes
from activities.runbooks.protect_public_ip import ownership
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot, changing
from shared.models.documents import dig
from shared.models.resource_id import last_segment, same, within


@check("node-group-lockdown", when=changing, waivable=False)
def node_group_lockdown(snapshot: PublicIpSnapshot) -> Findings:
    """The node resource group is locked down, so nobody but AKS can retag or move the address."""
    cluster = snapshot.cluster
    level = dig(cluster.body, "properties", "nodeResourceGroupProfile", "restrictionLevel")
    if same(level, "ReadOnly") and snapshot.touched_in_node_group:
        yield blocker(
            f"resource group {snapshot.node_group}",
            "A deny assignment makes it read-only. That does not stop the provider from deleting the address.",
            f"az aks update -g {cluster.ref.group} -n {cluster.name} --nrg-lockdown-restriction-level Unrestricted",
        )


@check("resource-lock", when=changing)
def resource_lock(snapshot: PublicIpSnapshot) -> Findings:
    """A lock is in or over the node group, is on an address that has to change, or makes a group read-only."""
    node_group = snapshot.cluster.node_group_id
    writes = planned_writes(snapshot)
    for lock in snapshot.arm.locks_around([snapshot.cluster.id]):
        name = str(lock)
        owned = [found for found in snapshot.tagged if ownership.is_managed(found.tags) and lock.covers(found.id)]
        # The lock may be all that holds back a deletion that the provider has long been trying.
        lift = "Make sure that no Service of the address is being deleted, then lift it." if owned else "Lift it."
        hangs = f" While {owned[0]} is tagged, it also hangs the deletion of its Service." if owned else ""
        usual = lock_finding(snapshot, lock, writes, lift)
        if usual and usual.severity == "blocker":
            yield usual
        elif lock.is_in_or_over(node_group):
            yield blocker(name, f"Any lock in the node group blocks scaling and upgrades.{hangs}", lift)
        elif any(same(lock.at, address.id) for address in snapshot.to_move):
            yield blocker(name, f"Azure does not say whether a lock follows a resource that moves.{hangs}", lift)
        elif owned:
            yield warning(name, hangs.strip(), "Keep it: the run removes the tags.")
        elif usual:
            yield usual


@check("cluster-lacks-rights", when=changing)
def cluster_lacks_rights(snapshot: PublicIpSnapshot) -> Findings:
    """The cluster has no role on the whole of the address's group, and the run is not going to grant one."""
    homes = {shared.home.lower(): shared.home for shared in snapshot.planned if not shared.home_is_node_group}
    for home in homes.values():
        fix = f"Grant it Network Contributor on {home}"
        is_new = any(same(batch.home, home) for batch in snapshot.batches.values())
        if not snapshot.cluster.identity.principal:
            if is_new:
                message = "It uses a service principal, whose object id ARM does not show, so the run cannot grant it."
                yield blocker(snapshot.cluster.name, message, f"{fix}, then waive this.")
        elif not is_new and not any(within(home, held.at) for held in snapshot.assignments):
            message = f"Its identity has no role of its own on {last_segment(home)}, which the provider lists."
            yield warning(snapshot.cluster.name, message, f"{fix}, unless it has that through a group.")
