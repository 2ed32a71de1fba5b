"""What each command would do to a run now. It is given to a copy of the record, and what comes of that is told."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby, takewhile
from typing import Any

from pydantic import ValidationError

from activities.engine import commands, recovery
from activities.engine.commands import Forbidden, Refused
from activities.engine.pending_steps import context_of
from activities.engine.permission import Timing, frozen_out, timing
from activities.kit.step import Step, exposure
from activities.kit.steps.approval import APPROVAL, Approval
from activities.kit.steps.grants import preparation
from activities.kit.steps.stages import kept_back
from activities.runbooks.catalog import STEP_KINDS
from shared.models.offer import Offer
from shared.models.plan import Plan, PlannedStep
from shared.models.record import Caller, Decision
from shared.models.requests import Command, DecisionRequest, ResumeRequest
from shared.models.run import FINALLY_HOOK, HOOKS, SAFE_POINT, START, Run
from shared.outage import what_goes_down
from shared.services import Services
from shared.store.run_transaction import RunTransaction
from shared.text import roughly, short_name, some_of


def offers_on_run(services: Services, run: Run, caller: Caller) -> Iterator[Offer]:
    def offer(
        label: str, command: str, question: str, give: Callable[[RunTransaction], None], *first: str, **body: Any
    ) -> Offer:
        draft = services.run_store.draft(run)
        try:
            give(draft)
        except (Forbidden, Refused) as refusal:
            return Offer(label=label, command=command, body=body, why_not=str(refusal))
        said = [*first, *_outlook(services, draft), *(_stakes(draft.run) if label == "Approve" else [])]
        return Offer(label=label, command=command, body=body, question=question, consequences=said)

    if run.is_final:
        return
    if run.plan and (run.gate or run.queued):
        asked = {"plan_hash": run.plan.hash, "gate": run.gate.id if run.gate else APPROVAL}
        choices = [("Approve", "approve", _question(run, run.plan)), ("Reject", "reject", "Reject this plan?")]
        for label, decision, question in choices if run.gate else [("Leave out", "reject", "Leave this cluster out?")]:
            body = asked | {"decision": decision}
            request = DecisionRequest.model_validate(body)
            decide = partial(commands.decide, caller=caller, request=request, settings=services.settings)
            yield offer(label, "approval", question, decide, **body)
    if run.is_resting:
        resume = partial(commands.resume, caller=caller)
        why = run.attention.by_hand if run.attention and run.attention.by_hand else run.reason
        yield offer("Resume", "resume", "Resume this run?", partial(resume, request=ResumeRequest()), why)
        for step in run.remaining()[:1]:
            vouch = partial(resume, request=ResumeRequest(done_by_hand=True))
            question = f"Go past the step {step.id} on your word?"
            vouched = offer("Done by hand", "resume", question, vouch, *_vouching(run, step), done_by_hand=True)
            yield from [] if vouched.why_not else [vouched]
    else:
        yield offer("Pause", "pause", "Pause this run?", partial(commands.pause, caller=caller, request=Command()))
    yield offer("Abort", "abort", "Abort this run?", partial(commands.abort, caller=caller, request=Command()))


def _question(run: Run, plan: Plan) -> str:
    if run.gate and run.gate.id != APPROVAL:
        steps = [step for step in run.rest_of_stage() if step.effect == "permanent"] or [plan.step(run.gate.id)]
        return f"Second approval for {short_name(run.cluster)}: {_alike(steps)}?"
    return f"Approve {run.runbook} on {short_name(run.cluster)}?"


def _alike(steps: list[PlannedStep]) -> str:
    """The first, and those of its kind."""
    return some_of([step.summary for step in steps if step.kind == steps[0].kind], 10, "; ")


def _vouching(run: Run, step: PlannedStep) -> Iterator[str]:
    yield "The run does not check it. The journal and the report say that you vouched for it."
    if not run.ending and (skips := STEP_KINDS.get(step.kind, Step).vouching_skips):
        yield skips


def _outlook(services: Services, draft: RunTransaction) -> Iterator[str]:
    run = draft.run
    if run.state == "paused":
        yield "It makes no further change until it is resumed. What Azure has begun goes on."
        yield from filter(None, [exposure(run)])
        for step in recovery.due_before_a_long_wait(run):
            yield f"Only this happens meanwhile: {step.summary()}."
    elif run.is_final or run.ending:
        yield from _way_back(run)
    elif run.queued:
        yield "It waits for its wave again."
    else:
        yield from way_forward(services, draft)
    if run.may_start_cluster and (run.state == "paused" or run.recovery):
        yield "If it finds the cluster stopped, it starts it, window or not."


def way_forward(services: Services, draft: RunTransaction) -> Iterator[str]:
    """When a run that is going will next disturb its cluster, and how."""
    run = draft.run
    remaining = run.remaining()
    stage = run.rest_of_stage()
    ahead = list(takewhile(lambda step: not _is_unanswered(draft, step), stage))
    writes = [step for step in ahead if step.effect != "none" and step.kind != START]
    writes = [step for step in writes if not STEP_KINDS.get(step.kind, Step).writes_nothing]
    disruption = next((step for step in writes if step.in_window), None)
    if step := disruption or next(iter(writes), None):
        yield _when(services, draft, step, prepares=step is not writes[0])
    elif len(ahead) == len(stage):
        yield f"It goes on at once, and disturbs nothing{' in this stage' if stage != remaining else ''}."
    if hooks := [step.change["name"] for step in ahead if step.kind in HOOKS]:
        yield f"On the way it calls these hooks: {', '.join(hooks)}."
    if len(ahead) < len(stage):
        yield f"{'Later it' if writes else 'It'} asks for approval, and changes nothing more until it has that."
    if stage != remaining:
        yield f"Each further stage begins {'when the window has room for it' if run.window else 'at once'}."
    stops = [step for step in remaining if step.downtime and step.owes]
    if stops and (seconds := sum(step.expected_seconds for step in remaining if step.downtime)):
        yield f"{what_goes_down(stops[0].model_dump())} is then down for about {roughly(seconds)}."


def _is_unanswered(draft: RunTransaction, step: PlannedStep) -> bool:
    approval = draft.run.approval
    is_answered = approval and approval.gate == step.id and approval.valid_until > draft.now
    return issubclass(STEP_KINDS.get(step.kind, Step), Approval) and not is_answered


def _when(services: Services, draft: RunTransaction, planned: PlannedStep, *, prepares: bool) -> str:
    run, now, what = draft.run, draft.now, planned.summary
    context = context_of(services, draft, run.progress(planned.id))
    try:
        step = STEP_KINDS[planned.kind].model_validate(planned.change)
    except (KeyError, ValidationError):
        return f"It parks again, since this release cannot carry out step {planned.id}."
    first = "It prepares at once. " if prepares else ""
    lapsing = None if run.owing() or run.is_past_first_stage else run.approval
    answer = Timing.ASKS if step.asks_first(context) else timing(context, step)
    span = run.window.next_span(now, run.window_needed()) if run.window else None
    if answer is Timing.APPROVAL:
        return "Its approval has lapsed. It asks for approval, and changes nothing more until it has that."
    prepared_in = preparation(run.remaining(), services.settings) if prepares else timedelta(0)
    is_delayed = prepares or answer is Timing.WINDOW
    if held := context.frozen(after=prepared_in) if is_delayed else frozen_out(context, step):
        waits = f"{first}A freeze keeps it from this: {what}. {held}"
        return " ".join([waits, *lapses_first(services, lapsing, held.opens or now)])
    if answer is Timing.ASKS or (answer is Timing.WINDOW and span is None and run.is_past_first_stage):
        return f"The window is closed, so it stops again and asks before this: {what}."
    if answer is Timing.WINDOW:
        if span is None:
            return f"No window is left, so it expires and undoes its preparation before this: {what}."
        waits = f"{first}It waits for the window that opens at {span.opens:%Y-%m-%d %H:%M} UTC for this: {what}."
        return " ".join([waits, *lapses_first(services, lapsing, span.opens)])
    if run.can_be_kept_back and run.rollout and services.rollouts.rollout(run.rollout).hold():
        return f"{first}Its rollout keeps it back, and it waits with this: {what}."
    ready = now + prepared_in
    if prepares and run.window and not run.fits_window(ready):
        later = run.window.next_span(ready, run.window_needed())
        otherwise = f"waits until {later.opens:%Y-%m-%d %H:%M} UTC" if later else "expires and undoes its preparation"
        return f"{first}The window may then be too short, and if so it {otherwise}. If not, it goes on to this: {what}."
    if run.is_past_first_stage and run.stage_start == run.next_step_id and (hold := kept_back(context)):
        return f"{hold} It waits with this: {what}."
    is_late = planned.in_window and run.window and not run.window.has_room(now, timedelta(0))
    return f"It goes on at once{', outside the window,' if is_late else ''} to this: {what}."


def lapses_first(services: Services, approval: Decision | None, opens: datetime) -> Iterator[str]:
    if approval and approval.valid_until <= opens:
        holds = roughly(3600 * services.settings.approval_valid_hours)
        yield f"An approval holds for {holds}, so this one lapses before then, and is asked for again."


def _stakes(run: Run) -> Iterator[str]:
    assert run.plan is not None, "It has just been approved"
    plan, writes = run.plan, [step for step in run.remaining() if step.effect != "none" or step.kind == SAFE_POINT]
    for effect, steps in groupby(writes, lambda step: step.effect):
        if effect == "permanent":
            yield f"This cannot be undone: {_alike(list(steps))}."
    for check, names in plan.waived_objects().items():
        yield f"Waived by {run.requested_by.name}: {check}, for {some_of(names, 10)}."
    if plan.deferrals:
        yield f"Deferred, and to pass in the window before anything is disturbed: {', '.join(plan.deferrals)}."
    yield f"You approve the plan {plan.hash[:12]}, and no other."


def _way_back(run: Run) -> Iterator[str]:
    yield "The run ends, and cannot be taken up again."
    undone, kept = run.undoable(), run.permanent_changes()
    yield from (f"To be undone: {step.summary}." for step in undone)
    yield from (f"But {step.undo_leaves}." for step in undone if step.undo_leaves)
    if undone:
        yield "This begins at once, window or not. What somebody else has come to use stays, and is named."
    yield from (f"Stays: {step.summary}." for step in kept)
    yield from filter(None, [exposure(run, after_undo=True)])
    if not (undone or kept):
        yield "It has nothing to undo."
    ahead = [] if run.is_final else run.remaining()
    if last := [step.change["name"] for step in ahead if step.kind == FINALLY_HOOK]:
        yield f"At its end it calls these hooks: {', '.join(last)}."
    yield from filter(None, (STEP_KINDS.get(step.kind, Step).abort_may_be_late for step in ahead))
