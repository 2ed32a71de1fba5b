"""What goes into the plan beside the steps: what has to hold, the patches to commit, and the risk that is left."""

from collections.abc import Iterator

import yaml

from activities.kit.runbook import PlanDetails
from activities.runbooks.protect_public_ip.proof import Address, Expectation
from activities.runbooks.protect_public_ip.sharing import SharedAddresses
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot
from shared.kube.services import GROUP
from shared.models.resource_id import last_segment
from shared.text import counted, some_of

_OWNERS = {
    "none": "No owner is said to revert this.",
    "terraform": "The cluster's own resource does not change. If a Service is in Terraform's state, the next apply "
    "drops its annotations. If the address or the group is, it reverts the tags, or makes a new address where the old "
    "one was: change the HCL and import the new id.",
    **{
        owner: f"The cluster's own resource does not change. If {tool} keeps a Service or the address, it reverts "
        "the annotations or the tags, or makes a new address where the old one was."
        for owner, tool in {"bicep": "a template", "external": "its owner", "appbox": "Crossplane"}.items()
    },
}


def before_the_move(batch: SharedAddresses) -> Expectation:
    addresses = [Address(id=found.id, ip=found.ip_address, dns_label=found.label) for found in batch.addresses]
    return Expectation(addresses=addresses, annotations=batch.pins)


def in_the_end(snapshot: PublicIpSnapshot) -> Expectation:
    addresses, annotations = list[Address](), dict[str, dict[str, str]]()
    for shared in snapshot.planned:
        is_annotated = shared.changes_group or snapshot.approved_parts.keys() & shared.names
        group = {GROUP: last_segment(shared.home)} if is_annotated else {}
        annotations |= {name: pins | group for name, pins in shared.pins.items()}
        for found in shared.addresses:
            addresses.append(Address(id=shared.id_at_home(found), ip=found.ip_address, dns_label=found.label))
    return Expectation(addresses=addresses, annotations=annotations)


def details_of(snapshot: PublicIpSnapshot) -> PlanDetails:
    wanted = in_the_end(snapshot).annotations
    deployed = [service.name for service in snapshot.services if service.tool or snapshot.owner != "none"]
    return PlanDetails(
        resolved={"service": ",".join(snapshot.planned_names), "lock": snapshot.wants_lock},
        notes=list(_notes(snapshot)),
        attachments={patch_name(name): _patch(name, wanted[name]) for name in deployed},
    )


def patch_name(service: str) -> str:
    return f"{service.replace('/', '.')}.patch.yaml"


def _patch(service: str, annotations: dict[str, str]) -> str:
    namespace, name = service.split("/")
    metadata = {"namespace": namespace, "name": name, "annotations": annotations}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Service", "metadata": metadata}, sort_keys=False)


def _notes(snapshot: PublicIpSnapshot) -> Iterator[str]:
    yield _OWNERS[snapshot.owner]
    yield "A Service that is re-created without these annotations gets a new address. Add them to its manifest."
    if snapshot.takes_all:
        yield (
            f"Here all stands for {counted(len(snapshot.planned_names), 'Service')}. One that appears after this plan "
            "is not protected by it."
        )
    if spared := [name for shared in snapshot.asked_for if shared not in snapshot.planned for name in shared.names]:
        yield f"These need no change, and are left as they are: {some_of(spared, 20)}."
    if any(shared.home_is_node_group for shared in snapshot.planned):
        yield (
            "The address stays in the node resource group, unlocked, and is still deleted with the cluster. "
            "Set target_resource_group to move it out."
        )
    if snapshot.to_move:
        yield (
            "While Azure moves the address, for up to four hours, neither group takes a write, so nodes cannot scale. "
            "Azure does not promise that traffic is undisturbed. The address's resource id changes."
        )
    if (moves := sum(bool(batch.to_move) for batch in snapshot.batches.values())) > 1:
        yield f"The addresses are in {moves} groups, so there are {moves} such moves, one after the other."
