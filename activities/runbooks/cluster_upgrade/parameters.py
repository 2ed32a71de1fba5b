import json
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from activities.kit.blue_green.parameters import PoolName, PoolSettings, ReplacingParameters, Version

Strategy = Literal["blue-green", "rolling"]
_OF_GREEN = ("vm_size", "green_name", "initial_size", "node_image")


class OnePool(PoolSettings, frozen=True):
    strategy: Strategy = "blue-green"
    green_name: PoolName | None = None


def _by_name(given: Any) -> Any:
    try:
        return json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not a JSON object with a pool's name for each key: {error}") from None


class UpgradeParameters(ReplacingParameters, frozen=True):
    required = ("kubernetes_version",)

    kubernetes_version: Version | None = None
    """The version to end at: 1.36.2, or 1.36, which takes what is below it to the newest patch. A survey without it
    takes each cluster's next."""
    strategy: Strategy = "blue-green"
    """How the pools go up: blue-green replaces each with a clone, and with rolling AKS upgrades each in place."""
    pools: Annotated[dict[PoolName, OnePool], BeforeValidator(_by_name), Field(max_length=100)] = Field(default={})
    """By a pool's name, what differs for it, as a JSON object: strategy, green_name, and any parameter from vm_size to
    max_restarts."""
    side_by_side: bool | None = None
    """Whether the green pools all stand beside the blue ones, with one soak and one second approval. By default they
    do if there is room."""

    @field_serializer("pools")
    def _as_given(self, pools: dict[str, OnePool]) -> dict[str, dict[str, Any]]:
        """Written out, a default would override what is set for all pools."""
        return {
            name: {field: getattr(it, field) for field in sorted(it.model_fields_set)} for name, it in pools.items()
        }

    @model_validator(mode="after")
    def _fits_the_strategy(self) -> Self:
        for name, given in [("", self), *self.pools.items()]:
            unused = [field for field in _OF_GREEN if getattr(given, field, None)]
            if unused and self.of_pool(name).strategy == "rolling":
                raise ValueError(f"{unused[0]}{name and f' of pool {name}'} needs the strategy blue-green")
        return self

    def of_pool(self, name: str, *, is_windows: bool = False) -> OnePool:
        """An os_sku for all pools is meant for those of its kind."""
        shared = {field: getattr(self, field, None) for field in OnePool.model_fields}
        if self.os_sku and self.os_sku.startswith("Windows") != is_windows:
            shared["os_sku"] = None
        own = self.pools.get(name) or OnePool()
        given = OnePool(**shared).model_copy(update={field: getattr(own, field) for field in own.model_fields_set})
        return given.model_copy(update=dict.fromkeys(_OF_GREEN)) if given.strategy == "rolling" else given
