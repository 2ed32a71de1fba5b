"""Writes to the resources that only decide whether a cluster can get new nodes, so that a hazard can be repaired.

A guess: each takes effect at once. The body is kept as it comes.
"""

from aks_cutover.simulator import keys, policies
from aks_cutover.simulator.provider import Context, Provider
from aks_cutover.simulator.wire import Request, Response

_KINDS = [
    "microsoft.compute/diskencryptionsets",
    "microsoft.network/networksecuritygroups",
    "microsoft.network/privatednszones",
    "microsoft.network/publicipprefixes",
    "microsoft.network/routetables",
    "microsoft.operationalinsights/workspaces",
    keys.VAULTS,
    f"{keys.VAULTS}/keys",
    policies.ASSIGNMENTS,
    policies.EXEMPTIONS,
]


def _put(context: Context, request: Request) -> Response:
    status = 200 if context.world.find(request.path) else 201
    context.world.put(request.body | {"id": request.path, "name": request.path.rsplit("/", 1)[1]})
    return Response(status, context.world.get(request.path))


def _delete(context: Context, request: Request) -> Response:
    status = 200 if context.world.find(request.path) else 204
    context.world.delete(request.path)
    return Response(status)


PROVIDER = Provider(
    writes={(method, kind): write for method, write in (("PUT", _put), ("DELETE", _delete)) for kind in _KINDS}
)
