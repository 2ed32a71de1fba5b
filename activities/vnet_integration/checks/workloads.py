"""What runs in the cluster, and how it would take a drain and a stop."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from activities.engine.check import blocker, check, unread, warning
from activities.vnet_integration.snapshot import Snapshot, converting_own_vnet, restarting, running_and
from shared.arm.views import networks
from shared.kube.client import Json
from shared.kube.health import qualified_name
from shared.models.plan import Finding


@check("nodes-not-ready", when=running_and(restarting))
def nodes_not_ready(snapshot: Snapshot) -> Iterator[Finding]:
    """A node is not Ready, or there is none. If nodes cannot be read, nothing could be verified: no waiver helps."""
    reading = snapshot.workloads.nodes
    if reading.failure:
        yield unread(snapshot.cluster.name, reading.failure).model_copy(update={"waivable": False})
        return
    if not reading.value:
        yield blocker(snapshot.cluster.name, "The cluster has no nodes.", "Find out why before changing it.")
    for node in reading.value:
        if not node.ready:
            yield blocker(f"node {node.name}", "It is not Ready, so its drain may never end.", "Repair or delete it.")


@check("pdb-blocks-drain", when=running_and(restarting))
def pdb_blocks_drain(snapshot: Snapshot) -> Iterator[Finding]:
    """A PodDisruptionBudget allows no eviction, or a pod is under two. With only a restart to do, a warning."""
    census = snapshot.workloads.census.value
    finding = blocker if snapshot.converts else warning
    effect = "The conversion would fail after an hour, half done." if snapshot.converts else "That slows the stop."
    for budget in census.budgets:
        if budget.blocks_drain():
            expected, healthy, required = budget.standing()
            yield finding(
                f"PodDisruptionBudget {budget.name}",
                f"It allows no eviction: {healthy} of {expected} pods are healthy and it needs {required}. {effect}",
                "Get its unready pods ready." if healthy < expected else "Add a replica, or loosen the budget.",
            )
    for budgets, pods in census.under_several.items():
        yield finding(
            f"PodDisruptionBudgets {' and '.join(budgets)}",
            f"{pods} pod(s) are under more than one budget, and Kubernetes never evicts those. {effect}",
            "Narrow the selectors so that each pod has one budget.",
        )


@check("standalone-pods", when=running_and(restarting))
def standalone_pods(snapshot: Snapshot) -> Iterator[Finding]:
    """A running pod has no owner, so nothing brings it back after the stop."""
    census = snapshot.workloads.census.value
    fix = "Put it under a controller, or save its manifest and create it again afterwards."
    for name in census.standalone_names:
        yield warning(f"pod {name}", "It has no owner, so the stop deletes it for good.", fix)
    if more := census.standalone - len(census.standalone_names):
        yield warning(snapshot.cluster.name, f"{more} more pods have no owner.", fix)


@check("kaito-workspaces", when=running_and(restarting))
def kaito_workspaces(snapshot: Snapshot) -> Iterator[Finding]:
    """A KAITO workspace exists. Its controller changes pools during the start, which leaves the cluster failed."""
    for name in snapshot.workloads.kaito_workspaces.value:
        yield blocker(
            f"Workspace {name}",
            "KAITO would try to provision its GPU nodes while the cluster starts, and make the start fail.",
            "Delete the workspace for the window.",
        )


@check("network-policy-pins-api-server", when=running_and(converting_own_vnet))
def network_policy_pins_api_server(snapshot: Snapshot) -> Iterator[Finding]:
    """An egress NetworkPolicy admits the API server's present address and not its new subnet."""
    target = snapshot.subnet.range
    present = networks([*snapshot.workloads.api_server_addresses.value])
    for policy in snapshot.workloads.network_policies.value:
        rules = [rule for rule in (policy.get("spec") or {}).get("egress") or [] if _allows_https(rule)]
        if target is None or any(_admits(rule, target) for rule in rules):
            continue
        if any(_admits(rule, address) for rule in rules for address in present if isinstance(address, IPv4Network)):
            yield warning(
                f"NetworkPolicy {qualified_name(policy)}",
                f"It lets its pods reach the API server where it is now, but not in {target}.",
                f"Add an ipBlock for {target} on TCP 443, unless another policy has one.",
            )


def _allows_https(rule: Json) -> bool:
    def covers(port: Json) -> bool:
        first = port.get("port", 443)
        numbered = isinstance(first, int) and first <= 443 <= port.get("endPort", first)
        return port.get("protocol", "TCP") == "TCP" and (numbered or first == "https")

    return not rule.get("ports") or any(covers(port) for port in rule["ports"])


def _admits(rule: Json, target: IPv4Network) -> bool:
    def ranges(prefixes: list[str | None]) -> list[IPv4Network]:
        return [found for found in networks(prefixes) if isinstance(found, IPv4Network)]

    blocks = [peer["ipBlock"] for peer in rule.get("to") or [] if peer.get("ipBlock")]
    return not rule.get("to") or any(
        any(target.subnet_of(allowed) for allowed in ranges([block.get("cidr")]))
        and not any(target.overlaps(excepted) for excepted in ranges(block.get("except") or []))
        for block in blocks
    )
