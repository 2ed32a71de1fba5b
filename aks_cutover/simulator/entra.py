"""Microsoft Graph, as far as it tells when a service principal's secrets end."""

import re

from aks_cutover.simulator.wire import Request, Response, arm_error
from aks_cutover.simulator.world import World

PATH = re.compile(r"/v1\.0/(applications|servicePrincipals)\(appId='([^']*)'\)")


def answer(world: World, request: Request) -> Response:
    match, known = PATH.fullmatch(request.path), world.simulation.service_principals
    if match is None or known is None:
        raise arm_error(403, "Authorization_RequestDenied", "The caller may not read applications.")
    if match[2] not in known:
        raise arm_error(404, "Request_ResourceNotFound", "The tenant has no such application.")
    ends = known[match[2]] if match[1] == "applications" else []
    return Response(200, {"passwordCredentials": [{"endDateTime": f"{end:%FT%TZ}"} for end in ends]})
