"""Creating green, and on the way back emptying and deleting it."""

from datetime import timedelta
from typing import Annotated

from activities.kit.blue_green.parameters import nodes_in_batch
from activities.kit.blue_green.steps.autoscaler import EarlyRelease, is_released_early
from activities.kit.blue_green.steps.base import PoolStep
from activities.kit.context import StepContext
from activities.kit.results import Done, End, StepResult, Wait, left, needs_person
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs
from activities.kit.steps.cordon import cordoning
from activities.kit.steps.drain import Drain
from activities.kit.steps.pools import LivePool, clone
from shared.arm import linked
from shared.arm.cluster import Pool
from shared.arm.permissions import Need
from shared.arm.versions import is_at, is_behind
from shared.arm.writes import POOLS
from shared.kube.health import is_ready
from shared.kube.nodes import name_of, read_pool_nodes, version_of
from shared.kube.pods import read_pods
from shared.models.requests import LeftOutIfEmpty
from shared.models.resource_id import same


def smallest(pool: Pool) -> int:
    return 2 if same(pool.mode, "System") else 1


class CreateGreen(PoolStep, frozen=True):
    kind = "create_green"
    needs_baseline = True
    effect = "undoable"
    in_window = True
    seconds = 300

    version: str
    node_image: str | None
    initial_size: int | None
    batch_size: str
    timeout_minutes: int
    vm_size: Annotated[str, LeftOutIfEmpty] = ""
    os_sku: Annotated[str, LeftOutIfEmpty] = ""
    os_disk_gb: Annotated[int | None, LeftOutIfEmpty] = None

    def summary(self) -> str:
        size = f"{self.initial_size} node(s)" if self.initial_size else "one batch of nodes"
        but = " and ".join(filter(None, [self.vm_size, self.os_sku]))
        return f"Create {self.green} as a clone of {self.blue}{but and f' on {but}'}, at {self.version}, with {size}"

    def timeout(self, context: StepContext) -> timedelta:
        return timedelta(hours=2, minutes=self.timeout_minutes)

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield Need(f"{POOLS}/write", snapshot.cluster.id, "write pools")
        yield from linked.to_write_pool(snapshot.cluster, self.blue)

    def look(self, context: StepContext) -> StepResult:
        context.report(f"Creating {self.green}", phase="create green")
        green = LivePool(context, self.green, required=False)
        if not green.exists:
            blue = LivePool(context, self.blue)
            if is_behind(self.version, blue.view.version):
                message = f"Somebody has upgraded {self.blue} to {blue.view.version}, which is past {self.version}."
                return needs_person("PoolIsNewer", message, "Abort, and start a new run.")
            size = self.initial_size or max(
                min(nodes_in_batch(self.batch_size, blue.view.nodes), blue.view.nodes), smallest(blue.view)
            )
            differing = {"vmSize": self.vm_size, "osSKU": self.os_sku, "osDiskSizeGB": self.os_disk_gb}
            return green.creating(clone(blue.body, self.version, size, differing))
        if not green.is_the_runs():
            return needs_person("NameTaken", f"Somebody else has made a pool {self.green}.", "Abort, and start again.")
        if pending := green.updating(f"Mend pool {self.green}", applied=True, edit=lambda properties: None):
            return pending
        image = green.view.node_image_version
        if self.node_image and not same(image, self.node_image):
            return End("rolled_back", f"{self.green} got the image {image}, not the approved {self.node_image}.")
        nodes = read_pool_nodes(context.kube(), self.green)
        if others := sorted({found for found in map(version_of, nodes) if found and not is_at(found, self.version)}):
            return End("rolled_back", f"Nodes of {self.green} run {others[0]}, not the approved {self.version}.")
        ready = sum(map(is_ready, nodes))
        if ready < green.view.nodes:
            return Wait(f"{ready} of the {green.view.nodes} nodes of {self.green} are Ready")
        return Done(f"{self.green} has {ready} Ready node(s) at {green.view.version}, with the image {image}")

    def undo(self, context: StepContext) -> StepResult:
        context.report(f"Emptying {self.green}", phase="roll back", batch=None, soak_seconds_left=None)
        green = LivePool(context, self.green, required=False)
        if not green.exists:
            return Done(f"{self.green} is deleted")
        if not green.is_the_runs():
            return left(f"Pool {self.green} may be somebody else's, and stays")
        if not (blue := LivePool(context, self.blue, required=False)).exists:
            return left(f"Pool {self.green} stays, since somebody has deleted {self.blue}")
        pending = green.unsettled() or self._readying(context, blue, green) or self._emptying(context, blue)
        return pending or green.deleting()

    def _readying(self, context: StepContext, blue: LivePool, green: LivePool) -> StepResult | None:
        """Green may have had its autoscaler once more, for a wait on the way back."""
        if not is_released_early(context.run, self):
            return None
        release = EarlyRelease.model_validate(context.plan.step(self.sibling("release-autoscaler")).change)
        return release.readying_blue(context, blue, green)

    def _emptying(self, context: StepContext, blue: LivePool) -> StepResult | None:
        kube = context.kube()
        nodes = read_pool_nodes(kube, self.green)
        if change := cordoning(context, kube, nodes):
            return change
        drain = Drain(context, kube, read_pods(kube), timedelta(minutes=self.timeout_minutes))
        if drain.nodes and (going := drain.go_on()):
            return going
        occupied = [name for name in map(name_of, nodes) if drain.on([name])]
        if not occupied:
            return None
        drain.begin(occupied[: nodes_in_batch(self.batch_size, blue.view.nodes)])
        return drain.go_on()
