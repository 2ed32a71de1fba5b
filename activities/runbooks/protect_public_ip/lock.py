"""Locks the addresses against deletion."""

from datetime import timedelta
from typing import Any

from activities.kit.context import StepContext
from activities.kit.results import Change, Done, StepResult
from activities.kit.step import Needs, Step, Write, Writes
from activities.runbooks.protect_public_ip.move import wait_for_moves
from shared.arm.permissions import Need
from shared.models.documents import dig
from shared.models.resource_id import ResourceId, last_segment


class LockAddresses(Step, frozen=True):
    kind = "lock"
    title = "Lock {self.address_ids:name} against deletion"
    effect = "undoable"
    # A group can stay frozen for four hours after its address has shown up in it.
    time_limit = timedelta(hours=5)

    address_ids: list[str]

    def rights(self, snapshot: Any) -> Needs:
        return (Need("Microsoft.Authorization/locks/write", group, "lock the address") for group in self._groups)

    def writes(self, snapshot: Any) -> Writes:
        yield from map(Write, self.address_ids)
        # Rights are asked of the group, since the address may not be in it yet.
        yield from (Write(_lock_on(group), "create") for group in self._groups)

    def look(self, context: StepContext) -> StepResult:
        address = next((found for found in self.address_ids if not context.arm.find(_lock_on(found))), None)
        if address is None:
            return Done("Locked against deletion")
        body = {"properties": {"level": "CanNotDelete", "notes": _notes(context)}}
        change = Change(f"Lock {last_segment(address)}", lambda: context.arm.send("PUT", _lock_on(address), body))
        return wait_for_moves(context, ResourceId.parse(address).group_id) or change

    def undo(self, context: StepContext) -> StepResult:
        notes = {found: dig(context.arm.find(_lock_on(found)), "properties", "notes") for found in self.address_ids}
        address = next((found for found in notes if notes[found] == _notes(context)), None)
        if address is None:
            return Done("This run's locks are lifted")
        return Change(f"Unlock {last_segment(address)}", lambda: context.arm.send("DELETE", _lock_on(address)))

    @property
    def _groups(self) -> list[str]:
        return list(dict.fromkeys(ResourceId.parse(address).group_id for address in self.address_ids))


def _lock_on(address_id: str) -> str:
    return f"{address_id}/providers/Microsoft.Authorization/locks/keep-address"


def _notes(context: StepContext) -> str:
    return f"A deleted address cannot be had back. Set by aks-cutover run {context.run.id}."
