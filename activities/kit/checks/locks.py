"""The locks that Azure would refuse a plan's writes for."""

from activities.kit.check import Findings, blocker, check, unread, warning
from activities.kit.reading import attempt
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Write
from shared.arm import linked
from shared.arm.views import Lock
from shared.models.plan import Finding
from shared.models.resource_id import last_segment, same
from shared.text import some_of


@check("resource-lock")
def resource_lock(snapshot: ClusterSnapshot) -> Findings:
    """A lock, inherited or not, makes read-only what a step writes, or protects what a step or an abort deletes."""
    planned = attempt(lambda: planned_writes(snapshot))
    certain = [write for step in snapshot.certain_steps for write in step.writes(snapshot)]
    writes = certain if planned.failure else planned.value
    for lock in snapshot.arm.locks_around([write.resource_id for write in writes]):
        if finding := lock_finding(snapshot, lock, writes, "Lift it for the run."):
            yield finding
        elif planned.failure:
            yield unread(str(lock), planned.failure)
    for workspace in linked.workspaces(snapshot.cluster) if snapshot.is_updated else []:
        yield from _on_workspace(snapshot, workspace)


def _on_workspace(snapshot: ClusterSnapshot, workspace: str) -> Findings:
    """AKS asks for its keys at each update, and a ReadOnly lock refuses that. Only Azure's own rights are demanded."""
    name, locks = last_segment(workspace), attempt(lambda: snapshot.arm.locks_around([workspace]))
    if locks.failure and locks.failure.status != 404:
        message = f"Its locks cannot be read ({locks.failure.code}). A ReadOnly one would make Azure refuse the update."
        yield warning(f"workspace {name}", message, "Ask its owners whether it has one.")
    for lock in [] if locks.failure else locks.value:
        if lock.covers(workspace) and same(lock.level, "ReadOnly"):
            message = f"It keeps AKS from reading the keys of workspace {name}, so Azure refuses to update the cluster."
            yield blocker(str(lock), message, "Lift it for the run.", waivable=False)


def planned_writes(snapshot: ClusterSnapshot) -> list[Write]:
    return [write for step in snapshot.steps or snapshot.certain_steps for write in step.writes(snapshot)]


def lock_finding(snapshot: ClusterSnapshot, lock: Lock, writes: list[Write], lift: str) -> Finding | None:
    # No lock stops another from being set or lifted.
    writes = [write for write in writes if "/providers/Microsoft.Authorization/locks/" not in write.resource_id]
    covered = dict.fromkeys(last_segment(resource) for resource, _ in writes if lock.covers(resource))
    if covered and same(lock.level, "ReadOnly"):
        return blocker(str(lock), f"It makes {some_of(list(covered))} read-only.", lift, waivable=False)
    for resource in (resource for resource, action in writes if action == "delete" and lock.is_in_or_over(resource)):
        if same(resource, snapshot.cluster.node_group_id):
            message = "Any lock in the node group stops AKS from removing nodes, which stalls a reimage or a stop."
            return blocker(str(lock), message, lift)
        return blocker(str(lock), f"With it, the run could not delete {last_segment(resource)}.", lift)
    for resource in (resource for resource, action in writes if action == "create" and lock.covers(resource)):
        message = f"The run can go ahead, but an abort could not remove {last_segment(resource)}, and would stop there."
        return warning(str(lock), message, "Lift it before you abort.")
    return None
