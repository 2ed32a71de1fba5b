"""A runbook: typed parameters, checks, and a function from what was read to a list of steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from activities.kit.check import Check
from activities.kit.context import StepContext
from activities.kit.parameters import BadParameter, Parameters
from activities.kit.phases import Phases
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.waivers import Waivers
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.kube.client import Json, Kube
from shared.models.failure import explain
from shared.models.plan import Claim


@dataclass(frozen=True)
class PlanDetails:
    """What goes into a plan beside its steps."""

    # The parameters that planning filled in. They are in the hash, and a second plan starts from them.
    resolved: Mapping[str, Any] = field(default_factory=dict)
    # What no read can settle, for the approver to weigh.
    notes: Sequence[str] = ()
    attachments: Mapping[str, str] = field(default_factory=dict)
    claims: Sequence[Claim] = ()


@dataclass(frozen=True)
class Runbook[P: Parameters, S: ClusterSnapshot]:
    name: str
    # Raise it when the same parameters would give other steps.
    version: int
    summary: str
    parameters: type[P]
    snapshot: type[S]
    # The kit's sets and the runbook's own. Sets overlap, and of two checks with one id the later counts.
    checks: Sequence[Check]
    # Asked only if the snapshot has work. None means that a blocker leaves nothing to plan.
    phases: Callable[[S], Phases | None]
    details: Callable[[S], PlanDetails] = lambda snapshot: PlanDetails()
    # Whether the tag `cutover=<name>` on this cluster should open a run.
    opens_on_tag: Callable[[Cluster], bool] = lambda cluster: False
    # The parameters of the run that the tag opens when AKS announces a Kubernetes version, if any.
    opens_on_version: Callable[[ArmCache, Cluster, Any], dict[str, str] | None] = lambda arm, cluster, event: None
    # For the closing words of a run that has turned back, where its steps' names would not say enough.
    what_stands: Callable[[StepContext], str] = lambda context: ""
    # What a world file needs of the objects that it reads past the snapshot's lists.
    saved_objects: Callable[[Kube, Cluster], Iterable[Json]] = lambda kube, cluster: ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "checks", list({check.id: check for check in self.checks}.values()))

    def check_waivers(self, waivers: Waivers) -> None:
        waivers.require_known(self.name, [check.id for check in self.checks])

    def parse(self, parameters: Mapping[str, Any], waivers: Waivers) -> P:
        self.check_waivers(waivers)
        try:
            return self.parameters.model_validate(parameters)
        except ValidationError as error:
            takes = ", ".join(self.parameters.model_fields)
            message = f"{explain(error, 'parameter')}. {self.name} takes: {takes}."
            raise BadParameter(message, [str(name)[:100] for name in error.errors()[0]["loc"][:1]]) from None
