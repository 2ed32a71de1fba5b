"""The site file: what a team adds to every run. Nothing in it can come from a request."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from shared.models.destination import Destination
from shared.models.hook import Hook
from shared.models.owner import MAX_OWNER_RULES, Owner, OwnerRule
from shared.models.tags import Tags, has_tags

MAX_HOOKS = 30
MAX_DESTINATIONS = 20


class Site(BaseModel, frozen=True, extra="forbid"):
    hooks: Annotated[list[Hook], Field(max_length=MAX_HOOKS)] = []
    notify: Annotated[list[Destination], Field(max_length=MAX_DESTINATIONS)] = []
    owners: Annotated[list[OwnerRule], Field(max_length=MAX_OWNER_RULES)] = []

    @field_validator("hooks", "notify", "owners", mode="before")
    @classmethod
    def _null_is_empty(cls, given: Any) -> Any:
        return [] if given is None else given

    def hooks_for(self, runbook: str, tags: Tags) -> list[Hook]:
        return [hook for hook in self.hooks if runbook in (hook.runbooks or [runbook]) and has_tags(tags, hook.tags)]

    def owner_of(self, tags: Tags) -> Owner | None:
        return next((rule.managed_by for rule in self.owners if rule.covers(tags)), None)


class WrongSite(Site, frozen=True):
    """Stands in for a file that was refused, in an app that has to go on for its open runs."""

    mistake: str
