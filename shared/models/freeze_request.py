"""The body of POST /api/freezes."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from shared.models.failure import BadInput
from shared.models.freeze import Freeze
from shared.models.record import Caller, new_id
from shared.models.requests import Remark, RequestBody
from shared.models.tags import Tags, TagSelector

# Every turn of a run reads all the freezes, and its messages quote them.
MAX_REASON = 500
MAX_TAGS = 10
_YEARS = range(2000, 2200)


def _instant(given: Any) -> datetime:
    """Pydantic would take `2030` for seconds since 1970."""
    try:
        at = datetime.fromisoformat(given.strip())
    except (AttributeError, ValueError):
        raise ValueError("must be a time such as 2030-12-20T18:00Z or 2030-12-20T19:00+01:00") from None
    if at.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}. Without `until`, it lasts until lifted")
    if at.tzinfo is None:
        raise ValueError(f"has no time zone. Write {at:%Y-%m-%dT%H:%M}Z for UTC, or add an offset such as +01:00")
    return at.astimezone(UTC)


Instant = Annotated[datetime, BeforeValidator(_instant)]


class FreezeRequest(RequestBody):
    reason: Annotated[Remark, Field(description=f"Why, in up to {MAX_REASON} characters.")]
    starts: Annotated[Instant | None, Field(alias="from", description="By default, or if it has passed, now.")] = None
    until: Annotated[Instant | None, Field(description="Without it, the freeze lasts until it is lifted.")] = None
    tags: TagSelector | None = None

    @field_validator("reason")
    @classmethod
    def _is_brief(cls, reason: str) -> str:
        if not 0 < len(reason) <= MAX_REASON:
            raise ValueError(f"must say why, in up to {MAX_REASON} characters")
        return reason

    @field_validator("tags")
    @classmethod
    def _can_match(cls, tags: Tags | None) -> Tags | None:
        """A freeze that matches nothing looks just like one that holds."""
        tidy = {name.strip(): (value or "").strip() or None for name, value in (tags or {}).items()}
        if len(tidy) > MAX_TAGS:
            raise ValueError(f"a freeze takes up to {MAX_TAGS}")
        if len({name.lower() for name in tidy}) < len(tags or {}):
            raise ValueError("a cluster has one value for a tag, so add a freeze for each value")
        if not all(name and f"{name}{value}".isprintable() for name, value in tidy.items()):
            raise ValueError("each needs a name, and must be printable text on one line")
        return tidy or None

    def made(self, by: Caller, now: datetime) -> Freeze:
        starts, until = max(self.starts or now, now), self.until
        if until and until <= now:
            raise BadInput(f"until: {until:%Y-%m-%d %H:%M} UTC has passed: it is {now:%Y-%m-%d %H:%M} UTC.")
        if until and until <= starts:
            raise BadInput(f"until: {until:%Y-%m-%d %H:%M} UTC is not after from, {starts:%Y-%m-%d %H:%M} UTC.")
        tags = self.tags or {}
        return Freeze(id=new_id(now), reason=self.reason, starts=starts, until=until, tags=tags, by=by, created_at=now)
