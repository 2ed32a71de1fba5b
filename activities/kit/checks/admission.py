"""Admission webhooks that fail closed. They are down while the cluster is, and AKS knows it."""

from activities.kit.check import Findings, blocker, can_be_asked, check, unknown
from activities.kit.checks.deadlocks import closed_webhooks, obstacles_to_a_start
from activities.kit.snapshot import ClusterSnapshot
from shared.kube.admission import AdmissionRule, Webhook

# What AKS has to write during a stop and a start, by API group.
_CRITICAL = {
    "": {"nodes"},
    "apiregistration.k8s.io": {"apiservices"},
    "authentication.k8s.io": {"tokenrequests", "tokenreviews"},
    "authorization.k8s.io": {"subjectaccessreviews"},
    "certificates.k8s.io": {"certificatesigningrequests"},
    "coordination.k8s.io": {"leases"},
    "rbac.authorization.k8s.io": {"clusterroles", "clusterrolebindings"},
}
_CRITICAL_RESOURCES = set().union(*_CRITICAL.values())
_FIX = (
    "For the window, set its failurePolicy to Ignore, or name its resources. Or give the rule `scope: Namespaced` and "
    "the webhook a namespaceSelector that leaves out kube-system, kube-node-lease and its own namespace: the scope "
    "alone would deadlock the start. If an operator restores the webhook when it is edited, as Crossplane does, "
    "change the operator's own setting."
)


@check("webhook-blocks-stop", when=can_be_asked)
def webhook_blocks_stop(snapshot: ClusterSnapshot) -> Findings:
    """A webhook that fails closed has a wildcard rule over what AKS writes, so AKS refuses the stop."""
    for name, webhook in snapshot.webhooks:
        if found := _wildcards(webhook):
            what, certain = max(found, key=lambda wildcard: wildcard[1])
            message = f"It fails closed on {what}. AKS would refuse the stop, and only when it is asked for."
            yield blocker(name, message, _FIX, waivable=not certain)


@check("webhook-blocks-start", when=can_be_asked)
def webhook_blocks_start(snapshot: ClusterSnapshot) -> Findings:
    """A webhook that fails closed and runs in the cluster has to admit new nodes, system pods or its own pods."""
    for name, (webhook, service) in closed_webhooks(snapshot).items():
        # webhook-blocks-stop says so already, and cannot be waived.
        if any(certain for _, certain in _wildcards(webhook)):
            continue
        obstacles = list(obstacles_to_a_start(snapshot, webhook, service))
        fix = (
            "For the window, set its failurePolicy to Ignore. Or take nodes and CRDs out of its rules, and leave "
            f"kube-system, kube-node-lease, {service.namespace} and your network plugin's namespace out with its "
            "namespaceSelector."
        )
        if certain := dict.fromkeys(what for what, answer in obstacles if answer):
            yield blocker(name, f"After the stop it has no pod, and until it answers {', and '.join(certain)}.", fix)
        elif possible := dict.fromkeys(what for what, answer in obstacles if answer is None):
            doubt = "Its match conditions or its pods' labels cannot be judged."
            message = f"{doubt} It may be that after the stop {', and '.join(possible)}."
            yield unknown(name, message, f"Waive this if it leaves those out. Otherwise: {fix}")


def _wildcards(webhook: Webhook) -> list[tuple[str, bool]]:
    """What each such rule covers, and whether Azure is known to refuse that."""
    if webhook.managed or not webhook.fails_closed:
        return []
    found = [(wildcard, rule.scope == "Namespaced") for rule in webhook.rules if (wildcard := _wildcard(rule))]
    # Azure asks for both the scope and a selector.
    is_narrowed = any(webhook.namespace_selector.values())
    return [
        (f"{what}, in every namespace", False) if namespaced else (what, certain)
        for (what, certain), namespaced in found
        if not (namespaced and is_narrowed)
    ]


def _wildcard(rule: AdmissionRule) -> tuple[str, bool] | None:
    """What the rule covers, and whether Azure is known to refuse that."""
    groups = set(rule.api_groups)
    resources = {"*" if resource == "*/*" else resource for resource in rule.resources}
    if "*" in groups and "*" in resources:
        return "every resource of every group", True
    if "*" in groups and (named := resources & _CRITICAL_RESOURCES):
        return f"{', '.join(sorted(named))} in every group", True
    # Azure's own list of groups is not public. These are the groups of its list of resources.
    if "*" in resources and (named := groups & _CRITICAL.keys()):
        return f"every resource of {', '.join(sorted(group or 'the core group' for group in named))}", False
    return None
