"""The caller's rights, held against what the plan's steps say that they need."""

from dataclasses import replace

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.checks.locks import planned_writes
from activities.kit.snapshot import ClusterSnapshot
from shared.arm.permissions import Need, is_allowed, is_barred_by_condition, only_reads_throughout
from shared.kube.client import KubeNeed
from shared.models.plan import Finding
from shared.models.resource_id import last_segment, within


@check("missing-permission", waivable=False)
def missing_permission(snapshot: ClusterSnapshot) -> Findings:
    """The caller lacks a right that a step needs. It is a warning if only an abort needs it, and in a survey."""
    steps = snapshot.steps or snapshot.certain_steps
    created = {made.lower(): made for made, action in planned_writes(snapshot) if action == "create"}
    for need in dict.fromkeys(need for step in steps for need in step.rights(snapshot)):
        if isinstance(need, KubeNeed):
            finding = _in_kubernetes(snapshot, need)
        else:
            is_new = need.scope.lower() in created
            finding = _in_azure(snapshot, replace(need, scope=_parent(need.scope)) if is_new else need)
        if finding and snapshot.inputs.survey:
            yield warning(finding.object, finding.message, "Whoever runs the runbook needs this, and more.")
            return
        yield from filter(None, [finding])
    # The resource group that a run makes is never deleted.
    for made in (made for made in created.values() if "/providers/" in made and not snapshot.inputs.survey):
        namespace, *path = made.rpartition("/providers/")[2].split("/")
        removal = "/".join([namespace, *path[::2], "delete"])
        scope = _parent(made)
        while scope.lower() in created:
            scope = _parent(scope)
        if finding := _in_azure(snapshot, Need(removal, scope, f"remove {path[-1]}, as an abort would", None, True)):
            yield warning(path[-1], finding.message, finding.fix)


def _in_azure(snapshot: ClusterSnapshot, need: Need) -> Finding | None:
    if not within(need.scope, "/subscriptions"):
        return None
    name, cannot = last_segment(need.scope), f"The caller may not {need.purpose}"
    if snapshot.inputs.survey and only_reads_throughout(snapshot.arm, need):
        # Asking about each cluster as well would be a fifth of a survey's requests, for a warning.
        return blocker(name, f"{cannot} throughout the subscription: there it lacks {need.action}.", "")
    if not is_allowed(snapshot.arm, need):
        return blocker(name, f"{cannot}: it lacks {need.action}.", f"Grant a role with that action on {need.scope}.")
    if not snapshot.inputs.survey and is_barred_by_condition(snapshot.arm, need):
        fix = "Add that role to the condition (GRANTABLE_ROLES, in a deployment), or make this change by hand."
        return blocker(name, f"{cannot}: the condition on its {need.action} leaves out the role {need.role}.", fix)
    return None


def _in_kubernetes(snapshot: ClusterSnapshot, need: KubeNeed) -> Finding | None:
    if snapshot.cluster.stopped or snapshot.kubernetes.ask(lambda kube: kube.may(need)):
        return None
    resource = "/".join(filter(None, [need.resource, need.subresource]))
    fix = "Give the caller a Kubernetes role that allows this."
    return blocker(resource, f"The caller may not {need.verb} {resource}.", fix)


def _parent(resource_id: str) -> str:
    """Azure cannot be asked about what does not exist yet."""
    parent = resource_id.rsplit("/", 2)[0]
    return parent.rsplit("/", 2)[0] if parent.split("/")[-2].lower() == "providers" else parent
