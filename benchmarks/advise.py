"""What advice on a large fleet costs, against `az aks list`. Both are the real commands, on the real clock."""

import json
import sys
import time

from benchmarks.ageing_fleet import ageing_fleet, has_kubenet
from benchmarks.survey import LATENCY, report, signed_in

CLUSTERS, SUBSCRIPTIONS = 5000, 100


def main() -> bool:
    """Whether every target is met."""
    print(f"Advise (simulated Azure, {LATENCY * 1000:.0f} ms latency, throttles on, a caller who has only Reader)")
    with signed_in(ageing_fleet(CLUSTERS, CLUSTERS // SUBSCRIPTIONS)) as laptop:
        cloud, meter = laptop.simulator.cloud, laptop.folder / "cost.json"
        cloud.calls.clear()
        began = time.monotonic()
        result = laptop.run(sys.executable, "-m", "benchmarks.metered", meter, "advise", "--json")
        ours = time.monotonic() - began
        calls, cost = [call for call in cloud.calls if call.is_arm], json.loads(meter.read_text())
        advised = json.loads(result.stdout)["clusters"] if result.stdout else []
        # Advice that gave up on its clusters would be quick too.
        found = {
            int(it["name"].rpartition("-")[2]): "kubenet" in [due["id"] for due in it["deadlines"]] for it in advised
        }
        if result.returncode or found != {number: has_kubenet(number) for number in range(CLUSTERS)}:
            raise SystemExit(f"The advice is wrong. {result.stderr[-2000:]}")

        began = time.monotonic()
        subscriptions = {cluster["subscription"] for cluster in advised}
        listed = sum(len(laptop.az("aks", "list", "--subscription", each)) for each in subscriptions)
        theirs = time.monotonic() - began
        if listed != CLUSTERS:
            raise SystemExit(f"az listed {listed} clusters.")

    figure, throttled = (
        f"{ours / theirs:.3f} ({ours:.1f} s against {theirs:.0f} s)",
        sum(it.status == 429 for it in calls),
    )
    peak = cost["peak_bytes"]
    print(f"  {CLUSTERS:,} clusters in {SUBSCRIPTIONS} subscriptions took {cost['cpu_seconds']:.1f} s of CPU.")
    met = [
        report("Time, as a share of az aks list", figure, "at most 0.1", ours <= theirs / 10),
        report("ARM requests", str(len(calls)), f"at most {SUBSCRIPTIONS + 2}", len(calls) <= SUBSCRIPTIONS + 2),
        report("Answers of 429", str(throttled), "none", throttled == 0),
        report("Peak memory", f"{peak / 1e6:.0f} MB", "under 500 MB", peak < 5e8),
    ]
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
