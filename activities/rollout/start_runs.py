"""Starts an approved wave's runs, as far as its limits and its window allow."""

from datetime import UTC, datetime, timedelta

from activities.engine import commands
from activities.engine.pending_steps import try_to_plan
from activities.kit.replanning import drift
from activities.kit.steps.approval import APPROVAL
from activities.kit.steps.freezes import FREEZE_POLL
from activities.rollout.context import Move, RolloutContext
from activities.rollout.plan_wave import NO_WINDOW_LEFT, is_busy
from shared.arm.cache import ArmCache
from shared.models.freeze import frozen
from shared.models.plan import Plan
from shared.models.record import Decision
from shared.models.requests import ResumeRequest
from shared.models.rollout import Member, Wave
from shared.store.run_transaction import RunTransaction

BUSY_POLL = timedelta(minutes=2)
# Any change to a member has the queue read again at once.
_NEVER = datetime.max.replace(tzinfo=UTC)


def start_next(context: RolloutContext, wave: Wave, approval: Decision) -> Move | datetime:
    rollout, now = context.rollout, context.now
    if wave.look_at and now < wave.look_at:
        return Move.NO_ROOM if wave.look_at == _NEVER else wave.look_at
    later, wave.frozen = [_NEVER], None
    # A parked run may have kept its place, and is retried in it.
    placed = rollout.slots.keys() & {seat for seat, flag in rollout.flags.items() if flag.state == "needs_attention"}
    if placed or any(rollout.has_room(wave, region) for region in wave.queued_by_region):
        freezes = context.services.run_store.freezes()
        for member in context.transaction.waiting(wave, "queued"):
            if not rollout.has_room(wave, member.region, member.subscription, placed if member.seat in placed else ()):
                continue
            due = earliest_start(wave, member, now)
            if due is None:
                context.set_aside(member, "postponed", NO_WINDOW_LEFT, "expired")
                return Move.MADE
            lead = timedelta(seconds=member.preparation_seconds)
            needed = timedelta(seconds=member.window_seconds)
            if held := frozen(freezes.covering(member.tags, now), wave.window, due + lead, needed):
                # It takes no place from a cluster that the freeze does not cover.
                due = min(held.opens - lead if held.opens else _NEVER, now + FREEZE_POLL)
                wave.frozen = wave.frozen or str(held)
            if due <= now:
                _start(context, wave, member, approval)
                return Move.MADE
            later.append(due)
    wave.look_at = min(later)
    return Move.NO_ROOM if wave.look_at == _NEVER else wave.look_at


def earliest_start(wave: Wave, member: Member, now: datetime) -> datetime | None:
    """So that its preparation ends as the window opens, or early enough in the window for all the rest."""
    now = max(now, member.look_at or now)
    if wave.window is None:
        return now
    lead = timedelta(seconds=member.preparation_seconds)
    span = wave.window.next_span(now + lead, timedelta(seconds=member.window_seconds))
    return max(now, span.opens - lead) if span else None


def _start(context: RolloutContext, wave: Wave, member: Member, approval: Decision) -> None:
    transaction = context.run_of(member)
    run = transaction.run
    if member.resuming and run.state == "needs_attention":
        commands.resume(transaction, approval.by, ResumeRequest(comment=f"retried in {context.rollout.id}"))
        wave.has_started_any = True
        context.commit(member, transaction)
    elif run.queued and run.state == "awaiting_approval" and run.plan:
        _start_if_unchanged(context, wave, member, transaction, run.plan, approval)
    else:
        # A person has got there first.
        context.commit(member, transaction)


def _start_if_unchanged(
    context: RolloutContext, wave: Wave, member: Member, transaction: RunTransaction, plan: Plan, approval: Decision
) -> None:
    arm_cache = ArmCache(context.services.arm)
    if is_busy(arm_cache, member.cluster):
        _wait_out(context, wave, member, "The cluster is busy with another operation.")
        return
    fresh = try_to_plan(context.services, transaction.run, arm_cache)
    if isinstance(fresh, str):
        context.set_aside(member, "blocked", fresh)
    elif fresh.verdict == "unknown":
        _wait_out(context, wave, member, fresh.obstacles()[0].message if fresh.obstacles() else "It has no plan.")
    elif fresh.verdict == "blocked":
        causes = " ".join(f"[{item.check}] {item.object}: {item.message}" for item in fresh.obstacles()[:3])
        context.set_aside(member, "blocked", f"Since the approval: {causes}")
    elif drift(plan, fresh, set()) or not fresh.hash == plan.digest() == member.plan_hash:
        difference = drift(plan, fresh, set()) or "the stored plan is not the approved one"
        context.set_aside(member, "held", f"Its plan has changed since the approval: {difference}.")
    else:
        run = transaction.run
        # The recheck holds a waiver to what the approver was shown, and not to what happens to be there now.
        findings = [item for item in fresh.findings if not item.waived] + [
            item for item in plan.findings if item.waived
        ]
        run.plan = fresh.model_copy(update={"findings": findings})
        comment = f"With wave {wave.name} of {context.rollout.id}. {approval.comment}".strip()
        run.decisions.append(
            approval.model_copy(update={"gate": APPROVAL, "plan_hash": fresh.hash, "comment": comment})
        )
        transaction.note("decision", f"Approved plan {fresh.hash}: {comment}", by=approval.by)
        transaction.dequeue(context.services.heartbeats.announce())
        transaction.enter("running", f"Started by {context.rollout.id}.")
        wave.has_started_any = True
        context.commit(member, transaction)
        context.launch(run)


def _wait_out(context: RolloutContext, wave: Wave, member: Member, why: str) -> None:
    member.waiting_since = member.waiting_since or context.now
    if context.now - member.waiting_since >= timedelta(minutes=wave.busy_minutes):
        context.set_aside(member, "postponed", f"{why} It was waited for {wave.busy_minutes} minutes.")
    else:
        member.look_at = context.now + BUSY_POLL
        context.transaction.move(member, "queued", f"{why} The others go first.")
        context.transaction.commit()
