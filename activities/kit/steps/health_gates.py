"""Health gates. Each reading passes, fails, or has no data."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel

from activities.kit.context import StepContext
from activities.kit.gate_definitions import Gate, HttpGate, PromqlGate
from activities.kit.results import Done, StepResult, Wait
from activities.kit.steps.baseline import BASELINE, served_before, workload_shortfalls
from activities.kit.steps.verify import Verification
from shared import probing
from shared.kube.client import Kube
from shared.kube.health import NODES, Health, pool_of, read_health
from shared.kube.nodes import name_of
from shared.kube.pods import Pod, read_pods
from shared.kube.serving import read_serving
from shared.models.failure import CutoverError
from shared.models.run import GATES
from shared.services import Services
from shared.text import some_of

RESTARTS = "restarts"
# A dropped request, or somebody's rolling update, is no failure. This many readings in a row are.
GATE_STRIKES = 5
# Between readings: while the gates pass, and after one has not.
GATE_INTERVAL, GATE_CONFIRM_AFTER = timedelta(seconds=60), timedelta(seconds=30)
_MANAGED_PROMETHEUS = "prometheus.monitor.azure.com"


@dataclass(frozen=True)
class GateReading:
    result: Literal["pass", "fail", "no data"]
    value: str


class Restarts(BaseModel):
    """The most that any pod of each owner had had before the run."""

    by_owner: dict[str, int]

    @classmethod
    def of(cls, pods: list[Pod]) -> "Restarts":
        ordered = sorted((pod for pod in pods if pod.restarts), key=lambda pod: pod.restarts)
        return cls(by_owner={pod.owner: pod.restarts for pod in ordered})


class PassGates(Verification, frozen=True):
    kind = GATES
    time_limit = timedelta(minutes=10)

    gates: tuple[Gate, ...]

    def summary(self) -> str:
        return f"Make sure that these gates pass: {', '.join(gate.name for gate in self.gates)}"

    def look(self, context: StepContext) -> StepResult:
        readings = read_own_gates(context, self.gates)
        context.report(self.summary(), gates={name: reading.value for name, reading in readings.items()})
        if bad := described(readings, "fail", "no data"):
            return Wait(f"Reading again, since {bad}", context.now + GATE_CONFIRM_AFTER)
        return Done("The gates pass")


def described(readings: dict[str, GateReading], *results: str) -> str:
    return "; ".join(f"{name} reads {found.value}" for name, found in readings.items() if found.result in results)


def unready_workloads(context: StepContext) -> list[str]:
    return list(workload_shortfalls(context.kept(BASELINE, Health), read_health(context.kube())))


def read_workload_gates(context: StepContext, pools: Sequence[str], max_restarts: int) -> dict[str, GateReading]:
    """Restarts count on these pools."""
    kube, short = context.kube(), unready_workloads(context)
    before = context.kept(RESTARTS, Restarts).by_owner if pools else {}
    nodes = {name_of(node) for node in kube.list(NODES) if pool_of(node) in pools}
    extra = {pod.name: pod.restarts - before.get(pod.owner, 0) for pod in read_pods(kube) if pod.node in nodes}
    restarting = [f"{name} ({count})" for name, count in extra.items() if count > max_restarts]
    return {
        "readiness": GateReading("fail", some_of(short)) if short else GateReading("pass", "as before"),
        "restarts": GateReading("fail", some_of(restarting))
        if restarting
        else GateReading("pass", str(max([0, *extra.values()]))),
    }


def read_serving_gate(context: StepContext, kube: Kube) -> dict[str, GateReading]:
    if (served := served_before(context)) is None:
        return {}
    short = list(read_serving(kube).shortfalls(served))
    return {"serving": GateReading("fail", some_of(short, between="; ")) if short else GateReading("pass", "as before")}


def read_own_gates(context: StepContext, gates: tuple[Gate, ...]) -> dict[str, GateReading]:
    return {gate.name: read_gate(context.services, gate) for gate in gates}


def read_gate(services: Services, gate: Gate) -> GateReading:
    return _probe(services, gate) if isinstance(gate, HttpGate) else _query(services, gate)


def _probe(services: Services, gate: HttpGate) -> GateReading:
    try:
        status = probing.probe(gate.url, services.settings.probe_hosts).status
    except CutoverError as error:
        # For a probe, silence is the very failure that it is there to catch.
        return GateReading("fail" if error.failure.kind == "retry" else "no data", error.failure.message)
    return GateReading("pass" if status == gate.status else "fail", str(status))


def _query(services: Services, gate: PromqlGate) -> GateReading:
    try:
        probed = probing.probe(
            f"{gate.url.rstrip('/')}/api/v1/query",
            services.settings.probe_hosts,
            query={"query": gate.query},
            token=services.arm.token(f"https://{_MANAGED_PROMETHEUS}/.default") if is_managed(gate.url) else None,
        )
        answer = json.loads(probed.body)
        if probed.status != 200:
            return GateReading("no data", f"Prometheus answered {probed.status}: {str(answer['error'])[:200]}")
        values = _values(answer["data"])
    except CutoverError as error:
        return GateReading("no data", error.failure.message)
    except (ValueError, LookupError, TypeError):
        return GateReading("no data", "the answer is not an instant query's")
    if not values:
        return GateReading("no data", "the query matches no series")
    if gate.max is not None and max(values) > gate.max:
        return GateReading("fail", f"{max(values):g}, above {gate.max:g}")
    if gate.min is not None and min(values) < gate.min:
        return GateReading("fail", f"{min(values):g}, below {gate.min:g}")
    return GateReading("pass", f"{min(values) if gate.max is None else max(values):g}")


def is_managed(url: str) -> bool:
    """Only Azure's own Prometheus gets the app's token."""
    parts = urlsplit(url)
    return parts.scheme == "https" and (parts.hostname or "").endswith(f".{_MANAGED_PROMETHEUS}")


def _values(data: Any) -> list[float]:
    samples = [data["result"]] if data["resultType"] == "scalar" else [series["value"] for series in data["result"]]
    # A ratio over no traffic is NaN, which would pass every comparison.
    return [value for _, text in samples if not math.isnan(value := float(text))]
