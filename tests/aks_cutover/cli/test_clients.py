"""Finding a cluster's runs, shortened hashes, plain output, and starting a rollout twice."""

import json
import re

import pytest

from tests.support.fleets import Fleet, RolloutHarness, request

NOBODY = {"managed_by": "none"}


def rejected(app, cluster):
    app.open(cluster=cluster, **NOBODY)
    app.decide("reject")
    return app.until_state("rejected").id


def test_status_of_a_cluster_is_its_open_run_or_else_its_newest(connected):
    fleet = Fleet(3)
    app, cutover = connected(fleet)
    rejected(app, "c0")
    app.wait(minutes=1)
    newest, still_open = rejected(app, "c0"), app.open(cluster="c1", **NOBODY).id
    app.wait(minutes=1)
    assert app.open("vnet-integration-cleanup", "c1").is_final

    for given in ("c0", "FLEET/C0", f" {fleet.clusters['c0']['id'].upper()}/", newest):
        found = cutover("status", given, "--json")
        assert (found.status, found.json()["id"], found.json()["simulated"]) == (1, newest, True)
    assert cutover("status", "c1", "--json").json()["id"] == still_open
    for given, cause in {"c2": "no run", "0": "no run", "other/c0": "no run", "a&b": "not a cluster's"}.items():
        refused = cutover("status", given)
        assert (refused.status, cause in refused.err) == (2, True), given


def test_a_name_that_two_clusters_have_is_not_guessed_at(connected):
    fleet = Fleet()
    ids = [fleet.add("twin", in_subscription=number)["id"] for number in (0, 1)]
    app, cutover = connected(fleet)
    runs = [app.open(cluster=cluster, **NOBODY).id for cluster in ids]

    refused = cutover("status", "twin")

    assert (refused.status, ids[0] in refused.err, ids[1] in refused.err) == (2, True, True)
    assert cutover("status", ids[1], "--json").json()["id"] == runs[1]


def test_a_list_is_filtered_by_cluster_on_every_page_and_shows_ages_by_the_apps_clock(connected):
    app, cutover = connected(Fleet(2))
    runs = {"c0": [], "c1": []}
    for name in ["c0", "c1"] * 2:
        runs[name].insert(0, rejected(app, name))
        app.wait(hours=1)
    for name, ids in runs.items():
        ids.insert(0, app.open(cluster=name, **NOBODY).id)

    def paged(query):
        page = app.call("GET", query).json()
        return [run["id"] for run in page["value"]] + (paged(page["next"][5:]) if page["next"] else [])

    assert paged("runs?cluster=c0&limit=1") == runs["c0"]
    assert paged("runs?cluster=c1&limit=1&state=rejected") == runs["c1"][1:]
    assert paged("runs?cluster=c0&limit=1&state=awaiting_approval") == runs["c0"][:1]
    lines = cutover("list", "--cluster", "fleet/c0").out.splitlines()[1:]
    assert [line.split()[0] for line in lines] == runs["c0"]
    assert re.search(r"fleet/c0 +4 h( \d min)? ago +Rejected by stand-in approver", lines[-1])
    assert cutover("list", "--cluster", "").status == 2


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_runs_hash_may_be_shortened_as_it_is_printed(connected, verb):
    app, cutover = connected(Fleet(1))
    whole = app.open(cluster="c0", **NOBODY).plan.hash

    short, wrong, right = (
        cutover(verb, app.id, "--hash", given, user="approver") for given in (whole[:11], "0" * 12, whole[:12].upper())
    )

    assert (short.status, "at least 12" in short.err) == (2, True)
    assert (wrong.status, "another plan" in wrong.err) == (2, True)
    assert (right.status, [decision.plan_hash for decision in app.run.decisions]) == (0, [whole])


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_so_may_a_waves_but_one_clusters_hash_does_not_stand_for_it(connected, verb):
    app, cutover = connected(Fleet(1))
    rollout = RolloutHarness(app)
    whole = rollout.until_state("awaiting_approval").gate.hash
    printed = re.search(r"plan (\w+)", cutover("rollout", "status", rollout.id).out)[1]

    one, right = (cutover("rollout", verb, rollout.id, "--hash", it, user="approver") for it in (printed, whole[:12]))

    assert (one.status, "the plan for fleet/c0" in one.err) == (2, True)
    assert (right.status, [decision.plan_hash for decision in rollout.rollout.decisions]) == (0, [whole])


def test_piped_lines_are_not_padded_and_the_journals_have_dates(connected):
    app, cutover = connected(Fleet(2))
    rollout = RolloutHarness(app)
    run = rollout.member("c0")["run"]
    said = [cutover(*words).out for words in (["status", run], ["list"], ["rollout", "status", rollout.id])]

    assert [line for out in said for line in out.splitlines() if line.endswith(" ")] == []
    rollout.command("abort")
    rollout.until_state("aborted")
    for words in (["watch", run], ["rollout", "watch", rollout.id]):
        assert cutover(*words).out.splitlines()[1].startswith("Mon 2030-01-07 12:00:0")


@pytest.mark.parametrize("app_is_older", [False, True])
def test_a_second_try_opens_no_second_rollout_until_the_first_has_ended(connected, tmp_path, monkeypatch, app_is_older):
    if app_is_older:
        monkeypatch.setattr("triggers.api.intake.WHILE_OPEN", "it knows no such keys")
    app, cutover = connected(Fleet(1))
    file = tmp_path / "rollout.json"
    file.write_text(json.dumps(request()))

    def start(*flags):
        cutover.meanwhile = {1: lambda: app.wait(minutes=1)}
        return cutover("rollout", "start", file, "--json", *flags)

    opened = []
    for _ in range(3):
        cutover.loses_answers = True
        assert start().status == 4
        cutover.loses_answers = False
        opened.append(start().json()["id"])
        again = start()
        assert (again.json()["id"], "already open" in again.err) == (opened[-1], True)
        assert [rollout["id"] for rollout in app.call("GET", "rollouts").json()["value"]] == opened[::-1]
        cutover("rollout", "abort", opened[-1])
        app.wait(minutes=1)

    own = start("--idempotency-key", "mine").json()["id"]
    cutover("rollout", "abort", own)
    app.wait(minutes=1)
    assert start("--idempotency-key", "mine").json()["id"] == own


def test_nor_does_it_once_an_earlier_rollout_of_the_same_request_has_been_deleted(connected, tmp_path):
    app, cutover = connected(Fleet(1), retention_days=1)
    file = tmp_path / "rollout.json"
    file.write_text(json.dumps(request()))

    def start():
        cutover.meanwhile = {1: lambda: app.wait(minutes=1)}
        return cutover("rollout", "start", file, "--json").json()["id"]

    first = start()
    cutover("rollout", "abort", first)
    app.wait(minutes=1)
    second = start()
    app.wait(hours=26)

    assert (app.call("GET", f"rollouts/{first}").status, start()) == (404, second)


def test_a_ticket_that_yaml_takes_for_a_comment_is_refused(connected, tmp_path):
    _, cutover = connected(Fleet(1))
    file = tmp_path / "rollout.yaml"
    file.write_text("runbook: vnet-integration\nticket: #4711\nwaves: [{name: all, clusters: [c0]}]\n")

    refused = cutover("rollout", "start", file)

    assert (refused.status, "line 2" in refused.err, "in quotes" in refused.err) == (2, True, True)


def test_an_app_that_is_older_than_the_command_still_takes_an_abort_and_shows_the_right_run(connected, monkeypatch):
    app, cutover = connected(Fleet(2))
    first = app.open(cluster="c0", **NOBODY).id
    app.wait(seconds=1)
    app.open(cluster="c1", **NOBODY)
    monkeypatch.setattr("shared.models.run.Run.public", lambda run, hold=None: run._document())
    monkeypatch.setattr("triggers.api.runs.is_asked_for", lambda call: lambda run: True)
    monkeypatch.delitem(app.host.functions, "list_run_commands")

    results = [cutover(*arguments) for arguments in (["status", "c0"], ["list", "--cluster", "c0"], ["abort", first])]

    assert [(it.status, first in it.out, app.id in it.out, "older" in it.err) for it in results] == [
        (0, True, False, True)
    ] * 3
    assert app.read_run(first).aborted
