"""What the steps of one hop share."""

import base64
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Annotated

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.results import Change
from activities.kit.step import PartStep
from activities.runbooks.capsule_upgrade.backup import Backup
from activities.runbooks.capsule_upgrade.charts.archive import Chart, digest_of, read_chart
from activities.runbooks.capsule_upgrade.helm.program import Helm
from activities.runbooks.capsule_upgrade.hops import Hop, hop_to
from activities.runbooks.capsule_upgrade.release import Site
from shared.kube.client import Json, Kube
from shared.models.failure import CutoverError
from shared.models.plan import PlannedStep
from shared.models.progress import Progress
from shared.models.requests import LeftOutIfEmpty

# An activity has ten minutes.
_SECONDS_A_BATCH = 180
# A write to Kubernetes shows at once, and Capsule may be down meanwhile.
quick_change = partial(Change, look_again_after=timedelta(seconds=1))


class KeptChart(BaseModel):
    # In base64.
    archive: str


class HopStep(PartStep, frozen=True):
    in_window = True
    is_listed_when_done = True

    site: Site
    # Where the hop lands.
    version: str
    is_patch: Annotated[bool, LeftOutIfEmpty] = False

    def sibling(self, name: str) -> str:
        return f"{name}-{self.version}"

    @property
    def hop(self) -> Hop:
        return hop_to(self.version, is_patch=self.is_patch)

    def planned(self) -> PlannedStep:
        planned = super().planned()
        return planned.model_copy(update={"owes": planned.owes and self.sibling(planned.owes)})

    def scaling_down(self, context: StepContext) -> Progress:
        return context.run.progress(self.sibling("scale-down"))

    def backup(self, context: StepContext) -> Backup:
        return Backup(context, self.version)

    def helm(self, context: StepContext) -> Helm:
        return Helm(context.services.settings, self.site.namespace, self.site.release)

    def keep_chart(self, context: StepContext, archive: bytes) -> None:
        context.keep(f"chart-for-{self.version}", KeptChart(archive=base64.b64encode(archive).decode()))

    def kept_chart(self, context: StepContext) -> Chart:
        archive = base64.b64decode(context.kept(f"chart-for-{self.version}", KeptChart).archive)
        if digest_of(archive) != context.plan.step(self.sibling("fetch-chart")).change["digest"]:
            raise CutoverError.of("ChartChanged", "The stored chart is not the approved one.")
        return read_chart(archive)


def while_there_is_time[T](items: Iterable[T]) -> Iterator[T]:
    """The next look finds what is left."""
    give_up = time.monotonic() + _SECONDS_A_BATCH
    for item in items:
        yield item
        if time.monotonic() > give_up:
            return


def persistently(write: Callable[[], None], *, passing_over: set[int]) -> None:
    """For one of many writes that may be repeated, so that a single lost answer does not hold up the rest."""
    for is_last in (False, True):
        try:
            return write()
        except CutoverError as error:
            if error.failure.status in passing_over:
                return None
            if is_last or error.failure.kind != "retry" or error.failure.status == 429:
                raise
    return None


def patch_each(kube: Kube, collection: str, patches: Mapping[str, Json]) -> None:
    for number, name in enumerate(while_there_is_time(patches)):
        try:
            # If the object has gone or has changed, the next look decides what that means.
            persistently(partial(kube.patch, f"{collection}/{name}", patches[name]), passing_over={404, 409})
        except CutoverError as error:
            # Those before the one that was refused have been written, and an abort has to find them.
            raise CutoverError(error.failure.but(refused=False) if number else error.failure) from None
