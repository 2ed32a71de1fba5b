"""What AGIC makes of a gateway. Documented, by its source: what it replaces, what it keeps, and its names and tags.

A guess: one listener, rule and pool for each Ingress, with one made-up pod in it.
"""

from ipaddress import ip_network

from aks_cutover.simulator.objects import ObjectStore
from aks_cutover.simulator.wire import Json, at

MARK = "managed-by-k8s-ingress"
CLASS, CONTROLLER = "azure-application-gateway", "azure/application-gateway"


def configured(gateway: Json, cluster: Json, objects: ObjectStore) -> Json:
    ingresses = [
        f"{ingress['metadata'].get('namespace') or 'default'}-{ingress['metadata']['name']}"
        for ingress in objects.all("networking.k8s.io", "ingresses")
        if at(ingress, "spec", "ingressClassName") == CLASS
        or at(ingress, "metadata", "annotations", "kubernetes.io/ingress.class") == CONTROLLER
    ]
    pods = ip_network(at(cluster, "properties", "networkProfile", "podCidr") or "10.224.0.0/16")
    pools = [
        _part(f"pool-{name}", backendAddresses=[{"ipAddress": str(pods[10 + index])}])
        for index, name in enumerate(ingresses)
    ]
    certificates = at(gateway, "properties", "sslCertificates") or []
    replaced = {
        "frontendPorts": [_part("fp-80", port=80)],
        "httpListeners": [_part(f"fl-{name}", protocol="Http") for name in ingresses or ["default"]],
        "requestRoutingRules": [_part(f"rr-{name}", ruleType="Basic") for name in ingresses or ["default"]],
        "backendAddressPools": [_part("defaultaddresspool", backendAddresses=[]), *pools],
        "backendHttpSettingsCollection": [_part("defaulthttpsetting", port=80)],
        "probes": [_part("defaultprobe-Http", path="/")],
        "urlPathMaps": [],
        "redirectConfigurations": [],
        "sslCertificates": [found for found in certificates if not found["name"].startswith("cert-")],
    }
    tags = {MARK: "simulated"}
    parts = str(at(cluster, "properties", "nodeResourceGroup")).split("_")
    if len(parts) == 4 and parts[0].upper() == "MC":
        tags["ingress-for-aks-cluster-id"] = cluster["id"]
    return gateway | {"tags": (gateway.get("tags") or {}) | tags, "properties": gateway["properties"] | replaced}


def _part(name: str, **properties: object) -> Json:
    return {"name": name, "properties": properties}
