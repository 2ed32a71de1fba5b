"""Chooses the API server's subnet: the given one, its own, an empty `{vnet}-apiserver`, or the first free /28."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network

from activities.runbooks.vnet_integration.parameters import SMALLEST_SUBNET, VnetParameters
from shared.arm.cluster import Cluster
from shared.arm.network import AZURE_RESERVED, Subnet, VirtualNetwork
from shared.arm.views import Network, ipv4
from shared.models.resource_id import CLUSTERS, last_segment, within

ADDRESSES_PER_CLUSTER = 9
_LONGEST_NAME = 80
_MARK = "aks-cutover-for-"


def mark_of(cluster: Cluster) -> str:
    """On what an owner makes for this cluster. A subnet has no tags, so there it is the name of the delegation."""
    return _MARK + hashlib.sha256(cluster.id.lower().encode()).hexdigest()[:12]


def _mark_on(subnet: Subnet) -> str | None:
    return next((found.name for found in subnet.delegations if found.name.startswith(_MARK)), None)


def _room_in(subnet: Subnet) -> int:
    return (sum(found.num_addresses for found in ipv4(subnet.ranges)) - AZURE_RESERVED) // ADDRESSES_PER_CLUSTER


def kept_for_another(subnet: Subnet, cluster: Cluster) -> str | None:
    """A subnet with room for several may still be shared."""
    mark = _mark_on(subnet)
    is_kept = mark not in {None, mark_of(cluster)} and _room_in(subnet) == 1
    return f"its delegation {mark} marks it for another cluster" if is_kept else None


@dataclass(frozen=True)
class SubnetChoice:
    id: str
    # None when there is no range to be had.
    range: IPv4Network | None
    existing: Subnet | None = None
    faults: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return last_segment(self.id)

    @property
    def usable(self) -> bool:
        return self.range is not None and not self.faults

    @property
    def holds_several(self) -> bool:
        return self.range is not None and self.range.prefixlen < SMALLEST_SUBNET

    @property
    def prepared(self) -> bool:
        return self.existing is not None and self.existing.delegated_to(CLUSTERS)

    @property
    def mark(self) -> str | None:
        return _mark_on(self.existing) if self.existing else None


@dataclass(frozen=True)
class Chooser:
    cluster: Cluster
    vnet: VirtualNetwork
    # The other clusters whose API servers are in a subnet.
    tenants_of: Callable[[str], list[str]]
    # Subnet ids and ranges that other open runs have planned to use.
    claimed: list[str]

    def choose(self, parameters: VnetParameters) -> SubnetChoice:
        wanted = IPv4Network(parameters.subnet_cidr) if parameters.subnet_cidr else None
        reserved = IPv4Network(parameters.reserved_range) if parameters.reserved_range else None
        if parameters.subnet_id:
            return self.named(parameters.subnet_id, wanted, reserved, carve=False)
        # No claim holds a subnet that an owner has made before there was a run. Its mark does.
        for own in (subnet for subnet in self.vnet.subnets if _mark_on(subnet) == mark_of(self.cluster)):
            # Even if it is of no use: a first part with another would have the owner delete this one.
            return self.named(own.id, wanted, reserved)
        choices = [self.named(subnet_id, wanted, reserved) for subnet_id in self.default_ids()]
        free_name = (choice for choice in choices if choice.existing is None and not self._is_claimed(choice.id))
        there = (choice for choice in choices if choice.existing and choice.mark is None)
        fit = (choice for choice in there if choice.usable and not self.tenants_of(choice.id))
        return next(fit, None) or next(free_name, choices[-1])

    def default_ids(self) -> list[str]:
        unique = hashlib.sha256(self.cluster.id.lower().encode()).hexdigest()[:6]
        base = f"{self.vnet.name}-apiserver"
        names = [base, f"{base}-{self.cluster.name}", f"{base[: _LONGEST_NAME - 7]}-{unique}"]
        return [f"{self.vnet.id}/subnets/{name}" for name in names if len(name) <= _LONGEST_NAME]

    def named(
        self, subnet_id: str, wanted: IPv4Network | None, reserved: IPv4Network | None, *, carve: bool = True
    ) -> SubnetChoice:
        if not within(subnet_id, self.vnet.id):
            return SubnetChoice(subnet_id, wanted, faults=(f"it is not in the cluster's VNet, {self.vnet.name}",))
        existing = self.vnet.subnet(subnet_id)
        is_own = existing and _mark_on(existing) == mark_of(self.cluster)
        faults = ["another open run has planned to use it"] if self._is_claimed(subnet_id) and not is_own else []
        if existing:
            chosen = next(iter(ipv4(existing.ranges)), None)
            faults += self._faults_of(existing, chosen, wanted)
        elif wanted:
            chosen = wanted
            faults += self._faults_of_new(wanted)
        elif carve:
            chosen = first_free(self.vnet.ranges, [taken for _, taken in self._taken()], reserved)
        else:
            chosen = None
            faults.append("it does not exist, and no subnet_cidr is given to create it with")
        if chosen and reserved and not chosen.subnet_of(reserved):
            faults.append(f"{chosen} is outside the reserved range {reserved}")
        return SubnetChoice(existing.id if existing else subnet_id, chosen, existing, tuple(faults))

    def _faults_of(self, subnet: Subnet, found: IPv4Network | None, wanted: IPv4Network | None) -> Iterator[str]:
        if found is None:
            yield "it has no IPv4 range"
            return
        if wanted and wanted != found:
            yield f"its range is {found}, not the subnet_cidr {wanted}"
        for overlapped in (used for used in self.cluster.network_profile.ranges if _overlap(used, found)):
            yield f"it overlaps the cluster's service or pod range {overlapped}"
        yield from occupants(subnet, self.cluster, self.tenants_of(subnet.id))

    def _faults_of_new(self, wanted: IPv4Network) -> Iterator[str]:
        if not any(map(wanted.subnet_of, ipv4(self.vnet.ranges))):
            yield f"{wanted} is outside the address space of {self.vnet.name}"
        for what, taken in self._taken():
            if _overlap(taken, wanted):
                yield f"{wanted} overlaps {what} ({taken})"

    def _taken(self) -> Iterator[tuple[str, Network]]:
        for subnet in self.vnet.subnets:
            yield from ((f"subnet {subnet.name}", used) for used in subnet.ranges)
        yield from (("the cluster's service or pod range", used) for used in self.cluster.network_profile.ranges)
        planned = (claim for claim in self.claimed if not claim.startswith("/"))
        yield from (("a range that another run has planned", IPv4Network(claim)) for claim in planned)

    def _is_claimed(self, subnet_id: str) -> bool:
        return subnet_id.lower() in {claim.lower() for claim in self.claimed}


def occupants(subnet: Subnet, cluster: Cluster, tenants: list[str]) -> Iterator[str]:
    """Why a subnet has no room for this cluster's API server."""
    room = _room_in(subnet)
    pools = [(pool.vnet_subnet_id.lower(), pool.pod_subnet_id.lower()) for pool in cluster.agent_pool_profiles]
    if room < 1:
        yield f"it is smaller than a /{SMALLEST_SUBNET}"
    elif len(tenants) >= room:
        yield f"it has room for {room} API server(s) and holds that of {', '.join(tenants)}"
    elif kept := kept_for_another(subnet, cluster):
        yield kept
    if any(subnet.id.lower() in pair for pair in pools):
        yield "it holds the cluster's own nodes or pods"
    elif subnet.private_endpoints or (not tenants and (subnet.ip_configurations or subnet.service_association_links)):
        yield "other resources are in it"
    if subnet.delegations and not subnet.delegated_to(CLUSTERS):
        yield f"it is delegated to {subnet.delegations[0].service_name}"


def first_free(spaces: Iterable[Network], taken: Iterable[Network], inside: IPv4Network | None) -> IPv4Network | None:
    size = 2 ** (32 - SMALLEST_SUBNET)
    blocked = sorted(_bounds(used) for used in taken if isinstance(used, IPv4Network))
    for space in sorted(space for space in spaces if isinstance(space, IPv4Network)):
        start, end = _bounds(space)
        if inside:
            start, end = max(start, _bounds(inside)[0]), min(end, _bounds(inside)[1])
        for low, high in blocked:
            if low < start + size and high > start:
                start = -(-high // size) * size
        if start + size <= end:
            return IPv4Network((start, SMALLEST_SUBNET))
    return None


def _bounds(network: IPv4Network) -> tuple[int, int]:
    return int(network.network_address), int(network.broadcast_address) + 1


def _overlap(one: Network, other: IPv4Network) -> bool:
    return isinstance(one, IPv4Network) and one.overlaps(other)
