"""What a pod asks of a node, and what AKS leaves of a node for pods."""

from dataclasses import astuple, dataclass
from operator import add, sub

from shared.arm.quota import Size
from shared.importing import IMPORTING
from shared.kube.client import Json

_GPU = "nvidia.com/gpu"
_MB, _MIB, _GIB = 10**6, 2**20, 2**30
# AKS's documentation gives these for a node of up to so many cores, in cores.
_RESERVED_CPU = {1: 0.06, 2: 0.1, 4: 0.14, 8: 0.18, 16: 0.26, 32: 0.42}
_MOST_RESERVED_CPU = 0.74


@dataclass(frozen=True)
class Requests:
    cpu: float = 0
    # In bytes.
    memory: float = 0
    gpus: float = 0

    def __add__(self, other: "Requests") -> "Requests":
        return Requests(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Requests") -> "Requests":
        return Requests(*(max(0, left) for left in map(sub, astuple(self), astuple(other))))

    def beyond(self, room: "Requests") -> bool:
        return self.cpu > room.cpu or self.memory > room.memory or self.gpus > room.gpus

    def nodes_for(self, pods: list["Requests"]) -> int:
        """How many nodes with this room the pods take, if the largest are placed first."""
        nodes: list[Requests] = []
        for pod in sorted(pods, key=lambda pod: (pod.gpus, pod.memory, pod.cpu), reverse=True):
            index = next((index for index, left in enumerate(nodes) if not pod.beyond(left)), len(nodes))
            nodes[index : index + 1] = [(nodes[index] if index < len(nodes) else self) - pod]
        return len(nodes)

    def __str__(self) -> str:
        return f"{self.cpu:.3g} CPU, {self.memory / _GIB:.1f} GiB and {self.gpus:g} GPU"


def requests_of(pod: Json) -> Requests:
    """Init containers run one by one before the others, unless they are sidecars."""
    spec = pod.get("spec") or {}
    first = spec.get("initContainers") or []
    sidecars = [container for container in first if container.get("restartPolicy") == "Always"]
    running = sum(map(_of_container, [*(spec.get("containers") or []), *sidecars]), Requests())
    return Requests(*map(max, zip(*map(astuple, [running, *map(_of_container, first)]), strict=True)))


def _of_container(container: Json) -> Requests:
    with IMPORTING:
        from kubernetes.utils import parse_quantity

    resources = container.get("resources") or {}
    asked = (resources.get("limits") or {}) | (resources.get("requests") or {})
    return Requests(*(float(parse_quantity(asked.get(name, 0))) for name in ("cpu", "memory", _GPU)))


def allocatable(size: Size, max_pods: int) -> Requests:
    """By the rule that AKS has had since 1.29."""
    cpu = next((kept for cores, kept in _RESERVED_CPU.items() if size.vcpus <= cores), _MOST_RESERVED_CPU)
    memory = size.memory_gib * _GIB
    kept = min((20 * max_pods + 50) * _MB, memory / 4) + 100 * _MIB
    return Requests(size.vcpus, memory, size.gpus) - Requests(cpu, kept)
