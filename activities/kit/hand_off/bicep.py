"""Writes Bicep."""

import json
import re
from typing import Any

_ESCAPES = {"\\": "\\\\", "'": "\\'", "${": "\\${", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class Expression(str):
    """Bicep evaluates it. Any other string stays text."""


def value(given: Any) -> str:
    if isinstance(given, Expression):
        return given
    if isinstance(given, str):
        return "'" + re.sub(r"[\\'\n\r\t]|\$\{", lambda found: _ESCAPES[found[0]], given) + "'"
    if isinstance(given, dict):
        return _enclosed("{}", [f"{_key(name)}: {value(item)}" for name, item in given.items()])
    if isinstance(given, list):
        return _enclosed("[]", list(map(value, given)))
    if isinstance(given, float):
        # Bicep has whole numbers only.
        return str(int(given)) if given.is_integer() else f"json('{given}')"
    return json.dumps(given)


def comment(*lines: str) -> str:
    return "".join(f"// {line}".rstrip() + "\n" for line in "\n".join(lines).splitlines())


def _key(name: str) -> str:
    return name if re.fullmatch(r"(?!(null|true|false)$)[A-Za-z]\w*", name, re.ASCII) else value(name)


def _enclosed(brackets: str, entries: list[str]) -> str:
    lines = [f"  {line}" for entry in entries for line in entry.split("\n")]
    return "\n".join([brackets[0], *lines, brackets[1]]) if entries else brackets
