"""Makes a plan. Read-only, and the same code for a laptop, a survey and a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from activities.kit.check import blocker, shortened, unread
from activities.kit.inputs import PlanInputs
from activities.kit.runbook import PlanDetails, Runbook
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Step
from activities.kit.steps.health_gates import PassGates
from activities.kit.steps.hooks import STEP_FOR
from activities.kit.waivers import Waivers
from shared.models.failure import CutoverError, Failure
from shared.models.plan import Finding, Plan, PlannedStep, PlanVerdict
from shared.models.run import BEFORE_HOOK, SAFE_POINT
from shared.models.site import WrongSite

UNREADABLE = "unreadable"
# In seconds. Without them a stage as long as its window would never begin, and no approval would lapse to say so.
_CHECKS_BEFORE_A_STAGE = 300
WINDOW_TOO_SHORT = "window-too-short"


@dataclass(frozen=True)
class _Draft:
    # The verdict if no finding stands in the way.
    verdict: PlanVerdict = "unknown"
    steps: Sequence[Step] = ()
    details: PlanDetails = field(default_factory=PlanDetails)


def make_plan(
    runbook: Runbook[Any, Any],
    inputs: PlanInputs,
    cluster: str,
    parameters: Mapping[str, Any],
    waivers: Waivers,
) -> Plan:
    given = runbook.parse(parameters, waivers)
    if not inputs.survey:
        given.require_parameters()
    inputs.arm_cache.limit.require_allowed([cluster, given.model_dump(mode="json")])
    draft, cluster_uid, tags = _Draft(), None, None
    try:
        found = inputs.arm_cache.cluster(cluster)
    except CutoverError as error:
        findings = [unreadable(cluster, error.failure)]
    else:
        cluster, cluster_uid, tags = found.id, found.resource_uid, found.tags
        snapshot = runbook.snapshot(inputs, found, given, lambda read: _steps(runbook, read))
        with snapshot.kubernetes:
            by_check, findings = [check.findings(snapshot) for check in runbook.checks], []
            try:
                draft = _draft(runbook, snapshot)
            except CutoverError as error:
                findings.append(unreadable(found.name, error.failure))
        for listed in by_check:
            findings += shortened(waivers.apply(listed, inputs.approved, _why_not_defer(inputs, draft)), found.name)
    steps, details = [step.planned() for step in draft.steps], draft.details
    window_seconds = _window_seconds(inputs, steps)
    if steps and inputs.approved is None:
        findings += _window_too_short(inputs, window_seconds, steps)
    plan = Plan(
        runbook=runbook.name,
        runbook_version=runbook.version,
        cluster=cluster,
        cluster_uid=cluster_uid,
        cluster_tags=tags,
        verdict=_verdict(findings, draft),
        parameters=given.model_dump(mode="json") | dict(details.resolved),
        waivers=waivers.waived,
        deferrals=waivers.deferred,
        findings=sorted(findings, key=Finding.gravity),
        steps=steps,
        point_of_no_return=next((step.id for step in steps if step.effect == "permanent"), None),
        expected_downtime_seconds=sum(step.expected_seconds for step in steps if step.downtime),
        expected_window_seconds=window_seconds,
        notes=list(details.notes),
        attachments=dict(details.attachments),
        claims=list(details.claims),
    )
    return plan.model_copy(update={"hash": plan.digest()})


def _steps(runbook: Runbook[Any, Any], snapshot: ClusterSnapshot) -> list[Step] | None:
    phases = runbook.phases(snapshot)
    return [step.sized_for(snapshot.cluster) for step in phases.steps(_added(runbook, snapshot))] if phases else None


def _added(runbook: Runbook[Any, Any], snapshot: ClusterSnapshot) -> list[Step]:
    """A second plan keeps the approved hooks, whatever has become of the site file or the cluster's tags."""
    given = snapshot.parameters
    gates = [PassGates(gates=given.gates)] if given.gates and not given.reads_its_own_gates else []
    if snapshot.inputs.approved:
        return [*gates, *(step for kind in STEP_FOR.values() for step in snapshot.approved(kind))]
    hooks = snapshot.inputs.site.hooks_for(runbook.name, snapshot.cluster.tags)
    return [*gates, *(STEP_FOR[hook.when].of(hook) for hook in hooks)]


def _draft(runbook: Runbook[Any, Any], snapshot: ClusterSnapshot) -> _Draft:
    if not snapshot.needs_change:
        return _Draft("done")
    if isinstance(site := snapshot.inputs.site, WrongSite) and not snapshot.inputs.approved:
        # It would lack its hooks. This is no check, so that nobody can defer it.
        raise CutoverError.of("SiteFileRefused", site.mistake, by_hand="Put the file right, deploy it, and plan again.")
    if not snapshot.steps:
        return _Draft("ready" if snapshot.steps is not None and snapshot.inputs.survey else "unknown")
    details = runbook.details(snapshot)
    # Declaring that there is no owner, as a deferral may have promised, changes nothing in an approved plan.
    is_settled = snapshot.inputs.approved and snapshot.owner == "none"
    resolved: dict[str, Any] = {"managed_by": snapshot.parameters.managed_by if is_settled else snapshot.declared_owner}
    resolved |= details.resolved
    return _Draft("ready", snapshot.steps, replace(details, resolved=resolved))


def _verdict(findings: list[Finding], draft: _Draft) -> PlanVerdict:
    severities = {finding.severity for finding in findings}
    return "blocked" if "blocker" in severities else "unknown" if "unknown" in severities else draft.verdict


def _window_seconds(inputs: PlanInputs, steps: list[PlannedStep]) -> int:
    """In a window that comes again, only the longest stage has to fit, with the hooks that it may call again."""
    stages, hooks = [0], sum(step.expected_seconds for step in steps if step.kind == BEFORE_HOOK)
    for step in steps:
        stages += [hooks] if step.kind == SAFE_POINT and inputs.window and inputs.window.days else []
        stages[-1] += step.expected_seconds if step.in_window else 0
    return max(stages)


def _window_too_short(inputs: PlanInputs, seconds: int, steps: list[PlannedStep]) -> list[Finding]:
    has_stages = any(step.kind == SAFE_POINT for step in steps)
    seconds += _CHECKS_BEFORE_A_STAGE * has_stages
    if inputs.window is None or inputs.window.next_span(inputs.now, timedelta(seconds=seconds)):
        return []
    what, fix = "The steps need", "Choose a longer window."
    if has_stages:
        what = "The longest stage needs" if inputs.window.days else what
        fix = f"Choose a longer window, or {'shorter soaks' if inputs.window.days else 'a weekly one'}."
    message = f"{what} about {seconds // 60} minutes, and the window does not have them."
    finding = blocker(str(inputs.window), message, fix, waivable=False)
    return [finding.model_copy(update={"check": WINDOW_TOO_SHORT})]


def unreadable(subject: str, failure: Failure) -> Finding:
    return unread(subject, failure).model_copy(update={"check": UNREADABLE, "waivable": False})


def _why_not_defer(inputs: PlanInputs, draft: _Draft) -> str:
    if inputs.recheck:
        return "It was deferred until now."
    return "Nothing can be deferred while the steps are not known." if draft.verdict == "unknown" else ""
