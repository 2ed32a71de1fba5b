"""What a subnet's network security group lets through. Documented: the first rule that matches decides."""

from collections.abc import Iterator
from ipaddress import IPv4Network, ip_network

from aks_cutover.simulator import subnets
from aks_cutover.simulator.wire import Json, at
from aks_cutover.simulator.world import World

_EVERYWHERE = IPv4Network("0.0.0.0/0")
_ANY = {"*", "any", "0.0.0.0/0"}


def admits(world: World, subnet: Json, source: Json, port: int | None) -> bool:
    """Whether TCP from all of the subnet `source` comes in. With no port known, any that is open will do."""
    for rule in _rules(world, subnet, "inbound", port):
        allows = _allows(rule)
        if _names(rule, "source", source, wholly=allows) and _is_about(rule, "destination", subnet):
            return allows
    return True


def lets_nodes_out(world: World, subnet: Json) -> bool:
    """A guess: a rule that lets HTTPS out to the service tag of the registry, or of all Azure, is enough."""
    for rule in _rules(world, subnet, "outbound", 443):
        targets = set(_values(rule, "destinationAddressPrefix", "es"))
        to_a_service = any(map(is_service_tag, targets))
        if _is_about(rule, "source", subnet) and (targets & {"internet", *_ANY} or (to_a_service and _allows(rule))):
            return _allows(rule)
    return True


def is_service_tag(prefix: str) -> bool:
    """One that holds the servers from which a node downloads."""
    return prefix.lower().startswith(("azurecloud", "microsoftcontainerregistry"))


def ipv4_ranges(subnet: Json) -> list[IPv4Network]:
    return [found for found in subnets.ranges(subnet) if isinstance(found, IPv4Network)]


def as_range(prefix: str) -> IPv4Network | None:
    try:
        found = ip_network(prefix, strict=False)
    except ValueError:
        return None
    return found if isinstance(found, IPv4Network) else None


def _rules(world: World, subnet: Json, direction: str, port: int | None) -> Iterator[Json]:
    group = world.find(at(subnet, "properties", "networkSecurityGroup", "id") or "")
    rules = [rule.get("properties") or {} for rule in at(group, "properties", "securityRules") or []]
    for rule in sorted(rules, key=lambda rule: rule.get("priority") or 0):
        is_tcp = str(rule.get("protocol") or "*").lower() in {"*", "tcp"}
        if is_tcp and str(rule.get("direction")).lower() == direction and _has_port(rule, port):
            yield rule


def _allows(rule: Json) -> bool:
    return str(rule.get("access")).lower() == "allow"


def _has_port(rule: Json, port: int | None) -> bool:
    spans = _values(rule, "destinationPortRange", "s")
    if port is None or "*" in spans:
        return _allows(rule) or bool({"*", "0-65535"} & set(spans))
    return any(int(span.split("-")[0]) <= port <= int(span.split("-")[-1]) for span in spans)


def _is_about(rule: Json, side: str, subnet: Json) -> bool:
    """No world says who is in an application security group, so the nodes get the benefit of the doubt."""
    if rule.get(f"{side}ApplicationSecurityGroups"):
        return _allows(rule)
    return _names(rule, side, subnet, wholly=False)


def _names(rule: Json, side: str, subnet: Json, *, wholly: bool) -> bool:
    prefixes = _values(rule, f"{side}AddressPrefix", "es")
    named = [_EVERYWHERE if prefix in {"virtualnetwork", *_ANY} else as_range(prefix) for prefix in prefixes]
    return any(
        own.subnet_of(found) if wholly else own.overlaps(found)
        for found in filter(None, named)
        for own in ipv4_ranges(subnet)
    )


def _values(rule: Json, name: str, plural: str) -> list[str]:
    return [str(value).strip().lower() for value in [rule.get(name), *(rule.get(name + plural) or [])] if value]
