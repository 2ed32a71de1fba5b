"""Waivers and deferrals. Each is keyed by a check's id, or by `CHECK@OBJECT` for one of its findings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

from shared.models.failure import BadInput
from shared.models.plan import Finding, Plan

# A waiver of a whole check names each object in the plan, and the plan has to fit in its run's record.
MOST_WAIVED = 1000


class _Request(Protocol):
    waivers: dict[str, str]
    deferrals: dict[str, str]


@dataclass(frozen=True)
class Waivers:
    waived: dict[str, str] = field(default_factory=dict)
    # These hold until the recheck, and no longer.
    deferred: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, request: _Request) -> Self:
        return cls(request.waivers, request.deferrals)

    def overridden_by(self, other: "Waivers") -> "Waivers":
        """A key that the other has is its alone, whether it waives or defers."""
        waived = {key: reason for key, reason in self.waived.items() if key not in other.deferred}
        deferred = {key: reason for key, reason in self.deferred.items() if key not in other.waived}
        return Waivers(waived | other.waived, deferred | other.deferred)

    def require_known(self, runbook: str, checks: list[str]) -> None:
        for verb, noun, given in (("waive", "waiver", self.waived), ("defer", "deferral", self.deferred)):
            for key, reason in given.items():
                check, at, subject = key.partition("@")
                if check not in checks:
                    raise BadInput(f"{runbook} has no check {check[:100]!r} to {verb}. It has: {', '.join(checks)}.")
                if at and not (subject.strip() and subject.isprintable() and len(subject) <= 1000):
                    raise BadInput(f"After {check}@ comes a finding's object, or its last word, on one line.")
                if not reason.strip():
                    raise BadInput(f"The {noun} of {key} needs a reason.")
        for key in self.waived.keys() & self.deferred.keys():
            raise BadInput(f"{key} is both waived and deferred. Choose one.")

    def apply(self, findings: Iterable[Finding], approved: Plan | None, why_not_defer: str = "") -> list[Finding]:
        """To the findings of one check."""
        shown = _Shown(approved) if approved else None
        applied, room = [], MOST_WAIVED
        for finding in findings:
            names, why_not_whole = (
                _names(finding),
                "" if room else f"One waiver covers at most {MOST_WAIVED:,} objects.",
            )
            if shown and shown.lacks(finding):
                names = shown.unambiguous(finding)
                why_not_whole = "The waiver does not cover it, since the approver was not shown it."
            applied.append(self._applied(finding, names, why_not_whole, why_not_defer))
            room -= bool(room and applied[-1].waived)
        return applied

    def _applied(self, finding: Finding, names: set[str], why_not_whole: str, why_not_defer: str) -> Finding:
        """The narrowest key decides, and of two that are as narrow the deferral."""
        if finding.severity == "warning":
            return finding
        check, remark = finding.check, ""
        by_object = (_by_object(self.deferred, check, _names(finding)), _by_object(self.waived, check, names), "")
        for deferred, waived, refusal in (by_object, (self.deferred.get(check), self.waived.get(check), why_not_whole)):
            if deferred and not why_not_defer:
                return finding.model_copy(update={"severity": "warning", "deferred": deferred})
            if deferred:
                remark = why_not_defer
                break
            if waived and not (remark := refusal if finding.waivable else "This cannot be waived."):
                return finding.model_copy(update={"severity": "warning", "waived": waived})
        return finding.model_copy(update={"message": f"{finding.message} {remark}".strip()})


class _Shown:
    """What the approver saw waived."""

    def __init__(self, plan: Plan) -> None:
        self._names = {(check, name.lower()) for check, names in plan.waived_objects().items() for name in names}
        self._last_words = {(check, _last_word(name)) for check, name in self._names}
        # Earlier releases counted a check's findings past the twentieth, and did not name them.
        self._counted = {finding.check for finding in plan.findings if _is_count(finding)}

    def lacks(self, finding: Finding) -> bool:
        return (finding.check, finding.object.lower()) not in self._names and finding.check not in self._counted

    def unambiguous(self, finding: Finding) -> set[str]:
        """The names of a new finding. To the approver, a last word meant the object that was shown with it."""
        name = finding.object.lower()
        is_taken = (finding.check, _last_word(name)) in self._last_words or name.count(" ") > 1
        return {name} if is_taken else _names(finding)


def _by_object(given: Mapping[str, str], check: str, names: set[str]) -> str | None:
    for key, reason in given.items():
        named, at, subject = key.partition("@")
        if at and named == check and subject.strip().lower() in names:
            return reason
    return None


def _names(finding: Finding) -> set[str]:
    return {finding.object.lower(), _last_word(finding.object.lower())}


def _last_word(name: str) -> str:
    return name.rpartition(" ")[2]


def _is_count(finding: Finding) -> bool:
    return bool(finding.waived) and finding.message.endswith((" more like these.", " more pods have no owner."))
