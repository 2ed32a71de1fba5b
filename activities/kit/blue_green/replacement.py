"""One pool that gives way to a clone, the steps that do it, and what a plan knows of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from activities.kit.blue_green.parameters import PoolSettings, ReplacingParameters, nodes_in_batch
from activities.kit.blue_green.steps.autoscaler import HoldAutoscaler
from activities.kit.blue_green.steps.batches import DrainBatch, Sweep
from activities.kit.blue_green.steps.blue import CordonBlue
from activities.kit.blue_green.steps.green import CreateGreen, smallest
from activities.kit.blue_green.steps.soak import SoakBatch
from activities.kit.gate_definitions import Gate
from activities.kit.reading import attempt
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Step
from shared.arm.cluster import Pool
from shared.arm.network import Subnet
from shared.arm.versions import ClusterOffers, Offers
from shared.models.resource_id import same


@dataclass(frozen=True)
class Replacement:
    blue: Pool
    # As it will be, with its own name, version, size and operating system.
    green: Pool
    settings: PoolSettings
    batches: int
    # What the ids of its steps end with.
    part: str = ""

    @property
    def size(self) -> int:
        return max(self.blue.nodes, self.settings.initial_size or smallest(self.blue))

    @property
    def new_size(self) -> str:
        return self.green.vm_size if self.green.vm_size != self.blue.vm_size else ""

    @property
    def new_os(self) -> str:
        return self.green.os_sku if self.green.os_sku != self.blue.os_sku else ""

    @property
    def new_disk(self) -> int | None:
        return self.green.os_disk_size_gb if self.green.os_disk_size_gb != self.blue.os_disk_size_gb else None

    @property
    def names(self) -> dict[str, Any]:
        """The fields that its steps have in common."""
        return {"blue": self.blue.name, "green": self.green.name, "part": self.part}

    def filling(self, gates: tuple[Gate, ...]) -> Iterator[Step]:
        """Up to where every pod is on green."""
        given, version = self.settings, self.green.version
        watch: dict[str, Any] = {"green": self.green.name, "gates": gates, "max_restarts": given.max_restarts}
        if bounds := self.blue.autoscaling:
            yield HoldAutoscaler(bounds=bounds, **self.names)
        shape: dict[str, Any] = {"vm_size": self.new_size, "os_sku": self.new_os, "node_image": given.node_image}
        shape["os_disk_gb"] = self.new_disk
        # Green comes before the cordon: cordoned nodes leave the load balancer.
        yield CreateGreen(version=version, initial_size=given.initial_size, **shape, **self._drain)
        yield CordonBlue(**self.names)
        for number in range(1, self.batches + 1):
            yield DrainBatch(number=number, of=self.batches, **self._drain)
            yield SoakBatch(number=number, minutes=given.batch_soak_minutes, part=self.part, **watch)

    def sweep(self) -> Sweep:
        return Sweep(**self._drain)

    @property
    def _drain(self) -> dict[str, Any]:
        given = self.settings
        return self.names | {"batch_size": given.batch_size, "timeout_minutes": given.drain_timeout_minutes}


class ReplacingSnapshot[P: ReplacingParameters = Any](ClusterSnapshot[P]):
    @property
    def side_by_side(self) -> Sequence[Sequence[Replacement]]:
        """In order, the groups of pools whose blue and green exist at the same time."""
        raise NotImplementedError

    @property
    def upgrades_control_plane_alone(self) -> bool:
        raise NotImplementedError

    @property
    def replacements(self) -> list[Replacement]:
        return [found for group in self.side_by_side for found in group]

    @property
    def evicts_pods(self) -> bool:
        return bool(self.replacements)

    @property
    def reimaged_together(self) -> list[list[Pool]]:
        return []

    def replacement(self, blue: Pool, green: Pool, settings: PoolSettings, part: str = "") -> Replacement:
        """The approved number of batches stands, though the autoscaler may have changed blue's size since."""
        approved = sum(batch.part == part for batch in self.approved(DrainBatch))
        batches = max(1, -(-blue.nodes // nodes_in_batch(settings.batch_size, blue.nodes)))
        if green.vm_size != blue.vm_size and same(blue.os_disk_type, "Ephemeral"):
            # What cannot be read is for size-unavailable to report.
            size = attempt(lambda: self.size_named(green.vm_size))
            if not size.failure and size.value and 0 < size.value.local_disk_gib < blue.os_disk_size_gb:
                green = green.model_copy(update={"os_disk_size_gb": size.value.local_disk_gib})
        return Replacement(blue, green, settings, approved or batches, part)

    def subnet_at(self, subnet_id: str) -> Subnet:
        """Its role does not read whole VNets."""
        return self.arm.get(Subnet, subnet_id)

    def offers_to(self, pool: Pool) -> Offers:
        return self.arm.get(Offers, f"{self.cluster.id}/agentPools/{pool.name}/upgradeProfiles/default")

    @property
    def control_plane_offers(self) -> Offers:
        return self.arm.get(ClusterOffers, f"{self.cluster.id}/upgradeProfiles/default").control_plane_profile
