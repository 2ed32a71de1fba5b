"""NetworkPolicies that know the API server by its address."""

from activities.kit.check import Findings, can_be_asked, check, warning
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot, converting_own_vnet
from shared.arm.views import ipv4, networks
from shared.kube.inventory import read_api_server_addresses


@check("network-policy-pins-api-server", when=lambda snapshot: converting_own_vnet(snapshot) and can_be_asked(snapshot))
def network_policy_pins_api_server(snapshot: VnetSnapshot) -> Findings:
    """An egress NetworkPolicy admits the API server's present address and not its new subnet."""
    target, policies = snapshot.subnet.range, snapshot.network_policies
    present = ipv4(networks([*snapshot.kubernetes.ask(read_api_server_addresses)])) if policies else []
    for name, policy in policies:
        rules = policy.egress if policy.limits("Egress") else ()
        if target is None or any(rule.admits(target, 443, ["https"]) for rule in rules):
            continue
        if any(rule.admits(address, 443, ["https"]) for rule in rules for address in present):
            yield warning(
                f"NetworkPolicy {name}",
                f"It lets its pods reach the API server where it is now, but not in {target}.",
                f"Add an ipBlock for {target} on TCP 443, unless another policy has one.",
            )
