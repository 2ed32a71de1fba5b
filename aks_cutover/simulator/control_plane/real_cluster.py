"""A real control plane behind a simulated cluster: its pools have real Nodes, and its API requests go there."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from aks_cutover.simulator.control_plane import seeding, upgrading
from aks_cutover.simulator.control_plane.admin import ApiError
from aks_cutover.simulator.control_plane.capsule import world as capsule_world
from aks_cutover.simulator.control_plane.capsule.controller import StandInCapsule
from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.control_plane.programs import ControlPlaneUnavailable
from aks_cutover.simulator.node_labels import HOSTNAME
from aks_cutover.simulator.objects import plural_of
from aks_cutover.simulator.pool_bodies import BUSY, node_info, nodes_of, pool_of, pool_of_node, pools, size_of
from aks_cutover.simulator.upgrades import is_forced
from aks_cutover.simulator.wire import Json, Request, Response, at, merged
from aks_cutover.simulator.world import World

_NODES = "/api/v1/nodes"
_PODS = "/api/v1/pods"
_BUDGETS = "/apis/policy/v1/poddisruptionbudgets"
_WORKLOADS = [f"/apis/apps/v1/{plural_of(kind)}" for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")]
_SETTLE_SECONDS = 120


class RealCluster:
    def __init__(self, world: World, cluster_id: str, plane: ControlPlane) -> None:
        self.plane = plane
        self._admin = plane.admin
        self._world = world
        self._cluster_id = cluster_id
        self._sizes: dict[str, int | None] = {}
        self.capsule: StandInCapsule | None = None
        self._was_asked = False

    def seed(self) -> None:
        manifests, cluster = self._manifests(), self._world.get(self._cluster_id)
        for node in (found for found in manifests if found["kind"] == "Node"):
            pool = pool_of_node(cluster, node)
            self._create(seeding.as_node(merged({"status": {"nodeInfo": pool and node_info(cluster, pool)}}, node)))
        self.tick(self._world.now())
        for manifest in seeding.seeds(manifests):
            self._create(manifest)
        give_up = time.monotonic() + _SETTLE_SECONDS
        # Twice, since a first status can be written before any pod exists.
        for _ in range(2):
            while not self._is_settled() and time.monotonic() < give_up:
                time.sleep(0.05)
            self.plane.kubelet.await_quiet(longest=_SETTLE_SECONDS)

    def seed_capsule(self) -> None:
        for manifest in capsule_world.definitions(self._manifests()):
            self._create(manifest)
        capsule_world.await_definitions(self._admin, self._manifests())
        # The server holds each create for two seconds while its CRD is new.
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self._create, capsule_world.objects(self._manifests())))
        capsule_world.seed_namespaces(self._admin, self._manifests())
        for manifest in capsule_world.release(self._manifests()):
            self._create(manifest)

    def await_quiet(self) -> None:
        self.plane.kubelet.await_quiet()
        # A run that waits a week for its window jumps thousands of times, and asks nothing meanwhile.
        if self.capsule and self._was_asked:
            self._was_asked = False
            self.capsule.settle()

    def tick(self, now: datetime) -> bool:
        """Makes and removes Nodes, once a pool's operation has ended."""
        cluster = self._world.find(self._cluster_id) or {}
        sizes = {
            pool["name"]: None if pool.get("provisioningState") in BUSY else size_of(pool) for pool in pools(cluster)
        }
        if sizes == self._sizes:
            return False
        nodes = self._admin.items(_NODES)
        for node in nodes:
            if pool_of(node) in self._sizes.keys() - sizes.keys():
                upgrading.remove(self._admin, node)
        old_nodes = self._world.life(self._cluster_id).old_nodes
        names = {node["metadata"]["name"] for node in nodes}
        for pool in pools(cluster):
            missing = (sizes[pool["name"]] or 0) - sum(pool_of(node) == pool["name"] for node in nodes)
            unused = (
                node
                for node in nodes_of(cluster, old_nodes.get(pool["name"], pool), now)
                if node["metadata"]["name"] not in names
            )
            for _ in range(missing):
                self._create(seeding.as_node(next(unused)))
        self._sizes = sizes
        self.plane.kubelet.expect_activity()
        return False

    def upgrade(self, pool: Json) -> Json | None:
        cluster = self._world.get(self._cluster_id)
        surge = next(nodes_of(cluster, pool, self._world.now()))
        surge["metadata"]["name"] = surge["metadata"]["labels"][HOSTNAME] = f"aks-{pool['name']}-surge"
        self.plane.kubelet.expect_activity()
        return upgrading.upgrade(self._admin, pool, surge, is_forced=is_forced(self._world, cluster))

    def answer(self, request: Request, path: str) -> Response:
        self._was_asked = True
        response = self._admin.relay(request, path)
        if request.is_write:
            self.plane.kubelet.expect_activity()
        return response

    def write_back(self) -> None:
        """Puts what the real cluster has come to into the world."""
        objects = self._world.objects(self._cluster_id)
        paths = [_NODES, _PODS, _BUDGETS, *_WORKLOADS]
        for manifest in objects.everything():
            if any(path.endswith(f"/{plural_of(manifest['kind'])}") for path in paths):
                objects.delete(manifest)
        for manifest in (found for path in paths for found in self._admin.items(path)):
            manifest["metadata"].pop("managedFields", None)
            objects.put(manifest)
        if self.capsule:
            capsule_world.write_back(self._admin, objects)

    def _manifests(self) -> list[Json]:
        return self._world.objects(self._cluster_id).everything()

    def _create(self, manifest: Json) -> None:
        try:
            self._admin.create(manifest)
        except ApiError as error:
            name = f"{manifest['kind']} {manifest['metadata']['name']}"
            raise ControlPlaneUnavailable(f"The real API server refuses the world's {name}: {error}") from None

    def _is_settled(self) -> bool:
        controlled = [found for path in [*_WORKLOADS, _BUDGETS] for found in self._admin.items(path)]
        seen = all(at(found, "status", "observedGeneration") == found["metadata"]["generation"] for found in controlled)
        # A pod that the scheduler has given up on has a condition that says so.
        waiting = [pod for pod in self._admin.items(_PODS) if pod["status"]["phase"] == "Pending"]
        return seen and all(pod["status"].get("conditions") and not pod["spec"].get("nodeName") for pod in waiting)
