"""Which pods belong to which workload, and which stand behind a Service."""

from aks_cutover.simulator.label_selectors import labels_of, selects
from aks_cutover.simulator.objects import ObjectStore, plural_of
from aks_cutover.simulator.wire import Json, at

READY_COUNTS = {"deployments": "readyReplicas", "statefulsets": "readyReplicas", "daemonsets": "numberReady"}


def key_of(manifest: Json) -> str:
    return f"{manifest['kind']}/{manifest['metadata'].get('namespace')}/{manifest['metadata']['name']}"


def is_live(pod: Json) -> bool:
    return at(pod, "status", "phase") not in {"Succeeded", "Failed"}


def owner_of(objects: ObjectStore, pod: Json) -> Json | None:
    namespace = pod["metadata"]["namespace"]
    for owner in pod["metadata"].get("ownerReferences") or []:
        kind, name = str(owner.get("kind")), str(owner.get("name"))
        # A Deployment's ReplicaSet has its name and a hash.
        for deployment in (name.rpartition("-")[0], name) if kind == "ReplicaSet" else ():
            if found := objects.find("apps", "deployments", deployment, namespace):
                return found
        return objects.find("apps", plural_of(kind), name, namespace)
    return None


def template_of(workload: Json) -> Json:
    """The pod that it makes, as far as the world says."""
    template = at(workload, "spec", "template")
    labels = labels_of(template) or at(workload, "spec", "selector", "matchLabels") or {}
    metadata = {"namespace": workload["metadata"]["namespace"], "labels": labels}
    return {"metadata": metadata, "spec": at(template, "spec") or {}}


def behind(objects: ObjectStore, namespace: str, service: str) -> list[Json]:
    """The Service's pods. In a world that lists none they are templates, or else only the selector's labels."""
    labels = at(objects.find("", "services", service, namespace), "spec", "selector")
    if not labels:
        return []

    def selected(pods: list[Json]) -> list[Json]:
        local = (pod for pod in pods if pod["metadata"]["namespace"] == namespace and is_live(pod))
        return [pod for pod in local if selects({"matchLabels": labels}, labels_of(pod))]

    return (
        selected(objects.all("", "pods"))
        or selected([template_of(found) for plural in READY_COUNTS for found in objects.all("apps", plural)])
        or [{"metadata": {"namespace": namespace, "labels": labels}}]
    )


def is_unserved(objects: ObjectStore, namespace: str, service: str) -> bool:
    """By what the world says. One that lacks the API server's own Service leaves Services out."""
    found = objects.find("", "services", service, namespace)
    if not at(found, "spec", "selector"):
        return found is None and objects.find("", "services", "kubernetes", "default") is not None
    pods = behind(objects, namespace, service)
    ready = [
        template_of(workload)
        for plural, count in READY_COUNTS.items()
        for workload in objects.all("apps", plural)
        if at(workload, "status", count) or ("status" not in workload and at(workload, "spec", "replicas") != 0)
    ]
    return not any(pod in ready or _is_ready(pod) for pod in pods)


def _is_ready(pod: Json) -> bool:
    """One that was written by hand has conditions only to say that it is unwell."""
    if not (conditions := at(pod, "status", "conditions")):
        return "kind" in pod and at(pod, "status", "phase") in {None, "Running"}
    return any((entry.get("type"), entry.get("status")) == ("Ready", "True") for entry in conditions)
