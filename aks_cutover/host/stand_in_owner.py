"""What the owner of a cluster does in a rehearsal: it applies each part of the hand-off when the run asks."""

import json
from collections.abc import Container
from typing import Literal

from aks_cutover.simulator import owners
from aks_cutover.simulator.cloud import Cloud
from aks_cutover.simulator.wire import Refusal
from shared.models.failure import CutoverError
from shared.models.run import APPLY_HOOK, Run

Part = Literal["first", "second"]
_STEP = "await_apply"


def part_wanted(run: Run, applied: Container[tuple[str, Part]]) -> Part | None:
    notes = [(step.kind, progress.note) for step, progress in run.steps_with_progress() if progress.status == "running"]
    wanted: Part | None = None
    if any(note.startswith("The first part is not in force") for _, note in notes):
        wanted = "first"
    elif any(kind == _STEP and note.startswith("Waiting for your") for kind, note in notes):
        wanted = "second"
    return wanted if wanted and (run.id, wanted) not in applied else None


def missed_its_apply(run: Run) -> bool:
    """It has gone back to wait for the next window, and would do so week after week."""
    asked = any(
        step.kind in {_STEP, APPLY_HOOK} and progress.started_at for step, progress in run.steps_with_progress()
    )
    return asked and run.state == "awaiting_window"


def apply_part(cloud: Cloud, run: Run, part: Part) -> None:
    assert run.plan is not None
    world, listed = cloud.world, run.plan.attachments.get("prepare.json")
    subnet_id, cidr, identity_id = (run.plan.parameters[name] for name in ("subnet_id", "subnet_cidr", "identity_id"))
    ranges = run.plan.step("verify").change["authorized_ranges"]
    try:
        with cloud.lock:
            cloud.catch_up()
            if listed is None:
                # An earlier release handed over one file, for one apply.
                owners.prepare_by_default(world, world.get(run.cluster), subnet_id, cidr, identity_id)
            elif part == "first":
                owners.prepare(world, json.loads(listed)["resources"])
            if part == "second":
                owners.convert(world, cloud.faults, world.get(run.cluster), subnet_id, identity_id, ranges)
    except Refusal as refusal:
        raise CutoverError.of("ApplyRefused", str(refusal)) from None
