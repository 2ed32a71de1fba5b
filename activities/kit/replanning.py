"""Whether a second plan, made after the approval, is still the approved one."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from activities.kit.step import KINDS
from shared.models.plan import Plan, PlannedStep, canonical
from shared.text import some_of


def drift(approved: Plan, fresh: Plan, finished: set[str]) -> str | None:
    """How a fresh plan differs from the approved one, apart from the steps that the run has finished."""
    if fresh.runbook_version != approved.runbook_version:
        return f"the app now has version {fresh.runbook_version} of the runbook, not {approved.runbook_version}"
    if approved.cluster_uid and fresh.cluster_uid and fresh.cluster_uid != approved.cluster_uid:
        return "the cluster has been deleted and made anew"
    fresh_steps = {step.id: step for step in fresh.steps}
    # A step that only looks is taken again when the run goes back to its window, though its write may be long done.
    for step in (step for step in approved.steps if step.effect != "none"):
        if step.id in finished and step.id in fresh_steps and not KINDS[step.kind].is_listed_when_done:
            return f"what step {step.id} made is gone again"
        if step.id not in finished and step.id not in fresh_steps:
            return f"step {step.id} no longer applies"
    for added in fresh_steps.keys() - {step.id for step in approved.steps}:
        return f"it now needs another step: {fresh_steps[added].summary}"
    merged = [step if step.id in finished else fresh_steps.get(step.id, step) for step in approved.steps]
    if fresh.model_copy(update={"steps": merged}).digest() == approved.hash:
        return None
    return next(
        filter(None, (_changed(approved.step(step.id), step) for step in merged)), "its parameters have changed"
    )


def stage_drift(approved: Plan, stage: Sequence[PlannedStep], fresh: Plan) -> str | None:
    """How a stage that is to begin would be planned now. Where somebody has done all of it, its steps find that."""
    was = {step.id: step for step in stage if step.in_window and step.effect != "none"}
    parts = {step.change.get("part") for step in was.values()}
    writes = [step for step in fresh.steps if step.in_window and step.effect != "none"]
    if was and writes and writes[0].id not in {step.id for step in approved.steps}:
        return f"it now needs another step: {writes[0].summary}"
    now = {step.id: step for step in writes if step.change.get("part") in parts}
    for step in now.values():
        if step.id not in was:
            return f"it now needs another step: {step.summary}"
        if step.effect != was[step.id].effect:
            return f"step {step.id} would be {step.effect}, not {was[step.id].effect}"
        if changed := _changed(was[step.id], step):
            return changed
    return next((f"step {name} no longer applies" for name in was if now and name not in now), None)


def _changed(approved: PlannedStep, fresh: PlannedStep) -> str | None:
    was, now = approved.change, fresh.change
    changed = [name for name in now | was if canonical(now.get(name)) != canonical(was.get(name))]
    told = [f"{name} {_difference(was.get(name), now.get(name))}" for name in changed]
    return f"in step {fresh.id}, {some_of(told, between='; ')}" if told else None


def _difference(was: object, now: object) -> str:
    old, new = (Counter(_entries(json.loads(canonical(value)))) for value in (was, now))
    if old == new or not isinstance(now, dict | list | tuple):
        return f"would be {canonical(now):.200}, not {canonical(was):.200}"
    return f"gains [{some_of(sorted(new - old))}] and loses [{some_of(sorted(old - new))}]"


def _entries(value: object) -> Iterator[str]:
    """A list's items stay whole, so that a grant is told by its role and scope. Of a long id, the end says most."""
    if isinstance(value, dict):
        yield from (f"{key} {entry}" for key, item in value.items() for entry in _entries(item))
    elif isinstance(value, list):
        yield from (" ".join(_entries(item)) for item in value)
    elif value is not None:
        yield str(value)[-80:]
