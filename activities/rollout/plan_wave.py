"""Opens and plans the runs of a wave, one after another, so that each sees what the others have claimed."""

from datetime import datetime, timedelta

from activities.engine.pending_steps import adopt_plan, try_to_plan
from activities.kit.planning import WINDOW_TOO_SHORT
from activities.kit.steps.grants import preparation
from activities.rollout.context import Move, RolloutContext
from shared.arm.cache import ArmCache
from shared.models.failure import BadInput, CutoverError
from shared.models.plan import Plan
from shared.models.record import new_id
from shared.models.rollout import Member, Wave
from shared.models.run import Run
from shared.settings import Settings
from shared.store import records
from shared.store.records import RunReference

NO_WINDOW_LEFT = "No window is left that its run would fit in."
# What an operation that is under way trips, and clears again by itself.
_WHILE_BUSY = {"cluster-not-ready", "nodes-not-ready", "pdb-blocks-drain"}
_READ_AGAIN_AFTER = timedelta(seconds=30)
_FINDINGS_KEPT = 25


def plan_next(context: RolloutContext, wave: Wave, arm_cache: ArmCache) -> Move | datetime:
    later = []
    for member in context.transaction.waiting(wave, "pending"):
        if member.look_at is None or member.look_at <= context.now:
            _enrol(context, wave, member, arm_cache if member.look_at is None else ArmCache(context.services.arm))
            return Move.MADE
        later.append(member.look_at)
    return min(later)


def is_busy(arm_cache: ArmCache, cluster_id: str) -> bool:
    """In the middle of an operation, which ends by itself."""
    try:
        cluster = arm_cache.cluster(cluster_id)
    except (BadInput, CutoverError):
        return False
    return cluster.busy or any(pool.busy for pool in cluster.agent_pool_profiles)


def _enrol(context: RolloutContext, wave: Wave, member: Member, arm_cache: ArmCache) -> None:
    services, rollout, now = context.services, context.rollout, context.now
    if other := services.run_store.read(RunReference, records.open_key(member.cluster, rollout.runbook)):
        context.transaction.move(member, "postponed", f"The cluster has {rollout.runbook} open as run {other.run}.")
        context.transaction.commit()
        return
    run = Run(
        id=new_id(now),
        runbook=rollout.runbook,
        cluster=member.cluster,
        parameters=member.parameters,
        waivers=member.waivers,
        deferrals=member.deferrals,
        window=wave.window,
        requested_by=rollout.requested_by,
        ticket=rollout.ticket,
        created_at=now,
        updated_at=now,
        rollout=rollout.id,
        seat=member.seat,
        queued=True,
    )
    plan = try_to_plan(services, run, arm_cache)
    if isinstance(plan, Plan) and plan.verdict == "unknown" and member.look_at is None:
        member.look_at = now + _READ_AGAIN_AFTER
        context.transaction.move(member, "pending", "Something could not be read, and is tried once more.")
        context.transaction.commit()
        return
    transaction = services.run_store.begin(run)
    transaction.note("state", f"Asked for {run.runbook} on {run.cluster}, in {rollout.id}", by=run.requested_by)
    member.run, member.look_at = run.id, None
    if isinstance(plan, str):
        transaction.enter("blocked", plan)
    else:
        waits = bool(plan.steps) and {item.check for item in plan.obstacles()} <= _WHILE_BUSY
        # A busy cluster's plan can be approved now. It starts only once every check passes.
        adopt_plan(transaction, plan, services.site, despite_obstacles=waits and is_busy(arm_cache, member.cluster))
        _describe(member, plan, services.settings)
        wave.has_gates |= bool(plan.parameters.get("gates"))
        if run.state == "blocked" and (why := _why_postponed(wave, plan)):
            member.setback, run.reason = "postponed", why
    if not run.is_final:
        transaction.enter(
            "awaiting_approval", f"Queued in wave {wave.name} of {rollout.id}, which approves and starts it."
        )
        wave.approval = None
    context.commit(member, transaction)


def _why_postponed(wave: Wave, plan: Plan) -> str | None:
    """Nothing is known to be wrong with the cluster itself."""
    obstacles = plan.obstacles()
    if plan.verdict == "unknown" and obstacles:
        return obstacles[0].message
    once = wave.window is not None and not wave.window.days
    return NO_WINDOW_LEFT if once and {item.check for item in obstacles} == {WINDOW_TOO_SHORT} else None


def _describe(member: Member, plan: Plan, settings: Settings) -> None:
    member.plan_hash, member.tags = plan.hash, plan.cluster_tags or {}
    member.warnings = sorted({finding.check for finding in plan.findings})
    # An approver has to weigh what is waived or deferred before any plain warning.
    findings = sorted(plan.findings, key=lambda found: (found.gravity()[0], not (found.waived or found.deferred)))
    member.findings = [found.model_copy(update={"objects": []}) for found in findings[:_FINDINGS_KEPT]]
    member.more_findings = len(findings[_FINDINGS_KEPT:])
    member.waived_objects = plan.waived_objects()
    member.preparation_seconds = int(preparation(plan.steps, settings).total_seconds())
    member.window_seconds = plan.expected_window_seconds
    member.downtime_seconds = plan.expected_downtime_seconds
