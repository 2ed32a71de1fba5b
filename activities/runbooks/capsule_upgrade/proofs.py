"""Whether the controller really answers. A ready pod shows neither that it is trusted nor that it converts."""

import base64
import binascii
import re
from collections.abc import Iterator

from activities.runbooks.capsule_upgrade import crds
from activities.runbooks.capsule_upgrade.release import Site
from shared.kube.admission import Webhook
from shared.kube.client import Json, Kube
from shared.models.documents import dig
from shared.models.failure import CutoverError

_PROBE = {"generateName": "aks-cutover-probe-"}
_OWNER = {"kind": "User", "name": "aks-cutover-probe"}


def shortfall(kube: Kube, site: Site) -> str | None:
    """The first thing that a working Capsule has and this one lacks."""
    controller = site.controller(kube)
    if controller is None:
        return f"the release {site} has no Deployment"
    if unready := controller.shortfall():
        return unready
    defined = crds.read_crds(kube, crds.CONVERTING)
    converting = {name: crd for name, crd in defined.items() if crds.converter_of(crd)}
    for name in (name for name, crd in defined.items() if len(crds.versions(crd)) > 1 and name not in converting):
        return f"CustomResourceDefinition {name} has several versions and no conversion webhook"
    untrusted = next(_untrusted(site.webhooks(kube, controller), converting), None)
    return untrusted or next(_unconverted(kube, converting), None) or admission_fault(kube)


def admission_fault(kube: Kube) -> str | None:
    try:
        kube.dry_run("create", "/api/v1/namespaces", {"apiVersion": "v1", "kind": "Namespace", "metadata": _PROBE})
    except CutoverError as error:
        message = error.failure.message
        # Capsule denies it if the caller is in one of its userGroups and owns no Tenant. That is an answer too.
        if re.search(r'admission webhook "[^"]*(capsule\.clastix\.io|projectcapsule\.dev)" denied', message):
            return None
        if "webhook" not in message and "denied" not in message:
            raise
        return f"a dry-run namespace create fails: {message}"
    return None


def _untrusted(webhooks: dict[str, Webhook], converting: dict[str, Json]) -> Iterator[str]:
    """A webhook that fails open would pass the dry run with any CA, so each has to share the one that converts."""
    if not webhooks:
        yield "no admission webhook points at the controller"
    converters = {f"CustomResourceDefinition {name}": crds.converter_of(crd) for name, crd in converting.items()}
    trusted = {name: _certificates(dig(found, "clientConfig", "caBundle")) for name, found in converters.items()}
    trusted |= {name: _certificates(dig(webhook.client_config, "caBundle")) for name, webhook in webhooks.items()}
    proven = trusted.get(f"CustomResourceDefinition {crds.TENANTS}")
    for name, certificates in trusted.items():
        if not certificates:
            yield f"{name} has no CA bundle yet"
        elif proven and not certificates & proven:
            yield f"{name} trusts another CA than the Tenant CRD does"


def _certificates(bundle: str | None) -> set[bytes]:
    try:
        pem = base64.b64decode(bundle or "")
    except binascii.Error:
        return set()
    return {b"".join(body.split()) for body in re.findall(rb"BEGIN CERTIFICATE-----([^-]+)-----END", pem)}


def _unconverted(kube: Kube, converting: dict[str, Json]) -> Iterator[str]:
    """Reads an object in two versions. Whichever it is stored in, one of the reads needs the webhook."""
    for name, crd in converting.items():
        storage = crds.storage_version(crd)
        served = [version["name"] for version in crd["spec"]["versions"] if version.get("served")]
        others = [api for api in served if api != storage][-1:]
        for api in [str(storage), *others]:
            try:
                # An empty list never reaches the webhook.
                if kube.first(crds.objects_of(name, api)) is None and name == crds.TENANTS and api != storage:
                    spec = {"owner": _OWNER} if api == "v1alpha1" else {"owners": [_OWNER]}
                    probe = {"apiVersion": f"{crds.GROUP}/{api}", "kind": "Tenant", "metadata": _PROBE, "spec": spec}
                    kube.dry_run("create", crds.objects_of(name, api), probe)
            except CutoverError as error:
                if error.failure.status in {None, 401}:
                    raise
                yield f"{name} does not answer as {api}: {error.failure.message}"
