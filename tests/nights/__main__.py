"""`make nights`: python -m tests.nights [COUNT [FIRST_SEED]]. A single night is told in full, as is a bad one."""

import logging
import sys
from multiprocessing import get_context

from tests.nights.playing import play
from tests.support.guard import sitecustomize  # noqa: F401


def main(count=2000, first=0):
    unsafe = parked = brief = brief_parked = drawn = landed = 0
    # gRPC does not survive a fork.
    with get_context("spawn").Pool(initializer=logging.disable) as pool:
        for night in pool.imap_unordered(play, range(first, first + count)):
            unsafe += bool(night.broken)
            parked += night.parked
            brief += night.is_brief
            brief_parked += night.is_brief and night.parked
            drawn, landed = drawn + night.drawn, landed + night.landed
            if night.broken or count == 1:
                print(night.story, *(f"Broke rule {rule}" for rule in night.broken), "", sep="\n", flush=True)
    print(f"{count - unsafe:,} of {count:,} nights ended safely, and {parked:,} parked on the way.")
    print(f"{brief:,} had only brief faults, and {brief_parked:,} of those parked.")
    print(f"{landed:,} of {drawn:,} events took place while the run was open.")
    return int(unsafe > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
