"""NetworkPolicies."""

from collections.abc import Iterable
from ipaddress import IPv4Network

from pydantic import Field

from shared.arm.views import View, ipv4, networks
from shared.kube.client import Json


class PolicyPort(View):
    protocol: str = "TCP"
    # None stands for every port.
    port: int | str | None = None
    end_port: int | None = None

    def covers(self, number: int, names: Iterable[str], protocol: str = "TCP") -> bool:
        numbered = isinstance(self.port, int) and self.port <= number <= (self.end_port or self.port)
        return self.protocol == protocol and (numbered or self.port in {None, *names})


class IpBlock(View):
    cidr: str
    excepted: tuple[str, ...] = Field((), alias="except")

    def holds(self, other: IPv4Network) -> bool:
        is_inside = any(map(other.subnet_of, ipv4(networks([self.cidr]))))
        return is_inside and not any(map(other.overlaps, ipv4(networks([*self.excepted]))))

    def touches(self, other: IPv4Network) -> bool:
        """Whether it admits any part of it."""
        parts = [
            found if found.subnet_of(other) else other for found in ipv4(networks([self.cidr])) if found.overlaps(other)
        ]
        return any(not any(map(part.subnet_of, ipv4(networks([*self.excepted])))) for part in parts)


class Peer(View):
    ip_block: IpBlock | None = None


class PolicyRule(View):
    to: tuple[Peer, ...] = ()
    sources: tuple[Peer, ...] = Field((), alias="from")
    ports: tuple[PolicyPort, ...] = ()

    def admits(self, other: IPv4Network, port: int, names: Iterable[str]) -> bool:
        """TCP between its pods and addresses that are no pod's. `names` are the port's."""
        peers = self.to + self.sources
        is_named = not peers or any(peer.ip_block and peer.ip_block.holds(other) for peer in peers)
        return is_named and (not self.ports or any(entry.covers(port, names) for entry in self.ports))


class NetworkPolicy(View):
    pod_selector: Json = Field(default_factory=dict)
    policy_types: tuple[str, ...] = ()
    ingress: tuple[PolicyRule, ...] = ()
    egress: tuple[PolicyRule, ...] = ()

    def limits(self, direction: str) -> bool:
        return not self.policy_types or direction in self.policy_types
