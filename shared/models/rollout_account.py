"""What pages, commands and reports say of a rollout and its waves. It follows from the record alone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from shared.models.account import Account, Actor
from shared.text import moment, short_name

if TYPE_CHECKING:
    from shared.models.rollout import Rollout, Wave

StandingLabel = Literal["down", "waiting", "kept back"]
WaveLabel = Literal["pending", "planning", "current", "baking", "ending", "ended", "not run"]


class RolloutAccount(BaseModel, frozen=True):
    actor: Actor | None = None
    advice: str | None = None


class Standing(BaseModel, frozen=True):
    """A cluster of which its state says too little."""

    cluster: str
    run: str
    wave: str
    # As the rollout counts it.
    state: str
    label: StandingLabel
    account: Account


def account_of(rollout: "Rollout", standings: Sequence[Standing] = ()) -> RolloutAccount:
    if rollout.is_final:
        return RolloutAccount()
    waiting = (standing for standing in standings if standing.account.actor == "Operator")
    for_a_run = next((f"For {short_name(standing.cluster)}: {standing.account.advice}" for standing in waiting), "")
    if gate := rollout.gate:
        askers, until = " and ".join(it.name for it in rollout.askers), moment(gate.expires_at, "%Y-%m-%d %H:%M UTC")
        advice = f"Somebody other than {askers} has to approve or reject wave {gate.wave} by {until}. {for_a_run}"
        return RolloutAccount(actor="Approver", advice=advice.strip())
    if for_a_run:
        return RolloutAccount(actor="Operator", advice=for_a_run)
    if rollout.state == "paused":
        return RolloutAccount(actor="Operator", advice="Resume it once the reason for the pause has passed, or abort.")
    if rollout.state != "needs_attention":
        return RolloutAccount()
    parts = ["Deal with each run that waits for a person, on its own page or with `aks-cutover status RUN`."]
    parts *= bool(rollout.flags)
    if rollout.halted and not rollout.ending:
        parts.append(f"{'Then resume' if parts else 'Resume'} the rollout, or abort it.")
    return RolloutAccount(actor="Operator", advice=" ".join(parts))


def label_of(rollout: "Rollout", wave: "Wave") -> WaveLabel:
    is_over = rollout.is_final or rollout.ending is not None
    if is_over and wave.count("running", "paused", "needs_attention"):
        return "ending"
    is_baking = wave.state == "baking" and wave.bake_until is not None and wave.bake_until > rollout.updated_at
    if is_over or wave.state == "done" or (wave.state == "baking" and not is_baking):
        return "ended" if wave.has_started_any or wave.count("succeeded") else "not run"
    return "current" if wave.state == "open" else wave.state
