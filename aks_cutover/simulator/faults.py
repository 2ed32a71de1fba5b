"""Bad nights on demand, and the other answer to each of the simulator's guesses."""

from dataclasses import dataclass
from typing import Any, Self

_TROUBLES: dict[str, dict[str, Any]] = {
    "throttle": {"throttle": True},
    "lost-response": {"lose_answers": True},
    "convert-fails": {"failing_conversions": 1},
    "start-no-capacity": {"failing_starts": 2},
    "upgrade-leaves-nodes": {"upgrade_leaves_nodes": True},
    "kubernetes-unreachable": {"kubernetes_unreachable": True},
}
_GUESSES: dict[str, dict[str, Any]] = {
    "start-needs-reconcile": {"start_needs_reconcile": True},
    "stopped-pools-read-zero": {"stopped_pools_read_zero": True},
    "bare-etag": {"bare_etag": True},
    "reads-lag": {"reads_lag": True},
    "conversion-shows-late": {"conversion_shows_late": True},
    "failed-conversion-reverts": {"failing_conversions": 1, "failed_conversion_reverts": True},
    "tunnel-agent-removed": {"tunnel_agent_removed": True},
    "put-resets-preview": {"put_resets_preview": True},
    "shared-subnet-refused": {"refuse_shared_subnets": True},
    "evictions-denied": {"deny_evictions": True},
    "pools-skip-no-minor": {"pools_skip_no_minor": True},
    "overlay-refuses-cilium": {"overlay_refuses_cilium": True},
    "other-error-codes": {"other_error_codes": True},
    "slow-conversion": {"conversion_factor": 4},
    "slow-grant": {"grant_seconds": 2400},
    "slow-workloads": {"workload_seconds": 1200},
    "slow-addon": {"addon_seconds": 600},
    "move-refused": {"refuse_moves": True},
    "move-unannounced": {"move_unannounced": True},
    "move-shows-early": {"move_shows_early": True},
}
GUESSES = list(_GUESSES)
FAULTS = [*_TROUBLES, *GUESSES]


@dataclass
class Faults:
    throttle: bool = False
    lose_answers: bool = False
    failing_conversions: int = 0
    failing_starts: int = 0
    failing_moves: int = 0
    kubernetes_unreachable: bool = False
    start_needs_reconcile: bool = False
    stopped_pools_read_zero: bool = False
    bare_etag: bool = False
    reads_lag: bool = False
    conversion_shows_late: bool = False
    failed_conversion_reverts: bool = False
    tunnel_agent_removed: bool = False
    put_resets_preview: bool = False
    refuse_shared_subnets: bool = False
    deny_evictions: bool = False
    pools_skip_no_minor: bool = False
    upgrade_leaves_nodes: bool = False
    overlay_refuses_cilium: bool = False
    other_error_codes: bool = False
    conversion_factor: float = 1
    grant_seconds: float | None = None
    workload_seconds: float | None = None
    addon_seconds: float = 0
    refuse_moves: bool = False
    move_unannounced: bool = False
    move_shows_early: bool = False

    @classmethod
    def named(cls, names: list[str]) -> Self:
        return cls(**{field: value for name in names for field, value in (_TROUBLES | _GUESSES)[name].items()})
