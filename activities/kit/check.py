"""Checks: pure functions over what was read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from types import ModuleType
from typing import Any

from activities.kit.snapshot import ClusterSnapshot
from activities.kit.waivers import MOST_WAIVED
from shared.models.failure import CutoverError, Failure
from shared.models.plan import Finding
from shared.text import some_of

MAX_FINDINGS_PER_CHECK = 20
Findings = Iterator[Finding]
Condition = Callable[[Any], bool]


@dataclass(frozen=True)
class Check[S: ClusterSnapshot = Any]:
    id: str
    summary: str
    examine: Callable[[S], Iterable[Finding]]
    applies: Callable[[S], bool]
    waivable: bool

    def findings(self, snapshot: S) -> list[Finding]:
        cluster = snapshot.cluster.name
        found: list[Finding] = []
        try:
            if self.applies(snapshot):
                found.extend(self.examine(snapshot))
        except CutoverError as error:
            found.append(unread(cluster, error.failure))
        return [
            finding.model_copy(update={"check": self.id, "waivable": self.waivable and finding.waivable})
            for finding in found
        ]


def has_work(snapshot: ClusterSnapshot) -> bool:
    return snapshot.has_work


def can_be_asked(snapshot: ClusterSnapshot) -> bool:
    """A stopped cluster has no API server to ask, and cluster-not-ready says so already."""
    return snapshot.has_work and not snapshot.cluster.stopped


def check[S: ClusterSnapshot](
    check_id: str, *, when: Condition = has_work, waivable: bool = True
) -> Callable[[Callable[[S], Iterable[Finding]]], Check[S]]:
    """The function's docstring is what `runbooks` and the docs say about the check."""
    return lambda examine: Check(check_id, " ".join((examine.__doc__ or "").split()), examine, when, waivable)


def checks_in(*modules: ModuleType) -> list[Check]:
    """In the order in which they are written, so that none can be written and then forgotten."""
    return [found for module in modules for found in vars(module).values() if isinstance(found, Check)]


def blocker(subject: str, message: str, fix: str, *, waivable: bool = True) -> Finding:
    return Finding(severity="blocker", object=subject, message=message, fix=fix, waivable=waivable)


def warning(subject: str, message: str, fix: str) -> Finding:
    return Finding(severity="warning", object=subject, message=message, fix=fix)


def unknown(subject: str, message: str, fix: str) -> Finding:
    return Finding(severity="unknown", object=subject, message=message, fix=fix)


def unread(subject: str, failure: Failure) -> Finding:
    # The advice that goes with ARM's refusals is about resuming a run.
    advice = failure.by_hand if failure.status is None or failure.code.startswith("Kubernetes") else None
    fix = advice or "Make sure that it exists and that the caller may read it, then plan again."
    return unknown(subject, f"Could not be checked. {failure}", fix)


def once_each(findings: Iterable[Finding]) -> Findings:
    """The first about each object, where several pools run into the same thing."""
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.object, finding)
    yield from first.values()


def shortened(found: list[Finding], cluster: str) -> list[Finding]:
    """The gravest stay whole. The rest are only named, those that came out alike together."""

    def outcome(finding: Finding) -> tuple[object, ...]:
        return *finding.gravity(), finding.waived or "", finding.deferred or ""

    found = sorted(found, key=outcome)
    kept, rest = found[:MAX_FINDINGS_PER_CHECK], found[MAX_FINDINGS_PER_CHECK:]
    for _, group in groupby(rest, outcome):
        first, *others = alike = list(group)
        names = [finding.object for finding in alike]
        more = {"object": cluster, "objects": names[:MOST_WAIVED]}
        message = f"{len(alike)} more like these: {some_of(names, MOST_WAIVED)}."
        kept.append(first.model_copy(update=more | {"message": message}) if others else first)
    return kept
