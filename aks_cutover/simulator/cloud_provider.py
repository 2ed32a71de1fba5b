"""Plays cloud-provider-azure for a cluster's public LoadBalancer Services. Documented: the rules, by its source.

Guesses: a world starts out reconciled, so an unpinned Service's address has the name that the provider would generate
and the cluster may use the groups that its Services name. A Service whose address has gone is synced at once, where
the real provider would wait for a restart or a change of nodes. The load balancer itself is not modelled.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from aks_cutover.simulator import authorization, events, groups, public_ips
from aks_cutover.simulator.balanced_service import BalancedService
from aks_cutover.simulator.faults import Faults
from aks_cutover.simulator.provider import Provider
from aks_cutover.simulator.public_ips import PUBLIC_IPS, address_of
from aks_cutover.simulator.wire import Json, Refusal, at
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import CLUSTERS

_OWNERS, _LEGACY_OWNERS = "k8s-azure-service", "service"
_FINALIZER = "service.kubernetes.io/load-balancer-cleanup"
_CACHE = timedelta(seconds=120)
_PASS = timedelta(seconds=5)


class _SyncError(Exception):
    pass


class CloudProvider:
    def __init__(self, world: World, cluster: Json) -> None:
        self._world = world
        self._cluster_id = cluster["id"]
        self._node_group = groups.node_group(cluster)
        self._objects = world.objects(cluster["id"])
        self._synced = {service.uid: service for service in self._services()}
        self._failing: set[str] = set()
        self._open_groups = {self._node_group.lower(), *(self._group(found).lower() for found in self._synced.values())}
        self._generated: dict[tuple[str, str], str] = {}
        # The id of each address that a Service is served by.
        self._frontends: dict[str, list[str]] = {}
        for service in self._synced.values():
            self._adopt(service)
        self._cached_tags: dict[str, Json] = {}
        self._next_pass = self._cache_expires = world.now()

    def tick(self, now: datetime) -> bool:
        cluster = self._world.find(self._cluster_id)
        if now < self._next_pass or cluster is None or self._world.life(self._cluster_id).api_server_down:
            return False
        self._next_pass = now + _PASS
        if now >= self._cache_expires:
            self._cache_expires = now + _CACHE
            seen = [body for group in self._open_groups for body in self._world.all(PUBLIC_IPS, group)]
            self._cached_tags = {body["id"].lower(): dict(body.get("tags") or {}) for body in seen}
        present = {service.uid: service for service in self._services()}
        deleted = [service for uid, service in self._synced.items() if uid not in present]
        changed = [service for service in present.values() if self._is_due(service)]
        self._synced = present
        for service in deleted:
            self._clean_up(service, now)
        for service in changed:
            self._sync(cluster, service, now)
        return bool(deleted or changed)

    def _services(self) -> list[BalancedService]:
        return [BalancedService(manifest) for manifest in self._objects.all("", "services")]

    def _adopt(self, service: BalancedService) -> None:
        for family, address in service.addresses.items():
            if body := self._by_address(self._group(service), address):
                self._frontends.setdefault(service.uid, []).append(body["id"])
                if not (service.wanted_name(family) or service.wanted_address(family)):
                    self._generated[service.uid, family] = body["id"].rsplit("/", 1)[1]

    def _is_due(self, service: BalancedService) -> bool:
        before, frontends = self._synced.get(service.uid), self._frontends.get(service.uid, [])
        if not (service.is_public or frontends):
            return False
        unchanged = before is not None and before.wishes == service.wishes
        return not unchanged or service.uid in self._failing or not all(map(self._world.find, frontends))

    def _sync(self, cluster: Json, service: BalancedService, now: datetime) -> None:
        if service.manifest["metadata"].get("deletionTimestamp"):
            self._clean_up(service, now)
            return
        try:
            self._check_rights(cluster, service)
            wanted = [self._ensure(service, family) for family in service.families if service.is_public]
            self._release(service, keep=wanted)
        except (_SyncError, Refusal) as error:
            self._failing.add(service.uid)
            events.report(self._objects, service.manifest, now, "Warning", "SyncLoadBalancerFailed", str(error))
            return
        self._failing.discard(service.uid)
        self._frontends[service.uid] = [body["id"] for body in wanted]
        if list(service.addresses.values()) != (addresses := [address_of(body) for body in wanted]):
            status = {"loadBalancer": {"ingress": [{"ip": address} for address in addresses]}}
            self._objects.put(service.manifest | {"status": status})
        events.report(self._objects, service.manifest, now, "Normal", "EnsuredLoadBalancer", "Ensured load balancer")

    def _clean_up(self, service: BalancedService, now: datetime) -> None:
        """The finalizer holds a deleted Service for as long as its address cannot be deleted."""
        metadata = service.manifest["metadata"]
        try:
            self._release(service, keep=[])
        except Refusal:
            self._failing.add(service.uid)
            held = {"deletionTimestamp": f"{now:%FT%TZ}", "finalizers": [_FINALIZER]}
            self._objects.put(service.manifest | {"metadata": held | metadata})
            return
        if metadata.get("deletionTimestamp"):
            self._objects.delete(service.manifest)

    def _check_rights(self, cluster: Json, service: BalancedService) -> None:
        group = self._group(service)
        assigned = list((at(cluster, "identity", "userAssignedIdentities") or {}).values())
        principal = at(assigned[0] if assigned else cluster.get("identity"), "principalId")
        # A service principal's object id is in no body, so its rights cannot be looked up.
        if group.lower() in self._open_groups or principal is None:
            return
        if not authorization.holds(self._world, principal, authorization.MAY_WRITE_NETWORKS, group):
            raise _SyncError(f"AuthorizationFailed: the cluster may not list public IP addresses in {group}")

    def _ensure(self, service: BalancedService, family: str) -> Json:
        group, name, address = self._group(service), service.wanted_name(family), service.wanted_address(family)
        generated = self._generated.get((service.uid, family)) or service.generated_name(family)
        resource_id = f"{group}/providers/Microsoft.Network/publicIPAddresses/{name or generated}"
        body = self._by_address(group, address) if address and not name else self._world.find(resource_id)
        if body and service.ip_tags is not None and _ip_tags(body) != service.ip_tags:
            body = None if self._give_up(service, body) else body
        if body is None:
            if name or address:
                raise _SyncError(f"The public IP address {name or address} was not found in {group}")
            tags = {_OWNERS: service.name, "k8s-azure-cluster-name": "kubernetes"}
            body = public_ips.allocate(self._world, resource_id, family, tags, service.ip_tags or [])
        owners = _owners(body.get("tags") or {})
        if owners and service.name not in owners:
            self._set_owners(body, [*owners, service.name])
        if (label := service.annotation("dns-label-name")) is not None:
            settings = body["properties"].pop("dnsSettings", None) or {}
            body["properties"] |= {"dnsSettings": settings | {"domainNameLabel": label}} if label else {}
        return body

    def _release(self, service: BalancedService, keep: list[Json]) -> None:
        for group in {self._group(service).lower(), self._node_group.lower()}:
            for body in self._world.all(PUBLIC_IPS, group):
                if body not in keep:
                    self._give_up(service, body)

    def _give_up(self, service: BalancedService, body: Json) -> bool:
        """Returns whether the address was deleted. A delete carries no etag, so stale tags are enough for it."""
        owners = _owners(self._cached_tags.get(body["id"].lower(), body.get("tags") or {}))
        if service.name not in owners:
            return False
        if others := [owner for owner in owners if owner != service.name]:
            if _owners(body.get("tags") or {}):
                self._set_owners(body, others)
            return False
        authorization.respect_locks(self._world, "DELETE", body["id"])
        self._world.delete(body["id"])
        return True

    def _set_owners(self, body: Json, owners: list[str]) -> None:
        body["tags"][_OWNERS] = ",".join(owners)
        public_ips.touch(body)
        self._cached_tags.pop(body["id"].lower(), None)

    def _group(self, service: BalancedService) -> str:
        named = service.annotation("load-balancer-resource-group")
        return groups.sibling(self._cluster_id, named.strip()) if named else self._node_group

    def _by_address(self, group: str, address: str) -> Json | None:
        return next((body for body in self._world.all(PUBLIC_IPS, group) if address_of(body) == address), None)


def _owners(tags: Json) -> list[str]:
    """The current key wins even when it is empty."""
    listed = tags.get(_OWNERS, tags.get(_LEGACY_OWNERS)) or ""
    return [owner.strip() for owner in str(listed).split(",") if owner.strip()]


def _ip_tags(body: Json) -> list[Json]:
    return sorted(at(body, "properties", "ipTags") or [], key=lambda tag: (tag["ipTagType"], tag["tag"]))


def _controllers(world: World, faults: Faults) -> Iterator[CloudProvider]:
    for cluster in world.all(CLUSTERS):
        if any(
            at(found, "spec", "type") == "LoadBalancer" for found in world.objects(cluster["id"]).all("", "services")
        ):
            yield CloudProvider(world, cluster)


PROVIDER = Provider(controllers=_controllers)
