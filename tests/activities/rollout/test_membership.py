import threading

import pytest

from shared.arm.client import Arm
from tests.support.fleets import Fleet, request, subscription, wave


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
    app, all_asking, send = harness(fleet), threading.Barrier(3, timeout=20), Arm.list

    def once_all_ask(arm, path, *more):
        if path.endswith("/managedClusters"):
            all_asking.wait()
        return send(arm, path, *more)

    monkeypatch.setattr(Arm, "list", once_all_ask)

    answer = app.call("POST", "rollouts", request(*waves[by]))

    assert (answer.status, answer.json().get("size")) == (202, 3)
