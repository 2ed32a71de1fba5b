"""Stop, settle, start. Neither call may be repeated blindly, so each is decided from live state and the record."""

from datetime import datetime, timedelta

from activities.kit import facts
from activities.kit.context import StepContext
from activities.kit.observing import WAS_INTEGRATED
from activities.kit.results import Change, Done, Failed, StepResult, Wait
from activities.kit.snapshot import ClusterSnapshot
from activities.kit.step import Needs, Step, Write, Writes
from activities.kit.steps.baseline import BASELINE
from activities.kit.steps.update_cluster import failure_of, putting, while_busy
from shared.arm.client import Json
from shared.arm.cluster import Cluster
from shared.arm.permissions import Need
from shared.kube.health import Health, ready_since
from shared.models.failure import CutoverError, Failure
from shared.models.resource_id import CLUSTERS, same
from shared.models.run import RECOVERY, START
from shared.outage import CLUSTER, RESTARTED_MEANWHILE

# In the memo of a step that owes the restart: when its change had ended.
CONVERTED_AT = "converted_at"
_UNCERTAIN = "RestartUncertain"
# No recorded stop and start, back to back, took less.
_FASTEST_RESTART = timedelta(minutes=4)
_A_MOMENT = timedelta(seconds=30)
_LONGEST_BACKOFF_MINUTES = 15
# Azure's advice, and the two minutes that a stop takes.
_LONGEST_UNPLANNED_SETTLE, _STOP_MINUTES = 15, 2


class Stop(Step, frozen=True):
    kind = "stop"
    title = "Stop the cluster; all workloads go down"
    effect = "permanent"
    in_window = True
    downtime = True
    owes = ("start", "The cluster is stopped or stopping, and has to be started first.")
    takes_down = CLUSTER
    can_be_done_by_hand = True
    vouching_skips = (
        "If the cluster is running, the whole restart is skipped and counts as done, and its downtime is not measured. "
        "If it is stopped, the run starts it."
    )
    by_hand = (
        "Clear the cause and resume. Or run `az aks stop -g {cluster.group} -n {cluster.name}`: "
        "the run notices within five minutes, and starts the cluster again."
    )
    seconds = 130
    time_limit = timedelta(hours=2)

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield Need(f"{CLUSTERS}/stop/action", snapshot.cluster.id, "stop the cluster")

    def writes(self, snapshot: ClusterSnapshot) -> Writes:
        yield from (Write(snapshot.cluster.id), Write(snapshot.cluster.node_group_id, "delete"))

    def look(self, context: StepContext) -> StepResult:
        cluster = context.cluster()
        if waiting := while_busy(cluster):
            return waiting
        if cluster.stopped:
            context.progress.count_as_written()
            context.progress.memo["stopped_at"] = (context.operation_ended_at or context.now).isoformat()
            return Done("The cluster was stopped")
        if cluster.failed:
            return Failed(failure_of(context, cluster, "The stop" if context.progress.tries else "An operation"))
        if restarted := self._restarted_meanwhile(context):
            return restarted
        context.nothing_was_written()
        if context.failure:
            return Failed(failure_of(context, cluster, "The stop"))
        clusters = context.arm.containers(context.target.subscription).managed_clusters
        return Change(
            "Stop the cluster", lambda: context.arm.begin(clusters.begin_stop, context.target.group, cluster.name)
        )

    def _restarted_meanwhile(self, context: StepContext) -> Done | Failed | None:
        """None if the running cluster has certainly not been restarted since it was converted."""
        progress, done = context.progress, Done(RESTARTED_MEANWHILE)
        if facts.was_restarted(context):
            return done
        since = self._running_since(context)
        unread = None
        if context.now - since > _A_MOMENT:
            try:
                ready = ready_since(context.kube())
            except CutoverError as error:
                ready, unread = [], error.failure
            # No node stays Ready through a stop. But an upgrade replaces them all too.
            if ready and min(ready) > since:
                return done if context.run.recovery or context.operation_ended_at else _uncertain("every node is new")
            if not ready and context.now - since > _FASTEST_RESTART:
                return _uncertain(f"its nodes cannot tell ({unread or 'none is Ready'})", unread)
        progress.memo["running_at"] = context.now.isoformat()
        return None

    def _running_since(self, context: StepContext) -> datetime:
        """The latest time at which the restart is known to have been still to come."""
        progress = context.progress
        converted = [done.memo[CONVERTED_AT] for done in context.run.steps if CONVERTED_AT in done.memo]
        noted = progress.memo.get("running_at") or next(iter(converted), None)
        since = datetime.fromisoformat(noted) if noted else context.run.created_at
        # Resuming answers the question.
        return max(since, progress.resumed_at or since) if progress.resumed_from == _UNCERTAIN else since


def _uncertain(why: str, unread: Failure | None = None) -> Failed:
    message = f"The cluster is running, and may have been restarted out of this run's sight: {why}."
    by_hand = (
        "Look in its activity log. If it was not restarted, resume, which stops it. "
        "If it was, resume with done_by_hand."
    )
    return Failed(Failure(kind=unread.kind if unread else "person", code=_UNCERTAIN, message=message, by_hand=by_hand))


class Settle(Step, frozen=True):
    kind = "settle"
    title = "Leave it stopped for {self.minutes} minutes, as Azure advises"
    in_window = True
    downtime = True
    time_limit = None

    minutes: int

    def expected_seconds(self) -> int:
        return 60 * self.minutes

    def look(self, context: StepContext) -> StepResult:
        stopped_at = context.run.progress(Stop.kind).memo.get("stopped_at")
        if stopped_at is None:
            # A person has vouched for the stop. If they have not started it again, the wait still applies.
            if not (cluster := context.cluster()).stopped:
                return while_busy(cluster) or Done("The restart was done by hand")
            stopped_at = context.run.progress(Stop.kind).memo["stopped_at"] = context.now.isoformat()
        until = datetime.fromisoformat(stopped_at) + timedelta(minutes=self.minutes)
        if context.now < until:
            return Wait(f"Settling until {until:%H:%M:%S} UTC", until)
        return Done(f"Settled for {self.minutes} minutes")


class Start(Step, frozen=True):
    """The engine also takes this step out of turn, whenever the cluster is down and no other step has that in hand."""

    kind = START
    title = "Start the cluster"
    effect = "permanent"
    in_window = True
    downtime = True
    ends_an_outage = True
    by_hand = (
        "The cluster is down, and the run goes on trying. Ask Azure support for capacity, or try "
        "`az aks start -g {cluster.group} -n {cluster.name}`, and `az aks update` if that says it is running."
    )
    seconds = 350

    def timeout(self, context: StepContext) -> timedelta:
        return timedelta(hours=context.services.settings.start_retry_hours)

    def rights(self, snapshot: ClusterSnapshot) -> Needs:
        yield Need(f"{CLUSTERS}/start/action", snapshot.cluster.id, "start the cluster")

    def look(self, context: StepContext) -> StepResult:
        cluster, memo = context.cluster(), context.progress.memo
        if cluster.stopped or same(cluster.provisioning_state, "Starting"):
            memo["was_stopped"] = True
        elif cluster.failed and not memo.get("was_stopped"):
            # It may be the stop that has failed, and then there is no restart.
            memo[WAS_INTEGRATED] = False
        if waiting := while_busy(cluster):
            return waiting
        if not cluster.healthy:
            return (
                self._settling(context, cluster) or self._backoff(context, cluster) or self._starting(context, cluster)
            )
        if self._may_be_stale(context):
            return Wait("Azure still shows the cluster as running")
        # Whoever stopped it, a start after the conversion is the restart that Azure asks for.
        if cluster.access.enable_vnet_integration and (context.progress.id != RECOVERY or memo.get(WAS_INTEGRATED)):
            facts.record_restart(context, cluster, done=True)
        return Done("The cluster is running")

    def on_failure(self, context: StepContext, failure: Failure) -> StepResult:
        """Where starts have been failing, Azure's reason for that says more than the deadline does."""
        if failure.code == "TimedOut" and (noted := context.progress.memo.get("failure")):
            message = f"{noted['message']} {failure.message}"
            return Failed(Failure.model_validate(noted | {"message": message, "by_hand": None}))
        return Failed(failure)

    def _may_be_stale(self, context: StepContext) -> bool:
        """Nothing can have started it this soon after the stop, so the read is behind."""
        stopped_at = context.run.progress(Stop.kind).memo.get("stopped_at")
        too_soon = stopped_at and context.now - datetime.fromisoformat(stopped_at) < timedelta(minutes=1)
        return bool(too_soon) and not context.progress.touched

    def _settling(self, context: StepContext, cluster: Cluster) -> Wait | None:
        """Out of turn, no other step has waited. It also leaves the start to somebody who restarts by hand."""
        run = context.run
        if not (context.progress.id == RECOVERY and cluster.stopped and run.down_since):
            return None
        minutes = min(context.plan.step(Settle.kind).change["minutes"], _LONGEST_UNPLANNED_SETTLE)
        until = run.down_since + timedelta(minutes=minutes + _STOP_MINUTES)
        return (
            Wait(f"The cluster is stopped, and is started at {until:%H:%M} UTC", until) if context.now < until else None
        )

    def _backoff(self, context: StepContext, cluster: Cluster) -> Wait | None:
        memo = context.progress.memo
        if failure := self._new_failure(context, cluster):
            memo["failures"] = memo.get("failures", 0) + 1
            minutes = min(2 ** min(memo["failures"] - 1, 10), _LONGEST_BACKOFF_MINUTES)
            memo |= {
                "failure": failure.model_dump(),
                "retry_at": (context.now + timedelta(minutes=minutes)).isoformat(),
            }
            if failure.status in {400, 409} and not cluster.stopped:
                memo["reconciles"] = not memo.get("reconciles")
            context.progress.advice = self.by_hand.format(cluster=context.target)
            said = f"Start {memo['failures']} failed, and the cluster is still down. {failure}"
            context.transaction.alert(context.progress.id, f"{said} {context.progress.advice}")
        until = datetime.fromisoformat(memo["retry_at"]) if "retry_at" in memo else context.now
        if context.now >= until:
            return None
        failed = f"Start {memo['failures']} failed with {memo['failure']['code']}"
        return Wait(f"{failed}. Trying again at {until:%H:%M} UTC.", until)

    def _new_failure(self, context: StepContext, cluster: Cluster) -> Failure | None:
        """Why the latest try has not brought the cluster up, the first time that this is asked."""
        progress = context.progress
        answer, progress.failure = progress.failure, None
        is_new = progress.tries and progress.memo.get("judged") != str(progress.changed_at)
        progress.memo["judged"] = str(progress.changed_at)
        if answer is None:
            progress.memo.pop("hurried", None)
            never_arrived = context.last_operation is None and not cluster.failed
            return failure_of(context, cluster, "The start") if is_new and not never_arrived else None
        # A throttle says when to come back, and a first hiccup is worth no alert. Each gets a quick second try.
        is_hiccup = answer.kind == "retry" and answer.status not in {400, 409} and "failures" not in progress.memo
        progress.memo["hurried"] = bool(answer.retry_after or is_hiccup) and not progress.memo.get("hurried")
        return None if progress.memo["hurried"] else answer

    def _starting(self, context: StepContext, cluster: Cluster) -> Change:
        """After a failed start Azure shows Running. Whether it then takes a start or only an update is not known."""
        if cluster.failed and not cluster.stopped and context.progress.memo.get("reconciles"):
            put = putting(context, cluster, lambda body: _restore_sizes(context, body))
            return Change("Reconcile the cluster, since Azure refuses to start it", put, paced=True)
        start = context.arm.containers(context.target.subscription).managed_clusters.begin_start
        return Change(
            "Start the cluster", lambda: context.arm.begin(start, context.target.group, cluster.name), paced=True
        )


def _restore_sizes(context: StepContext, body: Json) -> None:
    """The pools of a cluster that is down can read zero. Sent back, that empties a pool, or is refused."""
    has_baseline = context.run.progress(BASELINE).ended_at is not None
    before = context.kept(BASELINE, Health).ready_nodes if has_baseline else {}
    for pool in body["properties"].get("agentPoolProfiles") or []:
        if pool.get("count") == 0:
            smallest = max(pool.get("minCount") or 0, same(pool.get("mode"), "System"))
            pool["count"] = min(max(before.get(pool["name"], 0), int(smallest)), pool.get("maxCount") or 1000)
