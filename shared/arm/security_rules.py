"""Network security groups, evaluated as Azure does: by priority, and the first match decides."""

from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network
from typing import Literal

from shared.arm.views import Named, Reference, Resource
from shared.models.resource_id import same

# Where Azure's load balancer sends its health probes from.
LOAD_BALANCER = IPv4Network("168.63.129.16/32")
_EVERYTHING = IPv4Network("0.0.0.0/0")

Ranges = list[IPv4Network]


@dataclass(frozen=True)
class Flow:
    """TCP to an address inside the VNet, from inside it or from the load balancer."""

    direction: Literal["Inbound", "Outbound"]
    source: IPv4Network
    destination: IPv4Network
    port: int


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
    destination_port_range: str | int | None = None
    destination_port_ranges: list[str | int] = []
    source_application_security_groups: list[Reference] = []
    destination_application_security_groups: list[Reference] = []

    @property
    def allows(self) -> bool:
        return same(self.access, "Allow")

    @property
    def names_application_groups(self) -> bool:
        return bool(self.source_application_security_groups or self.destination_application_security_groups)

    def concerns(self, flow: Flow) -> bool:
        if not same(self.direction, flow.direction) or self.protocol.lower() not in {"*", "tcp"}:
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
            if rule.names_application_groups:
                unless = unless or (rule if rule.allows and rule.source_application_security_groups else None)
                continue
            sources = _addresses([rule.source_address_prefix, *rule.source_address_prefixes], flow.source)
            targets = _addresses(
                [rule.destination_address_prefix, *rule.destination_address_prefixes], flow.destination
            )
            for source in sources:
                for target in targets:
                    if rule.allows:
                        undecided = [rest for pair in undecided for rest in _remainder(pair, source, target)]
                    elif any(one.overlaps(source) and other.overlaps(target) for one, other in undecided):
                        return Denial(rule, unless)
        return None


def _ports(ranges: list[str | int | None] | list[str | None]) -> list[tuple[int, int]]:
    parts = [part.strip() for given in ranges if given for part in str(given).split(",")] or ["*"]
    bounds = [part.replace("*", "0-65535").partition("-") for part in parts]
    return [(int(low), int(high or low)) for low, _, high in bounds if (low + high).isdecimal()]


def _addresses(prefixes: list[str | None], end: IPv4Network) -> Ranges:
    """What the prefixes mean for one end of a flow. No other service tag holds an address of the VNet."""
    found = []
    for prefix in (part.strip().lower() for given in prefixes if given for part in given.split(",")):
        if prefix in {"*", "any", "azureloadbalancer" if end == LOAD_BALANCER else "virtualnetwork"}:
            found.append(_EVERYTHING)
        elif prefix[:1].isdecimal() and isinstance(network := _network(prefix), IPv4Network):
            found.append(network)
    return found


def _network(prefix: str) -> object:
    try:
        return ip_network(prefix, strict=False)
    except ValueError:
        return None


def _remainder(
    pair: tuple[IPv4Network, IPv4Network], source: IPv4Network, target: IPv4Network
) -> list[tuple[IPv4Network, IPv4Network]]:
    one, other = pair
    if not (one.overlaps(source) and other.overlaps(target)):
        return [pair]
    shared = one if one.subnet_of(source) else source
    return [(rest, other) for rest in _less(one, source)] + [(shared, rest) for rest in _less(other, target)]


def _less(whole: IPv4Network, part: IPv4Network) -> Ranges:
    return [] if whole.subnet_of(part) else list(whole.address_exclude(part))
