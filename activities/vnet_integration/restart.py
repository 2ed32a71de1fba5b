"""Stop, settle, start. Neither call may be repeated blindly, so each is decided from live state and the record."""

from datetime import datetime, timedelta

from activities.engine.step import Scene, Step
from activities.engine.verdicts import Change, Done, Failed, Verdict, Wait, needs_person
from activities.steps.cluster_update import failure_of
from activities.vnet_integration import facts
from shared.arm.cluster import Cluster
from shared.kube.health import read_nodes
from shared.models.resource_id import same

_WINDOW_CLOSED = "WindowClosed"
_CONSENT_HOLDS_FOR = timedelta(minutes=30)
# No recorded stop and start, back to back, took less.
_FASTEST_RESTART = timedelta(minutes=4)
_LONGEST_BACKOFF_MINUTES = 15


class Stop(Step, frozen=True):
    kind = "stop"
    effect = "permanent"
    in_window = True
    downtime = True
    owes = ("start", "The cluster is stopped or stopping, and has to be started first.")
    watched = True
    can_be_done_by_hand = True
    by_hand = (
        "Clear the cause and resume. Or run `az aks stop -g {cluster.group} -n {cluster.name}`: "
        "the run notices within five minutes, and starts the cluster again."
    )

    def summary(self) -> str:
        return "Stop the cluster; all workloads go down"

    def expected_seconds(self) -> int:
        return 130

    def patience(self, scene: Scene) -> timedelta:
        return timedelta(hours=2)

    def look(self, scene: Scene) -> Verdict:
        cluster = scene.cluster()
        operation = scene.last_operation
        succeeded_at = operation.ended_at if operation and not operation.failure else None
        if succeeded_at or (cluster.stopped and not cluster.busy):
            # Whoever stopped it, this run now has to start it.
            scene.progress.writes = max(scene.progress.writes, 1)
            scene.progress.memo["stopped_at"] = (succeeded_at or scene.now).isoformat()
            return Done("The cluster is stopped")
        if cluster.busy:
            return Wait(f"{cluster.name} is {cluster.provisioning_state}")
        if scene.progress.tries and (scene.failure or not cluster.healthy):
            return Failed(failure_of(scene, cluster, "The stop"))
        if scene.progress.tries and not self._never_arrived(scene):
            return needs_person(
                "RestartUncertain",
                "The answer to the stop was lost, and the cluster is running: it may have been restarted since.",
                "Look in its activity log. If it was not restarted, resume. If it was, resume with done_by_hand.",
            )
        if scene.run.debt() and not scene.run.fits_window(scene.now) and not self._may_go_late(scene):
            return needs_person(
                _WINDOW_CLOSED,
                "The cluster is converted, but the restart no longer fits in the window. It has not been stopped.",
                "Azure wants the restart as soon as possible. Resuming stops the cluster at once, window or not.",
            )
        clusters = scene.arm.containers(scene.target.subscription).managed_clusters
        return Change(
            "Stop the cluster", lambda: scene.arm.begin(clusters.begin_stop, scene.target.group, cluster.name)
        )

    def _never_arrived(self, scene: Scene) -> bool:
        sent_at = scene.progress.changed_at or scene.now
        if scene.now - sent_at < _FASTEST_RESTART:
            return True
        # No node stays Ready through a stop.
        return any(node.ready_since and node.ready_since < sent_at for node in read_nodes(scene.kube()))

    def _may_go_late(self, scene: Scene) -> bool:
        progress = scene.progress
        recently = progress.resumed_at is not None and scene.now - progress.resumed_at < _CONSENT_HOLDS_FOR
        return recently and progress.resumed_from == _WINDOW_CLOSED


class Settle(Step, frozen=True):
    kind = "settle"
    in_window = True
    downtime = True

    minutes: int

    def summary(self) -> str:
        return f"Leave it stopped for {self.minutes} minutes, as Azure advises"

    def expected_seconds(self) -> int:
        return 60 * self.minutes

    def patience(self, scene: Scene) -> None:
        return None

    def look(self, scene: Scene) -> Verdict:
        stopped_at = scene.run.progress(Stop.kind).memo.get("stopped_at")
        if stopped_at is None:
            # A person has vouched for the stop. If they have not started it again, the wait still applies.
            if not scene.cluster().stopped:
                return Done("The restart was done by hand")
            stopped_at = scene.run.progress(Stop.kind).memo["stopped_at"] = scene.now.isoformat()
        until = datetime.fromisoformat(stopped_at) + timedelta(minutes=self.minutes)
        if scene.now < until:
            return Wait(f"Settling until {until:%H:%M:%S} UTC", until)
        return Done(f"Settled for {self.minutes} minutes")


class Start(Step, frozen=True):
    kind = "start"
    effect = "permanent"
    in_window = True
    downtime = True
    watched = True
    relentless = True
    by_hand = (
        "The cluster is down, and the run goes on trying. Ask Azure support for capacity, or try "
        "`az aks start -g {cluster.group} -n {cluster.name}`, and `az aks update` if that says it is running."
    )

    def summary(self) -> str:
        return "Start the cluster"

    def expected_seconds(self) -> int:
        return 350

    def patience(self, scene: Scene) -> timedelta:
        return timedelta(hours=scene.services.settings.start_retry_hours)

    def look(self, scene: Scene) -> Verdict:
        cluster = scene.cluster()
        if cluster.busy:
            return Wait(f"{cluster.name} is {cluster.provisioning_state}")
        if cluster.healthy and not self._may_be_stale(scene):
            facts.record_restart(scene, cluster, done=True)
            return Done("The cluster is running")
        if cluster.healthy:
            return Wait("Azure still shows the cluster as running")
        if backoff := self._backoff(scene, cluster):
            return backoff
        clusters = scene.arm.containers(scene.target.subscription).managed_clusters
        return Change(
            "Start the cluster",
            lambda: scene.arm.begin(clusters.begin_start, scene.target.group, cluster.name),
            {"failed_at": None},
        )

    def _may_be_stale(self, scene: Scene) -> bool:
        """Nothing can have started it this soon after the stop, so the read is behind."""
        stopped_at = scene.run.progress(Stop.kind).memo.get("stopped_at")
        too_soon = stopped_at and scene.now - datetime.fromisoformat(stopped_at) < timedelta(minutes=1)
        return bool(too_soon) and not scene.progress.touched

    def _backoff(self, scene: Scene, cluster: Cluster) -> Wait | None:
        progress = scene.progress
        never_arrived = scene.last_operation is None and same(cluster.provisioning_state, "Succeeded")
        if not progress.tries or never_arrived:
            return None
        failure = failure_of(scene, cluster, "The start")
        if not progress.memo.get("failed_at"):
            progress.memo["failed_at"] = scene.now.isoformat()
            scene.edit.alert(self.id, f"Start {progress.tries} failed, and the cluster is still down. {failure}")
        minutes = min(2 ** min(progress.tries - 1, 10), _LONGEST_BACKOFF_MINUTES)
        until = datetime.fromisoformat(progress.memo["failed_at"]) + timedelta(minutes=minutes)
        return (
            Wait(f"The start failed. Trying again at {until:%H:%M} UTC. {failure}", until)
            if scene.now < until
            else None
        )
