"""What the caller can do to a rollout now, and what each would come to."""

from collections.abc import Iterator
from functools import partial

from shared.models.rollout import RETRIED_BY_DEFAULT, Rollout, WaveGate
from shared.text import counted, roughly, wave_rules
from triggers.api.routing import Call
from triggers.console.actions import Action, fingerprint, why_not
from triggers.console.waves import Stakes

_WINDING_UP = [
    "Nothing more starts. Each run that has not passed its point of no return is undone, and the others are finished.",
    "Clusters that have succeeded stay as they are.",
]


def actions_for(call: Call, rollout: Rollout, stakes: Stakes | None) -> Iterator[Action]:
    refusal, seen = partial(why_not, call, rollout), {"seen": situation(rollout)}
    if rollout.gate and stakes:
        yield from _decisions(call, rollout, rollout.gate, stakes)
    if not (rollout.is_final or rollout.ending):
        if stopped := rollout.halted or rollout.paused:
            fresh = ", with a fresh failure budget" if rollout.state == "needs_attention" else ""
            going_on = [stopped, f"Clusters start again{fresh}. Runs that are parked stay parked."]
            yield Action("Resume", "resume", "Resume this rollout?", going_on, refusal("resume"), seen, "primary")
        else:
            holding = ["Nothing new starts, and runs that have only prepared are kept back. The others go on."]
            yield Action("Pause", "pause", "Pause this rollout?", holding, refusal("pause"))
    if (rollout.is_final or rollout.state == "needs_attention") and rollout.count(*RETRIED_BY_DEFAULT):
        taken = ", ".join(f"{rollout.count(state)} {state}" for state in RETRIED_BY_DEFAULT if rollout.count(state))
        again = [f"Taken again: {taken.replace('_', ' ')}.", "They keep their settings, and need a new approval."]
        yield Action("Retry", "retry", "Retry the clusters that did not succeed?", again, refusal("retry"), seen)
    if not rollout.is_final:
        yield Action("Abort", "abort", "Abort this rollout?", _WINDING_UP, refusal("abort"), tone="danger")


def situation(rollout: Rollout) -> str:
    """What a person saw. Resuming forgives failures, so it has to be those that they have seen."""
    failures = [wave.failures for wave in rollout.waves]
    return fingerprint(rollout.state, rollout.halted, rollout.paused, failures, len(rollout.decisions))


def why_not_decide(call: Call, rollout: Rollout) -> str | None:
    return why_not(call, rollout, "approval", decision="approve", plan_hash=rollout.gate.hash if rollout.gate else "")


def _decisions(call: Call, rollout: Rollout, gate: WaveGate, stakes: Stakes) -> Iterator[Action]:
    refusal, fields = why_not_decide(call, rollout), {"plan_hash": gate.hash}
    question = f"Approve {rollout.runbook} on the {counted(gate.clusters, 'cluster')} of wave {gate.wave}?"
    consequences = list(_consequences(rollout, gate, stakes))
    yield Action(
        "Approve wave", "approval", question, consequences, refusal, fields | {"decision": "approve"}, "primary"
    )
    question = f"Reject wave {gate.wave}, and so end the rollout?"
    yield Action("Reject", "approval", question, _WINDING_UP, refusal, fields | {"decision": "reject"})


def _consequences(rollout: Rollout, gate: WaveGate, stakes: Stakes) -> Iterator[str]:
    yield f"It goes {wave_rules(stakes.wave.public())}."
    if stakes.longest_downtime_seconds:
        yield f"Each cluster's workloads are down for up to about {roughly(stakes.longest_downtime_seconds)}."
    if stakes.permanent:
        yield f"Some steps cannot be undone. In the first cluster's plan: {stakes.permanent}."
    if waived := dict.fromkeys(check for check, _ in stakes.waivers):
        yield f"Waived by {rollout.requested_by.name}: {', '.join(waived)}."
    if deferred := dict.fromkeys(check for check, _ in stakes.deferrals):
        yield f"Deferred, and to pass in the window before anything is disturbed: {', '.join(deferred)}."
    yield f"You approve the list of plans {gate.hash[:12]}. A cluster whose plan changes is held."
