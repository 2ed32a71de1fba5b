"""Everything that the checks and the plan look at. Each part is read when it is first asked for."""

from functools import cached_property

from activities.kit.blue_green.replacement import Replacement, ReplacingSnapshot
from activities.kit.reading import attempt
from activities.kit.snapshot import Renewal
from activities.kit.steps.pools import next_name
from activities.runbooks.blue_green.parameters import BlueGreenParameters
from shared.arm.cluster import Pool
from shared.arm.versions import Offers, is_at, is_behind
from shared.models.failure import BadInput
from shared.models.resource_id import same


class BlueGreenSnapshot(ReplacingSnapshot[BlueGreenParameters]):
    @cached_property
    def blue(self) -> Pool:
        """A survey names no pool, and looks at each cluster's largest."""
        pools, name = self.cluster.agent_pool_profiles, self.parameters.pool
        found = [pool for pool in pools if name in {None, pool.name}]
        if not found:
            raise BadInput(f"{self.cluster.name} has no pool {name}. It has: {', '.join(pool.name for pool in pools)}.")
        return max(found, key=lambda pool: pool.nodes)

    @cached_property
    def only(self) -> Replacement:
        given = self.parameters
        name = given.green_name or next_name(self.blue, [pool.name for pool in self.cluster.agent_pool_profiles])
        return self.replacement(self.blue, self.blue.renewed(self.version, name, given.vm_size, given.os_sku), given)

    @property
    def side_by_side(self) -> list[list[Replacement]]:
        return [[self.only]]

    @property
    def blue_version(self) -> str:
        return self.blue.version or self.cluster.version

    @property
    def version(self) -> str:
        return self.parameters.kubernetes_version or self.blue_version

    @property
    def upgrades_control_plane_alone(self) -> bool:
        return is_behind(self.cluster.version, self.version)

    @property
    def needs_change(self) -> bool:
        # A pool whose upgrade has failed shows its new version all the same.
        if not (self.blue.succeeded and is_at(self.blue_version, self.version)):
            return True
        if self.only.new_size or self.only.new_os:
            return True
        offers = attempt(lambda: self.pool_offers)
        wanted = None if offers.failure else self.parameters.node_image or offers.value.latest_node_image_version
        return wanted is None or not same(self.blue.node_image_version, wanted)

    @property
    def drained_pools(self) -> list[Pool]:
        return [self.blue]

    @property
    def renewals(self) -> list[Renewal]:
        return [Renewal(self.blue, self.only.green)]

    @property
    def pool_offers(self) -> Offers:
        return self.offers_to(self.blue)
