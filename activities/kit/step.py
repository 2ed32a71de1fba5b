"""The base of every step."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from string import Formatter
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, Failed, StepResult, Wait
from shared.arm.cluster import Cluster
from shared.arm.permissions import Need
from shared.kube.client import KubeNeed
from shared.models.failure import Failure
from shared.models.plan import Effect, PlannedStep
from shared.models.requests import LeftOutIfEmpty
from shared.models.resource_id import last_segment
from shared.models.run import Run

# Every step class that has been imported, by its kind. The catalog imports them all.
KINDS: dict[str, type["Step"]] = {}


class Write(NamedTuple):
    resource_id: str
    # An abort deletes what was created. To delete nodes is to delete in the node resource group.
    action: Literal["create", "update", "delete"] = "update"


Needs = Iterator[Need | KubeNeed]
Writes = Iterator[Write]


def notices(context: StepContext, cluster: Cluster) -> list[str]:
    """What others have done to the cluster that leaves it owed something."""
    told = []
    for planned, progress in context.run.steps_with_progress():
        # A step that this release cannot load parks the run when its turn comes, and holds up nothing before.
        with suppress(KeyError, ValidationError):
            if planned.owes and not progress.touched:
                told.append(KINDS[planned.kind].model_validate(planned.change).made_by_others(context, cluster))
    return [notice for notice in told if notice]


# In the memo of a step that has eased a wait. One that takes that back itself removes it, to be asked again.
EASED = "eased_after"


def exposure(run: Run, *, after_undo: bool = False) -> str:
    """What the cluster goes without for as long as the run stands still, or once it has turned back."""
    undone = {step.id for step in run.undoable()} if after_undo else set()
    told = (
        KINDS.get(step.kind, Step).exposes(run)
        for step, progress in run.steps_with_progress()
        if progress.touched and progress.status != "undone" and step.id not in undone
    )
    return " ".join(dict.fromkeys(filter(None, told)))


class _Titles(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        items = value if isinstance(value, list | dict) else [value]
        return ", ".join(last_segment(item) if format_spec == "name" else format(item, format_spec) for item in items)


# In the memo of a step that `withdraws_advice`: a person has been asked, and nothing has taken that back.
OWNER_ASKED = "owner_asked"


class Step(BaseModel, frozen=True):
    """A step's fields are its change: they go into the plan and its hash, and nothing else is remembered."""

    # The activity's name.
    kind: ClassVar[str]
    # The step's line in the plan, in which `{self.pool}` stands for a field and `{self.id:name}` for an id's name.
    title: ClassVar[str]
    # Its id, in the same form, where a plan can have several of a kind.
    named: ClassVar[str] = ""
    effect: ClassVar[Effect] = "none"
    in_window: ClassVar[bool] = False
    downtime: ClassVar[bool] = False
    # About how long it takes, and how long it may stay unfinished. None for a step whose waits end by themselves.
    seconds: ClassVar[int] = 0
    time_limit: ClassVar[timedelta | None] = timedelta(hours=1)
    # The id of the step that is owed once this one has written, and what to tell whoever asks to abort.
    owes: ClassVar[tuple[str, str] | None] = None
    # For the first step of an outage: what is down.
    takes_down: ClassVar[str | None] = None
    # What to do when the step fails and the failure has no advice of its own.
    by_hand: ClassVar[str] = "Put the cause right and resume, or abort."
    # A person may do the step, or vouch for it, and resume past it.
    can_be_done_by_hand: ClassVar[bool] = False
    # What else that person has to know that they are going past.
    vouching_skips: ClassVar[str | None] = None
    # For a step whose undo may find that the run has to go on after all: what to tell whoever aborts.
    abort_may_be_late: ClassVar[str | None] = None
    # Why the run must not pause here, for a step during which something else changes the cluster.
    cannot_pause: ClassVar[str | None] = None
    # It only tells others how the run has gone, so its write needs no window, lock or fresh approval.
    waits_for_nothing: ClassVar[bool] = False
    # Something is down until the step is done. Its tries follow each other quickly, and its timeout covers them all.
    ends_an_outage: ClassVar[bool] = False
    # How far apart the looks at its own operation may be, while the end of that is not expected soon.
    longest_poll: ClassVar[timedelta] = timedelta(seconds=30)
    # AKS is sent the cluster's whole body, by the step or by the cluster's owner.
    updates_cluster: ClassVar[bool] = False
    # It waits for the cluster's owner to make the change, so the site's `apply` hooks come just before it.
    asks_owner: ClassVar[bool] = False
    # What to tell whoever has the step's advice, when the run is paused or turns back.
    withdraws_advice: ClassVar[str | None] = None
    # AKS drains and replaces every node. The runbook then names the checks of a reimage.
    reimages: ClassVar[bool] = False
    # It compares the cluster with how it was doing before, so the plan gets a step that records that.
    needs_baseline: ClassVar[bool] = False
    # It has something to do out of turn, `before_a_long_wait`. The steps before it then take that back.
    eases_a_wait: ClassVar[bool] = False
    # Its effect is on the way back alone, so nothing holds it up.
    writes_nothing: ClassVar[bool] = False
    # Its runbook lists it whether or not its change is there, so finding it in a second plan means nothing.
    is_listed_when_done: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls) and KINDS.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"Two steps are of the kind {cls.kind}")

    @property
    def id(self) -> str:
        return self.named.format(self=self) or self.kind.replace("_", "-")

    def summary(self) -> str:
        return _Titles().format(self.title, self=self)

    def look(self, context: StepContext) -> StepResult:
        raise NotImplementedError

    def undo(self, context: StepContext) -> StepResult:
        """A permanent step has nothing to undo, and only sees to its end what it has begun."""
        if self.effect != "permanent":
            raise NotImplementedError(f"{self.kind} cannot be undone")
        if context.progress.touched and (cluster := context.cluster()).busy:
            return Wait(f"This cannot be undone, and {cluster.name} is still {cluster.provisioning_state}")
        return Done("Nothing of it is under way")

    def rights(self, snapshot: Any) -> Needs:
        """What the caller has to be allowed, for this step and for its undo. `snapshot` is its runbook's."""
        yield from ()

    def writes(self, snapshot: Any) -> Writes:
        """What it changes in Azure, itself or through AKS."""
        yield from ()

    def undo_leaves(self) -> str | None:
        """What even a full undo does not put back, as a clause."""
        return None

    @classmethod
    def exposes(cls, run: Run) -> str | None:
        """For a step that has written: a sentence on what the cluster lacks until the run has gone further."""
        return None

    def on_failure(self, context: StepContext, failure: Failure) -> StepResult:
        """What becomes of a failure that waiting has not cured. Unless the step knows better, the run parks."""
        return Failed(failure)

    def made_by_others(self, context: StepContext, cluster: Cluster) -> str | None:
        """What a person has to be told, if the cluster shows this step's change before the run has come to it."""
        return None

    def before_asking(self, context: StepContext) -> StepResult | None:
        """For a step that asks the owner: why neither a hook nor a person may be asked yet."""
        return None

    def watch_owner(self, context: StepContext) -> bool:
        """For the same step, while a hook does the asking: notes what the owner does. True once the change shows."""
        raise NotImplementedError

    def while_parked(self, context: StepContext) -> Change | None:
        """For a step that owes, or ends an outage: a look every five minutes, and a write that waits for nobody."""
        return None

    def before_a_long_wait(self, run: Run) -> "Step | None":
        """For a step that eases a wait: what is looked at in its stead."""
        raise NotImplementedError

    def sized_for(self, cluster: Cluster) -> Self:
        """The step with an estimate for this cluster, where its duration depends on that."""
        return self

    def expected_seconds(self) -> int:
        return self.seconds

    def timeout(self, context: StepContext) -> timedelta | None:
        return self.time_limit

    def needs_fresh_checks(self, context: StepContext) -> bool:
        """False once the run's own changes are such that planning again would say nothing about this step."""
        return True

    def disrupts_anew(self, context: StepContext) -> bool:
        """For a step of an outage: what was down works again, so going on is a disruption that a freeze holds."""
        return False

    def asks_first(self, context: StepContext) -> bool:
        """For a step that minds the window by itself: whether it would pause now, for a person to say "go on"."""
        return False

    def shared_resource(self) -> str | None:
        """A resource that this step writes to, and that takes one write at a time from all clusters' runs."""
        return None

    def planned(self) -> PlannedStep:
        owes, debt = self.owes or (None, None)
        return PlannedStep(
            id=self.id,
            kind=self.kind,
            summary=self.summary(),
            effect=self.effect,
            change=self.model_dump(mode="json"),
            expected_seconds=self.expected_seconds(),
            in_window=self.in_window,
            downtime=self.downtime,
            owes=owes,
            debt=debt,
            undo_leaves=self.undo_leaves(),
            takes_down=self.takes_down,
        )


class PartStep(Step, frozen=True):
    """For a kind that one runbook has once, and another once for each pool or version: `part` ends its id."""

    part: Annotated[str, LeftOutIfEmpty] = ""

    @property
    def id(self) -> str:
        return self.sibling(super().id)

    def sibling(self, name: str) -> str:
        """The id of another step of the same part."""
        return f"{name}-{self.part}" if self.part else name
