"""From a survey to a rollout file, and from the same selection to a world on which it is rehearsed."""

import json
from datetime import UTC, datetime

import pytest

from aks_cutover.fleet.rollout_draft import draft_rollout, window_shortage
from aks_cutover.fleet.rollout_file import RolloutFile
from aks_cutover.fleet.survey import Surveyed
from shared.models.failure import BadInput
from shared.models.requests import RunRequest
from shared.models.window import Window
from tests.aks_cutover.fleet.test_survey import AWAY, HOME, STUCK, verdicts, world_of
from tests.support.edits import READER, add, body, edited, right, simulation
from tests.support.worlds import CLUSTER, SUBSCRIPTION

LEAN = add("lean")
FLEET = {
    "alpha": (HOME, [LEAN, body(tags={"team": "web"})]),
    "beta": (HOME, [LEAN, body(tags={"team": "web"}), STUCK]),
    "gamma": (AWAY, [LEAN, body(tags={"team": "web"})]),
    "delta": (AWAY, [LEAN, body(tags={"team": "data"})]),
}


def test_the_ready_clusters_are_rolled_out_on_a_snapshot_of_the_selection(command, tmp_path):
    azure, file, copy = world_of(FLEET).save(tmp_path), tmp_path / "rollout.yaml", tmp_path / "copy.json"
    survey = ["survey", "vnet-integration", "--json", "--set", "managed_by=none", "--set", "settle_minutes=1"]

    surveyed = command(*survey, "--world", azure, "--tag", "team=web", "--rollout", file)
    taken = command("snapshot", "--world", azure, "--tag", "team=web", "--output", copy)
    again = command(*survey, "--world", copy)
    rehearsed = command("rollout", "rehearse", file, "--world", copy, "--json")

    assert [result.returncode for result in (surveyed, taken, rehearsed)] == [3, 0, 0]
    assert verdicts(json.loads(surveyed.stdout)) == {"alpha": "ready", "beta": "blocked", "gamma": "ready"}
    assert json.loads(again.stdout) == json.loads(surveyed.stdout)
    rollout = json.loads(rehearsed.stdout)["rollout"]
    ended = [(it["cluster"].rpartition("/")[2], it["wave"], it["state"]) for it in rollout["clusters"]]
    assert ended == [("alpha-prod", "canary", "succeeded"), ("gamma-prod", "wave-1", "succeeded")]


def ready(name, seconds=600, **tags):
    about = {"cluster": CLUSTER.replace("shop-prod", name), "name": name, "tags": tags}
    return Surveyed(**about, verdict="ready", findings=[], expected_window_seconds=seconds)


@pytest.mark.parametrize("name", ["rollout.yaml", "rollout.json"])
def test_the_file_has_growing_waves_with_production_last_and_keeps_what_was_typed(tmp_path, name):
    typed = {"parameters": {"kubernetes_version": "1.40"}, "window": "Sat,Sun 22:00-05:00 Europe/Berlin"}
    typed |= {"waivers": {"pdb-blocks-drain@a/b": "no: #1 *é\nwaves: []"}, "deferrals": {"nodes-not-ready": "null"}}
    request = RunRequest.checked({"runbook": "cluster-upgrade", "cluster": "", **typed})
    clusters = [ready("a-prod", 1), ready("b", 2, Environment="Production"), ready("non-prod", 5), ready("slow", 999)]
    (tmp_path / name).write_bytes(
        draft_rollout(request, clusters + [ready(f"c{n}") for n in range(4)], as_json=name.endswith("json"))
    )

    written = RolloutFile.read(tmp_path / name).request

    waves = [[cluster.rpartition("/")[2] for cluster in wave.clusters] for wave in written.waves]
    assert waves == [["non-prod"], ["c0", "c1", "c2", "c3"], ["slow", "a-prod", "b"]]
    assert [(wave.bake_minutes, wave.window) for wave in written.waves] == [(n, request.window) for n in (60, 60, 0)]
    assert [getattr(written, part) for part in ("parameters", "waivers", "deferrals")] == [
        typed[part] for part in ("parameters", "waivers", "deferrals")
    ]


@pytest.mark.parametrize(("name", "tags"), [("lebanon-prod", {}), ("aksProd01", {}), ("cannon", {"env": "prod"})])
def test_production_is_not_the_canary(name, tags):
    clusters = [ready(name, 1, **tags), ready("shop_non_prod", 2), ready("preprod", 3)]

    written = json.loads(draft_rollout(RunRequest(runbook="vnet-integration", cluster=""), clusters, as_json=True))

    assert written["waves"][0]["clusters"][0].endswith("/shop_non_prod")


@pytest.mark.parametrize(
    ("window", "is_short"),
    [
        ("2031-01-04T22:00Z/2031-01-04T23:29Z", True),
        ("2031-01-04T22:00Z/2031-01-04T23:30Z", False),
        ("Sat 22:00-23:00 UTC", False),
    ],
)
def test_a_single_window_has_to_hold_every_wave(window, is_short):
    said = window_shortage(
        Window.model_validate(window), [ready(name) for name in "abcd"], datetime(2031, 1, 1, tzinfo=UTC)
    )

    assert ("need about 1 h 30 min" in (said or "")) == is_short


def test_more_clusters_than_a_rollout_takes_are_refused():
    with pytest.raises(BadInput, match="too many"):
        draft_rollout(RunRequest(runbook="vnet-integration", cluster=""), [ready("a")] * 5001, as_json=True)


@pytest.mark.parametrize(
    ("runbook", "status", "cause"), [("vnet-integration", 3, "No cluster is ready"), ("blue-green", 2, "is required")]
)
def test_a_file_that_could_not_be_started_is_not_written(command, tmp_path, runbook, status, cause):
    (tmp_path / "r.yaml").write_text("mine")

    result = command("survey", runbook, "--world", edited(STUCK).save(tmp_path), "--rollout", tmp_path / "r.yaml")

    assert (result.returncode, (tmp_path / "r.yaml").read_text()) == (status, "mine")
    assert cause in result.stderr


def test_each_subscription_and_region_keeps_its_own_quota(command, tmp_path):
    world = world_of({name: FLEET[name] for name in ("alpha", "gamma")} | {"far": (HOME, [body(location="eastus")])})
    full = {"name": "cores", "limit": 60, "used": 60, "subscription": HOME, "region": "West Europe"}
    simulation(quota=[full])(world)
    command("snapshot", "--world", world.save(tmp_path), "--output", tmp_path / "copy.json")

    result = command(
        "survey", "vnet-integration", "--set", "managed_by=none", "--world", tmp_path / "copy.json", "--json"
    )

    assert verdicts(json.loads(result.stdout)) == {"alpha": "blocked", "gamma": "ready", "far": "ready"}


@pytest.mark.parametrize("names", [("shop-prod", "shop-test"), ("shop-test", "shop-prod")])
def test_a_cluster_that_is_also_a_neighbour_is_written_whole(command, tmp_path, shop, names):
    shop.converted()
    shop.sibling("shop-test")

    world = json.loads(command("snapshot", *names, "--world", shop.save(tmp_path)).stdout)

    assert [len(it["properties"]["agentPoolProfiles"]) for it in world["arm"] if it["id"].endswith(names)] == [2, 2]
    assert len(world["kubernetes"]) == 2


def test_what_cannot_be_read_is_left_out_and_named_and_the_rest_is_kept(command, tmp_path):
    world = world_of(FLEET)
    world.lock(CLUSTER.replace("shop", "beta"), "ReadOnly")
    right(SUBSCRIPTION, *READER)(world)
    azure = world.save(tmp_path)

    some = command("snapshot", "--world", azure)
    none = command("snapshot", "--world", azure, "--subscription", AWAY)

    ids = [CLUSTER.replace("shop", "alpha"), CLUSTER.replace("shop", "gamma").replace(HOME, AWAY)]
    named = command("snapshot", *ids, "--world", azure)

    assert (some.returncode, none.returncode, none.stdout) == (4, 4, "")
    assert (named.returncode, list(json.loads(named.stdout)["kubernetes"])) == (4, ids[:1])
    assert list(json.loads(some.stdout)["kubernetes"]) == [CLUSTER.replace("shop", "alpha")]
    assert [part for part in ("beta-prod is left out", f"{AWAY} is left out") if part not in some.stderr] == []


@pytest.mark.parametrize(("arguments", "cause"), [(["shop-prod", "typo"], "'typo'"), (["--tag", "no"], "No cluster")])
def test_a_snapshot_of_what_is_not_there_is_bad_input(command, arguments, cause):
    result = command("snapshot", "--world", "demo", *arguments)

    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
