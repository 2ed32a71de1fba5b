"""Simulated time."""

import threading
import time
from datetime import UTC, datetime, timedelta


class JumpingClock:
    """Stands still until someone sleeps or jumps it."""

    def __init__(self, start: datetime | None = None) -> None:
        self._now = start or datetime.now(UTC).replace(microsecond=0)
        self._lock = threading.Lock()

    def now(self) -> datetime:
        return self._now

    def sleep(self, seconds: float) -> None:
        self.jump_to(self._now + timedelta(seconds=seconds))

    def jump_to(self, moment: datetime) -> None:
        with self._lock:
            self._now = max(self._now, moment)


class FastClock:
    """Runs at `speed` simulated seconds a second."""

    def __init__(self, speed: float, start: datetime | None = None) -> None:
        self.speed = speed
        self._start = start or datetime.now(UTC)
        self._began = time.monotonic()

    def now(self) -> datetime:
        return self._start + timedelta(seconds=(time.monotonic() - self._began) * self.speed)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds / self.speed)
