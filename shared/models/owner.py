"""Who keeps a cluster's desired state, and how a team's own tags say so."""

from typing import Literal, get_args

from pydantic import BaseModel, field_validator

from shared.models.tags import Tags, TagSelector, has_tags

Owner = Literal["none", "terraform", "bicep", "external", "appbox"]
OWNERS: tuple[Owner, ...] = get_args(Owner)
# These change only when somebody applies them, so a plan hands them the change to make.
APPLIED_OWNERS: tuple[Owner, ...] = ("terraform", "bicep", "external")
MAX_OWNER_RULES = 100


class OwnerRule(BaseModel, frozen=True, extra="forbid"):
    tags: TagSelector
    managed_by: Owner

    @field_validator("tags")
    @classmethod
    def _names_a_tag(cls, tags: Tags) -> Tags:
        if not tags:
            raise ValueError("it names no tag, and would declare an owner for every cluster")
        return tags

    def covers(self, tags: Tags) -> bool:
        return has_tags(_folded(tags), _folded(self.tags))


def _folded(tags: Tags) -> Tags:
    """Across an estate, the same tool is spelt in every case."""
    return {name: value and value.strip().lower() for name, value in tags.items()}
