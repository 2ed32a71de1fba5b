"""Who else keeps the cluster's desired state. Every runbook asks."""

import re
from collections.abc import Callable
from typing import Any

from activities.kit.check import Check, Condition, Findings, blocker, check, has_work, warning
from activities.kit.hand_off.properties import file_name
from activities.kit.snapshot import OWNER_TAG, ClusterSnapshot
from shared.models.owner import APPLIED_OWNERS, OWNERS

_HINT_TAG = re.compile(r"manage|creat|provision|deploy|generat|buil[dt]|iac|tool|source|automat|origin")
_NO = {"false", "no", "0", "off"}
_REPLACE_CLUSTERS = ("terraform", "opentofu")
_TOOLS = (*_REPLACE_CLUSTERS, "crossplane", "pulumi", "bicep")


@check("owner-not-declared", when=has_work)
def owner_not_declared(snapshot: ClusterSnapshot) -> Findings:
    """Nobody has said whether a tool or a controller owns the cluster, or the parameter and a tag disagree."""
    name, tagged = snapshot.cluster.name, snapshot.tagged_owner
    if snapshot.declared_owner is None:
        cause = f"Its tag {OWNER_TAG} is {tagged[:60]!r}, which is no known owner" if tagged else "No owner is declared"
        yield blocker(
            name,
            f"{cause}. A tool that owns the cluster would revert this change, or replace the cluster.",
            f"Set the parameter managed_by, or the tag {OWNER_TAG}, to {', '.join(OWNERS[:-1])} or {OWNERS[-1]}. "
            "Or map a tag of your own under `owners` in the site file.",
        )
    elif tagged in OWNERS and tagged != snapshot.owner:
        yield blocker(
            name,
            f"The parameter managed_by says {snapshot.owner}, but the tag {OWNER_TAG} says {tagged}.",
            "Correct whichever is wrong.",
        )
    elif (mapped := snapshot.mapped_owner) and mapped != snapshot.owner:
        yield blocker(
            name,
            f"The parameter managed_by says {snapshot.owner}, but the site file maps the cluster's tags to {mapped}.",
            "Correct whichever is wrong.",
        )


@check("owner-doubtful", when=lambda snapshot: snapshot.has_work and snapshot.owner == "none")
def owner_doubtful(snapshot: ClusterSnapshot) -> Findings:
    """The cluster's tags suggest a tool that owns it. It is a blocker if they say Terraform and `none` is declared."""
    approved = snapshot.inputs.approved
    # An earlier release only warned, and what was approved so cannot be waived any more.
    was_accepted = (
        approved
        and approved.parameters.get("managed_by") == "none"
        and any(
            (found.check, found.waived, found.deferred) == ("owner-doubtful", None, None)
            and any(tool in found.message for tool in _REPLACE_CLUSTERS)
            for found in approved.findings
        )
    )
    hints = []
    for key, value in snapshot.cluster.tags.items():
        said = f"{key} {value if _HINT_TAG.search(key.lower()) else ''}".lower()
        if (tool := next((tool for tool in _TOOLS if tool in said), None)) and (value or "").lower() not in _NO:
            hints.append((tool not in _REPLACE_CLUSTERS, tool, f"{key}={value}"))
    for _, tool, tag in sorted(hints)[:1]:
        name, message = (
            snapshot.cluster.name,
            f"Its tag {tag} suggests that {tool} owns it, and would revert a change made here.",
        )
        if tool in _REPLACE_CLUSTERS and snapshot.declared_owner and not was_accepted:
            fix = "Set managed_by to terraform. If the tag is out of date, waive this."
            yield blocker(name, f"{message} Its next apply may even replace the cluster.", fix)
        else:
            yield warning(name, message, "If that is so, declare the owner with managed_by.")


def owner_would_revert(
    effect: Callable[[Any], str],
    *,
    when: Condition = has_work,
    attached: str | None = None,
    afterwards: Condition = lambda snapshot: False,
) -> Check:
    """For a runbook that changes what an owner keeps.

    `attached` is the name of the attachment that holds the change, less its extension. With `afterwards`, that fits
    only once the run has ended, so any apply during the run does harm.
    """

    @check("owner-would-revert", when=lambda snapshot: snapshot.owner != "none" and when(snapshot))
    def examine(snapshot: ClusterSnapshot) -> Findings:
        """A tool or a controller owns the cluster, and would undo the change."""
        name, message = snapshot.cluster.name, f"Its owner, {snapshot.owner}, would {effect(snapshot)}."
        file = file_name(attached, snapshot.owner) if attached and snapshot.owner in APPLIED_OWNERS else None
        if file and not afterwards(snapshot):
            yield warning(name, message, f"Merge the plan's {file} before its next apply.")
        else:
            then = f"apply the plan's {file}" if file else "put the change into its desired state"
            yield blocker(name, message, f"Suspend the owner for the run and waive this. Afterwards, {then}.")

    return examine
