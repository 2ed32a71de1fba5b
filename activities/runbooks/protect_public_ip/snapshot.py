"""Everything that the checks and the plan look at, read once."""

from functools import cached_property

from activities.kit.reading import read_once
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.steps.grants import NETWORK_CONTRIBUTOR, Grant
from activities.runbooks.protect_public_ip import ownership
from activities.runbooks.protect_public_ip.annotations import AnnotateGroup
from activities.runbooks.protect_public_ip.parameters import ALL, MOST_SERVICES, ProtectParameters
from activities.runbooks.protect_public_ip.sharing import SharedAddresses, why_left_out
from shared.arm.public_ip import PUBLIC_IPS, PublicIp, ResourceGroup
from shared.arm.views import RoleAssignment
from shared.kube import kinds
from shared.kube.services import Service, family_of, plain
from shared.models.resource_id import same


class PublicIpSnapshot(ClusterSnapshot[ProtectParameters]):
    @read_once
    def all_services(self) -> list[Service]:
        return self.kubernetes.read(kinds.SERVICE, Service)

    @property
    def public_services(self) -> list[Service]:
        return [service for service in self.all_services if service.is_public]

    def address(self, ip: str, subscription: str | None = None) -> PublicIp | None:
        path = f"/subscriptions/{subscription or self.cluster.ref.subscription}/providers/{PUBLIC_IPS}"
        return next((found for found in self.arm.all(PublicIp, path) if plain(found.ip_address) == ip), None)

    def users_of(self, address: PublicIp) -> list[Service]:
        return [service for service in self.public_services if service.uses(address, self.node_group)]

    @property
    def node_group(self) -> str:
        return self.cluster.node_resource_group

    @property
    def subscription_id(self) -> str:
        return f"/subscriptions/{self.cluster.ref.subscription}"

    @property
    def target(self) -> str | None:
        group = self.parameters.target_resource_group
        return group and (group if group.startswith("/") else self._group_id(group))

    @property
    def target_in_other_subscription(self) -> bool:
        return self.target is not None and not same(self.target.split("/")[2], self.cluster.ref.subscription)

    def group(self, group_id: str) -> ResourceGroup | None:
        return self.arm.find(ResourceGroup, group_id)

    @property
    def takes_all(self) -> bool:
        return self.parameters.service == ALL

    @cached_property
    def asked_for(self) -> list[SharedAddresses]:
        """The public Services that `service` stands for, each with those that it shares an address with."""
        found: list[SharedAddresses] = []
        named, seen = self.parameters.named, set[str]()
        for service in sorted(self.public_services, key=lambda service: service.name):
            is_asked_for = not why_left_out(service) if self.takes_all else service.name in named
            if is_asked_for and service.name not in seen:
                found.append(self._shared_with(service))
                seen.update(found[-1].names)
        return sorted(found, key=lambda shared: shared.names)

    @cached_property
    def chosen(self) -> list[SharedAddresses]:
        return [shared for shared in self.asked_for if not (self.takes_all and self._is_left_alone(shared))]

    @cached_property
    def planned(self) -> list[SharedAddresses]:
        """Those with something left to do. A second plan keeps all that was approved, however far the run is."""
        return [shared for shared in self.chosen if self.inputs.approved or self._needs_change(shared)]

    @property
    def planned_names(self) -> list[str]:
        """What `service` comes to. A Service that appears after the approval is thus no part of the run."""
        names = sorted(name for shared in self.planned for name in shared.names)
        return names if self.takes_all else [name for name in names if name in self.parameters.named]

    @property
    def has_too_many(self) -> bool:
        return len(self.planned_names) > MOST_SERVICES

    @property
    def is_understood(self) -> bool:
        are_public = set(self.parameters.named) <= {service.name for service in self.public_services}
        return are_public and all(shared.is_understood for shared in self.chosen)

    @property
    def services(self) -> list[Service]:
        return [service for shared in self.planned for service in shared.services]

    @property
    def chosen_services(self) -> list[Service]:
        return [service for shared in self.chosen for service in shared.services]

    @property
    def addresses(self) -> list[PublicIp]:
        return [address for shared in self.planned for address in shared.addresses]

    @property
    def tagged(self) -> list[PublicIp]:
        return [address for shared in self.planned for address in shared.tagged]

    @property
    def to_move(self) -> list[PublicIp]:
        return [address for shared in self.planned for address in shared.to_move]

    @property
    def touched_in_node_group(self) -> list[PublicIp]:
        touched = self.tagged + self.to_move
        return [found for found in self.addresses if found in touched and same(found.ref.group, self.node_group)]

    @cached_property
    def approved_parts(self) -> dict[str, str]:
        """By Service, the batch in which its group was to change."""
        return {name: step.part for step in self.approved(AnnotateGroup) for name in step.names}

    @cached_property
    def batches(self) -> dict[str, SharedAddresses]:
        """What changes its group together, by the `part` of its steps. One move has one source."""
        parts: dict[tuple[str, str], str] = {}
        together: dict[str, list[SharedAddresses]] = {}
        for shared in self.planned:
            part = next((self.approved_parts[name] for name in shared.names if name in self.approved_parts), None)
            if part is None and shared.changes_group:
                number = len(self.approved(AnnotateGroup)) + len(parts) + 1
                part = parts.setdefault((shared.source.lower(), shared.home.lower()), str(number) if number > 1 else "")
            if part is not None:
                together.setdefault(part, []).append(shared)
        batches = {part: first.joined(others) for part, (first, *others) in together.items()}
        return {part: batch for part, batch in batches.items() if batch.changes_group}

    @property
    def assignments(self) -> list[RoleAssignment]:
        return self.arm.role_assignments(self.cluster.ref.subscription, self.cluster.identity.principal)

    @property
    def missing_grants(self) -> list[Grant]:
        homes = {batch.home.lower(): batch.home for batch in self.batches.values() if not batch.home_is_node_group}
        # On the whole group, because the provider lists it.
        grants = [Grant(role=NETWORK_CONTRIBUTOR, scope=home) for home in homes.values()]
        return [grant for grant in grants if self.cluster.identity.principal and not grant.implied_by(self.assignments)]

    @property
    def wants_lock(self) -> bool:
        given = self.parameters
        return given.target_resource_group is not None if given.lock is None else given.lock

    def needs_lock(self, shared: SharedAddresses) -> bool:
        if not self.wants_lock:
            return False
        locked = {lock.at.lower() for lock in self.arm.locks_around([self.cluster.id])}
        return not all(shared.id_at_home(address).lower() in locked for address in shared.addresses)

    @property
    def needs_change(self) -> bool:
        if self.cluster.stopped:
            return True
        if self.parameters.service is None:
            return any(map(self._is_at_risk, self.public_services))
        return not self.is_understood or any(map(self._needs_change, self.chosen))

    def risks(self, service: Service, ip: str) -> list[str]:
        """The ways in which the Service could lose this address."""
        address, family = self.address(ip), family_of(ip)
        if address is None:
            return []
        risks = {
            "it is deleted with its Service": ownership.is_managed(address.tags),
            "it is deleted with the cluster": same(address.ref.group, self.node_group),
            "a re-created Service gets another": not (service.pinned_name(family) or service.pinned_address(family)),
        }
        return [risk for risk, applies in risks.items() if applies]

    def _is_at_risk(self, service: Service) -> bool:
        return any(self.risks(service, ip) for ip in service.addresses.values())

    def _needs_change(self, shared: SharedAddresses) -> bool:
        is_unfinished = not shared.is_understood or shared.tagged or shared.unpinned or shared.changes_group
        return bool(is_unfinished or self.needs_lock(shared))

    def _is_left_alone(self, shared: SharedAddresses) -> bool:
        """Moving a safe address would put its traffic at risk for nothing, and change an id that others may hold."""
        is_safe = shared.is_understood and not any(map(self._is_at_risk, shared.services))
        is_found = all(
            same(service.group(self.node_group), address.ref.group)
            for service in shared.services
            for address in shared.addresses
        )
        return is_safe and is_found and bool(shared.to_move or not self.needs_lock(shared))

    def _shared_with(self, first: Service) -> SharedAddresses:
        services: dict[str, Service] = {}
        found: dict[str, PublicIp] = {}
        pending = [first]
        while pending:
            service = pending.pop()
            services[service.name] = service
            for address in filter(None, map(self.address, service.addresses.values())):
                found[address.ip_address] = address
                pending += [other for other in self.users_of(address) if other.name not in services]
        addresses = [found[ip] for ip in sorted(found)]
        home = self.target or self._group_id(addresses[0].ref.group if addresses else self.node_group)
        return SharedAddresses([services[name] for name in sorted(services)], addresses, home, self.node_group)

    def _group_id(self, name: str) -> str:
        return f"{self.subscription_id}/resourceGroups/{name}"


def naming_a_service(snapshot: PublicIpSnapshot) -> bool:
    """A stopped cluster has no API server to ask, and cluster-not-ready says so already."""
    return snapshot.parameters.service is not None and not snapshot.cluster.stopped


def understood(snapshot: PublicIpSnapshot) -> bool:
    return naming_a_service(snapshot) and snapshot.is_understood


def changing(snapshot: PublicIpSnapshot) -> bool:
    return understood(snapshot) and snapshot.has_work and not snapshot.target_in_other_subscription


def moving(snapshot: PublicIpSnapshot) -> bool:
    return changing(snapshot) and bool(snapshot.to_move)
