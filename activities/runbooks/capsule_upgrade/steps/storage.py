"""Rewrites every object in its CRD's storage version, and only then says that no other is stored."""

from functools import partial
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult
from activities.kit.step import Needs
from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.steps.base import HopStep, persistently, quick_change, while_there_is_time
from shared.kube.client import Json, Kube, KubeNeed
from shared.kube.health import qualified_name
from shared.store.run_transaction import RunTransaction

BATCH = 250


class RewriteObjects(HopStep, frozen=True):
    kind = "rewrite_objects"
    title = "Rewrite every object in its new version, and prune storedVersions"
    effect = "permanent"
    by_hand = (
        "If a webhook refuses an object as it is, correct that object. Then resume, or abort: Capsule works as it is."
    )
    seconds = 60

    def needs_fresh_checks(self, context: StepContext) -> bool:
        return False

    def rights(self, snapshot: Any) -> Needs:
        yield KubeNeed("patch", "tenants", crds.GROUP)
        yield KubeNeed("patch", "customresourcedefinitions", "apiextensions.k8s.io", "status")

    def look(self, context: StepContext) -> StepResult:
        kube = context.kube()
        for name, crd in crds.read_crds(kube, self.kept_chart(context).crds).items():
            api = str(crds.storage_version(crd))
            if crds.stored_versions(crd) == [api]:
                continue
            # Nothing shows which version an object is stored in. Those that are made meanwhile get the new one.
            done = context.progress.memo.get(name, "")
            left = sorted(
                (item for item in kube.list(crds.objects_of(name, api)) if qualified_name(item) > done),
                key=qualified_name,
            )
            if batch := left[:BATCH]:
                summary = f"Rewrite {len(batch)} of {name} as {api}, from {qualified_name(batch[0])}"
                return quick_change(summary, partial(self._rewrite, context, name, api, batch))
            pruned = {
                "metadata": {"resourceVersion": crd["metadata"]["resourceVersion"]},
                "status": {"storedVersions": [api]},
            }
            prune = partial(kube.patch, f"{crds.CRDS}/{name}/status", pruned)
            return quick_change(f"Prune the storedVersions of {name} to {api}", prune)
        return Done("Every CRD stores one version")

    def _rewrite(self, context: StepContext, name: str, api: str, batch: list[Json]) -> None:
        kube, done = context.kube(), ""

        def note(transaction: RunTransaction) -> None:
            memo = transaction.run.progress(self.id).memo
            memo[name] = max(done, memo.get(name, ""))

        for item in while_there_is_time(batch):
            persistently(partial(_touch, kube, name, api, item), passing_over={404})
            done = qualified_name(item)
        # Only now, since an intent is stored even if its write never happens.
        context.services.run_store.change(context.run.id, note)


def _touch(kube: Kube, name: str, api: str, item: Json) -> None:
    """A patch that changes nothing still stores the object anew, and cannot overwrite anybody's edit."""
    metadata = item["metadata"]
    collection = crds.objects_of(name, api, metadata.get("namespace"))
    kube.patch(f"{collection}/{metadata['name']}", {"metadata": {"name": metadata["name"]}})
