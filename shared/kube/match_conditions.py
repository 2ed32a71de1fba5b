"""A webhook's match conditions, which are written in CEL."""

import json
import re
from functools import lru_cache

from shared.importing import IMPORTING
from shared.kube.client import Json

_LONGEST = 4000
# A check knows only a part of a future request, and `has()` would take the rest for absent.
_ASKS_FOR_MORE = re.compile(r"\bhas\(\s*(?!object\.metadata\.(labels|namespace)\b|request\.(namespace|subResource)\b)")
_FIELD = re.compile(r"\b(?:request|object|oldObject|authorizer)\b[\w.]*")
_ABOUT_NAMES = re.compile(
    r"request\.(operation|namespace|resource|subResource|dryRun|userInfo\.(username|groups))\b"
    r"|object\.metadata\.(labels|namespace)\b"
)


def without_secrets(condition: Json) -> Json:
    """For a world file, which holds names and labels anyway. Any other expression could not be judged from it."""
    fields = _FIELD.findall(str(condition.get("expression")))
    kept = ("name", "expression") if fields and all(map(_ABOUT_NAMES.match, fields)) else ("name",)
    return {name: condition[name] for name in kept if name in condition}


def holds(expression: str, variables: Json) -> bool | None:
    """None if it needs more than the variables give, or a function that only Kubernetes has."""
    if len(expression) > _LONGEST or _ASKS_FOR_MORE.search(expression):
        return None
    # Most conditions look at the request alone, and then one answer serves for every pod of a namespace.
    used = {name: value for name, value in variables.items() if name in expression}
    return _evaluated(expression, json.dumps(used))


@lru_cache(maxsize=1024)
def _evaluated(expression: str, variables: str) -> bool | None:
    with IMPORTING:
        from celpy import Environment, adapter, celparser, celtypes, evaluation

    environment = Environment()
    try:
        given = {name: adapter.json_to_cel(value) for name, value in json.loads(variables).items()}
        answer = environment.program(environment.compile(expression)).evaluate(given)
    except (celparser.CELParseError, evaluation.CELEvalError, RecursionError, TypeError, ValueError):
        return None
    return bool(answer) if isinstance(answer, bool | celtypes.BoolType) else None
