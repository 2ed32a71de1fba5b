"""How long a run has had something down, from the times in its record."""

from datetime import datetime
from itertools import groupby, pairwise
from typing import NamedTuple

from shared.text import Document

CLUSTER = "The cluster"
# How the note of a step begins that a person has vouched for.
UNCHECKED = "Not checked by the run"
RESTARTED_MEANWHILE = "The cluster has been stopped and started meanwhile"
_moment = datetime.fromisoformat


class Outage(NamedTuple):
    began: datetime
    # None while it lasts.
    ended: datetime | None
    of: str
    # False if it is counted from when the run saw somebody else's stop.
    is_own: bool = True
    # False if it is counted until the run saw that somebody had started the cluster.
    has_own_end: bool = True
    # A run with several outages may wait days between them.
    seconds_up: float = 0

    def seconds(self, now: datetime) -> float:
        return max(0.0, ((self.ended or now) - self.began).total_seconds() - self.seconds_up)

    @property
    def measure(self) -> str:
        """What its two times are."""
        if self.of != CLUSTER:
            return f"{self.of} was down, and the cluster stayed up"
        began = "the stop request" if self.is_own else "when the run saw the cluster down"
        ended = "to the end of the start" if self.has_own_end else "to when the run saw it up"
        return f"from {began} {ended if self.ended else 'until now'}"


def what_goes_down(step: Document) -> str:
    """Of the first step of an outage. A plan of an earlier release does not say."""
    return step.get("takes_down") or (CLUSTER if step["kind"] == "stop" else "A part of the cluster")


def is_unmeasured(run: Document) -> bool:
    """It has been through an outage, or been told so, and has no times for it."""
    planned = _planned(run)
    return outage_of(run) is None and any(step["id"] in planned and step["status"] == "done" for step in run["steps"])


def outage_of(run: Document) -> Outage | None:
    planned = _planned(run)
    groups = groupby(run["steps"], lambda step: step["id"] in planned)
    outages = [outage for is_down, steps in groups if is_down and (outage := _outage(list(steps), planned, run))]
    if not outages:
        return None
    up = sum((later.began - (earlier.ended or later.began)).total_seconds() for earlier, later in pairwise(outages))
    return outages[0]._replace(ended=outages[-1].ended, has_own_end=outages[-1].has_own_end, seconds_up=up)


def _planned(run: Document) -> dict[str, Document]:
    return {step["id"]: step for step in run["plan"]["steps"] if step["downtime"]} if run["plan"] else {}


def _outage(steps: list[Document], planned: dict[str, Document], run: Document) -> Outage | None:
    first, last = steps[0], steps[-1]
    own, seen = _down_since(first, last, run)
    if not (since := own or seen):
        return None
    began, of = _moment(since), what_goes_down(planned[first["id"]])
    start = next((start for start in last["operations"][-1:] if not start["failure"]), None)
    ended = first["ended_at"] if first["status"] == "undone" else None
    if last["status"] == "done":
        ended = (start and start["ended_at"]) or last["ended_at"]
    up = None if start or of != CLUSTER or run.get("down_since") else run.get("up_since")
    if up and began < _moment(up) <= _moment(ended or up):
        return Outage(began, _moment(up), of, bool(own), has_own_end=False)
    return Outage(began, _moment(ended) if ended else None, of, bool(own))


def _down_since(step: Document, last: Document, run: Document) -> tuple[str | None, str | None]:
    """When the run took it down, or else when it saw that somebody had. If it never did, nothing was measured."""
    stop = step["operations"][-1] if step["operations"] else None
    if step["status"] == "undone":
        return step["started_at"], None
    if step["status"] != "done":
        return stop["at"] if stop and not stop["failure"] else None, step["started_at"] and run.get("down_since")
    sent, is_vouched = stop["at"] if stop else step["started_at"], step["note"].startswith(UNCHECKED)
    until = (last if is_vouched else step)["ended_at"]
    for at in (alert["at"] for alert in run["alerts"] if alert["code"] == "ClusterDown"):
        if _moment(sent) < _moment(at) <= _moment(until or at):
            return None, at
    if not is_vouched and step["note"] != RESTARTED_MEANWHILE:
        return sent, None
    # A stop that is seen to have no effect is sent again. For one that was sent once, the person's word is taken.
    took = stop and not stop["failure"] and (stop["ended_at"] or len(step["operations"]) == 1)
    # Unless the run has seen the cluster down, it has no time for the end.
    if took and (last["operations"] or run.get("down_since") or run.get("up_since")):
        return sent, None
    return None, None if last["status"] == "done" else run.get("down_since")
