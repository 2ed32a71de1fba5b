"""What retires when, over many clusters. It needs nothing but each subscription's list."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel, Field

from aks_cutover.fleet.deadlines import Deadline, Outlook
from aks_cutover.fleet.selection import Described, Selection, failure_of, in_parallel, select
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.arm.retirements import rules
from shared.models.failure import Failure
from shared.text import counted


class Line(NamedTuple):
    """For a person, the pools with the same deadline and remedy are one line."""

    due: Deadline
    objects: str
    remedy: str
    commands: list[str]


class Advised(Described):
    deadlines: list[Deadline] = Field([])
    # What it has that the rules know no date for.
    undated: list[str] = Field([])
    # Why nothing can be said of it.
    unread: str | None = None

    def lines(self) -> Iterator[Line]:
        together = defaultdict(list)
        for deadline in self.deadlines:
            together[deadline.id, deadline.remedy].append(deadline)
        told: dict[tuple[str, str], str] = {}
        for alike in together.values():
            due, objects = alike[0], ", ".join(deadline.object for deadline in alike)
            commands = list(dict.fromkeys(deadline.command for deadline in alike if deadline.command))
            first = told.setdefault((objects, due.remedy), due.title)
            yield Line(due, objects, *((due.remedy, commands) if first == due.title else (f"As for {first}.", [])))

    @property
    def is_overdue(self) -> bool:
        return any(deadline.days_left < 0 for deadline in self.deadlines)


class Advice(BaseModel):
    as_of: date
    # Of the rule whose source was read longest ago.
    rules_read: date
    rules_age_days: int
    clusters: list[Advised]
    unread_subscriptions: dict[str, str]

    @property
    def is_whole(self) -> bool:
        return not (self.unread_subscriptions or any(cluster.unread for cluster in self.clusters))

    @property
    def age_in_words(self) -> str:
        return (
            f"The rules are up to {counted(self.rules_age_days, 'day')} old: the oldest was read on {self.rules_read}. "
            "Azure moves dates, so check the source before you commit to one."
        )


def run_advice(
    arm_cache: ArmCache,
    selection: Selection,
    today: date,
    as_of: date | None = None,
    options: Iterable[str] = (),
    warn: Callable[[str], None] = lambda message: None,
) -> Advice:
    def unread(cluster: str, failure: Failure) -> Advised:
        return Advised(**dict(Described.of(arm_cache, cluster)), unread=str(failure))

    def examine(cluster: str) -> Advised:
        try:
            outlook = Outlook(Cluster.of(arm_cache.body(cluster)), as_of or today)
            deadlines, undated = outlook.deadlines(*options), outlook.undated()
        except Exception as error:
            return unread(cluster, failure_of(cluster, error))
        return Advised(**dict(Described.of(arm_cache, cluster)), deadlines=deadlines, undated=undated)

    read = min(rule.read for rule in rules())
    chosen = select(arm_cache, selection, warn)
    results = [*in_parallel(examine, chosen.ids).values(), *(unread(*miss) for miss in chosen.misses)]
    results.sort(key=lambda found: (found.deadlines[0].date if found.deadlines else date.max, found.cluster.lower()))
    return Advice(
        as_of=as_of or today,
        rules_read=read,
        rules_age_days=max(0, (today - read).days),
        clusters=results,
        unread_subscriptions=chosen.unread_subscriptions,
    )


def timeline(clusters: Iterable[Advised]) -> list[tuple[Deadline, list[Advised]]]:
    """One deadline of each rule, soonest first, with the clusters that have it."""
    found: dict[str, tuple[Deadline, list[Advised]]] = {}
    for cluster in clusters:
        for deadline in {deadline.id: deadline for deadline in cluster.deadlines}.values():
            found.setdefault(deadline.id, (deadline, []))[1].append(cluster)
    return sorted(found.values(), key=lambda entry: (entry[0].date, entry[0].id))


def how_soon(days_left: int) -> str:
    days = abs(days_left)
    span = counted(days, "day") if days < 90 else counted(round(days / 30.4), "month")
    return "now" if not days else f"in {span}" if days_left > 0 else f"{span} ago"
