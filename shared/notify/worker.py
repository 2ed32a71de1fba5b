"""Does one job on a thread of its own, whenever it is nudged or the job has asked to be done again."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from shared.bugs import describe_bug
from shared.clock import Clock
from shared.store.interface import Conflict, StoreUnavailable

log = logging.getLogger(__name__)

_AFTER_AN_ERROR = timedelta(minutes=1)


class Worker:
    def __init__(self, job: Callable[[], datetime | None], clock: Clock) -> None:
        self._job = job
        self._clock = clock
        self._changed = threading.Condition()
        self._is_wanted = self._is_busy = self._has_thread = self._is_closed = False
        self._due: datetime | None = None

    def nudge(self) -> None:
        with self._changed:
            self._is_wanted = True
            self._changed.notify_all()
            if not (self._has_thread or self._is_closed):
                threading.Thread(target=self._work, name="notify", daemon=True).start()
                self._has_thread = True

    def catch_up(self, seconds: float) -> None:
        """Waits for what is due by the clock, which may have jumped."""
        with self._changed:
            if self._due and self._due <= self._clock.now() and not self._is_busy:
                self.nudge()
            self._changed.wait_for(lambda: self._is_closed or not (self._is_wanted or self._is_busy), seconds)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while self._has_more():
            try:
                self._due = self._job()
            except Conflict:
                # Another instance is at the same job.
                self._due = self._clock.now()
            except StoreUnavailable as error:
                log.info("Notifications wait for the store: %s", error)
                self._due = self._clock.now() + _AFTER_AN_ERROR
            except Exception as error:
                describe_bug(error, "the notifications")
                self._due = self._clock.now() + _AFTER_AN_ERROR

    def _has_more(self) -> bool:
        with self._changed:
            self._is_busy = False
            self._changed.notify_all()
            if self._due:
                seconds = max(1, (self._due - self._clock.now()).total_seconds())
                self._changed.wait_for(lambda: self._is_wanted or self._is_closed, seconds)
            self._has_thread = self._is_busy = bool(self._is_wanted or self._due) and not self._is_closed
            self._is_wanted = False
            return self._is_busy
