"""Reads the gates of a wave's finished clusters while it bakes, so that a broken canary halts the next wave."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from pydantic import TypeAdapter

from activities.kit.gate_definitions import Gate, Gates
from activities.kit.steps.health_gates import GATE_CONFIRM_AFTER, GATE_INTERVAL, GATE_STRIKES, read_gate
from activities.rollout.context import RolloutContext
from shared.models.rollout import Wave
from shared.text import short_name, some_of

GATES_HALT = "gates "
# Even if none of them answers, this many fit in a turn.
_READ_A_TURN, _SIDE_BY_SIDE = 64, 16
_GATES: TypeAdapter[tuple[Gate, ...]] = TypeAdapter(Gates)


def awaits_gates(wave: Wave) -> bool:
    """A bake ends on gates that pass, or on the word of whoever has resumed the rollout after they failed."""
    if not (wave.has_gates and wave.bake_minutes and wave.bake_until) or wave.gates.have_halted:
        return False
    return wave.gates.passed_at is None or wave.gates.passed_at < wave.bake_until


def watch_gates(context: RolloutContext, wave: Wave) -> datetime:
    """Returns when to read them next."""
    watch = wave.gates
    if watch.due_at and context.now < watch.due_at:
        return watch.due_at
    clusters = _clusters_by_gate(context, wave)
    gates = list(clusters)[watch.cursor :][:_READ_A_TURN]
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as threads:
        readings = zip(gates, threads.map(lambda gate: read_gate(context.services, gate), gates), strict=True)
        trouble = [
            f"{gate.name} of {some_of(clusters[gate])} reads {reading.value}"
            for gate, reading in readings
            if reading.result != "pass"
        ]
    watch.have_halted, watch.strikes = False, watch.strikes + 1 if trouble else 0
    watch.cursor += 0 if trouble else len(gates)
    watch.due_at = context.now + (GATE_CONFIRM_AFTER if trouble else timedelta(0))
    if watch.strikes >= GATE_STRIKES:
        _halt(context, wave, some_of(trouble, between="; "))
    elif not trouble and watch.cursor >= len(clusters):
        watch.cursor, watch.passed_at = 0, context.now
        watch.due_at = min(context.now + GATE_INTERVAL, max(wave.bake_until or context.now, context.now))
    return watch.due_at


def _clusters_by_gate(context: RolloutContext, wave: Wave) -> dict[Gate, list[str]]:
    found: dict[Gate, list[str]] = {}
    for member in context.transaction.members(wave=context.rollout.waves.index(wave)):
        for gate in _GATES.validate_python(member.parameters.get("gates") or ()) if member.state == "succeeded" else ():
            found.setdefault(gate, []).append(short_name(member.cluster))
    return found


def _halt(context: RolloutContext, wave: Wave, trouble: str) -> None:
    why = f"A gate does not pass in the bake of wave {wave.name}: {trouble}."
    wave.gates.have_halted, wave.gates.strikes, wave.gates.due_at = True, 0, context.now
    context.rollout.halts[GATES_HALT + wave.name] = f"{why} A resume reads the gates only for what is left of the bake."
    context.transaction.alert("Halted", f"{why} New starts are halted.")
