"""Thirty clusters, three waves, and everything going wrong at once."""

import random
from collections import Counter

import pytest

from aks_cutover.simulator.faults import Faults
from shared.store.interface import StoreUnavailable
from shared.store.sqlite import SqliteStore
from shared.store.tables import TableStore
from tests.support.fleets import Fleet, RolloutHarness, wave

REGIONS = ["westeurope", "eastus"]
LIMITS = {"canary": (1, 1), "early": (4, 2), "rest": (8, 5)}


class FlakyStore(SqliteStore):
    """Now and then a commit takes effect and its answer is lost, or it fails outright."""

    def __init__(self, dice):
        super().__init__()
        self.dice, self.is_flaky = dice, False

    def commit(self, writes):
        luck = self.dice.random() if self.is_flaky else 1
        versions = {} if luck < 0.005 else super().commit(writes)
        if luck < 0.01:
            raise StoreUnavailable("No answer")
        return versions


def thirty():
    fleet = Fleet()
    for number in range(30):
        ring = "canary" if number < 2 else "early" if number < 11 else "rest"
        place = {"region": REGIONS[number % 2], "in_subscription": number % 3, "vnet": f"net{number % 12}"}
        fleet.add(f"c{number}", ring=ring, **place)
    fleet.block("c7")
    fleet.clusters["c20"]["properties"]["provisioningState"] = "Upgrading"
    return fleet


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_no_cluster_is_left_stopped_or_stopped_twice_and_no_limit_is_passed(harness, seed):
    dice, fleet = random.Random(seed), thirty()
    store = FlakyStore(dice)
    harness = harness(fleet, faults=Faults(throttle=True, lose_answers=True, failing_starts=2), store=store)
    for name in dice.sample(sorted(fleet.clusters), 20):
        harness.world.memory.counters[f"starts {fleet.clusters[name]['id']}"] = 2
    waves = [
        wave(ring, tags={"ring": ring}, concurrency=overall, per_region=regional, bake_minutes=10, busy_minutes=15)
        for ring, (overall, regional) in LIMITS.items()
    ]
    campaign, struck = RolloutHarness(harness, *waves), Counter()

    def deliver(activity):
        store.is_flaky = True
        result, luck = activity(), dice.random()
        if luck < 0.03:
            struck["twice"] += 1
            activity()
        store.is_flaky = False
        if luck > 0.997:
            struck["history"] += 1
            harness.host.backend.reset()
        return result

    harness.host.deliver = deliver
    rollout = campaign.play()

    states = campaign.states()
    assert (rollout.state, states.pop("c7"), states.pop("c20")) == ("incomplete", "blocked", "postponed")
    assert set(states.values()) == {"succeeded"}
    for what in ("conversion", "stop", "start ended"):
        assert sorted(campaign.happened(what)) == sorted(states)
    assert {campaign.live(name)["properties"]["powerState"]["code"] for name in fleet.clusters} == {"Running"}
    spans, ended = campaign.spans(), None
    for ring, (overall, regional) in LIMITS.items():
        names = {name for name in states if fleet.clusters[name]["tags"]["ring"] == ring}
        assert campaign.most_at_once(names) <= overall
        for region in REGIONS:
            assert campaign.most_at_once({n for n in names if fleet.clusters[n]["location"] == region}) <= regional
        assert ended is None or (min(spans[name][0] for name in names) - ended).total_seconds() >= 600
        ended = max(spans[name][1] for name in names)
    statuses = Counter("lost" if call.lost else call.status for call in harness.cloud.calls)
    assert min(statuses[429], statuses["lost"], struck["twice"], struck["history"], rollout.epoch - 1) > 0
    assert len(campaign.happened("start")) > len(states)
    assert harness.host.backend.longest_history <= 500


def test_a_rollout_on_table_storage_with_more_members_than_one_transaction_holds(harness, azurite):
    fleet = Fleet(2, ring="1")
    for number in range(120):
        fleet.add(f"later{number}", vnet="later", ring="2")
    harness = harness(fleet, store=TableStore.from_connection_string(azurite, "rollouts"))
    campaign = RolloutHarness(harness, wave("a", tags={"ring": "1"}, concurrency=2, bake_minutes=60), wave("b"))
    campaign.decide()
    campaign.until_state("baking")

    campaign.command("abort")

    assert campaign.play().state == "aborted"
    assert Counter(campaign.states().values()) == {"succeeded": 2, "skipped": 120}
