"""Follows a run or a rollout through the API, asking less often while nothing happens."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from aks_cutover.cli.terminal import console, say, text

if TYPE_CHECKING:
    from aks_cutover.cli.api import Api

_SHORTEST_PAUSE, _LONGEST_PAUSE, _BACKOFF = 0.5, 15, 1.5
_OUTAGE_SECONDS = 120
# An app that has never answered is more likely a wrong address.
_FIRST_ANSWER_SECONDS = 10
# So that the last look before a timeout can still be answered.
_SHORTEST_REQUEST, _COLD_START = 5, 30


class Followed(NamedTuple):
    record: Any
    # Whether it has been in one of the states that were waited for.
    reached: bool
    timed_out: bool


def poll[T](api: "Api", look: Callable[[], T], seconds: float | None) -> Iterator[T]:
    """Yields what each look finds until the time is up. The app is asked more often again when that changes."""
    from shared.models.failure import CutoverError

    ends_at = time.monotonic() + (math.inf if seconds is None else seconds)
    pause, last, failing_since = 0.0, None, None

    def seconds_left() -> float:
        return max(ends_at - time.monotonic(), _SHORTEST_REQUEST if api.has_answered else _COLD_START)

    while True:
        try:
            with api.waiting_at_most(seconds_left):
                found = look()
        except CutoverError as error:
            # The work does not depend on us, or on the app staying up.
            now, is_new = time.monotonic(), failing_since is None
            failing_since = now if failing_since is None else failing_since
            if now >= min(ends_at, failing_since + (_OUTAGE_SECONDS if api.has_answered else _FIRST_ANSWER_SECONDS)):
                raise
            if is_new:
                say(f"{error} Trying again.", errors=True)
        else:
            yield found
            pause, last, failing_since = pause if found == last else 0, found, None
        if (left := ends_at - time.monotonic()) <= 0:
            return
        pause = min(max(pause * _BACKOFF, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        time.sleep(min(pause, left))


def follow(
    api: "Api",
    path: str,
    *,
    at_rest: Collection[str],
    until: Sequence[str],
    timeout: float | None,
    tell: Callable[[Any], None] | None,
    doing: Callable[[Any], str],
) -> Followed:
    """Prints the journal as it grows, which also shows a state that has come and gone between two looks."""
    record: Any = None
    told, has_history, entered = 0, False, set()

    def read_journal() -> None:
        nonlocal told
        for entry in api.pages(f"{path}/journal?after={told}&limit=200"):
            told = entry["sequence"]
            if has_history and entry["kind"] == "state":
                entered.add(entry["state"])
            if tell:
                spinner.stop()
                tell(entry)

    def look() -> tuple[int, str]:
        nonlocal record, has_history
        if not has_history:
            read_journal()
            has_history = True
        record = api.get(path)
        read_journal()
        if record["state"] not in until and entered.intersection(until):
            # The journal may be ahead of the record.
            record = api.get(path)
        return told, record["state"]

    with console(errors=True).status(text("")) as spinner:
        for _, state in poll(api, look, timeout):
            reached = not {state, *entered}.isdisjoint(until)
            if reached or state in at_rest:
                return Followed(record, reached, timed_out=False)
            spinner.update(text(doing(record)))
            spinner.start()
    return Followed(record, reached=False, timed_out=True)
