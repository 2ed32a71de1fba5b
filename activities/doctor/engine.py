"""Starts a small orchestration, and tells from its state whether the engine does all that a run needs."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import azure.durable_functions as df
import grpc
from durabletask.client import OrchestrationQuery, OrchestrationStatus, TaskHubGrpcClient
from pydantic import BaseModel

from activities.doctor.check import DoctorCheck
from activities.orchestrations import ENDED
from shared.models.failure import redact

blueprint = df.Blueprint()

PROBE_ID = r"doctor-[0-9a-f]{32}"
# Long enough for whoever started one to have read it.
KEPT_FOR = timedelta(hours=1)
_FIX = (
    "Look for errors of DurableTask in the app's log. With ENGINE=storage, the app's identity needs the Blob, Queue "
    "and Table data roles on its storage account. After a change of ENGINE, run all of `azd up`, and not only a part."
)


class Probe(BaseModel):
    id: str
    finished: bool
    # Not ok while it is unfinished, and then it says how far it has come.
    check: DoctorCheck


@blueprint.activity_trigger(input_name="instance")
@blueprint.durable_client_input(client_name="client")
def signal_probe(instance: str, client: df.SyncDurableFunctionsClient) -> bool:
    client.raise_orchestration_event(instance, "signal")
    return True


def start_probe(client: TaskHubGrpcClient) -> Probe:
    probe_id = f"doctor-{uuid4().hex}"
    earlier = OrchestrationQuery(
        instance_id_prefix="doctor-", created_time_to=datetime.now(UTC) - KEPT_FOR, max_instance_count=100
    )
    try:
        # Retention finds a history by its record, so this also shows that its two calls work.
        for state in client.get_all_orchestration_states(earlier):
            if state.runtime_status in ENDED:
                client.purge_orchestration(state.instance_id, recursive=False)
        client.schedule_new_orchestration("engine_probe", instance_id=probe_id)
    except grpc.RpcError as error:
        return _refused(probe_id, error)
    return read_probe(client, probe_id)


def read_probe(client: TaskHubGrpcClient, probe_id: str) -> Probe:
    try:
        state = client.get_orchestration_state(probe_id)
    except grpc.RpcError as error:
        return _refused(probe_id, error)
    if state is None:
        return _not_ok(probe_id, "The engine has no record of the test orchestration.")
    if state.runtime_status == OrchestrationStatus.COMPLETED:
        message = "A test orchestration ran an activity, slept on a timer and heard an event."
        return Probe(id=probe_id, finished=True, check=DoctorCheck(name="engine", ok=True, message=message))
    if state.runtime_status in ENDED:
        cause = state.failure_details.message if state.failure_details else "It was terminated."
        return _not_ok(probe_id, f"The test orchestration failed. {cause}")
    awaited = state.get_custom_status() or "a worker to take it up"
    return _not_ok(probe_id, f"The test orchestration is still waiting for {awaited}.", finished=False)


def _refused(probe_id: str, error: grpc.RpcError) -> Probe:
    return _not_ok(probe_id, f"The Durable backend answered {error.code().name}. {error.details()}")


def _not_ok(probe_id: str, message: str, *, finished: bool = True) -> Probe:
    check = DoctorCheck(name="engine", ok=False, message=redact(message)[:1000], fix=_FIX)
    return Probe(id=probe_id, finished=finished, check=check)
