"""Bad nights on demand."""

from dataclasses import dataclass
from typing import Any, Self

_SETTINGS: dict[str, dict[str, Any]] = {
    "throttle": {"throttle": True},
    "lost-response": {"lose_answers": True},
    "slow-grant": {"grant_seconds": 2400},
    "convert-fails": {"failing_conversions": 1},
    "start-no-capacity": {"failing_starts": 2},
    "kubernetes-unreachable": {"kubernetes_unreachable": True},
    "move-refused": {"refuse_moves": True},
}
FAULTS = list(_SETTINGS)


@dataclass
class Faults:
    throttle: bool = False
    lose_answers: bool = False
    grant_seconds: float | None = None
    failing_conversions: int = 0
    failing_starts: int = 0
    kubernetes_unreachable: bool = False
    refuse_moves: bool = False
    failing_moves: int = 0

    @classmethod
    def named(cls, names: list[str]) -> Self:
        return cls(**{field: value for name in names for field, value in _SETTINGS[name].items()})
