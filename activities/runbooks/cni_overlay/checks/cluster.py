"""What AKS refuses of these updates, and what has made them hang."""

import re
from collections.abc import Iterator

from activities.kit.check import Findings, blocker, can_be_asked, check, warning
from activities.kit.checks.owner import owner_would_revert
from activities.runbooks.cni_overlay.snapshot import IP_MASQ, OverlaySnapshot
from shared.arm.cluster import Pool
from shared.arm.versions import is_behind
from shared.models.resource_id import same
from shared.text import some_of

_LONGEST_NAME = 63
_WINDOWS_BUILD = (20348, 1668)
_NEW_CLUSTER = "Only a new cluster can have Overlay."

owner = owner_would_revert(
    lambda snapshot: "replace the whole cluster at its next apply" if snapshot.owner == "terraform" else "set it back",
    attached="cni-overlay",
    afterwards=lambda snapshot: True,
)


def moving(snapshot: OverlaySnapshot) -> bool:
    return snapshot.moves


@check("overlay-unsupported", when=moving, waivable=False)
def overlay_unsupported(snapshot: OverlaySnapshot) -> Findings:
    """AKS has no way to Overlay from the cluster's version or plugin, or from one of its pools."""
    cluster, plugin = snapshot.cluster, snapshot.network.network_plugin
    oldest, why = ("1.30", "removes a policy engine") if snapshot.removes_engine else ("1.27", "moves to Overlay")
    if is_behind(cluster.version, oldest):
        message = f"It is at {cluster.version}, and AKS {why} only from {oldest}."
        yield blocker(cluster.name, message, "Run cluster-upgrade first.")
    if plugin.lower() not in {"kubenet", "azure"}:
        yield blocker(cluster.name, f"Its network plugin is {plugin or 'not shown'}.", _NEW_CLUSTER)
    for pool in cluster.agent_pool_profiles:
        yield from (blocker(f"pool {pool.name}", message, fix) for message, fix in _unfit(pool))


def _unfit(pool: Pool) -> Iterator[tuple[str, str]]:
    if pool.pod_subnet_id:
        yield "Its pods have a subnet of their own.", _NEW_CLUSTER
    if same(pool.type, "AvailabilitySet"):
        yield "It is an availability set.", "Migrate it to virtual machines first."
    if re.fullmatch(r"(?i)standard_dc\d+s?_v2", pool.vm_size):
        yield f"Overlay does not run on {pool.vm_size}.", "Give it another vm_size with blue-green first."
    if long := [name for name in pool.vnet_subnet_id.split("/")[4::2] if len(name) > _LONGEST_NAME]:
        yield f"The name {long[0]} would be a node label, which has at most {_LONGEST_NAME} characters.", _NEW_CLUSTER


@check("windows-too-old", when=moving)
def windows_too_old(snapshot: OverlaySnapshot) -> Findings:
    """A Windows pool runs Docker, or a build before 20348.1668, which misroutes Overlay's packets."""
    for pool in (pool for pool in snapshot.cluster.agent_pool_profiles if same(pool.os_type, "Windows")):
        image = pool.node_image_version
        build = re.search(r"-(\d{5})\.(\d+)\.", image)
        is_docker = image.lower().startswith("akswindows-2019") and "containerd" not in image.lower()
        if is_docker or same(pool.os_sku, "Windows2019") or (build and (int(build[1]), int(build[2])) < _WINDOWS_BUILD):
            message = f"It runs {image or pool.os_sku}, and Overlay needs containerd and build 20348.1668 or later."
            yield blocker(f"pool {pool.name}", message, "Replace it with blue-green first.", waivable=not is_docker)


@check("dual-stack", when=moving)
def dual_stack(snapshot: OverlaySnapshot) -> Findings:
    """The cluster is dual-stack, and loses IPv6 between pods until every node has moved."""
    if len(snapshot.network.ip_families) > 1:
        message = (
            "IPv6 traffic between its pods is dropped while it moves, and afterwards only Cilium can have policies."
        )
        yield blocker(snapshot.cluster.name, message, "If the workloads can do without IPv6 for that time, waive this.")


@check("virtual-nodes", when=moving)
def virtual_nodes(snapshot: OverlaySnapshot) -> Findings:
    """The add-on for virtual nodes is on, which AKS does not support with Overlay."""
    addons = snapshot.cluster.body["properties"].get("addonProfiles") or {}
    if any(same(name, "aciConnectorLinux") and (addon or {}).get("enabled") for name, addon in addons.items()):
        message = "It has virtual nodes, which need a flat network. Their pods could not reach a pod on Overlay."
        yield blocker(snapshot.cluster.name, message, "Disable the add-on, or stay on the node subnet.")


@check("ip-masq-config", when=lambda snapshot: snapshot.moves and can_be_asked(snapshot), waivable=False)
def ip_masq_config(snapshot: OverlaySnapshot) -> Findings:
    """The cluster has a configuration of its own for ip-masq-agent, for which AKS refuses the move."""
    if snapshot.kubernetes.ask(lambda kube: kube.find(IP_MASQ)):
        yield blocker(
            "ConfigMap kube-system/azure-ip-masq-agent-config",
            "AKS refuses the move while it exists. On Overlay, nothing outside the cluster can answer a pod.",
            "Make sure that nothing depends on seeing the pods' addresses, and delete it.",
        )


@check("cilium-unsupported", when=lambda snapshot: snapshot.gets_cilium, waivable=False)
def cilium_unsupported(snapshot: OverlaySnapshot) -> Findings:
    """The cluster has a Windows pool or node auto-provisioning, with which AKS does not change to Cilium."""
    cluster = snapshot.cluster
    for pool in (pool for pool in cluster.agent_pool_profiles if same(pool.os_type, "Windows")):
        yield blocker(f"pool {pool.name}", "Cilium does not run on Windows.", "Leave cilium off, or remove the pool.")
    if same(cluster.node_provisioning_profile.mode, "Auto"):
        yield blocker(cluster.name, "Node auto-provisioning is on.", "Turn it off for the run.")


@check("cilium-drain-may-hang", when=lambda snapshot: snapshot.gets_cilium and can_be_asked(snapshot))
def cilium_drain_may_hang(snapshot: OverlaySnapshot) -> Findings:
    """On the way to Cilium, drains have hung on the system's budgets with one pool, and on calico-typha."""
    pools = [pool for pool in snapshot.cluster.agent_pool_profiles if pool.nodes]
    budgets = [budget.name for budget in snapshot.pods.budgets.all if budget.name.startswith("kube-system/")]
    if len(pools) == 1 and budgets:
        message = f"It is the only pool. Drains for Cilium have then hung on {some_of(budgets)}."
        yield blocker(f"pool {pools[0].name}", message, "Add a second pool for the run, or waive this.")
    if snapshot.network.engine == "calico" and not snapshot.removes_engine:
        message = "Where Cilium replaces Calico in one update, a drain has hung on evicting it."
        yield warning(
            "Deployment calico-system/calico-typha", message, "If the run parks so, delete its pod and resume."
        )
