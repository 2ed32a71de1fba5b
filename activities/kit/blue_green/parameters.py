"""What a user can say about replacing a pool."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from activities.kit.gate_definitions import Gates
from activities.kit.parameters import Parameters
from shared.arm.node_images import OS_SKUS
from shared.models.requests import LeftOutIfEmpty


def _batch_size(given: Any) -> str:
    text = str(given).replace(" ", "")
    number = text.removesuffix("%")
    if not (number.isascii() and number.isdecimal() and 1 <= int(number) <= (100 if "%" in text else 1000)):
        raise ValueError(f"{text[:20]!r} is neither a number of nodes from 1 nor a percentage from 1% to 100%")
    return text


def _names(given: Any) -> Any:
    return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given


def _os_sku(given: Any) -> str:
    found = next((sku for sku in OS_SKUS if sku.lower() == str(given).strip().lower()), None)
    if found is None:
        raise ValueError(f"{str(given)[:30]!r} is none of {', '.join(OS_SKUS)}")
    return found


def nodes_in_batch(batch_size: str, nodes: int) -> int:
    """A percentage is rounded up."""
    return max(1, -(-nodes * int(batch_size[:-1]) // 100)) if batch_size.endswith("%") else int(batch_size)


PoolName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]{0,11}$")]
Version = Annotated[str, Field(pattern=r"^1\.[0-9]{1,3}(\.[0-9]{1,3})?$")]


class PoolSettings(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """What can differ from pool to pool."""

    vm_size: Annotated[Annotated[str, Field(pattern=r"^[A-Za-z]+_[\w-]{1,60}$")] | None, LeftOutIfEmpty] = None
    """Green's size, such as Standard_D8ds_v6. The default is blue's."""
    os_sku: Annotated[Annotated[str, BeforeValidator(_os_sku)] | None, LeftOutIfEmpty] = None
    """The new nodes' operating system, such as AzureLinux3 or Ubuntu2404. The default is the pool's own."""
    node_image: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] | None = None
    """The image that green has to get. If it would get another, the plan is blocked. By default it gets the newest."""
    initial_size: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many nodes green starts with. The default is one batch."""
    batch_size: Annotated[str, BeforeValidator(_batch_size)] = "10%"
    """How many nodes are drained together: a count, or a percentage that is rounded up. There may be at most 100
    batches."""
    batch_soak_minutes: Annotated[int, Field(ge=0, le=1440)] = 15
    """How long the health gates watch after each batch."""
    pool_soak_minutes: Annotated[int, Field(ge=0, le=10080)] = 60
    """How long the health gates watch once every pod is on a new node."""
    drain_timeout_minutes: Annotated[int, Field(ge=1, le=1440)] = 30
    """How long a batch may take before it counts as stuck."""
    max_restarts: Annotated[int, Field(ge=0, le=1000)] = 2
    """How many more restarts a pod on a new node may have than its owner's pods had before."""


class ReplacingParameters(PoolSettings, Parameters, frozen=True):
    reads_its_own_gates = True

    # The hash of blue-green has always covered them, even where there are none.
    gates: Gates = ()
    second_approval: bool = True
    """Whether to ask again, with the same hash, before blue is deleted."""
    waived_budgets: Annotated[
        tuple[Annotated[str, Field(pattern=r"^[a-z0-9.-]+/[a-z0-9.-]+$")], ...],
        BeforeValidator(_names),
        Field(max_length=100),
    ] = ()
    """PodDisruptionBudgets whose operators make way once nodes are cordoned, as namespace/name with commas between."""
