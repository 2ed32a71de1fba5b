"""What a cluster serves, which its replica counts do not show. Small enough to store and compare."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from shared.kube import kinds
from shared.kube.client import Json, Kube, KubeNeed
from shared.kube.health import condition, qualified_name
from shared.kube.placement import claim_of
from shared.kube.pods import Pod, live_pod

READS = [
    KubeNeed("list", kind.plural, kind.api.rpartition("/")[0])
    for kind in (kinds.API_SERVICE, kinds.SERVICE, kinds.ENDPOINT_SLICE, kinds.VOLUME, kinds.VOLUME_ATTACHMENT)
]

# Their pods come from one template.
_REPLICATED = ("ReplicaSet ", "StatefulSet ", "DaemonSet ")


class Serving(BaseModel, frozen=True):
    """Only what works, so that what was broken before does not count afterwards."""

    api_services: list[str]
    # By Service.
    ready_endpoints: dict[str, int]
    # The Services with pods of an owner that no workload's count answers for, such as an operator.
    uncounted: list[str] = []
    addresses: dict[str, list[str]]
    attached_volumes: list[str]
    # By owner and revision, those that all of its pods have, if there are several.
    containers: dict[str, list[str]]


@dataclass(frozen=True)
class Sighting:
    """What is served now, and what is asked for now: an autoscaler may rightly have shrunk that."""

    serving: Serving
    # Why, for each APIService that is not available.
    unavailable: dict[str, str]
    wanted_endpoints: dict[str, int]
    volumes_in_use: set[str]
    # By owner and revision, the pod with the fewest containers, and those.
    leanest: dict[str, tuple[str, tuple[str, ...]]]

    def losses(self, before: Serving) -> Iterator[str]:
        """What is no longer there at all, and that others may count on."""
        for name in sorted(set(before.api_services).difference(self.serving.api_services, self.unavailable)):
            yield f"APIService {name} is gone"
        for name in sorted(before.addresses.keys() - self.wanted_endpoints):
            yield f"Service {name} is gone, and with it {', '.join(before.addresses[name])}"

    def shortfalls(self, before: Serving) -> Iterator[str]:
        """Of what is still there."""
        now = self.serving
        for name in filter(self.unavailable.__contains__, before.api_services):
            yield f"APIService {name} is not available: {self.unavailable[name]}"
        for name, count in before.ready_endpoints.items():
            wanted = self.wanted_endpoints.get(name)
            expected = 0 if wanted is None else min(count, max(wanted, int(name in before.uncounted)))
            if (ready := now.ready_endpoints.get(name, 0)) < expected:
                yield f"Service {name} has {ready} of {expected} endpoints ready"
        for name, addresses in before.addresses.items():
            if name in self.wanted_endpoints and not set(addresses) <= set(found := now.addresses.get(name, [])):
                yield f"Service {name} is at {', '.join(found) or 'no address'}, not {', '.join(addresses)}"
        for name in sorted(self.volumes_in_use.intersection(before.attached_volumes).difference(now.attached_volumes)):
            yield f"PersistentVolume {name} is not attached"
        for revision, (pod, containers) in self.leanest.items():
            if missing := [name for name in before.containers.get(revision, []) if name not in containers]:
                yield f"pod {pod} came back without its container {', '.join(missing)}, and has to be made again"


def read_serving(kube: Kube) -> Sighting:
    aggregated = (api for api in kinds.API_SERVICE.read(kube) if (api.get("spec") or {}).get("service"))
    apis = {qualified_name(api): condition(api, "Available") for api in aggregated}
    unavailable = {name: str(now.get("reason") or "no reason given") for name, now in apis.items() if not _is_true(now)}
    services = {qualified_name(service): service for service in kinds.SERVICE.read(kube)}
    ready, listed = _endpoints(kube)
    pods = _Pods(kube, services)
    attached = {
        attachment["spec"]["source"].get("persistentVolumeName") or ""
        for attachment in kinds.VOLUME_ATTACHMENT.read(kube)
        if (attachment.get("status") or {}).get("attached")
    }
    serving = Serving(
        api_services=sorted(apis.keys() - unavailable),
        ready_endpoints=+ready,
        uncounted=sorted(pods.uncounted),
        addresses={name: found for name, service in services.items() if (found := _addresses(service))},
        attached_volumes=sorted(attached - {""}),
        containers={revision: sorted(names) for revision, names in pods.common.items() if len(names) > 1},
    )
    volumes = kinds.VOLUME.read(kube) if pods.claims else ()
    in_use = {qualified_name(volume) for volume in volumes if claim_of(volume) in pods.claims}
    wanted = {name: max(pods.due[name], 1) if name in pods.due else listed[name] for name in services}
    return Sighting(serving, unavailable, wanted, in_use, pods.leanest)


def _is_true(found: Json) -> bool:
    return str(found.get("status")) == "True"


def _addresses(service: Json) -> list[str]:
    ingress = ((service.get("status") or {}).get("loadBalancer") or {}).get("ingress") or []
    return sorted(filter(None, (entry.get("ip") or entry.get("hostname") for entry in ingress)))


def _endpoints(kube: Kube) -> tuple[Counter[str], Counter[str]]:
    """By Service, those that are ready and all that are to stay. A dual-stack Service has each twice."""
    ready, listed = Counter[str](), Counter[str]()
    for part in kinds.ENDPOINT_SLICE.read(kube):
        metadata = part["metadata"]
        name = f"{metadata.get('namespace')}/{(metadata.get('labels') or {}).get('kubernetes.io/service-name')}"
        states = [endpoint.get("conditions") or {} for endpoint in part.get("endpoints") or []]
        ready[name] += sum(state.get("ready", True) for state in states)
        listed[name] += sum(not state.get("terminating") for state in states)
    return ready, listed


class _Pods:
    """What one pass over the pods shows."""

    def __init__(self, kube: Kube, services: dict[str, Json]) -> None:
        # Each Service is filed under one label that it asks for, so that a pod is held against few.
        self._selectors = defaultdict(list)
        for name, service in services.items():
            if selector := (service.get("spec") or {}).get("selector"):
                self._selectors[name.partition("/")[0], max(selector.items())].append((name, selector.items()))
        # By Service, the pods that owe it an endpoint.
        self.due = Counter[str]()
        self.uncounted, self.claims = set[str](), set[str]()
        self.leanest: dict[str, tuple[str, tuple[str, ...]]] = {}
        self.common: dict[str, set[str]] = {}
        for manifest in kinds.POD.read(kube):
            if (pod := live_pod(manifest)) and not pod.leaving:
                self._add(pod, is_counted=_is_counted(pod, manifest))

    def _add(self, pod: Pod, *, is_counted: bool) -> None:
        self.claims.update(pod.claims)
        filed = (found for label in pod.labels.items() for found in self._selectors.get((pod.namespace, label), ()))
        services = [name for name, selector in filed if selector <= pod.labels.items()]
        # A rolling update's extra pod owes its Service nothing yet.
        self.due.update(dict.fromkeys(services, int(pod.ready or not is_counted)))
        self.uncounted.update(services if pod.owner and not is_counted else ())
        if pod.containers and pod.owner.startswith(_REPLICATED):
            revision = f"{pod.owner} {pod.labels.get('controller-revision-hash', '')}".strip()
            self.common.setdefault(revision, set(pod.containers)).intersection_update(pod.containers)
            if revision not in self.leanest or len(pod.containers) < len(self.leanest[revision][1]):
                self.leanest[revision] = pod.name, pod.containers


def _is_counted(pod: Pod, manifest: Json) -> bool:
    """Its workload is held to its own count, or is a Job. An operator may have kinds of the same names."""
    apis = {owner.get("apiVersion") for owner in manifest["metadata"].get("ownerReferences") or []}
    is_usual = "pod-template-hash" in pod.labels or pod.owner.startswith(("StatefulSet ", "DaemonSet "))
    return pod.owner.startswith("Job ") or (is_usual and apis <= {None, "apps/v1"})
