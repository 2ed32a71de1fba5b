"""What the cluster's owner has to be told once pools are replaced or upgraded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from activities.kit.blue_green.replacement import ReplacingSnapshot
from activities.kit.hand_off import pool_hcl
from activities.kit.hand_off.hcl import block, comment, document, label, literals, resource_id, unique_label
from activities.kit.hand_off.properties import to_set
from activities.kit.snapshot import Renewal
from activities.kit.steps.pools import clone, set_autoscaling
from shared.arm.client import Json
from shared.models.owner import APPLIED_OWNERS
from shared.models.resource_id import same

_POOL = "azurerm_kubernetes_cluster_node_pool"
_WHEN = "Apply this once the run has succeeded, and nothing while it is under way."
_SIZES = "Any size here is from when this was planned. If the pool has been scaled since, put in what Azure shows."
_MERGE = "Merge this into the {}'s existing resource, in place of what it has of the same names."


@dataclass(frozen=True)
class PoolChanges:
    snapshot: ReplacingSnapshot
    # The control plane's, if that changes.
    version: str
    in_place: Sequence[Renewal] = ()

    def attachments(self, stem: str) -> dict[str, str]:
        owner, cluster = self.snapshot.owner, self.snapshot.cluster
        if owner not in APPLIED_OWNERS:
            return {}
        remarks = [_WHEN, *[_SIZES] * bool(self._greens)]
        if self.version:
            remarks.append("A rollback leaves the control plane upgraded, so set the cluster's version even after one.")
        if owner == "terraform":
            return {f"{stem}.tf": document(comment(*remarks), *self._hcl())}
        changed = self._upgraded | self._greens
        resources: dict[str, Json] = {
            "pool" if len(changed) == 1 else f"pool_{name}": {"id": self._id(name), "name": name, "properties": given}
            for name, given in changed.items()
        }
        if self.version:
            resources["cluster"] = {"id": cluster.id, "properties": {"kubernetesVersion": self.version}}
        for green, blue in self._origins.items():
            remarks.append(f"Put {green} in the place of {blue}, in agentPoolProfiles or as a resource.")
        return to_set(stem, owner, resources, remarks)

    @cached_property
    def _origins(self) -> dict[str, str]:
        """By each green pool that stays, in the order of their creation, the pool of today that it stands for."""
        origins: dict[str, str] = {}
        for found in self.snapshot.replacements:
            origins[found.green.name] = origins.pop(found.blue.name, found.blue.name)
        return origins

    @cached_property
    def _greens(self) -> dict[str, Json]:
        greens = {}
        for found in (found for found in self.snapshot.replacements if found.green.name in self._origins):
            pool = found.green
            # The run creates a system pool with two nodes, unless it is told a size.
            smallest = 2 if same(pool.mode, "System") and not found.settings.initial_size else 1
            blue = {"properties": self._properties(self._origins[pool.name])}
            differing = {"vmSize": pool.vm_size, "osSKU": pool.os_sku, "osDiskSizeGB": pool.os_disk_size_gb}
            green = clone(blue, pool.version, max(found.size, smallest), differing)["properties"]
            set_autoscaling(green, pool.autoscaling)
            greens[pool.name] = green
        return greens

    @cached_property
    def _upgraded(self) -> dict[str, Json]:
        changed: dict[str, Json] = {}
        for old, new in self.in_place:
            system = {"osSKU": new.os_sku} if new.os_sku != old.os_sku else {}
            changed[new.name] = changed.get(new.name, {}) | {"orchestratorVersion": new.version} | system
        return {name: given for name, given in changed.items() if name not in self._origins.values()}

    def _hcl(self) -> Iterator[str]:
        """When its default_node_pool is gone, azurerm takes the first system pool that Azure lists for it."""
        cluster, replaced = self.snapshot.cluster, list(self._origins.values())
        system = [pool.name for pool in cluster.agent_pool_profiles if same(pool.mode, "System")]
        heirs = [name for name in system if name not in replaced]
        heirs += [green for green, blue in self._origins.items() if blue in system]
        first, default, default_pool = next(iter(system), ""), next(iter(heirs), ""), ""
        yield comment("`terraform plan` must show nothing to add, change or destroy. If it does, do not apply.")
        if first in replaced or first in self._upgraded:
            yield comment(f"This takes {first} for the default_node_pool, since it is the first system pool.")
            heir = self._greens.get(default) or self._properties(default) | self._upgraded.get(default, {})
            default_pool = pool_hcl.default_pool(default, heir)
        for old in [*[default] * (default not in self._greens), *replaced]:
            if old != first:
                why = f"azurerm now takes {old} for the default_node_pool. " if old == default else ""
                removed = block(
                    "removed", {"from": f"{_POOL}.{label(old)}"}, block("lifecycle", literals(destroy=False))
                )
                yield comment(f"{why}Delete the resource of {old}, and put its address in `from`.") + removed
        for name, green in self._greens.items():
            if name != default:
                new = f"{unique_label(cluster.id)}_{name}"
                yield block("import", {"to": f"{_POOL}.{new}"} | literals(id=self._id(name)))
                yield pool_hcl.pool(f'resource "{_POOL}" "{new}"', name, resource_id(cluster.id), green)
        for name, given in self._upgraded.items():
            if name != default:
                header = f'resource "{_POOL}" "{label(name)}"'
                yield comment(_MERGE.format(f"pool {name}")) + block(header, pool_hcl.arguments(given))
        if self.version or default_pool:
            header = f'resource "azurerm_kubernetes_cluster" "{label(f"aks_{cluster.name}")}"'
            version = literals(kubernetes_version=self.version) if self.version else {}
            yield comment(_MERGE.format("cluster")) + block(header, version, default_pool)

    def _id(self, pool: str) -> str:
        return f"{resource_id(self.snapshot.cluster.id)}/agentPools/{pool}"

    def _properties(self, name: str) -> Json:
        profiles = self.snapshot.cluster.body["properties"]["agentPoolProfiles"]
        profile = next(pool for pool in profiles if pool["name"] == name)
        return {key: value for key, value in profile.items() if key != "name" and value is not None}
