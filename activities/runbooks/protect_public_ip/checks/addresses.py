"""The addresses themselves."""

from activities.kit.check import MAX_FINDINGS_PER_CHECK, Findings, blocker, check, unknown, warning
from activities.runbooks.protect_public_ip import ownership
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot, changing, naming_a_service
from shared.models.resource_id import same
from shared.text import some_of

_ONE_BY_ONE = MAX_FINDINGS_PER_CHECK - 1


@check("ip-at-risk", when=lambda snapshot: not snapshot.cluster.stopped)
def ip_at_risk(snapshot: PublicIpSnapshot) -> Findings:
    """A LoadBalancer address would be lost with its Service or with its cluster."""
    everything = snapshot.parameters.service is None
    at_risk, ips = [], dict[str, None]()
    for service in snapshot.public_services if everything else snapshot.chosen_services:
        for ip in service.addresses.values():
            if risks := snapshot.risks(service, ip):
                fix = f"Run protect-public-ip with service={service.name}, or all, and a target_resource_group."
                message = f"Its address {snapshot.address(ip)} is at risk: {'; '.join(risks)}."
                at_risk.append(warning(f"Service {service.name}", message, fix))
                ips[ip] = None
            elif everything and snapshot.address(ip) is None:
                message = f"No public IP resource that can be read has its address {ip}."
                yield unknown(f"Service {service.name}", message, "Let the caller read the address's group.")
    if at_risk and snapshot.inputs.survey:
        # A summary may show only a check's first finding.
        every = f" {len(ips)} addresses of this cluster are at risk: {some_of(list(ips), 10)}." if len(ips) > 1 else ""
        message = f"{at_risk[0].message}{every} The verdict ready does not mean safe, only that a run can be planned."
        at_risk[0] = at_risk[0].model_copy(update={"message": message})
    # A check's findings are cut off after a number, and this list has to be whole.
    listed, rest = at_risk[:_ONE_BY_ONE], at_risk[_ONE_BY_ONE:]
    yield from listed
    if rest:
        message = " ".join(f"{finding.object}: {finding.message}" for finding in rest)
        yield warning(f"{len(rest)} more", message, "Run protect-public-ip for these Services, or with service=all.")


@check("address-not-found", when=naming_a_service, waivable=False)
def address_not_found(snapshot: PublicIpSnapshot) -> Findings:
    """No public IP resource in the cluster's subscription has a Service's address."""
    for service in snapshot.chosen_services:
        for ip in service.addresses.values():
            if snapshot.address(ip) is None:
                yield blocker(
                    f"Service {service.name}",
                    f"No public IP resource that can be read in the cluster's subscription has its address {ip}.",
                    "Let the caller read the address's group. If it was deleted, it cannot be had back.",
                )


@check("address-not-static", when=changing)
def address_not_static(snapshot: PublicIpSnapshot) -> Findings:
    """The address is allocated dynamically, so Azure releases it whenever it is detached."""
    for address in snapshot.addresses:
        if not same(address.public_ip_allocation_method, "Static"):
            fix = f"az network public-ip update --ids {address.id} --allocation-method Static"
            yield blocker(str(address), "It is dynamic: the resource would be kept, but not its address.", fix)


@check("managed-outbound-ip", when=changing, waivable=False)
def managed_outbound_ip(snapshot: PublicIpSnapshot) -> Findings:
    """The address is one of the cluster's outbound addresses, which AKS keeps by resource id."""
    outbound = snapshot.cluster.network_profile.load_balancer_profile.effective_outbound_ips
    for address in snapshot.addresses:
        if any(same(address.id, found.id) for found in outbound) or address.tag("aks-managed-type"):
            yield blocker(
                str(address),
                "The cluster sends its outbound traffic from it, and AKS would undo or trip over any change.",
                "Give the Service an address of its own. AKS does not let a managed outbound address be reused.",
            )


@check("tag-collision", when=changing)
def tag_collision(snapshot: PublicIpSnapshot) -> Findings:
    """The address has a tag `service` of your own, which the provider reads as its legacy ownership tag."""
    for address in snapshot.tagged:
        if ownership.collides(address.tags):
            yield warning(
                str(address),
                f"Its tag service={address.tags[ownership.LEGACY_OWNERS]} names no Service. The run keeps it, and "
                f"sets {ownership.OWNERS} to nothing, which hides it from the provider.",
                f"Keep the empty {ownership.OWNERS} for as long as that tag is there.",
            )


@check("support-caveat", when=changing)
def support_caveat(snapshot: PublicIpSnapshot) -> Findings:
    """The run retags or moves something in the node resource group, which Microsoft does not support."""
    if touched := snapshot.touched_in_node_group:
        yield warning(
            ", ".join(map(str, touched)),
            "Microsoft does not support changing the provider's tags in the node group or moving resources out of it, "
            "and says that this voids the SLO. It also advises moving out what should outlive a cluster.",
            "Weigh that against losing the address. The supported way is a new address, made in a group of your own.",
        )
