"""Where the cluster stands, and the course from there. Each part is read when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from activities.kit.blue_green.checks.pool import short_of_addresses, short_of_ports, short_of_quota
from activities.kit.blue_green.replacement import Replacement, ReplacingSnapshot
from activities.kit.blue_green.steps.green import CreateGreen
from activities.kit.reading import attempt, read_once
from activities.kit.snapshot import Renewal
from activities.kit.steps.control_plane import UpgradeControlPlane
from activities.runbooks.cluster_upgrade.course import Course, Move, Planner, Upgrade
from activities.runbooks.cluster_upgrade.parameters import OnePool, UpgradeParameters
from activities.runbooks.cluster_upgrade.path import Hop, Paths
from activities.runbooks.cluster_upgrade.steps.in_place import ReversibleUpgrade, UpgradeEverything, UpgradePool
from shared.arm import node_images
from shared.arm.cluster import Pool
from shared.arm.releases import LONG_TERM, releases
from shared.arm.versions import is_at, is_behind, minor
from shared.kube.nodes import running_nodes, version_of
from shared.models.failure import CutoverError
from shared.models.resource_id import same

MOST_POOLS = 100
# What one soak and one second approval cover, or one pool that is upgraded in place, or the control plane.
Unit = Upgrade | Move | list[Replacement]


class UpgradeSnapshot(ReplacingSnapshot[UpgradeParameters]):
    @read_once
    def paths(self) -> Paths:
        kinds = (UpgradeControlPlane, UpgradeEverything, UpgradePool, ReversibleUpgrade, CreateGreen)
        approved = {step.model_dump()["version"] for kind in kinds for step in self.approved(kind)}
        return Paths(self.cluster, releases(self.arm, self.cluster), self.control_plane_offers.versions, approved)

    @read_once
    def target(self) -> str:
        if not self.cluster.version:
            raise CutoverError.of("UnexpectedBody", f"{self.cluster.name} shows no Kubernetes version.")
        if given := self.parameters.kubernetes_version:
            return given
        later = [
            found for found in map(minor, self.paths.usable(self.paths.offered)) if found > minor(self.cluster.version)
        ]
        has_to_move = not self.paths.is_supported(self.cluster.version)
        return f"1.{min(later, default=minor(self.cluster.version) + has_to_move)}"

    @read_once
    def reachable(self) -> list[Hop]:
        return self.paths.hops_to(self.target) if is_behind(self.cluster.version, self.target) else []

    @property
    def pool_version(self) -> str | None:
        """The one that the pools end at. None if AKS offers no way there."""
        last = self.reachable[-1].version if self.reachable else self.cluster.version
        if is_at(last, self.target) or is_behind(last, self.target):
            return last if is_at(last, self.target) else None
        # The control plane is further already.
        if not any(is_behind(pool.version, self.target) for pool in self.pools.values()):
            return self.target
        patches = [found for release in self.paths.releases.values() for found in release.patch_versions]
        fitting = [found for found in self.paths.usable(patches) if is_at(found, self.target)]
        return self.paths.newest(fitting) if fitting else None

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """Less the blue ones that the run has emptied, and is yet to delete."""
        emptied = {step.blue for step in self.approved(CreateGreen) if step.id in self.inputs.finished}
        return {
            pool.name: pool if pool.version else pool.model_copy(update={"orchestrator_version": self.cluster.version})
            for pool in self.cluster.agent_pool_profiles
            if pool.name not in emptied
        }

    def settings_of(self, pool: Pool) -> OnePool:
        """In a later stage, a green pool has those of the pool that it stands for."""
        blues, name = {step.green: step.blue for step in self.approved(CreateGreen)}, pool.name
        while name in blues:
            name = blues.pop(name)
        return self.parameters.of_pool(name, is_windows=same(pool.os_type, "Windows"))

    @read_once
    def lagging(self) -> dict[str, str]:
        """By pool, the oldest version on its Nodes, if that is short of the target and of what Azure shows."""
        found: dict[str, str] = {}
        for name, pool in self.pools.items() if not self.cluster.stopped else []:
            for version in filter(None, map(version_of, running_nodes(self.nodes, pool))):
                if is_behind(version, found.get(name, pool.version)) and is_behind(version, self.target):
                    found[name] = version
        return found

    def _planner(self, lagging: dict[str, str]) -> Planner:
        settings = {name: self.settings_of(pool) for name, pool in self.pools.items()}
        is_rolling = all(given.strategy == "rolling" for given in settings.values())
        return Planner(
            control_plane=self.cluster.version,
            pools=dict(self.pools),
            settings=settings,
            target=self.target,
            lagging=lagging,
            takes_pools_along=is_rolling
            and bool(self.cluster.auto_upgrade_profile.version_channel or self.is_on_availability_sets),
            holds_up=self._holds_up_long_term_support,
            taken={pool.name for pool in self.cluster.agent_pool_profiles}
            | {given.green_name for given in settings.values() if given.green_name},
            approved_names={step.blue: step.green for step in self.approved(CreateGreen)},
            today=self.inputs.now.date(),
        )

    @property
    def is_on_availability_sets(self) -> bool:
        """Such a cluster has no operations on pools."""
        return any(same(pool.type, "AvailabilitySet") for pool in self.pools.values())

    def _holds_up_long_term_support(self, version: str) -> bool:
        release = self.paths.releases.get(minor(version))
        return self.paths.is_long_term and not (release and LONG_TERM in release.plans)

    @property
    def needs_change(self) -> bool:
        # An upgrade shows its version from its first moment, and goes on showing it if it fails.
        if not all(found.succeeded for found in [self.cluster, *self.pools.values()]):
            return True
        is_due = any(map(self._planner({}).is_due, self.pools))
        return is_due or is_behind(self.cluster.version, self.target) or bool(self.lagging)

    @read_once
    def course(self) -> Course:
        """Where the target is out of reach, as if it were one hop further, so that all else is still checked."""
        is_short = self.pool_version is None and is_behind(self.cluster.version, self.target)
        lagging = attempt(lambda: dict(self.lagging))
        planner = self._planner({} if lagging.failure else lagging.value)
        return planner.course(self.reachable + [Hop(self.target)] * is_short, self.pool_version or self.target)

    @property
    def upgrades(self) -> list[Upgrade]:
        return [stage for stage in self.course if isinstance(stage, Upgrade)]

    @property
    def moves(self) -> list[Move]:
        return [move for stage in self.course if isinstance(stage, list) for move in stage]

    @property
    def is_side_by_side(self) -> bool:
        return self.has_room_for_all if self.parameters.side_by_side is None else self.parameters.side_by_side

    @read_once
    def has_room_for_all(self) -> bool:
        groups = [unit for unit in self._units(together=True) if isinstance(unit, list)]
        # What cannot be read is for its check to report.
        readings = [
            attempt(lambda: any(short_of_quota(self, groups))),
            attempt(lambda: any(any(short_of_addresses(self, group)) for group in groups)),
            attempt(lambda: any(any(short_of_ports(self, group)) for group in groups)),
        ]
        is_short = any(not reading.failure and reading.value for reading in readings)
        return not is_short and len(self.pools) + max(map(len, groups), default=0) <= MOST_POOLS

    @read_once
    def units(self) -> list[Unit]:
        return list(self._units(together=self.is_side_by_side))

    def _units(self, *, together: bool) -> Iterator[Unit]:
        for stage in self.course:
            if isinstance(stage, Upgrade):
                yield stage
                continue
            for is_in_place, moves in groupby(stage, lambda move: move.is_in_place):
                if is_in_place:
                    yield from moves
                    continue
                group = [self.replacement(move.old, move.new, move.settings, move.old.name) for move in moves]
                yield from [group] if together else ([found] for found in group)

    @property
    def side_by_side(self) -> list[list[Replacement]]:
        return [unit for unit in self.units if isinstance(unit, list)]

    @property
    def evicts_pods(self) -> bool:
        return not all(move.is_in_place for move in self.moves)

    @property
    def upgrades_control_plane_alone(self) -> bool:
        return self.has_work and any(not upgrade.pools for upgrade in self.upgrades)

    @property
    def renewals(self) -> list[Renewal]:
        return [
            renewal
            for stage in self.course
            for renewal in (stage.pools if isinstance(stage, Upgrade) else [Renewal(it.old, it.new) for it in stage])
        ]

    @property
    def in_place(self) -> list[Renewal]:
        return [renewal for renewal in self.renewals if renewal.old.name == renewal.new.name]

    @property
    def drained_pools(self) -> list[Pool]:
        names = {renewal.old.name for renewal in self.renewals}
        return [pool for pool in self.cluster.agent_pool_profiles if pool.name in names]

    @property
    def renewed_pools(self) -> list[Pool]:
        return self.drained_pools

    @property
    def reimaged_together(self) -> list[list[Pool]]:
        whole = [[renewal.new for renewal in upgrade.pools] for upgrade in self.upgrades if upgrade.pools]
        return whole + [[move.new] for move in self.moves if move.is_in_place]

    def why_no_rollback(self, move: Move) -> str | None:
        """For a pool that is upgraded in place."""
        if move.new.os_sku != move.old.os_sku:
            return "AKS rolls back no change of osSKU"
        if channel := self.cluster.auto_upgrade_profile.version_channel:
            return f"AKS rolls nothing back under the auto-upgrade channel {channel}"
        if node_images.is_withdrawn(move.old, move.old.version, self.inputs.now.date()):
            return "AKS has withdrawn its present image"
        if move.new.version == move.old.version:
            return "Azure shows its new version already"
        return None if self.paths.is_supported(move.old.version) else f"AKS no longer supports {move.old.version}"
