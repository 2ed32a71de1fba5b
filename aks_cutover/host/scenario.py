"""The scenario file: what Azure, other people and operators do around a rehearsed run."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StrictBool, ValidationError, model_validator

from shared.files import BadFile, line_of, parse_document, read_text
from shared.models.failure import first_mistake
from shared.models.progress import StepStatus
from shared.models.requests import NotAFlag
from shared.models.run import State

MAX_BYTES = 1_000_000
MAX_EVENTS = 200
MAX_MINUTES = 30 * 24 * 60
# Stands for the id of the run's cluster in a path.
CLUSTER_ID = "CLUSTER_ID"


def _expression(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def _arm_path(text: str) -> str:
    if not text.lower().startswith(("/subscriptions/", CLUSTER_ID.lower())):
        raise ValueError(f"must start with /subscriptions/ or with {CLUSTER_ID}")
    return text


def _no_framing(headers: dict[str, str]) -> dict[str, str]:
    if any(name.lower().startswith(("content-", "transfer-")) for name in headers):
        raise ValueError("the simulator itself sets those that begin with Content- or Transfer-")
    return headers


_AnyCase = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)
Minutes = Annotated[float, Field(ge=0, le=MAX_MINUTES), NotAFlag]
Method = Annotated[
    Literal["GET", "PUT", "PATCH", "POST", "DELETE"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]
_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]
_HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$", coerce_numbers_to_str=True)]


class _Part(BaseModel, extra="forbid", str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict | cls):
            raise ValueError(f"must be a mapping, with some of: {', '.join(cls.model_fields)}")
        return given


class When(_Part):
    step: str | None = None
    status: Annotated[StepStatus | None, _AnyCase] = None
    state: Annotated[State | None, _AnyCase] = None

    @model_validator(mode="after")
    def _names_a_moment(self) -> Self:
        if not (self.step or self.state) or (self.status and not self.step):
            raise ValueError("needs a step, with or without a status, or a state")
        return self


class Answer(_Part):
    method: Method | None = None
    path: Annotated[str, Field(max_length=1000), AfterValidator(_expression)] = ""
    status: Annotated[int, Field(ge=200, le=599)] = 503
    body: Any = None
    headers: Annotated[dict[_HeaderName, _HeaderValue], AfterValidator(_no_framing)] = {}
    # The connection is cut instead.
    lost: StrictBool = False
    minutes: Minutes | None = None

    @model_validator(mode="after")
    def _answers(self) -> Self:
        if not (self.lost or "status" in self.model_fields_set):
            raise ValueError("needs a status, or lost: true")
        return self


class OutsideRequest(_Part):
    method: Method
    path: Annotated[str, Field(max_length=2000), AfterValidator(_arm_path)]
    body: Any = None
    merge: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.body is not None and self.merge is not None:
            raise ValueError("takes a body or a merge, not both")
        if self.method in {"PUT", "PATCH"} and self.body is None and self.merge is None:
            raise ValueError(f"a {self.method} needs a body or a merge. To send it back unchanged: merge: {{}}")
        return self


class Outage(_Part):
    of: Annotated[Literal["token", "store", "engine", "kubernetes"], _AnyCase]
    minutes: Minutes


class Event(_Part):
    when: When | None = None
    after_minutes: Minutes = 0
    answer: Answer | None = None
    request: OutsideRequest | None = None
    command: Annotated[Literal["abort", "pause", "resume", "done-by-hand"] | None, _AnyCase] = None
    outage: Outage | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(action is not None for action in (self.answer, self.request, self.command, self.outage)) != 1:
            raise ValueError("needs exactly one of answer, request, command and outage")
        if self.when is None and "when" in self.model_fields_set:
            raise ValueError("its `when` is empty. Name a step or a state, or leave it out")
        return self


class Scenario(_Part):
    linger_minutes: Minutes = 180
    events: Annotated[list[Event], Field(max_length=MAX_EVENTS)]


NOTHING_HAPPENS = Scenario(linger_minutes=0, events=[])
_PARTS: dict[str, type[_Part]] = {"when": When, "answer": Answer, "request": OutsideRequest, "outage": Outage}


@dataclass(frozen=True)
class ScenarioFile:
    path: Path
    text: str
    scenario: Scenario

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path, MAX_BYTES)
        try:
            return cls(path, text, Scenario.model_validate(parse_document(path, text)))
        except ValidationError as error:
            field, cause = first_mistake(error, _fields_at)
            raise _bad_field(path, text, ".".join(field), cause) from None

    def require_steps(self, step_ids: list[str]) -> None:
        """Only the plan knows them. An event that waited for a misspelt step would pass for a good night."""
        for index, event in enumerate(self.scenario.events):
            if event.when and event.when.step and event.when.step not in step_ids:
                cause = f"the plan has no step {event.when.step[:100]!r}. It has: {', '.join(step_ids)}."
                raise _bad_field(self.path, self.text, f"events.{index}.when.step", cause)


def _fields_at(path: list[str]) -> list[str]:
    return list((_PARTS.get(path[-2], Event) if len(path) > 1 else Scenario).model_fields)


def _bad_field(path: Path, text: str, field: str, cause: str) -> BadFile:
    return BadFile(f"{path}, line {line_of(text, field) or 1}: {field or 'the scenario'}: {cause}")
