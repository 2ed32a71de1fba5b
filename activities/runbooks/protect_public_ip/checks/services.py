"""The Services that are to be pinned."""

from itertools import chain

from activities.kit.check import Findings, blocker, check, warning
from activities.runbooks.protect_public_ip.parameters import MOST_SERVICES
from activities.runbooks.protect_public_ip.plan_details import patch_name
from activities.runbooks.protect_public_ip.sharing import why_left_out
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot, changing, naming_a_service
from shared.kube.services import DNS_LABEL
from shared.models.resource_id import same


@check("service-unusable", when=naming_a_service, waivable=False)
def service_unusable(snapshot: PublicIpSnapshot) -> Findings:
    """The Service is missing, not public or being deleted, or one of its IP families has no address yet."""
    there = {service.name: service for service in snapshot.all_services}
    public = ", ".join(service.name for service in snapshot.public_services[:10]) or "none"
    # An approved run cannot be given other Services.
    again = snapshot.inputs.approved and "Put it back as it was. To go on without it takes a new run."
    for name in snapshot.parameters.named:
        if name not in there:
            fix = again or f"Name one of the cluster's public Services: {public}."
            yield blocker(f"Service {name}", "It does not exist.", fix)
        elif not there[name].is_public:
            message = "It is not a public LoadBalancer, so it has no public address."
            yield blocker(f"Service {name}", message, again or "Name another Service.")
    for service in snapshot.chosen_services:
        if service.metadata.get("deletionTimestamp"):
            yield blocker(
                f"Service {service.name}",
                "It is being deleted, and the provider deletes a tagged address with it.",
                "Remove the address's ownership tags by hand now, before any lock is lifted.",
            )
        for family in service.families:
            if family not in service.addresses:
                yield blocker(
                    f"Service {service.name}",
                    f"It has no {family} address. A family that is not pinned gets a new one in the target group.",
                    "Find the cause in its events, or take the family out of ipFamilies.",
                )


@check("service-left-out", when=lambda snapshot: naming_a_service(snapshot) and snapshot.takes_all)
def service_left_out(snapshot: PublicIpSnapshot) -> Findings:
    """`all` leaves out a public Service that has no address yet, or whose load balancer is not Azure's."""
    included = {name for shared in snapshot.asked_for for name in shared.names}
    for service in snapshot.public_services:
        if service.name not in included and (why := why_left_out(service)):
            fix = "Run protect-public-ip again if it gets an address from Azure."
            yield warning(f"Service {service.name}", f"{why} The run leaves it out.", fix)


@check("too-many-services", when=naming_a_service, waivable=False)
def too_many_services(snapshot: PublicIpSnapshot) -> Findings:
    """`all` stands for more than 50 Services that need a change, which is more than one run takes."""
    if snapshot.has_too_many:
        names = snapshot.planned_names
        yield blocker(
            snapshot.cluster.name,
            f"{len(names)} Services need a change, and one run takes at most {MOST_SERVICES}.",
            f"Protect some by name first, and then all takes the rest: service={','.join(names[:MOST_SERVICES])}",
        )


@check("pin-disagrees", when=changing, waivable=False)
def pin_disagrees(snapshot: PublicIpSnapshot) -> Findings:
    """A Service asks for another address than the one that it is served on."""
    for service in snapshot.services:
        for family, ip in service.addresses.items():
            address, name = snapshot.address(ip), service.pinned_name(family)
            asked = name or service.pinned_address(family)
            if address and asked and not same(asked, address.name if name else ip):
                yield blocker(
                    f"Service {service.name}",
                    f"It asks for {asked} but is served on {address}. The provider is failing, or about to switch.",
                    "Decide which address it should have, and correct the Service.",
                )


@check("service-deployed-by-tool", when=changing)
def service_deployed_by_tool(snapshot: PublicIpSnapshot) -> Findings:
    """Helm, Argo CD or Flux owns a Service, and could drop the annotations that keep its address."""
    changed = [shared.services if shared.changes_group else shared.unpinned for shared in snapshot.planned]
    for service in chain.from_iterable(changed):
        if service.tool:
            yield warning(
                f"Service {service.name}",
                f"{service.tool} owns it. A sync that replaces it drops the annotations, and it gets a new address.",
                f"Commit the plan's {patch_name(service.name)}, or the same annotations as chart values, when the run "
                "has ended.",
            )


@check("dns-label-at-risk", when=changing)
def dns_label_at_risk(snapshot: PublicIpSnapshot) -> Findings:
    """The address has a DNS label that its Services contradict, or do not mention."""
    for address in snapshot.addresses:
        asked = {user.name: user.annotations.get(DNS_LABEL) for user in snapshot.users_of(address)}
        fix = f"Set {DNS_LABEL} to {address.label!r}."
        for name, label in asked.items():
            if label is not None and not same(label, address.label):
                message = (
                    f"It asks for the DNS label {label!r}, so the next sync takes {address.label!r} off {address}."
                )
                yield blocker(f"Service {name}", message, fix, waivable=False)
        if address.label and all(label is None for label in asked.values()):
            message = f"No Service names its DNS label {address.label}. Old providers wiped such a label."
            yield warning(str(address), message, f"The run verifies that it stays. To be safe: {fix}")
