"""Whether network policies stay enforced, and which of them mean something else under Cilium."""

from collections.abc import Iterator

from activities.kit.check import Findings, blocker, can_be_asked, check, warning
from activities.runbooks.cni_overlay.snapshot import OverlaySnapshot
from activities.runbooks.cni_overlay.updates import ENGINES, RemoveEngine
from shared.arm.versions import is_behind
from shared.arm.views import ipv4
from shared.kube import kinds
from shared.kube.client import Json
from shared.kube.health import qualified_name
from shared.kube.network_policies import NetworkPolicy, PolicyRule
from shared.kube.selectors import selects
from shared.text import some_of


def _to_cilium(snapshot: OverlaySnapshot) -> bool:
    return snapshot.gets_cilium and can_be_asked(snapshot)


@check("policies-unenforced", when=lambda it: it.removes_engine and not it.gets_cilium and can_be_asked(it))
def policies_unenforced(snapshot: OverlaySnapshot) -> Findings:
    """The policy engine has to go, and without cilium none takes its place. With no policy in use, it is a warning."""
    calico = snapshot.calico_policies if snapshot.network.engine == "calico" else []
    names = [name for name, _ in snapshot.own_policies] + calico
    effect = (
        f"These would no longer be enforced: {some_of(names)}." if names else "A later policy would have no effect."
    )
    yield (blocker if names else warning)(
        snapshot.cluster.name,
        f"{ENGINES.get(snapshot.network.engine)} has to be removed for the move, and nothing takes its place. {effect}",
        "Set cilium to true. Or accept this, and install an engine afterwards.",
    )


def _never_enforced(snapshot: OverlaySnapshot) -> bool:
    return _to_cilium(snapshot) and not (snapshot.network.engine or snapshot.approved(RemoveEngine))


@check("policies-begin-to-apply", when=_never_enforced)
def policies_begin_to_apply(snapshot: OverlaySnapshot) -> Findings:
    """The cluster has a NetworkPolicy that AKS does not enforce today, and Cilium would."""
    for name, _ in snapshot.own_policies:
        message = "AKS does not enforce it today, so nothing shows that the traffic it allows is all that is needed."
        yield blocker(f"NetworkPolicy {name}", message, "Delete it, or make sure that it is right and waive this.")


@check("calico-policies", when=lambda snapshot: _to_cilium(snapshot) and snapshot.had_calico)
def calico_policies(snapshot: OverlaySnapshot) -> Findings:
    """A policy is of one of Calico's own kinds, which Cilium does not read."""
    for name in snapshot.calico_policies:
        fix = "Write it as a NetworkPolicy first. Or plan a CiliumNetworkPolicy for afterwards, and waive this."
        yield blocker(f"Calico {name}", "Nothing would enforce it any more.", fix)


def _rules(policy: NetworkPolicy) -> list[PolicyRule]:
    return [*(policy.ingress if policy.limits("Ingress") else ()), *(policy.egress if policy.limits("Egress") else ())]


@check("policy-ip-block", when=_to_cilium)
def policy_ip_block(snapshot: OverlaySnapshot) -> Findings:
    """An ipBlock covers pods or nodes. Under Cilium it matches neither, even if it is 0.0.0.0/0."""
    for name, policy in snapshot.own_policies:
        blocks = [peer.ip_block for rule in _rules(policy) for peer in rule.to + rule.sources if peer.ip_block]
        inside = [snapshot.pod_range, *ipv4(snapshot.network.pod_ranges), *snapshot.node_ranges] if blocks else []
        if covering := sorted({block.cidr for block in blocks if any(map(block.touches, inside))}):
            yield blocker(
                f"NetworkPolicy {name}",
                f"Its ipBlock {some_of(covering)} admits pods or nodes today, and would admit neither.",
                "Add selectors for the pods that it means, and then waive this. Nodes need a CiliumNetworkPolicy for "
                "host and remote-node, which can be made only afterwards.",
            )


@check("policy-egress-to-node", when=_to_cilium)
def policy_egress_to_node(snapshot: OverlaySnapshot) -> Findings:
    """A policy limits egress, and Cilium no longer exempts the pod's own node. It is a warning."""
    for name, policy in snapshot.own_policies:
        is_limit = "Egress" in policy.policy_types or (policy.egress and not policy.policy_types)
        if is_limit and not any(not (rule.to or rule.ports) for rule in policy.egress):
            fix = "If they use an agent on their node, make a CiliumNetworkPolicy for the entity host afterwards."
            yield warning(f"NetworkPolicy {name}", "Its pods could no longer reach their own node.", fix)


@check("policy-blocks-load-balancer", when=_to_cilium)
def policy_blocks_load_balancer(snapshot: OverlaySnapshot) -> Findings:
    """A policy limits ingress to pods behind a LoadBalancer or NodePort Service, whose traffic Cilium holds to it."""
    for service in snapshot.kubernetes.read(kinds.SERVICE, dict) if snapshot.own_policies else []:
        spec = service.get("spec") or {}
        if spec.get("type") in {"LoadBalancer", "NodePort"} and spec.get("externalTrafficPolicy") != "Local":
            for name in sorted(set(_shutting_out(snapshot, service))):
                yield blocker(
                    f"NetworkPolicy {name}",
                    f"It would stop traffic that comes through the {spec['type']} Service {qualified_name(service)}.",
                    "Add a rule for the Service's ports that names no source.",
                )


def _shutting_out(snapshot: OverlaySnapshot, service: Json) -> Iterator[str]:
    spec, namespace = service["spec"], service["metadata"].get("namespace")
    selector = spec.get("selector") or {}
    pods = [
        pod for pod in snapshot.kinds_of_pods if pod.namespace == namespace and selector.items() <= pod.labels.items()
    ]
    for labels, named in (
        ([(pod.labels, dict(pod.named_ports)) for pod in pods] or [(selector, {})]) if selector else []
    ):
        over = {
            name: policy
            for name, policy in snapshot.own_policies
            if name.startswith(f"{namespace}/") and policy.limits("Ingress") and selects(policy.pod_selector, labels)
        }
        # Such traffic comes from a node, which no ipBlock matches.
        open_rules = [rule for policy in over.values() for rule in policy.ingress if not rule.sources]
        for port in spec.get("ports") or [{}]:
            target = port.get("targetPort") or port.get("port")
            number = named.get(target, target if isinstance(target, int) else 0)
            names = [target, *(name for name, found in named.items() if found == number)]
            entries = [entry for rule in open_rules for entry in rule.ports]
            is_open = any(entry.covers(number, names, port.get("protocol") or "TCP") for entry in entries)
            yield from [] if is_open or any(not rule.ports for rule in open_rules) else over


@check("policy-named-port", when=_to_cilium)
def policy_named_port(snapshot: OverlaySnapshot) -> Findings:
    """A policy names a port, which Cilium can get wrong if the name has two numbers. With one, it is a warning."""
    for name, policy in snapshot.own_policies:
        for port in sorted({it.port for rule in _rules(policy) for it in rule.ports if isinstance(it.port, str)}):
            numbers = sorted({n for pod in snapshot.kinds_of_pods for known, n in pod.named_ports if known == port})
            is_mixed = len(numbers) > 1
            stands = f"stands for {some_of(list(map(str, numbers)))}" if is_mixed else "may come to have two numbers"
            message = f"Its port {port} {stands}, and Cilium may then drop what it allows."
            yield (blocker if is_mixed else warning)(f"NetworkPolicy {name}", message, "Write the number instead.")


@check("policy-end-port", when=lambda snapshot: _to_cilium(snapshot) and is_behind(snapshot.cluster.version, "1.32"))
def policy_end_port(snapshot: OverlaySnapshot) -> Findings:
    """A policy has a range of ports, which the Cilium of a cluster before 1.32 does not know."""
    for name, policy in snapshot.own_policies:
        if any(port.end_port for rule in _rules(policy) for port in rule.ports):
            fix = "List the ports one by one, or run cluster-upgrade to 1.32 first."
            yield blocker(f"NetworkPolicy {name}", "Only the first port of its range would be allowed.", fix)
