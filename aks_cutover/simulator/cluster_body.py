"""What a PUT does to a cluster's body: it replaces everything, except what only Azure writes."""

from typing import Any

from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import guid

# Read-only in the API's specification, wherever in the body they stand.
_READ_ONLY = {
    "azurePortalFQDN",
    "currentKubernetesVersion",
    "currentOrchestratorVersion",
    "effectiveNoProxy",
    "effectiveOutboundIPs",
    "eTag",
    "fqdn",
    "issuerURL",
    "maxAgentPools",
    "nodeImageVersion",
    "privateFQDN",
    "privateLinkServiceID",
    "provisioningInfo",
    "provisioningState",
    "resourceUID",
    "systemData",
}
_ROUTING = ("ingressProfile", "webAppRouting")
# Documented: the stable API does not show these. A guess: a PUT through it leaves them alone.
PREVIEW_ONLY = ("nodeDisruptionProfile",)


def created(cluster_id: str, sent: Json) -> Json:
    body: Json = _with_read_only({"properties": {}}, sent)
    body["properties"] |= {"resourceUID": guid(), "provisioningState": "Creating", "powerState": {"code": "Running"}}
    return body | {"id": cluster_id}


def after_put(stored: Json, sent: Json, *, keep_preview: bool) -> Json:
    body: Json = _with_read_only(stored, sent)
    old, new = stored["properties"], body["properties"]
    body |= {name: stored[name] for name in ("id", "name", "type") if name in stored}
    new["powerState"] = old["powerState"]
    # Recorded: az sends these empty or half empty, and Azure keeps what it had.
    if not new.get("storageProfile") and "storageProfile" in old:
        new["storageProfile"] = old["storageProfile"]
    new |= {"supportPlan": old["supportPlan"]} if "supportPlan" in old.keys() - new.keys() else {}
    if (balancer := at(old, "networkProfile", "loadBalancerProfile")) and "networkProfile" in new:
        given = new["networkProfile"].get("loadBalancerProfile") or {}
        new["networkProfile"]["loadBalancerProfile"] = balancer | given
    for name, addon in (new.get("addonProfiles") or {}).items():
        if identity := at(old, "addonProfiles", name, "identity"):
            addon["identity"] = identity
    if (identity := at(old, *_ROUTING, "identity")) and (routing := at(new, *_ROUTING)):
        routing["identity"] = identity
    for name in PREVIEW_ONLY:
        if name in old and keep_preview:
            new.setdefault(name, old[name])
    return body


def shown(body: Json, api_version: str) -> Json:
    if at(body, "properties", "provisioningState") == "Updating":
        # Recorded: so are its pools, whatever the update is about.
        pools = [pool | {"provisioningState": "Updating"} for pool in at(body, "properties", "agentPoolProfiles") or []]
        body = body | {"properties": body["properties"] | ({"agentPoolProfiles": pools} if pools else {})}
    if api_version.endswith("-preview") or not any(name in body["properties"] for name in PREVIEW_ONLY):
        return body
    return body | {
        "properties": {name: value for name, value in body["properties"].items() if name not in PREVIEW_ONLY}
    }


def _with_read_only(stored: Any, sent: Any) -> Any:
    if isinstance(sent, list) and isinstance(stored, list):
        by_name = {at(item, "name"): item for item in stored}
        return [_with_read_only(by_name.get(at(item, "name")), item) for item in sent]
    if not (isinstance(sent, dict) and isinstance(stored, dict)):
        return sent
    writable = {
        name: _with_read_only(stored.get(name), value) for name, value in sent.items() if name not in _READ_ONLY
    }
    return writable | {name: value for name, value in stored.items() if name in _READ_ONLY}
