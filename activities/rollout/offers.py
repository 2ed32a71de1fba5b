"""What each command would do to a rollout now. It is given to a copy of the record, and what comes of that is told."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from activities.engine import commands as on_a_run
from activities.engine.commands import Forbidden, Refused
from activities.engine.offers import lapses_first, way_forward
from activities.rollout import commands
from activities.rollout.parked import left_half_way, why_not_mend
from shared.models.offer import Offer
from shared.models.record import Caller
from shared.models.requests import Command, DecisionRequest, ResumeRequest
from shared.models.rollout import COVERED, Rollout
from shared.models.rollout_request import RetryRequest
from shared.outage import what_goes_down
from shared.services import Services
from shared.store.rollout_transaction import RolloutTransaction
from shared.text import counted, roughly, short_name, some_of, wave_rules

Telling = Callable[[Services, RolloutTransaction], Iterator[str]]


def offers_on_rollout(services: Services, rollout: Rollout, caller: Caller) -> Iterator[Offer]:
    def offer(label: str, command: str, question: str, give: Callable[..., None], tell: Telling, **body: Any) -> Offer:
        draft = services.rollouts.draft(rollout)
        try:
            give(draft, caller)
        except (Forbidden, Refused) as refusal:
            return Offer(label=label, command=command, body=body, why_not=str(refusal))
        return Offer(label=label, command=command, body=body, question=question, consequences=[*tell(services, draft)])

    if gate := rollout.gate:
        wave = f"wave {gate.wave}"
        for label, decision, question, tell in (
            ("Approve wave", "approve", f"Approve the {counted(gate.clusters, 'cluster')} of {wave}?", _approved),
            ("Reject", "reject", f"Reject {wave}, and so end the rollout?", _winding_up),
        ):
            body = {"plan_hash": gate.hash, "gate": gate.wave, "decision": decision}
            decide = partial(commands.decide, request=DecisionRequest.model_validate(body), settings=services.settings)
            yield offer(label, "approval", question, decide, tell, **body)
    if not (rollout.is_final or rollout.ending):
        if rollout.halted or rollout.paused:
            resume, resumed = partial(commands.resume, request=Command()), partial(_resumed, rollout)
            yield offer("Resume", "resume", "Resume this rollout?", resume, resumed)
        else:
            yield offer("Pause", "pause", "Pause this rollout?", partial(commands.pause, request=Command()), _paused)
    for label, question, request in (
        ("Retry", "Retry the clusters that did not succeed?", RetryRequest()),
        ("Retry skipped", "Take the skipped clusters after all?", RetryRequest(states=["skipped"])),
    ):
        if (rollout.is_final or rollout.state == "needs_attention") and rollout.count(*request.states):
            retry = partial(commands.retry, request=request)
            yield offer(label, "retry", question, retry, partial(_retried, rollout), states=list(request.states))
    if not (rollout.is_final or rollout.ending):
        yield offer("Abort", "abort", "Abort this rollout?", partial(commands.abort, request=Command()), _winding_up)


def _approved(services: Services, draft: RolloutTransaction) -> Iterator[str]:
    rollout, wave = draft.rollout, draft.rollout.wave
    assert wave and wave.approval, "It has just been approved"
    members = list(draft.members(wave=rollout.waves.index(wave)))
    covered = [member for member in members if member.state in COVERED]
    yield f"{rollout.runbook} goes {wave_rules(wave.public())}."
    longest = max((member.window_seconds for member in covered), default=0)
    if span := wave.window and wave.window.next_span(draft.now, timedelta(seconds=longest)):
        if span.opens > draft.now:
            yield f"Nothing is disturbed before the window opens at {span.opens:%Y-%m-%d %H:%M} UTC."
        yield from lapses_first(services, wave.approval, span.opens)
    freezes = services.run_store.freezes()
    covering = [(member, freezes.covering(member.tags, draft.now)) for member in covered]
    for freeze in freezes.current:
        if names := [short_name(member.cluster) for member, found in covering if freeze in found]:
            yield f"{freeze} No disruption begins that would run into it, on {some_of(names)}."
    steps = draft.run(covered[0].run).remaining() if covered and covered[0].run else []
    for step in [step for step in steps if step.downtime][:1]:
        seconds = max(member.downtime_seconds for member in covered)
        yield f"{what_goes_down(step.model_dump())} is down for up to about {roughly(seconds)} in each run."
    for step in [step for step in steps if step.effect == "permanent"][:1]:
        yield f"Some steps cannot be undone. In the first cluster's plan: {step.summary}."
    for check in dict.fromkeys(check for member in covered for check in member.waived_objects):
        names = [short_name(member.cluster) for member in covered if check in member.waived_objects]
        yield f"Waived by {rollout.requested_by.name}: {check}, on {some_of(names)}."
    if deferred := dict.fromkeys(key for member in covered for key in member.deferrals):
        yield f"Deferred, and to pass in the window before anything is disturbed: {', '.join(deferred)}."
    if left_out := [f"{short_name(it.cluster)} ({it.state})" for it in members if it.is_left_out]:
        yield f"Left out: {some_of(left_out, 5)}."
    yield f"You approve the list of plans {wave.approval.plan_hash[:12]}. A cluster whose plan changes is held."


def _paused(services: Services, draft: RolloutTransaction) -> Iterator[str]:
    yield "Nothing new starts, and runs that have only prepared are kept back. The others go on to their end."
    yield "A run in stages stops at its next safe point."


def _resumed(before: Rollout, services: Services, draft: RolloutTransaction) -> Iterator[str]:
    yield from filter(None, [before.paused, before.halted])
    if before.halted and not draft.rollout.halted:
        yield "The failure budget starts afresh. Runs that are parked stay parked."
    rollout = draft.rollout
    if rollout.wave and not (rollout.is_moving or rollout.halted) and len(rollout.slots) >= rollout.wave.concurrency:
        yield "No other cluster can start until a person has dealt with the runs that wait: they hold every place."
    else:
        yield _going_on(rollout, is_halted=bool(rollout.halted))


def _going_on(rollout: Rollout, *, is_halted: bool) -> str:
    if is_halted or rollout.paused:
        return f"The rollout stays {'halted' if is_halted else 'paused'}, and no other cluster starts."
    return "Clusters that have been approved go on with no new approval, each in its turn and its window."


def _retried(before: Rollout, services: Services, draft: RolloutTransaction) -> Iterator[str]:
    rollout, walk = draft.rollout, draft.rollout.walk
    assert walk and walk.resumes is not None and rollout.retried_by, "It has just been retried"
    counts, halts = {state: rollout.count(state) for state in walk.states}, set(rollout.halts)
    for run in left_half_way(draft) if "needs_attention" in counts else []:
        counts["needs_attention"] -= 1
        name = short_name(run.cluster)
        if run.id in walk.resumes:
            resumed = services.run_store.draft(run)
            on_a_run.resume(resumed, rollout.retried_by, ResumeRequest())
            halts.discard(run.seat)
            yield f"{name} is resumed with no new approval. {' '.join(way_forward(services, resumed))}"
        else:
            yield f"{name} stays parked, since {why_not_mend(run, draft.now)}. Resume that run itself."
    if taken := ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in counts.items() if count):
        yield f"Taken again, with the same settings and only after a new approval: {taken}."
    if not before.is_final:
        yield _going_on(rollout, is_halted=bool(halts))
    if rollout.revived_by not in {None, before.revived_by}:
        requester = rollout.requested_by.name
        yield (
            f"It had been aborted, so you ask for it as well as {requester}, and a third person has to approve its "
            f"waves. In a team of two, have {requester} retry it instead."
        )


def _winding_up(services: Services, draft: RolloutTransaction) -> Iterator[str]:
    yield "Nothing more starts. Each run that has not passed its point of no return is undone."
    yield "A run that has passed it goes on to its end, with any downtime that is still to come."
    yield "A run in stages goes on to its next safe point, and is aborted there."
    if parked := [short_name(run.cluster) for run in left_half_way(draft)]:
        yield f"These stay parked, and the rollout ends when a person has dealt with them: {some_of(parked, 5)}."
    yield "Clusters that have succeeded stay as they are."
