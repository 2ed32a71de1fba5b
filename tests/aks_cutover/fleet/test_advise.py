import csv
import json
import shlex
from datetime import date

import pytest

from aks_cutover.fleet.advice import run_advice
from aks_cutover.fleet.cluster_list import Listed
from aks_cutover.fleet.selection import Selection
from aks_cutover.simulator.server import Simulator
from aks_cutover.simulator.world import World
from benchmarks.ageing_fleet import ageing_fleet
from shared.clock import WallClock
from tests.aks_cutover.fleet.test_survey import AWAY, HOME, world_of
from tests.support.edits import body, network, pool, properties, right
from tests.support.programs import AzureCli, cutover
from tests.support.worlds import SUBSCRIPTION

FLEET = {
    "alpha": (HOME, [body(tags={"Team": "=web"}), network(networkPlugin="kubenet"), pool(osSKU="Ubuntu")]),
    "beta": (AWAY, [body(tags={"team": "data"}), pool(orchestratorVersion="1.32.1")]),
}


@pytest.fixture
def advise(command, tmp_path):
    def run(*arguments, world=None):
        path = (world or world_of(FLEET)).save(tmp_path)
        return command("advise", "--world", path, "--as-of", "2026-12-31", *arguments)

    return run


def test_the_soonest_comes_first_and_a_deadline_is_no_failure(advise):
    result = advise("--json")

    document = json.loads(result.stdout)
    beta, alpha = document["clusters"]
    assert (result.returncode, document["simulated"], beta["name"]) == (0, True, "beta-prod")
    assert (alpha["subscription"], alpha["region"], alpha["tags"]) == (HOME, "westeurope", {"Team": "=web"})
    assert [
        (due["id"], due["object"], due["date"], due["days_left"], due["runbook"]) for due in alpha["deadlines"]
    ] == [
        ("kubernetes-1.34", "alpha-prod", "2026-11-30", -31, "cluster-upgrade"),
        ("ubuntu-22.04", "pool apps", "2027-06-30", 181, "blue-green"),
        ("kubenet", "alpha-prod", "2028-03-31", 456, "cni-overlay"),
        ("ubuntu-22.04-images", "pool apps", "2028-04-30", 486, "blue-green"),
    ]


def test_a_person_is_told_the_consequence_the_remedy_and_the_age_of_the_rules(advise):
    said = advise("--group-by", "team").stdout

    assert said.index("team: =web") < said.index("alpha/alpha-prod") < said.index("team: data")
    assert "2027-06-30  Ubuntu 22.04 (pool apps), in 6 months: Support and security patches end." in said
    assert (said.count("Move the pool to Ubuntu 24.04"), said.count("As for Ubuntu 22.04.")) == (1, 1)
    assert "days old: the oldest was read on 20" in said


def test_a_printed_command_gives_a_plan_whatever_the_group_is_called(advise, command):
    world = world_of({"alpha": (HOME, [])})
    world.arm[0]["id"] = world.arm[0]["id"].replace("/alpha/", "/a(b)/")
    world.document["kubernetes"] = {}

    [line] = [line for line in advise(world=world).stdout.splitlines() if "aks-cutover plan" in line]
    plan = json.loads(command(*shlex.split(line)[1:], "--set", "strategy=rolling", "--json").stdout)

    assert f"'{world.arm[0]['id']}'" in line
    assert (plan["verdict"], plan["parameters"]["kubernetes_version"]) == ("ready", "1.36")


@pytest.mark.parametrize("arguments", [["--tag", "team=data"], ["--subscription", AWAY]])
def test_it_selects_as_a_survey_does(advise, arguments):
    assert [it["name"] for it in json.loads(advise("--json", *arguments).stdout)["clusters"]] == ["beta-prod"]


def test_what_cannot_be_read_is_in_every_output_and_sinks_nothing_else(advise, tmp_path):
    world = world_of(FLEET | {"garbled": (HOME, [properties(currentKubernetesVersion="new")])})
    right(SUBSCRIPTION, "*/read")(world)
    (tmp_path / "list.txt").write_text("alpha-prod\ngarbled-prod\ntypo\n")
    files = ["--csv", tmp_path / "a.csv", "--html", tmp_path / "a.html", "--clusters", tmp_path / "list.txt"]

    result = advise(*files, world=world)

    assert result.returncode == 4
    for output in (result.stdout, (tmp_path / "a.csv").read_text(), (tmp_path / "a.html").read_text()):
        assert [part for part in (AWAY, "is no version", "There is no cluster", "Kubenet") if part not in output] == []


def test_the_csv_has_a_row_for_each_deadline_with_numbers_as_numbers(advise, tmp_path):
    world = world_of(FLEET)
    world.arm[0]["tags"] = {"=1+1": "a"}
    advise("--csv", tmp_path / "a.csv", "--subscription", HOME, world=world)

    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == [
        "kubernetes-1.34",
        "ubuntu-22.04",
        "kubenet",
        "ubuntu-22.04-images",
        "undated",
    ]
    shown = [rows[0][column] for column in ("name", "subscription", "region", "tags", "date", "days_left", "source")]
    assert shown == ["alpha-prod", HOME, "westeurope", "'=1+1=a", "2026-11-30", "-31", "simulated"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--as-of", "01/02/2027"], "%Y-%m-%d"),
        (["--html", "no-such-folder/a.html"], "existing"),
        (["--html", "same", "--csv", "same"], "overwritten"),
    ],
)
def test_bad_input_is_refused_before_the_work(advise, arguments, cause, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    result = advise(*arguments)

    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("by_id", [False, True])
def test_a_reader_asks_for_one_list_a_subscription(harness, by_id):
    world = ageing_fleet(30, in_each_subscription=10)
    app = harness(world)
    selection = Selection(tags={"team": None}, listed=[Listed(it["id"]) for it in world.arm] if by_id else None)

    advice = run_advice(app.inputs(survey=True).arm_cache, selection, date(2026, 12, 31), date(2030, 1, 1))

    asked = [(call.method, call.path.rpartition("/")[2]) for call in app.cloud.calls if call.path != "/subscriptions"]
    assert (len(advice.clusters), advice.is_whole, asked) == (30, True, [("GET", "managedClusters")] * 3)
    assert advice.rules_age_days == (date(2026, 12, 31) - advice.rules_read).days


@pytest.mark.thorough
def test_az_login_is_all_that_the_installed_command_needs(tmp_path):
    with Simulator(World(ageing_fleet(60, in_each_subscription=60), WallClock().now)) as simulator:
        az = AzureCli(simulator, tmp_path / "az")
        result = cutover("advise", "--json", CUTOVER_ARM_ENDPOINT=simulator.url, **az.environment)

    document = json.loads(result.stdout)
    assert (result.returncode, "simulated" in document, len(document["clusters"])) == (0, False, 60)
