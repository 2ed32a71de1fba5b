"""Choosing clusters by their tags, in whichever file or request that is done."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from shared.models.failure import BadInput


def as_text(given: Any) -> Any:
    """YAML makes a number of `tier: 1` and of `1.31`. They mean what they would after --set."""
    if isinstance(given, bool):
        return str(given).lower()
    return str(given) if isinstance(given, int | float) else given


def as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _are_names(wanted: dict[str, str | None]) -> dict[str, str | None]:
    """`{env=prod}` and `{env:prod}` are each a name without a value, and would silently match nothing."""
    for name in (name for name, value in wanted.items() if value is None and set(name) & set("=:")):
        raise ValueError(
            f"{name[:60]!r} is read as a name without a value, and a name with = or : needs one. "
            "In YAML, write NAME: VALUE, with a space"
        )
    return wanted


TagValue = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
Tags = dict[str, str | None]
AnyTags = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=512)], Annotated[TagValue, Field(max_length=256)] | None],
    Field(max_length=50, description="Tags that a cluster must have. Without a value, any will do."),
]
ARE_NAMES = AfterValidator(_are_names)
TagSelector = Annotated[AnyTags, ARE_NAMES]


def has_tags(tags: Mapping[str, str | None], wanted: Mapping[str, str | None]) -> bool:
    """Azure ignores the case of a tag's name. A value of None asks only that the tag be there."""
    found = {name.lower(): value for name, value in tags.items()}
    return all((has := found.get(name.lower())) is not None and _is(has, value) for name, value in wanted.items())


def _is(has: str, value: str | None) -> bool:
    """YAML reads `True` as it reads `true`."""
    return value in {None, has} or (value in {"true", "false"} and value == has.lower())


def read_tags(given: Iterable[str]) -> Tags:
    """Each is NAME or NAME=VALUE."""
    found: Tags = {}
    for name, equals, value in (map(str.strip, tag.partition("=")) for tag in given):
        if name in found:
            raise BadInput(f"The tag {name[:100]} is given twice, and a cluster has one value for it.")
        found[name] = value if equals else None
    return found


def in_words(wanted: Mapping[str, str | None]) -> str:
    return ", ".join(name if value is None else f"{name}={value}" for name, value in wanted.items())
