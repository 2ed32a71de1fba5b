"""A rehearsal with the handles that tests need: stop anywhere, interfere, and count what Azure saw."""

import copy
from datetime import UTC, datetime, timedelta

import azure.durable_functions as df

from activities.kit.inputs import PlanInputs
from activities.kit.planning import make_plan
from activities.kit.waivers import Waivers
from activities.runbooks.catalog import find_runbook
from aks_cutover.fleet.snapshot import take_snapshot
from aks_cutover.host.rehearsal import APPROVER, REQUESTER, Rehearsal
from aks_cutover.host.scenario import Scenario
from aks_cutover.host.stand_in_owner import apply_part
from aks_cutover.simulator.authorization import ASSIGNMENTS
from aks_cutover.simulator.faults import Faults
from shared.arm.cache import ArmCache
from shared.settings import Settings
from tests.support.worlds import CLUSTER, MANAGEMENT

# A Monday.
START = datetime(2030, 1, 7, 12, tzinfo=UTC)
FRIDAY_EVENING = datetime(2030, 1, 11, 20, tzinfo=UTC)


class Harness(Rehearsal):
    def __init__(self, world, faults=None, store=None, start=START, **settings):
        faults = Faults.named([faults]) if isinstance(faults, str) else faults
        settings = Settings(**{"appbox_management_cluster": MANAGEMENT} | settings)
        super().__init__(world.file() if hasattr(world, "file") else world, faults, settings, start=start, store=store)
        self.before = copy.deepcopy(self.world.document())

    def inputs(self, **options):
        app = self.services
        arm_cache = ArmCache(app.arm, bulk=options.get("survey", False))
        return PlanInputs(arm_cache, app.kube, app.settings, self.clock.now(), app.run_store, site=app.site, **options)

    def built_in(self):
        """Keeps to the built-in Kubernetes even when pools are read, as the commands that only read do."""
        self.cloud.on_pool_request = lambda cluster_id: None
        return self

    def snapshot(self, warn=lambda warning: None, **options):
        return take_snapshot(self.built_in().inputs(), CLUSTER, warn, **options)

    def plan(
        self,
        runbook="vnet-integration",
        cluster=CLUSTER,
        waivers=None,
        window=None,
        survey=False,
        deferrals=None,
        **parameters,
    ):
        inputs = self.inputs(window=window, survey=survey)
        return make_plan(find_runbook(runbook), inputs, cluster, parameters, Waivers(waivers or {}, deferrals or {}))

    def open(
        self, runbook="vnet-integration", cluster=CLUSTER, window=None, waivers=None, deferrals=None, **parameters
    ):
        """Opens a run and lets it plan."""
        request = {"runbook": runbook, "cluster": cluster, "window": window, "waivers": waivers, "deferrals": deferrals}
        self.id = self.start(request | {"parameters": parameters})
        return self.until(lambda run: run.state != "planning")

    def approved(self, *arguments, **options):
        answer = self.approve(self.open(*arguments, **options))
        assert answer.status == 202, answer.body
        return self.run

    def migrate(self, *arguments, **options):
        self.open(*arguments, **options)
        return self.finish()

    def through(self, *events, linger=180, apply=True, **request):
        """Plays a scenario around a new run. Every event has to take place."""
        self.open(**request)
        return self.then(*events, linger=linger, apply=apply)

    def then(self, *events, linger=180, apply=True):
        self.events.clear()
        run = self.play(self.id, apply=apply, scenario=Scenario(linger_minutes=linger, events=events))
        assert len(self.events) == len(events), (self.events, run.state, run.reason)
        return run

    @property
    def statuses(self):
        """How the scenario's requests and commands were answered."""
        return [event["status"] for event in self.events if event["status"]]

    def sent(self, ending, method=None):
        """The app's writes to a path that ends so."""
        return [call for call in self.writes if call.path.endswith(ending) and method in {None, call.method}]

    def alerts(self):
        return [alert.code for alert in self.run.alerts]

    def terraform_apply(self, run, parts=("first", "second")):
        for part in parts:
            apply_part(self.cloud, run, part)

    def finish(self):
        return self.play(self.id, apply=True)

    @property
    def run(self):
        """The latest run, as it stands."""
        return self.read_run(self.id)

    def until(self, reached):
        assert self.host.run_until(lambda: reached(self.run), timedelta(days=30)), self.run.reason
        return self.run

    def until_step(self, step):
        return self.until(lambda run: run.steps and run.progress(step).status in {"running", "undoing"})

    def until_state(self, state):
        return self.until(lambda run: run.state == state)

    def wait(self, **duration):
        self.host.run_until(lambda: False, timedelta(**duration))
        return self.run if hasattr(self, "id") else None

    def command(self, name, user=REQUESTER, **body):
        return self.call("POST", f"runs/{self.id}/{name}", body, user)

    def decide(self, decision="approve", user=APPROVER, **body):
        return self.command("approval", user, **{"decision": decision, "plan_hash": self.run.plan.hash} | body)

    @property
    def engine(self):
        """Microsoft's client, as anyone who holds the Durable system key could use it."""
        return df.SyncDurableFunctionsClient.get_cached(self.host.client_binding)

    def journal(self):
        return self.services.run_store.journal(self.id, 0, 1000).items

    @property
    def cluster(self):
        self.cloud.catch_up()
        return self.world.get(CLUSTER)

    @property
    def writes(self):
        return [call for call in self.cloud.calls if call.is_write]

    def times(self, what):
        """When the simulator saw a conversion, a stop, a `start ended` and so on."""
        self.cloud.catch_up()
        return [happening.at for happening in self.world.memory.happenings if happening.what == what]

    def count(self, what):
        return len(self.times(what))

    def grants(self, principal):
        """(role, scope) for each assignment that a principal has."""
        held = [body["properties"] for body in self.world.all(ASSIGNMENTS)]
        return {
            (item["roleDefinitionId"].rsplit("/", 1)[1], item["scope"].lower())
            for item in held
            if item["principalId"] == principal
        }

    def is_running(self):
        properties = self.cluster["properties"]
        return (properties["provisioningState"], properties["powerState"]["code"]) == ("Succeeded", "Running")


def found(plan):
    return {finding.check: finding.severity for finding in reversed(plan.findings)}
