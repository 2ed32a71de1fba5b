"""Moves the addresses to a group that outlives the cluster."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any, NamedTuple

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, Failed, StepResult, Wait, left, needs_person
from activities.kit.step import Needs, PartStep, Step, Write, Writes
from activities.kit.steps.grants import GrantRole
from activities.kit.steps.update_cluster import while_busy
from activities.runbooks.protect_public_ip.proof import Expectation, shortfalls
from shared.arm.cluster import Cluster
from shared.arm.permissions import Need
from shared.arm.public_ip import PUBLIC_IPS, ResourceGroup
from shared.kube.services import GROUP, SERVICES, Service, plain
from shared.models.failure import Failure, NotFound
from shared.models.plan import PlannedStep
from shared.models.resource_id import last_segment, same

_GROUPS = "Microsoft.Resources/subscriptions/resourceGroups"
_ADDRESS_GONE = "AddressGone"
_STAYS_PINNED = (
    "The address is untagged and pinned where it was. Clear the cause and resume, or abort and run again without "
    "target_resource_group."
)


class CreateGroup(Step, frozen=True):
    kind = "create_group"
    title = "Create the resource group {self.group_id:name}; an abort leaves it there, empty"
    effect = "undoable"

    group_id: str
    location: str

    def rights(self, snapshot: Any) -> Needs:
        yield Need(f"{_GROUPS}/write", self.group_id, "create the group")

    def writes(self, snapshot: Any) -> Writes:
        yield Write(self.group_id, "create")

    def look(self, context: StepContext) -> StepResult:
        name = last_segment(self.group_id)
        if context.arm.find(self.group_id):
            return Done(f"Resource group {name} exists")
        body = {"location": self.location}
        return Change(f"Create resource group {name}", lambda: context.arm.send("PUT", self.group_id, body))

    def undo(self, context: StepContext) -> StepResult:
        # Deleting a group deletes whatever anybody has put in it, and no condition can guard against that.
        return left(f"Resource group {last_segment(self.group_id)} stays. Delete it by hand if it is not wanted")

    def undo_leaves(self) -> str:
        return f"the resource group {last_segment(self.group_id)} stays"


class GrantCluster(GrantRole, frozen=True):
    """For the control plane's identity, of either kind. `identity_id` is the cluster."""

    kind = "grant_cluster"

    principal_id: str

    def principal(self, context: StepContext) -> str:
        return self.principal_id

    def users(self, context: StepContext, cluster: Cluster | None) -> str:
        users = services_looking_in(context, cluster, self.grant.scope) if cluster else []
        return ", ".join(service.name for service in users)


class Staying(NamedTuple):
    """What an undo has to leave as it is, because addresses stay in the target group."""

    services: set[str]
    # In lower case, and as they were before the move.
    address_ids: set[str]


class Relocation(PartStep, frozen=True):
    in_window = True

    names: list[str]
    source: str
    target: str

    def asking(
        self, context: StepContext, action: str, summary: str, source: str, target: str, but: Collection[str] = ()
    ) -> StepResult:
        if frozen := self.under_way(context) or wait_for_moves(context, source, target):
            return frozen
        there = [
            f"{source}/providers/{PUBLIC_IPS}/{name}" for name in self.found_in(context, source) if name not in but
        ]
        if not there:
            message = f"{', '.join(self.names)} is no longer in {last_segment(source)}."
            raise NotFound.of(_ADDRESS_GONE, message, status=404)
        body = {"resources": there, "targetResourceGroup": target}
        return Change(summary, lambda: context.arm.send("POST", f"{source}/{action}", body))

    def under_way(self, context: StepContext) -> Wait | None:
        """A group may not show a move, and nothing shows a validation. Then the operation's URL is all there is."""
        operation = context.progress.operation_in_flight
        return Wait(f"{operation.change}: in progress") if operation else None

    def found_in(self, context: StepContext, group: str) -> list[str]:
        return [name for name in self.names if context.arm.find(f"{group}/providers/{PUBLIC_IPS}/{name}")]

    def are_all_in(self, context: StepContext, group: str) -> bool:
        return len(self.found_in(context, group)) == len(self.names)


class ValidateMove(Relocation, frozen=True):
    """Azure does not document whether an address that is in use can move, so it is asked."""

    kind = "validate_move"
    title = "Ask Azure whether it would move {self.names}"
    can_be_done_by_hand = True
    by_hand = f"{_STAYS_PINNED} If Azure gives no answer, resume with done_by_hand: the move validates itself too."
    seconds = 60

    def rights(self, snapshot: Any) -> Needs:
        yield Need(f"{_GROUPS}/validateMoveResources/action", self.source, "validate the move")

    def look(self, context: StepContext) -> StepResult:
        if self.are_all_in(context, self.target):
            return Done("The move has been made")
        if context.failure:
            return Failed(context.failure.but(kind="person"))
        answered = context.last_operation
        if answered and (answered.ended_at or answered.id is None):
            return Done("Azure would make the move")
        return self.asking(context, "validateMoveResources", "Validate the move", self.source, self.target)


class Move(Relocation, frozen=True):
    kind = "move"
    title = "Move {self.names} from {self.source:name} to {self.target:name}; neither group takes a write meanwhile"
    effect = "undoable"
    owes = ("annotate-group", "The address is moving, and its Services are owed the name of its new group.")
    seconds = 600
    # Azure allows itself four hours.
    time_limit = timedelta(hours=5)

    before: Expectation

    def planned(self) -> PlannedStep:
        return super().planned().model_copy(update={"owes": self.sibling("annotate-group")})

    def rights(self, snapshot: Any) -> Needs:
        yield Need(f"{_GROUPS}/moveResources/action", self.source, "move the address")
        yield Need(f"{_GROUPS}/write", self.target, "move the address to this group")
        yield Need(f"{PUBLIC_IPS}/write", self.target, "move the address to this group")

    def writes(self, snapshot: Any) -> Writes:
        yield from (Write(f"{self.source}/providers/{PUBLIC_IPS}/{name}") for name in self.names)
        yield Write(self.target)

    def look(self, context: StepContext) -> StepResult:
        if self.are_all_in(context, self.target):
            return Done(f"Moved to {last_segment(self.target)}")
        if waiting := self.under_way(context) or wait_for_moves(context, self.source, self.target):
            return waiting
        there, moved = self.found_in(context, self.source), self.found_in(context, self.target)
        if context.progress.touched and moved and not there:
            # The Services of the others are owed their group all the same. The verification then fails.
            gone = ", ".join(name for name in self.names if name not in moved)
            return Done(f"Moved to {last_segment(self.target)}, except {gone}, which no longer exists")
        if context.progress.touched and there == self.names:
            # Nothing has moved, so nothing is owed and the way back is open.
            context.nothing_was_written()
        if context.failure:
            advice = {} if context.progress.touched else {"by_hand": _STAYS_PINNED}
            return Failed(context.failure.but(kind="person", **advice))
        # A deployment may have dropped the pin while the grant settled, and then a move would change the address.
        if not context.progress.touched and (wrong := shortfalls(context, self.before)):
            return needs_person("NotSafeToMove", f"Not moved: {'; '.join(wrong)}.")
        return self.asking(context, "moveResources", "Move the addresses", self.source, self.target)

    def on_failure(self, context: StepContext, failure: Failure) -> StepResult:
        if failure.code == _ADDRESS_GONE:
            # Nothing is owed to an address that has been deleted.
            context.nothing_was_written()
        return Failed(failure)

    def undo(self, context: StepContext) -> StepResult:
        if self.are_all_in(context, self.source):
            return wait_for_moves(context, self.source, self.target) or Done(f"Back in {last_segment(self.source)}")
        # A node group goes with its cluster, and so would an address that was moved back into it.
        cluster = context.cluster_if_there()
        moved, kept = self.found_in(context, self.target), set(self.names)
        if cluster and not context.progress.disowned:
            kept = self.used_by(services_looking_in(context, cluster, self.target))
        if cluster and set(moved) - kept:
            back = "Move the addresses back"
            return while_busy(cluster) or self.asking(context, "moveResources", back, self.target, self.source, kept)
        if waiting := cluster and (self.under_way(context) or wait_for_moves(context, self.source, self.target)):
            return waiting
        if moved:
            return left(f"{', '.join(moved)} stays in {last_segment(self.target)}, where it is safe")
        there = self.found_in(context, self.source)
        gone = ", ".join(name for name in self.names if name not in there)
        return left(f"{gone} is in neither {last_segment(self.source)} nor {last_segment(self.target)}")

    def used_by(self, users: list[Service]) -> set[str]:
        """By its name or by its IP."""
        names = {(user.pinned_name(family) or "").lower() for user in users for family in user.families}
        ips = {user.pinned_address(family) for user in users for family in user.families}
        ips |= {ip for user in users for ip in user.addresses.values()}
        own = {last_segment(found.id): plain(found.ip) for found in self.before.addresses}
        return self.partners({name for name, ip in own.items() if name.lower() in names or ip in ips})

    def partners(self, names: set[str]) -> set[str]:
        """With the other addresses of their Services, since a Service looks for all of them in one group."""
        of_services = [set(pins.values()) for pins in self.before.annotations.values()]
        more = names.union(*(own for own in of_services if own & names))
        return names if more == names else self.partners(more)


def stays_moved(context: StepContext) -> Staying:
    """Addresses are in the target group, and this run will not move them back. All that goes with them stays."""
    staying = Staying(set(), set())
    for step, progress in context.run.steps_with_progress():
        if step.kind != Move.kind:
            continue
        move = Move.model_validate(step.change)
        names, before = set(move.found_in(context, move.target)), move.before
        if progress.touched and not progress.disowned and progress.status != "undone":
            # Its undo is yet to come, and will leave what a Service outside the plan has come to use.
            users = services_looking_in(context, context.cluster(), move.target) if names else []
            names &= move.used_by([user for user in users if user.name not in before.annotations])
        names = move.partners(names)
        staying.services.update(name for name, pins in before.annotations.items() if names & set(pins.values()))
        staying.address_ids.update(found.id.lower() for found in before.addresses if last_segment(found.id) in names)
    return staying


def read_services(context: StepContext, cluster: Cluster) -> dict[str, Service]:
    with context.services.kube.connect(cluster) as kube:
        return {service.name: service for service in map(Service, kube.list(SERVICES))}


def services_looking_in(context: StepContext, cluster: Cluster, group: str) -> list[Service]:
    """The Services whose addresses the provider looks for in a group."""
    services = read_services(context, cluster).values()
    return [service for service in services if same(service.annotations.get(GROUP), last_segment(group))]


def wait_for_moves(context: StepContext, *groups: str) -> Wait | None:
    """Shows a move whose answer was lost, and anybody else's."""
    for group in groups:
        if context.read(ResourceGroup, group).moving:
            return Wait(f"Azure is moving resources from or to {last_segment(group)}")
    return None
