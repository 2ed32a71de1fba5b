"""Which of a rollout's clusters are down or kept back. Their runs are read, since they tell the rollout later."""

from typing import Literal

from shared.models.rollout import Rollout, wave_of
from shared.models.rollout_account import Standing
from shared.models.run import Run
from shared.services import Services


def hold_on(services: Services, run: Run) -> str | None:
    return services.rollouts.rollout(run.rollout).hold() if run.rollout and run.can_be_kept_back else None


def standings_in(services: Services, rollout: Rollout) -> list[Standing]:
    if rollout.is_final:
        return []
    runs, hold = services.run_store, rollout.hold()
    found = {run.id: _standing(rollout, run, "down") for run in runs.down_runs() if run.rollout == rollout.id}
    others = [runs.run(slot.run) for slot in rollout.slots.values() if hold and slot.run not in found]
    found |= {run.id: _standing(rollout, run, "kept back") for run in others if run.can_be_kept_back}
    return list(found.values())


def _standing(rollout: Rollout, run: Run, label: Literal["down", "kept back"]) -> Standing:
    flag = rollout.flags.get(run.seat)
    state = flag.state if flag and flag.at_rest else "running"
    wave, account = rollout.waves[wave_of(run.seat)].name, run.account(rollout.hold())
    return Standing(cluster=run.cluster, run=run.id, wave=wave, state=state, label=label, account=account)
