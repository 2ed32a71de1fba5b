"""Adopts runs that have lost their orchestration, at start-up and every five minutes."""

import azure.durable_functions as df
import azure.functions as func

from activities.engine.bugs import describe_bug
from shared import services
from triggers import engine

blueprint = df.Blueprint()


@blueprint.timer_trigger(arg_name="timer", schedule="0 */5 * * * *", run_on_startup=True, use_monitor=False)
@blueprint.durable_client_input(client_name="client")
def watchdog(timer: func.TimerRequest, client: df.SyncDurableFunctionsClient) -> None:
    app = services.current()
    for run_id in app.ledger.open_run_ids():
        try:
            engine.tend(app, client, app.ledger.run(run_id))
        except Exception as error:
            # One bad record must not leave another cluster stopped.
            describe_bug(error, f"the watchdog, on run {run_id}")
    if app.outbox:
        app.outbox.flush()
