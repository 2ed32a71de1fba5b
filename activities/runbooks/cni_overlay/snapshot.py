"""The cluster's network, and the updates that it needs. Each part is read when it is first asked for."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from activities.kit.checks.pod_network import connected
from activities.kit.reading import read_once
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.steps.update_cluster import UpdateCluster
from activities.runbooks.cni_overlay.parameters import OverlayParameters
from activities.runbooks.cni_overlay.updates import EnableCilium, MoveToOverlay, RemoveEngine
from shared.arm.agic_addon import addon_of
from shared.arm.cluster import Cluster, NetworkProfile
from shared.arm.gateway import Gateway
from shared.arm.network import ROUTE_TABLES, RouteTable, Subnet, VirtualNetwork
from shared.arm.views import Network, ipv4, networks
from shared.kube import kinds
from shared.kube.client import Json, Kube
from shared.kube.health import is_managed_by_aks, qualified_name
from shared.kube.network_policies import NetworkPolicy
from shared.kube.pods import Pod, live_pod
from shared.models.resource_id import VNETS

# Azure's own default first.
_CANDIDATES = ipv4(networks(["10.244.0.0/16", "100.64.0.0/16", "192.168.0.0/16", "172.20.0.0/16", "100.64.0.0/10"]))
# What AKS gives a VNet of its own.
_MANAGED_RANGE = IPv4Network("10.224.0.0/12")
PRIVATE = ipv4(networks(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"]))
IP_MASQ = "/api/v1/namespaces/kube-system/configmaps/azure-ip-masq-agent-config"


class OverlaySnapshot(ClusterSnapshot[OverlayParameters]):
    @property
    def network(self) -> NetworkProfile:
        return self.cluster.network_profile

    @property
    def moves(self) -> bool:
        return not self.network.is_overlay

    @property
    def gets_cilium(self) -> bool:
        return self.parameters.cilium and not self.network.has_cilium

    @property
    def needs_change(self) -> bool:
        # An update shows its settings from its first moment, and goes on showing them if it fails.
        return self.moves or self.gets_cilium or not self.cluster.succeeded

    @property
    def had_calico(self) -> bool:
        return "calico" in {self.network.engine, *(step.engine for step in self.approved(RemoveEngine))}

    @property
    def removes_engine(self) -> bool:
        """On a node subnet, Cilium can come first and replace the engine itself."""
        is_in_the_way = self.moves and self.network.engine not in {"", "cilium"}
        return is_in_the_way and (self.network.is_kubenet or not self.gets_cilium)

    @property
    def updates(self) -> list[UpdateCluster]:
        """In the order that leaves network policies unenforced for the shortest time."""
        removal: list[UpdateCluster] = [RemoveEngine(engine=self.network.engine)] if self.removes_engine else []
        overlay: list[UpdateCluster] = [MoveToOverlay(pod_cidr=str(self.pod_range))] if self.moves else []
        cilium: list[UpdateCluster] = [EnableCilium()] if self.gets_cilium else []
        return cilium + overlay if self.network.engine and not removal else removal + overlay + cilium

    @read_once
    def pod_range(self) -> IPv4Network:
        present = ipv4(self.network.pod_ranges)
        if self.parameters.pod_cidr and (self.moves or not present):
            return IPv4Network(self.parameters.pod_cidr)
        if present and (self.network.is_kubenet or not self.moves):
            return present[0]
        free = [found for found in _CANDIDATES if not any(self.overlaps(found))]
        most = sum(pool.most_nodes + pool.surge for pool in self.cluster.agent_pool_profiles)
        return next((found for found in free if found.num_addresses // 256 >= most), (free or _CANDIDATES)[0])

    def overlaps(self, pods: IPv4Network) -> Iterator[tuple[str, Network]]:
        services = networks([self.network.service_cidr, *self.network.service_cidrs])
        taken = [*connected([self.own_vnet] if self.own_vnet else []), *(("Services", found) for found in services)]
        taken += [] if self.own_vnet else [("the VNet that AKS made", _MANAGED_RANGE)]
        for table in self.tables_of_nodes:
            for route in (
                route for route in table.routes if "." in route.address_prefix and "/" in route.address_prefix
            ):
                prefix = IPv4Network(route.address_prefix, strict=False)
                # Kubenet's own routes go, and one for a whole private block says nothing of what is in use.
                if not (self.is_to_pods(route.address_prefix) or any(map(prefix.supernet_of, PRIVATE))):
                    taken.append((f"route {route.name}", prefix))
        return ((name, other) for name, other in dict.fromkeys(taken) if other.version == 4 and pods.overlaps(other))

    def is_to_pods(self, prefix: str) -> bool:
        """Of a route, whose prefix may also be a service tag."""
        found = networks([prefix]) if "/" in prefix else []
        return any(to[0] in own and to[-1] in own for to in found for own in self.network.pod_ranges)

    @read_once
    def own_vnet(self) -> VirtualNetwork | None:
        """The team's, or else the one that AKS made."""
        return self.vnet if self.cluster.vnet_id else next(iter(self.made_by_aks(VirtualNetwork, VNETS)), None)

    @read_once
    def subnets_of_nodes(self) -> list[Subnet]:
        if self.cluster.vnet_id or not self.own_vnet:
            return self.node_subnets
        return [subnet for subnet in self.own_vnet.subnets if subnet.name == "aks-subnet"]

    @property
    def node_ranges(self) -> list[IPv4Network]:
        return [found for subnet in self.subnets_of_nodes for found in ipv4(subnet.ranges)] or [_MANAGED_RANGE]

    @read_once
    def tables_of_nodes(self) -> list[RouteTable]:
        attached = {subnet.route_table.id.lower(): subnet.route_table.id for subnet in self.subnets_of_nodes}
        return [self.arm.get(RouteTable, table) for table in attached.values() if table]

    @property
    def route_tables(self) -> list[RouteTable]:
        """Where kubenet keeps a route to each node's pods."""
        return (self.tables_of_nodes or self.made_by_aks(RouteTable, ROUTE_TABLES)) if self.network.is_kubenet else []

    @read_once
    def calico_policies(self) -> list[str]:
        is_own = "tigera-operator/", "calico-system/", "calico-apiserver/"
        read = [f"{it['kind']} {qualified_name(it)}" for kind in kinds.CALICO_POLICIES for it in self._read(kind)]
        return [name for name in read if not name.partition(" ")[2].startswith(is_own)]

    @read_once
    def own_policies(self) -> list[tuple[str, NetworkPolicy]]:
        """AKS looks after its own."""
        listed = [found for found in self._read(kinds.NETWORK_POLICY) if not is_managed_by_aks(found["metadata"])]
        return [(qualified_name(found), NetworkPolicy.of(found.get("spec") or {})) for found in listed]

    @read_once
    def kinds_of_pods(self) -> list[Pod]:
        """Those that workloads would make, and one for each set of labels that runs, as an operator's pods do."""

        def distinct(kube: Kube) -> list[Pod]:
            live = filter(None, map(live_pod, kinds.POD.read(kube)))
            return list({(pod.namespace, frozenset(pod.labels.items())): pod for pod in live}.values())

        return [*self.templates.values(), *self.kubernetes.ask(distinct)]

    @read_once
    def gateway(self) -> tuple[Gateway, Subnet] | None:
        """That of AGIC's add-on."""
        if not addon_of(self.cluster).enabled:
            return None
        gateway = self.arm.get(Gateway, addon_of(self.cluster).gateway_id)
        subnet = self.own_vnet.subnet(gateway.subnet_id) if self.own_vnet else None
        return gateway, subnet or self.arm.get(Subnet, gateway.subnet_id)

    def _read(self, kind: kinds.Kind) -> list[Json]:
        return self.kubernetes.read(kind, dict)


def saved_objects(kube: Kube, cluster: Cluster) -> Iterator[Json]:
    if not cluster.network_profile.is_overlay and (config := kube.find(IP_MASQ)):
        yield kinds.cut_down("v1", "ConfigMap", config, {})
    if cluster.network_profile.engine == "calico":
        yield from (found for kind in kinds.CALICO_POLICIES for found in kind.read(kube))
