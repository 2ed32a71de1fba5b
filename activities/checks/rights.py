"""The check of the caller's rights, for a runbook that can list what its steps need."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from activities.checks.owner import Subject
from activities.engine.check import Check, blocker, check, warning
from shared.arm.permissions import Need, is_allowed
from shared.models.plan import Finding
from shared.models.resource_id import last_segment


def missing_permission[S: Subject[Any]](needs: Callable[[S], Iterable[Need]], when: Callable[[S], bool]) -> Check[S]:
    @check("missing-permission", when=when, waivable=False)
    def examine(subject: S) -> Iterator[Finding]:
        """The caller lacks an action that a step needs."""
        # Whoever surveys usually only reads, and is not who will run the steps.
        finding = warning if subject.sources.survey else blocker
        for need in dict.fromkeys(needs(subject)):
            if not is_allowed(subject.sources.estate, need):
                yield finding(
                    last_segment(need.scope),
                    f"The caller may not {need.purpose}: it lacks {need.action}.",
                    f"Grant a role with that action on {need.scope}.",
                )

    return examine
