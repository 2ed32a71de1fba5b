"""Where the addresses are to end up."""

from functools import partial

from activities.kit.check import Findings, blocker, check, warning
from activities.kit.reading import attempt
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot, changing, moving, naming_a_service
from shared.arm.public_ip import PublicIp
from shared.models.resource_id import last_segment, same


@check("another-subscription", when=naming_a_service, waivable=False)
def another_subscription(snapshot: PublicIpSnapshot) -> Findings:
    """The target group or the address is outside the cluster's subscription, where the provider never looks."""
    cause = "It is in another subscription, and a Service can name a group only in its cluster's."
    if snapshot.target and snapshot.target_in_other_subscription:
        yield blocker(snapshot.target, cause, f"Choose a group in {snapshot.subscription_id}.")
    for service in snapshot.chosen_services:
        asked = [service.addresses.get(family) or service.pinned_address(family) for family in service.families]
        for ip in filter(None, asked):
            if snapshot.address(ip) is None and (abroad := _elsewhere(snapshot, ip)):
                yield blocker(
                    abroad.id, cause, f"Give Service {service.name} an address in {snapshot.subscription_id}."
                )


def _elsewhere(snapshot: PublicIpSnapshot, ip: str) -> PublicIp | None:
    for subscription in snapshot.arm.subscriptions():
        reading = attempt(partial(snapshot.address, ip, subscription))
        if reading.failure is None and reading.value:
            return reading.value
    return None


@check("target-group-unsafe", when=lambda snapshot: changing(snapshot) and snapshot.target)
def target_group_unsafe(snapshot: PublicIpSnapshot) -> Findings:
    """The target group is deleted with a cluster or another resource, or does not exist yet."""
    target = str(snapshot.target)
    name, group = f"resource group {last_segment(target)}", snapshot.group(target)
    if same(target, snapshot.cluster.node_group_id) or (group and group.managed_by):
        manager = last_segment(group.managed_by) if group and group.managed_by else snapshot.cluster.name
        message = f"It belongs to {manager}, and is deleted with it."
        yield blocker(name, message, "Choose a group of your own.", waivable=False)
    elif group is None:
        yield warning(name, "It does not exist, so the run creates it.", "If you meant another, correct the name.")


@check("move-refused", when=moving, waivable=False)
def move_refused(snapshot: PublicIpSnapshot) -> Findings:
    """Azure would refuse the move: the name is taken, the address is busy or failed, or there are two sources."""
    first_named: dict[str, PublicIp] = {}
    for batch in snapshot.batches.values():
        for address in batch.to_move:
            if snapshot.group(batch.home) and snapshot.arm.find(PublicIp, batch.id_at_home(address)):
                message = f"{last_segment(batch.home)} already has a public IP of that name."
                yield blocker(str(address), message, "Choose another group: an address cannot be renamed.")
            if (namesake := first_named.setdefault(batch.id_at_home(address).lower(), address)) is not address:
                message = f"{namesake}, of the same name, is to move to {last_segment(batch.home)} too."
                yield blocker(str(address), message, "Give each a run and a group: an address cannot be renamed.")
            if not address.succeeded:
                message = f"Its provisioning state is {address.provisioning_state}."
                yield blocker(str(address), message, "Wait for its operation, or repair it with an empty update.")
            if not same(address.ref.group_id, batch.source):
                message = f"It is in {address.ref.group}, apart from {batch.to_move[0]}, and a move has one source."
                yield blocker(str(address), message, "Name one of the two groups as target_resource_group.")


@check("lock-in-node-group", when=changing, waivable=False)
def lock_in_node_group(snapshot: PublicIpSnapshot) -> Findings:
    """A lock is asked for on an address that stays in the node resource group."""
    if snapshot.wants_lock and any(shared.home_is_node_group for shared in snapshot.planned):
        yield blocker(
            f"resource group {snapshot.node_group}",
            "One lock in the node group, on any resource, blocks scaling, upgrades and the cluster's deletion.",
            "Set target_resource_group to a group of your own, or leave lock out.",
        )
