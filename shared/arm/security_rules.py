"""Network security groups, evaluated as Azure does: by priority, and the first match decides."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Literal

from shared.arm.views import Named, Reference, Resource, ipv4, networks
from shared.models.failure import CutoverError
from shared.models.resource_id import same

# Where Azure's load balancer sends its health probes from.
LOAD_BALANCER = IPv4Network("168.63.129.16/32")
_EVERYTHING = IPv4Network("0.0.0.0/0")

_ALL_OF_AZURE = {"*", "any", "0.0.0.0/0", "internet", "azurecloud"}
_PART_OF_AZURE = ("azurecloud.", "microsoftcontainerregistry", "azurefrontdoor.firstparty", "azureresourcemanager")

Ranges = list[IPv4Network]


@dataclass(frozen=True)
class Flow:
    """Traffic to an address inside the VNet, from inside it or from the load balancer."""

    direction: Literal["Inbound", "Outbound"]
    source: IPv4Network
    destination: IPv4Network
    port: int
    # The lower-cased ids of the application security groups that the source is known to be in.
    groups: frozenset[str] = frozenset()
    # And the destination. The API server is in none.
    target_groups: frozenset[str] = frozenset()
    protocol: str = "tcp"
    # A pod range, which is no part of the VNet's address space.
    overlay: IPv4Network | None = None


class Rule(Named):
    priority: int
    direction: str
    access: str
    protocol: str = "*"
    source_address_prefix: str | None = None
    source_address_prefixes: list[str] = []
    destination_address_prefix: str | None = None
    destination_address_prefixes: list[str] = []
    source_port_range: str | None = None
    source_port_ranges: list[str] = []
    destination_port_range: str | None = None
    destination_port_ranges: list[str] = []
    source_application_security_groups: list[Reference] = []
    destination_application_security_groups: list[Reference] = []

    @property
    def allows(self) -> bool:
        return same(self.access, "Allow")

    @property
    def reaches_registry(self) -> bool:
        """Whether it names Microsoft's container registry, as a rule that is written for AKS's nodes does."""
        targets = _entries([self.destination_address_prefix, *self.destination_address_prefixes])
        return any(target.startswith(_PART_OF_AZURE[:2]) for target in targets)

    def sources(self, flow: Flow) -> Ranges:
        if groups := {group.id.lower() for group in self.source_application_security_groups}:
            return [_EVERYTHING] if groups & flow.groups else []
        return _addresses([self.source_address_prefix, *self.source_address_prefixes], flow.source, flow)

    def targets(self, flow: Flow) -> Ranges:
        if groups := {group.id.lower() for group in self.destination_application_security_groups}:
            return [_EVERYTHING] if groups & flow.target_groups else []
        return _addresses([self.destination_address_prefix, *self.destination_address_prefixes], flow.destination, flow)

    def might_allow(self, flow: Flow) -> bool:
        """Whether it would, had someone put the nodes into its application security group behind AKS's back."""
        by_group = bool(self.source_application_security_groups) and flow.source != LOAD_BALANCER
        return self.allows and by_group and any(map(flow.destination.subnet_of, self.targets(flow)))

    def concerns(self, flow: Flow) -> bool:
        if not same(self.direction, flow.direction) or self.protocol.lower() not in {"*", flow.protocol}:
            return False
        ports = _ports([self.destination_port_range, *self.destination_port_ranges])
        # Linux clients pick their own port from this range. An allow has to cover it; a deny need only touch it.
        clients = _ports([self.source_port_range, *self.source_port_ranges])
        if self.allows:
            from_clients = any(low <= 32768 and high >= 60999 for low, high in clients)
        else:
            from_clients = any(low <= 60999 and high >= 32768 for low, high in clients)
        return from_clients and any(low <= flow.port <= high for low, high in ports)


@dataclass(frozen=True)
class Denial:
    rule: Rule
    # An earlier rule might let the flow through, depending on who is in an application security group.
    unless: Rule | None


class SecurityGroup(Resource):
    security_rules: list[Rule] = []

    def denial(self, flow: Flow) -> Denial | None:
        """The rule that stops any part of the flow. Azure's default rules allow what is left."""
        undecided = [(flow.source, flow.destination)]
        unless = None
        for rule in sorted(self.security_rules, key=lambda rule: rule.priority):
            if not rule.concerns(flow):
                continue
            if unless is None and rule.might_allow(flow):
                unless = rule
            targets = rule.targets(flow)
            for source in rule.sources(flow):
                for target in targets:
                    if rule.allows:
                        undecided = [rest for pair in undecided for rest in _remainder(pair, source, target)]
                    elif any(one.overlaps(source) and other.overlaps(target) for one, other in undecided):
                        return Denial(rule, unless)
        return None

    def download_denial(self, source: IPv4Network, groups: frozenset[str]) -> Denial | None:
        """The rule that stops HTTPS to Microsoft's public servers, whose addresses no read gives."""
        flow, unless = Flow("Outbound", source, _EVERYTHING, 443, groups), None
        undecided = [source]
        for rule in sorted(self.security_rules, key=lambda rule: rule.priority):
            sources = rule.sources(flow) if rule.concerns(flow) else []
            if rule.destination_application_security_groups or not any(
                a.overlaps(b) for a in undecided for b in sources
            ):
                continue
            targets = _entries([rule.destination_address_prefix, *rule.destination_address_prefixes])
            is_all = bool(_ALL_OF_AZURE.intersection(targets))
            is_part = any(target.startswith(_PART_OF_AZURE) for target in targets)
            if not rule.allows and (is_all or is_part):
                return Denial(rule, unless)
            is_public = any(found.is_global for found in _ranges(targets))
            if rule.allows and is_all:
                for allowed in sources:
                    undecided = [rest for part in undecided for rest in _less(part, allowed)]
            elif rule.allows and (rule.reaches_registry or (not unless and (is_part or is_public))):
                unless = rule
        return None


def _entries(given: list[str | None]) -> list[str]:
    """A rule that leaves a field out does not narrow by it."""
    return [part.strip().lower() for entry in given if entry for part in entry.split(",")] or ["*"]


def _ports(ranges: list[str | None]) -> list[tuple[int, int]]:
    found = []
    for entry in _entries(ranges):
        bounds = re.fullmatch(r"([0-9]+)(?: *- *([0-9]+))?", "0-65535" if entry == "*" else entry)
        if bounds is None:
            raise CutoverError.of("UnexpectedBody", f"An NSG rule has the port {entry[:60]!r}.")
        found.append((int(bounds[1]), int(bounds[2] or bounds[1])))
    return found


def _addresses(prefixes: list[str | None], end: IPv4Network, flow: Flow) -> Ranges:
    """What the prefixes mean for one end of a flow. No other service tag holds an address of the VNet."""
    entries = _entries(prefixes)
    tag = "azureloadbalancer" if end == LOAD_BALANCER else "*" if end == flow.overlay else "virtualnetwork"
    if {"*", "any", tag}.intersection(entries):
        return [_EVERYTHING]
    return _ranges(entries)


def _ranges(entries: list[str]) -> Ranges:
    return ipv4(networks([entry for entry in entries if entry[:1].isdecimal()]))


def _remainder(
    pair: tuple[IPv4Network, IPv4Network], source: IPv4Network, target: IPv4Network
) -> list[tuple[IPv4Network, IPv4Network]]:
    one, other = pair
    if not (one.overlaps(source) and other.overlaps(target)):
        return [pair]
    shared = one if one.subnet_of(source) else source
    return [(rest, other) for rest in _less(one, source)] + [(shared, rest) for rest in _less(other, target)]


def _less(whole: IPv4Network, part: IPv4Network) -> Ranges:
    if not whole.overlaps(part):
        return [whole]
    return [] if whole.subnet_of(part) else list(whole.address_exclude(part))
