"""The two activities around the steps: making a run's plan, and saying which steps come next."""

from datetime import timedelta

from activities.engine.closing_words import closing_words
from activities.engine.sleeping import is_stale, sleep_until
from activities.kit.context import StepContext
from activities.kit.inputs import PlanInputs
from activities.kit.observing import ClusterGone, read_cluster
from activities.kit.planning import make_plan
from activities.kit.portrait import take_closing_portrait
from activities.kit.step import notices
from activities.kit.waivers import Waivers
from activities.runbooks.catalog import RUNBOOKS, STEP_KINDS, find_runbook
from shared.arm.cache import ArmCache
from shared.arm.cluster import Cluster
from shared.bugs import describe_bug
from shared.models.failure import BadInput, CutoverError
from shared.models.plan import Plan
from shared.models.progress import Progress
from shared.models.run import HOOKS, Run
from shared.models.site import Site
from shared.models.turns import Lease, Outcome, PendingSteps, StepRef, Turn
from shared.services import Services
from shared.store import records
from shared.store.interface import StoreUnavailable
from shared.store.records import RunReference
from shared.store.run_transaction import RunTransaction

PLAN_RUN = "plan_run"
# The activity for a kind of step that only another release has. Its turn parks the run.
UNKNOWN_STEP = "unknown_step"
# A read that fails now may work in a moment. A run that ends `blocked` has to be asked for again.
_PLANNING_TIMEOUT = timedelta(seconds=45)
_PLANNING_PAUSE = timedelta(seconds=30)
_CLOSING_TIMEOUT = timedelta(minutes=15)


def plan_for(services: Services, run: Run, arm_cache: ArmCache, *, recheck: bool = False) -> Plan:
    """Once a run has a plan, what that plan resolved stays fixed."""
    inputs = PlanInputs(
        arm_cache=arm_cache,
        kube=services.kube,
        settings=services.settings,
        now=services.clock.now(),
        run_store=services.run_store,
        run_id=run.id,
        approved=run.plan,
        recheck=recheck,
        finished=frozenset(progress.id for progress in run.steps if progress.status == "done"),
        window=run.window,
        site=services.site,
    )
    parameters = run.plan.parameters if run.plan else run.parameters
    return make_plan(find_runbook(run.runbook), inputs, run.cluster, parameters, Waivers.of(run))


def try_to_plan(services: Services, run: Run, arm_cache: ArmCache) -> Plan | str:
    """A plan, or why there is none."""
    try:
        return plan_for(services, run, arm_cache)
    except StoreUnavailable:
        raise
    except Exception as error:
        return str(error if isinstance(error, BadInput) else describe_bug(error, run.id))


def plan_run(services: Services, turn: Turn) -> Outcome:
    transaction = services.run_store.transaction(turn["run"])
    run = transaction.run
    if is_stale(run, turn):
        return {"next": "stop"}
    if run.plan or run.ending:
        return {"next": "done"}
    run.turn = turn["turn"]
    plan = try_to_plan(services, run, ArmCache(services.arm))
    if isinstance(plan, str):
        transaction.enter("blocked", plan)
        transaction.commit()
        return {"next": "stop"}
    now = services.clock.now()
    if plan.verdict == "unknown" and now < run.created_at + _PLANNING_TIMEOUT:
        return sleep_until(transaction, turn, now, now + _PLANNING_PAUSE)
    adopt_plan(transaction, plan, services.site)
    # Conflicts if another run has just claimed the same range. The next attempt then plans around it.
    transaction.commit()
    return {"next": "done"}


def next_leg(services: Services, lease: Lease) -> PendingSteps:
    """The steps that are left, forwards or backwards. When there are none, closes the run."""
    transaction = services.run_store.transaction(lease["run"])
    run = transaction.run
    if run.is_final or run.epoch != lease["epoch"]:
        return {"errands": []}
    if run.plan is None and run.ending is None:
        return {"errands": [StepRef(activity=PLAN_RUN, step="plan", undo=False)]}
    if not run.next_steps():
        try:
            remarks = _last_look(services, transaction)
        except CutoverError as error:
            if services.clock.now() - run.updated_at < _CLOSING_TIMEOUT:
                return {"errands": [], "ask_again": True}
            remarks = [f"The cluster could not be read at the end ({error.failure.code})."]
        if not run.next_steps():
            transaction.enter(run.ending or "succeeded", " ".join([closing_words(run), *remarks]))
        transaction.commit()
    errands = [
        StepRef(activity=step.kind if step.kind in STEP_KINDS else UNKNOWN_STEP, step=step.id, undo=bool(run.ending))
        for step in ([] if run.is_final else run.next_steps())
    ]
    return {"errands": errands}


def _last_look(services: Services, transaction: RunTransaction) -> list[str]:
    """No run that may start its cluster ends while that is down. Returns what its closing words have to add."""
    run = transaction.run
    if not run.is_watched:
        return []
    try:
        cluster = read_cluster(services, transaction)
    except ClusterGone:
        return ["The cluster has been deleted."]
    except CutoverError:
        if run.may_start_cluster:
            raise
        return []
    if run.recovery is None:
        take_closing_portrait(services, run, cluster)
    context = context_of(services, transaction, run.steps[-1])
    standing = RUNBOOKS[run.runbook].what_stands(context) if run.ending and run.runbook in RUNBOOKS else ""
    return [*notices(context, cluster), *filter(None, [standing])]


def context_of(services: Services, transaction: RunTransaction, progress: Progress) -> StepContext:
    def plan_again(read: Cluster) -> Plan:
        return plan_for(services, transaction.run, ArmCache(services.arm).knowing(read), recheck=True)

    return StepContext(services, transaction, progress, plan_again)


def adopt_plan(transaction: RunTransaction, plan: Plan, site: Site, *, despite_obstacles: bool = False) -> None:
    run = transaction.run
    run.plan, run.cluster_tags = plan, plan.cluster_tags
    run.steps = [Progress(id=step.id) for step in plan.steps]
    planned = {step.change["name"] for step in plan.steps if step.kind in HOOKS}
    run.hooks = [hook for hook in site.hooks if hook.name in planned]
    transaction.note("step", f"Planned: {plan.verdict}, hash {plan.hash}", step="plan")
    if plan.verdict == "done":
        transaction.enter("succeeded", "Nothing to do: the cluster is already as this runbook would leave it.")
    elif plan.verdict != "ready" and not despite_obstacles:
        checks = ", ".join(dict.fromkeys(finding.check for finding in plan.obstacles()))
        transaction.enter("blocked", f"Held up by: {checks}. Nothing was changed.")
    else:
        for claim in plan.claims:
            transaction.create(records.claim_key(claim), RunReference(run=run.id, detail=claim.name))
