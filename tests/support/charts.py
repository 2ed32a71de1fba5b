"""A small chart in the shape of Capsule's, with CRDs of its own or with Capsule's real ones.

Up to 0.3.0 its archives may not change by a byte: their digests are in the hashes that tests/released holds.
"""

import gzip
import io
import json
import tarfile
from functools import cache
from pathlib import Path

import yaml

SOURCE = Path(__file__).parent / "capsule_chart"
GROUP = "capsule.clastix.io"
CHARTS = {"0.0.5": "0.0.19", "0.1.3": "0.1.12", "0.2.1": "0.3.1", "0.3.0": "0.4.0"}
LATER = {"0.4.2": "0.5.3", "0.5.0": "0.6.0"}
LATER |= {name: name for name in ("0.6.2", "0.7.0", "0.7.4", "0.8.1", "0.9.0", "0.10.9", "0.11.2", "0.12.4")}
LATER |= {name: name for name in ("0.13.11", "0.14.0")}
_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def definition(kind, versions, scope="Cluster", spec=_OPEN):
    """The last version is the stored one."""
    plural = f"{kind.lower()}{'es' if kind.endswith('s') else 's'}"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": _OPEN}}}
    service = {"namespace": "capsule-system", "name": "capsule-webhook-service", "path": "/convert"}
    webhook = {"clientConfig": {"service": service}, "conversionReviewVersions": ["v1"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": name, "served": True, "storage": name == versions[-1], "schema": schema} for name in versions
            ],
            "conversion": {"strategy": "Webhook", "webhook": webhook} if len(versions) > 1 else {"strategy": "None"},
        },
    }


def minor_of(version):
    return int(version.split(".")[1])


def own_crds(version):
    minor = minor_of(version)
    first = int(minor >= 5)
    crds = [definition("Tenant", ["v1alpha1", "v1beta1", "v1beta2"][first : minor + 1])]
    crds += [definition("CapsuleConfiguration", ["v1alpha1", "v1beta2"][first:minor])] if minor else []
    crds += [definition("TenantResource", ["v1beta2"], "Namespaced")] if minor >= 2 else []
    crds += [definition("RuleStatus", ["v1beta2"], "Namespaced")] if minor >= 13 else []
    for crd in crds if minor >= 7 else []:
        del crd["spec"]["conversion"]
    if minor >= 13:
        promotion = {"allowOwnerPromotion": {"type": "boolean", "default": True}}
        spec = _OPEN | {"properties": {"permissions": _OPEN | {"properties": promotion}}}
        crds[0]["spec"]["versions"] = definition("Tenant", ["v1beta1", "v1beta2"], spec=spec)["spec"]["versions"]
    return {f"crds/{crd['spec']['names']['plural']}.yaml": json.dumps(crd) for crd in crds}


def later_values(minor):
    """The defaults move and change where Capsule's do."""
    values = yaml.safe_load((SOURCE / "later" / "values.yaml").read_text())
    options = values["manager"]["options"]
    if minor >= 7:
        values |= {"crds": {"install": True}, "webhooks": {"hooks": values["webhooks"]}}
        options["capsuleUserGroups"] = ["projectcapsule.dev"]
    if minor >= 12:
        options |= {"capsuleUserGroups": [], "users": [{"kind": "Group", "name": "projectcapsule.dev"}]}
    if minor >= 13:
        values |= {"tls": {"enableController": False, "create": False}, "certManager": {"generateCertificates": True}}
    return values


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"capsule/{name}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)


def chart(version, crds=None, files=None):
    about = {"apiVersion": "v2", "name": "capsule", "version": (CHARTS | LATER)[version], "appVersion": version}
    source = SOURCE / "later" if version in LATER else SOURCE
    own = {f"templates/{path.name}": path.read_text() for path in sorted((source / "templates").iterdir())}
    is_later = version in LATER
    own["values.yaml"] = (
        json.dumps(later_values(minor_of(version))) if is_later else (SOURCE / "values.yaml").read_text()
    )
    return packed(
        {"Chart.yaml": json.dumps(about)} | own | (own_crds(version) if crds is None else crds) | (files or {})
    )


_plain_chart = cache(chart)


class ChartFolder:
    """A folder with a chart for each version."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for version in CHARTS | LATER:
            self.path(version).write_bytes(_plain_chart(version))

    def path(self, version):
        return self.folder / f"capsule-{(CHARTS | LATER)[version]}.tgz"

    def put(self, version, crds=None, files=None):
        self.path(version).write_bytes(chart(version, crds, files))
