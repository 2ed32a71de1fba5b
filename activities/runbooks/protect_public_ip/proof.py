"""Proves that the addresses are the ones in the plan, and that the provider neither owns nor misses them."""

from collections.abc import Iterator
from datetime import timedelta

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult, Wait, needs_person
from activities.kit.step import PartStep, Step
from activities.runbooks.protect_public_ip import ownership
from activities.runbooks.protect_public_ip.parameters import ALL, ProtectParameters
from activities.runbooks.protect_public_ip.sharing import why_left_out
from shared.arm.public_ip import PublicIp
from shared.kube.client import Kube
from shared.kube.events import read_events
from shared.kube.services import SERVICES, Service, plain
from shared.models.failure import NotFound
from shared.models.resource_id import last_segment
from shared.text import some_of

# The provider keeps its list of addresses for 120 seconds.
_CACHE = timedelta(seconds=150)
_SYNCS = {"EnsuredLoadBalancer", "SyncLoadBalancerFailed"}


class Address(BaseModel, frozen=True):
    id: str
    ip: str
    dns_label: str

    def __str__(self) -> str:
        return f"{self.ip} (DNS label {self.dns_label})" if self.dns_label else self.ip


class Expectation(BaseModel, frozen=True):
    addresses: list[Address]
    # By Service.
    annotations: dict[str, dict[str, str]]

    def ips_of(self, service: str) -> set[str]:
        pinned = self.annotations[service].values()
        return {plain(address.ip) for address in self.addresses if last_segment(address.id) in pinned}


def shortfalls(context: StepContext, expected: Expectation) -> list[str]:
    with context.services.kube.connect(context.cluster()) as kube:
        return [*_wrong_in_azure(context, expected), *_wrong_in_kubernetes(kube, expected)]


def _wrong_in_azure(context: StepContext, expected: Expectation) -> Iterator[str]:
    for address in expected.addresses:
        name, found = last_segment(address.id), context.find(PublicIp, address.id)
        if found is None:
            raise NotFound.of("VerificationFailed", f"{address.id} does not exist.", status=404)
        if found.ip_address != address.ip:
            yield f"{name} is {found.ip_address or 'unallocated'}, not {address.ip}"
        if found.label != address.dns_label:
            yield f"the DNS label of {name} is {found.label!r}, not {address.dns_label!r}"
        if ownership.is_managed(found.tags):
            yield f"{name} has an ownership tag again"


def _wrong_in_kubernetes(kube: Kube, expected: Expectation) -> Iterator[str]:
    kept = {plain(address.ip) for address in expected.addresses}
    services = {service.name: service for service in map(Service, kube.list(SERVICES))}
    for name in services.keys() - expected.annotations.keys():
        if kept & set(services[name].addresses.values()):
            yield f"Service {name} has come to share the address, and is not in the plan"
    for name, annotations in expected.annotations.items():
        service = services.get(name)
        if service is None:
            yield f"Service {name} is gone"
            continue
        served = set(service.addresses.values())
        if not served or not served <= expected.ips_of(name):
            yield f"Service {name} is on {', '.join(sorted(served)) or 'no address'}"
        for key, value in annotations.items() - service.annotations.items():
            yield f"Service {name} lacks {key}={value}"


class Proof(Step, frozen=True):
    """Anything less than the cache's lifetime after a change shows only what the provider did before it."""

    in_window = True
    seconds = int(_CACHE.total_seconds())
    # Longer than the hour that the cluster's new grant can take to come into force.
    time_limit = timedelta(minutes=90)

    expected: Expectation

    def why_not_proven(self, context: StepContext) -> StepResult | None:
        changes = [progress.ended_at for step, progress in context.run.steps_with_progress() if step.effect != "none"]
        until = max(filter(None, changes), default=context.run.created_at) + _CACHE
        if context.now < until:
            return Wait(f"The provider may act on what it has cached until {until:%H:%M:%S} UTC", until)
        if wrong := shortfalls(context, self.expected):
            return needs_person("VerificationFailed", f"{'; '.join(wrong)}.")
        return None


class OutwaitCache(Proof, PartStep, frozen=True):
    kind = "outwait_cache"
    title = "Outwait the provider's cache, and confirm the address, the tags and the pins"
    by_hand = "Remove any ownership tag that is back and restore any pin that is gone, then resume. Or abort."

    def look(self, context: StepContext) -> StepResult:
        if context.run.progress(self.sibling("annotate-group")).status == "done":
            return Done("Confirmed before the group was changed")
        return self.why_not_proven(context) or Done("The provider has left the address untagged")


class VerifyAddress(Proof, frozen=True):
    kind = "verify_address"
    title = "Verify that the provider syncs, and that nothing has changed about {self._addresses}"
    by_hand = "`kubectl describe service` shows what the provider says. Put it right and resume, or abort."

    def look(self, context: StepContext) -> StepResult:
        if unproven := self.why_not_proven(context):
            return unproven
        # A Service keeps its status while every sync fails, so only its events tell.
        with context.services.kube.connect(context.cluster()) as kube:
            for name in self.expected.annotations:
                namespace, short = name.split("/")
                own = [event for event in read_events(kube, namespace) if event.about == f"Service/{short}"]
                syncs = [event for event in own if event.reason in _SYNCS]
                if syncs and syncs[-1].is_warning:
                    return Wait(f"The provider cannot sync Service {name}: {syncs[-1].message}", context.now + _CACHE)
            others = self._others_at_risk(context, kube)
        return Done(f"Verified: still {self._addresses}, and no longer the provider's to delete{others}")

    def _others_at_risk(self, context: StepContext, kube: Kube) -> str:
        """Whoever asked for all would take the run's success for the whole cluster's safety."""
        if ProtectParameters(service=context.run.parameters.get("service")).service != ALL:
            return ""
        names = [
            service.name
            for service in map(Service, kube.list(SERVICES))
            if service.is_public and not why_left_out(service)
            if not all(service.pinned_name(family) or service.pinned_address(family) for family in service.addresses)
        ]
        return f". Not in the plan, and at risk until another run: {some_of(names, 10)}" if names else ""

    @property
    def _addresses(self) -> str:
        *first, last = map(str, self.expected.addresses)
        return f"{', '.join(first)} and {last}" if first else last
