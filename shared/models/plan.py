"""The plan: everything that an approver agrees to, as data."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel

from shared.models.tags import Tags

Effect = Literal["none", "undoable", "permanent"]
Severity = Literal["blocker", "warning", "unknown"]
PlanVerdict = Literal["ready", "blocked", "unknown", "done"]


class Finding(BaseModel, frozen=True):
    check: str = ""
    severity: Severity
    object: str
    message: str
    fix: str
    waivable: bool = True
    # The reason given. A waived finding stays in the plan, as a warning.
    waived: str | None = None
    # So does a deferred one, which has to be gone at the recheck.
    deferred: str | None = None
    # If it stands for the rest of a check's many findings: their objects.
    objects: list[str] = []

    def gravity(self) -> tuple[int, bool]:
        """Sorts the gravest first."""
        return ["blocker", "unknown", "warning"].index(self.severity), self.waivable


class PlannedStep(BaseModel, frozen=True):
    id: str
    kind: str
    summary: str
    effect: Effect
    change: dict[str, Any]
    expected_seconds: int
    in_window: bool
    downtime: bool
    # The id of a later step that has to be finished once this one has begun, and why.
    owes: str | None = None
    debt: str | None = None
    # What an abort cannot put back.
    undo_leaves: str | None = None
    # What is down from this step on.
    takes_down: str | None = None

    def intent(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"id", "kind", "effect", "change"})


class Claim(BaseModel, frozen=True):
    """Something that a run has planned to use and others must leave alone, such as an address range."""

    pool: str
    name: str


class Plan(BaseModel, frozen=True):
    runbook: str
    runbook_version: int
    cluster: str
    # Tells the cluster from another of the same name. Not in the hash: it is compared by itself.
    cluster_uid: str | None = None
    # They choose its hooks, and the freezes that cover it. Not in the hash either. None if they are not known.
    cluster_tags: Tags | None = None
    hash: str = ""
    verdict: PlanVerdict
    parameters: dict[str, Any]
    waivers: dict[str, str]
    deferrals: dict[str, str] = {}
    findings: list[Finding]
    steps: list[PlannedStep]
    point_of_no_return: str | None
    expected_downtime_seconds: int
    expected_window_seconds: int
    # What no read can settle, for the approver to weigh.
    notes: list[str] = []
    # Text for the user to apply elsewhere, by file name.
    attachments: dict[str, str] = {}
    claims: list[Claim] = []

    def digest(self) -> str:
        """Covers intent only: findings, summaries and estimates drift with the cluster."""
        intent = {
            "cluster": self.cluster.lower(),
            "runbook": [self.runbook, self.runbook_version],
            "parameters": self.parameters,
            "waivers": self.waivers,
            "steps": [step.intent() for step in self.steps],
        }
        # Only if there are any, so that a plan without them keeps the hash that it has always had.
        intent |= {"deferrals": self.deferrals} if self.deferrals else {}
        return hashlib.sha256(canonical(intent).encode()).hexdigest()

    def step(self, step_id: str) -> PlannedStep:
        return next(step for step in self.steps if step.id == step_id)

    def obstacles(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "warning"]

    def waived_objects(self) -> dict[str, list[str]]:
        """By check."""
        objects: dict[str, list[str]] = {}
        for finding in (finding for finding in self.findings if finding.waived):
            objects.setdefault(finding.check, []).extend(finding.objects or [finding.object])
        return {check: list(dict.fromkeys(names)) for check, names in objects.items()}


def canonical(value: Any) -> str:
    """JSON in which equal intent is equal text, whatever case Azure wrote an id in this time."""
    return json.dumps(_fold_ids(value), sort_keys=True, separators=(",", ":"))


def _fold_ids(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _fold_ids(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_fold_ids(item) for item in value]
    if isinstance(value, str) and value.lower().startswith("/subscriptions/"):
        return value.lower()
    return value
