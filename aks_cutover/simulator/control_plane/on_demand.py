"""Starts a real control plane for a cluster when something first asks about one of its agent pools.

Only work on pools needs scheduling and evictions, so everything else is spared the seconds and the memory.
"""

import hashlib
import shutil
from contextlib import ExitStack
from pathlib import Path

from aks_cutover.simulator.cloud import Cloud
from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.control_plane.programs import ControlPlaneUnavailable
from aks_cutover.simulator.control_plane.real_cluster import RealCluster
from aks_cutover.simulator.wire import arm_error
from aks_cutover.simulator.world_file import CLUSTERS

# Each takes about 500 MB.
MOST_PLANES = 4


class RealClusters:
    def __init__(self, cloud: Cloud, folder: Path) -> None:
        self._cloud = cloud
        self._folder = folder
        self._stack = ExitStack()
        self._refusals: dict[str, str] = {}
        self.running: dict[str, RealCluster] = {}
        cloud.on_pool_request = self._ensure
        for cluster in cloud.world.all(CLUSTERS):
            if self._seeded_mark(cluster["id"]).exists():
                self._start(cluster["id"].lower())

    def close(self) -> None:
        self._stack.close()

    def adopt(self, cluster_id: str, plane: ControlPlane) -> RealCluster:
        real = self.running[cluster_id.lower()] = RealCluster(self._cloud.world, cluster_id, plane)
        self._cloud.controllers.append(real)
        self._cloud.api_backends[cluster_id.lower()] = real.answer
        return real

    def await_quiet(self) -> None:
        for real in list(self.running.values()):
            real.plane.kubelet.await_quiet()

    def _ensure(self, cluster_id: str) -> None:
        if cluster_id not in self.running and cluster_id not in self._refusals and self._cloud.world.find(cluster_id):
            try:
                self._start(cluster_id)
            except ControlPlaneUnavailable as error:
                self._refusals[cluster_id] = str(error)
        if cluster_id in self._refusals:
            raise arm_error(400, "NoControlPlane", self._refusals[cluster_id])

    def _start(self, cluster_id: str) -> None:
        if len(self.running) >= MOST_PLANES:
            raise ControlPlaneUnavailable(f"The simulator runs at most {MOST_PLANES} real control planes.")
        mark = self._seeded_mark(cluster_id)
        if not mark.exists():
            shutil.rmtree(mark.parent, ignore_errors=True)
        plane = self._stack.enter_context(ControlPlane(mark.parent))
        if not mark.exists():
            RealCluster(self._cloud.world, cluster_id, plane).seed()
            mark.touch()
        self.adopt(cluster_id, plane).tick(self._cloud.world.now())

    def _seeded_mark(self, cluster_id: str) -> Path:
        return self._folder / hashlib.sha256(cluster_id.lower().encode()).hexdigest()[:12] / "seeded"
