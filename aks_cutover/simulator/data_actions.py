"""Azure RBAC for Kubernetes. Requests become data actions as in Guard, the webhook that AKS runs for this."""

import re

from aks_cutover.simulator.authorization import rights_at
from aks_cutover.simulator.wire import Json, Request, at
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import CLUSTERS

_RESOURCE = re.compile(
    r"/(?:api/v1|apis/(?P<group>[^/]+)/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/[^/]+(?:/(?P<part>[^/]+).*)?)?"
)
_OWN_ACCESS = ("authorization.k8s.io", "selfsubjectaccessreviews")
_VERBS = {"GET": "read", "DELETE": "delete"}
_METHODS = {"get": "GET", "list": "GET", "watch": "GET", "delete": "DELETE", "deletecollection": "DELETE"}
_BUILT_IN = re.compile(
    r"|apps|autoscaling|batch|extensions|policy|(admissionregistration|apiextensions|apiregistration|authentication"
    r"|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|metrics|networking|node"
    r"|rbac\.authorization|scheduling|storage)\.k8s\.io"
)


def lacking(world: World, cluster: Json, request: Request, path: str) -> str | None:
    """The data action that this request needs and the caller does not have."""
    # Kubernetes' own default bindings let everyone read the discovery documents, and ask what they may do.
    resource = _RESOURCE.fullmatch(path.rstrip("/"))
    if path == "/metrics" and not _is_allowed(world, cluster, f"{CLUSTERS}/metrics/read", None):
        return f"{CLUSTERS}/metrics/read"
    if resource is None or (resource["group"], resource["plural"]) == _OWN_ACCESS:
        return None
    action = _action(request.method, resource["group"] or "", resource["plural"], resource["part"])
    return None if _is_allowed(world, cluster, action, resource["namespace"]) else action


def review(world: World, cluster: Json, body: Json) -> Json:
    """Answers a SelfSubjectAccessReview."""
    asked = at(body, "spec", "resourceAttributes") or {}
    method = _METHODS.get(asked.get("verb") or "", "POST")
    action = _action(method, asked.get("group") or "", asked.get("resource") or "", asked.get("subresource"))
    return body | {"status": {"allowed": not asked or _is_allowed(world, cluster, action, asked.get("namespace"))}}


def _is_allowed(world: World, cluster: Json, action: str, namespace: str | None) -> bool:
    profile = at(cluster, "properties", "aadProfile") or {}
    uses_azure_rbac = any(name.lower() == "enableazurerbac" and value for name, value in profile.items())
    if not (uses_azure_rbac and world.simulation.limits_kubernetes):
        return True
    scope = cluster["id"] + (f"/namespaces/{namespace}" if namespace else "")
    return any(right.allows_data(action) for right in rights_at(world, scope))


def _action(method: str, group: str, plural: str, part: str | None) -> str:
    if (plural, part) == ("pods", "exec"):
        return f"{CLUSTERS}/pods/exec/action"
    # Every other subresource counts as its resource, so an eviction is a write of pods.
    kind = f"{group}/{plural}".lstrip("/") if _BUILT_IN.fullmatch(group) else "customresources"
    return f"{CLUSTERS}/{kind}/{_VERBS.get(method, 'write')}"
