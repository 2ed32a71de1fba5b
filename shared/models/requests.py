"""What callers send."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    field_validator,
)

from shared.models.failure import BadInput, explain
from shared.models.window import Window


def _printable(text: str) -> str:
    text = re.sub(r"\r\n?|[\u2028\u2029]", "\n", text)
    if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise ValueError("must not hold control characters")
    return text


def _one_line(text: str) -> str | None:
    """A pipeline's input that was left blank is no ticket."""
    if not text.isprintable():
        raise ValueError("must be printable text on one line")
    return text or None


def _not_a_flag(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("must be a number")
    return given


# For a field that came later, so that a request without it is still known again by its Idempotency-Key.
LeftOutIfEmpty = Field(exclude_if=lambda given: not given)
NotAFlag = BeforeValidator(_not_a_flag)
Remark = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000), AfterValidator(_printable)]
Ticket = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(_one_line)]
AboutATicket = Field(description="The change ticket, for pages, events and reports. One line of up to 200 characters.")


class RequestBody(BaseModel, extra="forbid"):
    @classmethod
    def checked(cls, given: Any) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise BadInput(explain(error)) from None


class RunRequest(RequestBody):
    runbook: Annotated[str, Field(max_length=100)]
    cluster: Annotated[str, Field(max_length=1000)]
    parameters: dict[str, Any] = {}
    waivers: dict[str, Remark] = {}
    deferrals: Annotated[dict[str, Remark], LeftOutIfEmpty] = {}
    window: Window | None = None
    ticket: Annotated[Ticket | None, LeftOutIfEmpty, AboutATicket] = None

    @field_validator("parameters", "waivers", "deferrals", mode="before")
    @classmethod
    def _null_is_empty(cls, given: Any) -> Any:
        return {} if given is None else given


class Command(BaseModel, extra="forbid"):
    comment: Remark | None = None


class DecisionRequest(Command):
    decision: Literal["approve", "reject"]
    plan_hash: Annotated[str, Field(max_length=200)]
    gate: Annotated[
        str | None, Field(max_length=200, description="The gate that is meant, since one plan can ask twice.")
    ] = None


class ResumeRequest(Command):
    done_by_hand: StrictBool = False
