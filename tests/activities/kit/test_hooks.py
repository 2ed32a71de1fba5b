import json
import logging
from datetime import timedelta
from urllib.parse import quote

import jwt
import pytest

from aks_cutover.simulator.wire import Request, Response
from shared.models.site import Site, WrongSite
from tests.support.harness import START
from tests.support.public_ip_world import PIN, PublicIpWorld
from tests.support.scenarios import ABORT, PARKED, PAUSE, RESUME, VOUCH, after, at
from tests.support.team import Team, freeze
from tests.support.worlds import CLUSTER, Shop


@pytest.fixture
def shop():
    return Shop().lean()


def test_hooks_are_steps_of_the_plan_and_its_hash_and_are_called_in_their_places(harness, team):
    elsewhere = [team.hook("a", "before", tags={"env": "lab"}), team.hook("b", "after", runbooks="enable-agic")]
    plain = harness().plan()
    assert harness(site=team.site(*elsewhere, "apply")).plan().hash == plain.hash
    moved = harness(site=team.site(team.hook("before", url=f"{team.url}/other"), "after", "finally")).plan()
    harness = harness(site=team.site("finally", "after", "before", "apply"))
    harness.id = harness.start({"runbook": "vnet-integration", "cluster": CLUSTER, "ticket": "CHG-1"})
    seen = {}
    team.before = lambda call: seen.update({call.name: (harness.count("reimage"), harness.count("start ended"))})

    run = harness.finish()

    ids = [step.id for step in run.plan.steps]
    assert (ids[ids.index("recheck") + 1], ids[-3:]) == ("hook-before", ["verify", "hook-after", "hook-finally"])
    assert (run.state, len({plain.hash, moved.hash, run.plan.hash})) == ("succeeded", 3)
    assert (seen["before"], seen["after"][1], team.done()) == ((0, 0), 1, ["before", "after", "finally"])
    said = {"run": run.id, "runbook": "vnet-integration", "cluster": CLUSTER, "ticket": "CHG-1"}
    assert [call.body for call in team.calls] == [said | {"hook": name} for name in team.done()]


def test_values_stay_text_and_no_secret_is_kept_or_shown(harness, team, monkeypatch, caplog):
    ticket = '", "admin": true} ${setting:KEY} &x=/../é'
    monkeypatch.setenv("KEY", "SECRET-1")
    caplog.set_level(logging.DEBUG)
    own = {
        "url": f"{team.url}/before/SECRET-2/${{ticket}}?key=${{setting:KEY}}",
        "headers": {"X-Key": "SECRET-3 ${setting:KEY}", "X-Ticket": "${ticket}"},
        "body": {"why": ["for ${ticket}", 1], "key": "${setting:KEY}", "as is": "$${run} $5", "to": "${until}"},
        "audience": "api://pipelines",
    }
    harness = harness(PublicIpWorld(), site=team.site(team.hook("before", **own)), event_topic="https://127.0.0.1/t")
    with Team(None) as other:
        echo = Response(500, {"error": "SECRET-1"})
        team.answers["before"] = [echo, Response(202, None, {"Location": "/here?SECRET-4"})]
        team.answers["here"] = [echo, Response(202, None, {"Location": f"{other.url}/there?SECRET-4"})]
        request = {"runbook": PIN["runbook"], "cluster": CLUSTER, "parameters": {"service": PIN["service"]}}
        harness.id = harness.start(request | {"ticket": ticket})
        shown = []
        run = harness.play(harness.id, lambda run: shown.append(json.dumps(run.public())))

    first, second = team.of("before")
    assert (run.state, first) == ("succeeded", second)
    assert first.target == f"/before/SECRET-2/{quote(ticket, safe='')}?key=SECRET-1"
    assert first.body.pop("to") > f"{run.updated_at:%FT%TZ}"
    assert first.body == {"why": [f"for {ticket}", 1], "key": "SECRET-1", "as is": "${run} $5"}
    assert (first.headers["X-Key"], first.headers["X-Ticket"]) == ("SECRET-3 SECRET-1", ticket.replace("é", "%C3%A9"))
    token = team.of("here")[0].headers["Authorization"].removeprefix("Bearer ")
    assert jwt.decode(token, options={"verify_signature": False})["aud"] == "api://pipelines"
    assert {"Authorization", "X-Key"} & other.of("there")[0].headers.keys() == set()
    shown += [harness.call("GET", f"runs/{run.id}/report").body.decode(), caplog.text, str(harness.cloud.published)]
    shown += [item.value for item in harness.services.run_store.store.scan("")]
    assert [text for text in shown if "SECRET" in text] == []


@pytest.mark.parametrize(
    ("answers", "polled", "minutes", "cause"),
    [
        ([403], [], 0, "answered 403"),
        ([Response(302, None, {"Location": "/elsewhere"})], [], 0, "answered 302"),
        ([503], [], 5, "Not done within 5 minutes"),
        ([Response(429, None, {"Retry-After": "86400"})], [], 5, "answered 429"),
        ([Response(200, lost=True)], [], 5, "no answer"),
        (None, [202], 5, "in progress"),
        (None, [202, 503], 5, "its Location answered 503"),
        (None, [202, 422], 0, "its Location answered 422"),
        ([Response(202, None, {"Location": "ftp://127.0.0.1/"})], [], 0, "its Location must be"),
    ],
)
def test_a_before_hook_that_fails_parks_the_run_on_time_with_nothing_disturbed(
    harness, team, answers, polled, minutes, cause
):
    harness = harness(PublicIpWorld(), site=team.site(team.hook("before", timeout_minutes=5), "finally"))
    team.takes_its_time("before", *polled)
    team.answers["before"] = answers or team.answers["before"]

    run = harness.migrate(**PIN)

    took = (run.updated_at - run.progress("hook-before").started_at) // timedelta(minutes=1)
    assert (run.state, cause in run.reason, took) == ("needs_attention", True, minutes), run.reason
    assert (run.has_begun_disrupting(), team.done()) == (False, ["before"])
    team.answers["before"] = [204]
    assert harness.then(RESUME).state == "succeeded"
    # A new key only where the receiver has said that the old call came to nothing.
    assert team.done().count("before") == (2 if cause.startswith("its Location") and not minutes else 1)


@pytest.mark.parametrize(
    ("events", "before", "outcome"),
    [
        ([ABORT | at("window", "done")], 200, None),
        ([ABORT | at("hook-before", "done")], 200, "rolled_back"),
        ([ABORT | PARKED], 400, "rolled_back"),
        ([VOUCH | PARKED, ABORT | at("hook-finally")], 400, "succeeded"),
    ],
)
def test_finally_runs_however_the_run_ends_once_before_has_been_called(harness, team, events, before, outcome):
    harness = harness(site=team.site("before", team.hook("finally", body="${outcome}")))
    team.answers["before"] = [before]
    team.takes_its_time("finally", 202, 200)

    run = harness.through(*events)

    assert (run.state, [call.body for call in team.of("finally")]) == (
        outcome or "rolled_back",
        [outcome] * bool(outcome),
    )
    assert (run.hooks, run.progress("hook-finally").status) == ([], "done" if outcome else "skipped")


def test_finally_waits_for_what_before_has_set_going_and_needs_no_window_or_approval(harness, team):
    harness = harness(site=team.site("before", "finally"), approval_valid_hours=1)
    team.takes_its_time("before", *[202] * 6, 200)

    harness.through(ABORT | at("hook-before") | after(0.2), PAUSE, RESUME | after(600), window="Mon 12:00-15:00 UTC")

    assert (harness.statuses, harness.run.state) == ([202] * 3, "rolled_back")
    assert [call.name for call in team.calls] == ["before", *["before-status"] * 7, "finally"]
    assert "These hooks were called: before, finally." in harness.run.reason


def test_an_after_hook_parks_the_run_and_a_finally_hook_only_alerts(harness, team):
    harness = harness(site=team.site("after", "finally"), approval_valid_hours=3)
    team.answers |= {"after": [400, 200], "finally": [500]}

    assert harness.migrate(window="Mon 12:00-15:00 UTC").attention.code == "HookFailed"
    run = harness.then(RESUME | after(600))

    assert (run.state, run.progress("hook-finally").status, harness.alerts()) == ("succeeded", "failed", ["HookFailed"])
    assert ("Do by hand what hook finally was to do" in run.reason, len(run.decisions)) == (True, 1)


@pytest.mark.parametrize("when", ["before", "after", "finally"])
def test_no_hook_delays_bringing_the_cluster_back(harness, team, when):
    harness = harness(site=team.site(team.hook(when, timeout_minutes=600)))
    team.takes_its_time(when, 202)
    harness.approved()
    harness.until(lambda run: team.of(f"{when}-status"))
    starts = harness.count("start ended")

    harness.cloud.answer_outsider(Request("POST", f"{CLUSTER}/stop", {"api-version": "2026-09-01"}))
    harness.wait(minutes=19)

    assert (harness.count("start ended"), harness.is_running(), harness.run.is_final) == (starts + 1, True, False)


def test_before_is_called_anew_in_the_next_window_and_a_person_is_told_meanwhile(harness, team):
    harness = harness(site=team.site("before"))

    run = harness.through(PAUSE | at("hook-before", "done"), RESUME | after(180), window="Mon,Tue 12:00-15:00 UTC")

    assert (run.state, team.done(), harness.alerts()) == ("succeeded", ["before"] * 2, ["HooksLeftInForce"])


def test_hooks_that_outlast_the_checks_are_called_once_and_do_not_lose_the_window(harness, team):
    harness = harness(site=team.site(*(team.hook(name, "before", timeout_minutes=45) for name in "ab")))
    for name in "ab":
        team.takes_its_time(name, *[202] * 48, 200)
    closes = START + timedelta(seconds=harness.plan().expected_window_seconds, minutes=20)

    run = harness.migrate(window=f"{START:%FT%H:%M}/{closes:%FT%H:%M} UTC")

    assert any("no longer fresh" in entry.message for entry in harness.journal())
    assert (run.state, team.done()) == ("succeeded", ["a", "b"])


@pytest.mark.parametrize("delay", ["a freeze", "its own failure"])
def test_nothing_is_disturbed_after_the_time_that_a_before_hook_was_told(harness, team, delay):
    harness = harness(site=team.site(team.hook("before", body="${until}")))
    team.answers["before"] = [200] if delay == "a freeze" else [403, 200]
    harness.approved()
    if delay == "a freeze":
        harness.until_step("convert")
        freeze(harness, minutes=300)

    run = harness.finish() if delay == "a freeze" else harness.then(RESUME | PARKED | after(300))

    assert (run.state, team.done()) == ("succeeded", ["before"] * 2)
    assert team.calls[0].body < f"{harness.times('stop')[0]:%FT%TZ}" < team.calls[-1].body


def test_a_person_is_told_when_the_approval_lapses_with_hooks_in_force(harness, team):
    harness = harness(site=team.site("before"), approval_valid_hours=1)
    harness.through(PAUSE | at("hook-before", "done"), linger=120)

    harness.command("resume")

    assert (harness.wait(minutes=1).state, harness.alerts()) == ("awaiting_approval", ["HooksLeftInForce"])


def test_a_ticket_cannot_lead_out_of_its_place_in_the_path(harness, team):
    harness = harness(site=team.site(team.hook("before", url=f"{team.url}/tickets/${{ticket}}/close")))
    harness.id = harness.start({"runbook": "vnet-integration", "cluster": CLUSTER, "ticket": ".."})

    assert ("would have a . or .." in harness.finish().reason, team.calls) == (True, [])


@pytest.mark.parametrize("later", [Site(), WrongSite(mistake="site.yaml, line 3: hooks.0.when: no")])
def test_a_run_keeps_its_hooks_whatever_becomes_of_the_site_file(harness, team, later):
    harness = harness(site=team.site("before", "finally"))
    harness.approved()
    harness.services.site = later

    fresh = harness.plan()

    assert (harness.finish().state, team.done()) == ("succeeded", ["before", "finally"])
    assert fresh.verdict == ("unknown" if isinstance(later, WrongSite) else "ready")


def test_a_rehearsal_passes_over_other_addresses_than_loopback(harness, team):
    far = team.hook("a", "before", url="https://alerts.example/", headers={"Key": "${setting:NOT_HERE}"})
    harness = harness(
        PublicIpWorld(), site=team.site(far, team.hook("b", "before", url="${setting:NOT_HERE}"), "after")
    )
    team.answers["after"] = [Response(202, None, {"Location": "https://status.example/"})]

    run = harness.migrate(**PIN)

    assert (run.state, ["passed over" in run.progress(f"hook-{name}").note for name in ("a", "b", "after")]) == (
        "succeeded",
        [True] * 3,
    )


def test_a_pause_does_not_have_a_slow_hook_called_twice(harness, team):
    harness = harness(site=team.site(team.hook("before", timeout_minutes=120)))
    team.takes_its_time("before", lambda call: 200 if harness.clock.now() > START + timedelta(hours=2) else 202)
    harness.approved()
    harness.until(lambda run: team.calls)
    harness.wait(minutes=5)
    assert harness.command("pause").status == 202
    harness.wait(minutes=1)

    harness.command("resume")

    assert (harness.finish().state, team.done()) == ("succeeded", ["before"])


def test_a_resumed_before_hook_needs_room_for_its_whole_timeout(harness, team):
    harness = harness(site=team.site(team.hook("before", timeout_minutes=45)))
    team.answers["before"] = [403]
    closes = START + timedelta(seconds=harness.plan().expected_window_seconds, minutes=20)
    harness.approved(window=f"Mon 12:00-{closes:%H:%M} UTC")
    harness.until_state("needs_attention")
    harness.wait(minutes=40)

    harness.command("resume")

    assert (harness.wait(hours=1).state, len(team.calls)) == ("awaiting_window", 1)


def test_a_key_vault_reference_that_azure_could_not_resolve_is_not_sent(harness, team, monkeypatch):
    monkeypatch.setenv("TOKEN", "@Microsoft.KeyVault(VaultName=ops;SecretName=TOKEN)")
    harness = harness(site=team.site(team.hook("before", headers={"Authorization": "Bearer ${setting:TOKEN}"})))
    harness.approved()

    run = harness.until(lambda run: run.attention or run.is_final)

    assert (team.calls, "could not be read from Key Vault" in run.reason) == ([], True)
