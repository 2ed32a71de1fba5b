"""A rollout's clusters by wave, and what approving the next wave comes to."""

from collections import defaultdict
from dataclasses import dataclass

from shared.models.rollout import COVERED, Member, Rollout, Wave
from shared.models.rollout_request import MAX_CLUSTERS
from shared.services import Services

# Besides the wave whose turn it is, which is read whole so that an approver is told of every waiver in it.
MAX_OTHER_CELLS = 1000


@dataclass(frozen=True)
class Stakes:
    wave: Wave
    # The clusters that have each.
    findings: dict[str, list[Member]]
    waivers: dict[tuple[str, str], list[Member]]
    deferrals: dict[tuple[str, str], list[Member]]
    longest_downtime_seconds: int
    permanent: str | None


def grid_of(app: Services, rollout: Rollout) -> list[list[Member]]:
    grid, left = [], MAX_OTHER_CELLS
    for number, wave in enumerate(rollout.waves):
        limit = min(wave.size, MAX_CLUSTERS if wave is rollout.wave else left)
        grid.append(app.rollouts.members(rollout.id, number, None, limit).items if limit else [])
        left -= 0 if wave is rollout.wave else limit
    return grid


def stakes_of(app: Services, rollout: Rollout, grid: list[list[Member]]) -> Stakes | None:
    wave = rollout.wave
    if rollout.gate is None or wave is None:
        return None
    covered = [member for member in grid[rollout.waves.index(wave)] if member.state in COVERED]
    findings, waivers, deferrals = defaultdict(list), defaultdict(list), defaultdict(list)
    for member in covered:
        for check in member.warnings:
            findings[check].append(member)
        for waiver in member.waivers.items():
            waivers[waiver].append(member)
        for deferral in member.deferrals.items():
            deferrals[deferral].append(member)
    steps = app.run_store.run(covered[0].run).remaining() if covered and covered[0].run else []
    permanent = next((step.summary for step in steps if step.effect == "permanent"), None)
    longest = max((member.downtime_seconds for member in covered), default=0)
    return Stakes(wave, dict(findings), dict(waivers), dict(deferrals), longest, permanent)
