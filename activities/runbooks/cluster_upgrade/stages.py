"""The steps of the course, in stages of which each leaves the cluster as it can stay."""

from collections.abc import Iterator
from typing import Any

from activities.kit.blue_green.parameters import PoolSettings
from activities.kit.blue_green.replacement import Replacement
from activities.kit.blue_green.steps.autoscaler import EarlyRelease
from activities.kit.blue_green.steps.blue import DeleteBlue, SecondApproval
from activities.kit.blue_green.steps.soak import SoakPool
from activities.kit.step import Step
from activities.kit.steps.control_plane import UpgradeControlPlane
from activities.kit.steps.update_cluster import pool_reimage_seconds
from activities.runbooks.cluster_upgrade.course import Move, Upgrade
from activities.runbooks.cluster_upgrade.snapshot import UpgradeSnapshot
from activities.runbooks.cluster_upgrade.steps.in_place import (
    KeepPool,
    ReversibleUpgrade,
    UpgradeEverything,
    UpgradePool,
)
from activities.runbooks.cluster_upgrade.steps.watch import Watch
from shared.arm.versions import minor

# Recorded for a pool of one node.
_SHORTEST_UPGRADE = 300


def stages_of(snapshot: UpgradeSnapshot) -> Iterator[list[Step]]:
    for unit in snapshot.units:
        if isinstance(unit, Upgrade):
            yield _control_plane(snapshot, unit)
        elif isinstance(unit, Move):
            yield _in_place(snapshot, unit)
        else:
            yield from (list(_filling(snapshot, found)) for found in unit[:-1])
            yield [*_filling(snapshot, unit[-1]), *_letting_go(snapshot, unit)]


def _control_plane(snapshot: UpgradeSnapshot, upgrade: Upgrade) -> list[Step]:
    given, version = snapshot.parameters, upgrade.hop.version
    pools, part = tuple(renewal.new.name for renewal in upgrade.pools), f"1.{minor(version)}"
    kind = UpgradeEverything if pools else UpgradeControlPlane
    minutes = given.pool_soak_minutes if pools else given.batch_soak_minutes
    watch = Watch(pools=pools, rolls_back=False, minutes=minutes, part=part, **_watching(snapshot, given))
    return [kind(version=version, part=part), watch]


def _in_place(snapshot: UpgradeSnapshot, move: Move) -> list[Step]:
    name, version, is_reversible = move.old.name, move.new.version, snapshot.why_no_rollback(move) is None
    part = name if move.is_last else f"{name}-1.{minor(version)}"
    pool: dict[str, Any] = {"pool": name, "version": version, "part": part}
    estimate = max(_SHORTEST_UPGRADE, pool_reimage_seconds(move.old))
    watching = _watching(snapshot, move.settings) | {"minutes": move.settings.pool_soak_minutes, "part": part}
    watch = Watch(pools=(name,), rolls_back=is_reversible, **watching)
    if is_reversible:
        return [ReversibleUpgrade(former=move.old.version, estimate=estimate, **pool), watch, KeepPool(**pool)]
    os_sku = move.new.os_sku if move.new.os_sku != move.old.os_sku else ""
    return [UpgradePool(os_sku=os_sku, estimate=estimate, **pool), watch]


def _watching(snapshot: UpgradeSnapshot, given: PoolSettings) -> dict[str, Any]:
    settings = {"max_restarts": given.max_restarts, "settle_minutes": given.drain_timeout_minutes}
    return settings | {"gates": snapshot.parameters.gates}


def _filling(snapshot: UpgradeSnapshot, found: Replacement) -> Iterator[Step]:
    yield from found.filling(snapshot.parameters.gates)
    if bounds := found.blue.autoscaling:
        yield EarlyRelease(bounds=bounds, **found.names)


def _letting_go(snapshot: UpgradeSnapshot, group: list[Replacement]) -> Iterator[Step]:
    *earlier, last = group
    yield SoakPool(
        green=last.green.name,
        earlier=tuple(found.green.name for found in earlier),
        minutes=max(found.settings.pool_soak_minutes for found in group),
        max_restarts=max(found.settings.max_restarts for found in group),
        gates=snapshot.parameters.gates,
        part=last.part,
    )
    if snapshot.parameters.second_approval:
        yield SecondApproval(
            blues=tuple(found.blue.name for found in group), part=last.part if len(snapshot.side_by_side) > 1 else ""
        )
    yield from (found.sweep() for found in group)
    yield from (DeleteBlue(last=last.part, **found.names) for found in group)
