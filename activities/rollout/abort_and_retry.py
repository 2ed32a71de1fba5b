"""The two commands that touch every member: ending a rollout early, and taking clusters again."""

from itertools import islice

from activities.engine import commands
from activities.rollout.context import RolloutContext
from activities.rollout.parked import is_half_way, why_not_mend
from shared.models.requests import Command, ResumeRequest
from shared.models.rollout import BulkCommand, Member, RetriedState
from shared.models.run import CHECK_STAGE, SAFE_POINT, FinalState, Run
from shared.store.run_transaction import RunTransaction

# Each costs up to two writes, of the hundred that a commit holds.
_PER_COMMIT = 40
_RUN_ENDINGS: dict[str | None, FinalState] = {"aborted": "rolled_back", "rejected": "rejected", "expired": "expired"}


def apply_to_next(context: RolloutContext, walk: BulkCommand) -> None:
    """Goes as far as one commit allows."""
    members = list(islice(context.transaction.members(walk.after), _PER_COMMIT))
    for member in members:
        walk.after = member.seat
        has_open_run = member.state in {"queued", "running"} or member.seat in context.rollout.flags
        if context.rollout.ending:
            _withdraw(context, member, has_open_run=has_open_run)
        elif member.state in walk.states:
            _take_again(context, member, has_open_run=has_open_run)
    if len(members) < _PER_COMMIT:
        context.rollout.walk = None
    context.transaction.commit()


def withdraw_stragglers(context: RolloutContext) -> None:
    """A run may refuse an abort for a while, because its cluster is owed a step."""
    for at, slot in list(context.rollout.slots.items()):
        if _can_be_aborted(context.services.run_store.run(slot.run)):
            _withdraw(context, context.transaction.member(at), has_open_run=True)


def _can_be_aborted(run: Run) -> bool:
    """What is past its point of no return is finished, by itself or by a person, as far as its next safe point."""
    is_between_stages = any(step.kind in {SAFE_POINT, CHECK_STAGE} for step in run.remaining()[:1])
    is_past_it = run.permanent_changes() and not is_between_stages
    return not (run.is_final or run.ending or is_past_it or run.debt())


def _withdraw(context: RolloutContext, member: Member, *, has_open_run: bool) -> None:
    rollout = context.rollout
    # Nobody chose to leave out the clusters of a rollout that expired.
    left_as: RetriedState = "postponed" if rollout.ending == "expired" else "skipped"
    if member.state == "pending":
        context.transaction.move(member, left_as, rollout.ending_reason)
    if not has_open_run:
        return
    transaction = context.run_of(member)
    run = transaction.run
    if run.queued:
        context.set_aside(member, left_as, rollout.ending_reason, _RUN_ENDINGS[rollout.ending])
        return
    member.resuming = False
    if _can_be_aborted(run) and rollout.ended_by:
        comment = f"With its rollout. {rollout.ending_reason}"
        commands.abort(transaction, rollout.ended_by, Command(comment=comment))
        member.setback = member.setback or left_as
    context.commit(member, transaction)


def _take_again(context: RolloutContext, member: Member, *, has_open_run: bool) -> None:
    wave = context.rollout.waves[member.wave]
    if has_open_run:
        transaction = context.run_of(member)
        run = transaction.run
        if run.state != "needs_attention":
            return
        if is_half_way(run):
            _mend(context, member, transaction)
            return
        member.resuming = True
        member.preparation_seconds, member.window_seconds = 0, int(run.window_needed().total_seconds())
    else:
        member.earlier_runs += [member.run] if member.run else []
        member.run = member.plan_hash = None
    member.setback = member.waiting_since = member.look_at = None
    wave.state, wave.approval, wave.ended_at = "pending", None, None
    context.transaction.move(member, "queued" if has_open_run else "pending")


def _mend(context: RolloutContext, member: Member, transaction: RunTransaction) -> None:
    """A cluster that is left half-way goes first, under the approval that it has. The rest wait for its end."""
    rollout, run = context.rollout, transaction.run
    announced = rollout.walk.resumes if rollout.walk else None
    is_unannounced = announced is not None and run.id not in announced
    why = why_not_mend(run, context.now) or ("it could not be when the retry was asked for" if is_unannounced else None)
    if why or rollout.retried_by is None:
        context.transaction.alert(
            "NotRetried", f"Run {run.id} is not retried, since {why}. Resume that run itself.", member
        )
        context.transaction.commit()
        return
    commands.resume(transaction, rollout.retried_by, ResumeRequest(comment=f"retried in {rollout.id}"))
    rollout.halts.pop(member.seat, None)
    member.setback = None
    context.commit(member, transaction)
