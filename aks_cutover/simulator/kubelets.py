"""The calls that an API server passes on to a kubelet. No kubelet listens, so a real API server never sees them."""

import re
from collections.abc import Callable

from aks_cutover.simulator import direct_path
from aks_cutover.simulator.api_server import status
from aks_cutover.simulator.wire import Json, Request, Response, at
from aks_cutover.simulator.world import World

_CALL = re.compile(r"(?P<pod>/api/v1/namespaces/[^/]+/pods/[^/]+)/log|(?P<node>/api/v1/nodes/[^/]+)/proxy/healthz")


def answer(world: World, cluster: Json, request: Request, path: str, get: Callable[[str], Response]) -> Response | None:
    """None for any other request. `get` reads an object from the cluster's API server."""
    call = _CALL.fullmatch(path)
    if call is None or request.method != "GET":
        return None
    found = get(call["pod"] or call["node"])
    if found.status != 200:
        return found
    node = found.body
    if call["pod"]:
        spec, wanted = found.body.get("spec") or {}, request.query.get("container")
        names = [entry.get("name") for kind in ("containers", "initContainers") for entry in spec.get(kind) or []]
        if wanted and names and wanted not in names:
            return status(400, "BadRequest", f"The pod has no container {wanted}.")
        node = {"metadata": {"name": spec.get("nodeName") or ""}}
        if spec.get("nodeName") and (listed := get(f"/api/v1/nodes/{spec['nodeName']}")).status == 200:
            node = listed.body
    conditions = at(node, "status", "conditions") or []
    is_gone = any(entry.get("type") == "Ready" and entry.get("status") == "Unknown" for entry in conditions)
    if is_gone or world.life(cluster["id"]).without_nodes or not direct_path.reaches_kubelet(world, cluster, node):
        # Reported, the wording included.
        message = f"dial tcp {node['metadata']['name'] or 'node'}:{direct_path.KUBELET_PORT}: i/o timeout"
        return status(500, "InternalError", message) if call["pod"] else status(503, "ServiceUnavailable", message)
    return Response(200, headers={"Content-Type": "text/plain"}, stream=iter([] if call["pod"] else [b"ok"]))
