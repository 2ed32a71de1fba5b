"""What a run's record means for its rollout: its cluster's state, its slot, and whether to halt."""

from datetime import timedelta

from activities.kit.steps.window import CHECKS_FAILED, PLAN_CHANGED, Recheck
from shared.models.resource_id import last_segment
from shared.models.rollout import AT_REST, Flag, Member, MemberState, RetriedState, Slot
from shared.models.run import BEFORE_HOOK, FINALLY_HOOK, Run
from shared.store.rollout_transaction import RolloutTransaction
from shared.text import counted, short_name

# The recheck has found the cluster unfit before anything disruptive was done. That is no failure of the change.
_UNFIT: dict[str, RetriedState] = {PLAN_CHANGED: "held", CHECKS_FAILED: "blocked", "TimedOut": "postponed"}
_ENDED: dict[str, RetriedState] = {
    "blocked": "blocked",
    "rejected": "skipped",
    "expired": "postponed",
    "rolled_back": "failed",
}


def follow(transaction: RolloutTransaction, member: Member, run: Run) -> None:
    rollout, at = transaction.rollout, member.seat
    member.resuming = member.resuming and run.state == "needs_attention"
    state = _state(member, run)
    newly_failed = _has_failed(run, state) and member.setback != "failed"
    newly_parked = state == "needs_attention" and member.state != state
    member.setback = "failed" if newly_failed else member.setback or _unfit(run)
    flag = _flag(run)
    is_new_flag = flag is not None and rollout.flags.get(at) != flag
    _keep(rollout.flags, at, flag)
    _keep(rollout.slots, at, _slot(member, run))
    _keep_baking(transaction, member, run)
    for step, progress in run.steps_with_progress() if run.is_final and member.state != state else []:
        if step.kind == FINALLY_HOOK and progress.leftover:
            transaction.alert(
                "FinallyFailed", f"Run {run.id} on {short_name(run.cluster)}: {progress.leftover}.", member
            )
    transaction.move(member, state, "" if state in {"queued", "running"} else run.reason)
    if flag and is_new_flag:
        transaction.alert("RunWaitsForAPerson", f"Run {run.id} on {last_segment(run.cluster)}: {flag.reason}", member)
    if at in rollout.halts and run.state == "succeeded":
        rollout.halts[at] = f"{short_name(run.cluster)} had failed, and has recovered."
    if newly_failed or newly_parked:
        _weigh_failure(transaction, member, run, counts=newly_failed)


def _state(member: Member, run: Run) -> MemberState:
    if run.state == "succeeded" or run.state == "paused":
        return run.state
    if run.is_final:
        return member.setback or ("skipped" if run.aborted else _ENDED[run.state])
    if run.queued or member.resuming:
        return "queued"
    return (_unfit(run) or "needs_attention") if run.state == "needs_attention" else "running"


def _unfit(run: Run) -> RetriedState | None:
    at_recheck = [step.kind for step in run.remaining()[:1]] == [Recheck.kind]
    return _UNFIT.get(run.attention.code) if run.attention and at_recheck and not run.permanent_changes() else None


def _has_failed(run: Run, state: MemberState) -> bool:
    """A run that turns back by itself has failed from that moment, however long its undoing takes."""
    return state in {"needs_attention", "failed"} or (run.ending == "rolled_back" and not run.aborted)


def _flag(run: Run) -> Flag | None:
    waits = run.state in AT_REST or run.gate is not None
    return Flag(cluster=run.cluster, run=run.id, state=run.state, reason=run.reason[:400]) if waits else None


def _slot(member: Member, run: Run) -> Slot | None:
    """A parked run makes room for another, unless its cluster is still owed something, or a hook has taken it out."""
    is_harmless = run.state == "needs_attention" and run.debt() is None and not run.called_hooks(BEFORE_HOOK)
    if run.is_final or run.queued or is_harmless:
        return None
    return Slot(run=run.id, region=member.region, subscription=member.subscription, trouble=_trouble(run))


def _trouble(run: Run) -> str | None:
    """Past its point of no return and struggling, as with a start that finds no capacity, but not yet parked."""
    if run.state in AT_REST or not run.permanent_changes():
        return None
    for step in run.next_steps()[:1]:
        alerts = [alert.message for alert in run.alerts if alert.step == step.id]
        if alerts or run.progress(step.id).resumed_from:
            cause = alerts[-1][:300] if alerts else "It has been resumed after a failure."
            return f"Nothing starts until run {run.id} on {last_segment(run.cluster)} has ended. {cause}"
    return None


def _weigh_failure(transaction: RolloutTransaction, member: Member, run: Run, *, counts: bool) -> None:
    rollout, wave = transaction.rollout, transaction.rollout.waves[member.wave]
    wave.failures += counts
    if run.permanent_changes():
        key, why = member.seat, f"{short_name(run.cluster)} failed past its point of no return."
    elif run.is_at_its_proof:
        key, why = member.seat, f"{short_name(run.cluster)} has failed a gate or a hook after its change."
    elif wave.failures > wave.failures_allowed:
        failures = counted(wave.failures, "failure")
        key, why = (
            f"wave {wave.name}",
            f"Wave {wave.name} has had {failures}, and its budget is {wave.failures_allowed}.",
        )
    else:
        return
    if key not in rollout.halts:
        transaction.alert("Halted", f"{why} New starts are halted.", member)
    rollout.halts[key] = why


def _keep_baking(transaction: RolloutTransaction, member: Member, run: Run) -> None:
    """A bake follows the wave's last change, even one that a person has resumed after the wave had ended."""
    rollout, wave = transaction.rollout, transaction.rollout.waves[member.wave]
    if run.is_final and member.state in {"running", "paused", "needs_attention"} and run.has_begun_disrupting():
        wave.bake_until = run.updated_at + timedelta(minutes=wave.bake_minutes)
    goes_on = member.seat in rollout.slots or (wave.bake_until is not None and wave.bake_until > transaction.now)
    overtaken = any(later.has_started_any for later in rollout.waves[member.wave + 1 :])
    if wave.state == "done" and goes_on and not overtaken:
        rollout.gate, wave.state = None, "baking"
    if wave.state == "baking" and member.seat in rollout.slots and not overtaken:
        wave.state = "open"


def _keep[V](known: dict[str, V], at: str, value: V | None) -> None:
    if value is None:
        known.pop(at, None)
    else:
        known[at] = value
