"""Watching the gates after each batch, and once every pod is on green."""

from typing import Annotated

from activities.kit.context import StepContext
from activities.kit.results import Done, StepResult
from activities.kit.steps.health_gates import GateReading, read_serving_gate
from activities.kit.steps.soak import Soak
from shared.models.requests import LeftOutIfEmpty


class SoakBatch(Soak, frozen=True):
    kind = "soak_batch"
    named = "soak-{self.number}"
    title = "Watch the gates for {self.minutes} minutes; a failure rolls back"
    in_window = True

    green: str
    number: int

    def new_pools(self) -> tuple[str, ...]:
        return (self.green,)

    def look(self, context: StepContext) -> StepResult:
        if not context.run.progress(self.sibling(f"batch-{self.number}")).memo.get("drained"):
            return Done("The batch had no node to drain")
        return self.soak(context, "soak batch", self.number)


class SoakPool(Soak, frozen=True):
    kind = "soak_pool"

    green: str
    # The green pools that were filled before this one, and stand beside their blue ones too.
    earlier: Annotated[tuple[str, ...], LeftOutIfEmpty] = ()

    def summary(self) -> str:
        pools = ", ".join(self.new_pools())
        return f"Watch the gates for {self.minutes} minutes with every pod on {pools}; a failure rolls back"

    def new_pools(self) -> tuple[str, ...]:
        return *self.earlier, self.green

    def read(self, context: StepContext) -> dict[str, GateReading]:
        return super().read(context) | read_serving_gate(context, context.kube())

    def look(self, context: StepContext) -> StepResult:
        return self.soak(context, "soak pool", None)
