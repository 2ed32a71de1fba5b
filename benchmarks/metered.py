"""`python -m benchmarks.metered FILE ARGUMENT...` runs the command, and writes what it cost to FILE."""

import json
import re
import resource
import sys
import time
from pathlib import Path

from aks_cutover.cli.main import main


def peak_bytes() -> int:
    # On Linux, getrusage would count the parent's memory at the time of the fork.
    status = Path("/proc/self/status")
    if status.exists():
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status.read_text())[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    report = Path(sys.argv.pop(1))
    try:
        main()
    finally:
        report.write_text(json.dumps({"cpu_seconds": time.process_time(), "peak_bytes": peak_bytes()}))
