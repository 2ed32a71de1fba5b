"""Keeps each namespace in its Tenant: it has a reference for both controllers until the old one has gone."""

from collections.abc import Callable
from functools import partial
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Back, Change, Done, Failed, StepResult, left, needs_person
from activities.kit.step import Needs
from activities.runbooks.capsule_upgrade.namespaces import NAMESPACES, Namespace, read_namespaces
from activities.runbooks.capsule_upgrade.steps.base import HopStep, patch_each, quick_change
from shared.kube.client import Json, KubeNeed
from shared.text import counted, some_of

_WRITTEN = "namespaces"


class NamespaceStep(HopStep, frozen=True):
    by_hand = "Correct the namespace or the policy that refuses the change. Then resume, or abort."
    seconds = 30

    def rights(self, snapshot: Any) -> Needs:
        yield KubeNeed("patch", "namespaces")

    def rewriting(self, context: StepContext, verb: str, wanted: Callable[[Namespace], list[Json]]) -> Change | None:
        """One write replaces a namespace's whole list, if nobody has changed the namespace since it was read."""
        patches = {
            found.name: {
                "metadata": {"resourceVersion": found.manifest["metadata"]["resourceVersion"], "ownerReferences": new}
            }
            for found in read_namespaces(context.kube())
            if (new := wanted(found)) != found.references
        }
        if not patches:
            return None
        summary = f"{verb} {counted(len(patches), 'namespace')}: {some_of(list(patches), 10)}"
        written = sorted({*patches, *context.progress.memo.get(_WRITTEN, [])})
        remember = {_WRITTEN: written} if self.effect == "undoable" else {}
        return quick_change(summary, partial(patch_each, context.kube(), NAMESPACES, patches), remember)


class LinkNamespaces(NamespaceStep, frozen=True):
    kind = "link_namespaces"
    title = "Give each Tenant's namespaces a second owner reference, in {self.hop.end.tenant_api}"
    effect = "undoable"

    def look(self, context: StepContext) -> StepResult:
        api = self.hop.end.tenant_api
        change = self.rewriting(context, f"Add a {api} owner reference to", lambda found: found.linked(api))
        return change or Done(f"Every Tenant's namespaces have a {api} owner reference")

    def undo(self, context: StepContext) -> StepResult:
        api, written = self.hop.end.tenant_api, set(context.progress.memo[_WRITTEN])

        def unlinked(found: Namespace) -> list[Json]:
            return found.unlinked(api) if found.name in written else found.references

        if change := self.rewriting(context, f"Take the {api} owner reference off", unlinked):
            return change
        if lost := [
            found.name for found in read_namespaces(context.kube()) if found.name in written and not found.tenants
        ]:
            return left(f"These namespaces have lost their Tenant, which the backup names: {some_of(lost, 10)}")
        return Done("The owner references are as they were")


class FoldNamespaces(NamespaceStep, frozen=True):
    kind = "fold_namespaces"
    title = "Leave each Tenant's namespaces one owner reference, in {self.hop.end.tenant_api}"
    effect = "permanent"

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return not self.scaling_down(context).touched

    def look(self, context: StepContext) -> StepResult:
        api = self.hop.end.tenant_api
        change = self.rewriting(context, f"Leave only the {api} owner reference on", lambda found: found.folded(api))
        return change or Done(f"Every Tenant's namespaces have one owner reference, in {api}")


def carries_namespaces(step: HopStep, context: StepContext) -> bool:
    """Not if there were none to plan for, or an earlier release made the plan."""
    return any(planned.id == step.sibling("fold-namespaces") for planned in context.plan.steps)


def unready_namespaces(step: HopStep, context: StepContext) -> Back | Failed | None:
    """Why the old controller may not be replaced yet."""
    listed = read_namespaces(context.kube()) if step.hop.moves_tenants else []
    names = some_of([found.name for found in listed if found.is_lost_to(step.version)], 10)
    if not names:
        return None
    message = f"These namespaces would drop out of their Tenants in Capsule {step.version}: {names}."
    is_planned = carries_namespaces(step, context)
    if is_planned and not step.scaling_down(context).touched:
        return Back(step.sibling("link-namespaces"), message, check_again=False)
    cause = "They came while the controller was stopping." if is_planned else "The approved plan has no step for them."
    advice = (
        f"Give each a second owner reference in {step.hop.end.tenant_api}, as docs/capsule-upgrade.md shows, and "
        "resume. Or abort and start a new run, whose plan carries them."
    )
    return needs_person("NamespacesNotCarried", f"{message} {cause}", advice)
