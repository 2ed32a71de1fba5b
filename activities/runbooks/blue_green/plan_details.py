"""What the approver should know, and no check can settle."""

from collections.abc import Iterator

from activities.kit.blue_green.hand_off import PoolChanges
from activities.kit.runbook import PlanDetails
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot


def details_of(snapshot: BlueGreenSnapshot) -> PlanDetails:
    resolved = {"pool": snapshot.blue.name, "green_name": snapshot.only.green.name}
    changes = PoolChanges(snapshot, snapshot.version if snapshot.upgrades_control_plane_alone else "")
    return PlanDetails(resolved, list(_notes(snapshot)), changes.attachments("blue-green"))


def _notes(snapshot: BlueGreenSnapshot) -> Iterator[str]:
    blue, only = snapshot.blue, snapshot.only
    if snapshot.owner == "none":
        yield f"No owner is said to revert this. One that has {blue.name} in its desired state would create it again."
    else:
        yield f"Its owner, {snapshot.owner}, would create {blue.name} again, and may set the version back."
    yield f"Until {blue.name} is deleted, an abort or a failed gate moves every pod back, at any hour."
    yield "The quota is checked, but no read can tell whether the region has the machines."
    if not snapshot.parameters.node_image:
        image = snapshot.pool_offers.latest_node_image_version
        now = "" if only.new_os or only.new_size else f" Now that is {image}."
        yield f"{only.green.name} gets the image that is the newest when it is created.{now}"
    if blue.autoscaling:
        yield "Neither pool scales with load until the run ends, the wait for a second approval included."
    yield "Pods without a PodDisruptionBudget may lose all their replicas in one batch."
