"""Starts a real control plane for a cluster when something first asks about an agent pool, or about its Capsule.

Only those need scheduling, evictions or conversions, so everything else is spared the seconds and the memory.
"""

import hashlib
import shutil
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from aks_cutover.simulator import api_server
from aks_cutover.simulator.cloud import Cloud
from aks_cutover.simulator.control_plane.capsule import world as capsule_world
from aks_cutover.simulator.control_plane.capsule.controller import StandInCapsule
from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.control_plane.programs import ControlPlaneUnavailable
from aks_cutover.simulator.control_plane.real_cluster import RealCluster
from aks_cutover.simulator.wire import Refusal, Request, Response, arm_error
from aks_cutover.simulator.world_file import CLUSTERS

# Each takes about 500 MB. They are enough for a canary and a first wave.
MOST_PLANES = 5


class RealClusters(ExitStack):
    def __init__(self, cloud: Cloud, folder: Path, *, for_pools: bool = True) -> None:
        self._cloud = cloud
        self._folder = folder
        super().__init__()
        # Whether a cluster that can have none does with the built-in Kubernetes.
        self.are_optional = False
        self._refusals: dict[str, str] = {}
        self.running: dict[str, RealCluster] = {}
        if for_pools:
            cloud.on_pool_request = self._for_a_pool
        for cluster in cloud.world.all(CLUSTERS):
            if capsule_world.has_capsule(cloud.world.objects(cluster["id"])):
                cloud.api_backends[cluster["id"].lower()] = partial(self._answer, cluster["id"].lower())
            if self._seeded_mark(cluster["id"]).exists():
                self._start(cluster["id"].lower())
            if self._capsule_mark(cluster["id"]).exists():
                self._ensure_capsule(cluster["id"].lower())

    def adopt(self, cluster_id: str, plane: ControlPlane) -> RealCluster:
        real = self.running[cluster_id.lower()] = RealCluster(self._cloud.world, cluster_id, plane)
        self._cloud.controllers.append(real)
        self._cloud.node_upgrades[cluster_id.lower()] = real.upgrade
        self._cloud.api_backends[cluster_id.lower()] = partial(self._answer, cluster_id.lower())
        return real

    def await_quiet(self) -> None:
        for real in list(self.running.values()):
            real.await_quiet()

    def _answer(self, cluster_id: str, request: Request, path: str) -> Response:
        world = self._cloud.world
        if capsule_world.GROUP in path and capsule_world.has_capsule(world.objects(cluster_id)):
            try:
                self._ensure_capsule(cluster_id)
            except (ControlPlaneUnavailable, Refusal) as error:
                return api_server.status(400, "NoControlPlane", self._refusals.setdefault(cluster_id, str(error)))
        if real := self.running.get(cluster_id):
            return real.answer(request, path)
        return api_server.answer(world, world.get(cluster_id), request, path)

    def _ensure_capsule(self, cluster_id: str) -> None:
        self._ensure(cluster_id)
        real, mark = self.running[cluster_id], self._capsule_mark(cluster_id)
        if real.capsule is None:
            if not mark.exists():
                real.seed_capsule()
                mark.touch()
            real.capsule = self.enter_context(closing(StandInCapsule(real.plane)))
            real.capsule.settle()

    def _for_a_pool(self, cluster_id: str) -> None:
        with suppress(*[Refusal] * self.are_optional):
            self._ensure(cluster_id)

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
            raise ControlPlaneUnavailable(
                f"The simulator runs at most {MOST_PLANES} real control planes. Rehearse that many clusters at a time."
            )
        mark = self._seeded_mark(cluster_id)
        if not mark.exists():
            shutil.rmtree(mark.parent, ignore_errors=True)
        plane = self.enter_context(ControlPlane(mark.parent))
        if not mark.exists():
            RealCluster(self._cloud.world, cluster_id, plane).seed()
            mark.touch()
        self.adopt(cluster_id, plane).tick(self._cloud.world.now())

    def _capsule_mark(self, cluster_id: str) -> Path:
        return self._seeded_mark(cluster_id).with_name("seeded-capsule")

    def _seeded_mark(self, cluster_id: str) -> Path:
        return self._folder / hashlib.sha256(cluster_id.lower().encode()).hexdigest()[:12] / "seeded"
