"""Finds the app's functions, and calls them as the Functions worker does: through their bindings' converters."""

import asyncio
import inspect
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import azure.functions as func
from azure.functions.meta import Datum


@dataclass(frozen=True)
class Function:
    name: str
    trigger: dict[str, Any]
    bindings: list[dict[str, Any]]
    code: Callable[..., Any]

    def invoke(self, trigger: Datum, client: str, runner: asyncio.Runner | None = None) -> Any:
        """Returns the encoded value of the result."""
        converters = func.get_binding_registry()
        arguments = {}
        for binding in self.bindings:
            if binding is self.trigger or binding["type"] == "durableClient":
                datum = trigger if binding is self.trigger else Datum(type="string", value=client)
                arguments[binding["name"]] = converters.get(binding["type"]).decode(datum, trigger_metadata={})
        result = self.code(**arguments)
        if inspect.iscoroutine(result):
            result = runner.run(result) if runner else asyncio.run(result)
        if result is None:
            return None
        output = next((binding for binding in self.bindings if binding["name"] == "$return"), self.trigger)
        return converters.get(output["type"]).encode(result, expected_type=None).value


@cache
def discover() -> dict[str, Function]:
    """The SDK lets an app be indexed only once in a process."""
    os.environ.setdefault("AZURE_FUNCTIONS_DURABLE_STRICT_TYPING", "1")
    from function_app import app

    return index(app)


def index(app: func.FunctionRegister) -> dict[str, Function]:
    found = {}
    for function in app.get_functions():
        bindings = [json.loads(raw) for raw in function.get_raw_bindings()]
        trigger = next(binding for binding in bindings if binding["type"].endswith("Trigger"))
        name = str(function.get_function_name())
        found[name] = Function(name, trigger, bindings, function.get_user_function())
    return found
