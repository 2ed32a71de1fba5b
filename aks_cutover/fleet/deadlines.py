"""Holds one cluster's description against the rules of what retires."""

import datetime
import re
import shlex
from collections.abc import Iterator
from functools import cache, cached_property
from string import Template
from typing import Any

from pydantic import BaseModel

from shared.arm import node_images
from shared.arm.cluster import Cluster
from shared.arm.quota import folded
from shared.arm.releases import LONG_TERM
from shared.arm.retirements import Conditional, Rule, Way, rules
from shared.arm.versions import minor
from shared.models.resource_id import same

# An upgrade is worth making only to a version that is supported for so long.
_WORTH = datetime.timedelta(days=180)
_SIZES = ("pool.vmSize", "pool.virtualMachineNodesStatus.size", "pool.virtualMachinesProfile.scale.manual.size")


class Deadline(BaseModel):
    id: str
    title: str
    object: str
    date: datetime.date
    # Negative once the date has passed.
    days_left: int
    consequence: str
    remedy: str
    runbook: str | None
    command: str | None
    source: str


class Subject:
    """The cluster itself, or one of its pools, as facts that each have any number of values."""

    def __init__(self, name: str, facts: dict[str, Any]) -> None:
        self.name = name
        self._facts = facts
        self._known: dict[str, list[str]] = {}

    def values(self, fact: str) -> list[str]:
        if fact not in self._known:
            self._known[fact] = list(_at(self._facts, fact.lower().split(".")))
        return self._known[fact]

    def meets(self, given: Conditional) -> bool:
        return all(map(self._has, given.when.items())) and not any(map(self._has, given.unless.items()))

    def _has(self, condition: tuple[str, str]) -> bool:
        fact, pattern = condition
        return any(_matches(pattern, value) for value in self.values(fact))


class Outlook:
    def __init__(self, cluster: Cluster, as_of: datetime.date) -> None:
        self._cluster, self._as_of = cluster, as_of
        self._plan = " LTS" if same(cluster.support_plan, LONG_TERM) else ""

    def deadlines(self, *options: str) -> list[Deadline]:
        """Soonest first. The options end each command."""
        found = [
            self._deadline(rule, subject, options)
            for rule in rules()
            for subject in self._subjects
            if subject.meets(rule)
        ]
        return sorted(found, key=lambda deadline: deadline.date)

    def undated(self) -> list[str]:
        """What the rules cannot speak of, so that their silence is not taken for good news."""
        missing = [] if self._cluster.version else ["the Kubernetes version"]
        for subject in self._subjects:
            missing += [f"Kubernetes {value}" for value in subject.values("release") if not _end_of("release", value)]
            missing += [f"Istio {value}" for value in subject.values("istio") if not _end_of("istio", value)]
        if pools := [subject.name for subject in self._subjects[1:] if not subject.values("system")]:
            missing.append(f"the operating system of {', '.join(pools)}")
        if same(self._cluster.node_provisioning_profile.mode, "Auto"):
            missing.append("the nodes of auto-provisioning")
        return list(dict.fromkeys(missing))

    @cached_property
    def _subjects(self) -> list[Subject]:
        cluster = self._cluster
        properties = cluster.body.get("properties") or {}
        common = {"policy": cluster.network_profile.network_policy, "location": folded(cluster.location)}
        mesh = cluster.service_mesh_profile
        own = {"cluster": properties, "istio": mesh.istio.revisions if same(mesh.mode, "Istio") else []}
        subjects = [Subject(cluster.name, common | own | {"release": self._release(minor(cluster.version))})]
        for pool, body in zip(cluster.agent_pool_profiles, properties.get("agentPoolProfiles") or [], strict=False):
            version = pool.version or cluster.version
            system = node_images.running(pool, version)
            sizes = (size for path in _SIZES for size in _at({"pool": body}, path.lower().split(".")))
            facts = {
                "pool": body,
                "minor": minor(version),
                # The cluster's own line speaks for the pools at its version.
                "release": self._release(minor(version)) if minor(version) != minor(cluster.version) else None,
                "system": system.name if system else None,
                "size": [size.partition("_")[2] for size in sizes],
            }
            subjects.append(Subject(f"pool {pool.name}", common | facts))
        return subjects

    def _release(self, number: int) -> str | None:
        return f"1.{number}{self._plan}" if number else None

    def _deadline(self, rule: Rule, subject: Subject, options: tuple[str, ...]) -> Deadline:
        way, date = next(filter(subject.meets, rule.ways)), rule.date or self._as_of
        return Deadline(
            id=rule.id,
            title=rule.title,
            object=subject.name,
            date=date,
            days_left=(date - self._as_of).days,
            consequence=rule.consequence,
            remedy=way.remedy,
            runbook=way.runbook,
            command=way.runbook and shlex.join([*self._command(way.runbook, way, subject), *options]),
            source=rule.source,
        )

    def _command(self, runbook: str, way: Way, subject: Subject) -> Iterator[str]:
        yield from ("aks-cutover", "plan", runbook, self._cluster.id)
        if way.upgrades_to is not None:
            yield from ("--set", f"kubernetes_version=1.{self._target(way.upgrades_to, subject)}")
        for name, value in way.set.items():
            yield from ("--set", f"{name}={Template(value).substitute(pool=''.join(subject.values('pool.name')))}")

    def _target(self, least: int, subject: Subject) -> int:
        """The nearest minor version that is worth the upgrade, or failing that the newest that the rules know."""
        control_plane = minor(self._cluster.version)
        own = max(map(int, subject.values("minor")), default=control_plane)
        target = max(least, control_plane, own + 1)
        while self._end(target + 1) and (self._end(target) or self._as_of) - self._as_of < _WORTH:
            target += 1
        return target

    def _end(self, number: int) -> datetime.date | None:
        return _end_of("release", f"1.{number}{self._plan}")


@cache
def _end_of(fact: str, value: str) -> datetime.date | None:
    return next((rule.date for rule in rules() if Subject("", {fact: value}).meets(rule)), None)


@cache
def _matches(pattern: str, value: str) -> bool:
    return re.fullmatch(pattern, value, re.IGNORECASE) is not None


def _at(value: Any, path: list[str]) -> Iterator[str]:
    """Through lists, and in any letter case, since Azure's varies."""
    if isinstance(value, list):
        for item in value:
            yield from _at(item, path)
    elif path and isinstance(value, dict):
        for name, item in value.items():
            yield from _at(item, path[1:]) if name.lower() == path[0] else ()
    elif not path and value not in (None, {}):
        yield str(value)
