"""Creates the control plane's user-assigned identity."""

from typing import Any

from activities.kit.context import StepContext
from activities.kit.identities import tags_of_new_identity
from activities.kit.results import Change, Done, StepResult, left
from activities.kit.step import Needs, Step, Write, Writes
from activities.kit.steps.update_cluster import while_busy
from activities.kit.steps.users import other_clusters, using_identity
from shared.arm import writes
from shared.arm.permissions import Need
from shared.arm.views import Identity
from shared.models.resource_id import IDENTITIES, ResourceId

# Marks the identity as this run's, so that undo never deletes one that somebody else made meanwhile.
RUN_TAG = "cutover-run"


class CreateIdentity(Step, frozen=True):
    kind = "identity"
    title = "Create the user-assigned identity {self.ref.name}"
    effect = "undoable"

    identity_id: str
    location: str

    @property
    def ref(self) -> ResourceId:
        return ResourceId.parse(self.identity_id)

    def rights(self, snapshot: Any) -> Needs:
        yield Need(f"{IDENTITIES}/write", self.identity_id, "create the identity")

    def writes(self, snapshot: Any) -> Writes:
        yield Write(self.identity_id, "create")

    def look(self, context: StepContext) -> StepResult:
        if context.arm.find(self.identity_id):
            return Done(f"Identity {self.ref.name} exists")
        body = {"location": self.location, "tags": tags_of_new_identity(context.cluster()) | {RUN_TAG: context.run.id}}
        return Change(f"Create identity {self.ref.name}", writes.put(context.arm, self.identity_id, body, read=None))

    def undo(self, context: StepContext) -> StepResult:
        body = context.arm.find(self.identity_id)
        if body is None:
            doubt = context.doubting_absence(f"Delete identity {self.ref.name}")
            return doubt or Done(f"Identity {self.ref.name} is deleted")
        if Identity.of(body).tag(RUN_TAG) != context.run.id:
            return left(f"Identity {self.ref.name} is not this run's, and stays")
        cluster = context.cluster_if_there()
        if waiting := while_busy(cluster):
            return waiting
        if users := using_identity([*filter(None, [cluster]), *other_clusters(context)], self.identity_id):
            return left(f"Identity {self.ref.name} stays, for {users}")
        return Change(f"Delete identity {self.ref.name}", writes.delete(context.arm, self.identity_id, read=body))
