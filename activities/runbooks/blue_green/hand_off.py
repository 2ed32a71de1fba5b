"""What the cluster's owner has to be told once the pool is replaced."""

from activities.kit.hand_off import pool_hcl
from activities.kit.hand_off.hcl import block, comment, document, label, literals, resource_id, unique_label
from activities.kit.hand_off.properties import to_set
from activities.kit.steps.pools import clone, set_autoscaling
from activities.runbooks.blue_green.snapshot import BlueGreenSnapshot
from shared.arm.client import Json
from shared.models.owner import APPLIED_OWNERS
from shared.models.resource_id import same

_POOL = "azurerm_kubernetes_cluster_node_pool"
_WHEN = "Apply this once the run has succeeded, and nothing while it is under way."
_SIZES = "Any size here is from when this was planned. If the pool has been scaled since, put in what Azure shows."


def attachments_of(snapshot: BlueGreenSnapshot) -> dict[str, str]:
    if snapshot.owner not in APPLIED_OWNERS:
        return {}
    blue = _properties(snapshot, snapshot.blue.name)
    # The run creates a system pool with two nodes, unless it is told a size.
    smallest = 2 if same(snapshot.blue.mode, "System") and not snapshot.parameters.initial_size else 1
    green = clone({"properties": blue}, snapshot.version, max(snapshot.green_size, smallest))["properties"]
    set_autoscaling(green, snapshot.blue.autoscaling)
    remarks = [_WHEN, _SIZES]
    if snapshot.upgrades_control_plane:
        remarks.append("A rollback leaves the control plane upgraded, so set the cluster's version even after one.")
    if snapshot.owner == "terraform":
        return {"blue-green.tf": document(comment(*remarks), *_hcl(snapshot, green))}
    resources: dict[str, Json] = {"pool": {"id": _id(snapshot), "name": snapshot.green, "properties": green}}
    if snapshot.upgrades_control_plane:
        resources["cluster"] = {"id": snapshot.cluster.id, "properties": {"kubernetesVersion": snapshot.version}}
    remarks.append(f"Put {snapshot.green} in the place of {snapshot.blue.name}, in agentPoolProfiles or as a resource.")
    return to_set("blue-green", snapshot.owner, resources, remarks)


def _hcl(snapshot: BlueGreenSnapshot, green: Json) -> list[str]:
    """When its default_node_pool is gone, azurerm takes the first system pool that Azure lists for it."""
    blue, cluster = snapshot.blue.name, snapshot.cluster
    system = [pool.name for pool in cluster.agent_pool_profiles if same(pool.mode, "System")]
    heir = [*system[1:], snapshot.green][0] if system[:1] == [blue] else None
    blocks, default_pool = [], ""
    if heir:
        blocks.append(comment(f"This takes {blue} for the default_node_pool, since it is the first system pool."))
        default_pool = pool_hcl.default_pool(heir, green if heir == snapshot.green else _properties(snapshot, heir))
    if heir != snapshot.green:
        old, new = heir or blue, f"{unique_label(cluster.id)}_{snapshot.green}"
        why = f"azurerm now takes {heir} for the default_node_pool. " if heir else ""
        blocks += [
            comment(f"{why}Delete the resource of {old}, and put its address in `from`.")
            + block("removed", {"from": f"{_POOL}.{label(old)}"}, block("lifecycle", literals(destroy=False))),
            block("import", {"to": f"{_POOL}.{new}"} | literals(id=_id(snapshot))),
            pool_hcl.pool(f'resource "{_POOL}" "{new}"', snapshot.green, resource_id(cluster.id), green),
        ]
    version = literals(kubernetes_version=snapshot.version) if snapshot.upgrades_control_plane else {}
    if version or default_pool:
        header = f'resource "azurerm_kubernetes_cluster" "{label(f"aks_{cluster.name}")}"'
        remark = comment("Merge this into the cluster's existing resource, in place of what it has of the same names.")
        blocks.append(remark + block(header, version, default_pool))
    return [comment("`terraform plan` must show nothing to add, change or destroy. If it does, do not apply."), *blocks]


def _id(snapshot: BlueGreenSnapshot) -> str:
    return f"{resource_id(snapshot.cluster.id)}/agentPools/{snapshot.green}"


def _properties(snapshot: BlueGreenSnapshot, name: str) -> Json:
    profile = next(pool for pool in snapshot.cluster.body["properties"]["agentPoolProfiles"] if pool["name"] == name)
    return {key: value for key, value in profile.items() if key != "name" and value is not None}
