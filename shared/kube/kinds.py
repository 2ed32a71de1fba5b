"""The kinds of object that checks may read, each with the fields that are kept of it.

A world file holds exactly these, so a rehearsal never lacks what a check needs. The rest may hold secrets.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shared.kube import match_conditions, services
from shared.kube.client import Json, Kube
from shared.kube.inventory import list_if_installed
from shared.kube.pods import STATIC_POD

OWNERSHIP = ("meta.helm.sh/release-namespace", "meta.helm.sh/release-name")
TOOL_MARKS = {
    "helm.toolkit.fluxcd.io/name": "Flux",
    "argocd.argoproj.io/instance": "Argo CD",
    "argocd.argoproj.io/tracking-id": "Argo CD",
}

# True keeps a field whole. A mapping keeps those parts of it, or of each of its items. A function chooses.
_READY = {"conditions": {"type": True, "status": True, "lastTransitionTime": True}}
_METADATA = {
    **dict.fromkeys(["name", "namespace", "labels", "generation", "deletionTimestamp"], True),
    "ownerReferences": {"apiVersion": True, "kind": True, "name": True},
    "annotations": dict.fromkeys([STATIC_POD, *OWNERSHIP, *TOOL_MARKS], True),
}
_CONTAINER = {
    "name": True,
    "ports": {"name": True, "containerPort": True},
    "resources": {"requests": True, "limits": True},
    "restartPolicy": True,
    "volumeMounts": dict.fromkeys(["name", "mountPath", "readOnly"], True),
}
_PLACEMENT = {
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "hostNetwork": True,
    **dict.fromkeys(["nodeName", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"], True),
    "volumes": dict.fromkeys(["name", "persistentVolumeClaim", "emptyDir", "hostPath"], True),
}
_TEMPLATE = {"selector": True, "template": {"metadata": {"labels": True}, "spec": _PLACEMENT}}
_CLAIM = dict.fromkeys(["accessModes", "resources", "storageClassName", "volumeName"], True)
_VOLUME = {
    **dict.fromkeys(["accessModes", "capacity", "storageClassName", "nodeAffinity", "local", "hostPath"], True),
    "claimRef": {"namespace": True, "name": True},
    "csi": {"driver": True},
    "portworxVolume": {"volumeID": True},
}
_STORAGE_CLASS = dict.fromkeys(["provisioner", "volumeBindingMode", "allowedTopologies"], True)
_REPLICAS = {
    "spec": {"replicas": True, "volumeClaimTemplates": {"metadata": {"name": True}, "spec": _CLAIM}, **_TEMPLATE},
    "status": {"replicas": True, "readyReplicas": True},
}
_BUDGET_STATUS = ["observedGeneration", "expectedPods", "currentHealthy", "desiredHealthy", "disruptionsAllowed"]
_SERVICE_REFERENCE = dict.fromkeys(["namespace", "name", "port"], True)
_WEBHOOK = {
    **dict.fromkeys(["name", "failurePolicy", "rules", "namespaceSelector", "objectSelector"], True),
    "matchConditions": match_conditions.without_secrets,
    "clientConfig": {"service": _SERVICE_REFERENCE},
}
_SERVICE = {
    "metadata": {
        **_METADATA,
        "uid": True,
        "annotations": dict.fromkeys([*services.ANNOTATIONS, *OWNERSHIP], True),
        "managedFields": {"manager": True},
    },
    "spec": dict.fromkeys(
        ["type", "ipFamilies", "loadBalancerIP", "loadBalancerClass", "selector", "ports", "externalTrafficPolicy"],
        True,
    ),
    "status": {"loadBalancer": True},
}
_INGRESS = {
    "metadata": {**_METADATA, "annotations": {"kubernetes.io/ingress.class": True}},
    "spec": {"ingressClassName": True},
}


class Kind(NamedTuple):
    # Without a version, for a custom resource that may not be installed.
    api: str
    name: str
    plural: str
    fields: Json

    def read(self, kube: Kube) -> Iterator[Json]:
        if self.api == "v1" or "/" in self.api:
            listed = kube.list(f"/{'api' if self.api == 'v1' else 'apis'}/{self.api}/{self.plural}")
        else:
            listed = list_if_installed(kube, self.api, self.plural)
        return (cut_down(item.get("apiVersion", self.api), self.name, item, self.fields) for item in listed)


_NODE = {"spec": {"taints": True, "unschedulable": True}, "status": {**_READY, "nodeInfo": {"kubeletVersion": True}}}
NODE = Kind("v1", "Node", "nodes", _NODE)
POD = Kind("v1", "Pod", "pods", {"spec": _PLACEMENT, "status": {"phase": True, "podIP": True, **_READY}})
WORKLOADS = [
    Kind("apps/v1", "Deployment", "deployments", _REPLICAS),
    Kind("apps/v1", "StatefulSet", "statefulsets", _REPLICAS),
    Kind(
        "apps/v1",
        "DaemonSet",
        "daemonsets",
        {"spec": _TEMPLATE, "status": {"desiredNumberScheduled": True, "numberReady": True}},
    ),
]
CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs", {"spec": {"jobTemplate": {"spec": _TEMPLATE}}})
BUDGET = Kind(
    "policy/v1",
    "PodDisruptionBudget",
    "poddisruptionbudgets",
    {"spec": True, "status": dict.fromkeys(_BUDGET_STATUS, True)},
)
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", {"spec": _VOLUME, "status": {"phase": True}})
CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", {"spec": _CLAIM, "status": {"phase": True}})
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", _STORAGE_CLASS)
SERVICE = Kind("v1", "Service", "services", _SERVICE)
INGRESS = Kind("networking.k8s.io/v1", "Ingress", "ingresses", _INGRESS)
INGRESS_CLASS = Kind("networking.k8s.io/v1", "IngressClass", "ingressclasses", {"spec": {"controller": True}})
NAMESPACE = Kind("v1", "Namespace", "namespaces", {})
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", {"endpoints": {"conditions": True}})
VOLUME_ATTACHMENT = Kind(
    "storage.k8s.io/v1",
    "VolumeAttachment",
    "volumeattachments",
    {"spec": {"nodeName": True, "source": {"persistentVolumeName": True}}, "status": {"attached": True}},
)
API_SERVICE = Kind(
    "apiregistration.k8s.io/v1",
    "APIService",
    "apiservices",
    {
        "spec": {"service": _SERVICE_REFERENCE},
        "status": {"conditions": dict.fromkeys(["type", "status", "reason"], True)},
    },
)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", {"spec": True})
WEBHOOK_CONFIGURATIONS = [
    Kind("admissionregistration.k8s.io/v1", name, f"{name.lower()}s", {"webhooks": _WEBHOOK})
    for name in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
]
CALICO_POLICIES = [
    Kind("crd.projectcalico.org", name, f"{name.lower()[:-1]}ies", {})
    for name in ("GlobalNetworkPolicy", "NetworkPolicy")
]
KAITO_WORKSPACE = Kind("kaito.sh", "Workspace", "workspaces", {})
ALL = [NODE, POD, *WORKLOADS, CRON_JOB, BUDGET, VOLUME, CLAIM, STORAGE_CLASS, SERVICE, INGRESS, NETWORK_POLICY]
ALL += [
    INGRESS_CLASS,
    NAMESPACE,
    ENDPOINT_SLICE,
    VOLUME_ATTACHMENT,
    API_SERVICE,
    *WEBHOOK_CONFIGURATIONS,
    KAITO_WORKSPACE,
]


def cut_down(api_version: str, kind: str, item: Json, fields: Json) -> Json:
    return {"apiVersion": api_version, "kind": kind, **_kept(item, {"metadata": _METADATA, **fields})}


def _kept(value: Any, fields: Any) -> Any:
    if fields is True:
        return value
    if isinstance(value, list):
        return [_kept(item, fields) for item in value]
    if callable(fields):
        return fields(value)
    return {name: _kept(value[name], inner) for name, inner in fields.items() if value.get(name) is not None}
