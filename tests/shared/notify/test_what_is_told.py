"""Whole runs and rollouts, with the real Apprise and a webhook on loopback."""

import json

import pytest

from aks_cutover.simulator.wire import arm_error
from shared.store import records
from shared.store.interface import Write
from tests.support.fleets import Fleet, RolloutHarness, refuse, wave
from tests.support.team import freeze
from tests.support.worlds import GROUP, OLD_PRINCIPAL

APPROVAL, DOWN, PARKED, ACTION = "Approval wanted", "Cluster down", "Run parked", "Action needed"
STOPPED = {"when": {"state": "awaiting_window"}, "request": {"method": "POST", "path": "CLUSTER_ID/stop"}}
NO_START = {"answer": {"method": "POST", "path": "/start$", "status": 409, "minutes": 100}}
NO_UPDATE = {"answer": {"method": "PUT", "path": "/subnets/", "status": 400}}
TONIGHT = {"days": ["mon"], "start": "14:00", "end": "20:00", "zone": "UTC"}


@pytest.mark.parametrize(
    ("events", "request_", "kinds", "words"),
    [
        ([], {}, [], ["the cluster was up.", "Somebody other than stand-in requester has to approve"]),
        ([], {"managed_by": "terraform"}, [ACTION] * 2, ["The cluster is up.", "To do: The checks have passed."]),
        ([NO_UPDATE], {}, [PARKED], ["The cluster is up.", "has failed: ", "resume"]),
        ([STOPPED], {"window": TONIGHT}, [DOWN], ["has been down since", "not by this run's doing"]),
        ([NO_START], {}, [DOWN, DOWN], ["has been down since", "longer than planned"]),
    ],
    ids=["approval", "apply", "parked", "stopped", "no start"],
)
def test_a_run_says_each_thing_once(harness, shop, site, webhooks, events, request_, kinds, words):
    shop.cluster["tags"] = {"cutover-managed-by": request_.get("managed_by", "none")}
    app = harness(shop.lean(), site=site(webhooks.to("all")), public_url="https://cutover.example/")

    run = app.through(*events, linger=20, **request_)
    app.services.notifier.finish()

    assert webhooks.titles("all") == [f"{kind}: shop/shop-prod" for kind in (APPROVAL, *kinds)]
    text = webhooks.taken["all"][-1]["message"]
    assert [word for word in words if word not in text] == [], text
    assert f"\nhttps://cutover.example/api/console/runs/{run.id}\n" in text
    assert app.call("GET", f"console/runs/{run.id}").status == 200


def test_an_alert_of_a_run_that_has_ended_is_what_there_is_to_do(harness, shop, site, webhooks):
    app = harness(shop.lean(), site=site(webhooks.to("pager", kinds="action")))
    app.open()
    app.decide("reject")
    app.until_state("rejected")

    app.services.run_store.change(app.id, lambda it: it.alert("hook-end", "End the silence by hand.", "HookFailed"))
    app.services.notifier.finish()

    [message] = webhooks.taken["pager"]
    assert "whether the cluster is up.\n\nTo do: End the silence by hand." in message["message"]


def test_a_finally_hook_that_fails_is_told(harness, shop, team, webhooks):
    path, team.answers["finally"] = team.site("before", "finally"), [400]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notify": [webhooks.to("pager", kinds="action")]}))
    app = harness(shop.lean(), site=path)

    app.migrate()
    app.services.notifier.finish()

    [message] = webhooks.taken["pager"]
    lead, advice = message["message"].split("\n\n")[:2]
    assert (lead, "Do by hand what hook finally was to do" in advice) == ("The cluster is up.", True), message


def test_a_wave_sends_one_message_of_a_kind_to_those_whose_clusters_it_is_about(harness, site, webhooks):
    fleet = Fleet(3, env="prod")
    fleet.add("lab", env="dev")
    destinations = [
        webhooks.to("all"),
        webhooks.to("dev", tags={"Env": "dev"}),
        webhooks.to("nobody", tags={"env": "test"}),
        webhooks.to("pager", kinds=["halted"]),
        # The same URL twice is one destination, with either choice.
        webhooks.to("pager", kinds=["halted", "parked"], tags={"env": "prod"}),
    ]
    app = harness(fleet, site=site(*destinations), grant_settle_minutes=1)
    refuse(app, "apiserver")
    rollout = RolloutHarness(app, wave(concurrency=4))
    rollout.decide()
    rollout.until_state("needs_attention")
    app.wait(minutes=10)
    before_the_end = len(webhooks.taken["all"])
    rollout.command("abort")
    rollout.until_state("aborted")
    app.services.notifier.finish()

    asked, halted, ended = (f"{kind}: {rollout.id}" for kind in (APPROVAL, "Rollout halted", "Rollout ended"))
    assert webhooks.titles("all") == [asked, halted, f"{PARKED}: 4 clusters of {rollout.id}", ended]
    assert webhooks.titles("dev") == [asked, halted, f"{PARKED}: fleet/lab", ended]
    assert webhooks.titles("pager") == [halted, f"{PARKED}: 3 clusters of {rollout.id}"]
    assert (webhooks.titles("nobody"), before_the_end) == ([], 3)
    texts = [message["message"] for message in webhooks.taken["all"]]
    assert all(f"/api/console/rollouts/{rollout.id}\n" in text for text in texts)
    assert ("approve or reject wave all" in texts[0], "resume the rollout" in texts[1]) == (True, True)
    assert "fleet/c0, fleet/c1, fleet/c2 and 1 more: The cluster is up." in texts[2]


def test_a_halted_rollout_says_which_cluster_is_down(harness, site, webhooks):
    app = harness(
        Fleet(1), site=site(webhooks.to("all", kinds="halted")), grant_settle_minutes=1, start_retry_hours=0.1
    )
    refuse(app, "/start")

    RolloutHarness(app).play()
    app.services.notifier.finish()

    [message] = webhooks.taken["all"]
    assert message["message"].startswith("fleet/c0: The cluster has been down since")


def test_a_rollout_does_not_call_up_a_cluster_that_its_plan_found_stopped(harness, site, webhooks):
    fleet = Fleet(2)
    fleet.clusters["c1"]["properties"]["powerState"] = {"code": "Stopped"}
    app = harness(fleet, site=site(webhooks.to("all")))

    RolloutHarness(app).until_state("awaiting_approval")
    app.services.notifier.finish()

    assert webhooks.taken["all"][0]["message"].startswith("fleet/c1: Its plan found this: The cluster is stopped")


@pytest.mark.parametrize("command", ["pause", "abort"])
def test_a_request_to_apply_is_taken_back_and_never_arrives_as_current(harness, shop, site, webhooks, command):
    shop.cluster["tags"], webhooks.answers["late"] = {"cutover-managed-by": "terraform"}, 503
    app = harness(shop.lean(), site=site(webhooks.to("well", kinds="action"), webhooks.to("late")))
    app.terraform_apply(app.open(), ["first"])
    app.decide()
    app.until(lambda run: run.alerts and "checks have passed" in run.alerts[-1].message)
    app.services.notifier.catch_up()

    app.command(command)
    app.services.notifier.catch_up()
    webhooks.answers.clear()
    app.services.notifier.finish()

    well, late = ([message["message"] for message in webhooks.taken[name]] for name in ("well", "late"))
    assert [text.startswith("Out of date") for text in well + late] == [False, False, True, True, False]
    assert ("apply` now" in well[0], "To do: Do not apply now" in well[1], late[-1]) == (True, True, well[1])


@pytest.mark.parametrize("stop", ["abort", "freeze"])
def test_a_wave_gives_the_latest_word_of_each_run_and_gives_it_before_its_end(harness, site, webhooks, stop):
    fleet = Fleet(2)
    app = harness(fleet, site=site(webhooks.to("all", kinds=["action", "ended"])), grant_settle_minutes=1)
    rollout = RolloutHarness(app, wave(concurrency=2), parameters={"managed_by": "terraform", "settle_minutes": 1})
    for name in fleet.clusters:
        app.terraform_apply(rollout.run(name), ["first"])
    rollout.decide()
    app.wait(seconds=10)
    assert "checks have passed" in rollout.run("c1").alerts[-1].message
    app.services.run_store.change(rollout.run("c0").id, lambda it: it.alert("hook", "End the silence.", "HookFailed"))

    freeze(app) if stop == "freeze" else rollout.command("abort")
    app.wait(minutes=7)

    ended = [f"Rollout ended: {rollout.id}"] * (stop == "abort")
    assert webhooks.titles("all") == [f"{ACTION}: 2 clusters of {rollout.id}", *ended]
    text = webhooks.taken["all"][0]["message"]
    assert [text.count(words) for words in ("Do not apply", "End the silence.", "apply` now", "Out of")] == [2, 1, 0, 0]


def test_a_run_stored_without_tags_reaches_a_destination_that_chooses_by_tag(harness, shop, site, webhooks):
    app = harness(shop.lean(), site=site(webhooks.to("pager", tags={"env": "prod"})))
    key, store = records.run_key(app.open().id), app.services.run_store.store
    app.services.notifier.catch_up()
    stored = json.loads((item := store.get(key)).value)
    del stored["record"]["cluster_tags"], stored["record"]["plan"]["cluster_tags"]
    store.commit([Write(key, json.dumps(stored), item.version)])

    app.services.run_store.change(app.id, lambda it: it.alert("plan", "It is down.", "ClusterDown"))
    app.services.notifier.finish()

    assert webhooks.titles("pager") == [f"{DOWN}: shop/shop-prod"]


def told(webhooks, name="all"):
    return [f"{it['title']} {it['message']}" for it in webhooks.taken[name]]


def test_a_halt_names_the_cluster_that_it_left_down_before_those_that_were_stopped(harness, site, webhooks):
    fleet = Fleet(4)
    for name in ("c0", "c1", "c2"):
        fleet.clusters[name]["properties"]["powerState"] = {"code": "Stopped"}
    app = harness(fleet, site=site(webhooks.to("all", kinds="halted")), grant_settle_minutes=1, start_retry_hours=0.1)
    refuse(app, "/start")

    RolloutHarness(app).play()

    app.services.notifier.finish()
    assert "fleet/c3: The cluster has been down" in told(webhooks)[-1]


def test_a_rollout_of_unreadable_clusters_reaches_every_destination_and_calls_none_up(harness, site, webhooks):
    app = harness(Fleet(1, env="prod"), site=site(webhooks.to("prod", tags={"env": "prod"})))

    def forbid(request):
        if request.path.lower().endswith("/managedclusters/c0"):
            raise arm_error(403, "AuthorizationFailed", "No.")

    app.cloud.before = forbid
    RolloutHarness(app)
    app.wait(hours=1)

    [ended] = told(webhooks, "prod")
    assert ended.startswith("Rollout ended") and "Its runs have left no cluster down." in ended


def test_do_not_apply_outlasts_a_finally_hook_that_fails(harness, team, webhooks):
    path, team.answers["finally"] = team.site("before", "finally"), [400]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notify": [webhooks.to("all", kinds="action")]}))
    app = harness(Fleet(1), site=path, grant_settle_minutes=1)
    rollout = RolloutHarness(app, parameters={"managed_by": "terraform", "settle_minutes": 1})
    app.terraform_apply(rollout.run("c0"), ["first"])
    rollout.decide()
    app.wait(minutes=5)

    rollout.command("abort")
    app.wait(hours=1)

    *_, asked, last = told(webhooks)
    assert ("apply` now" in asked, "Do not apply" in last, "Do by hand what hook" in last) == (True, True, True)


def test_a_long_list_of_missing_grants_cuts_off_no_instruction(harness, shop, site, webhooks):
    shop.lean().cluster["tags"]["cutover-managed-by"] = "terraform"
    app = harness(shop, site=site(webhooks.to("all", kinds="action")))
    app.terraform_apply(app.approved(), ["first"])
    for role in ("acdd72a7-3385-48ef-bd42-f606fba81ae7", "12338af0-0e69-4776-bea7-57ae8d297424"):
        app.world.put(shop.grant(OLD_PRINCIPAL, GROUP, role))

    app.wait(minutes=20)

    assert "Do not apply the second part yet" in told(webhooks)[-1] and "add it yourself" in told(webhooks)[-1]
