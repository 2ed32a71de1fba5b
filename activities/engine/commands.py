"""What people can do to a run. Each is a change to the record; the orchestration only finds out."""

from datetime import timedelta

from activities.kit.step import OWNER_ASKED, Step
from activities.kit.steps.approval import APPROVAL
from activities.runbooks.catalog import STEP_KINDS
from shared.models.record import Caller, Decision, Gate
from shared.models.requests import Command, DecisionRequest, ResumeRequest
from shared.models.run import Run
from shared.outage import UNCHECKED
from shared.settings import Settings
from shared.store.run_transaction import RunTransaction

_COMMENT_SHOWN = 250


class Refused(Exception):
    """The run is in no state for this."""


class Forbidden(Exception):
    """This caller may not do this."""


def is_second_person(caller: Caller, askers: list[Caller], settings: Settings) -> bool:
    return all(caller.id != asker.id for asker in askers) or settings.allow_self_approval


def decide(transaction: RunTransaction, caller: Caller, request: DecisionRequest, settings: Settings) -> None:
    run, now = transaction.run, transaction.now
    if not is_second_person(caller, [run.requested_by], settings):
        raise Forbidden(f"{caller.name} asked for this run, so a second person has to decide on it.")
    asked = run.gate.id if run.gate else run.unanswered
    is_asked_again = asked is not None and request.gate in {None, asked}
    if not is_asked_again and any(last.is_repeated_by(request, caller) for last in run.decisions[-1:]):
        return
    if run.queued and request.decision == "approve":
        raise Refused(f"This run is approved with its wave, in {run.rollout}. To leave it out, reject or abort it.")
    # Whoever may decide on a wave may leave a cluster out of it.
    run.gate = Gate(id=APPROVAL, expires_at=now + timedelta(days=1)) if run.queued else run.gate
    if run.gate is None or run.plan is None:
        raise Refused(f"No decision is being asked for: the run is {run.state}.")
    if run.gate.expires_at <= now:
        raise Refused(f"The request for approval expired at {run.gate.expires_at:%Y-%m-%d %H:%M} UTC.")
    if request.gate not in {None, run.gate.id}:
        raise Refused(f"That answers another question. The run is now asking at {run.gate.id}: read it, and decide.")
    if request.plan_hash != run.plan.hash:
        raise Refused("That is the hash of another plan. Read this run's plan, and decide on that.")
    run.decisions.append(Decision.on(run.gate.id, request, caller, now, timedelta(hours=settings.approval_valid_hours)))
    run.gate = run.unanswered = None
    verb = "Approved" if request.decision == "approve" else "Rejected"
    transaction.note("decision", with_comment(f"{verb} plan {request.plan_hash}", request), by=caller)
    if run.queued:
        transaction.enter("rejected", f"{done_by('Left out', caller, request)} Nothing was changed.")
    elif request.decision == "reject":
        transaction.turn_back("rejected", done_by("Rejected", caller, request))
    else:
        transaction.enter("running")


def pause(transaction: RunTransaction, caller: Caller, request: Command) -> None:
    if why := why_not_pause(transaction.run):
        raise Refused(why)
    transaction.note("command", with_comment("Pause", request), by=caller)
    halt(transaction, done_by("Paused", caller, request))


def why_not_pause(run: Run) -> str | None:
    if run.is_final or run.state in {"planning", "paused", "needs_attention"}:
        return f"A run that is {run.state} cannot be paused."
    current = [STEP_KINDS.get(step.kind, Step) for step in run.remaining()[:1]]
    why = run.debt() or next((kind.cannot_pause for kind in current), None)
    return why and f"The run cannot pause now. {why}"


def halt(transaction: RunTransaction, reason: str) -> None:
    # Nobody decides on a paused run. The gate opens again when it is resumed.
    transaction.run.gate = None
    _withdraw_advice(transaction, reason)
    transaction.enter("paused", reason)


def _withdraw_advice(transaction: RunTransaction, reason: str) -> None:
    for step, progress in transaction.run.steps_with_progress():
        # A look that fails clears the advice, and tells nobody.
        stands = progress.memo.pop(OWNER_ASKED, False) and progress.status != "done"
        if (progress.advice or stands) and (said := STEP_KINDS.get(step.kind, Step).withdraws_advice):
            progress.advice = None
            transaction.alert(step.id, f"{said} {reason}", "DoNotApply")


def resume(transaction: RunTransaction, caller: Caller, request: ResumeRequest) -> None:
    run, now = transaction.run, transaction.now
    if not run.is_resting:
        raise Refused(f"Only a paused or parked run can be resumed. This one is {run.state}.")
    transaction.note("command", with_comment("Resume", request), by=caller)
    for step in run.remaining()[:1]:
        progress = run.progress(step.id)
        if run.attention:
            progress.start_afresh()
            progress.forget_urls()
        progress.waiting_since = None
        progress.resumed_at = now
        progress.resumed_from = run.attention.code if run.attention else None
        if request.done_by_hand:
            if run.attention is None or not (run.ending or STEP_KINDS.get(step.kind, Step).can_be_done_by_hand):
                raise Refused(f"Step {step.id} cannot be vouched for. Resume plainly, and it looks for itself.")
            progress.status = "undone" if run.ending else "done"
            progress.note = f"{UNCHECKED}: {caller.name} vouched for it."
            progress.ended_at, progress.vouched_for = now, True
            if run.ending:
                unchecked = f"The undo of step {step.id} was not checked: {caller.name} vouched for it"
                progress.leftover = f"{unchecked}. The run had last seen this: {run.attention.message}"
            transaction.note("step", progress.note, step=step.id, by=caller)
    run.attention = None
    # Anything may have happened to the cluster while the run stood still.
    run.checked_at = None
    transaction.enter("awaiting_approval" if run.queued else run.going, f"Resumed by {caller.name}.")


def abort(transaction: RunTransaction, caller: Caller, request: Command) -> None:
    run = transaction.run
    if run.is_final:
        raise Refused(f"The run has ended: it is {run.state}.")
    if run.ending:
        raise Refused("The run is already on its way back.")
    if debt := run.debt() or _permanent_write_in_flight(run):
        raise Refused(f"The run cannot be aborted now. {debt}")
    if run.attention is None and run.remaining() and run.remaining() == run.last_hooks():
        raise Refused("The run is ending, and only its last hooks are left.")
    only_looking = all(step.effect == "none" for step in run.remaining())
    if run.permanent_changes() and only_looking and not run.undoable() and run.attention is None:
        raise Refused("Every change is made and none can be undone. Only the verification is left.")
    transaction.note("command", with_comment("Abort", request), by=caller)
    run.aborted = True
    if run.queued:
        transaction.enter("rolled_back", f"{done_by('Aborted', caller, request)} Nothing was changed.")
    else:
        _withdraw_advice(transaction, done_by("Aborted", caller, request))
        transaction.turn_back("rolled_back", done_by("Aborted", caller, request))


def _permanent_write_in_flight(run: Run) -> str | None:
    """A parked run takes the abort, and waits on its way back for the cluster to come to rest."""
    for step, progress in run.steps_with_progress():
        if step.effect == "permanent" and progress.operation_in_flight and run.attention is None:
            return f"Step {step.id} cannot be undone, and Azure is still carrying it out."
    return None


def done_by(action: str, caller: Caller, request: Command) -> str:
    """A reason for the record, so that the next person learns why. The journal has the comment whole."""
    comment = " ".join((request.comment or "").split())
    shown = comment if len(comment) <= _COMMENT_SHOWN else f"{comment[:_COMMENT_SHOWN]}..."
    return f'{action} by {caller.name}: "{shown}"' if comment else f"{action} by {caller.name}."


def with_comment(action: str, request: Command) -> str:
    return f"{action}: {request.comment}" if request.comment else action
