"""The console's pages and forms, without a browser."""

import re
from html import unescape

import pytest

from aks_cutover.simulator.control_plane.plane import ControlPlane
from aks_cutover.simulator.faults import Faults
from shared.store import records
from tests.support.pools import UPGRADE, Pooled, move_onto
from tests.triggers.auth.doors import open_rollout, send, until_rollout
from tests.triggers.console.reading import APPROVER, dialog, form, get, listed, part, post
from triggers.console import inbox, waves


def test_the_page_of_a_run_shows_in_every_state_forwards_and_backwards(harness, shop):
    harness = harness(shop.lean(), faults=Faults(failing_conversions=1, failing_starts=1))
    seen = set()

    def look(run):
        if (moment := (run.state, len(run.remaining()), len(run.alerts))) not in seen:
            seen.add(moment)
            assert f'is-{run.state}" id="state"' in get(harness, f"runs/{run.id}")
            assert run.id in get(harness, "runs")
            assert (run.id in get(harness)) != run.is_final

    harness.id = harness.start({"runbook": "vnet-integration", "cluster": "shop-prod", "window": "Sat 01:00-05:00 UTC"})
    look(harness.run)
    harness.until(lambda run: run.gate)
    harness.decide()
    harness.until_state("awaiting_window")
    harness.command("pause")
    look(harness.run)
    harness.command("abort")
    look(harness.run)
    harness.play(harness.id, look)
    harness.open(settle_minutes=1)
    harness.play(harness.id, look)
    harness.command("resume")
    harness.play(harness.id, look)
    look(harness.open(restart_owed=True, managed_by="appbox"))

    assert {state for state, *_ in seen} >= {
        *["planning", "awaiting_approval", "paused", "rolling_back", "rolled_back"],
        *["running", "needs_attention", "succeeded", "blocked"],
    }


def test_what_needs_me_depends_on_who_i_am_and_a_cluster_that_is_down_comes_first(harness, shop):
    shop.lean()
    for name in ("asks", "paused", "down", "done"):
        shop.sibling(name)
    harness = harness(faults=Faults(failing_starts=99), start_retry_hours=0.1)
    harness.open(cluster="done")
    harness.decide("reject")
    harness.open(cluster="paused")
    harness.command("pause")
    harness.open(cluster="asks")
    harness.approved(cluster="down", settle_minutes=0)
    harness.until_state("needs_attention")

    mine, requesters = get(harness), get(harness, headers={"X-Cutover-User": "Stand-in Requester"})

    assert (listed(mine, "mine"), listed(mine, "others")) == (["down", "asks", "paused"], [])
    assert (listed(requesters, "mine"), listed(requesters, "others")) == (["down", "paused"], ["asks"])
    assert mine.count("down for ") == 1


def test_what_needs_me_reads_only_open_runs_and_says_when_there_are_more(harness, shop, monkeypatch):
    names = [shop.sibling(f"shop-{index}")["name"] for index in range(4)]
    harness = harness()
    for name in names:
        harness.open(cluster=name)
        harness.wait(seconds=1)
    harness.command("abort")
    harness.finish()
    monkeypatch.setattr(inbox, "MAX_OPEN", 2)
    store, read = harness.services.run_store.store, []
    get_item, scan = store.get, store.scan
    monkeypatch.setattr(store, "get", lambda key: read.append(key) or get_item(key))
    monkeypatch.setattr(store, "scan", lambda prefix, *rest: read.append(prefix) or scan(prefix, *rest))

    first = get(harness)

    assert len([key for key in read if key.startswith(records.RUNS)]) == 2
    assert records.RUNS not in read
    later = get(harness, re.search(r'href="/api/console(\?[^"]+)">later ones', first)[1])
    assert (listed(first, "mine"), listed(later, "mine"), "later ones" in later) == (names[:2], names[2:3], False)


def test_a_form_from_an_old_page_does_not_answer_a_later_question_about_the_same_plan(harness, tmp_path):
    with ControlPlane(tmp_path) as plane:
        harness = move_onto(harness(Pooled()), plane)
        harness.open(**UPGRADE, kubernetes_version="1.35.2")
        first = get(harness, f"runs/{harness.id}")
        harness.decide()
        assert harness.until(lambda run: run.gate).gate.id == "second-approval"

        answer = post(harness, *form(first, "Approve"))

        second = answer.body.decode()
        assert (answer.status, "have moved on" in second, len(harness.run.decisions)) == (409, True, 1)
        assert [re.findall(r"cannot be undone: (\w+)", page) for page in (first, second)] == [
            ["Upgrade", "Delete"],
            ["Delete"],
        ]
        assert ("1 of 2 passed" in second, "pods moved" in second) == (True, True)
        assert dialog(second, "Approve")[0] == "Second approval for shop/shop-prod: Delete apps?"
        harness.wait(hours=3)
        assert re.search(
            r"gates were last read at .* UTC, 3 h ago", part(get(harness, f"runs/{harness.id}"), "figures")
        )
        assert post(harness, *form(second, "Approve")).status == 303
        harness.finish()

    rows = harness.call("GET", f"runs/{harness.id}/report").json()["comparison"]
    changed = {row["what"]: (row["before"][:6], row["after"][:6]) for row in rows if row["changed"]}
    assert changed == {
        "Kubernetes": ("1.34.3", "1.35.2"),
        "Pool apps": ("2 x St", "absent"),
        "Pool apps2": ("absent", "2 x St"),
    }


def test_a_parked_step_is_vouched_for_only_where_the_run_allows_it(harness, shop):
    harness = harness(shop.lean(), faults=Faults(failing_conversions=1))
    harness.migrate(settle_minutes=0)
    page = get(harness, f"runs/{harness.id}")
    assert ("Done by hand" in page, harness.run.attention.correlation_id in page) == (False, True)

    assert post(harness, *form(page, "Resume")).status == 303
    harness.until_step("start")
    harness.cloud.faults.kubernetes_unreachable = True
    harness.until_state("needs_attention")
    assert post(harness, *form(get(harness, f"runs/{harness.id}"), "Done by hand")).status == 303

    assert harness.finish().progress("verify").note == "Not checked by the run: approver vouched for it."


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"comment=%1B%5B2J", 400, "control characters"),
        (b"comment=" + b"x" * 2001, 400, "at most 2000 characters"),
        (b"comment=%FF", 400, "not a form in UTF-8"),
        (b"a=1&" * 30, 400, "at most 20 fields"),
        (b"force=true", 400, "unknown field 'force'"),
        (b"x" * 1_000_001, 413, "larger than 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_form_names_its_cause_and_does_nothing(harness, body, status, cause):
    harness = harness()
    harness.open()

    answer = send(harness, "POST", f"console/runs/{harness.id}/abort", APPROVER, body)

    assert (answer.status, cause in unescape(answer.body.decode())) == (status, True)
    assert harness.run.state == "awaiting_approval"


@pytest.mark.parametrize(("path", "status"), [("", 200), ("runs/%3Cb%3E", 404), ("runs?state=%3Cb%3E", 400)])
def test_every_page_has_a_strict_policy_errors_too(harness, path, status):
    answer = send(harness(), "GET", f"console/{path}", APPROVER)

    policy = answer.headers["content-security-policy"]
    assert (answer.status, b"<b>" in answer.body, answer.headers["cache-control"]) == (status, False, "no-store")
    assert {"default-src 'none'", "frame-ancestors 'none'", "base-uri 'none'", "form-action 'self'"} <= set(
        policy.split("; ")
    )
    assert not re.search(r"unsafe|\*|https?:", policy)


def test_a_wave_needs_its_approver_once_and_a_halted_rollout_needs_an_operator(harness, shop):
    names = [shop.lean().sibling("shop-0")["name"], shop.sibling("shop-1")["name"]]
    harness = harness(faults=Faults(failing_conversions=1))
    open_rollout(harness, {"name": "canary", "clusters": names}, {"name": "rest", "clusters": ["shop-prod"]})
    here, requester = f"rollouts/{harness.rollout_id}", {"X-Cutover-User": "stand-in requester"}

    assert (listed(get(harness), "mine"), listed(get(harness), "others")) == (["Rollout to 3 clusters"], [])
    assert listed(get(harness, headers=requester), "mine") == []
    queued = get(harness, re.search(r'href="/api/console/(runs/[^"]+)"', get(harness, f"{here}/waves/1"))[1])
    assert (">Approve<" in queued, f'href="/api/console/{here}"' in queued) == (False, True)
    assert post(harness, *form(get(harness, here), "Approve wave"), requester).status == 403
    assert post(harness, *form(get(harness, here), "Approve wave")).status == 303
    until_rollout(harness, lambda rollout: rollout.slots)
    assert (listed(get(harness), "mine"), listed(get(harness), "others")) == ([], ["Rollout to 3 clusters"])
    assert post(harness, *form(get(harness, here), "Pause")).status == 303
    resume_the_pause = form(get(harness, here), "Resume")
    assert post(harness, *resume_the_pause).status == 303

    until_rollout(harness, lambda rollout: rollout.halted)

    assert sorted(listed(get(harness), "mine")) == ["Rollout to 3 clusters", "shop-0"]
    assert post(harness, *resume_the_pause).status == 409, "that page did not show the failure"
    assert post(harness, *form(get(harness, here), "Retry")).status == 303
    assert post(harness, *form(get(harness, here), "Abort")).status == 303
    assert harness.services.rollouts.rollout(harness.rollout_id).ending == "aborted"
    assert harness.rollout_id in get(harness, "rollouts")


def test_a_large_rollout_is_drawn_within_a_limit_and_listed_in_pages(harness, shop, monkeypatch):
    names = [shop.sibling(f"shop-{index}")["name"] for index in range(40)]
    harness = harness()
    open_rollout(harness, {"name": "canary", "clusters": ["shop-prod"]}, {"name": "rest", "clusters": names})
    monkeypatch.setattr(waves, "MAX_OTHER_CELLS", 33)
    monkeypatch.setattr("triggers.console.rollouts.MAX_PAGE_SIZE", 25)
    here = f"rollouts/{harness.rollout_id}"

    grid, first = get(harness, here), get(harness, f"{here}/waves/2")
    second = get(harness, re.search(r'href="/api/console/([^"]+)" rel="next"', first)[1])

    assert (grid.count('class="mark is-pending"'), "7 more are on" in grid) == (33, True)
    assert re.findall(r"<strong>shop/([\w-]+)", first + second) == names
    assert {send(harness, "GET", f"console/{here}/waves/{number}", APPROVER).status for number in (0, 3, "x")} == {404}
