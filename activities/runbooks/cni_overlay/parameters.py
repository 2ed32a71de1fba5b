from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator

from activities.kit.parameters import Parameters


def _range(given: str) -> str:
    try:
        return str(IPv4Network(given.strip()))
    except ValueError as error:
        raise ValueError(f"not an IPv4 range like 10.244.0.0/16: {str(error)[:80]}") from None


class OverlayParameters(Parameters, frozen=True):
    pod_cidr: Annotated[str, AfterValidator(_range)] | None = None
    """The range that pods get their addresses from. By default kubenet keeps its own, and otherwise the plan picks one
    that is clear of every network that it can read."""
    cilium: bool = False
    """Whether to go on to the Cilium data plane, which enforces network policies."""
