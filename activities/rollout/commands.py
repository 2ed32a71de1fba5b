"""What people can do to a rollout. Each is a change to its record; the next turn does the rest."""

from datetime import timedelta

from activities.engine.commands import Forbidden, Refused, done_by, is_second_person, with_comment
from activities.rollout.bake import GATES_HALT
from activities.rollout.parked import left_half_way, why_not_mend
from shared.models.record import Caller, Decision
from shared.models.requests import Command, DecisionRequest
from shared.models.rollout import BulkCommand
from shared.models.rollout_request import RetryRequest
from shared.settings import Settings
from shared.store.rollout_transaction import RolloutTransaction
from shared.text import counted, short_name, some_of


def decide(transaction: RolloutTransaction, caller: Caller, request: DecisionRequest, settings: Settings) -> None:
    rollout, now = transaction.rollout, transaction.now
    gate, wave = rollout.gate, rollout.wave
    requester = rollout.requested_by
    if not is_second_person(caller, [requester], settings):
        raise Forbidden(f"{caller.name} asked for this rollout, so a second person has to decide on it.")
    if not is_second_person(caller, rollout.askers, settings):
        raise Forbidden(
            f"{caller.name} retried this rollout after its abort, so a third person has to decide on it. "
            f"If there is none, abort it, and have {requester.name} retry it."
        )
    is_asked_again = request.plan_hash in {rollout.unanswered, gate and gate.hash}
    stands = request.decision == "approve" or rollout.ending == "rejected"
    if stands and not is_asked_again and any(earlier.is_repeated_by(request, caller) for earlier in rollout.decisions):
        return
    if gate is None or wave is None:
        raise Refused(f"No decision is being asked for: the rollout is {rollout.state}.")
    if gate.expires_at <= now:
        raise Refused(f"The request for approval expired at {gate.expires_at:%Y-%m-%d %H:%M} UTC.")
    if request.gate not in {None, gate.wave}:
        raise Refused(f"That answers another question. The rollout is now asking about wave {gate.wave}.")
    if request.plan_hash != gate.hash:
        raise Refused(f"That is the hash of other plans. Read those of wave {gate.wave}, and decide on them.")
    decision = Decision.on(gate.wave, request, caller, now, timedelta(hours=settings.approval_valid_hours))
    rollout.decisions.append(decision)
    rollout.gate = rollout.unanswered = None
    verb = "Approved" if request.decision == "approve" else "Rejected"
    message = f"{verb} the {counted(gate.clusters, 'plan')} of wave {gate.wave}, {gate.hash}"
    transaction.note("decision", with_comment(message, request), by=caller)
    if request.decision == "reject":
        transaction.wind_up("rejected", done_by(f"Wave {gate.wave} was rejected", caller, request), caller)
    else:
        wave.approval = decision
        transaction.enter("running", f"Wave {wave.name} is under way.")


def pause(transaction: RolloutTransaction, caller: Caller, request: Command) -> None:
    rollout = transaction.rollout
    if rollout.is_final or rollout.ending or rollout.paused or rollout.halted:
        raise Refused(f"The rollout is {rollout.state}, and starts nothing as it is.")
    transaction.note("command", with_comment("Pause", request), by=caller)
    rollout.paused, rollout.gate = done_by("Paused", caller, request), None
    transaction.enter("paused", rollout.paused)


def resume(transaction: RolloutTransaction, caller: Caller, request: Command) -> None:
    rollout = transaction.rollout
    if rollout.is_final or rollout.ending or not (rollout.paused or rollout.halted):
        advice = " Resume or abort the runs that wait for a person, or retry." if rollout.flags else ""
        raise Refused(f"Only a paused or halted rollout can be resumed. This one is {rollout.state}.{advice}")
    transaction.note("command", with_comment("Resume", request), by=caller)
    # Resuming a pause says nothing about a failure that has come since.
    if rollout.state != "paused":
        _forgive(transaction)
    rollout.paused = None
    transaction.enter(
        "needs_attention" if rollout.halted else "running", rollout.halted or f"Resumed by {caller.name}."
    )


def abort(transaction: RolloutTransaction, caller: Caller, request: Command) -> None:
    rollout = transaction.rollout
    if rollout.is_final:
        raise Refused(f"The rollout has ended: it is {rollout.state}.")
    if rollout.ending:
        raise Refused("The rollout is already ending.")
    transaction.note("command", with_comment("Abort", request), by=caller)
    transaction.wind_up("aborted", done_by("Aborted", caller, request), caller)


def retry(transaction: RolloutTransaction, caller: Caller, request: RetryRequest) -> None:
    rollout = transaction.rollout
    if not (rollout.is_final or rollout.state == "needs_attention") or rollout.walk:
        raise Refused(f"Only a rollout that has ended or needs attention can be retried. This one is {rollout.state}.")
    if rollout.ending and not rollout.is_final:
        raise Refused("The rollout is ending, and can be retried once its parked runs are dealt with.")
    states = list(dict.fromkeys(request.states))
    if not rollout.count(*states):
        raise Refused(f"No cluster is {' or '.join(states)}.")
    transaction.note("command", with_comment(f"Retry what is {' or '.join(states)}", request), by=caller)
    if rollout.is_final:
        # The end has left nothing waiting in any wave. Those that get a cluster back are opened again.
        for wave in rollout.waves:
            wave.state = "baking" if wave.bake_until and wave.bake_until > transaction.now else "done"
        rollout.paused = None
    if caller.id == rollout.requested_by.id:
        rollout.revived_by = None
    elif rollout.ending == "aborted":
        rollout.revived_by = caller
    # A run that is still parked past its point of no return keeps its halt, unless the walk resumes it. No retry
    # answers for a gate.
    kept = {at: why for at, why in rollout.halts.items() if at in rollout.flags or at.startswith(GATES_HALT)}
    _forgive(transaction)
    rollout.halts, rollout.retried_by = kept, caller
    rollout.ending = rollout.ended_by = None
    rollout.ending_reason = ""
    parked = left_half_way(transaction) if "needs_attention" in states else []
    resumed = {run.id: short_name(run.cluster) for run in parked if not why_not_mend(run, transaction.now)}
    rollout.walk = BulkCommand(states=states, resumes=[*resumed])
    at_once = f" Resumed at once, with no new approval, and with any downtime: {some_of([*resumed.values()])}."
    transaction.enter("planning", f"Retried by {caller.name}.{at_once if resumed else ''}")


def _forgive(transaction: RolloutTransaction) -> None:
    transaction.rollout.halts = {}
    for wave in transaction.rollout.waves:
        wave.failures = 0
