"""Keeps Services' public addresses from being deleted with the Services or with the cluster."""

from collections.abc import Iterator

from activities.kit.check import checks_in
from activities.kit.checks.sets import ALWAYS
from activities.kit.phases import Phases
from activities.kit.runbook import Runbook
from activities.kit.step import Step
from activities.kit.steps.grants import SettleGrants
from activities.runbooks.protect_public_ip import plan_details
from activities.runbooks.protect_public_ip.annotations import AnnotateGroup, Pin
from activities.runbooks.protect_public_ip.checks import access, addresses, destination, services
from activities.runbooks.protect_public_ip.lock import LockAddresses
from activities.runbooks.protect_public_ip.move import CreateGroup, GrantCluster, Move, ValidateMove
from activities.runbooks.protect_public_ip.parameters import ProtectParameters
from activities.runbooks.protect_public_ip.proof import OutwaitCache, VerifyAddress
from activities.runbooks.protect_public_ip.sharing import SharedAddresses
from activities.runbooks.protect_public_ip.snapshot import PublicIpSnapshot
from activities.runbooks.protect_public_ip.untag import Untag
from shared.models.resource_id import last_segment


def phases(snapshot: PublicIpSnapshot) -> Phases | None:
    if snapshot.cluster.stopped:
        return None
    if snapshot.parameters.service is None:
        # A survey: it lists what is at risk, and a plan says which of that to protect.
        return Phases()
    can_be_planned = snapshot.is_understood and not (snapshot.target_in_other_subscription or snapshot.has_too_many)
    return Phases(change=list(_protecting(snapshot))) if can_be_planned else None


def _protecting(snapshot: PublicIpSnapshot) -> Iterator[Step]:
    planned, addresses = snapshot.planned, snapshot.addresses
    pins = {name: pins for shared in planned for name, pins in shared.pins.items()}
    # The tags alone decide whether the provider deletes an address. No annotation and no move protects it.
    if snapshot.tagged:
        yield Untag(address_ids=[address.id for address in addresses], services=list(pins))
    # Before the move: a provider that misses an unpinned address makes a new one, where a pinned one only errs.
    if any(shared.unpinned for shared in planned):
        own = {name: [found.ip_address for found in shared.addresses] for shared in planned for name in shared.names}
        yield Pin(names=pins, addresses=[found.ip_address for found in addresses], own=own if planned[1:] else {})
    yield from _changing_groups(snapshot, snapshot.batches)
    yield VerifyAddress(expected=plan_details.in_the_end(snapshot))
    # Last, since a lock on a tagged address hangs the Service's deletion. In the node group it would stop scaling.
    outside = [shared for shared in planned if not shared.home_is_node_group]
    if any(map(snapshot.needs_lock, outside)):
        yield LockAddresses(address_ids=[shared.id_at_home(found) for shared in outside for found in shared.addresses])


def _changing_groups(snapshot: PublicIpSnapshot, batches: dict[str, SharedAddresses]) -> Iterator[Step]:
    cluster, target = snapshot.cluster, snapshot.target
    before = {part: plan_details.before_the_move(batch) for part, batch in batches.items()}
    yield from (OutwaitCache(expected=before[part], part=part) for part in batches)
    if batches and target and snapshot.group(target) is None:
        yield CreateGroup(group_id=target, location=cluster.location)
    if grants := snapshot.missing_grants:
        for grant in grants:
            yield GrantCluster(identity_id=cluster.id, principal_id=cluster.identity.principal, grant=grant)
        yield SettleGrants()
    # Azure is asked about every move before the first is made.
    names = {part: [address.name for address in batch.to_move] for part, batch in batches.items()}
    for part, batch in batches.items():
        if names[part]:
            yield ValidateMove(names=names[part], source=batch.source, target=batch.home, part=part)
    for part, batch in batches.items():
        if names[part]:
            yield Move(names=names[part], source=batch.source, target=batch.home, before=before[part], part=part)
        yield AnnotateGroup(group=last_segment(batch.home), names=batch.pins, part=part)


RUNBOOK = Runbook(
    name="protect-public-ip",
    version=1,
    summary="Keep a Service's public IP address from being deleted with the Service or with the cluster.",
    parameters=ProtectParameters,
    snapshot=PublicIpSnapshot,
    checks=[*ALWAYS, *checks_in(services, addresses, destination, access)],
    phases=phases,
    details=plan_details.details_of,
)
