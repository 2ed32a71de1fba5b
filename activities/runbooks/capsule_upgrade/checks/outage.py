"""The controller, and what its being down does to the cluster and to the run itself."""

from activities.kit.check import Findings, blocker, check, warning
from activities.runbooks.capsule_upgrade import crds, rendered
from activities.runbooks.capsule_upgrade.snapshot import CapsuleSnapshot, installed, upgrading
from shared.kube.admission import AdmissionRule, Webhook
from shared.kube.selectors import selects

# What has to be written while the controller is down, as (group, resource, whether it is in Capsule's namespace).
_WRITTEN_MEANWHILE = [
    *(("", resource, True) for resource in ("pods", "secrets", "services", "serviceaccounts")),
    *(("apps", resource, True) for resource in ("deployments", "replicasets")),
    ("apiextensions.k8s.io", "customresourcedefinitions", False),
    ("rbac.authorization.k8s.io", "clusterrolebindings", False),
    (crds.GROUP, "capsuleconfigurations", False),
]
_CONSEQUENCES = {"namespaces": " No namespace can be created.", "nodes": " No node can be cordoned or relabelled."}


@check("controller-not-ready", when=installed, waivable=False)
def controller_not_ready(snapshot: CapsuleSnapshot) -> Findings:
    """The controller is not one Deployment, is scaled to zero, or is not ready."""
    site, controller = snapshot.installed.site, snapshot.installed.controller
    if controller is None:
        fix = "A DaemonSet cannot be scaled down. Deploy the installed chart with manager.kind: Deployment first."
        yield blocker(str(site), "The release does not have exactly one Deployment of Capsule.", fix)
    elif shortfall := controller.shortfall():
        yield blocker(str(site), f"The Deployment {shortfall}.", "Get the installed Capsule working first.")


def _is_up(snapshot: CapsuleSnapshot) -> bool:
    controller = snapshot.installed.controller
    return controller is not None and controller.shortfall() is None


# Whoever surveys usually only reads, and a dry run needs the right to write.
@check(
    "capsule-not-answering",
    when=lambda snapshot: upgrading(snapshot) and _is_up(snapshot) and not snapshot.inputs.survey,
)
def capsule_not_answering(snapshot: CapsuleSnapshot) -> Findings:
    """A CA bundle, a conversion or a dry-run namespace create fails already, so the upgrade could not be proven."""
    if shortfall := snapshot.shortfall():
        fix = "Put that right first. If you waive this, the run parks at the same test for you to vouch."
        yield blocker(str(snapshot.installed.site), f"Before any change, {shortfall}.", fix)


@check("webhook-fails-closed", when=upgrading)
def webhook_fails_closed(snapshot: CapsuleSnapshot) -> Findings:
    """Capsule's webhooks fail closed, so what they admit is refused while the controller is down."""
    anywhere: set[str] = set()
    selected: set[str] = set()
    for webhook in (closed := _closed(snapshot)).values():
        narrowed = any([*webhook.namespace_selector.values(), *webhook.object_selector.values()])
        (selected if narrowed else anywhere).update(resource for rule in webhook.rules for resource in rule.resources)
    if closed:
        refused = [
            f"{'any resource' if '*' in resources else ', '.join(sorted(resources))} {where}"
            for resources, where in ((anywhere, "anywhere"), (selected, "where they select it"))
            if resources
        ]
        outcome = "".join(_CONSEQUENCES.get(resource, "") for resource in sorted(anywhere))
        message = f"While the controller is down, they refuse writes to {', and to '.join(refused)}.{outcome}"
        yield warning(
            f"Webhooks ({len(closed)})", message, "Choose a window with no deployments, node upgrades or scaling."
        )


@check("webhook-blocks-upgrade", when=upgrading)
def webhook_blocks_upgrade(snapshot: CapsuleSnapshot) -> Findings:
    """One of Capsule's webhooks would refuse Helm's own writes or the controller's new pod, so it could not return."""
    here = snapshot.installed
    labels = {"kubernetes.io/metadata.name": here.site.namespace} | here.namespace_labels
    # A hop's own webhooks are in force while its controller starts, and in the next hop's outage.
    trials = [trial.value for trial in snapshot.trials.values() if not trial.failure] if snapshot.tries_charts else []
    present = {hook.name for hook in _closed(snapshot).values()}
    coming = [hook for trial in trials for hook in rendered.webhooks(trial.objects) if hook.name not in present]
    for name, webhook in (_closed(snapshot) | {hook.name: hook for hook in coming if hook.fails_closed}).items():
        in_scope = selects(webhook.namespace_selector, labels)
        blocked = [
            resource
            for group, resource, namespaced in _WRITTEN_MEANWHILE
            if (in_scope or not namespaced)
            and any(_covers(rule, group, resource, namespaced) for rule in webhook.rules)
        ]
        if blocked and here.controller and selects(webhook.object_selector, here.controller.pod_labels):
            yield blocker(
                name,
                f"With the controller down it refuses {', '.join(blocked)}, which are needed to bring it back.",
                f"Keep {here.site.namespace} out of every Tenant and out of this webhook's namespaceSelector.",
            )


def _closed(snapshot: CapsuleSnapshot) -> dict[str, Webhook]:
    return {name: hook for name, hook in snapshot.installed.webhooks.items() if hook.fails_closed}


def _covers(rule: AdmissionRule, group: str, resource: str, namespaced: bool) -> bool:
    is_named = rule.api_groups & {"*", group} and rule.resources & {"*", "*/*", resource}
    in_scope = rule.scope in {"*", "Namespaced" if namespaced else "Cluster"}
    return bool(is_named and in_scope and rule.operations & {"*", "CREATE", "UPDATE"})
