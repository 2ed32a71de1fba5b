"""Documented: whoever writes a resource needs rights on the resources that its body only mentions."""

from collections.abc import Iterator
from typing import Any

from aks_cutover.simulator.authorization import IDENTITIES, require, respect_locks
from aks_cutover.simulator.wire import Json
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import CLUSTERS, SUBNETS

_NETWORK = "microsoft.network"
_JOIN_SUBNET = [f"{SUBNETS}/join/action"]
_JOIN_ADDRESS = [f"{_NETWORK}/publicipaddresses/join/action"]
_POOL = {
    "vnetsubnetid": _JOIN_SUBNET,
    "podsubnetid": _JOIN_SUBNET,
    "nodepublicipprefixid": [f"{_NETWORK}/publicipprefixes/join/action"],
    "proximityplacementgroupid": ["microsoft.compute/proximityplacementgroups/write"],
}
_OUTBOUND = "networkprofile.loadbalancerprofile"
# Reported: refusals name these two, for Defender's workspace as well.
_USE_WORKSPACE = [f"microsoft.operationalinsights/workspaces/{action}" for action in ("read", "sharedkeys/read")]
# Where a cluster names a workspace, and the switch of what uses it.
_WORKSPACES = {
    "addonprofiles.omsagent.config.loganalyticsworkspaceresourceid": "addonprofiles.omsagent.enabled",
    "securityprofile.defender.loganalyticsworkspaceresourceid": "securityprofile.defender.securitymonitoring.enabled",
}
# By the type that is written and the path under `properties`, in lower case.
_ACTIONS = {
    CLUSTERS: {
        **{f"agentpoolprofiles.{path}": actions for path, actions in _POOL.items()},
        "apiserveraccessprofile.subnetid": _JOIN_SUBNET,
        "diskencryptionsetid": ["microsoft.compute/diskencryptionsets/read"],
        f"{_OUTBOUND}.outboundips.publicips.id": _JOIN_ADDRESS,
        f"{_OUTBOUND}.outboundipprefixes.publicipprefixes.id": [f"{_NETWORK}/publicipprefixes/join/action"],
        "addonprofiles.ingressapplicationgateway.config.applicationgatewayid": [
            f"{_NETWORK}/applicationgateways/read",
            f"{_NETWORK}/applicationgateways/write",
        ],
        **dict.fromkeys(_WORKSPACES, _USE_WORKSPACE),
    },
    f"{CLUSTERS}/agentpools": _POOL,
    SUBNETS: {
        "natgateway.id": [f"{_NETWORK}/natgateways/join/action"],
        "networksecuritygroup.id": [f"{_NETWORK}/networksecuritygroups/join/action"],
        "routetable.id": [f"{_NETWORK}/routetables/join/action"],
    },
    f"{_NETWORK}/applicationgateways": {
        "gatewayipconfigurations.properties.subnet.id": _JOIN_SUBNET,
        "frontendipconfigurations.properties.publicipaddress.id": _JOIN_ADDRESS,
        "firewallpolicy.id": [f"{_NETWORK}/applicationgatewaywebapplicationfirewallpolicies/join/action"],
    },
}


def require_for(world: World, kind: str, body: Any) -> None:
    linked = [
        (action, resource)
        for path, actions in _ACTIONS.get(kind, {}).items()
        for resource in _values(body, ["properties", *path.split(".")])
        for action in actions
    ]
    for identities in _values(body, ["identity", "userassignedidentities"]):
        linked += [(f"{IDENTITIES}/assign/action", identity) for identity in identities]
    for action, resource in linked:
        require(world, action, str(resource), "LinkedAuthorizationFailed")
    # Reported: a workspace's keys are fetched with a POST, which a ReadOnly lock stops.
    for workspace in workspaces_in_use(body) if kind == CLUSTERS else ():
        respect_locks(world, "POST", workspace)


def workspaces_in_use(cluster: Json) -> list[str]:
    return [
        str(workspace)
        for path, switch in _WORKSPACES.items()
        if any(_values(cluster, ["properties", *switch.split(".")]))
        for workspace in _values(cluster, ["properties", *path.split(".")])
    ]


def _values(document: Any, path: list[str]) -> Iterator[Any]:
    """Follows a path through lists too, and in any letter case."""
    if not path:
        yield from filter(None, [document])
    elif isinstance(document, list):
        for item in document:
            yield from _values(item, path)
    elif isinstance(document, dict):
        for name, value in document.items():
            if name.lower() == path[0]:
                yield from _values(value, path[1:])
