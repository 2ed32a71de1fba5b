"""Adding, listing and lifting freezes, by the API and the command."""

import pytest

from shared.store.interface import StoreUnavailable
from tests.support.fleets import Fleet, RolloutHarness, wave
from tests.support.terminal import terminal_on
from tests.triggers.api.test_openapi import checker
from tests.triggers.auth.doors import send

WINDOW = "Mon 15:00-19:00 UTC"


def add(app, key=None, **body):
    headers = {"X-Cutover-User": "requester"} | ({"Idempotency-Key": key} if key else {})
    return send(app, "POST", "freezes", headers, {"reason": "Sale"} | body)


def lift(app, freeze, **body):
    return app.call("DELETE", f"freezes/{freeze['id']}", body, "approver")


def listed(app, path="freezes", field="reason"):
    return [item[field] for item in app.call("GET", path).json()["value"]]


def test_a_freeze_is_listed_until_it_ends_or_is_lifted_and_journalled_for_good(harness):
    app = harness(Fleet(1))
    later = add(app, reason="Audit", **{"from": "2030-01-08T01:00+01:00"}, tags={" env ": "prod", "ring": 1, "a": ""})
    add(app, until="2030-01-07T13:00Z", **{"from": "2030-01-01T00:00Z"})
    check, freeze = checker(app), later.json()
    assert (later.status, later.headers["location"]) == (201, f"/api/freezes/{freeze['id']}")
    assert freeze["tags"] == {"env": "prod", "ring": "1", "a": None}
    assert [(it["from"], it["state"]) for it in check("freezes", "")["value"]] == [
        ("2030-01-07T12:00:00Z", "active"),
        ("2030-01-08T00:00:00Z", "scheduled"),
    ]
    app.clock.sleep(3600)
    assert listed(app) == ["Audit"]

    assert [lift(app, freeze, comment=comment).status for comment in ("Called off", "Again")] == [200, 200]

    assert app.services.run_store.freezes().current == []
    assert check("freezes/{id}", freeze["id"])["lifted"]["comment"] == "Called off"
    journal = check("freeze-journal", "")["value"]
    assert [(it["kind"], it["by"]) for it in journal] == [*[("added", "requester")] * 2, ("lifted", "approver")]
    assert journal[-1]["message"].endswith('("Audit"): Called off')
    assert [lift(app, {"id": unknown}).status for unknown in ("x", "20300107-120000-000000")] == [404, 404]


def test_a_request_without_sense_is_refused_with_its_cause(harness):
    app = harness(Fleet(1))
    for body, cause in [
        ({"reason": " "}, "reason: must say why"),
        ({"reason": "x" * 501}, "up to 500 characters"),
        ({"until": "2030-02-01T08:00"}, "until: has no time zone. Write 2030-02-01T08:00Z"),
        ({"from": "2030-02-01"}, "from: has no time zone"),
        ({"until": "2031"}, "until: must be a time such as"),
        ({"until": 2000000000}, "until: must be a time such as"),
        ({"until": "9999-12-31T23:59-05:00"}, "the year must be"),
        ({"until": "2030-01-07T12:30+01:00"}, "11:30 UTC has passed"),
        ({"from": "2030-02-02T00:00Z", "until": "2030-02-02T00:00Z"}, "is not after from"),
        ({"starts": "2030-02-02T00:00Z"}, "unknown field 'starts'"),
        ({"tags": {"env": "a", "ENV": "b"}}, "add a freeze for each value"),
        ({"tags": {" ": "a"}}, "each needs a name"),
        ({"tags": dict.fromkeys("abcdefghijk")}, "takes up to 10"),
    ]:
        answer = add(app, **body)
        assert (answer.status, cause in answer.json()["detail"]) == (400, True), answer.body
    assert listed(app, "freeze-journal", "kind") == []


def test_the_limit_counts_only_what_has_not_ended_and_a_repeat_is_no_new_freeze(harness):
    app = harness(Fleet(1))
    first = add(app, "key", until="2030-01-07T13:00Z").json()
    assert {add(app).status for _ in range(49)} == {201}

    assert [add(app).status, add(app, "key").status] == [409, 422]
    app.clock.sleep(3600)
    assert add(app, "key", until="2030-01-07T13:00Z").json() == first | {"state": "ended"}
    assert [add(app).status, add(app).status] == [201, 409]


@pytest.mark.parametrize(("key", "reasons"), [("another", ["Sale", "Sale"]), ("key", ["Sale"])])
def test_two_requests_at_once_lose_and_double_nothing(harness, monkeypatch, key, reasons):
    app = harness(Fleet(1))
    store = app.services.run_store.store
    commit = store.commit

    def overtaken(writes):
        monkeypatch.setattr(store, "commit", commit)
        add(app, key)
        return commit(writes)

    monkeypatch.setattr(store, "commit", overtaken)

    assert add(app, "key").status == 201
    assert (listed(app), len(listed(app, "freeze-journal", "kind"))) == (reasons, len(reasons))


def test_a_waiting_run_says_why_at_once_and_goes_on_when_its_last_freeze_is_lifted(harness):
    fleet = Fleet()
    fleet.add("c0", env="prod")
    app = harness(fleet)
    app.approved(cluster="c0", window=WINDOW, managed_by="none", settle_minutes=1)
    app.until_state("awaiting_window")
    other, first, last = (add(app, reason=env, tags={"env": env}).json() for env in ("dev", "prod", "prod"))

    assert first["id"] in app.wait(seconds=1).account().doing
    app.wait(hours=4)
    for freeze in (other, first, last):
        assert app.count("stop") == 0
        lift(app, freeze, comment="Over")
        app.wait(seconds=1)

    assert app.run.state == "running"
    noted = [entry.message for entry in app.journal() if entry.by == "approver"]
    assert noted == [f'Lifted freeze {last["id"]} ("prod"): Over']


def test_a_rollout_goes_on_at_once_even_if_a_run_cannot_be_woken(harness, monkeypatch):
    app = harness(Fleet(2))
    freeze = add(app).json()
    campaign = RolloutHarness(app, wave())
    campaign.decide()
    app.wait(hours=1)
    assert (campaign.happened("convert"), freeze["id"] in campaign.rollout.reason) == ([], True)

    def unavailable():
        raise StoreUnavailable("The store is down.")
        yield

    with monkeypatch.context() as patch:
        patch.setattr(app.services.run_store, "open_run_ids", unavailable)
        assert lift(app, freeze).status == 200
    app.wait(seconds=1)

    assert campaign.states()["c0"] == "running"
    assert f'Lifted freeze {freeze["id"]} ("Sale")' in listed(app, f"rollouts/{campaign.id}/journal", "message")


def test_the_command_adds_lists_and_lifts(harness, monkeypatch, capsys):
    with terminal_on(harness(Fleet(1)), monkeypatch, capsys) as command:
        times = ["--from", "2030-01-08T00:00Z", "--until", "2030-01-09T01:00+01:00"]
        added = command(
            "freeze", "add", "--reason", "Sale", *times, "--tag", "env=prod", "--tag", "pci", "--json"
        ).json()
        told = "For the clusters tagged env=prod and pci, from 2030-01-08 00:00 UTC until 2030-01-09 00:00 UTC."
        assert told in command("freeze", "list").out
        assert command("freeze", "list", "--json").json()["value"][0]["id"] == added["id"]
        twice = command("freeze", "add", "--reason", "Sale", "--tag", "env=a", "--tag", "env=b")
        assert (twice.status, "given twice" in twice.err) == (2, True)

        assert "lifted by b" in command("freeze", "lift", added["id"], "--comment", "Sold out", user="b").out

        assert "No freezes." in command("freeze", "list").out
        assert "Sold out (b)" in command("freeze", "list", "--journal").out
