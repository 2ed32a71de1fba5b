"""The built-in Kubernetes API: lists, reads, merge patches and deletes over a cluster's object store."""

import base64
import re
from datetime import timedelta
from itertools import islice

from aks_cutover.simulator import data_actions, replacement
from aks_cutover.simulator.aftermath import Aftermath
from aks_cutover.simulator.objects import BUILT_IN, ObjectStore, plural_of, uid_of
from aks_cutover.simulator.pool_bodies import node_info, nodes_of, pool_of_node, pools, size_of
from aks_cutover.simulator.wire import Json, Request, Response, at, merged
from aks_cutover.simulator.world import World

_PATH = re.compile(
    r"/(?:api/v1|apis/(?P<group>[^/]+)/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?"
)
_OWN_ACCESS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def answer(world: World, cluster: Json, request: Request, path: str) -> Response:
    objects = world.objects(cluster["id"])
    if document := _discovery(objects, path):
        return Response(200, document)
    if path == "/metrics":
        text = "\n".join(["# TYPE apiserver_requested_deprecated_apis gauge", *objects.metrics(), ""])
        return Response(200, headers={"Content-Type": "text/plain"}, stream=iter([text.encode()]))
    if (request.method, path) == ("POST", _OWN_ACCESS):
        if not isinstance(request.body, dict):
            return status(400, "BadRequest", "the review is not a JSON object")
        return Response(201, data_actions.review(world, cluster, request.body))
    match = _PATH.fullmatch(path)
    if match is None or (match["group"] or "") not in objects.groups:
        return status(404, "NotFound", "the server could not find the requested resource")
    group, namespace, plural, name = match.groups("")
    if not name:
        items = _items(world, cluster, group, plural)
        if namespace:
            items = [item for item in items if item["metadata"].get("namespace") == namespace]
        page = _page(request, items)
        return Response(200, page | {"items": _as_they_are_now(world, cluster, plural, page["items"])})
    manifest = objects.find(group, plural, name, namespace)
    if (request.method, group, plural) == ("GET", "", "nodes"):
        manifest = next((node for node in _items(world, cluster, "", plural) if node["metadata"]["name"] == name), None)
    if manifest is None:
        return status(404, "NotFound", f'{plural} "{name}" not found')
    if request.method == "PATCH":
        manifest = merged(manifest, request.body)
        objects.put(manifest)
    elif request.method == "DELETE":
        if at(request.body, "preconditions", "uid") not in {None, uid_of(manifest)}:
            return status(409, "Conflict", "the object has another UID")
        objects.delete(manifest)
    elif request.method != "GET":
        return status(405, "MethodNotAllowed", f"the simulator does not do {request.method}")
    if request.method != "GET":
        replacement.note_write(world, cluster, manifest, request.body)
    [manifest] = _as_they_are_now(world, cluster, plural, [manifest])
    return Response(200, manifest | {"metadata": manifest["metadata"] | {"uid": uid_of(manifest)}})


def kubeconfig(name: str, url: str, ca_pem: bytes, user: Json) -> Json:
    server = {"server": url, "certificate-authority-data": base64.b64encode(ca_pem).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }


def status(code: int, reason: str, message: str) -> Response:
    return Response(
        code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "message": message}
    )


def _items(world: World, cluster: Json, group: str, plural: str) -> list[Json]:
    items = world.objects(cluster["id"]).all(group, plural)
    if (group, plural) != ("", "nodes"):
        return items
    life = world.life(cluster["id"])
    if life.without_nodes:
        return []
    since = life.nodes_since or world.began - timedelta(days=30)
    as_its_nodes_are = {pool["name"]: life.old_nodes.get(pool["name"], pool) for pool in pools(cluster)}

    def versioned(node: Json) -> Json:
        pool = pool_of_node(cluster, node)
        known = {"status": {"nodeInfo": node_info(cluster, as_its_nodes_are[pool["name"]])}} if pool else {}
        return node if at(node, "status", "nodeInfo") else merged(node, known)

    nodes = list(map(versioned, items)) or [
        node
        for pool in pools(cluster)
        for node in islice(nodes_of(cluster, as_its_nodes_are[pool["name"]], since), size_of(pool))
    ]
    return [merged(node, {"metadata": {"labels": life.node_labels}}) for node in nodes] if life.node_labels else nodes


def _as_they_are_now(world: World, cluster: Json, plural: str, items: list[Json]) -> list[Json]:
    life = world.life(cluster["id"])
    if not (life.nodes_since or life.without_nodes):
        return items
    aftermath = Aftermath(world, cluster)
    return [aftermath.shown(plural, item) for item in items]


def _page(request: Request, items: list[Json]) -> Json:
    start = int(request.query.get("continue") or 0)
    end = start + (int(request.query.get("limit") or 0) or len(items))
    metadata = {"continue": str(end)} if end < len(items) else {}
    return {"kind": "List", "apiVersion": "v1", "metadata": metadata, "items": items[start:end]}


def _discovery(objects: ObjectStore, path: str) -> Json | None:
    def described(group: str) -> Json:
        version = {"groupVersion": f"{group}/{objects.groups[group]}", "version": objects.groups[group]}
        return {"name": group, "versions": [version], "preferredVersion": version}

    match path.split("/")[1:]:
        case ["version"]:
            return {"major": "1", "minor": "34", "gitVersion": "v1.34.0-simulated"}
        case ["api"]:
            return {"kind": "APIVersions", "versions": ["v1"]}
        case ["apis"]:
            return {"kind": "APIGroupList", "groups": [described(group) for group in objects.groups if group]}
        case ["apis", group] if group in objects.groups:
            return {"kind": "APIGroup", **described(group)}
        case ["api", "v1"] | ["apis", _, _]:
            group_version = path.split("/", 2)[2]
            resources = [
                {
                    "name": plural_of(kind),
                    "singularName": "",
                    "kind": kind,
                    "namespaced": namespaced,
                    "verbs": ["get", "list"],
                }
                for owner, kind, namespaced in BUILT_IN
                if owner == group_version.rpartition("/")[0]
            ]
            return {"kind": "APIResourceList", "groupVersion": group_version, "resources": resources}
    return None
