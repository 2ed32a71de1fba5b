"""Services and their addresses that have to go together, and what is left to do for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from activities.runbooks.protect_public_ip import ownership
from shared.arm.public_ip import PUBLIC_IPS, PublicIp
from shared.kube.services import Service, family_of
from shared.models.resource_id import last_segment, same


@dataclass(frozen=True)
class SharedAddresses:
    """The Services that share addresses with one another, and every address of theirs.

    They go together because a Service looks for all its addresses in one group.
    """

    services: list[Service]
    addresses: list[PublicIp]
    # The id of the group that the addresses are to end up in.
    home: str
    node_group: str

    def joined(self, others: Sequence[Self]) -> Self:
        """With others that have the same home."""
        services = [service for shared in (self, *others) for service in shared.services]
        addresses = [address for shared in (self, *others) for address in shared.addresses]
        return replace(self, services=services, addresses=addresses)

    @property
    def names(self) -> list[str]:
        return [service.name for service in self.services]

    def address_of(self, service: Service, family: str) -> PublicIp | None:
        alike = [found for found in self.addresses if family_of(found.ip_address) == family]
        return next((address for address in alike if service.uses(address, self.node_group)), None)

    @property
    def is_understood(self) -> bool:
        """Whether every IP family of every Service has an address that was found."""
        return all(self.address_of(service, family) for service in self.services for family in service.families)

    @property
    def home_is_node_group(self) -> bool:
        return same(last_segment(self.home), self.node_group)

    def id_at_home(self, address: PublicIp) -> str:
        return f"{self.home}/providers/{PUBLIC_IPS}/{address.name}"

    @property
    def tagged(self) -> list[PublicIp]:
        return [address for address in self.addresses if ownership.disowned(address.tags) != address.tags]

    @property
    def pins(self) -> dict[str, dict[str, str]]:
        """The annotations that name each Service's addresses."""
        return {
            service.name: {
                service.name_key(family): address.name
                for family in service.families
                if (address := self.address_of(service, family))
            }
            for service in self.services
        }

    @property
    def unpinned(self) -> list[Service]:
        pins = self.pins
        return [found for found in self.services if not pins[found.name].items() <= found.annotations.items()]

    @property
    def to_move(self) -> list[PublicIp]:
        return [address for address in self.addresses if not same(address.ref.group_id, self.home)]

    @property
    def source(self) -> str:
        """The id of the group that the addresses have to leave, if any."""
        return next((address.ref.group_id for address in self.to_move), "")

    @property
    def changes_group(self) -> bool:
        looked_in = [service.group(self.node_group) for service in self.services]
        return bool(self.to_move) or not all(same(group, last_segment(self.home)) for group in looked_in)


def why_left_out(service: Service) -> str | None:
    """Why `all` does not stand for this public Service."""
    if other := service.spec.get("loadBalancerClass"):
        return f"Its load balancer is of the class {other}, and not Azure's."
    return None if service.addresses else "It has no address yet."
