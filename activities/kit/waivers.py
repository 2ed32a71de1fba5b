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
        covered = approved.waived_objects() if approved else {}
        shown = {(check, name.lower()) for check, names in covered.items() for name in names}
        # Earlier releases counted a check's findings past the twentieth, and did not name them.
        counted = {item.check for item in approved.findings if _is_count(item)} if approved else set()
        applied, room = [], MOST_WAIVED
        for finding in findings:
            refusal = "" if room else f"One waiver covers at most {MOST_WAIVED:,} objects."
            name = finding.object.lower()
            names = _names(finding)
            if approved and (finding.check, name) not in shown and finding.check not in counted:
                refusal = "The waiver does not cover it, since the approver was not shown it."
                # To the approver, a last word meant the object that was shown with it.
                names -= {_last_word(other) for check, other in shown if check == finding.check} - {name}
                names -= {_last_word(name)} if name.count(" ") > 1 else set()
            applied.append(self._applied(finding, names, refusal, why_not_defer))
            room -= bool(room and applied[-1].waived)
        return applied

    def _applied(self, finding: Finding, names: set[str], why_not_whole: str, why_not_defer: str) -> Finding:
        """The narrowest key decides, and of two that are as narrow the deferral."""
        if finding.severity == "warning":
            return finding
        remark = ""
        for by_object in (names, None):
            if reason := _reason(self.deferred, finding, by_object and _names(finding)):
                if not why_not_defer:
                    return finding.model_copy(update={"severity": "warning", "deferred": reason})
                remark = why_not_defer
                break
            if reason := _reason(self.waived, finding, by_object):
                remark = "This cannot be waived." if not finding.waivable else "" if by_object else why_not_whole
                if not remark:
                    return finding.model_copy(update={"severity": "warning", "waived": reason})
        return finding.model_copy(update={"message": f"{finding.message} {remark}".strip()})


def _reason(given: Mapping[str, str], finding: Finding, names: set[str] | None) -> str | None:
    if names is None:
        return given.get(finding.check)
    for key, reason in given.items():
        check, at, subject = key.partition("@")
        if at and check == finding.check and subject.strip().lower() in names:
            return reason
    return None


def _names(finding: Finding) -> set[str]:
    return {finding.object.lower(), _last_word(finding.object.lower())}


def _last_word(name: str) -> str:
    return name.rpartition(" ")[2]


def _is_count(finding: Finding) -> bool:
    return bool(finding.waived) and finding.message.endswith((" more like these.", " more pods have no owner."))
