"""What the caller can do to a run now, and what each would come to."""

from collections.abc import Iterator
from itertools import groupby

from shared.models.plan import Plan
from shared.models.run import Run
from shared.text import roughly, short_name, some_of
from triggers.api.routing import Call
from triggers.console.actions import Action, fingerprint, why_not


def actions_for(call: Call, run: Run) -> Iterator[Action]:
    if run.is_final:
        return
    if run.gate and run.plan:
        yield from _decisions(call, run, run.plan)
    if run.state in {"paused", "needs_attention"}:
        yield from _resumptions(call, run)
    else:
        consequence = "It makes no further change until it is resumed. What Azure has begun goes on."
        still = ["If it finds the cluster stopped, it still starts it."] if run.may_start_cluster else []
        yield Action("Pause", "pause", "Pause this run?", [consequence, *still], why_not(call, run, "pause"))
    yield Action("Abort", "abort", "Abort this run?", _way_back(run), why_not(call, run, "abort"), tone="danger")


def situation(run: Run) -> str:
    """What a person saw when they decided or resumed. One plan can ask twice, under the same hash."""
    return fingerprint(run.state, run.reason, run.gate and run.gate.model_dump_json(), len(run.decisions))


def why_not_decide(call: Call, run: Run) -> str | None:
    return why_not(call, run, "approval", decision="approve", plan_hash=run.plan.hash if run.plan else "")


def _decisions(call: Call, run: Run, plan: Plan) -> Iterator[Action]:
    refusal = why_not_decide(call, run)
    fields = {"plan_hash": plan.hash, "seen": situation(run)}
    question = f"Approve {run.runbook} on {short_name(run.cluster)}?"
    stakes = list(_stakes(run, plan))
    yield Action("Approve", "approval", question, stakes, refusal, fields | {"decision": "approve"}, "primary")
    yield Action("Reject", "approval", "Reject this plan?", _way_back(run), refusal, fields | {"decision": "reject"})


def _stakes(run: Run, plan: Plan) -> Iterator[str]:
    remaining = run.remaining()
    if run.window is None or not any(step.in_window for step in remaining):
        yield "It goes at once, without waiting for a window."
    else:
        yield f"It prepares what it can at once, and goes in the window {run.window}."
    if downtime := sum(step.expected_seconds for step in remaining if step.downtime):
        yield f"Workloads are down for about {roughly(downtime)}."
    writes = [step for step in remaining if step.effect != "none"]
    for effect, steps in groupby(writes, lambda step: step.effect):
        if effect == "permanent":
            yield f"This cannot be undone: {next(steps).summary}."
    if plan.waivers:
        yield f"Waived by {run.requested_by.name}: {', '.join(plan.waivers)}."
    for check, names in plan.waived_objects().items():
        yield f"For {check}, that covers {some_of(names, 10)}."
    if plan.deferrals:
        yield f"Deferred, and to pass in the window before anything is disturbed: {', '.join(plan.deferrals)}."
    yield f"You approve the plan {plan.hash[:12]}, and no other."


def _resumptions(call: Call, run: Run) -> Iterator[Action]:
    fields = {"seen": situation(run)}
    advice = [(run.attention.by_hand if run.attention else None) or run.reason, "The run looks again, and goes on."]
    yield Action("Resume", "resume", "Resume this run?", advice, why_not(call, run, "resume"), fields, "primary")
    if run.remaining() and why_not(call, run, "resume", done_by_hand=True) is None:
        question = f"Go past the step {run.remaining()[0].id} on your word?"
        vouching = ["The run does not check it. The journal and the report say that you vouched for it."]
        yield Action("Done by hand", "resume", question, vouching, None, fields | {"done_by_hand": "true"})


def _way_back(run: Run) -> list[str]:
    undone = [f"To be undone: {step.summary}." for step in run.undoable()]
    undone += [f"But {step.undo_leaves}." for step in run.undoable() if step.undo_leaves]
    if undone:
        undone.append("This begins at once, window or not. What somebody else has come to use stays, and is named.")
    kept = [f"Stays: {step.summary}." for step in run.permanent_changes()]
    return ["The run ends, and cannot be taken up again.", *(undone + kept or ["It has changed nothing so far."])]
