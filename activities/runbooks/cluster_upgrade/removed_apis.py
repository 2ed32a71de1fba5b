"""The APIs that Kubernetes has stopped serving, and the three traces that their use leaves in a cluster."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from shared.arm.cluster import Cluster
from shared.arm.versions import minor
from shared.kube import helm_records, kinds
from shared.kube.client import Json, Kube, KubeNeed
from shared.kube.documents import mappings
from shared.kube.inventory import list_if_installed
from shared.models.failure import CutoverError


class Removal(NamedTuple):
    # The minor version that no longer serves it.
    gone_in: int
    api: str
    kind: str
    # The first minor version with an API that lasts. Before that even Kubernetes itself uses this one.
    replaced_in: int = 0

    @property
    def group(self) -> str:
        return self.api.partition("/")[0]

    @property
    def resource(self) -> str:
        return re.sub(r"ys$", "ies", re.sub(r"sss$", "sses", f"{self.kind.lower()}s"))


_FLOW = [("flowcontrol.apiserver.k8s.io/", kind) for kind in ("FlowSchema", "PriorityLevelConfiguration")]
# From Kubernetes' deprecation guide and, after 1.32, the lifecycle tags in its source.
REMOVALS = [
    Removal(25, "autoscaling/v2beta1", "HorizontalPodAutoscaler", 23),
    Removal(25, "batch/v1beta1", "CronJob", 21),
    Removal(25, "discovery.k8s.io/v1beta1", "EndpointSlice", 21),
    Removal(25, "events.k8s.io/v1beta1", "Event", 19),
    Removal(25, "node.k8s.io/v1beta1", "RuntimeClass", 20),
    Removal(25, "policy/v1beta1", "PodDisruptionBudget", 21),
    Removal(25, "policy/v1beta1", "PodSecurityPolicy"),
    Removal(26, "autoscaling/v2beta2", "HorizontalPodAutoscaler", 23),
    *(Removal(26, f"{group}v1beta1", kind, 23) for group, kind in _FLOW),
    Removal(27, "storage.k8s.io/v1beta1", "CSIStorageCapacity", 24),
    *(Removal(29, f"{group}v1beta2", kind, 26) for group, kind in _FLOW),
    *(Removal(32, f"{group}v1beta3", kind, 29) for group, kind in _FLOW),
    Removal(33, "authentication.k8s.io/v1beta1", "SelfSubjectReview", 28),
    Removal(34, "admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy", 30),
    Removal(34, "admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicyBinding", 30),
    Removal(37, "networking.k8s.io/v1beta1", "IPAddress", 33),
    Removal(37, "networking.k8s.io/v1beta1", "ServiceCIDR", 33),
    Removal(37, "storage.k8s.io/v1beta1", "VolumeAttributesClass", 34),
]
# Those that go later were served only where somebody turned them on.
_LAST_SERVED_BY_DEFAULT = 32
_NOT_LISTED = {"Event", "SelfSubjectReview", "PodSecurityPolicy"}
_SAMPLE = re.compile(r"^(apiserver_requested_deprecated_apis|apiserver_request_total)\{(.*)\} (\S+)$", re.MULTILINE)
_HELM = {"owner": "helm", "status": "deployed"}
_WRITERS = {
    "metadata": {"name": True, "namespace": True, "managedFields": {"apiVersion": True, "manager": True, "time": True}}
}


class Requested(NamedTuple):
    api: str
    resource: str
    gone_in: int
    verbs: list[str]


def requested(kube: Kube) -> list[Requested]:
    """By the metrics of the one API server that answers, since it was started."""
    text = kube.text("/metrics")
    if "apiserver_" not in text:
        raise CutoverError.of("UnexpectedBody", "The answer to /metrics is not an API server's.")
    gone_in: dict[tuple[str, str], int] = {}
    verbs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for metric, pairs, value in _SAMPLE.findall(text):
        labels = defaultdict(str, re.findall(r'(\w+)="([^"]*)"', pairs))
        key = f"{labels['group']}/{labels['version']}".lstrip("/"), labels["resource"]
        if float(value) and metric == "apiserver_request_total":
            verbs[key].add(labels["verb"])
        elif float(value) and labels["removed_release"]:
            gone_in[key] = minor(labels["removed_release"])
    return [Requested(*key, release, sorted(verbs[key])) for key, release in sorted(gone_in.items())]


def written(kube: Kube, removals: list[Removal], present: int) -> Iterator[tuple[Removal, Json, list[Json]]]:
    """Each object, with the entries of its managedFields that name the API."""
    for removal in removals:
        # To list it before there is another API would itself be a use of this one.
        is_listed = removal.kind not in _NOT_LISTED and removal.replaced_in <= present
        if is_listed and _is_worth_asking(kube, [removal], KubeNeed("list", removal.resource, removal.group)):
            for item in list_if_installed(kube, removal.group, removal.resource):
                entries = item["metadata"].get("managedFields") or []
                if old := [entry for entry in entries if entry.get("apiVersion") == removal.api]:
                    yield removal, item, old


def helm_secrets(kube: Kube, removals: list[Removal]) -> Iterator[Json]:
    """Those of the revisions that are in force."""
    if removals and _is_worth_asking(kube, removals, KubeNeed("list", "secrets")):
        selector = ",".join(map("=".join, _HELM.items()))
        for secret in kube.list("/api/v1/secrets", labelSelector=selector):
            yield from [secret] if _HELM.items() <= (secret["metadata"].get("labels") or {}).items() else []


def in_release(secret: Json, removals: list[Removal]) -> list[tuple[Removal, str]]:
    """With the name of each object."""
    manifest = str(helm_records.decoded(secret).get("manifest") or "")
    by_type = {(removal.api, removal.kind): removal for removal in removals if removal.api in manifest}
    documents = mappings(manifest, "Its manifest", lambda why: helm_records.unreadable(secret)) if by_type else []
    objects = [
        item for found in documents for item in (found.get("items") or [] if found.get("kind") == "List" else [found])
    ]
    return [
        (by_type[key], str((item.get("metadata") or {}).get("name")))
        for item in objects
        if (key := (item.get("apiVersion"), item.get("kind"))) in by_type
    ]


def _is_worth_asking(kube: Kube, removals: list[Removal], need: KubeNeed) -> bool:
    """Nobody has to have rights to look for an API that the cluster does not serve."""
    if any(removal.gone_in <= _LAST_SERVED_BY_DEFAULT for removal in removals) or kube.may(need):
        return True
    served = {version["groupVersion"] for group in kube.get("/apis")["groups"] for version in group["versions"]}
    return any(removal.api in served for removal in removals)


def saved_objects(kube: Kube, cluster: Cluster) -> Iterator[Json]:
    """Helm's releases are left out, since a snapshot asks for no Secret."""
    present = minor(cluster.version)
    ahead = [removal for removal in REMOVALS if removal.gone_in > present]
    if lines := [line for found in requested(kube) for line in _as_metrics(found)]:
        yield {"apiVersion": "simulator.aks-cutover/v1", "kind": "Metric", "metadata": {"name": "api"}, "lines": lines}
    for removal, item, _ in written(kube, ahead, present):
        yield kinds.cut_down(item.get("apiVersion", f"{removal.group}/v1"), removal.kind, item, _WRITERS)


def _as_metrics(found: Requested) -> Iterator[str]:
    group, _, version = found.api.rpartition("/")
    labels = f'group="{group}",version="{version}",resource="{found.resource}"'
    yield f'apiserver_requested_deprecated_apis{{{labels},removed_release="1.{found.gone_in}"}} 1'
    yield from (f'apiserver_request_total{{{labels},verb="{verb}"}} 1' for verb in found.verbs)
