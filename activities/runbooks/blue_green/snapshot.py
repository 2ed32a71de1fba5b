"""Everything that the checks and the plan look at. Each part is read when it is first asked for."""

from functools import cached_property

from activities.kit.reading import attempt
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.steps.pools import next_name
from activities.runbooks.blue_green.parameters import BlueGreenParameters, nodes_in_batch
from activities.runbooks.blue_green.steps.batches import DrainBatch
from shared.arm.cluster import Pool
from shared.arm.network import Subnet
from shared.arm.versions import ClusterOffers, Offers, is_at, is_behind
from shared.models.failure import BadInput
from shared.models.resource_id import same


class BlueGreenSnapshot(ClusterSnapshot[BlueGreenParameters]):
    evicts_pods = True

    @cached_property
    def blue(self) -> Pool:
        """A survey names no pool, and looks at each cluster's largest."""
        pools, name = self.cluster.agent_pool_profiles, self.parameters.pool
        found = [pool for pool in pools if name in {None, pool.name}]
        if not found:
            raise BadInput(f"{self.cluster.name} has no pool {name}. It has: {', '.join(pool.name for pool in pools)}.")
        return max(found, key=lambda pool: pool.nodes)

    @property
    def green(self) -> str:
        return self.parameters.green_name or next_name(
            self.blue, [pool.name for pool in self.cluster.agent_pool_profiles]
        )

    @property
    def blue_version(self) -> str:
        return self.blue.version or self.cluster.version

    @property
    def version(self) -> str:
        return self.parameters.kubernetes_version or self.blue_version

    @property
    def upgrades_control_plane(self) -> bool:
        return is_behind(self.cluster.version, self.version)

    @property
    def needs_change(self) -> bool:
        # A pool whose upgrade has failed shows its new version all the same.
        if not (self.blue.succeeded and is_at(self.blue_version, self.version)):
            return True
        offers = attempt(lambda: self.pool_offers)
        wanted = None if offers.failure else self.parameters.node_image or offers.value.latest_node_image_version
        return wanted is None or not same(self.blue.node_image_version, wanted)

    @property
    def drained_pools(self) -> list[Pool]:
        return [self.blue]

    def version_of_new_nodes(self, pool: Pool) -> str:
        return self.version

    def subnet_at(self, subnet_id: str) -> Subnet:
        """Its role does not read whole VNets."""
        return self.arm.get(Subnet, subnet_id)

    @property
    def pool_offers(self) -> Offers:
        return self.arm.get(Offers, f"{self.cluster.id}/agentPools/{self.blue.name}/upgradeProfiles/default")

    @property
    def batches(self) -> int:
        """The approved number stands, though the autoscaler may have changed blue's size since."""
        if approved := self.approved(DrainBatch):
            return len(approved)
        return max(1, -(-self.blue.nodes // nodes_in_batch(self.parameters.batch_size, self.blue.nodes)))

    @property
    def green_size(self) -> int:
        return max(self.blue.nodes, self.parameters.initial_size or 1)

    @property
    def control_plane_offers(self) -> Offers:
        return self.arm.get(ClusterOffers, f"{self.cluster.id}/upgradeProfiles/default").control_plane_profile
