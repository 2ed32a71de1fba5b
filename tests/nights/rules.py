"""The engine's rules, held against a night from outside: by what the simulator sees, and what people are told."""

import json
import re
from datetime import timedelta

from aks_cutover.simulator.wire import at
from aks_cutover.simulator.world_file import CLUSTERS
from shared.store import records
from tests.nights.strikes import THEIRS
from tests.support.public_ip_world import IP
from tests.support.sweeps import changes_in_azure
from tests.support.worlds import CLUSTER, DELEGATED, OLD_PRINCIPAL

_ONLY_ASKS = ("/backendhealth",)
# A system-assigned identity's new principal with its grants, a group, and the shapes in which Azure returns a body.
_STAYS_ANYWAY = re.compile(r"/principalId$|/roleassignments/[^/]+$|/fresh$|/type$|/delegations$|/addonProfiles$")
_ONE_WAY = {"convert", "stop", "start"}


def _identity_of(cluster):
    return next(iter(at(cluster, "identity", "userAssignedIdentities") or {}), "").lower()


def _is_integrated(cluster):
    return bool(at(cluster, "properties", "apiServerAccessProfile", "enableVnetIntegration"))


class Referee:
    """Sees each of the app's writes as it arrives, and notes what breaks a rule."""

    def __init__(self, harness):
        self.harness, self.world, self.broken = harness, harness.world, []
        self.first = json.loads(json.dumps(harness.cluster))
        self.happenings, self.operations, self.seen_down = [], set(), False
        self.seen_stopped_by_others, self.freeze, self.hooks = False, None, []
        harness.cloud.before, harness.cloud.after = self._before, self._after

    def expect(self, holds, rule, *details):
        if not holds:
            self.broken.append(f"{rule} {' '.join(map(str, details))}")

    @property
    def run(self):
        with self.harness.outages.lifted():
            return self.harness.run

    @property
    def cluster(self):
        """The approved one, while it exists."""
        self.harness.cloud.catch_up()
        found = self.world.find(CLUSTER)
        return found if at(found, "properties", "resourceUID") == self.first["properties"]["resourceUID"] else None

    @property
    def is_down(self):
        return bool(self.cluster) and self.world.life(CLUSTER).api_server_down

    @property
    def is_restarted(self):
        log = "".join(f"{found.what}," for found in self.world.memory.happenings)
        return "start ended," in log.rpartition("conversion,")[2]

    def _before(self, request):
        self._counts = len(self.world.memory.happenings), set(self.world.memory.operations)
        if not request.is_write or request.path.endswith(_ONLY_ASKS):
            return
        run, path = self.run, request.path.lower()
        step = run.next_steps()[0]
        progress = run.progress(step.id)
        self.expect(any(decision.plan_hash == run.plan.digest() for decision in run.decisions), "1: not approved", path)
        self.expect(self._is_planned(run, path), "1: outside the plan", path)
        self.expect(
            progress.touched and self.harness.clock.now() - progress.changed_at < timedelta(minutes=1), "3: no intent"
        )
        self.expect(run.holds_lock or step.kind == "start", "5: no lock", path)
        is_replaced = self.world.find(CLUSTER) and not self.cluster
        self.expect(not (is_replaced and CLUSTER.lower() in path), "5: wrote to another cluster", path)
        if run.ending and self.world.find(path):
            self._judge_undo(request, path)

    def sees_hook(self, call):
        run, now = self.run, self.harness.clock.now()
        if not call.is_write:
            return
        self.expect(run.was_approved and run.progress(f"hook-{call.name}").touched, "3: a hook without intent")
        self.expect(not (run.recovery and self.is_down), "8: a hook before the cluster", call.name)
        self.expect(all(seen == call for seen in self.hooks if seen.key == call.key), "4: one key, two requests")
        self.expect(call.name == "finally" or "finally" not in self._called(), "9: a hook after finally")
        if call.name in {"before", "apply"} and not run.permanent_changes():
            self.expect(
                run.window is None or run.window.has_room(now, timedelta(0)), "10: outside the window", call.name
            )
            self._judge_freeze(call.name)
        self.hooks.append(call)

    def _called(self):
        return {call.name for call in self.hooks}

    def _judge_freeze(self, what):
        is_frozen = self.freeze and self.freeze.overlaps(self.harness.clock.now(), timedelta(0))
        self.expect(not is_frozen, "10: in a freeze", what)

    def _is_planned(self, run, path):
        plan = json.dumps([step.change for step in run.plan.steps]).lower()
        target = path.split("/providers/microsoft.authorization/")[0].removesuffix("moveresources")
        name = target.removesuffix("validate").rstrip("/").rsplit("/", 1)[1]
        return path.startswith(CLUSTER.lower()) or name in plan

    def _judge_undo(self, request, path):
        clusters, body = self.world.all(CLUSTERS), self.world.find(path)
        if request.method == "PUT" and path == CLUSTER.lower() and _identity_of(body) == THEIRS.lower():
            self.expect(_identity_of(request.body) == THEIRS.lower(), "7: replaced somebody's identity")
        if request.method != "DELETE":
            return
        self.expect(
            not any(first["id"].lower() == path for first in self.harness.before["arm"]), "7: not its own", path
        )
        is_a_colleagues = at(body, "properties", "delegations") == DELEGATED
        self.expect(not is_a_colleagues, "7: deleted somebody's subnet")
        self.expect(path not in map(_identity_of, clusters), "7: deleted an identity in use")
        for cluster in clusters:
            assigned = list((at(cluster, "identity", "userAssignedIdentities") or {}).values())
            is_theirs = assigned and assigned[0]["principalId"] == at(body, "properties", "principalId")
            has_come_to_need_it = _is_integrated(cluster) or _identity_of(cluster) != _identity_of(self.first)
            self.expect(not (is_theirs and has_come_to_need_it), "7: revoked a grant in use")

    def _after(self, request, response):
        state = at(response.body, "properties") if request.path.lower() == CLUSTER.lower() else None
        if at(state, "powerState", "code") == "Stopped" or at(state, "provisioningState") in {"Stopping", "Starting"}:
            self.seen_down = True
            # A stop that comes in the run's own outage is counted as that.
            self.seen_stopped_by_others |= not any(
                step.downtime and done.started_at for step, done in self.run.steps_with_progress()
            )
        if not (request.is_write and request.path.lower().startswith(CLUSTER.lower())):
            return
        before, operations = self._counts
        self.operations |= self.world.memory.operations.keys() - operations
        for happening in self.world.memory.happenings[before:]:
            self.happenings.append(happening.what)
            if happening.what in {"stop", "reimage"}:
                self._judge_disruption(happening.what, self.world.memory.happenings[:before])

    def _judge_disruption(self, what, earlier):
        run, now = self.run, self.harness.clock.now()
        answered = run.progress(run.next_steps()[0].id).resumed_from
        in_window = run.window is None or run.window.has_room(now, timedelta(0))
        self.expect(in_window or answered == "WindowClosed", "10: outside the window", what)
        # A stop that was sent before the freeze may be sent again.
        if not (run.down_since or (run.progress(run.next_steps()[0].id).tries > 1 and what == "stop")):
            self._judge_freeze(what)
        waiting = [
            done.id for step, done in run.steps_with_progress() if step.kind == "before_hook" and not done.ended_at
        ]
        self.expect(not waiting or run.down_since, "1: disturbed before a hook", what)
        if what == "stop":
            self.expect(_is_integrated(self.cluster), "4: stopped a cluster that is not converted")
            # A conversion that comes as the repair of a failed start has no end of its own.
            told = "".join(f"{happening.what}," for happening in earlier)
            since = told.rpartition("convert ended,")[2].rpartition("conversion,")[2]
            was_asked = any("RestartUncertain" in entry.message for entry in self.harness.journal())
            # Before its window a run looks only now and then, and the restart in the window is what was approved.
            was_early = run.window is not None and run.before.at > earlier[-1].at if earlier else True
            self.expect("stop," not in since or was_asked or was_early, "4: restarted twice")

    def at_dawn(self, draw):
        """Every fault is over, and nobody has come to help yet."""
        run, harness = self.run, self.harness
        parked = [entry for entry in harness.journal() if entry.state == "needs_attention"]
        self.expect(run.is_final or run.is_resting or run.state.startswith("awaiting"), "11: still going", run.state)
        self.expect(not draw.is_brief or (run.state == "succeeded" and not parked), "11: brief trouble parked it")
        is_about_urls = all(at(event, "answer", "path") == "/operations/" for event in draw.events)
        is_about_urls &= not (draw.faults or draw.has_team_trouble)
        self.expect(not is_about_urls or (run.state == "succeeded" and not parked), "6: an operation's URL held it up")
        self.expect(run.attention is None or (run.attention.by_hand and run.attention.kind != "bug"), "11: no advice")
        alerts = {entry.code for entry in harness.journal() if entry.kind == "alert"}
        had_store = not any(at(event, "outage", "of") == "store" for event in draw.events)
        is_told = "ClusterDown" in alerts or not (self.seen_stopped_by_others and had_store)
        self.expect(is_told, "8: no alert of a stop")
        if self.is_down and not self._went_down_after_the_end(run):
            has_start = any(step.kind == "start" for step in run.plan.steps)
            self.expect(not (has_start and self.seen_down), "8: left down")
            self.expect(run.alerts or parked or (run.is_final and not has_start), "8: down, and nobody is told")

    def _went_down_after_the_end(self, run):
        stops = [happening.at for happening in self.world.memory.happenings if happening.what == "stop"]
        return (
            run.is_final
            and stops
            and stops[-1] >= run.updated_at - timedelta(seconds=20 * self.harness.cloud.faults.reads_lag)
        )

    def at_the_end(self, draw):
        run, harness, cluster = self.run, self.harness, self.cluster
        journal = harness.journal()
        self.expect(run.is_final, "11: no advice leads to an end", run.reason)
        self.expect(all(made.by.id != run.requested_by.id and made.gate for made in run.decisions), "2: a bad decision")
        self.expect(self.happenings.count("stop") <= 1, "4: stopped twice")
        reverts = harness.cloud.faults.failed_conversion_reverts
        self.expect(self.happenings.count("conversion") <= 1 + reverts, "4: converted twice")
        own = [self.world.memory.operations[name] for name in self.operations]
        late = [found.kind for found in own if found.kind in _ONE_WAY and found.ends > run.updated_at]
        self.expect(not (late and cluster), "9: ended with a permanent write in flight", late)
        self.expect(
            not self.is_down or self._went_down_after_the_end(run) or not run.may_start_cluster, "8: ended down"
        )
        stored = harness.services.run_store.store.get(records.run_key(run.id)).value
        self.expect("SimulatedSignature" not in stored + str(journal), "13: a signed URL is kept")
        self.expect(harness.services.run_store.store.scan("lock:") == [], "5: a lock is left")
        self.expect("before" not in self._called() or "finally" in self._called(), "9: no finally after before")
        if cluster:
            self._judge_result(run, cluster, journal, draw)

    def _judge_result(self, run, cluster, journal, draw):
        identity, was_vouched = _identity_of(cluster), any("vouched" in entry.message for entry in journal)
        self.expect(not identity or self.world.find(identity), "7: the cluster's identity is gone")
        if run.runbook == "protect-public-ip":
            addresses = self.world.all("microsoft.network/publicipaddresses")
            [service] = self.world.objects(CLUSTER).all("", "services")
            self.expect(IP in [body["properties"]["ipAddress"] for body in addresses], "7: the address is lost")
            self.expect(service["status"]["loadBalancer"]["ingress"] == [{"ip": IP}], "7: the Service has another")
        # Whoever vouches for the stop, or for an undo, has taken the restart upon themselves.
        if run.runbook == "vnet-integration" and not (run.progress("stop").vouched_for or (was_vouched and run.ending)):
            is_owed = run.state == "succeeded" or ("conversion" in self.happenings and _is_integrated(cluster))
            self.expect(not is_owed or (_is_integrated(cluster) and self.is_restarted), "12: the restart is still owed")
        if "Nothing was changed" in run.reason or "changed nothing" in run.reason:
            made = [call.path for call in self.harness.writes if call.status < 300 and call.is_arm and not call.lost]
            self.expect(not (set(self.happenings) - {"conversion", "reimage"}), "14: something was changed", made)
        is_undisturbed = not (
            was_vouched or run.permanent_changes() or any("request" in event for event in draw.events)
        )
        if run.ending and is_undisturbed and not any(step.kind == "opt_in" for step in run.plan.steps):
            left = [path for path in changes_in_azure(self.harness) if not _STAYS_ANYWAY.search(path)]
            is_enabled = "True" in str(at(cluster, "properties", "addonProfiles"))
            has_converted = any(found.what == "conversion" for found in self.world.memory.happenings)
            if any(step.kind == "await_apply" for step in run.plan.steps):
                # The applies are the user's. The run cannot undo them, and has to say so of the second.
                is_said = not (has_converted and left) or "Whatever an apply did stays" in run.reason
                self.expect(is_said, "14: an apply is passed over")
                left = [call.path for call in self.harness.writes if call.is_arm and call.method in {"PUT", "PATCH"}]
            self.expect(not (left or is_enabled), "7: the run's own work is not undone", left)
            grants = self.harness.grants(at(cluster, "identity", "principalId")) - self.harness.grants(OLD_PRINCIPAL)
            self.expect(not grants, "7: the cluster has more rights than it had", grants)
            is_exact = at(cluster, "identity", "principalId") == at(self.first, "identity", "principalId")
            self.expect(is_exact or "Its changes are undone." not in run.reason, "14: not all is undone")
