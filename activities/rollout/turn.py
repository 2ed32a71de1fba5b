"""One turn of a rollout: hear from its runs, then do what can be done now."""

from collections.abc import Callable
from datetime import datetime, timedelta

from activities.engine.sleeping import is_stale, record_sleep
from activities.rollout.abort_and_retry import apply_to_next, withdraw_stragglers
from activities.rollout.bake import awaits_gates, watch_gates
from activities.rollout.context import Move, RolloutContext
from activities.rollout.member_state import follow
from activities.rollout.plan_wave import plan_next
from activities.rollout.start_runs import BUSY_POLL, start_next
from shared.arm.cache import ArmCache
from shared.models.record import Caller
from shared.models.rollout import COVERED, MEMBER_STATES, RolloutState, Wave, WaveGate, wave_hash, wave_of
from shared.models.run import Run
from shared.models.site import WrongSite
from shared.models.turns import Outcome, Turn
from shared.services import Services
from shared.text import counted

# Well inside the ten minutes that an activity may take, since the last plan of a turn may be slow.
_LONGEST_TURN = timedelta(minutes=2)
_MOVES_PER_TURN = 100
_NEWS_PER_COMMIT = 10
_WHILE_RUNS_GO = timedelta(seconds=30)
_WHILE_PARKED = timedelta(minutes=5)
# A command on the rollout, or on one of its runs, wakes it sooner.
_WHILE_IDLE = timedelta(hours=1)
_ITSELF = Caller(id="aks-cutover", name="aks-cutover")


def take_rollout_turn(
    services: Services, turn: Turn, launch: Callable[[Run], None], wake: Callable[[Run], None]
) -> Outcome:
    context = RolloutContext(services, services.rollouts.transaction(turn["run"]), launch, wake)
    rollout = context.rollout
    if is_stale(rollout, turn):
        return {"next": "stop"}
    rollout.turn = turn["turn"]
    arm_cache, began, next_look = ArmCache(services.arm), context.now, None
    for _ in range(_MOVES_PER_TURN):
        # News comes before every move, so that nothing starts after a failure that is already on record.
        move = Move.MADE if _hear_news(context) else _move(context, arm_cache)
        next_look = move if isinstance(move, datetime) else None
        if next_look or context.now - began > _LONGEST_TURN:
            break
    now = context.now
    at_rest = _WHILE_PARKED if rollout.flags else _WHILE_IDLE
    until = min(next_look or now, now + (_WHILE_RUNS_GO if rollout.is_moving else at_rest))
    if not rollout.is_final:
        record_sleep(rollout, turn, until)
    context.transaction.commit()
    return {"next": "done"} if rollout.is_final else {"next": "wait", "seconds": max(0, (until - now).total_seconds())}


def _hear_news(context: RolloutContext) -> bool:
    news = context.services.rollouts.news(context.rollout.id, _NEWS_PER_COMMIT)
    for run_id, at in {told.run: told.seat for _, told in news}.items():
        member = context.transaction.member(at)
        if member.run == run_id:
            follow(context.transaction, member, context.services.run_store.run(run_id))
    for item, _ in news:
        context.transaction.delete(item)
    if news:
        context.transaction.commit()
    return bool(news)


def _move(context: RolloutContext, arm_cache: ArmCache) -> Move | datetime:
    rollout, wave = context.rollout, context.rollout.wave
    if rollout.walk:
        apply_to_next(context, rollout.walk)
        return Move.MADE
    if rollout.ending or wave is None:
        return _conclude(context)
    if wave.state == "planning" and not wave.count("pending"):
        wave.state, wave.cursor = "open", 0
    number = rollout.waves.index(wave)
    has_slot = any(wave_of(at) == number for at in rollout.slots)
    if wave.state == "open" and not (wave.count("queued", "running") or has_slot):
        _close_wave(context, wave)
        return Move.MADE
    guards_another = any(later.count("pending", "queued") for later in rollout.waves[number + 1 :])
    baking_until = wave.bake_until if guards_another and wave.bake_until and wave.bake_until > context.now else None
    if wave.state == "baking" and baking_until is None and not (guards_another and awaits_gates(wave)):
        wave.state = "done"
        return Move.MADE
    if isinstance(site := context.services.site, WrongSite) and wave.count("pending") and not rollout.halted:
        rollout.halts["site file"] = why = f"No plan can be made, since the site file is wrong. {site.mistake}"
        context.transaction.alert("Halted", why)
    if rollout.halted or rollout.paused:
        return _stand_still(context)
    if wave.state == "baking":
        return _bake(context, wave, baking_until)
    if wave.state == "pending":
        _begin_wave(context, wave)
        return Move.MADE
    if wave.state == "planning":
        return plan_next(context, wave, arm_cache)
    return _carry_out(context, wave)


def _bake(context: RolloutContext, wave: Wave, until: datetime | None) -> Move | datetime:
    next_look = watch_gates(context, wave) if wave.has_gates else until
    if context.rollout.halted:
        return _stand_still(context)
    if until is None:
        return _rest(context, "baking", f"Wave {wave.name} bakes until its gates pass.", next_look)
    reason = f"Wave {wave.name} bakes until {until:%Y-%m-%d %H:%M} UTC."
    return _rest(context, "baking", reason, min(until, next_look or until))


def _begin_wave(context: RolloutContext, wave: Wave) -> None:
    wave.state, wave.cursor = "planning", 0
    wave.started_at = wave.started_at or context.now
    context.transaction.enter("planning", f"Planning wave {wave.name}.")
    context.transaction.commit()


def _carry_out(context: RolloutContext, wave: Wave) -> Move | datetime:
    rollout, running = context.rollout, f"Wave {wave.name} is under way."
    if not wave.count("queued"):
        rollout.gate = None
        return _rest(context, "running", running) if rollout.is_moving else _wait_for_people(context)
    if wave.approval is None or wave.approval.valid_until <= context.now:
        return _ask(context, wave)
    if trouble := rollout.hold():
        return _rest(context, "running", trouble)
    until = start_next(context, wave, wave.approval)
    if until is Move.NO_ROOM:
        return _rest(context, "running", running) if rollout.is_moving else _wait_for_people(context)
    waits = f"waits. {wave.frozen}" if wave.frozen else wave.window and f"waits for its window, {wave.window}."
    if until is Move.MADE or rollout.is_moving or not waits or until <= context.now + BUSY_POLL:
        context.transaction.enter("running", running)
        return until
    return _rest(context, "awaiting_window", f"Wave {wave.name} {waits}", min(until, wave.approval.valid_until))


def _ask(context: RolloutContext, wave: Wave) -> Move | datetime:
    rollout, hours = context.rollout, context.services.settings.approval_wait_hours
    if rollout.gate is None:
        members = context.transaction.members(wave=rollout.waves.index(wave))
        plans = {member.cluster: member.plan_hash or "" for member in members if member.state in COVERED}
        digest, expires_at = wave_hash(rollout.id, wave.name, plans), context.now + timedelta(hours=hours)
        rollout.gate = WaveGate(wave=wave.name, hash=digest, clusters=len(plans), expires_at=expires_at)
    gate, rollout.unanswered = rollout.gate, rollout.gate.hash
    if gate.expires_at > context.now:
        plans_asked = counted(gate.clusters, "plan")
        reason = f"Wave {wave.name} ({plans_asked}) waits for approval until {gate.expires_at:%Y-%m-%d %H:%M} UTC."
        return _rest(context, "awaiting_approval", reason, gate.expires_at)
    context.transaction.wind_up("expired", f"Nobody decided on wave {wave.name} within {hours:g} hours.", _ITSELF)
    return Move.MADE


def _close_wave(context: RolloutContext, wave: Wave) -> None:
    rollout = context.rollout
    number = rollout.waves.index(wave)
    for at, flag in rollout.flags.items():
        member = context.transaction.member(at) if flag.state == "paused" and wave_of(at) == number else None
        if member and context.run_of(member).run.queued:
            context.set_aside(member, "postponed", f"It was still paused when its wave ended. {flag.reason}")
            return
    wave.state, wave.ended_at, rollout.gate = "baking", context.now, None
    context.transaction.note("wave", f"Wave {wave.name} has ended: {_tally(wave.count)}.")
    context.transaction.commit()


def _conclude(context: RolloutContext) -> datetime:
    rollout = context.rollout
    if rollout.ending:
        withdraw_stragglers(context)
    elif rollout.slots and (rollout.halted or rollout.paused):
        return _stand_still(context)
    if rollout.is_moving:
        waits = f"{rollout.ending_reason} Waiting for the last runs to end.".strip()
        return _rest(context, "rolling_back" if rollout.ending else "running", waits)
    if rollout.flags:
        return _wait_for_people(context)
    everyone = rollout.count("succeeded") == rollout.count(*MEMBER_STATES)
    ending = rollout.ending or ("succeeded" if everyone else "incomplete")
    return _rest(context, ending, f"{rollout.ending_reason} Clusters: {_tally(rollout.count)}.".strip())


def _stand_still(context: RolloutContext) -> datetime:
    rollout = context.rollout
    rollout.gate = None
    return _rest(context, "needs_attention" if rollout.halted else "paused", rollout.halted or rollout.paused or "")


def _wait_for_people(context: RolloutContext) -> datetime:
    rollout = context.rollout
    waits = f"{rollout.ending_reason} It ends when" if rollout.ending else "Nothing can go on until"
    return _rest(context, "needs_attention", f"{waits} a person has dealt with {counted(len(rollout.flags), 'run')}.")


def _rest(context: RolloutContext, state: RolloutState, reason: str, until: datetime | None = None) -> datetime:
    context.transaction.enter(state, reason)
    return until or context.now + _WHILE_IDLE


def _tally(count: Callable[..., int]) -> str:
    return ", ".join(f"{count(state)} {state}" for state in MEMBER_STATES if count(state)) or "no clusters"
