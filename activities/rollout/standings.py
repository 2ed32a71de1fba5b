"""Which of a rollout's clusters are down, kept back or waiting. Its own record does not show that."""

from shared.models.rollout import Rollout, wave_of
from shared.models.rollout_account import Standing, StandingLabel
from shared.models.run import Run
from shared.services import Services


def hold_on(services: Services, run: Run) -> str | None:
    return services.rollouts.rollout(run.rollout).hold() if run.rollout and run.can_be_kept_back else None


def standings_in(services: Services, rollout: Rollout) -> list[Standing]:
    """The most urgent first."""
    if rollout.is_final:
        return []
    hold = rollout.hold()
    runs = {run.id: run for run in services.run_store.urgent_runs() if run.rollout == rollout.id}
    unread = [slot.run for slot in rollout.slots.values() if hold and slot.run not in runs]
    found = filter(
        None, (_standing(rollout, run, hold) for run in [*runs.values(), *map(services.run_store.run, unread)])
    )
    return sorted(found, key=lambda standing: (standing.account.actor is None, standing.label != "down"))


def _standing(rollout: Rollout, run: Run, hold: str | None) -> Standing | None:
    account, flag = run.account(hold), rollout.flags.get(run.seat)
    label: StandingLabel
    if account.down_since:
        label = "down"
    elif account.actor == "Operator" and not run.is_resting:
        label = "waiting"
    elif hold and run.can_be_kept_back:
        label = "kept back"
    else:
        return None
    state, wave = flag.state if flag and flag.at_rest else "running", rollout.waves[wave_of(run.seat)].name
    return Standing(cluster=run.cluster, run=run.id, wave=wave, state=state, label=label, account=account)
