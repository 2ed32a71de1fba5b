"""What the approver should know, and no check can settle."""

from collections.abc import Iterator

from activities.kit.blue_green.hand_off import PoolChanges
from activities.kit.runbook import PlanDetails
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from activities.runbooks.cluster_upgrade.stages import stages_of
from shared.arm.versions import minor
from shared.models.resource_id import same
from shared.text import roughly

_LOCAL_DNS_FROM = 36


def details_of(snapshot: UpgradeSnapshot) -> PlanDetails:
    resolved = {"side_by_side": snapshot.is_side_by_side} if snapshot.replacements else {}
    version = snapshot.upgrades[-1].hop.version if snapshot.upgrades else ""
    attachments = PoolChanges(snapshot, version, snapshot.in_place).attachments("cluster-upgrade")
    return PlanDetails(resolved, [*_course(snapshot), *_ways_back(snapshot), *_unknowns(snapshot)], attachments)


def _course(snapshot: UpgradeSnapshot) -> Iterator[str]:
    if hops := [upgrade.hop.version for upgrade in snapshot.upgrades]:
        yield f"The control plane goes from {' to '.join([snapshot.cluster.version, *hops])}, and never back."
    stages = [sum(step.expected_seconds() for step in stage if step.in_window) for stage in stages_of(snapshot)]
    if len(stages) > 1:
        yield (
            f"There are {len(stages)} stages, of about {roughly(sum(stages))} in all. A stage that does not fit into "
            "what is left of a weekly window waits for the next, under the same approval."
        )
    if len(snapshot.replacements) > 1 and snapshot.is_side_by_side:
        for group in snapshot.side_by_side:
            pairs = ", ".join(f"{found.green.name} beside {found.blue.name}" for found in group)
            yield f"These stand side by side, and share one soak and one decision to delete the old ones: {pairs}."
    elif len(snapshot.replacements) > 1:
        no_room = "There is no quota or no room for all green pools at once, so"
        why = "As side_by_side says," if snapshot.has_room_for_all else no_room
        yield f"{why} it goes pool by pool. Each has a soak, and is deleted, before the next begins."


def _ways_back(snapshot: UpgradeSnapshot) -> Iterator[str]:
    if snapshot.replacements:
        yield "An abort or a failed gate moves the pods back to every blue pool that is not deleted yet, at any hour."
    for move in (move for move in snapshot.moves if move.is_in_place):
        if why := snapshot.why_no_rollback(move):
            yield f"{move.old.name} cannot be rolled back: {why}. A failed gate stops the run."
    if any(move.is_in_place and not snapshot.why_no_rollback(move) for move in snapshot.moves):
        yield "An abort or a failed gate has AKS roll back the pool at hand, at any hour. Those before it stay."


def _unknowns(snapshot: UpgradeSnapshot) -> Iterator[str]:
    cluster = snapshot.cluster
    if snapshot.drained_pools:
        yield "The quota is checked, but no read can tell whether the region has the machines."
        yield "Pods without a PodDisruptionBudget may lose all their replicas at once."
        # A survey shows no note, and is spared the request.
        first = snapshot.drained_pools[0]
        if not snapshot.inputs.survey and (image := snapshot.offers_to(first).latest_node_image_version):
            yield f"New nodes get the newest image of their kind. For today's {first.name}, that is {image}."
    if snapshot.upgrades and minor(cluster.version) < _LOCAL_DNS_FROM <= minor(snapshot.target):
        yield "With 1.36, AKS turns LocalDNS on for most pools, which changes how pods resolve names."
    if snapshot.upgrades and same(cluster.node_provisioning_profile.mode, "Auto"):
        yield "Node auto-provisioning replaces its own nodes after each upgrade of the control plane, window or not."
