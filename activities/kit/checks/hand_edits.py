"""What somebody has changed behind AKS's back, and AKS would put back."""

from activities.kit.check import Findings, blocker, can_be_asked, check, warning
from activities.kit.snapshot import ClusterSnapshot
from shared.arm.network import LoadBalancer
from shared.kube.nodes import name_of, nodes_of
from shared.models.resource_id import same
from shared.text import some_of

_RULE = "aksOutboundRule"
# AKS has had both as its default.
_USUAL_IDLE_MINUTES = (30, 4)
# Kubernetes, AKS and the autoscaler set these themselves.
_PASSING_TAINTS = ("kubernetes.io/", "kubernetes.azure.com/", "ClusterAutoscaler", "node.cilium.io/")


@check("outbound-rule-edited", when=lambda snapshot: snapshot.has_work and snapshot.reconciles)
def outbound_rule_edited(snapshot: ClusterSnapshot) -> Findings:
    """The load balancer's outbound rule differs from the cluster's profile, so an update or a start reverts it."""
    cluster, profile = snapshot.cluster, snapshot.cluster.network_profile.load_balancer_profile
    if not same(cluster.network_profile.outbound_type, "loadBalancer"):
        return
    balancer = snapshot.arm.find(LoadBalancer, cluster.load_balancer_id)
    for rule in (rule for rule in (balancer.outbound_rules if balancer else []) if same(rule.name, _RULE)):
        edits, idle = [], rule.idle_timeout_in_minutes
        if rule.allocated_outbound_ports != profile.allocated_outbound_ports:
            edits.append(f"{rule.allocated_outbound_ports} ports a node, not {profile.allocated_outbound_ports}")
        usual = (profile.idle_timeout_in_minutes,) if profile.idle_timeout_in_minutes else _USUAL_IDLE_MINUTES
        if idle and idle not in usual:
            edits.append(f"an idle timeout of {idle} minutes, not {usual[0]}")
        if len(rule.frontend_ip_configurations) > len(profile.effective_outbound_ips) > 0:
            edits.append(f"{len(rule.frontend_ip_configurations)} addresses, not {len(profile.effective_outbound_ips)}")
        if edits:
            yield blocker(
                f"outbound rule {rule.name}",
                f"It differs from the cluster's load balancer profile, and AKS would revert it: {'; '.join(edits)}.",
                "Put the same into the profile, with the --load-balancer options of `az aks update`.",
            )


@check("taint-set-by-hand", when=can_be_asked)
def taint_set_by_hand(snapshot: ClusterSnapshot) -> Findings:
    """A node has a taint that its pool does not give, so the node that replaces it takes any pod."""
    for pool in snapshot.renewed_pools:
        given = {taint.partition(":")[0].partition("=")[0] for taint in pool.node_taints}
        tainted: dict[str, list[str]] = {}
        for node in nodes_of(snapshot.nodes, pool.name):
            for key in {taint["key"] for taint in (node.get("spec") or {}).get("taints") or []} - given:
                if not any(part in key for part in _PASSING_TAINTS):
                    tainted.setdefault(key, []).append(name_of(node))
        for key, nodes in sorted(tainted.items()):
            message = f"It is on {some_of(nodes)} and not among the taints of {pool.name}, so no new node has it."
            yield warning(f"taint {key}", message, "Add it to the pool's nodeTaints, if it is to stay.")
