"""Once integrated, the API server calls from its own subnet, and no longer through a tunnel that ends in a pod.

It calls every kubelet so. Where pods have addresses of the VNet, it calls webhooks and aggregated APIs so too.
"""

from collections.abc import Iterator
from typing import NamedTuple

from activities.kit.check import Findings, blocker, can_be_asked, check, unknown, warning
from activities.runbooks.vnet_integration.snapshot import VnetSnapshot, converting_own_vnet
from shared.arm.security_rules import Flow, SecurityGroup
from shared.arm.views import ipv4
from shared.kube.admission import ServiceReference
from shared.kube.selectors import selects
from shared.models.resource_id import last_segment, same
from shared.text import some_of

KUBELET_PORT = 10250


class _Call(NamedTuple):
    callee: str
    namespace: str
    labels: dict[str, str]
    port: int
    port_names: list[str]
    host_network: bool
    # False for a webhook that fails open.
    is_needed: bool


@check("nsg-blocks-nodes", when=converting_own_vnet)
def nsg_blocks_nodes(snapshot: VnetSnapshot) -> Findings:
    """An NSG denies the API server TCP 10250 to the nodes or, on flat Azure CNI, the port of a webhook or an API."""
    source, own = snapshot.subnet.range, snapshot.subnet.existing
    denied: dict[tuple[str, str, int], dict[int, bool]] = {}
    for pool in snapshot.cluster.agent_pool_profiles if source else []:
        groups = frozenset(map(str.lower, pool.network_profile.application_security_groups))
        for subnet_id in filter(None, [pool.vnet_subnet_id, pool.pod_subnet_id]):
            subnet = snapshot.subnet_at(subnet_id)
            guards = [("Inbound", subnet), *([("Outbound", own)] if own else [])]
            for direction, group_id in ((way, at.network_security_group.id) for way, at in guards):
                for port, is_needed in _ports(snapshot, pool.pod_subnet_id, subnet_id) if group_id else []:
                    for target in ipv4(subnet.ranges):
                        flow = Flow(direction, source, target, port, target_groups=groups)  # type: ignore[arg-type]
                        if denial := snapshot.arm.get(SecurityGroup, group_id).denial(flow):
                            ports = denied.setdefault((group_id, denial.rule.name, denial.rule.priority), {})
                            ports[port] = ports.get(port, False) or is_needed
    for (group_id, rule, priority), ports in denied.items():
        what = f"TCP {', '.join(map(str, sorted(ports)))} from the API server's subnet, {source}"
        lost = ["`kubectl logs` and `exec`"] * (KUBELET_PORT in ports) + ["webhooks"] * bool(
            ports.keys() - {KUBELET_PORT}
        )
        yield (blocker if any(ports.values()) else warning)(
            f"NSG {last_segment(group_id)}, rule {rule}",
            f"It denies {what}, to the nodes or their pods. That would break {' and '.join(lost)}.",
            f"Add a rule that allows {what}, with a priority below {priority}.",
        )


def _ports(snapshot: VnetSnapshot, pod_subnet_id: str, subnet_id: str) -> Iterator[tuple[int, bool]]:
    is_for_pods = same(pod_subnet_id, subnet_id)
    if not is_for_pods:
        yield KUBELET_PORT, True
    for call in _calls(snapshot):
        if is_for_pods == bool(pod_subnet_id and not call.host_network):
            yield call.port, call.is_needed


@check(
    "network-policy-blocks-api-server", when=lambda snapshot: converting_own_vnet(snapshot) and can_be_asked(snapshot)
)
def network_policy_blocks_api_server(snapshot: VnetSnapshot) -> Findings:
    """On flat Azure CNI, the ingress NetworkPolicies over a webhook or an API do not admit the API server's subnet."""
    source, shut_out = snapshot.subnet.range, dict[str, list[_Call]]()
    for call in (call for call in _calls(snapshot) if source and not call.host_network):
        policies = {
            name: policy
            for name, policy in snapshot.network_policies
            if name.startswith(f"{call.namespace}/") and policy.limits("Ingress")
            if selects(policy.pod_selector, call.labels)
        }
        rules = [rule for policy in policies.values() for rule in policy.ingress]
        if source and not any(rule.admits(source, call.port, call.port_names) for rule in rules):
            for name in policies:
                shut_out.setdefault(name, []).append(call)
    profile = snapshot.cluster.network_profile
    is_enforced = profile.network_policy.lower() not in {"", "none"} or same(profile.network_dataplane, "cilium")
    doubt = "" if is_enforced else " AKS runs no policy engine here, but one of your own may enforce it."
    for name, calls in shut_out.items():
        ports = ", ".join(map(str, sorted({call.port for call in calls})))
        yield (warning if not any(call.is_needed for call in calls) else blocker if is_enforced else unknown)(
            f"NetworkPolicy {name}",
            f"It does not admit {source}, from where the API server will call "
            f"{some_of([call.callee for call in calls], between='; ')}.{doubt}",
            f"Add an ingress rule with an ipBlock for {source} on TCP {ports}.",
        )


def _calls(snapshot: VnetSnapshot) -> Iterator[_Call]:
    if not (snapshot.cluster.has_pods_in_vnet and can_be_asked(snapshot)):
        return
    open_ones = {name for name, webhook in snapshot.webhooks if not webhook.fails_closed}
    for name, service in snapshot.callees.services_of.items():
        pod = next(iter(snapshot.pods_behind(service)), None)
        named, target = dict(pod.named_ports if pod else ()), _target_port(snapshot, service)
        port = target if isinstance(target, int) else named.get(target, service.port)
        names = [found for found, number in named.items() if number == port] or [str(target)]
        labels = pod.labels if pod else snapshot.callees.selector(service) or {}
        yield _Call(name, service.namespace, labels, port, names, bool(pod and pod.host_network), name not in open_ones)


def _target_port(snapshot: VnetSnapshot, service: ServiceReference) -> int | str:
    ports = snapshot.callees.specs.get(str(service), {}).get("ports") or []
    return next((entry.get("targetPort") for entry in ports if entry.get("port") == service.port), None) or service.port
