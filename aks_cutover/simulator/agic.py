"""Plays the AGIC add-on: AKS installing and removing it, and its pod. Documented, by AGIC's source, unless marked.

Guesses: the identity shows up to one pass after the update has ended, and disabling deletes it. The pod writes the
gateway once, and a gateway that starts out with AGIC's tag counts as written. An add-on whose gateway is not in the
world is left alone.
"""

from datetime import datetime, timedelta

from aks_cutover.simulator import agic_config, authorization, events, gateways, groups, pod_routes, subnets
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.gateways import addon_of, gateway_id_of
from aks_cutover.simulator.provider import Provider
from aks_cutover.simulator.wire import Json, Refusal, at, under
from aks_cutover.simulator.world import World, guid
from aks_cutover.simulator.world_file import CLUSTERS

_IDENTITY_OPERATORS = {"f1a07417-d97a-45cb-824c-7a7467783830", *authorization.MAY_DO_ANYTHING}
_POD = {"kind": "Pod", "metadata": {"namespace": "kube-system", "name": "ingress-appgw-deployment-0"}}


class Agic:
    def __init__(self, world: World, faults: Faults) -> None:
        self._world = world
        self._delay = timedelta(seconds=faults.addon_seconds)
        self._enabled_at: dict[str, datetime] = {}
        self._next_pass = world.now()
        # By cluster id: the gateway that its add-on is installed for.
        self._installed: dict[str, str] = {}
        self._written: set[str] = set()
        self._routed: set[str] = set()
        self._on_overlay: set[str] = set()
        for cluster in world.all(CLUSTERS):
            if (gateway := self._gateway(cluster)) and at(gateway, "tags", agic_config.MARK):
                self._written.add(cluster["id"])
                self._routed.add(cluster["id"])

    def tick(self, now: datetime) -> bool:
        if now < self._next_pass:
            return False
        self._next_pass = now + timedelta(seconds=self._world.simulation.seconds.reconcile)
        clusters = self._world.all(CLUSTERS)
        concerned = [
            found for found in clusters if "addonProfiles" in found["properties"] or found["id"] in self._installed
        ]
        changed = [self._reconcile(cluster, now) for cluster in concerned]
        return any(changed)

    def _gateway(self, cluster: Json) -> Json | None:
        gateway = self._world.find(gateway_id_of(cluster))
        return gateway if gateway and subnets.subnet_of(gateway) else None

    def _reconcile(self, cluster: Json, now: datetime) -> bool:
        key, gateway = cluster["id"], self._gateway(cluster)
        if cluster["properties"]["provisioningState"] != "Succeeded":
            return False
        if gateway is None:
            left_behind = key in self._installed or (addon_of(cluster).get("identity") and self._has_pod(cluster))
            if left_behind and not gateway_id_of(cluster):
                self._uninstall(cluster)
                return True
            return False
        if key in self._installed and _is_overlay(cluster) and key not in self._on_overlay:
            # The move has restarted its pod.
            self._install(cluster, gateway)
            return True
        if key in self._installed and key in self._written and key in self._routed:
            return False
        if key not in self._installed:
            if not addon_of(cluster).get("identity") and now < self._enabled_at.setdefault(key, now) + self._delay:
                return False
            self._install(cluster, gateway)
        self._run_pod(cluster, gateway, now)
        return True

    def _has_pod(self, cluster: Json) -> bool:
        objects = self._world.objects(cluster["id"])
        return objects.find("apps", "deployments", "ingress-appgw-deployment", "kube-system") is not None

    def _install(self, cluster: Json, gateway: Json) -> None:
        addon = addon_of(cluster)
        addon["config"]["effectiveApplicationGatewayId"] = gateway["id"]
        if cluster.get("identity") and not addon.get("identity"):
            identities = f"{groups.node_group(cluster)}/providers/Microsoft.ManagedIdentity/userAssignedIdentities"
            resource_id = f"{identities}/ingressapplicationgateway-{cluster['name']}"
            addon["identity"] = {"resourceId": resource_id, "clientId": guid(), "objectId": guid()}
        objects = self._world.objects(cluster["id"])
        # A world that lists one of these says itself what state it is in.
        listed = {(found["kind"], found["metadata"]["name"]) for found in objects.everything()}
        for manifest in _manifests(cluster):
            if (manifest["kind"], manifest["metadata"]["name"]) not in listed:
                objects.put(manifest)
        self._installed[cluster["id"]] = gateway["id"]
        self._on_overlay |= {cluster["id"]} if _is_overlay(cluster) else set()

    def _uninstall(self, cluster: Json) -> None:
        addon_of(cluster).pop("identity", None)
        for manifest in _manifests(cluster):
            self._world.objects(cluster["id"]).delete(manifest)
        self._written.discard(cluster["id"])
        self._routed.discard(cluster["id"])
        gateway = self._world.find(self._installed.pop(cluster["id"], ""))
        made_by_agic = at(gateway, "tags", "created-by") == "ingress-appgw"
        if gateway and made_by_agic and under(gateway["id"], groups.node_group(cluster)):
            self._world.delete(gateway["id"])

    def _run_pod(self, cluster: Json, gateway: Json, now: datetime) -> None:
        """The pod is Ready throughout. Only its events show that it can do nothing."""
        objects = self._world.objects(cluster["id"])
        if not self._may(cluster, gateway["id"]):
            events.report(objects, _POD, now, "Warning", "ARMAuthFailure", f"AuthorizationFailed on {gateway['id']}")
            return
        if cluster["id"] not in self._routed:
            if trouble := self._attach_route_table(cluster, gateway):
                events.report(objects, _POD, now, "Warning", "FailedCNIConfiguration", trouble)
            else:
                self._routed.add(cluster["id"])
        if cluster["id"] in self._written or gateways.is_busy(gateway):
            return
        if denied := [resource for _, resource in gateways.linked(gateway) if not self._may(cluster, resource)]:
            message = f"LinkedAuthorizationFailed on {denied[0]}"
            events.report(objects, _POD, now, "Warning", "FailedApplyingAppGwConfig", message)
        elif _is_writable(gateway):
            gateways.replace(self._world, gateway, agic_config.configured(gateway, cluster, objects))
            self._written.add(cluster["id"])

    def _attach_route_table(self, cluster: Json, gateway: Json) -> str | None:
        """Another table on the subnet counts as success, and so does a table that cannot be found."""
        subnet = self._world.find(subnets.subnet_of(gateway))
        table = pod_routes.cluster_route_table(self._world, cluster)
        if not (pod_routes.is_kubenet(cluster) and table and subnet):
            return None
        if denied := [resource for resource in (table, subnet["id"]) if not self._may(cluster, resource)]:
            return f"AuthorizationFailed on {denied[0]}"
        if not subnets.route_table_of(subnet):
            try:
                subnets.check_route_table(self._world, subnet["id"], table)
            except Refusal as refusal:
                return str(refusal)
            subnet["properties"]["routeTable"] = {"id": table}
        return None

    def _may(self, cluster: Json, resource: str) -> bool:
        principal = at(addon_of(cluster), "identity", "objectId")
        # AKS itself gives a role on the node group. A service principal's rights cannot be looked up.
        if principal is None or under(resource, groups.node_group(cluster)):
            return True
        is_identity = "/userassignedidentities/" in resource.lower()
        roles = _IDENTITY_OPERATORS if is_identity else authorization.MAY_WRITE_NETWORKS
        return authorization.holds(self._world, principal, roles, resource)


def _is_writable(gateway: Json) -> bool:
    properties = gateway["properties"]
    running = properties.get("operationalState") in {None, "Running", "Starting"}
    return running and (at(properties, "sku", "tier") or at(properties, "sku", "name")) in {"Standard_v2", "WAF_v2"}


def _manifests(cluster: Json) -> list[Json]:
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": "kube-system", "name": "ingress-appgw-deployment"},
        "spec": {"replicas": 1},
        "status": {"replicas": 1, "readyReplicas": 1},
    }
    ingress_class = {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": agic_config.CLASS},
        "spec": {"controller": agic_config.CONTROLLER},
    }
    extension = {
        "apiVersion": "acn.azure.com/v1alpha1",
        "kind": "OverlayExtensionConfig",
        "metadata": {"namespace": "kube-system", "name": "agic-overlay-extension-config"},
        "status": {"state": "Succeeded"},
    }
    return [deployment, ingress_class, *([extension] if _is_overlay(cluster) else [])]


def _is_overlay(cluster: Json) -> bool:
    return bool(at(cluster, "properties", "networkProfile", "networkPluginMode") == "overlay")


PROVIDER = Provider(controllers=lambda world, faults: [Agic(world, faults)])
