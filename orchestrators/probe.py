"""For `doctor`: an activity, a timer and an event, as a run uses them. It takes no input and touches nothing."""

from collections.abc import Generator
from datetime import timedelta
from typing import Any

import azure.durable_functions as df
from durabletask import task

blueprint = df.Blueprint()


@blueprint.orchestration_trigger(context_name="context")
def engine_probe(context: task.OrchestrationContext, unused: Any) -> Generator[task.Task[Any], Any]:
    signal = context.wait_for_external_event("signal")
    context.set_custom_status("its activity")
    yield context.call_activity("signal_probe", input=context.instance_id)
    context.set_custom_status("its timer")
    yield context.create_timer(timedelta(seconds=1))
    context.set_custom_status("its event")
    too_late = context.create_timer(timedelta(minutes=1))
    if (yield task.when_any([signal, too_late])) is too_late:
        raise TimeoutError("Its event never arrived, so a run would not wake for an approval.")
    too_late.cancel()
