"""Reading, cloning and writing agent pools."""

import copy
import re
from collections.abc import Callable, Collection, Mapping

from activities.kit.context import StepContext
from activities.kit.results import Change, Failed, Wait
from shared.arm import writes
from shared.arm.client import Json
from shared.arm.cluster import Pool
from shared.arm.versions import Offers
from shared.models.failure import CutoverError, Failure
from shared.models.resource_id import same

# What Azure works out itself, and what would tie green to blue's image. All else is cloned, known or not.
_NOT_CLONED = {
    "creationData",
    "currentOrchestratorVersion",
    "eTag",
    "nodeImageVersion",
    "powerState",
    "provisioningState",
    "status",
    "virtualMachineNodesStatus",
}
_TELLING = ("vmSize", "mode", "count", "tags", "orchestratorVersion", "vnetSubnetID", "maxPods")
_AKS_OWN = "kubernetes.azure.com/"


def longest_name(pool: Pool) -> int:
    return 6 if same(pool.os_type, "Windows") else 12


def next_name(pool: Pool, taken: Collection[str]) -> str:
    """`apps` becomes `apps2`, and `apps2` becomes `apps3`."""
    stem = re.sub(r"\d+$", "", pool.name)
    number = int(pool.name[len(stem) :][-3:] or 1)
    while True:
        number += 1
        name = f"{stem[: longest_name(pool) - len(str(number))]}{number}"
        if name not in taken:
            return name


def clone(blue: Json, version: str, count: int, differing: Mapping[str, object]) -> Json:
    properties = {name: value for name, value in copy.deepcopy(blue["properties"]).items() if name not in _NOT_CLONED}
    # AKS adds these itself, and refuses them from anyone else.
    if labels := properties.get("nodeLabels"):
        properties["nodeLabels"] = {key: value for key, value in labels.items() if not key.startswith(_AKS_OWN)}
    if taints := properties.get("nodeTaints"):
        properties["nodeTaints"] = [taint for taint in taints if not taint.startswith(_AKS_OWN)]
    if properties.get("enableAutoScaling"):
        set_autoscaling(properties, None)
    properties |= {name: value for name, value in differing.items() if value}
    return {"properties": properties | {"orchestratorVersion": version, "count": count}}


def set_autoscaling(properties: Json, bounds: tuple[int, int] | None) -> None:
    properties["enableAutoScaling"] = bounds is not None
    if bounds is None:
        properties.pop("minCount", None)
        properties.pop("maxCount", None)
    else:
        count = min(max(properties.get("count") or 0, bounds[0]), bounds[1])
        properties |= {"minCount": bounds[0], "maxCount": bounds[1], "count": count}


class LivePool:
    """One pool, freshly read."""

    def __init__(self, context: StepContext, name: str, *, required: bool = True) -> None:
        self.name = name
        self._context = context
        self._id = f"{context.run.cluster}/agentPools/{name}"
        context.confirm_cluster()
        self.body = context.arm.find(self._id) or {}
        if not self.body and name in [pool.name for pool in context.cluster().agent_pool_profiles]:
            message = f"Azure lists the pool {name}, and cannot find it."
            raise CutoverError.of("PoolNotFound", message, kind="retry")
        if not self.body and required:
            message = f"Somebody has deleted the pool {name}."
            raise CutoverError.of("PoolGone", message, by_hand="Abort the run.")
        self.view = Pool.of({"name": name} | self.body)

    @property
    def exists(self) -> bool:
        return bool(self.body)

    def unsettled(self) -> Wait | Failed | None:
        """Why it cannot be taken as it reads: an operation is running, or this step's last one has failed."""
        state, context = self.view.provisioning_state, self._context
        if self.view.busy:
            return Wait(f"Pool {self.name} is {state}")
        if (
            not same(state, "Succeeded")
            and context.progress.tries
            and context.progress.failure is None
            and f"pool {self.name} " in f"{context.progress.change} "
        ):
            failure = context.failure or Failure(code=f"Pool{state}", message=f"Pool {self.name} is {state}.")
            return Failed(failure.but(kind="person"))
        return None

    def updating(self, summary: str, *, applied: bool, edit: Callable[[Json], None]) -> Change | Wait | Failed | None:
        """None once the edit is there and Azure has finished. Sending it again is also how a failed one is mended."""
        if unsettled := self.unsettled():
            return unsettled
        return None if applied and self.view.succeeded else self.writing(summary, edit)

    def writing(self, summary: str, edit: Callable[[Json], None]) -> Change:
        body = copy.deepcopy(self.body)
        # Sent back, it would be read as a request to roll the image back.
        body["properties"].pop("nodeImageVersion", None)
        edit(body["properties"])
        return Change(summary, writes.put(self._context.arm, self._id, body, read=self.body))

    def offers(self) -> Offers:
        return self._context.read(Offers, f"{self._id}/upgradeProfiles/default")

    def creating(self, body: Json) -> Change:
        sent = {name: body["properties"][name] for name in _TELLING if body["properties"].get(name)}
        return Change(
            f"Create pool {self.name}", writes.put(self._context.arm, self._id, body, read=None), {"sent": sent}
        )

    def is_the_runs(self) -> bool:
        """Azure has accepted the step's write, or its answer was lost and this is exactly what was sent."""
        progress, properties = self._context.progress, self.body["properties"]
        if progress.operations or not progress.touched or progress.disowned:
            return bool(progress.operations)
        if progress.memo.get("sent") == {name: properties[name] for name in _TELLING if properties.get(name)}:
            # That is settled now, and later steps go on to change the pool.
            del progress.memo["sent"]
        return "sent" not in progress.memo

    def deleting(self) -> Change:
        return Change(f"Delete pool {self.name}", writes.delete(self._context.arm, self._id, read=self.body))
