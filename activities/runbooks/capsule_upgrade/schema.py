"""Holds an object against a CRD's schema, where the server cannot be asked."""

import re
from collections.abc import Iterator
from typing import Any

from shared.kube.client import Json

_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
}


def misfits(value: Any, schema: Json, path: str) -> Iterator[str]:
    """Names fields and never their values, which come from the user's Helm values."""
    if value is None:
        return
    if not isinstance(value, _TYPES.get(schema.get("type", ""), object)):
        yield f"{path} is not of the type {schema['type']}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{path} is none of the allowed values"
    elif isinstance(value, str) and not _matches(value, schema.get("pattern", "")):
        yield f"{path} does not match {schema['pattern']}"
    elif isinstance(value, list):
        for item in value:
            yield from misfits(item, schema.get("items") or {}, f"{path}[]")
    elif isinstance(value, dict):
        known = schema.get("properties") or {}
        for name in schema.get("required") or []:
            if value.get(name) is None and "default" not in known.get(name, {}):
                yield f"{path}.{name} is required"
        for name in sorted(known.keys() & value.keys()):
            yield from misfits(value[name], known[name], f"{path}.{name}")


def _matches(value: str, pattern: str) -> bool:
    """The server has Go's expressions. One that Python does not know is left to it."""
    try:
        return re.search(pattern, value) is not None
    except re.error:
        return True


def with_defaults(value: Any, schema: Json) -> Any:
    """As the server hands it out under a later CRD."""
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items") or {}) for item in value]
    if not isinstance(value, dict):
        return value
    known = schema.get("properties") or {}
    defaults = {name: field["default"] for name, field in known.items() if "default" in field}
    return {name: with_defaults(item, known.get(name, {})) for name, item in (defaults | value).items()}
