"""The order in which the control plane and the pools go up."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

from activities.kit.snapshot import Renewal
from activities.kit.steps.pools import next_name
from activities.runbooks.cluster_upgrade.parameters import OnePool
from activities.runbooks.cluster_upgrade.path import Hop
from shared.arm import node_images
from shared.arm.cluster import Pool
from shared.arm.versions import is_behind, is_too_far_behind
from shared.models.resource_id import same


@dataclass(frozen=True)
class Move:
    """One pool gets new nodes."""

    old: Pool
    new: Pool
    settings: OnePool
    # False if the pool has to move again later.
    is_last: bool

    @property
    def is_in_place(self) -> bool:
        return self.settings.strategy == "rolling"


@dataclass(frozen=True)
class Upgrade:
    """The control plane goes up, and takes these pools with it in the same operation."""

    hop: Hop
    pools: list[Renewal] = field(default_factory=list)


Course = list[Upgrade | list[Move]]


@dataclass
class Planner:
    control_plane: str
    # By the name that each has today. Each has a version.
    pools: dict[str, Pool]
    settings: Mapping[str, OnePool]
    target: str
    # What the Nodes run, where that is short of what Azure shows.
    lagging: dict[str, str]
    # Under an auto-upgrade channel or on availability sets, where the pools may be upgraded in place.
    takes_pools_along: bool
    # Whether a pool at that version keeps AKS from upgrading the control plane.
    holds_up: Callable[[str], bool]
    taken: set[str]
    # By blue's name. A name that has come free since changes nothing.
    approved_names: Mapping[str, str]
    today: date

    def course(self, hops: list[Hop], pool_version: str) -> Course:
        """Pools move as late as the rules allow, so that most move once."""
        course: Course = []
        for hop in hops:
            early = [] if hop.is_out_of_support else [name for name in self.pools if self._must_move_before(name, hop)]
            course.append(list(self._moves(early, self.control_plane)))
            is_whole = hop.is_out_of_support or self.takes_pools_along
            is_whole = is_whole or any(is_too_far_behind(pool.version, hop.version) for pool in self.pools.values())
            along = {name: Renewal(pool, pool.renewed(hop.version)) for name, pool in self.pools.items() if is_whole}
            course.append(Upgrade(hop, list(along.values())))
            self.pools |= {name: renewal.new for name, renewal in along.items()}
            self.control_plane, self.lagging = hop.version, {} if is_whole else self.lagging
        course.append(list(self._moves(list(filter(self.is_due, self.pools)), pool_version)))
        return [stage for stage in course if stage]

    def is_due(self, name: str) -> bool:
        pool, given = self.pools[name], self.settings[name]
        wanted = pool.renewed(pool.version, "", given.vm_size, given.os_sku)
        differs = (wanted.vm_size, wanted.os_sku) != (pool.vm_size, pool.os_sku)
        return differs or name in self.lagging or is_behind(pool.version, self.target)

    def _must_move_before(self, name: str, hop: Hop) -> bool:
        pool, os_sku = self.pools[name], self.settings[name].os_sku
        is_withdrawn = self.takes_pools_along and node_images.is_withdrawn(pool.renewed(""), hop.version, self.today)
        if os_sku and (is_withdrawn or not node_images.offers(pool, hop.version)):
            return node_images.offers(pool.renewed("", os_sku=os_sku), self.control_plane)
        runs = self.lagging.get(name, pool.version)
        is_in_the_way = is_too_far_behind(runs, hop.version) or self.holds_up(pool.version)
        return is_in_the_way and is_behind(runs, self.control_plane) and not self.takes_pools_along

    def _moves(self, names: Collection[str], version: str) -> Iterator[Move]:
        def order(name: str) -> tuple[bool, bool]:
            """System pools first. Those of blue/green stay together as far as that allows."""
            is_system = same(self.pools[name].mode, "System")
            return not is_system, is_system != (self.settings[name].strategy == "rolling")

        is_last = not is_behind(version, self.target)
        for name in sorted(names, key=order):
            old, given = self.pools[name], self.settings[name]
            green = self.approved_names.get(old.name) or (is_last and given.green_name) or next_name(old, self.taken)
            to = old.version if is_behind(version, old.version) else version
            new = old.renewed(to, "" if given.strategy == "rolling" else green, given.vm_size, given.os_sku)
            if not (is_last or node_images.offers(new, to)):
                new = old.renewed(to, new.name, given.vm_size)
            self.pools[name] = new
            self.taken.add(new.name)
            self.lagging.pop(name, None)
            yield Move(old, new, given, is_last)
