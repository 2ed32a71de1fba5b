import threading

import pytest

from aks_cutover.fleet.rollout_plan import plan_rollout
from shared.arm.client import Arm
from shared.models.rollout_request import RolloutRequest
from tests.support.fleets import Fleet, request, subscription, wave
from tests.triggers.auth.doors import send


@pytest.mark.parametrize("by", ["region", "name", "id", "subscription"])
def test_subscriptions_are_listed_side_by_side(harness, monkeypatch, by):
    fleet = Fleet()
    ids = [fleet.add(f"c{number}", in_subscription=number)["id"] for number in range(3)]
    waves = {
        "region": [wave()],
        "name": [wave(clusters=list(fleet.clusters))],
        "id": [wave(f"w{number}", clusters=[cluster]) for number, cluster in enumerate(ids)],
        "subscription": [wave(f"w{number}", subscriptions=[subscription(number)]) for number in range(3)],
    }
    # The simulator answers one request at a time, so the requests meet on their way to it.
    app, all_asking, ask = harness(fleet), threading.Barrier(3, timeout=20), Arm.list

    def once_all_ask(arm, path, *more):
        if path.endswith("/managedClusters"):
            all_asking.wait()
        return ask(arm, path, *more)

    monkeypatch.setattr(Arm, "list", once_all_ask)

    answer = app.call("POST", "rollouts", request(*waves[by]))

    assert (answer.status, answer.json().get("size")) == (202, 3)


def test_a_cluster_gets_each_parameter_from_the_highest_that_sets_it(harness):
    fleet = Fleet(2)
    fleet.add("c2", team="a")
    for name in ("c3", "c4"):
        fleet.add(name, team="a", pci="yes")

    def settle(minutes):
        return {"parameters": {"settle_minutes": minutes}}

    given = request(
        wave("first", clusters=["c0"]),
        wave(**settle(2)),
        by_tag=[{"tags": {"Team": "a"}, **settle(3)}, {"tags": {"pci": None}, **settle(4)}],
        overrides={"c4": settle(5)},
    )
    app = harness(fleet)

    planned = plan_rollout(RolloutRequest.checked(given), app.inputs())["waves"]
    opened = app.call("GET", f"rollouts/{app.start(given, 'rollouts')}").json()

    for clusters in (opened["clusters"], [cluster for it in planned for cluster in it["clusters"]]):
        found = [(it["parameters"]["managed_by"], int(it["parameters"]["settle_minutes"])) for it in clusters]
        assert found == [("none", minutes) for minutes in range(1, 6)]


def test_parameters_that_need_each_other_are_judged_together_for_each_cluster(harness):
    app = harness(Fleet(2))
    needs = {"parameters": {"chart": "oci://registry.example/capsule", "to_version": "0.4.0"}}
    has = {"parameters": {"chart_version": "0.5.0"}}
    given = request(wave("a", clusters=["c0"], **has), wave("b", **needs), runbook="capsule-upgrade", **needs)

    assert app.call("POST", "rollouts", given).json()["detail"].startswith("waves.1.parameters: for c1: set chart_v")


def test_a_request_without_parameters_by_wave_or_tag_has_the_fingerprint_that_earlier_releases_stored(harness):
    app = harness(Fleet(1))

    send(app, "POST", "rollouts", {"X-Cutover-User": "a", "Idempotency-Key": "key"}, request())

    [stored] = app.services.run_store.store.scan("request:")
    assert "b2b1e6509ae70e7cd8ca761a5785e0bc81fb9d1711a465a1addccb0e66402bbf" in stored.value
