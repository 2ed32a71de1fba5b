"""index_app.py FOLDER: has azure-functions-runtime index the app there, and prints what it found."""

import asyncio
import json
import sys
from types import SimpleNamespace

import azure_functions_runtime as runtime


class Message(SimpleNamespace):
    """Stands in for the host's protobuf messages, which the worker's proxy would pass in."""

    Success, Failure = "success", "failure"
    # BindingInfo.Direction, by its numbers.
    out, inout = 1, 2


setattr(Message, "in", 0)


class Messages:
    def __getattr__(self, name):
        return Message


async def main(folder):
    sys.path.insert(0, folder)
    initial = SimpleNamespace(capabilities={}, function_app_directory=folder)
    request = SimpleNamespace(request=SimpleNamespace(worker_init_request=initial), properties={"protos": Messages()})
    started = await runtime.worker_init_request(request)
    metadata = await runtime.functions_metadata_request(request)
    found = {
        "error": started.result.exception.message if started.result.status == Message.Failure else None,
        "functions": [function.name for function in metadata.function_metadata_results or []],
        "modules": list(sys.modules),
    }
    print(json.dumps(found))


asyncio.run(main(sys.argv[1]))
