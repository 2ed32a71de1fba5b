"""invoke_app.py FOLDER: runs the demo migration with azure-functions-runtime making every call of the app.

The local host stands in for the Functions host. It sends the runtime real InvocationRequest messages, and reads its
InvocationResponse messages, each as bytes in between.
"""

import ast
import asyncio
import json
import logging
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import azure_functions_runtime as runtime
from azure.functions.meta import Datum
from google.protobuf import descriptor_pb2, descriptor_pool, duration_pb2, message_factory, timestamp_pb2

sys.path.insert(0, sys.argv[1])

from aks_cutover.cli.options import DEMO_WORLD
from aks_cutover.host import host
from aks_cutover.host.functions import Function
from aks_cutover.host.routes import EVENT_GRID_PATH, dispatch
from aks_cutover.simulator.world_file import read_world

PUBLISHED = Path(sys.prefix, "worker/azure_functions_worker/protos")
FILES = ["shared/NullableTypes_pb2.py", "identity/ClaimsIdentityRpc_pb2.py", "FunctionRpc_pb2.py"]
# Only indexing uses these, and the published definitions are older than they are.
OF_INDEXING = {"WorkerInitResponse", "WorkerMetadata", "FunctionMetadataResponse", "RpcFunctionMetadata"}


def brought_up_to_date(definitions):
    """Adds the two things that the runtime reads of an invocation, and that the host has gained since."""
    field, prefix = descriptor_pb2.FieldDescriptorProto, f".{definitions.package}"
    context = definitions.message_type.add(name="RetryContext")
    context.field.add(name="retry_count", number=1, type=field.TYPE_INT32)
    context.field.add(name="max_retry_count", number=2, type=field.TYPE_INT32)
    context.field.add(name="exception", number=3, type_name=f"{prefix}.RpcException")
    messages = {message.name: message for message in definitions.message_type}
    messages["InvocationRequest"].field.add(name="retry_context", number=6, type_name=f"{prefix}.RetryContext")
    messages["ParameterBinding"].oneof_decl.add(name="rpc_data")
    next(found for found in messages["ParameterBinding"].field if found.name == "data").oneof_index = 0
    return definitions


class Messages:
    """Microsoft's own definitions. Their generated code is too old for today's protobuf, so only they are read."""

    def __init__(self):
        assert PUBLISHED.is_dir(), f"{PUBLISHED} is missing. `make test` installs it."
        self._pool = descriptor_pool.DescriptorPool()
        for known in (duration_pb2, timestamp_pb2):
            self._pool.AddSerializedFile(known.DESCRIPTOR.serialized_pb)
        for name in FILES:
            nodes = ast.walk(ast.parse((PUBLISHED / name).read_text()))
            [found] = [node for node in nodes if isinstance(node, ast.keyword) and node.arg == "serialized_pb"]
            definitions = descriptor_pb2.FileDescriptorProto.FromString(found.value.value)
            self._pool.Add(brought_up_to_date(definitions) if name == FILES[-1] else definitions)

    def __getattr__(self, name):
        if name in OF_INDEXING:
            return SimpleNamespace
        package = "" if name.startswith("Nullable") else "AzureFunctionsRpcMessages."
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(package + name))


protos = Messages()
succeeded, failed, logged = Counter(), [], []


def over_the_wire(message):
    return type(message).FromString(message.SerializeToString())


def typed(datum):
    if datum.type != "http":
        return protos.TypedData(**{datum.type: datum.value})
    parts = datum.value
    maps = {name: {key: item.value for key, item in parts[name].items()} for name in ("headers", "query", "params")}
    request = protos.RpcHttp(method=parts["method"].value, url=parts["url"].value, body=typed(parts["body"]), **maps)
    return protos.TypedData(http=request)


def plain(data):
    """In the form that the local host expects of a function."""
    kind = data.WhichOneof("data")
    if kind != "http":
        return getattr(data, kind) if kind else None
    return {
        "status_code": Datum(type="string", value=data.http.status_code),
        "headers": {name: Datum(type="string", value=value) for name, value in data.http.headers.items()},
        "cookies": [{cookie.name: SimpleNamespace(OutputString=cookie.name.strip)} for cookie in data.http.cookies],
        "body": Datum(type="bytes", value=plain(data.http.body)),
    }


class ThroughTheRuntime(Function):
    def invoke(self, trigger, client, runner=None):
        given = {self.trigger["name"]: trigger} | {
            binding["name"]: Datum(type="string", value=client)
            for binding in self.bindings
            if binding["type"] == "durableClient"
        }
        inputs = [protos.ParameterBinding(name=name, data=typed(datum)) for name, datum in given.items()]
        request = protos.InvocationRequest(invocation_id=str(uuid4()), function_id=self.code, input_data=inputs)
        message = over_the_wire(protos.StreamingMessage(invocation_request=request))
        response = over_the_wire(loop.run(runtime.invocation_request(SimpleNamespace(request=message))))
        if response.result.status != protos.StatusResult.Success:
            failed.append(f"{self.name}: {response.result.exception.message}")
            raise RuntimeError(failed[-1])
        succeeded[self.name] += 1
        return plain(response.return_value)


def indexed_functions():
    initial = SimpleNamespace(capabilities={}, function_app_directory=sys.argv[1])
    request = SimpleNamespace(request=SimpleNamespace(worker_init_request=initial), properties={"protos": protos})
    started = loop.run(runtime.worker_init_request(request))
    assert started.result.status == protos.StatusResult.Success, started.result.exception
    runtime.start_threadpool_executor()
    functions = {}
    for found in loop.run(runtime.functions_metadata_request(request)).function_metadata_results:
        bindings = list(map(json.loads, found.raw_bindings))
        trigger = next(binding for binding in bindings if binding["type"].endswith("Trigger"))
        functions[found.name] = ThroughTheRuntime(found.name, trigger, bindings, found.function_id)
    return functions


def play():
    from aks_cutover.host.rehearsal import Rehearsal
    from shared.settings import Settings

    with Rehearsal(read_world(DEMO_WORLD), settings=Settings(retention_days=30)) as app:

        def post(path, body):
            headers = {"Sec-Fetch-Site": "same-origin", "Content-Type": "application/x-www-form-urlencoded"}
            return dispatch(app.host, "POST", f"http://127.0.0.1{path}", headers, body)

        run = app.play(app.start({"runbook": "vnet-integration", "cluster": "shop-prod"}))
        probe = app.call("POST", "doctor/probes").json()["id"]
        app.host.run_until(lambda: False, timedelta(minutes=30))
        event = {"id": "1", "eventType": "Microsoft.Resources.ResourceWriteSuccess", "subject": run.cluster}
        event |= {"eventTime": "2030-01-07T12:00:00Z", "data": {"resourceUri": run.cluster}}
        post(f"{EVENT_GRID_PATH}?functionName=cluster_events", json.dumps(event).encode())
        found = {
            "state": run.state,
            "happened": [happening.what for happening in app.world.memory.happenings],
            "probe": app.call("GET", f"doctor/probes/{probe}").json()["check"],
            "cookies": post("/api/console/sign-in", b"name=approver").cookies,
            "failed": list(failed),
        }
        post(f"{EVENT_GRID_PATH}?functionName=cluster_events", json.dumps(event | {"eventTime": "noon"}).encode())
        return found | {"malformed": failed[-1], "succeeded": succeeded, "logged": logged}


class Collector(logging.Handler):
    def emit(self, record):
        logged.append((record.name, record.getMessage()))


# As the worker does.
logging.basicConfig(level=logging.INFO, handlers=[Collector()])
with asyncio.Runner() as loop:
    functions = indexed_functions()
    # An app can be indexed only once in a process.
    host.discover = lambda: functions
    print(json.dumps(play()))
