"""The certificate that Capsule makes for itself, where cert-manager does not."""

from functools import partial
from urllib.parse import quote

from activities.kit.context import StepContext
from activities.kit.results import Change, Wait
from activities.runbooks.capsule_upgrade.helm.releases import secrets_in
from activities.runbooks.capsule_upgrade.hops import NEEDS_ITS_CA_KEY_FROM, crosses
from activities.runbooks.capsule_upgrade.steps.base import quick_change
from activities.runbooks.capsule_upgrade.steps.outage import OutageStep
from shared.models.documents import dig


def dropping_the_old_ca(step: OutageStep, context: StepContext) -> Change | Wait | None:
    """Whichever controller starts next makes a new one. An old pod would make another without a key."""
    kube, backup = context.kube(), step.backup(context)
    if not crosses(backup.release().app_version, step.version, NEEDS_ITS_CA_KEY_FROM):
        return None
    for spec in (found.get("spec") or {} for found in backup.configurations().values() if step.site.owns(found)):
        name = dig(spec, "overrides", "TLSSecretName") or "capsule-tls"
        path = f"{secrets_in(step.site.namespace)}/{quote(name, safe='')}"
        secret = kube.find(path) if spec.get("enableTLSReconciler") else None
        if dig(secret, "data", "ca.crt") and not dig(secret, "data", "ca.key"):
            summary = f"Take ca.crt out of the Secret {name}, so that Capsule makes a CA whose key it keeps"
            dropping = partial(kube.patch, path, {"data": {"ca.crt": None}})
            return step.stopping(context) or quick_change(summary, dropping)
    return None
