"""The rollout file, which is also the body of POST /api/rollouts."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from shared.models.failure import BadInput, first_mistake
from shared.models.requests import AboutATicket, Command, LeftOutIfEmpty, Remark, Ticket
from shared.models.rollout import RETRIED_BY_DEFAULT, RetriedState
from shared.models.tags import ARE_NAMES, AnyTags, TagValue, as_list, as_text
from shared.models.wave_rules import WaveRules

MAX_WAVES = 50
MAX_CLUSTERS = 5000
MAX_BY_TAG = 100


class BadField(BadInput):
    """The message starts with the field's path, by which the command finds its line."""

    def __init__(self, *path: str | int, cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, path))}: {cause}")


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000), BeforeValidator(as_text)]
Texts = Annotated[
    list[Text],
    Field(min_length=1, max_length=MAX_CLUSTERS),
    BeforeValidator(as_list, json_schema_input_type=list[str] | str),
]


def _as_if_typed(given: Any) -> Any:
    if not isinstance(given, dict):
        return {} if given is None else given
    return {name: as_text(value) for name, value in given.items()}


AsIfTyped = BeforeValidator(_as_if_typed)
# By the path of the field that has them.
ParameterSets = dict[tuple[str | int, ...], dict[str, Any]]


class Choices(BaseModel, extra="forbid"):
    parameters: Annotated[dict[str, Any], AsIfTyped, Field(description="The runbook's parameters, by name.")] = {}
    waivers: Annotated[dict[str, Remark], AsIfTyped, Field(description="A reason for each CHECK or CHECK@OBJECT.")] = {}
    deferrals: Annotated[
        dict[str, Remark],
        AsIfTyped,
        LeftOutIfEmpty,
        Field(description="The same, for what has to pass only in the window."),
    ] = {}


class ByTag(BaseModel, extra="forbid"):
    tags: Annotated[AnyTags, Field(min_length=1), ARE_NAMES]
    parameters: Annotated[dict[str, Any], AsIfTyped, Field(description="What differs for the clusters with them.")]


class WaveRequest(WaveRules, extra="forbid"):
    """A cluster has to meet every selector that is given."""

    clusters: Annotated[Texts | None, Field(description="Resource ids, group/name, or unique names.")] = None
    tags: Annotated[
        dict[str, TagValue | None] | None,
        Field(min_length=1, description="Tags that a cluster must have. Without a value, any will do."),
    ] = None
    subscriptions: Annotated[Texts | None, Field(description="Ids or names.")] = None
    regions: Annotated[Texts | None, Field(description="Such as westeurope.")] = None
    parameters: Annotated[
        dict[str, Any], AsIfTyped, LeftOutIfEmpty, Field(description="What differs for this wave's clusters.")
    ] = {}

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if not (self.clusters or self.tags or self.subscriptions or self.regions):
            raise ValueError("a wave needs clusters, tags, subscriptions or regions")
        return self


class RolloutRequest(Choices, title="aks-cutover rollout"):
    """One runbook, carried through many clusters in waves."""

    runbook: Annotated[str, Field(max_length=100, description="See `aks-cutover runbooks`.")]
    ticket: Annotated[
        Ticket | None,
        BeforeValidator(as_text, json_schema_input_type=Ticket | float | bool | None),
        LeftOutIfEmpty,
        AboutATicket,
    ] = None
    by_tag: Annotated[
        list[ByTag],
        LeftOutIfEmpty,
        Field(max_length=MAX_BY_TAG, description="Parameters by tag. They outrank a wave's, and a later entry wins."),
    ] = []
    overrides: Annotated[
        dict[str, Choices], Field(max_length=MAX_CLUSTERS, description="By cluster: what differs for it.")
    ] = {}
    waves: Annotated[list[WaveRequest], Field(min_length=1, max_length=MAX_WAVES)]
    schema_url: Annotated[str | None, Field(alias="$schema", exclude=True, description="For editors.")] = None

    @field_validator("overrides", mode="before")
    @classmethod
    def _null_is_empty(cls, given: Any) -> Any:
        return {} if given is None else given

    @field_validator("by_tag", mode="before")
    @classmethod
    def _null_is_none(cls, given: Any) -> Any:
        return [] if given is None else given

    def parameter_sets(self) -> ParameterSets:
        """All that the request gives, the lowest in rank first."""
        sets: ParameterSets = {(): self.parameters}
        sets |= {("waves", number): wave.parameters for number, wave in enumerate(self.waves)}
        sets |= {("by_tag", number): entry.parameters for number, entry in enumerate(self.by_tag)}
        return sets | {("overrides", cluster): choices.parameters for cluster, choices in self.overrides.items()}

    @classmethod
    def checked(cls, given: Any) -> Self:
        if not isinstance(given, dict):
            raise BadInput("A rollout is a mapping with `runbook` and `waves`.")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            path, cause = first_mistake(error, _fields_at)
            raise (BadField(*path, cause=cause) if path else BadInput(cause)) from None


class RetryRequest(Command):
    states: Annotated[list[RetriedState], Field(min_length=1, max_length=10)] = list(RETRIED_BY_DEFAULT)


def _fields_at(path: list[str]) -> list[str]:
    inner: dict[str, type[BaseModel]] = {"waves": WaveRequest, "by_tag": ByTag}
    owner = inner.get(path[0], Choices) if len(path) == 3 else RolloutRequest if len(path) == 1 else None
    return [name for name in owner.model_fields if name != "schema_url"] if owner else []


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | RolloutRequest.model_json_schema()
