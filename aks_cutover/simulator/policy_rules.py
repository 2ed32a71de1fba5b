"""The part of Azure Policy's documented language that judges a resource by its type, place, tags and size."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from aks_cutover.simulator.wire import Json


class NotUnderstood(Exception):
    pass


_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": lambda value, wanted: value is not None and _text(value) == _text(wanted),
    "in": lambda value, wanted: value is not None and _text(value) in map(_text, wanted),
    "like": lambda value, wanted: value is not None and fnmatchcase(_text(value), _text(wanted)),
    "contains": lambda value, wanted: value is not None and _text(wanted) in _text(value),
    "containskey": lambda value, wanted: _text(wanted) in (value or {}),
    "exists": lambda value, wanted: _text(value is not None) == _text(wanted),
}
_TERM = r"parameters\('([^']*)'\)|'([^']*)'"


def holds(condition: Json, fields: Json, parameters: Json) -> bool | None:
    """None where it depends on something that is not understood. Names in `fields` are in lower case."""
    parts = folded(condition)
    if "not" in parts:
        inner = holds(parts["not"], fields, parameters)
        return None if inner is None else not inner
    for name, decisive in (("allof", False), ("anyof", True)):
        if name in parts:
            answers = [holds(part, fields, parameters) for part in parts[name]]
            return decisive if decisive in answers else None if None in answers else not decisive
    try:
        return _compared(parts, fields, parameters)
    except NotUnderstood:
        return None


def resolved(value: Any, parameters: Json) -> Any:
    """Of the template functions, only `parameters` and a `concat` of those and of text."""
    if isinstance(value, list):
        return [resolved(item, parameters) for item in value]
    if not (isinstance(value, str) and value.startswith("[")):
        return value
    if not re.fullmatch(rf"\[(?:{_TERM}|concat\((?:\s*(?:{_TERM})\s*,?)+\))\]", value):
        raise NotUnderstood
    terms = [parameters.get(name.lower()) if name else text for name, text in re.findall(_TERM, value)]
    if None in terms or (len(terms) > 1 and not all(isinstance(term, str) for term in terms)):
        raise NotUnderstood
    return terms[0] if len(terms) == 1 else "".join(map(str, terms))


def folded(names: Json | None) -> Json:
    return {name.lower(): value for name, value in (names or {}).items()}


def _compared(parts: Json, fields: Json, parameters: Json) -> bool:
    operator = next((name for name in parts if name.removeprefix("not") in _TESTS), None)
    if operator is None or "field" not in parts:
        raise NotUnderstood
    field, wanted = _text(resolved(parts["field"], parameters)), resolved(parts[operator], parameters)
    if tag := re.fullmatch(r"tags(?:\.(.+)|\['?(.+?)'?\])", field):
        value = fields["tags"].get(tag[1] or tag[2])
    elif (value := fields.get(field)) is None:
        raise NotUnderstood
    if field == "location":
        # West Europe is westeurope.
        wanted = [place.replace(" ", "") for place in wanted] if isinstance(wanted, list) else wanted.replace(" ", "")
    return _TESTS[operator.removeprefix("not")](value, wanted) != operator.startswith("not")


def _text(value: Any) -> str:
    return str(value).lower()
