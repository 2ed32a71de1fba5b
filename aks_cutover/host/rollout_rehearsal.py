"""Plays a rollout in a rehearsal, with a stand-in who approves whatever is asked."""

from collections.abc import Callable
from typing import Any

from aks_cutover.host.player import LONGEST
from aks_cutover.host.rehearsal import APPROVER, Rehearsal
from aks_cutover.host.stand_in_owner import Part, apply_part, missed_its_apply, part_wanted
from shared.models.rollout import Rollout
from shared.models.run import Run


class RolloutPlayer:
    def __init__(self, rehearsal: Rehearsal, request: Any) -> None:
        self.rehearsal = rehearsal
        self.id = rehearsal.start(request, "rollouts")
        self._applied: set[tuple[str, Part]] = set()

    @property
    def rollout(self) -> Rollout:
        return self.rehearsal.services.rollouts.rollout(self.id)

    def play(self, watch: Callable[[Rollout], None] = lambda rollout: None, *, apply: bool = False) -> Rollout:
        """To a final state, or until nothing moves without a person."""

        def needs_us() -> bool:
            rollout = self.rollout
            watch(rollout)
            is_over = self._is_at_rest(rollout) or (not apply and self.lacks_an_apply(rollout))
            return is_over or bool(rollout.gate or self._gated(rollout) or self._due(rollout, apply))

        while self.rehearsal.host.run_until(needs_us, LONGEST):
            rollout = self.rollout
            if rollout.gate:
                decision = {"decision": "approve", "plan_hash": rollout.gate.hash}
                self.rehearsal.call("POST", f"rollouts/{self.id}/approval", decision, APPROVER)
            elif gated := self._gated(rollout):
                self.rehearsal.approve(gated[0])
            elif due := self._due(rollout, apply):
                run, part = due[0]
                self._applied.add((run.id, part))
                apply_part(self.rehearsal.cloud, run, part)
            else:
                break
        return self.rollout

    def document(self) -> dict[str, Any]:
        """The rollout with every cluster, where the API gives a page."""
        transaction = self.rehearsal.services.rollouts.transaction(self.id)
        return transaction.rollout.public() | {
            "clusters": [member.public(transaction.rollout.waves) for member in transaction.members()]
        }

    def lacks_an_apply(self, rollout: Rollout) -> bool:
        """Every run that is under way has gone back to its window for want of one."""
        return bool(rollout.slots) and all(
            missed_its_apply(self.rehearsal.read_run(slot.run)) for slot in rollout.slots.values()
        )

    def _is_at_rest(self, rollout: Rollout) -> bool:
        if rollout.state != "needs_attention":
            return rollout.is_final
        # A halt lets the runs that are already disruptive finish, and the rollout has to hear that they have.
        resting = {"needs_attention", "paused", "awaiting_window"}
        unheard = self.rehearsal.services.rollouts.news(self.id, 1)
        return not unheard and all(
            self.rehearsal.read_run(slot.run).state in resting for slot in rollout.slots.values()
        )

    def _gated(self, rollout: Rollout) -> list[Run]:
        asking = [
            self.rehearsal.read_run(flag.run) for flag in rollout.flags.values() if flag.state == "awaiting_approval"
        ]
        return [run for run in asking if run.gate]

    def _due(self, rollout: Rollout, apply: bool) -> list[tuple[Run, Part]]:
        running = [slot.run for slot in rollout.slots.values() if apply and (slot.run, "second") not in self._applied]
        return [
            (run, part) for run in map(self.rehearsal.read_run, running) if (part := part_wanted(run, self._applied))
        ]
