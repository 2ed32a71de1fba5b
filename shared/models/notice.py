"""What people are to be told: first as it is stored with its cause, and then in each destination's outbox."""

from datetime import datetime

from pydantic import BaseModel

from shared.models.destination import Kind


class Notice(BaseModel, frozen=True):
    at: datetime
    kind: Kind
    # The id of a run or of a rollout.
    about: str
    # Of a run, its cluster. Of a rollout, its id.
    name: str
    runbook: str
    ticket: str | None = None
    rollout: str | None = None
    wave: int | None = None
    # Others of its wave and kind may follow, and share its message.
    gathers: bool = False
    condition: str = ""
    detail: str
    advice: str
    # What its record asked of a person then. Once that differs, the notice is out of date.
    asks: str = ""
    # It tells of something that no later notice of its run replaces, such as a hook that has failed.
    lasts: bool = False

    @property
    def is_about_a_run(self) -> bool:
        return self.about != self.rollout


class Request(BaseModel, frozen=True):
    about: str
    name: str
    asks: str


class Message(BaseModel):
    at: datetime
    kind: Kind
    # These two say whose tags count, should the message have to be routed again.
    about: list[str]
    wave: int | None
    title: str
    # The link stands between the two, so that a service which cuts a long message short keeps it.
    lead: list[str]
    page: str
    details: list[str]
    # The notices behind it that can go out of date.
    requests: list[Request] = []
    # The outboxes that there were when it was routed.
    offered_to: list[str] = []
    # A digest for each recipient that has it, of a destination with several.
    taken_by: list[str] = []
    tries: int = 0
    trouble: str | None = None
    not_before: datetime | None = None
