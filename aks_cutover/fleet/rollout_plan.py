"""What a rollout would find if it started now. Read-only."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from activities.kit.inputs import PlanInputs
from activities.kit.planning import make_plan, unreadable
from activities.kit.reading import attempt
from activities.kit.waivers import Waivers
from activities.rollout.membership import assign_members
from activities.runbooks.catalog import find_runbook
from aks_cutover.fleet.selection import WORKERS
from shared.arm.cluster import Cluster
from shared.bugs import describe_bug
from shared.clock import WallClock
from shared.models.plan import Plan
from shared.models.rollout import Member, Wave
from shared.models.rollout_request import RolloutRequest
from shared.models.wave_rules import WaveRules
from shared.store import records
from shared.store.interface import Write
from shared.store.records import RunReference
from shared.store.runs import RunStore
from shared.store.sqlite import SqliteStore


def plan_rollout(
    request: RolloutRequest, inputs: PlanInputs, progress: Callable[[int, int], None] = lambda done, total: None
) -> dict[str, Any]:
    waves, members = assign_members(request, inputs.arm_cache, inputs.now)
    # Holds the plans' claims, so that clusters on one VNet are shown the different subnets that they would get.
    run_store = RunStore(SqliteStore(), WallClock())
    by_vnet = defaultdict(list)
    for member in members:
        cluster = attempt(partial(inputs.arm_cache.get, Cluster, member.cluster))
        by_vnet[((not cluster.failure and cluster.value.vnet_id) or member.cluster).lower()].append(member)
    planned: dict[str, dict[str, Any]] = {}

    def plan_in_order(neighbours: list[Member]) -> None:
        for member in neighbours:
            own = replace(inputs, run_store=run_store, run_id=member.seat, window=waves[member.wave].window)
            planned[member.seat] = _examine(request.runbook, own, run_store, member)
            progress(len(planned), len(members))

    pool = ThreadPoolExecutor(WORKERS)
    try:
        list(pool.map(plan_in_order, by_vnet.values()))
    finally:
        pool.shutdown(cancel_futures=True)
    shown = [
        _rules(wave) | {"clusters": [planned[member.seat] for member in members if member.wave == number]}
        for number, wave in enumerate(waves)
    ]
    return {"runbook": request.runbook, "waves": shown}


def _examine(runbook: str, inputs: PlanInputs, run_store: RunStore, member: Member) -> dict[str, Any]:
    about = {"cluster": member.cluster, "region": member.region}
    try:
        plan = make_plan(find_runbook(runbook), inputs, member.cluster, member.parameters, Waivers.of(member))
    except Exception as error:
        finding = unreadable(member.cluster, describe_bug(error, f"the plan for {member.cluster}"))
        return about | {"verdict": "unknown", "findings": [finding.model_dump(mode="json")]}
    _claim(run_store, member, plan)
    estimates = {"expected_downtime_seconds", "expected_window_seconds"}
    return about | plan.model_dump(mode="json", include={"verdict", "hash", "findings", "parameters", *estimates})


def _claim(run_store: RunStore, member: Member, plan: Plan) -> None:
    for claim in plan.claims if plan.verdict == "ready" else []:
        key, reference = records.claim_key(claim), RunReference(run=member.seat, detail=claim.name)
        if run_store.store.get(key) is None:
            run_store.store.commit([Write(key, records.encode(reference))])


def _rules(wave: Wave) -> dict[str, Any]:
    return {name: value for name, value in wave.public().items() if name in WaveRules.model_fields}
