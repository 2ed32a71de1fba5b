"""The `if` of an Azure Policy rule, held against a resource of which only a part is known. None stands for unknown."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

_ARGUMENT = r"'[^']*'|parameters\('[^']*'\)"
_TAG = re.compile(r"tags(?:\.(.+)|\['(.+)'\]|\[(.+)\])")
_NEGATED = {"notequals", "notin", "notlike", "notcontains", "notcontainskey", "notmatch", "notmatchinsensitively"}


@dataclass(frozen=True)
class Subject:
    # By lower-cased field or alias.
    fields: Mapping[str, str]
    tags: Mapping[str, str]


def resolved(value: Any, parameters: Mapping[str, Any]) -> Any:
    """Of the template language, only `parameters` and `concat`. The names of `parameters` are in lower case."""
    if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
        return value
    call = re.fullmatch(rf"(?i)\[\s*(concat\()?((?:\s*(?:{_ARGUMENT})\s*,?)+)(?(1)\))\s*\]", value)
    parts = [
        part[1:-1] if part.startswith("'") else parameters.get(part.split("'")[1].lower())
        for part in (re.findall(f"(?i){_ARGUMENT}", call[2]) if call else [])
    ]
    if len(parts) == 1:
        return parts[0]
    return "".join(map(str, parts)) if parts and all(isinstance(part, str) for part in parts) else None


def holds(condition: Mapping[str, Any], subject: Subject, parameters: Mapping[str, Any]) -> bool | None:
    given = {name.lower(): value for name, value in condition.items()}
    if "not" in given:
        return _not(holds(given["not"], subject, parameters))
    if "allof" in given:
        return _all(holds(part, subject, parameters) for part in given["allof"])
    if "anyof" in given:
        return _not(_all(_not(holds(part, subject, parameters)) for part in given["anyof"]))
    as_value = re.fullmatch(r"(?i)\[field\('([^']+)'\)\]", str(given.get("value")))
    field = as_value[1] if as_value and given.pop("value") else resolved(given.pop("field", None), parameters)
    if not isinstance(field, str) or len(given) != 1:
        return None
    ((operator, operand),) = given.items()
    name, wanted = field.lower(), resolved(operand, parameters)
    tags = {key.lower(): value for key, value in subject.tags.items()}
    if tag := _TAG.fullmatch(name):
        value: Any = tags.get(tag[tag.lastindex or 0])
    elif name == "tags" or name in subject.fields:
        value = tags if name == "tags" else subject.fields[name]
    else:
        return None
    if wanted is None:
        return None
    is_negated = operator in _NEGATED
    answer = _compare(operator.removeprefix("not") if is_negated else operator, value, wanted, name == "location")
    return _not(answer) if is_negated else answer


def _compare(operator: str, value: Any, wanted: Any, is_location: bool) -> bool | None:
    def folded(text: Any) -> str:
        return str(text).lower().replace(" ", "") if is_location else str(text).lower()

    if operator == "exists":
        return (value not in (None, {})) == (folded(wanted) == "true")
    if isinstance(value, dict):
        return folded(wanted) in value if operator == "containskey" else None
    text = folded("" if value is None else value)
    match operator:
        case "equals":
            return text == folded(wanted)
        case "in" if isinstance(wanted, list):
            return text in map(folded, wanted)
        case "contains":
            return folded(wanted) in text
        case "match" | "matchinsensitively":
            pattern = "".join(
                {"#": "[0-9]", "?": "[A-Za-z]", ".": "."}.get(sign, re.escape(sign)) for sign in str(wanted)
            )
            return bool(re.fullmatch(pattern, str(value or ""), re.NOFLAG if operator == "match" else re.IGNORECASE))
        case "like":
            start, star, end = folded(wanted).partition("*")
            return text.startswith(start) and text[len(start) :].endswith(end) if star else text == start
    return None


def _not(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    return False if False in given else None if None in given else True
