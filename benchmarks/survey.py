"""What a survey costs. The real command runs in a process of its own, signed in with the real az, on the real clock."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

from aks_cutover.simulator.cloud import KUBERNETES
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.tokens import AKS_AUDIENCE
from aks_cutover.simulator.wire import Request
from aks_cutover.simulator.world import World
from aks_cutover.simulator.world_file import WorldFile
from benchmarks.fleet_world import fleet, has_stuck_budget, has_wildcard_webhook
from tests.support.programs import PROGRAMS, ROOT, AzureCli

LATENCY = 0.05
CLUSTERS_IN_A_SUBSCRIPTION = 20
BY_HAND = 10
_KINDS = "nodes,pods,poddisruptionbudgets,networkpolicies,validatingwebhookconfigurations,mutatingwebhookconfigurations"


@dataclass(frozen=True)
class Cost:
    clusters: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    arm_requests: list[Request]
    throttled: int


@dataclass(frozen=True)
class Laptop:
    simulator: Simulator
    az: AzureCli
    folder: Path

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        own = {"HOME": str(self.folder), "CUTOVER_ARM_ENDPOINT": self.simulator.url}
        environment = self.az.environment | own
        return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=ROOT, check=False)


@contextmanager
def signed_in(file: WorldFile) -> Iterator[Laptop]:
    world = World(file, lambda: datetime.now(UTC))
    with tempfile.TemporaryDirectory() as folder, Simulator(world, latency=LATENCY) as simulator:
        az = AzureCli(simulator, Path(folder, "az"))
        yield Laptop(simulator, az, Path(folder))


def survey(laptop: Laptop, clusters: int) -> Cost:
    cloud, meter = laptop.simulator.cloud, laptop.folder / "cost.json"
    requests: list[Request] = []
    cloud.calls.clear()
    cloud.after = lambda request, response: requests.append(request)
    began = time.monotonic()
    result = laptop.run(sys.executable, "-m", "benchmarks.metered", meter, "survey", "vnet-integration", "--json")
    seconds = time.monotonic() - began
    _require_right_verdicts(result, clusters)
    return Cost(
        clusters=clusters,
        seconds=seconds,
        arm_requests=[request for request in requests if not request.path.startswith(KUBERNETES)],
        throttled=sum(call.status == 429 for call in cloud.calls),
        **json.loads(meter.read_text()),
    )


def _require_right_verdicts(result: subprocess.CompletedProcess[str], clusters: int) -> None:
    """A survey that gave up on its clusters would be quick too."""
    surveyed = json.loads(result.stdout)["clusters"] if result.stdout else []
    verdicts = {int(found["cluster"].rpartition("-")[2]): found["verdict"] for found in surveyed}
    blocked = {number for number in range(clusters) if has_stuck_budget(number) or has_wildcard_webhook(number)}
    unread = [finding for found in surveyed for finding in found["findings"] if finding["severity"] == "unknown"]
    if unread or verdicts != {number: "blocked" if number in blocked else "ready" for number in range(clusters)}:
        raise SystemExit(f"The survey of {clusters} clusters gave wrong verdicts. {unread[:1]} {result.stderr[-2000:]}")


def seconds_by_hand(laptop: Laptop, requests: list[Request]) -> float:
    """The best that a script could do in turn: the survey's own ARM requests, and one kubectl for each cluster."""
    url = laptop.simulator.url
    began = time.monotonic()
    token = laptop.az("account", "get-access-token", "--resource", AKS_AUDIENCE)["accessToken"]
    access = ["--kubeconfig", os.devnull, "--certificate-authority", laptop.simulator.ca_file, "--token", token]
    for request in requests:
        laptop.az("rest", "--method", request.method, "--url", f"{url}{request.path}?{urlencode(request.query)}")
        if request.method == "POST":
            server = f"{url}{KUBERNETES}{request.path.rpartition('/')[0]}"
            result = laptop.run(PROGRAMS / "kubectl", *access, "--server", server, "get", _KINDS, "-A", "-o", "json")
            if result.returncode:
                raise SystemExit(f"kubectl failed: {result.stderr}")
    return time.monotonic() - began


def _survey_of(subscriptions: int) -> Cost:
    with signed_in(fleet(subscriptions * CLUSTERS_IN_A_SUBSCRIPTION, CLUSTERS_IN_A_SUBSCRIPTION)) as laptop:
        return survey(laptop, subscriptions * CLUSTERS_IN_A_SUBSCRIPTION)


def report(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"  {what:<34}{figure:<46}target {target:<14}{'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> bool:
    """Whether every target is met."""
    print(f"Survey (simulated Azure, {LATENCY * 1000:.0f} ms latency, throttles on, a caller who only reads)")
    small = _survey_of(10)
    requests = len(small.arm_requests) / small.clusters
    met = [report(f"ARM requests a cluster, of {small.clusters}", f"{requests:.2f}", "at most 5", requests <= 5)]

    with signed_in(fleet(BY_HAND, BY_HAND)) as laptop:
        theirs = seconds_by_hand(laptop, survey(laptop, BY_HAND).arm_requests) / BY_HAND
    ours = small.seconds / small.clusters
    figure = f"{theirs / ours:.0f} x ({ours:.3f} s against {theirs:.2f} s a cluster)"
    met.append(report("Faster than az and kubectl", figure, "at least 20 x", theirs / ours >= 20))

    large = _survey_of(100)
    growth, throttled = large.cpu_seconds / small.cpu_seconds, small.throttled + large.throttled
    figure = f"{growth:.1f} x ({large.cpu_seconds:.1f} s against {small.cpu_seconds:.1f} s)"
    met.append(report(f"CPU of {large.clusters} against {small.clusters}", figure, "at most 12 x", growth <= 12))
    figure = f"{large.peak_bytes / 1e6:.0f} MB"
    met.append(report(f"Peak memory, of {large.clusters}", figure, "under 1 GB", large.peak_bytes < 1e9))
    met.append(report("Answers of 429, in both", str(throttled), "none", throttled == 0))
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
