"""A rollout's clusters by wave, and what the approver of a wave has to weigh."""

from collections import defaultdict
from dataclasses import dataclass

from shared.models.plan import Finding
from shared.models.rollout import COVERED, Member, Rollout, Wave
from shared.models.rollout_request import MAX_CLUSTERS
from shared.services import Services

# Besides the wave whose turn it is, which is read whole so that an approver is told of every waiver in it.
MAX_OTHER_CELLS = 1000


@dataclass(frozen=True)
class Stakes:
    wave: Wave
    covered: list[Member]
    # Each with the clusters that have it, what is waived or deferred first.
    findings: list[tuple[Finding, list[Member]]]
    # Those whose plans have findings that are not among these.
    with_more: list[Member]
    left_out: list[Member]


def grid_of(app: Services, rollout: Rollout) -> list[list[Member]]:
    grid, left = [], MAX_OTHER_CELLS
    for number, wave in enumerate(rollout.waves):
        limit = min(wave.size, MAX_CLUSTERS if wave is rollout.wave else left)
        grid.append(app.rollouts.members(rollout.id, number, None, limit).items if limit else [])
        left -= 0 if wave is rollout.wave else limit
    return grid


def stakes_of(rollout: Rollout, grid: list[list[Member]]) -> Stakes | None:
    wave = rollout.wave
    if rollout.gate is None or wave is None:
        return None
    members = grid[rollout.waves.index(wave)]
    covered = [member for member in members if member.state in COVERED]
    alike: dict[str, list[tuple[Finding, Member]]] = defaultdict(list)
    for member in covered:
        for finding in member.findings:
            alike[finding.model_dump_json()].append((finding, member))
    findings = [(found[0][0], [member for _, member in found]) for found in alike.values()]
    findings.sort(key=lambda found: (not (found[0].waived or found[0].deferred), found[0].check))
    # A member that an earlier release has planned has only the names of its checks.
    with_more = [member for member in covered if member.more_findings or (member.warnings and not member.findings)]
    return Stakes(wave, covered, findings, with_more, [member for member in members if member.is_left_out])
