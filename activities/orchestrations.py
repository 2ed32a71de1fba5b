"""Starts and wakes orchestrations. A failure here loses nothing: the watchdog reads the record."""

import logging

import grpc
from durabletask.client import OrchestrationStatus, TaskHubGrpcClient

from shared.models.record import OrchestratedRecord
from shared.models.run import Run
from shared.models.turns import Lease

log = logging.getLogger(__name__)

ENDED = {OrchestrationStatus.COMPLETED, OrchestrationStatus.FAILED, OrchestrationStatus.TERMINATED}


def launch(client: TaskHubGrpcClient, run: OrchestratedRecord) -> None:
    lease = Lease(run=run.id, epoch=run.epoch, turn=0)
    name = "run" if isinstance(run, Run) else "rollout"
    try:
        client.schedule_new_orchestration(name, input=lease, instance_id=run.instance_id)
    except grpc.RpcError as error:
        log.warning("%s is stored but not started (%s). The watchdog will adopt it.", run.id, error.code())


def wake(client: TaskHubGrpcClient, run: OrchestratedRecord) -> None:
    if run.sleep is None:
        return
    try:
        client.raise_orchestration_event(run.sleep.instance, run.sleep.event)
    except grpc.RpcError as error:
        # Usually that step has just ended, and the next one reads the record anyway.
        log.info("%s was not woken (%s).", run.id, error.code())
