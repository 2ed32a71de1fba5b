"""The certificate that Capsule makes for itself, where cert-manager does not."""

from collections.abc import Iterable
from urllib.parse import quote

from activities.runbooks.capsule_upgrade.helm.releases import secrets_in
from shared.kube.client import Json
from shared.models.documents import dig

# From here Capsule wants more names in it, and exits if the Secret has a CA without its key, as it has before 0.13.
NEEDS_ITS_KEY_FROM = "0.13.2"
CA, KEY = "ca.crt", "ca.key"


def own_secrets(namespace: str, configurations: Iterable[Json]) -> list[str]:
    """Their paths."""
    own = [found["spec"] for found in configurations if (found.get("spec") or {}).get("enableTLSReconciler")]
    names = [dig(spec, "overrides", "TLSSecretName") or "capsule-tls" for spec in own]
    return [f"{secrets_in(namespace)}/{quote(name, safe='')}" for name in names]
