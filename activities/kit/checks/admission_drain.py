"""Admission webhooks that a drain runs into, or that are away while pods are made again."""

from activities.kit.check import Findings, blocker, can_be_asked, check, warning
from activities.kit.checks.deadlocks import admits_any, admits_own_pods, closed_webhooks
from activities.kit.snapshot import ClusterSnapshot
from shared.kube.admission import Request, ServiceReference, Webhook
from shared.kube.callees import AKS_USER, creation, eviction
from shared.kube.census import Tally
from shared.text import some_of


@check("webhook-blocks-drain", when=can_be_asked)
def webhook_blocks_drain(snapshot: ClusterSnapshot) -> Findings:
    """A webhook decides on evictions, fails closed with no pod to answer, or has to admit its own pods as they move."""
    closed = closed_webhooks(snapshot)
    for name, webhook in snapshot.callees.webhooks.items():
        asked = snapshot.pods.answers.get((name, "evicts"), Tally()).evicted_examples.values()
        is_asked = asked or snapshot.callees.admits(webhook, eviction("any"))
        if snapshot.drained_pools and is_asked and _is_about_evictions(webhook):
            workloads = some_of(sorted(set(map(snapshot.workload_of, asked)))) or "any pod"
            ends = "the run would pause" if snapshot.evicts_pods else "AKS may give up, half done"
            yield warning(
                name,
                f"It is asked about the eviction of {workloads}. If it denies one, {ends}. No budget shows that.",
                "Find out when it denies an eviction, or take it out for the window.",
            )
        if name in closed and (held := _held_by_nobody(snapshot, *closed[name])):
            message = f"It fails closed, and its Service {closed[name][1]} has no ready pod. So it refuses {held}."
            yield blocker(name, message, "Get it running, or delete the webhook if its product is gone.")
        # Where the cluster is stopped too, webhook-blocks-start has more to say.
        elif name in closed and not snapshot.restarts:
            yield from _locked_out(snapshot, name, *closed[name])


def _is_about_evictions(webhook: Webhook) -> bool:
    """A policy engine lists them among everything else, and has no view of its own."""
    rules = (rule for rule in webhook.rules if rule.covers(eviction("any")))
    return any(rule.resources & {"pods/eviction", "*/eviction"} and not rule.resources & {"*", "*/*"} for rule in rules)


def _held_by_nobody(snapshot: ClusterSnapshot, webhook: Webhook, service: ServiceReference) -> str:
    """What a webhook that is down already keeps from happening."""
    callees, tally = snapshot.callees, snapshot.pods.answers.get(str(service))
    is_up = tally.ready if tally else any(pod.ready for pod in snapshot.pods_behind(service))
    if is_up or not (callees.selector(service) or callees.is_missing(service)):
        return ""
    moved = [
        name for name, pod in snapshot.templates.items() if callees.admits(webhook, creation(pod.namespace, pod.labels))
    ]
    if moved:
        return f"the new pods of {some_of(moved)}"
    others = [Request(operation, "nodes", AKS_USER) for operation in ("CREATE", "UPDATE")]
    if admits_any(snapshot, webhook, others):
        return "to have nodes added or cordoned"
    return "evictions" if callees.admits(webhook, eviction("any")) else ""


def _locked_out(snapshot: ClusterSnapshot, name: str, webhook: Webhook, service: ServiceReference) -> Findings:
    if (pods := _all_evicted(snapshot, service)) and (
        certain := admits_own_pods(snapshot, webhook, service)
    ) is not False:
        fix = f"Leave {service.namespace} out with its namespaceSelector, or run it on another pool too."
        if pods == 1 and certain:
            yield blocker(
                name, "It fails closed on its own pods, so once its only one is evicted none can be made.", fix
            )
        else:
            message = f"It may fail closed on its own pods. If all {pods} are evicted together, none can be made."
            yield warning(name, message, fix)


@check("injector-fails-open", when=can_be_asked)
def injector_fails_open(snapshot: ClusterSnapshot) -> Findings:
    """A webhook that changes new pods fails open and will be down, so pods come back without what it adds."""
    callees, told = snapshot.callees, set()
    for key, injects in callees.questions.items():
        if not (isinstance(key, tuple) and key[1] == "injects"):
            continue
        name, service = key[0], callees.services_of[key[0]]
        found = snapshot.pods.answers.get(key, Tally())
        if snapshot.restarts:
            pods = [*found.examples.values()] or [*filter(injects, snapshot.templates.values())]
        else:
            pods = [*found.evicted_examples.values()] if _all_evicted(snapshot, service) == 1 else []
        if pods and str(service) not in told:
            told.add(str(service))
            yield warning(
                name,
                f"It fails open, so pods that are made before it is back lack whatever it adds, such as a sidecar or "
                f"credentials, and are Ready all the same: {some_of(sorted(set(map(snapshot.workload_of, pods))))}.",
                f"Restart them afterwards. Or make it fail closed, with kube-system and {service.namespace} left out.",
            )


def _all_evicted(snapshot: ClusterSnapshot, service: ServiceReference) -> int:
    """How many ready pods the Service has, if the drain spares none of them."""
    tally = snapshot.pods.answers.get(str(service), Tally())
    return tally.ready if tally.evicted == tally.ready else 0
