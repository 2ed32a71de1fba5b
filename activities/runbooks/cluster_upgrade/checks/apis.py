"""Who still uses an API that a version on the way has removed."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial

from activities.kit.check import Findings, blocker, can_be_asked, check, unread, warning
from activities.kit.reading import attempt
from activities.runbooks.cluster_upgrade import removed_apis
from activities.runbooks.cluster_upgrade.removed_apis import REMOVALS, Removal
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from shared.arm.versions import minor
from shared.kube.client import Json, Kube
from shared.kube.health import qualified_name
from shared.models.plan import Finding
from shared.text import some_of

_READS = {"GET", "LIST", "WATCH"}
_KUBERNETES_OWN = ("api-priority-and-fairness-", "kube-apiserver", "kube-controller-manager")
_RECENT = timedelta(days=30)


def _goes_up(snapshot: UpgradeSnapshot) -> bool:
    return can_be_asked(snapshot) and minor(snapshot.target) > minor(snapshot.cluster.version)


def _is_on_the_way(snapshot: UpgradeSnapshot, gone_in: int) -> bool:
    return minor(snapshot.cluster.version) < gone_in <= minor(snapshot.target)


def _removals(snapshot: UpgradeSnapshot) -> list[Removal]:
    return [removal for removal in REMOVALS if _is_on_the_way(snapshot, removal.gone_in)]


def _writers(snapshot: UpgradeSnapshot, removals: list[Removal]) -> dict[tuple[Removal, str], list[tuple[str, Json]]]:
    """By API and field manager, each object's name and entry."""
    found, present = defaultdict(list), minor(snapshot.cluster.version)
    for removal, item, entries in snapshot.kubernetes.ask(
        lambda kube: [*removed_apis.written(kube, removals, present)]
    ):
        for entry in entries:
            if not (manager := str(entry.get("manager"))).startswith(_KUBERNETES_OWN):
                found[removal, manager].append((qualified_name(item), entry))
    return found


@check("removed-api-requested", when=_goes_up)
def removed_api_requested(snapshot: UpgradeSnapshot) -> Findings:
    """The API server's metrics show requests to an API that a version on the way has removed, reads included."""
    for api, resource, gone_in, verbs in snapshot.kubernetes.ask(removed_apis.requested):
        if not _is_on_the_way(snapshot, gone_in):
            continue
        known = [removal for removal in REMOVALS if (removal.api, removal.resource) == (api, resource)]
        writers = attempt(partial(_writers, snapshot, known))
        names = [] if writers.failure else sorted({manager for _, manager in writers.value})
        effect = "AKS refuses the upgrade for 12 hours after a write" if set(verbs) - _READS else "A reader just breaks"
        message = f"1.{gone_in} no longer serves it, and it has been asked to {', '.join(verbs) or 'answer'}. {effect}."
        who = f"{some_of(names)} has written with it. " if names else ""
        fix = f"{who}The audit log names each caller, under k8s.io/removed-release. Upgrade them, then waive this."
        stops = [minor(upgrade.hop.version) for upgrade in snapshot.upgrades]
        early = [removal for removal in known if removal.replaced_in > minor(snapshot.cluster.version)]
        if early and any(early[0].replaced_in <= stop < gone_in for stop in stops):
            later = f"Until 1.{early[0].replaced_in} Kubernetes itself uses it. The run checks again before each stage."
            yield warning(f"{api} {resource}", f"{message} {later}", fix)
        else:
            yield blocker(f"{api} {resource}", message, fix)


@check("removed-api-written", when=_goes_up)
def removed_api_written(snapshot: UpgradeSnapshot) -> Findings:
    """managedFields show that somebody writes with such an API. If that was over 30 days ago, it is a warning."""
    for (removal, manager), objects in _writers(snapshot, _removals(snapshot)).items():
        now = snapshot.inputs.now
        last = max(datetime.fromisoformat(entry.get("time") or now.isoformat()) for _, entry in objects)
        names = some_of(sorted({name for name, _ in objects}))
        yield (blocker if now - last < _RECENT else warning)(
            f"{removal.kind} of {manager}",
            f"{manager} wrote {names} as {removal.api} on {last:%Y-%m-%d}. That is gone in 1.{removal.gone_in}.",
            "Change the apiVersion in its manifests, or upgrade it, and have it write them again.",
        )


@check("removed-api-in-helm", when=_goes_up)
def removed_api_in_helm(snapshot: UpgradeSnapshot) -> Findings:
    """A Helm release's stored manifest has such an API, so Helm could not upgrade it afterwards. This reads Secrets."""
    removals = _removals(snapshot)

    def examine(kube: Kube) -> list[Finding]:
        return [found for secret in removed_apis.helm_secrets(kube, removals) for found in _release(secret, removals)]

    yield from snapshot.kubernetes.ask(examine)


def _release(secret: Json, removals: list[Removal]) -> Findings:
    metadata = secret["metadata"]
    subject = f"Helm release {metadata.get('namespace')}/{metadata['labels'].get('name')}"
    found = attempt(lambda: removed_apis.in_release(secret, removals))
    if found.failure:
        yield unread(subject, found.failure)
    elif objects := [f"{it.kind} {name} as {it.api}, gone in 1.{it.gone_in}" for it, name in found.value]:
        message = f"Its stored manifest has {some_of(objects, between='; ')}. Helm could then no longer upgrade it."
        yield blocker(subject, message, "Upgrade the release first, to a chart that has the newer API.")
