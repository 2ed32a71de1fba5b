"""Microsoft's in-memory backend, on our clock and without its known defects.

The stock one runs a thread for each timer, lets timers outlive `continue_as_new`, forgets a child that takes
over 30 seconds, tells no child of its parent, takes an activity's error without a message for success, and hangs at its
history limit.
"""

import heapq
import itertools
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NoReturn, cast

import grpc
from durabletask.internal import helpers
from durabletask.internal import orchestrator_service_pb2 as pb
from durabletask.testing.in_memory_backend import InMemoryOrchestrationBackend, OrchestrationInstance


class _InProcess:
    """What the backend asks of a gRPC call's context."""

    def __init__(self, active: Callable[[], bool] = lambda: True) -> None:
        self.is_active = active

    def abort(self, code: grpc.StatusCode, details: str) -> NoReturn:
        raise OverflowError(details)


class Backend(InMemoryOrchestrationBackend):
    def __init__(self, now: Callable[[], datetime], max_history_size: int = 10_000) -> None:
        super().__init__(max_history_size)
        self._now = now
        self._order = itertools.count()
        self._timers: list[tuple[datetime, int, str, int, object]] = []
        # A token for each instance's current execution, so that a timer knows whether it still belongs.
        self._executions: dict[str, object] = {}
        self._parents: dict[str, tuple[str, int]] = {}
        self.longest_history = 0
        # Azure keeps them until they are purged.
        self.keeps_finished_children = False
        # Sees each history before it is thrown away.
        self.on_history: Callable[[list[pb.HistoryEvent]], None] = lambda events: None

    @property
    def work_available(self) -> threading.Event:
        return self._work_available

    def take(self) -> pb.WorkItem | None:
        """The next piece of work. An orchestration's turn has to be completed before the next is taken."""
        context: Any = _InProcess(lambda: bool(self._orchestration_queue or self._activity_queue))
        with self._lock:
            self._fire_due_timers()
            self._drop_idle_entries()
            item = next(self.GetWorkItems(pb.GetWorkItemsRequest(), context), None)
            if item and item.HasField("orchestratorRequest"):
                request = item.orchestratorRequest
                for event in (*request.newEvents, *self._instances[request.instanceId].dispatched_events):
                    if event.HasField("orchestratorStarted"):
                        event.timestamp.FromDatetime(self._now())
                    if event.HasField("executionStarted") and (parent := self._parents.get(request.instanceId)):
                        event.executionStarted.parentInstance.orchestrationInstance.instanceId = parent[0]
            return item

    def name_of(self, instance_id: str) -> str:
        return self._instances[instance_id].name

    def next_timer(self) -> datetime | None:
        with self._lock:
            while self._timers and self._executions.get(self._timers[0][2]) is not self._timers[0][4]:
                heapq.heappop(self._timers)
            return self._timers[0][0] if self._timers else None

    def complete_turn(self, response: pb.OrchestratorResponse) -> None:
        try:
            self.CompleteOrchestratorTask(response, cast(Any, _InProcess()))
        except OverflowError as error:
            self.fail(response.instanceId, error)

    def complete_activity(self, request: pb.ActivityRequest, result: str | None, error: Exception | None) -> None:
        response = pb.ActivityResponse(instanceId=request.orchestrationInstance.instanceId, taskId=request.taskId)
        if error is not None:
            response.failureDetails.errorType = type(error).__name__
            response.failureDetails.errorMessage = str(error) or type(error).__name__
        elif result is not None:
            response.result.value = result
        self.CompleteActivityTask(response, cast(Any, _InProcess()))

    def fail(self, instance_id: str, error: Exception) -> None:
        with self._lock:
            self._orchestration_in_flight.discard(instance_id)
            if instance := self._instances.get(instance_id):
                failure = pb.CompleteOrchestrationAction(
                    orchestrationStatus=pb.ORCHESTRATION_STATUS_FAILED,
                    failureDetails=helpers.new_failure_details(error),
                )
                self._process_complete_orchestration_action(instance, failure)
                self._notify_waiters(instance_id)

    def reset(self) -> None:
        with self._lock:
            super().reset()  # type: ignore[no-untyped-call]
            self._executions.clear()
            self._parents.clear()

    def _drop_idle_entries(self) -> None:
        # The stock loop sleeps when it finds only these, and it would do so holding our lock.
        while self._orchestration_queue:
            instance = self._instances.get(self._orchestration_queue[0])
            if instance and instance.pending_events and not self._is_terminal_status(instance.status):
                return
            self._orchestration_queue_set.discard(self._orchestration_queue.popleft())

    def _fire_due_timers(self) -> None:
        now = self._now()
        while (due := self.next_timer()) and due <= now:
            _, _, instance_id, timer_id, _ = heapq.heappop(self._timers)
            self._instances[instance_id].pending_events.append(helpers.new_timer_fired_event(timer_id, due))
            self._enqueue_orchestration(instance_id)

    def _process_create_timer_action(self, instance: OrchestrationInstance, action: pb.OrchestratorAction) -> None:
        due = action.createTimer.fireAt.ToDatetime(tzinfo=UTC)
        instance.history.append(helpers.new_timer_created_event(action.id, due))
        execution = self._executions.setdefault(instance.instance_id, object())
        heapq.heappush(self._timers, (due, next(self._order), instance.instance_id, action.id, execution))

    def _process_complete_orchestration_action(
        self, instance: OrchestrationInstance, complete_action: pb.CompleteOrchestrationAction
    ) -> None:
        self._executions.pop(instance.instance_id, None)
        # Two events close a history after this.
        self.longest_history = max(self.longest_history, len(instance.history) + 2)
        self.on_history(instance.history)
        super()._process_complete_orchestration_action(instance, complete_action)

    def _watch_sub_orchestration(self, parent_instance_id: str, sub_instance_id: str, task_id: int) -> None:
        self._parents[sub_instance_id] = (parent_instance_id, task_id)

    def _notify_waiters(self, instance_id: str) -> None:
        super()._notify_waiters(instance_id)
        child = self._instances[instance_id]
        if not self._is_terminal_status(child.status) or instance_id not in self._parents:
            return
        parent_id, task_id = self._parents.pop(instance_id)
        # Its parent has its result from here on, and a long-lived host would otherwise keep them all.
        if not self.keeps_finished_children:
            del self._instances[instance_id]
        if child.status == pb.ORCHESTRATION_STATUS_COMPLETED:
            event = helpers.new_sub_orchestration_completed_event(task_id, child.output)
        else:
            cause = child.failure_details.errorMessage if child.failure_details else "The child was terminated"
            event = helpers.new_sub_orchestration_failed_event(task_id, RuntimeError(cause))
        if parent := self._instances.get(parent_id):
            parent.pending_events.append(event)
            self._enqueue_orchestration(parent_id)
